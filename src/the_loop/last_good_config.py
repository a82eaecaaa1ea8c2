"""A copy of the last config that a daemon took, which stands in while the file looks half saved.

It is kept apart from the state directory, since the key that names that directory may be among what is missing.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from the_loop import config
from the_loop.core.model.settings import Settings
from the_loop.errors import UsageError

_STANDS_IN = "The last good config stays in use. Restore the file, or if this is what you want,"


class Standing(NamedTuple):
    text: str
    settings: Settings
    doubt: str = ""  # Why this is the copy and not the file.
    cut_short: Settings | None = None  # What the file says, if it says anything.


def standing(path: Path, environ: Mapping[str, str]) -> Standing:
    return standing_of(config.read_text(path) if path.exists() else "", path, environ, recall(path, environ))


def standing_of(text: str, path: Path, environ: Mapping[str, str], last_good: str) -> Standing:
    found = Standing(text, config.from_text(text, path, environ))
    if last_good in ("", text):
        return found
    from the_loop.config_truncation import lost_key

    with suppress(UsageError):  # An earlier version may have taken what this one does not.
        settings = config.from_text(last_good, path, environ)
        if settings != found.settings and (key := lost_key(last_good, text)):
            if found.settings == config.from_text("", path, environ):
                return Standing(last_good, settings, f"{path} is empty or missing. {_STANDS_IN} write `{{}}` in it.")
            doubt = (
                f"{path} looks half saved: it stops short of what `{key}` held. {_STANDS_IN} end it with a line `...`."
            )
            return Standing(last_good, settings, doubt, found.settings)
    return found


def recall(path: Path, environ: Mapping[str, str]) -> str:
    try:
        return _copy(path, environ).read_text("utf-8", "replace")
    except OSError:
        return ""


def remember(text: str, path: Path, environ: Mapping[str, str]) -> None:
    if text != recall(path, environ):
        copy = _copy(path, environ)
        copy.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = copy.with_suffix(".new")
        draft.write_text(text, encoding="utf-8")
        draft.replace(copy)


def forget(path: Path, environ: Mapping[str, str]) -> None:
    """With the folders that were made only for it."""
    with suppress(OSError):
        (copy := _copy(path, environ)).unlink()
        copy.parent.rmdir()
        copy.parent.parent.rmdir()


def _copy(path: Path, environ: Mapping[str, str]) -> Path:
    return config.home(environ) / ".the-loop/last-good" / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.yaml"
