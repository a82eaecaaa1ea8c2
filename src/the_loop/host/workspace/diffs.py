"""Every file that a change touches, and what happens to it.

git compares the contents under made-up names, outside any repository. So no attribute, driver or setting can hide
a line, and no file's name has to be parsed out of a patch.
"""

import asyncio
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from the_loop.core.model.diff import SUBMODULE, Diff, DiffQuery, FileDiff
from the_loop.core.text import about_diffs
from the_loop.gitcli import EVERY_SUBMODULE, NO_USER_CONFIG, Git, failure
from the_loop.host.workspace import diff_contents, diff_ends, lfs
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.diff_contents import readable

# A change is small up to the first of each pair, and is given on request up to the second.
_LINES = 1000, 100_000
_FILE_BYTES = 4 << 20, 16 << 20
_PATCH_CHARACTERS = 100_000, 8_000_000
# For one answer, which may have to come from a worker.
_READ_BYTES, _ANSWER_CHARACTERS = 16 << 20, 1_000_000
_LINES_AROUND = 8  # What a file takes beside those that change.
_STATUS: dict[str, Literal["added", "deleted", "renamed"]] = {"A": "added", "D": "deleted", "R": "renamed"}
_GENERATED = re.compile(
    r"(?:.*/)?(?:(?:package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml|go\.sum"
    r"|(?:yarn|bun|deno|uv|poetry|pdm|Pipfile|Cargo|Gemfile|composer|flake|mix|pubspec|Podfile)\.lock"
    r"|[^/]+\.(?:min\.(?:js|css)|(?:js|css)\.map))"
)


async def read(clone: Clone, query: DiffQuery) -> Diff:
    diff = await diff_ends.ends(clone, query)
    if diff.old == diff.new:
        return diff
    git = clone.mirror.git.configured({"core.bigFileThreshold": str(_FILE_BYTES[1])})
    options = ("-r", "-z", "-M", "--raw", "--numstat", "--no-abbrev", EVERY_SUBMODULE)
    files = list(_listed(await git.read("diff-tree", *options, diff.old, diff.new, "--")))
    if query.old:
        files = [files[number] for number in query.numbers if number < len(files)]
    exports = clone.exports()
    for file in files:
        file.generated = file.path in exports or bool(_GENERATED.fullmatch(file.path))
    chosen = _choose(files, await _sizes(git, _blobs_of(files)), query)
    contents = await _contents(git, _blobs_of(chosen))
    if chosen:
        with tempfile.TemporaryDirectory(prefix="the-loop-diff-") as folder:
            await asyncio.to_thread(_lay_out, Path(folder), clone, chosen, contents, query)
            patches = await _compare(git, Path(folder), _LINES[1] if query.unchanged_lines else 3)
        await asyncio.to_thread(_fill, chosen, patches, query.on_request)
    return replace(diff, files=tuple(files))


def _listed(output: bytes) -> Iterator[FileDiff]:
    """All of `--raw` comes first, and then `--numstat` in the same order."""
    fields, files = iter(output.split(b"\0")[:-1]), list[FileDiff]()
    counted = iter(files)
    for field in fields:
        if field.startswith(b":"):
            *sides, letter = field[1:].decode().split()
            old_mode, new_mode, old, new = (side if side.strip("0") else "" for side in sides)
            old_path = readable(next(fields))
            path = readable(next(fields)) if letter[0] == "R" else old_path
            status = _STATUS.get(letter[0]) or "modified"
            files.append(FileDiff(len(files), path, status, old_path, old_mode, new_mode, old, new))
            continue
        file, (added, removed, name) = next(counted), field.split(b"\t", 2)
        if not name:  # A rename's two names follow.
            next(fields), next(fields)
        if added != b"-":
            file.added, file.removed = int(added), int(removed)
        yield file


def _blobs_of(files: Iterable[FileDiff]) -> list[str]:
    sides = (side for file in files for side in ((file.old_mode, file.old_object), (file.new_mode, file.new_object)))
    return list({blob: None for mode, blob in sides if mode not in ("", SUBMODULE)})


async def _sizes(git: Git, blobs: list[str]) -> dict[str, int]:
    found = await git("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(blobs).encode()) if blobs else ""
    return dict(zip(blobs, map(int, found.split()), strict=True))


async def _contents(git: Git, blobs: list[str]) -> dict[str, bytes]:
    output = await git.read("cat-file", "--batch=%(objectsize)", stdin="\n".join(blobs).encode()) if blobs else b""
    contents, position = {}, 0
    for blob in blobs:
        start = output.index(b"\n", position) + 1
        end = start + int(output[position:start])
        contents[blob], position = output[start:end], end + 1
    return contents


def _choose(files: list[FileDiff], sizes: Mapping[str, int], query: DiffQuery) -> list[FileDiff]:
    """Those whose changes this answer holds. The others say why it does not."""
    chosen, lines, room = [], query.lines, _READ_BYTES
    for file in files:
        if file.old_object == file.new_object:
            continue
        size, changed = max(sizes.get(file.old_object, 0), sizes.get(file.new_object, 0)), file.added + file.removed
        if size > _FILE_BYTES[query.on_request] or changed > _LINES[query.on_request]:
            file.omitted = "too-large" if size > _FILE_BYTES[1] or changed > _LINES[1] else "large"
        elif lines <= 0 or room <= 0:
            file.omitted = "later"
        else:
            chosen.append(file)
            lines, room = lines - changed - _LINES_AROUND, room - 2 * size
    return chosen


def _lay_out(folder: Path, clone: Clone, files: list[FileDiff], blobs: Mapping[str, bytes], query: DiffQuery) -> None:
    def content(mode: str, name: str) -> bytes:
        return f"Subproject commit {name}\n".encode() if mode == SUBMODULE else blobs.get(name, b"")

    for side in "ab":
        (folder / side).mkdir()
    room = 2 * _READ_BYTES  # Bytes that are spelt out take many times their size.
    for file in files:
        old, new = content(file.old_mode, file.old_object), content(file.new_mode, file.new_object)
        if lfs.pointed_at(old) or lfs.pointed_at(new):
            before, after = (_large_file(clone, one, _FILE_BYTES[query.on_request]) for one in (old, new))
            at_hand = before is not None and after is not None and before != after
            file.notes.append(about_diffs.LFS_CONTENTS if at_hand else about_diffs.LFS_POINTER)
            old, new = (before or b"", after or b"") if at_hand else (old, new)
        texts = diff_contents.comparable(file, old, new, query.on_request)
        sides = [text.encode() for text in texts or ()]
        if (size := sum(map(len, sides))) > room:
            file.omitted = "too-large" if query.on_request else "large"
            continue
        room -= size
        for side, data in zip("ab", sides, strict=False):
            (folder / side / str(file.number)).write_bytes(data)
        if query.contents and (file.pictures or not texts):
            file.before, file.after = old, new


def _large_file(clone: Clone, data: bytes, limit: int) -> bytes | None:
    """What an LFS pointer stands for, if the mirror has that."""
    if not (oid := lfs.pointed_at(data)):
        return data
    content = lfs.stored(oid, [clone.mirror.published.large_files, clone.mirror.private.large_files], limit)
    return content if content is not None and hashlib.sha256(content).hexdigest() == oid else None


async def _compare(mirror: Git, folder: Path, context: int) -> dict[int, str]:
    environ = {"PATH": mirror.env.get("PATH", os.defpath), "GIT_DIR": os.devnull, **NO_USER_CONFIG}
    done = await Git.at(folder, environ).attempt(
        "diff", "--no-index", "--no-renames", "--text", f"-U{context}", "a", "b"
    )
    if done.code not in (0, 1):
        raise failure("git cannot compare the files", done)
    _, *parts = re.split(r"(?m)^diff --git a/a/(\d+) .*\n(?:[^@\n].*\n)*", done.stdout.decode(errors="replace"))
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))


def _fill(files: list[FileDiff], patches: Mapping[int, str], on_request: bool) -> None:
    room = _ANSWER_CHARACTERS
    for file in (file for file in files if not file.omitted):
        patch = patches.get(file.number, "")
        file.added, file.removed = patch.count("\n+"), patch.count("\n-")
        if len(patch) > _PATCH_CHARACTERS[on_request] or file.added + file.removed > _LINES[on_request]:
            file.omitted = "too-large" if on_request else "large"
        elif room <= 0:
            file.omitted = "later"
        else:
            file.patch, room = patch, room - len(patch)
            file.notes += about_diffs.unseen_characters(patch)
