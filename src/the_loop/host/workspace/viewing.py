"""Showing an item's work to a person or a critic. It is read from the mirror, where no setting is the agent's."""

import base64

import msgspec

from the_loop.core.model.effects import View
from the_loop.host.workspace import documents
from the_loop.host.workspace.clone import Clone, clone_of
from the_loop.host.workspace.diff_contents import picture_type
from the_loop.host.workspace.inspecting import diff

_CRITICS_CHARACTERS = 300_000
_PICTURE_BYTES = 1_400_000  # In Base64, it still fits one message from a fleet's worker.


async def view(clones: list[Clone], effect: View) -> dict[str, str]:
    if query := effect.query:
        from the_loop.host.workspace import diffs

        return {"diff": msgspec.json.encode(await diffs.read(clone_of(clones, query.repo.name), query)).decode()}
    return await (_picture if effect.what == "picture" else _documents)(clones[0], effect) if clones else {}


async def for_critic(clone: Clone, head: str, copy: Clone) -> str:
    text = await diff(clone, head) or "(none)"
    if len(text) > _CRITICS_CHARACTERS:
        names = (await diff(clone, head, "--name-status"))[: _CRITICS_CHARACTERS // 3]
        start = text[:_CRITICS_CHARACTERS]
        text = f"They are too long to show whole, so read these files yourself:\n{names}\nThe diff begins:\n{start}"
    return f"The changes in {copy.path} against {clone.repo.base}:\n\n{text}"


async def _documents(clone: Clone, effect: View) -> dict[str, str]:
    if commit := _commit_shown(clone, effect):
        return (await documents.committed(clone.mirror.git, commit, effect.spec_dir, documents.MARKDOWN))[0]
    return documents.as_they_stand(clone, effect.spec_dir) if clone.path.exists() else {}


async def _picture(clone: Clone, effect: View) -> dict[str, str]:
    if commit := _commit_shown(clone, effect):
        name = f"{commit}:{effect.path}"
        fits = int(await clone.mirror.git.read("cat-file", "-s", name)) <= _PICTURE_BYTES
        data = await clone.mirror.git.read("cat-file", "blob", name) if fits else b""
    else:
        data = clone.read(effect.path, _PICTURE_BYTES + 1)
    return {"picture": base64.b64encode(data).decode()} if picture_type(data) and len(data) <= _PICTURE_BYTES else {}


def _commit_shown(clone: Clone, effect: View) -> str:
    """The one that was judged, or else what was saved of a checkout that is gone."""
    commit = next((branch.head for branch in effect.commits if branch.repo == clone.repo.name), "")
    saved = None if commit or clone.path.exists() else clone.notes.read().saved
    return saved.commit if saved else commit
