"""The diff's page. It names every file at once, and the script asks for the rest of their lines as they are needed."""

import asyncio
import hashlib
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Meta, Struct
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from the_loop.api import diffs, sections
from the_loop.api.endpoint import query_of
from the_loop.core.model.diff import FileDiff, Section, Source
from the_loop.core.model.item import Item
from the_loop.core.text import about_diffs
from the_loop.core.text.diff_lines import spelt
from the_loop.dashboard import diff_rows
from the_loop.dashboard.render import render
from the_loop.dashboard.visit import HEADERS, Visit
from the_loop.errors import LoopError, NotFound
from the_loop.host.workspace.diff_contents import picture_type

FIRST_LINES = 400

Object = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


class Wanted(Struct):
    repo: str
    source: Source
    old: Object
    new: Object
    files: Annotated[str, Meta(pattern=r"\A[0-9]{1,7}(,[0-9]{1,7}){0,199}\Z")]
    since: bool = False
    show: Literal["", "large", "whole"] = ""
    picture: Literal["", "old", "new"] = ""


async def whole(visit: Visit, item: Item) -> dict[str, object]:
    return _context(visit, item, await diffs.outline(visit.backend, item, FIRST_LINES, since=True)) | {"listed": True}


async def of_documents(visit: Visit, item: Item) -> dict[str, object]:
    """What is new in the spec folder since the last review."""
    news = await diffs.news(visit.backend, item, FIRST_LINES)
    return _context(visit, item, about_diffs.only_documents(news, item.site.spec_dir)) | {"listed": False}


async def files(visit: Visit) -> Response:
    """Some files' lines, or one side of a picture."""
    try:
        item, wanted = visit.views.stored(visit.request.path_params["ref"]), query_of(visit.request, Wanted)
        if wanted.repo not in (part.section.repo for part in sections.whole(item)):
            raise NotFound("This diff is no longer the item's. Reload the page.")
        section = Section("", wanted.repo, wanted.source, since="yes" * wanted.since, old=wanted.old, new=wanted.new)
        numbers, picture = [int(number) for number in wanted.files.split(",")], bool(wanted.picture)
        how = {"on_request": bool(wanted.show) or picture, "unchanged_lines": wanted.show == "whole"}
        section.files = await diffs.files_of(visit.backend, item, section, numbers, contents=picture, **how)
        if picture:
            return _picture(section.files, wanted.picture)
    except LoopError as error:
        return PlainTextResponse(str(error), 404 if isinstance(error, NotFound) else 503, HEADERS)
    html = await asyncio.to_thread(
        render, "diff_files", _context(visit, item, [section]) | {"whole": wanted.show == "whole"}
    )
    return HTMLResponse(html, headers=HEADERS)


def _picture(found: list[FileDiff], side: str) -> Response:
    data = b"".join(file.before if side == "old" else file.after for file in found[:1])
    if not (kind := picture_type(data)):
        raise NotFound("There is no such picture.")
    return Response(data, headers=HEADERS, media_type=kind)


def _context(visit: Visit, item: Item, shown: list[Section]) -> dict[str, object]:
    def address(section: Section) -> str:
        query = {"repo": section.repo, "source": section.source, "old": section.old, "new": section.new}
        return f"{visit.home}files/{quote(item.ref, safe='')}?{urlencode({**query, 'since': int(bool(section.since))})}"

    return {
        "item": item,
        "sections": shown,
        # The script adds to what is shown, so that is replaced whole or not at all.
        "fingerprint": hashlib.sha256(msgspec.json.encode([shown, item.gate is None, item.ended])).hexdigest()[:16],
        "whole": False,
        "address": address,
        "rows": diff_rows.rows,
        "about": about_diffs,
        "spelt": spelt,
    }
