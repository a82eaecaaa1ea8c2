"""Judging checkouts as they stand."""

import asyncio
import os
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from the_loop.core.model.effects import Inspect
from the_loop.core.model.events import Inspected
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Branch, CheckoutState, Command, CommandRun
from the_loop.core.text import about_phases
from the_loop.gitcli import EVERY_SUBMODULE
from the_loop.host import safe_fs
from the_loop.host.workspace import documents, measuring, outgoing, records, testing
from the_loop.host.workspace.clone import Changes, Clone, Tips, clone_of, stage
from the_loop.host.workspace.commands import agents_own, note_leftovers, run_command
from the_loop.host.workspace.mirror import HEADS
from the_loop.host.workspace.pushing import may_replace
from the_loop.host.workspace.templates import Templates
from the_loop.host.workspace.testing import Subject

_NAMED_PATHS = 10
_WATCH_SECONDS = 0.5


async def inspect(clones: Sequence[Clone], effect: Inspect, templates: Templates, key: str) -> Inspected:
    first, spec_dir = clones[0], effect.spec_dir
    states: dict[Clone, CheckoutState] = {}
    changes: dict[Clone, Changes] = {}
    for clone in clones:
        behind = [branch for branch in effect.catch_up if clone_of(clones, branch.repo) is clone]
        states[clone], changes[clone] = await _judge(clone, behind, spec_dir if clone is first else "", key)
    files: dict[str, str] = {}
    problems: list[str] = []
    if spec_dir:
        head, exports = states[first].head, first.exports()
        files, problems = await documents.committed(first.mirror.git, head, spec_dir, documents.MARKDOWN, exports)
        if safe_fs.blocked(first.path, PurePath(spec_dir)) and (first.path / spec_dir).exists():
            problems.append(f"{spec_dir} is a file or lies behind a link. Make it a plain folder.")
    for clone in clones:
        problems += await outgoing.problems(clone, states[clone].head)
    heads = {clone: state.head for clone, state in states.items()}
    for path in filter(files.get, effect.proofs):
        if unknown := await measuring.unknown_tests(heads, files[path], spec_dir):
            problems.append(about_phases.UNKNOWN_TESTS.format(path=path, names=", ".join(unknown[:_NAMED_PATHS])))
    runs: list[CommandRun] = []
    for command, commit in () if any(state.dirty for state in states.values()) else _wanted(effect, states):
        clone = clone_of(clones, command.repo)
        tree = await _tree_of(clone, commit)
        if earlier := _passed(effect, command, commit, tree):
            runs.append(earlier)
            continue
        head, edited = states[clone].head, list[str]()
        if command.test or commit != head:
            run = await _unless_head_moves(clone, head, _test(clone, command, commit, states, effect, templates))
        else:
            run = await run_command(clone, command, head, changes[clone], key)
            changes[clone] = await clone.changes(head)
            note_leftovers(clone, changes[clone])
            edited = changes[clone].edited
        runs += [replace(run, tree=tree)] if run else []
        if not run or (await clone.tips()).head != head:
            problems.append(f"HEAD moved while `{command.line}` ran, so its result does not count. Claim again.")
            break
        if edited:
            names = ", ".join(map(documents.shown, edited[:_NAMED_PATHS]))
            problems.append(f"{names} changed while `{command.line}` ran. Commit or undo that, then claim again.")
            break
    code = any(state.changed for state in states.values()) and await measuring.changes_code(heads, spec_dir)
    lines = await measuring.lines_since(heads, effect.since, spec_dir)
    return Inspected(effect.round, tuple(states.values()), files, tuple(runs), tuple(problems), (), code, lines)


def _wanted(effect: Inspect, states: Mapping[Clone, CheckoutState]) -> Iterator[tuple[Command, str]]:
    """Each command that is to run, and at which commit."""
    settled = all(state.head in effect.settled for state in states.values())
    for command in effect.commands:
        state = states[clone_of(list(states), command.repo)]
        tip = state.branches.get(command.branch, state.head)
        if tip not in (state.head, *effect.settled, *effect.tested) or not (settled or command.branch):
            yield command, tip


async def _test(
    clone: Clone,
    command: Command,
    commit: str,
    states: Mapping[Clone, CheckoutState],
    effect: Inspect,
    templates: Templates,
) -> CommandRun:
    setups = {clone_of(list(states), one.repo): one.setup for one in effect.commands if one.setup}
    subjects = [Subject(clone, commit, command.setup, (clone, states[clone].head))]
    subjects += [Subject(c, s.head, setups.get(c, ""), (c, s.head)) for c, s in states.items() if c is not clone]
    run = await testing.run_tests(subjects, command, templates, as_item=True)
    return await testing.with_unseen_files(run, clone) if run.exit_code and commit == states[clone].head else run


async def _unless_head_moves(clone: Clone, head: str, work: Coroutine[None, None, CommandRun]) -> CommandRun | None:
    """git is asked only when the files that name HEAD's commit have changed."""

    def naming_head() -> tuple[bytes, bytes]:
        named = clone.read(".git/HEAD").strip()
        return named, clone.read(f".git/{os.fsdecode(named.removeprefix(b'ref: '))}", 100)

    running, seen = asyncio.create_task(work), None
    try:
        while not (await asyncio.wait([running], timeout=_WATCH_SECONDS))[0]:
            if seen != (seen := naming_head()) and (await clone.tips()).head != head:
                return None
        return running.result()
    finally:
        running.cancel()
        await asyncio.wait([running])


async def _tree_of(clone: Clone, commit: str) -> str:
    return await clone.mirror.git("rev-parse", f"{commit}^{{tree}}")


def _passed(effect: Inspect, command: Command, commit: str, tree: str) -> CommandRun | None:
    for run in effect.passed:
        if (run.command.repo, run.command.line, run.tree, run.exit_code) == (command.repo, command.line, tree, 0):
            return replace(run, command=command, commit=commit)
    return None


async def _judge(clone: Clone, behind: list[Branch], spec_dir: str, key: str) -> tuple[CheckoutState, Changes]:
    clone.free_index()
    diverged = await _catch_up(clone, behind) if behind else ()
    tips = await clone.tips()
    changes = await clone.changes(tips.head)
    if clone.notes.read().running == key:
        note_leftovers(clone, changes)
    if spec_dir and await _commit_documents(clone, tips, changes, spec_dir):
        tips = await clone.tips()
        changes = await clone.changes(tips.head)
    await clone.collect(tips.head, *tips.branches.values())
    stat = (await diff(clone, tips.head, "--shortstat")).strip()
    dirty = [documents.shown(path) for path in agents_own(clone, changes)[:_NAMED_PATHS]]
    if clone.mid_operation() and not dirty:
        dirty = ["(an unfinished merge or rebase)"]
    branches = {name: sha for name, sha in tips.branches.items() if name.isprintable()}
    branch = documents.shown(tips.branch)
    base = (await clone.mirror.branches()).get(clone.repo.base, "")
    state = CheckoutState(clone.repo.name, branch, tips.head, branches, bool(stat), tuple(dirty), diverged, stat, base)
    return replace(state, up_to_date=bool(base) and await clone.mirror.git.contains(tips.head, base)), changes


async def diff(clone: Clone, commit: str, *options: str) -> str:
    """The commit's changes since it left the base, or against the base itself if they share no history."""
    git, base = clone.mirror.git, HEADS + clone.repo.base
    done = await git.attempt("diff", EVERY_SUBMODULE, *options, f"{base}...{commit}", *clone.without_exports())
    output = (
        await git.read("diff", EVERY_SUBMODULE, *options, base, commit, *clone.without_exports())
        if done.code
        else done.stdout
    )
    return output.decode(errors="replace")


async def _commit_documents(clone: Clone, tips: Tips, changes: Changes, spec_dir: str) -> bool:
    """Commit the spec folder alone, whatever else is staged."""
    edited = [path for path in agents_own(clone, changes) if path.startswith(f"{spec_dir}/") and path[-1] != "/"]
    paths = sorted({*edited, *documents.on_disk(clone, spec_dir)})
    if not paths or clone.mid_operation() or safe_fs.blocked(clone.path, PurePath(spec_dir)):
        return False
    git = clone.with_index("index")
    await stage(git, paths)
    if not (await git.attempt("diff-index", "--cached", "--quiet", tips.head, "--")).code:
        return False
    await clone.collect(tips.head)
    placed = await records.place(clone, tips.head)
    commit = await git.using(**placed.identity).commit(await git("write-tree"), placed.parents, placed.message)
    await stage(clone.git, paths)
    try:
        await clone.git("update-ref", "-m", "the-loop: documents", "HEAD", commit, tips.head)
    except Refused as error:
        if (await clone.tips()).head == tips.head:
            raise
        raise Retry("The agent committed while its documents were being committed.", after=0) from error
    return True


async def _catch_up(clone: Clone, branches: list[Branch]) -> tuple[str, ...]:
    """Fast-forward what can be, and name the branches that still lack someone else's commits."""
    await clone.mirror.fetch(clone.repo)
    remotes, tips, diverged = await clone.mirror.branches(), await clone.tips(), []
    for branch in branches:
        ours, theirs = tips.branches.get(branch.local), remotes.get(branch.remote)
        if not ours or not theirs or ours == theirs:
            continue
        await clone.collect(ours)
        await clone.receive(f"refs/remotes/origin/{branch.remote}", theirs)
        replaceable = await may_replace(clone, branch.remote, theirs, ours)
        if replaceable and theirs not in clone.notes.read().base_merges - clone.notes.read().pushed:
            continue  # The agent is ahead, or has dropped commits of its own on purpose.
        forward: tuple[str, ...] = ("update-ref", HEADS + branch.local, theirs, ours)
        if branch.local == tips.branch:
            forward = ("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", theirs)
        followed = await clone.mirror.git.contains(theirs, ours) and not (await clone.git.attempt(*forward)).code
        if not followed and not replaceable:
            diverged.append(branch.local)
    return tuple(diverged)
