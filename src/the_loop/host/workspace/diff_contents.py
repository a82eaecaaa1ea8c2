"""A changed file's two sides as lines that can be compared, whatever the file holds."""

import codecs
import re
from typing import NamedTuple

from the_loop.core.model.diff import FileDiff
from the_loop.core.text import about_diffs

SMALL_BINARY, LARGEST_DUMP = 2048, 512 * 1024
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_TEXT = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f\udc80-\udcff]")
_PICTURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "avif": rb"....ftypavif",
    "bmp": rb"BM....\0\0\0\0",
    "x-icon": rb"\0\0\x01\0",
}
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class _Text(NamedTuple):
    text: str
    encoding: str


def readable(data: bytes) -> str:
    """A byte that is not UTF-8 is spelt out, so that two different ones never look the same."""
    return _UNDECODED.sub(lambda found: f"‹0x{ord(found[0]) - 0xDC00:02X}›", data.decode(errors="surrogateescape"))


def picture_type(data: bytes) -> str:
    """Only types that hold no script. An SVG file is text."""
    return next((f"image/{kind}" for kind, start in _PICTURES.items() if re.match(start, data, re.DOTALL)), "")


def comparable(file: FileDiff, old: bytes, new: bytes, on_request: bool) -> tuple[str, str] | None:
    """Adds to the file what its lines will not show. None if it has none to give."""
    before, after = _text(old), _text(new)
    if before and after:
        if old and new and before.encoding != after.encoding:
            file.notes.append(about_diffs.ENCODING.format(old=before.encoding, new=after.encoding))
        file.notes += about_diffs.line_endings(before.text, after.text)
        return before.text, after.text
    file.pictures += ["old"] if picture_type(old) else []
    file.pictures += ["new"] if picture_type(new) else []
    file.notes.append(about_diffs.binary(file, len(old), len(new)))
    size = max(len(old), len(new))
    if size <= (LARGEST_DUMP if on_request else 0 if file.pictures else SMALL_BINARY):
        file.dump = True
        return _dump(old), _dump(new)
    file.omitted = "binary" if size <= LARGEST_DUMP or file.pictures else "too-large"
    return None


def _text(data: bytes) -> _Text | None:
    """git takes a file with one NUL for binary, and a program runs all the same."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "UTF-16LE" if data.startswith(codecs.BOM_UTF16_LE) else "UTF-16BE"
        try:
            return _Text(data[2:].decode(encoding), encoding)
        except UnicodeDecodeError:
            pass
    if b"\0" in data:
        rest = data.replace(b"\0", b"")[:65_536].decode(errors="surrogateescape")
        if len(_NOT_TEXT.findall(rest)) * 20 >= len(rest):
            return None
    return _Text(readable(data), "UTF-8")


def _dump(data: bytes) -> str:
    rows = (data[start : start + 16] for start in range(0, len(data), 16))
    return "".join(f"{row.hex(' '):<47}  {row.translate(_PRINTABLE).decode()}\n" for row in rows)
