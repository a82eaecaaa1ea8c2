"""GitHub's answer to one request, and how it is read."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar, get_origin
from urllib.parse import urljoin, urlsplit

import msgspec
from msgspec import Struct

from the_loop.core.model.ports import Retry
from the_loop.integrations.github import wire

T = TypeVar("T")


class BadResponse(Retry):
    """An answer that is not in GitHub's shape."""


class Response(Struct):
    status: int
    body: bytes
    headers: Mapping[str, str]
    url: str
    next_query: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def location(self) -> str:
        return urljoin(self.url, self.headers.get("location", ""))

    @property
    def message(self) -> str:
        """GitHub's own words for a failure."""
        try:
            failure = msgspec.json.decode(self.body, type=wire.Failure)
        except msgspec.DecodeError:
            failure = wire.Failure()
        causes = [e if isinstance(e, str) else e.message or f"{e.field} is {e.code}" for e in failure.errors or ()]
        return ": ".join(filter(None, [failure.message, *causes]))[:1000] or f"HTTP {self.status}"

    def read(self, shape: type[T]) -> T:
        """A proxy may stand in for a feature that it lacks with an empty value of the wrong kind."""
        nothing = b"[]" if get_origin(shape) is list else b"{}"
        try:
            with suppress(ValueError):
                return msgspec.json.decode(nothing if self.body.strip() in (b"[]", b"{}") else self.body, type=shape)
            # One comment that is not Unicode must not make its whole listing unreadable for ever.
            mended = json.dumps(json.loads(self.body.decode(errors="replace")), ensure_ascii=False)
            return msgspec.json.decode(mended.encode(errors="replace"), type=shape)
        except ValueError as error:
            path = urlsplit(self.url).path
            raise BadResponse(f"The answer to {path} is not GitHub's ({error}). Check github.apiUrl.") from error
