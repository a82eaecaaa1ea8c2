"""Which two trees a diff compares."""

from contextlib import suppress

from msgspec.structs import replace

from the_loop.core.model.diff import Diff, DiffQuery
from the_loop.core.model.ports import Refused
from the_loop.gitcli import Git
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.mirror import HEADS
from the_loop.host.workspace.snapshot import read_manifest


async def ends(clone: Clone, query: DiffQuery) -> Diff:
    """A diff that has no files yet."""
    if query.old:
        return Diff(query.old, query.head)
    if query.source == "uncommitted":
        saved = clone.notes.read().saved
        return Diff(await _saved_head(clone), saved.commit) if saved else Diff()
    git, head = clone.mirror.git, query.head or await newest(clone)
    if not head:
        return Diff()
    base = await _obtain(clone, query, head)
    fork = await git.fork_point(head, base)
    if query.source == "checkout" and (fork == head or any([await git.contains(one, head) for one in query.after])):
        return Diff(head, head)
    if fork == head:
        fork = await _fork_before_merge(clone, query, base)
    if query.since:
        return await _since(clone, query, fork)
    for earlier in reversed(query.after):
        if await git.contains(head, earlier) and not await git.contains(fork, earlier):
            found = await _carried_over(git, earlier, fork, head)
            return replace(found, on_top_of=earlier)
    return Diff(fork, head)


async def newest(clone: Clone) -> str:
    """HEAD, or what it was in a checkout that is gone."""
    if not clone.path.exists():
        return await _saved_head(clone)
    head = (await clone.tips()).head
    await clone.collect(head)
    return head


async def _saved_head(clone: Clone) -> str:
    saved = clone.notes.read().saved
    return (await read_manifest(clone.mirror.git, saved.commit, "")).head if saved else ""


async def _obtain(clone: Clone, query: DiffQuery, head: str) -> str:
    """Returns the base's commit. The mirror may lack someone else's pull request, or its whole repository."""
    mirror, repo, branch = clone.mirror, replace(clone.repo, base=query.repo.base), HEADS + query.repo.base
    base, present = await _commits(mirror.git, branch, head)
    if not (base and present):
        await mirror.fetch(repo)
        if query.remote_ref and not await mirror.private.has(head):
            await mirror.fetch_ref(repo, query.remote_ref, f"view-{clone.owner}")
        base, present, shown = await _commits(mirror.git, branch, head, query.shown_base or branch)
        base = base or shown
    if not present:
        raise Refused(f"{query.repo.name} no longer has the commit {head[:12]}.")
    if not base:
        raise Refused(f"{query.repo.name} has no branch named {query.repo.base}.")
    return base


async def _commits(git: Git, *names: str) -> list[str]:
    """Nothing for one that is missing."""
    asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
    found = await git("cat-file", "--batch-check=%(objectname)", stdin=asked)
    return ["" if " " in line else line for line in found.split("\n")]


async def _fork_before_merge(clone: Clone, query: DiffQuery, base: str) -> str:
    """The base holds the commit. A merge commit still tells where it left, and a fast-forward does not."""
    git, head, notes = clone.mirror.git, query.head, clone.notes.read()
    later = await git("rev-list", "--first-parent", "--parents", base, f"^{head}", "--")
    parents = later.rpartition("\n")[2].split()[1:]
    if parents and parents[0] != head:
        return parents[0]
    then = query.shown_base or notes.base_at
    if not then and notes.made_at:
        then = await git("rev-list", "-1", "--first-parent", f"--before={notes.made_at}", head, "--")
    return await git.fork_point(head, then) if then and await clone.mirror.private.has(then) else head


async def _since(clone: Clone, query: DiffQuery, fork: str) -> Diff:
    """Nothing if the base has lost commits since: the change may now bring them, and nobody has reviewed that."""
    git = clone.mirror.git
    if not await clone.mirror.private.has(query.since):
        return Diff()
    if query.since_base and not await git.contains(fork, await git.fork_point(query.since, query.since_base)):
        return Diff()
    with suppress(Refused):  # They share no history.
        return await _carried_over(git, query.since, fork, query.head)
    return Diff()


async def _carried_over(git: Git, earlier: str, fork: str, head: str) -> Diff:
    """From the earlier commit as it would be on the newer base. Conflicts stay marked, so their resolution shows."""
    if await git.contains(earlier, fork):
        return Diff(earlier, head)
    tree, conflicts = await git.merged_tree(earlier, fork)
    return Diff(tree, head, base_moved=True, conflicts=tuple(conflicts))
