"""What a base branch would become with approved changes merged in. It happens in the mirror, and moves no branch."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from the_loop.core.model.effects import CombineChanges
from the_loop.core.model.events import Combined
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Change, Repo
from the_loop.gitcli import FIXED_DATE, Git
from the_loop.host.workspace.mirror import HEADS, Mirror, base_of

UNRELATED = "(no history in common)"
_NAMED_COMMITS = 50


class Revision(NamedTuple):
    commit: str
    tree: str


class Merges(NamedTuple):
    result: Revision
    trees: tuple[str, ...]  # After each change. Empty for one that was left out.
    conflicts: tuple[str, ...]  # Those of the first change.


async def combine(mirror: Mirror, effect: CombineChanges, owner: str) -> Combined:
    base = await base_revision(mirror, effect.repo)
    merges = await merge_all(mirror, effect.repo, base, effect.changes, owner)
    restored: tuple[str, ...] = ()
    in_doubt = effect.shown_head or effect.shown_base not in ("", base.commit)
    if in_doubt and (merges.conflicts or any(merges.trees[:1])):
        restored = await _restored(mirror.git, effect, base.commit)
    return Combined(base.commit, base.tree, effect.changes, merges.trees, merges.conflicts, restored)


async def base_revision(mirror: Mirror, repo: Repo, commit: str = "") -> Revision:
    """That commit of the base branch, or else the one that it is at now."""
    if commit and (known := await _revisions(mirror.git, [commit])):
        return known[commit]
    await mirror.fetch(repo)
    name = commit or HEADS + repo.base
    if found := await _revisions(mirror.git, [name]):
        return found[name]
    base_of(repo, await mirror.git.refs("--heads"))  # Says why, if it is the branch that is missing.
    raise Refused(f"{repo.base} of {repo.name} no longer has the commit {commit[:12]}.")


async def merge_all(mirror: Mirror, repo: Repo, base: Revision, changes: Sequence[Change], owner: str) -> Merges:
    git = mirror.git.using(**FIXED_DATE)
    present = await _fetch_missing(mirror, repo, changes, owner)
    result, trees, first_conflicts = base, list[str](), list[str]()
    for change in changes:
        tree, conflicts = await _merged(git, result.commit, change.head) if change.head in present else ("", [])
        if not trees:
            first_conflicts = conflicts
        trees.append("" if conflicts else tree)
        if trees[-1]:
            result = Revision(await git.commit(tree, [result.commit, change.head], f"Merge {change.pull}"), tree)
    return Merges(result, tuple(trees), tuple(first_conflicts))


async def _merged(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    try:
        return await git.merged_tree(ours, theirs)
    except Refused as error:
        if "unrelated histories" in str(error):
            return "", [UNRELATED]
        raise


async def _fetch_missing(mirror: Mirror, repo: Repo, changes: Sequence[Change], owner: str) -> set[str]:
    """The heads that the mirror has. It lacks a fork's, and on a worker any that was pushed since it last fetched."""
    heads = [change.head for change in changes]
    present = await _revisions(mirror.git, heads)
    if not (missing := [change for change in changes if change.head not in present]):
        return set(present)
    for change in missing:
        with suppress(Refused):
            await mirror.fetch_ref(repo, change.source, f"queue-{owner}")
    return set(await _revisions(mirror.git, heads))


async def _revisions(git: Git, names: Sequence[str]) -> dict[str, Revision]:
    """Those that exist, found by one process."""
    asked = "".join(f"{name}^{{commit}}\n{name}^{{tree}}\n" for name in names)
    lines = (await git("cat-file", "--batch-check=%(objectname)", stdin=asked.encode())).splitlines() if names else []
    answers = zip(names, lines[::2], lines[1::2], strict=True)
    return {name: Revision(commit, tree) for name, commit, tree in answers if " " not in commit + tree}


async def _restored(git: Git, effect: CombineChanges, base: str) -> tuple[str, ...]:
    """A base that only moved on would have brought `shown_base` with it. So without that, any commit may be one."""
    head = effect.changes[0].head
    dropped = await git.attempt("rev-list", effect.shown_base or base, f"^{base}", "--")
    gone = set(dropped.out.split())
    if effect.shown_head:  # What came in from the base since then was never shown either.
        gone.update((await git("rev-list", "--no-merges", head, f"^{effect.shown_head}", f"^{base}", "--")).split())
    if not (dropped.code or gone):
        return ()
    landing = (await git.read("log", "-z", "--format=%H %s", head, f"^{base}", "--")).decode(errors="replace")
    commits = (record.partition(" ") for record in landing.split("\0")[:-1])
    named = [f"{commit[:7]} {subject}" for commit, _, subject in commits if dropped.code or commit in gone]
    return tuple(named[:_NAMED_COMMITS])
