"""An issue's files. A document names one only by an id of the media store, which the API never gives."""

from collections.abc import Iterator, Sequence
from typing import Any

from the_loop.core.model.background import Attachment
from the_loop.integrations.jira import translate, wire
from the_loop.integrations.jira.wire import seconds
from the_loop.integrations.shared.context import Context

SAVING_SECONDS = 60  # A comment's files are uploaded before it, or within this long.


def address(context: Context, id: str | int) -> str:
    return f"{context.url}/rest/api/3/attachment/content/{id}"


def listed(context: Context, files: Sequence[wire.File]) -> list[Attachment]:
    return [
        Attachment(address(context, one.id), one.filename, by=translate.actor(context, one.author)) for one in files
    ]


def media_in(document: Any) -> Iterator[str]:
    """The name of each file that it shows. Only pictures need have one."""
    waiting = [document]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            attributes = node.get("attrs") or {}
            if node.get("type") in ("media", "mediaInline") and not attributes.get("url"):
                yield str(attributes.get("alt") or "")
            waiting += reversed(node.get("content") or ())


def of_comment(context: Context, said: wire.Comment, files: Sequence[wire.File]) -> list[Attachment]:
    """By name, or else the last that its author had uploaded by then."""
    until = seconds(said.updated or said.created) + SAVING_SECONDS
    left = sorted((one for one in files if seconds(one.created) <= until), key=lambda one: seconds(one.created))
    found = []
    for name in sorted(media_in(said.body), reverse=True):
        fits = [one for one in left if name and one.filename == name]
        fits = fits or [one for one in left if one.author == said.author]
        found += listed(context, fits[-1:]) or [Attachment("", name or "a file")]
        left = [one for one in left if one not in fits[-1:]]
    return found
