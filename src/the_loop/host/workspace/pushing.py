"""Moving remote branches. The agent may rewrite what it pushed, and never what someone else did."""

import os
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.branches import unblocked
from the_loop.core.model.effects import Publish, Push, UpdateBranch
from the_loop.core.model.events import BranchUpdated, Published, Pushed
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Branch
from the_loop.gitcli import quoted
from the_loop.host.workspace import lending, outgoing, pre_push, records
from the_loop.host.workspace.clone import Clone, Tips, stage
from the_loop.host.workspace.mirror import HEADS, base_of, is_local
from the_loop.host.workspace.signing import signed


async def may_replace(clone: Clone, remote: str, current: str, commit: str) -> bool:
    """Whether setting the remote branch from `current` to `commit` keeps every commit of other people's."""
    notes = clone.notes.read()
    theirs = notes.foreign.get(remote) if current in notes.pushed | notes.base_merges else current
    return not theirs or await clone.mirror.git.contains(commit, theirs)


async def _send(clone: Clone, commit: str, wanted: str) -> str:
    """Returns the remote branch's name, which is another where the remote cannot have the one that is wanted."""
    repo, mirror = clone.repo, clone.mirror
    if wanted == repo.base or clone.checkout.untrusted:
        raise Refused("the-loop pushes neither to the base branch nor to a fork. Describe the change in a comment.")
    branches = await mirror.branches()
    if not is_local(repo) and unblocked(wanted, branches) not in branches:  # Its pull request will need the base.
        await mirror.fetch(repo)
        branches = await mirror.branches()
    base_of(repo, {HEADS + name: sha for name, sha in branches.items()})
    await outgoing.clear_the_way(clone, commit)
    for fresh in (False, True):
        if fresh:
            await mirror.fetch(repo)
            branches = await mirror.branches()
        current = branches.get(remote := unblocked(wanted, branches), "")
        if current and not await may_replace(clone, remote, current, commit):
            if not fresh:
                continue
            await clone.receive(f"refs/remotes/origin/{remote}", current)
            raise Refused(
                f"{remote} has commits from someone else that this branch lacks. "
                f"Run `git merge origin/{remote}`, then push again."
            )
        notes = clone.notes.read()
        foreign = {remote: current} if current and current not in notes.pushed | notes.base_merges else {}
        clone.notes.update(pushed=notes.pushed | {commit}, foreign=notes.foreign | foreign)
        try:
            accepted = await mirror.push(repo, commit, remote, current)
        except (Refused, Retry) as error:
            if fresh or not await _newly_blocked(clone, remote, error):
                raise
            accepted = False
        if accepted:
            clone.notes.update(landed=clone.notes.read().landed | {commit})
            clone.point(f"refs/remotes/origin/{remote}", commit)
            return remote
        clone.notes.update(pushed=notes.pushed, foreign=notes.foreign)
    raise Retry(f"{wanted} keeps moving on the remote.")


async def _newly_blocked(clone: Clone, remote: str, error: Exception) -> bool:
    """Servers have many words for a branch that stands in the way, and some have none."""
    if isinstance(error, Retry) and "lock" not in str(error):
        return False
    with suppress(Refused, Retry):
        await clone.mirror.fetch(clone.repo)
    return unblocked(remote, await clone.mirror.branches()) != remote


async def push(clone: Clone, effect: Push) -> Pushed:
    tips, base = await clone.tips(), clone.repo.base
    local = effect.verb.branch or tips.branch
    if not local:
        raise Refused("HEAD is detached. Put the work on a branch with `git switch -c NAME`, then try again.")
    if not (head := tips.branches.get(local)):
        raise Refused(f"There is no branch named {local}. The checkout has {', '.join(list(tips.branches)[:10])}.")
    await clone.collect(head)
    if await clone.mirror.git.contains(HEADS + base, head):
        raise Refused(f"{local} has no commits beyond {base}. Commit your work, then try again.")
    await pre_push.run(clone, local, head)
    branch = Branch(clone.repo.name, local, refs.remote_branch(clone.checkout.branch, local), await signed(clone, head))
    if not await _follow(clone, tips, branch, {}):
        raise Retry(f"{local} moved while its commits were being signed.", after=0)
    return Pushed(effect.verb, replace(branch, remote=await _send(clone, branch.head, branch.remote)))


async def publish(clones: list[Clone], effect: Publish) -> Published:
    """`clones` has one for each of the branches."""
    ready: list[tuple[Clone, Tips, Branch]] = []
    exports = clones[0].placeable(effect.exports) if clones else {}
    for clone, branch in zip(clones, effect.branches, strict=True):
        tips = await clone.tips()
        now = tips.branches.get(branch.local)
        judged = branch.head or now
        if not judged:
            return Published(effect.round, moved=True)
        await clone.collect(judged)
        commit = await _with_exports(clone, judged, exports) if exports and not ready else judged
        commit = await signed(clone, commit)
        if now not in (judged, commit):
            return Published(effect.round, moved=True)
        ready.append((clone, tips, Branch(branch.repo, branch.local, branch.remote, commit)))
    for number, one in enumerate(ready):
        if not await _follow(*one, {} if number else exports):
            return Published(effect.round, moved=True)
    sent = [replace(branch, remote=await _send(clone, branch.head, branch.remote)) for clone, _, branch in ready]
    return Published(effect.round, tuple(sent))


async def _with_exports(clone: Clone, head: str, exports: Mapping[str, str]) -> str:
    """The same commit for the same files; `head` itself if that has them."""
    git = clone.mirror.git
    script = os.fsencode(f"commit refs/the-loop/draft\nmark :1\ncommitter a <a> 0 +0000\ndata 0\nfrom {head}\n")
    for path, text in sorted(exports.items()):
        script += b"M 100644 inline %b\ndata %d\n%b\n" % (quoted(path).encode(), len(text.encode()), text.encode())
    # Only its tree is wanted, and the reset leaves no ref behind.
    script += os.fsencode(f'\nls :1 ""\nls {head} ""\nreset refs/the-loop/draft\n\n')
    _, _, tree, _, _, before = (await git("fast-import", "--quiet", stdin=script)).split()
    if tree == before:
        return head
    placed = await records.place(clone, head)
    commit = await git.using(**placed.identity).commit(tree, placed.parents, placed.message)
    clone.notes.update(collected=clone.notes.read().collected | {commit})
    return commit


async def _follow(clone: Clone, tips: Tips, branch: Branch, exports: Mapping[str, str]) -> bool:
    """Put the checkout's branch on the commit that is signed, or has the exports. False if the agent moved it first."""
    before = tips.branches[branch.local]
    if before == branch.head:
        return True
    await lending.lend_objects(clone.mirror, branch.head, before, clone.path)
    if exports and tips.branch == branch.local:
        clone.write_exports(exports)
        clone.free_index()
        await stage(clone.git, exports)
    try:
        await clone.git("update-ref", "-m", "the-loop: publish", HEADS + branch.local, branch.head, before)
    except Refused:
        if (await clone.tips()).branches.get(branch.local) == before:
            raise
        return False
    return True


async def update_branch(clone: Clone, effect: UpdateBranch) -> BranchUpdated:
    repo, mirror, branch = clone.repo, clone.mirror, effect.branch
    await mirror.fetch(repo)
    branches = await mirror.branches()
    branch = replace(branch, remote=unblocked(branch.remote, branches))
    base, current = HEADS + repo.base, branches.get(branch.remote, "")
    notes = clone.notes.read()
    if current in notes.base_merges and await mirror.git("rev-parse", f"{current}^") == branch.head:
        return BranchUpdated(effect.ref, branch.head, current)
    moved = Refused(f"{branch.remote} is no longer at {branch.head[:12]}, so {repo.base} was not merged into it.")
    if current != branch.head:
        raise moved
    if await mirror.git.contains(current, base):
        return BranchUpdated(effect.ref, current, current)
    tree, conflicts = await mirror.git.merged_tree(current, base)
    if conflicts:
        if clone.path.exists():
            await clone.refresh_origin()
        return BranchUpdated(effect.ref, current, "")
    merge = await mirror.git.signing(mirror.user()).commit(
        tree, [current, base], f"Merge {repo.base} into {branch.remote}"
    )
    foreign = {} if current in notes.pushed | notes.base_merges else {branch.remote: current}
    clone.notes.update(base_merges=notes.base_merges | {merge}, foreign=notes.foreign | foreign)
    if not await mirror.push(repo, merge, branch.remote, current):
        raise moved
    clone.notes.update(landed=clone.notes.read().landed | {merge})
    return BranchUpdated(effect.ref, current, merge)
