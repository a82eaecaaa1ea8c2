"""Showing an item's work to a person or a critic. It is read from the mirror, where no setting is the agent's."""

import msgspec

from the_loop.core.model.effects import View
from the_loop.host.workspace import diffs, documents
from the_loop.host.workspace.clone import Clone, clone_of
from the_loop.host.workspace.diff_ends import newest
from the_loop.host.workspace.inspecting import diff

_CRITICS_CHARACTERS = 300_000


async def view(clones: list[Clone], effect: View) -> dict[str, str]:
    if query := effect.query:
        return {"diff": msgspec.json.encode(await diffs.read(clone_of(clones, query.repo.name), query)).decode()}
    return await _documents(clones[0], effect) if clones else {}


async def for_critic(clone: Clone) -> str:
    head = await newest(clone)
    text = await diff(clone, head) or "(none)"
    if len(text) > _CRITICS_CHARACTERS:
        names = (await diff(clone, head, "--name-status"))[: _CRITICS_CHARACTERS // 3]
        start = text[:_CRITICS_CHARACTERS]
        text = f"They are too long to show whole, so read these files yourself:\n{names}\nThe diff begins:\n{start}"
    return f"The changes in {clone.path} against {clone.repo.base}:\n\n{text}"


async def _documents(clone: Clone, effect: View) -> dict[str, str]:
    commit = next((branch.head for branch in effect.commits if branch.repo == clone.repo.name), "")
    if not commit and clone.path.exists():
        return documents.as_they_stand(clone, effect.spec_dir)
    saved = clone.notes.read().saved
    if commit := commit or (saved.commit if saved else ""):
        return (await documents.committed(clone.mirror.git, commit, effect.spec_dir, documents.MARKDOWN))[0]
    return {}
