"""Showing an item's work to a person or a critic. It is read from the mirror, where no setting is the agent's."""

from the_loop.core.model.effects import View
from the_loop.host.workspace import documents
from the_loop.host.workspace.clone import Clone, clone_of
from the_loop.host.workspace.inspecting import diff

_DIFF_CHARACTERS = 1_000_000
_CRITICS_CHARACTERS = 300_000


async def view(clones: list[Clone], effect: View) -> dict[str, str]:
    if effect.what == "documents":
        return await _documents(clones[0], effect) if clones else {}
    shown = [(clone_of(clones, branch.repo), branch.head) for branch in effect.commits]
    texts: dict[str, str] = {}
    for clone, commit in shown or [(clone, "") for clone in clones]:
        if commit := commit or await _newest(clone):
            text = await diff(clone, commit)
            cut = f"\n(The diff is cut here, at {_DIFF_CHARACTERS:,} characters.)\n" * (len(text) > _DIFF_CHARACTERS)
            texts[clone.repo.name] = texts.get(clone.repo.name, "") + text[:_DIFF_CHARACTERS] + cut
    return texts


async def for_critic(clone: Clone) -> str:
    head = await _newest(clone)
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
    if commit := commit or await _newest(clone):
        return (await documents.committed(clone.mirror.git, commit, effect.spec_dir, documents.MARKDOWN))[0]
    return {}


async def _newest(clone: Clone) -> str:
    """HEAD, or what was saved of a checkout that is gone."""
    if not clone.path.exists():
        saved = clone.notes.read().saved
        return saved.commit if saved else ""
    head = (await clone.tips()).head
    await clone.collect(head)
    return head
