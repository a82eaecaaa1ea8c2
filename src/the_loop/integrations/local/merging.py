"""Merging a branch in the user's own repository, without disturbing what they have not committed."""

import time
from collections.abc import Mapping
from pathlib import Path

from the_loop.core.model.effects import FindMerge, Merge
from the_loop.core.model.events import BaseRenamed, Closed, MergeAnswered
from the_loop.core.model.values import Repo
from the_loop.gitcli import UNDER_WAY, Git, complaint, identity
from the_loop.gitconfig import UserConfig
from the_loop.integrations.local import applying, methods


async def renamed(repo: Repo, environ: Mapping[str, str]) -> list[BaseRenamed]:
    git = Git.at(Path(repo.url), environ)
    gone = Path(repo.url).is_dir() and (await git.attempt("show-ref", "--verify", f"refs/heads/{repo.base}")).code
    return [BaseRenamed(repo.name, repo.base, name)] if gone and (name := await git.renamed_to(repo.base)) else []


async def merge(effect: Merge, environ: Mapping[str, str]) -> MergeAnswered:
    repo, head, name = effect.repo, effect.branch.head, effect.branch.remote
    if not Path(repo.url).is_dir():
        return MergeAnswered(effect.ref, "refused", f"{repo.url} is gone. Put the repository back.")
    git = Git.at(Path(repo.url), environ).using(**identity(environ, repo.url))
    base_ref, branch_ref = f"refs/heads/{repo.base}", f"refs/heads/{name}"
    branches = await git.refs("--heads")
    if not (base := branches.get(base_ref)):
        return MergeAnswered(effect.ref, "refused", f"{repo.url} has no branch named {repo.base}. Create it again.")
    worktrees = await _worktrees(git)
    rewritten = effect.method in ("squash", "rebase")
    if not (await git.contains(base, head) or (rewritten and await methods.went_through(git, base, head))):
        if branch_ref not in branches:
            return MergeAnswered(effect.ref, "refused", f"{name} was deleted. Run `git branch {name} {head}`.")
        if branches[branch_ref] != head:
            return MergeAnswered(effect.ref, "head-moved", f"{name} is no longer at the approved commit.")
        if effect.base not in ("", base):
            return MergeAnswered(effect.ref, "base-moved", f"{repo.base} has moved since this was tested.")
        merged = head
        if effect.method or not await git.contains(head, base):
            tree, conflicts = await git.merged_tree(base, head)
            if conflicts:
                paths = ", ".join(conflicts[:10])
                return MergeAnswered(effect.ref, "conflicts", f"{paths} changed on {repo.base} too.")
            merged = await methods.result(git, UserConfig(environ, repo.url), effect, base, tree)
        if obstacle := await _advance(git, worktrees, base_ref, base, merged):
            return MergeAnswered(effect.ref, "wait", obstacle)
    if branch_ref != base_ref and branch_ref not in worktrees.values():
        await git.attempt("update-ref", "-d", branch_ref, head)  # Stays if someone has added to it.
    return MergeAnswered(effect.ref, "merged")


async def find(effect: FindMerge, environ: Mapping[str, str]) -> list[Closed]:
    git, head = Git.at(Path(effect.repo.url), environ), effect.branch.head
    branches = await git.refs("--heads") if Path(effect.repo.url).is_dir() else {}
    if not (base := branches.get(f"refs/heads/{effect.repo.base}")):
        return []
    merged = await git.has_merged(base, head)
    if not merged and f"refs/heads/{effect.branch.remote}" in branches:
        return []
    return [Closed(effect.ref, "pr", time.time(), "poll", merged=merged, head=head)]


async def _worktrees(git: Git) -> dict[Path, str]:
    """The branch of each working tree that exists, or nothing where HEAD is detached."""
    found: dict[Path, str] = {}
    for record in await git.records("worktree", "list", "--porcelain", "-z"):
        field, _, value = record.partition(" ")
        if field == "worktree":
            path = Path(value)
        elif field in ("branch", "detached") and path.is_dir():
            found[path] = value
    return found


async def _advance(git: Git, worktrees: dict[Path, str], ref: str, old: str, new: str) -> str | None:
    """Move the branch forward, and its files where it is checked out. Returns what stands in the way."""
    holder = None
    for path, branch in worktrees.items():
        if branch not in (ref, ""):
            continue
        there = Git(path, git.env)
        state = Path(await there("rev-parse", "--absolute-git-dir"))
        rebasing = any(file.read_text().strip() == ref for file in state.glob("rebase-*/head-name"))
        if branch or rebasing:
            holder = there
            if operation := next((word for mark, word in UNDER_WAY.items() if (state / mark).exists()), None):
                return f"A {operation} is under way in {path}. Finish or abort it."
    if not holder:
        done = await git.attempt("update-ref", "-m", "the-loop: merge", ref, new, old)
        return complaint(done) if done.code else None
    return await applying.fast_forward(holder, ref.removeprefix("refs/heads/"), old, new)
