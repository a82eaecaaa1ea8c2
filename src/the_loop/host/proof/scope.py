"""What a commit changes since it left its base. It is read from the mirror, where no setting is the agent's."""

import asyncio
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from the_loop.core.model.effects import Inspect, Publish, ReadScope
from the_loop.core.model.events import Inspected, Published, ScopeRead
from the_loop.core.model.ports import Refused
from the_loop.core.model.proof import NAMED, Names, Scope, ScopeQuery
from the_loop.gitcli import EVERY_SUBMODULE, Git
from the_loop.host.proof import definitions, file_kinds
from the_loop.host.workspace import documents
from the_loop.host.workspace.clone import Clone, clone_of
from the_loop.host.workspace.mirror import HEADS

_FILE_BYTES, _ALL_BYTES = 1 << 20, 16 << 20  # Of what is searched for single tests. A name is judged at any size.
_SUBMODULE = "160000"


class Edit(NamedTuple):
    """One path that differs. A blob is empty on the side that lacks it."""

    path: str
    mode: str
    old: str
    new: str


async def of_inspected(clones: Sequence[Clone], effect: Inspect, seen: Inspected) -> Inspected:
    tips = {(state.repo, name): (name, tip) for state in seen.checkouts for name, tip in state.branches.items()}
    tips |= {(state.repo, ""): (state.branch, state.head) for state in seen.checkouts}
    return replace(seen, scopes=await _read_all(clones, effect.scopes, tips))


async def of_published(clones: Sequence[Clone], effect: Publish, published: Published) -> Published:
    judged = {branch.head for branch in effect.branches}
    made = [branch for branch in published.branches if branch.head not in judged]
    tips = {(branch.repo, name): (branch.local, branch.head) for branch in made[::-1] for name in ("", branch.local)}
    return replace(published, scopes=await _read_all(clones, effect.scopes, tips))


async def of_pull(clone: Clone, effect: ReadScope) -> ScopeRead:
    await clone.mirror.fetch(clone.repo)
    await clone.mirror.fetch_ref(clone.repo, effect.change.source, f"queue-{clone.owner}")
    return ScopeRead(effect.change.pull, await read(clone, effect.query, effect.change.head))


async def _read_all(
    clones: Sequence[Clone], queries: Sequence[ScopeQuery], tips: Mapping[tuple[str, str], tuple[str, str]]
) -> tuple[Scope, ...]:
    """`tips` has a branch's name and commit, by what a query calls it. What cannot be read holds up no claim."""
    scopes: dict[tuple[str, str], Scope] = {}
    for query in queries:
        branch, commit = tips.get((query.repo, query.branch), ("", ""))
        if commit and (query.repo, branch) not in scopes:
            with suppress(Refused):
                scopes[query.repo, branch] = await read(
                    clone_of(clones, query.repo), replace(query, branch=branch), commit
                )
    return tuple(scopes.values())


async def read(clone: Clone, query: ScopeQuery, commit: str) -> Scope:
    git = clone.mirror.git
    base = await git.fork_point(commit, HEADS + query.base)
    edits, numbers = await asyncio.gather(
        edits_between(git, base, commit),
        git.records("diff-tree", EVERY_SUBMODULE, "-r", "-M", "--numstat", "-z", base, commit),
    )
    own = [edit for edit in edits if not _is_record(clone, edit.path)]
    tests = test_edits(clone, edits, query.test_files)
    texts = await _texts(git, [e for e in own if file_kinds.is_source(e.path) or file_kinds.has_sections(e.path)])
    scope = await asyncio.to_thread(_sorted, Scope(query.repo, query.branch, commit, base), own, tests, texts, query)
    since = {}
    for earlier in query.since:
        with suppress(Refused):  # This machine may never have had that commit.
            changed = await _changed_since(git, query.base, earlier, edits)
            since[earlier] = _names(path for path in changed if path not in clone.exports())
    return replace(_counted(scope, numbers), since=since)


async def edits_between(git: Git, old: str, new: str) -> list[Edit]:
    records = await git.records("diff-tree", EVERY_SUBMODULE, "-r", "-z", "--no-renames", "--no-abbrev", old, new)
    details = (how.split() for how in records[::2])
    return [
        Edit(path, mode, before * bool(before.strip("0")), after * bool(after.strip("0")))
        for (_, mode, before, after, _), path in zip(details, records[1::2], strict=True)
    ]


def test_edits(clone: Clone, edits: Sequence[Edit], patterns: Sequence[str]) -> list[Edit]:
    return [edit for edit in edits if file_kinds.is_test(edit.path, patterns) and not _is_record(clone, edit.path)]


def _is_record(clone: Clone, path: str) -> bool:
    return path.startswith(f"{clone.site.spec_dir}/") and not file_kinds.is_source(path)


def _counted(scope: Scope, numstat: Sequence[str]) -> Scope:
    """A rename's record has no path, and is followed by two."""
    counts, records = [], iter(numstat)
    for record in records:
        added, removed, path = record.split("\t", 2)
        counts.append((added, removed))
        if not path:
            next(records), next(records)
    lines = [(int(added), int(removed)) for added, removed in counts if added != "-"]
    added_lines, removed_lines = sum(one for one, _ in lines), sum(one for _, one in lines)
    return replace(scope, files=len(counts), added=added_lines, removed=removed_lines, binary=len(counts) - len(lines))


def _sorted(
    scope: Scope, edits: Sequence[Edit], tests: Sequence[Edit], texts: Mapping[str, str], query: ScopeQuery
) -> Scope:
    def sides(edit: Edit) -> tuple[str, str]:
        return texts.get(edit.old, ""), texts.get(edit.new, "")

    def has_new_tests(edit: Edit) -> bool:
        before, after = map(definitions.own_tests, sides(edit))
        return not set(after) <= set(before)

    def is_config(edit: Edit) -> bool:
        is_script = edit in others and file_kinds.is_named_by(query.test_command, edit.path)
        return is_script or file_kinds.changes_test_config(edit.path, *sides(edit), query.test_command)

    others = dict.fromkeys(sorted(set(edits) - set(tests)))
    sources = [edit for edit in others if file_kinds.is_source(edit.path)]
    inline = [edit.path for edit in sources if has_new_tests(edit)]
    holding_tests = [*tests, *(edit for edit in sources if any(map(definitions.own_tests, sides(edit))))]
    not_code = (file_kinds.is_document, file_kinds.is_ci, file_kinds.is_agent_setting)
    code = any(not any(is_kind(edit.path) for is_kind in not_code) for edit in others)
    deleted, skipped = _silenced(holding_tests, texts)
    identity = repr((query.repo, scope.base, query.test_command, tests, bool(inline), code))
    return replace(
        scope,
        key=hashlib.sha256(os.fsencode(identity)).hexdigest()[:16],
        code=code,
        tests=_names(edit.path for edit in tests if edit.new),
        inline=_names(inline),
        deleted=_names(deleted),
        skipped=_names(skipped),
        ci=_names(edit.path for edit in edits if file_kinds.is_ci(edit.path)),
        config=_names(edit.path for edit in edits if is_config(edit)),
        dependencies=_names(
            edit.path
            for edit in edits
            if edit.mode == _SUBMODULE or file_kinds.changes_dependencies(edit.path, *sides(edit))
        ),
        agent=_names(edit.path for edit in edits if file_kinds.is_agent_setting(edit.path)),
    )


def _silenced(edits: Sequence[Edit], texts: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The tests that are deleted, where a file that is gone stands for all in it, and those that are skipped."""
    read = [edit for edit in edits if all(blob in texts for blob in (edit.old, edit.new) if blob)]
    old = {edit.path: definitions.defined_in(texts[edit.old]) for edit in read if edit.old}
    new = {edit.path: definitions.defined_in(texts[edit.new]) for edit in read if edit.new}
    deleted = [f"{path}: {name}" if path in new else path for path, name in definitions.deleted(old, new)]
    arrived = {edit.new for edit in edits}
    gone = (edit.path for edit in edits if not edit.new and edit.old not in arrived)
    deleted += [path for path in gone if path not in old or not old[path].bodies]
    return deleted, [f"{path}: {name}" if name else path for path, name in definitions.skipped(old, new)]


async def _texts(git: Git, edits: Sequence[Edit]) -> dict[str, str]:
    """By blob, as far as there is room. Tests come first."""
    ordered = sorted(edits, key=lambda edit: not file_kinds.is_test(edit.path))
    blobs = "".join(f"{blob}\n" for edit in ordered for blob in (edit.old, edit.new) if blob)
    if not blobs:
        return {}
    sizes, room = {}, _ALL_BYTES
    for line in (await git("cat-file", "--batch-check", stdin=blobs.encode())).splitlines():
        blob, kind, *size = line.split()
        if kind == "blob" and int(size[0]) <= min(room, _FILE_BYTES) and blob not in sizes:
            sizes[blob], room = int(size[0]), room - int(size[0])
    output = await git.read("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in sizes).encode())
    texts, start = {}, 0
    for blob, length in sizes.items():
        start = output.index(b"\n", start) + 1
        texts[blob], start = output[start : start + length].decode(errors="replace"), start + length + 1
    return texts


async def _changed_since(git: Git, base: str, earlier: str, edits: Sequence[Edit]) -> list[str]:
    """Files that only the base has changed meanwhile are no part of it."""
    then = await edits_between(git, await git.fork_point(earlier, HEADS + base), earlier)
    before, after = ({(edit.path, edit.mode, edit.new) for edit in side} for side in (then, edits))
    return sorted({path for path, _, _ in before ^ after})


def _names(names: Iterable[str]) -> Names:
    distinct = list(dict.fromkeys(names))
    return Names(tuple(documents.shown(name)[:200] for name in distinct[:NAMED]), len(distinct))
