"""Posting a review, and rerunning Actions jobs."""

from collections.abc import Sequence

from the_loop.core.model import refs
from the_loop.core.model.values import FailedCheck
from the_loop.core.text.visible import without_invisible
from the_loop.integrations.github import wire
from the_loop.integrations.github.repos import UNAVAILABLE, Repository
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.entries import FileDiff, LineNote, Topic


class _File(wire.Wire):
    filename: str = ""
    patch: str = ""  # Left out for a binary or very large file.


async def diffs(repo: Repository, ref: str) -> list[FileDiff]:
    files = await repo.entries(f"/pulls/{refs.key_of(ref)}/files", list[_File], (*UNAVAILABLE, 422))
    return [FileDiff(one.filename, one.patch) for one in files]


async def post_review(repo: Repository, topic: Topic, text: str, notes: Sequence[LineNote]) -> bool:
    comments = [
        {"path": note.file.path, "line": note.line, "side": "RIGHT", "body": markup.marked(note.text, note.marker)}
        | ({"start_line": note.first_line, "start_side": "RIGHT"} if note.first_line < note.line else {})
        for note in notes
    ]
    review = {"event": "COMMENT", "commit_id": topic.as_pull.head, "body": text, "comments": comments}
    return (await repo.call("POST", f"/pulls/{refs.key_of(topic.ref)}/reviews", review, allow=(*UNAVAILABLE, 422))).ok


async def rerun(repo: Repository, commit: str, checks: Sequence[FailedCheck]) -> dict[FailedCheck, str]:
    """A workflow's failed jobs go together, since it takes no second request while the first runs."""

    async def listed(path: str) -> list[wire.Run]:
        pages = await repo.pages(path, wire.Checks, UNAVAILABLE)
        return (
            [] if isinstance(pages, int) else [run for page in pages for run in (*page.check_runs, *page.workflow_runs)]
        )

    workflows = await listed(f"/actions/runs?head_sha={commit}")
    runs = [*await listed(f"/commits/{commit}/check-runs"), *workflows]
    suites = {(without_invisible(run.name or "check"), run.html_url or ""): run.suite for run in runs}
    outcomes: dict[FailedCheck, str] = {}
    for workflow in workflows:
        if own := [one for one in checks if workflow.suite and suites.get((one.name, one.url)) == workflow.suite]:
            path = f"/actions/runs/{workflow.id}/rerun-failed-jobs"
            reply = await repo.call("POST", path, allow=(*UNAVAILABLE, 409, 422))
            advice = " (the token needs write access to Actions)" * ("not accessible" in reply.message)
            outcomes |= dict.fromkeys(own, "" if reply.ok else f'GitHub says "{reply.message}"{advice}')
    return outcomes
