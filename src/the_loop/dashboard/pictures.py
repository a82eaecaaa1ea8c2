"""The pictures that tickets and documents show. Only those that are on the item's machine already are drawn."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from msgspec import Meta, Struct
from starlette.responses import PlainTextResponse, Response

from the_loop.api.endpoint import query_of
from the_loop.core.model.background import LARGEST_FILE
from the_loop.core.model.effects import View
from the_loop.core.model.item import Item
from the_loop.dashboard.visit import HEADERS, Visit
from the_loop.errors import LoopError
from the_loop.host import safe_fs
from the_loop.host.workspace.diff_contents import picture_type

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp")

Finder = Callable[[str], str]  # Gives the address at which a picture is served, or nothing.


class Wanted(Struct):
    file: str = ""  # Among the item's downloads.
    path: Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00-\x1f]*\Z")] = ""  # In its first repository.


def attached(home: str, item: Item) -> Finder:
    """By the URL in the ticket."""
    files = {unquote(one.attachment.url): one.file for one in item.background.downloads}
    return lambda url: _address(home, item, "file", files.get(unquote(url), ""))


def in_repository(home: str, item: Item) -> Finder:
    return lambda path: _address(home, item, "path", path)


def _address(home: str, item: Item, key: str, name: str) -> str:
    query = urlencode({key: name, "gate": item.gate.version if item.gate else 0})
    return f"{home}pictures/{quote(item.ref, safe='')}?{query}" if name.lower().endswith(_SUFFIXES) else ""


async def serve(visit: Visit) -> Response:
    data = b""
    with suppress(LoopError, ValueError):
        data = await _read(visit, visit.views.stored(visit.request.path_params["ref"]), query_of(visit.request, Wanted))
    if kind := picture_type(data):
        return Response(data, headers=HEADERS, media_type=kind)
    return PlainTextResponse("There is no such picture, or it is too large to show.", 404, HEADERS)


async def _read(visit: Visit, item: Item, wanted: Wanted) -> bytes:
    if wanted.file:
        folder = visit.backend.disk.layout.files(item.ref)
        return await asyncio.to_thread(safe_fs.read, folder, PurePosixPath(wanted.file).name, LARGEST_FILE) or b""
    view = View(item.site, "picture", commits=tuple(item.gate.branches) if item.gate else (), path=wanted.path)
    return base64.b64decode((await visit.backend.ask(item, view)).get("picture", ""))
