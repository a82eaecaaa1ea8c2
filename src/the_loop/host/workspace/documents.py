"""Reading the spec folder and other small texts, within limits and through no link."""

import os
import re
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePath

from the_loop.gitcli import Git
from the_loop.host import safe_fs
from the_loop.host.workspace.clone import Clone

FILE_BYTES, TOTAL_BYTES, FILES = 256 * 1024, 1024 * 1024, 200
MARKDOWN = (".md",)
_WALK_ENTRIES, _EVIDENCE_NAMES = 1000, 50
_PLAIN_NAME = re.compile(r"(?!.*\.\.)[A-Za-z0-9._/-]{1,200}")


def shown(path: str) -> str:
    """A file's name, fit for a message."""
    return path if path.isprintable() else ascii(path)


async def committed(
    git: Git, commit: str, folder: str, suffixes: tuple[str, ...], leave_out: Collection[str] = ()
) -> tuple[dict[str, str], list[str]]:
    """Texts by their path inside the folder, and why any were not read."""
    blobs: dict[str, tuple[str, int]] = {}
    problems, total = [], 0
    for record in await git.records("ls-tree", "-r", "-l", "-z", commit, "--", f"{folder}/"):
        details, _, path = record.partition("\t")
        mode, kind, blob, size = details.split()
        if kind != "blob" or not path.lower().endswith(suffixes) or path in leave_out:
            continue
        if mode == "120000":
            problems.append(f"{shown(path)} is a link. Make it a plain file.")
        elif not path.isprintable():
            problems.append(f"{shown(path)} has a name that cannot be shown. Rename it.")
        elif int(size) > FILE_BYTES:
            problems.append(f"{path} is over the limit of {FILE_BYTES // 1024} KB. Shorten it.")
        elif len(blobs) == FILES or (total := total + int(size)) > TOTAL_BYTES:
            problems.append(
                f"{folder} is over the limit of {FILES} files or {TOTAL_BYTES >> 20} MB, at {path}. Trim it."
            )
            break
        else:
            blobs[path] = blob, int(size)
    request = "".join(f"{blob}\n" for blob, _ in blobs.values()).encode()
    output = await git.read("cat-file", "--batch=", stdin=request) if blobs else b""
    texts, start = {}, 1
    for path, (_, length) in blobs.items():
        try:
            texts[path.removeprefix(f"{folder}/")] = output[start : start + length].decode("utf-8-sig")
        except UnicodeDecodeError:
            problems.append(f"{path} is not UTF-8 text. Save it as UTF-8.")
        start += length + 2  # A newline ends the contents, and another is the next, empty, header.
    return texts, problems[:10]


def _files(clone: Clone, folder: str) -> list[str]:
    if safe_fs.blocked(clone.path, PurePath(folder)):
        return []
    with suppress(FileNotFoundError):
        return [path for path, found in safe_fs.walk(clone.path, folder, _WALK_ENTRIES) if stat.S_ISREG(found.st_mode)]
    return []


def on_disk(clone: Clone, spec_dir: str) -> list[str]:
    """The agent's Markdown files in the spec folder, even those that git ignores."""
    exports = clone.exports()
    found = _files(clone, spec_dir) if spec_dir else []
    return [path for path in found if path.lower().endswith(MARKDOWN) and path not in exports]


def as_they_stand(clone: Clone, spec_dir: str) -> dict[str, str]:
    texts, room = {}, TOTAL_BYTES
    for path in [path for path in _files(clone, spec_dir) if path.lower().endswith(MARKDOWN)][:FILES]:
        data = clone.read(path, min(FILE_BYTES, room))
        texts[shown(path.removeprefix(f"{spec_dir}/"))] = data.decode("utf-8-sig", errors="replace")
        room -= len(data)
    return texts


def evidence(clone: Clone, spec_dir: str) -> tuple[str, ...] | None:
    """Names that are safe to print in a terminal, or None if the folder cannot be read."""
    folder = f"{spec_dir}/evidence"
    if os.path.lexists(clone.path / folder) and not os.access(clone.path / folder, os.R_OK, follow_symlinks=False):
        return None
    try:
        names = (path.removeprefix(f"{folder}/") for path in _files(clone, folder))
    except OSError:
        return None
    return tuple(sorted(filter(_PLAIN_NAME.fullmatch, names))[:_EVIDENCE_NAMES])
