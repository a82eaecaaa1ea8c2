"""Editing the checklist, and reading its history."""

from the_loop.core.model import effects


async def revisions(rig, issue):
    return list((await rig.perform(effects.ReadChecklist(issue.ref, "phases")))[0].revisions)


def untick(checklist, row, by):
    checklist.edit(checklist.body.replace(f"[x] {row}", f"[ ] {row}"), by)
