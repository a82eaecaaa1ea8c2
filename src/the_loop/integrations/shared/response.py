"""A service's answer to one request, and how it is read."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar, get_origin
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Struct

from the_loop.core.model.ports import Retry
from the_loop.integrations.shared.context import Context

T = TypeVar("T")


class BadResponse(Retry):
    """An answer that is not in the service's shape."""


class Response(Struct):
    status: int
    body: bytes
    headers: Mapping[str, str]
    url: str
    next_query: str
    explain: Callable[[bytes], str]
    context: Context

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def location(self) -> str:
        return urljoin(self.url, self.headers.get("location", ""))

    @property
    def message(self) -> str:
        """The service's own words for a failure."""
        try:
            said = self.explain(self.body)
        except ValueError:
            said = ""
        return said[:1000] or f"HTTP {self.status}"

    def read(self, shape: type[T]) -> T:
        """A proxy may stand in for a feature that it lacks with an empty value of the wrong kind."""
        nothing = b"[]" if get_origin(shape) is list else b"{}"
        try:
            with suppress(ValueError):
                return msgspec.json.decode(
                    nothing if self.body.strip() in (b"[]", b"{}", b"null") else self.body, type=shape
                )
            # One comment that is not Unicode must not make its whole listing unreadable for ever.
            mended = json.dumps(json.loads(self.body.decode(errors="replace")), ensure_ascii=False)
            return msgspec.json.decode(mended.encode(errors="replace"), type=shape)
        except ValueError as error:
            path, title, setting = urlsplit(self.url).path, self.context.kind.title, self.context.url_setting
            raise BadResponse(f"The answer to {path} is not {title}'s ({error}). Check {setting}.") from error
