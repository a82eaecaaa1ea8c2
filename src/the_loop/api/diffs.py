"""Reading an item's diff from the machines that hold it."""

import asyncio
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from the_loop.api import sections
from the_loop.api.backend import Backend
from the_loop.api.sections import Planned
from the_loop.core.model.diff import Diff, DiffQuery, FileDiff, Section
from the_loop.core.model.effects import View
from the_loop.core.model.item import Item
from the_loop.errors import LoopError, NotFound

_MOST_CHARACTERS = 50_000_000


async def outline(backend: Backend, item: Item, lines: int, since: bool = False) -> list[Section]:
    """Every file, with about this many lines of changes. With `since`, what is new comes first."""
    first = await news(backend, item, lines) if since else []
    rest = await _sections(backend, item, sections.whole(item), 0 if any(one.seen for one in first) else lines)
    for section in rest:
        if any((one.pull, one.new) == (section.pull, section.new) for one in first):
            section.title = f"The whole change · {section.title}"
        section.seen = any(one.seen and (one.pull, one.new) == (section.pull, section.new) for one in first)
    shown = [one for one in rest if one.files or one.problem or one.pull] or rest[:1]
    return [*(replace(one, seen=False) for one in first), *shown]


async def news(backend: Backend, item: Item, lines: int) -> list[Section]:
    """What is new since the last review, where that can be told."""
    return [one for one in await _sections(backend, item, list(sections.since_review(item)), lines) if one.old]


async def complete(backend: Backend, item: Item, since: bool = False, path: str = "") -> list[Section]:
    """With every small file's changes, or else with one file's, however large."""
    found, room = await outline(backend, item, 0 if path else 20_000, since), _MOST_CHARACTERS
    for section in found:
        if path:
            section.seen = False
            numbers = [file.number for file in section.files if path in (file.path, file.old_path)]
            section.files = await files_of(backend, item, section, numbers, on_request=True, contents=True)
        while not path and room > 0 and (numbers := [file.number for file in section.files if file.omitted == "later"]):
            for file in await files_of(backend, item, section, numbers):
                section.files[file.number], room = file, room - len(file.patch)
    if path and not (found := [section for section in found if section.files or section.problem]):
        raise NotFound(f"The diff has no file named {path[:200]}. Give its path from the top of the repository.")
    return found


async def files_of(
    backend: Backend, item: Item, section: Section, numbers: Sequence[int], **how: bool
) -> list[FileDiff]:
    """Of the very commits that the section compared, whatever has happened since. `how` goes into the query."""
    query = DiffQuery(sections.repo_named(item, section.repo), section.source, section.new, old=section.old)
    return list((await _ask(backend, item, replace(query, numbers=tuple(numbers), **how))).files) if numbers else []


async def _sections(backend: Backend, item: Item, parts: list[Planned], lines: int) -> list[Section]:
    return await asyncio.gather(*(_section(backend, item, part, lines // len(parts)) for part in parts))


async def _section(backend: Backend, item: Item, part: Planned, lines: int) -> Section:
    """One that cannot be read says so, and holds up no other."""
    try:
        diff = await _ask(backend, item, replace(part.query, lines=lines))
    except LoopError as error:
        return replace(part.section, problem=backend.engine.redactor.everything(f"This cannot be shown. {error}"))
    caption = sections.caption(item, part, diff) if diff.old else ""
    return replace(part.section, caption=caption, old=diff.old, new=diff.new, files=list(diff.files))


async def _ask(backend: Backend, item: Item, query: DiffQuery) -> Diff:
    if not query.repo.url:
        described = await backend.describe(query.repo.name)
        query = replace(query, repo=replace(described, base=query.repo.base or described.base))
    # What can be approved is read from the forge itself, so a worker can neither change it nor hold it up.
    site = replace(item.site, worker="") if query.source == "commit" else item.site
    answer = await backend.ask(item, View(site, "diff", query=query))
    diff, hide = msgspec.json.decode(answer["diff"], type=Diff), backend.engine.redactor.known
    for file in diff.files:
        file.patch = file.patch and hide(file.patch)
    return diff
