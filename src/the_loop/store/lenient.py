"""Stored values that only save work, such as cursors and test results. One that is damaged counts as missing."""

import logging
from functools import lru_cache
from typing import TypeVar

import msgspec

log = logging.getLogger("the_loop")

T = TypeVar("T")


def decoded(name: str, stored: str | bytes | None, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(stored, type=shape) if stored else None
    except (ValueError, TypeError) as error:
        _warn_once(name, str(error))
        return None


@lru_cache(maxsize=1000)
def _warn_once(name: str, cause: str) -> None:
    log.warning("What was stored as %r cannot be read (%s), and counts as missing.", name, cause)
