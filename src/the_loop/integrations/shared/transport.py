"""httpx, imported on first use, since local tickets never need it."""

import importlib
import sys
from functools import cache
from typing import Any


@cache
def httpx() -> Any:
    """It has no switch to leave out its command line, which loads rich and Pygments: 4 MiB, and half of its time."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    return importlib.import_module("httpx")


@cache
def trust() -> Any:
    """Reading the certificates takes longer than most requests."""
    return httpx().create_ssl_context()
