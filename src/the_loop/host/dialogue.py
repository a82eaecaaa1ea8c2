"""One page of an item's conversations, from the records that its CLIs keep. The agent can write those."""

import os
import stat
import string
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from the_loop.core.model.dialogue import Dialogue, Entry
from the_loop.host import safe_fs
from the_loop.host.harnesses import HARNESSES, base
from the_loop.host.harnesses.dialogues import READERS

PAGE_ENTRIES, PAGE_BYTES = 200, 400_000
LONGEST_WORDS, LONGEST_OUTPUT = 20_000, 4000
_FILE_LIMIT, _WINDOW_BYTES = 2000, 4 << 20
_IN_A_SECRET = string.ascii_letters + string.digits + string.punctuation
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class _File(NamedTuple):
    written: float
    name: str
    size: int
    harness: str


def page(home: Path, before: int = 0) -> Dialogue:
    """A position counts bytes through all the files, oldest first. With none, the newest page. It blocks."""
    files = sorted(_files(home))
    total = sum(file.size for file in files)
    end = min(before or total, total)
    start = max(0, end - _WINDOW_BYTES)
    found, room = _entries(home, files, start, end), PAGE_BYTES
    for count, (position, entry) in enumerate(reversed(found)):
        room -= len(msgspec.json.encode(entry))
        if room < 0 or count == PAGE_ENTRIES:
            # A page begins with a whole record, unless one record alone is too much.
            kept = [one for one in found if one[0] > position] or found[-count:]
            return Dialogue([entry for _, entry in kept], kept[0][0])
    return Dialogue([entry for _, entry in found], start and (found[0][0] if found else start))


def _files(home: Path) -> Iterator[_File]:
    for harness in READERS:
        for name in islice(base.files(home, HARNESSES[harness].transcripts), _FILE_LIMIT):
            with suppress(OSError), os.fdopen(safe_fs.open_for_reading(home, name), "rb") as file:
                found = os.fstat(file.fileno())
                if stat.S_ISREG(found.st_mode) and found.st_size and "/subagents/" not in name:
                    yield _File(found.st_mtime, name, found.st_size, harness)


def _entries(home: Path, files: list[_File], start: int, end: int) -> list[tuple[int, Entry]]:
    """Each with the position of its first record."""
    entries: dict[object, tuple[int, Entry]] = {}
    offset = 0
    for file in files:
        position, stop = max(start, offset), min(end, offset + file.size)
        if start <= offset < end and offset:
            entries[offset] = offset, Entry("start", id=f"start-{offset}")
        for line in _read(home, file.name, position - offset, stop - position).split(b"\n"):
            for number, entry in enumerate(_said(file.harness, line)):
                key = file.name, entry.id or (position, number)
                if key in entries:
                    _complete(entries[key][1], entry)
                elif entry.tool or (entry.kind != "tool" and entry.text):
                    entry.id, entries[key] = f"{position}-{number}", (position, entry)
            position += len(line) + 1
        offset += file.size
    return list(entries.values())


def _read(home: Path, name: str, start: int, length: int) -> bytes:
    if length > 0:
        with suppress(OSError), os.fdopen(safe_fs.open_for_reading(home, name), "rb") as file:
            return os.pread(file.fileno(), length, start)
    return b""


def _said(harness: str, line: bytes) -> list[Entry]:
    record, at = base.record(line), 0.0
    with suppress(*_MISSHAPEN):
        at = max(0.0, datetime.fromisoformat(record["timestamp"]).timestamp())
    try:
        # The conversion checks the types, which the readers take on trust.
        entries = msgspec.convert(msgspec.to_builtins(list(islice(READERS[harness](record), 50))), list[Entry])
    except (*_MISSHAPEN, msgspec.ValidationError):
        return []
    for entry in entries:
        entry.at, entry.tool = at, _clipped(entry.tool, 100)
        entry.text = _clipped(entry.text, LONGEST_OUTPUT if entry.kind == "tool" else LONGEST_WORDS)
        entry.output = entry.output and _clipped(entry.output, LONGEST_OUTPUT)
    return entries


def _complete(entry: Entry, later: Entry) -> None:
    entry.text = later.text or entry.text
    if later.output is not None:
        entry.output, entry.failed = later.output, later.failed


def _clipped(text: str, limit: int) -> str:
    """Never in a word, since half a secret would not be recognised, and so not redacted."""
    text = text.rstrip().lstrip("\r\n")
    if len(text) <= limit:
        return text
    kept = text[:limit].rstrip(_IN_A_SECRET)
    return f"{kept}\n[… {len(text) - len(kept):,} more characters]".lstrip()
