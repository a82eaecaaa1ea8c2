"""Lends the user's agent login to an item.

Each item gets a copy of the credential file. A refresh uses up the old token, so whichever side refreshed is copied
to the other. From an item, only new tokens are taken: never a new entry, an address or anything else that a CLI obeys.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from the_loop.host import safe_fs
from the_loop.host.harnesses.base import Json, pick, record

_BYTES = 1 << 20
# Claude Code keeps the user's tokens for other services in the same file.
_LENT_ENTRIES = {".credentials.json": ("claudeAiOauth", "enterpriseGateway")}
_REFRESHED = re.compile(r"(access|refresh|id)_?(token)?|expir\w+|last_refresh|refreshTokenExpiresAt", re.IGNORECASE)


def share(logins: Mapping[str, Path], home: Path) -> None:
    for relative, original in logins.items():
        # What the user's file held when the two last agreed. It is kept beside the home, out of the agent's reach.
        agreed = home.with_name(f"{home.name}-{relative.replace('/', '-')}.sha256")
        with suppress(FileNotFoundError):
            theirs, ours = original.read_bytes(), safe_fs.read(home, relative, _BYTES)
            if ours is None or not agreed.exists() or agreed.read_text() != _digest(theirs):
                safe_fs.write(home, relative, _model_login(original.name, theirs))
                agreed.write_text(_digest(theirs))
            elif ours != theirs and (merged := _refreshed(record(theirs), record(ours))) != record(theirs):
                agreed.write_text(_digest(_replace(original.resolve(), json.dumps(merged, indent=2).encode())))


def take_back(logins: Mapping[str, Path], home: Path) -> None:
    share(logins, home)
    for path in map(Path, logins):
        with suppress(OSError), safe_fs.folder(home, path.parent) as parent:
            os.unlink(path.name, dir_fd=parent)


def _model_login(file: str, data: bytes) -> bytes:
    return json.dumps(pick(record(data), *_LENT_ENTRIES[file])).encode() if file in _LENT_ENTRIES else data


def _refreshed(theirs: Json, ours: Json) -> Json:
    merged = dict(theirs)
    for key, old in theirs.items():
        new = ours.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            merged[key] = _refreshed(old, new)
        elif new and isinstance(new, str | int | float) and _REFRESHED.fullmatch(key):
            merged[key] = new
    return merged


def _replace(path: Path, data: bytes) -> bytes:
    draft = path.with_name(f"{path.name}.the-loop")
    draft.touch(mode=0o600)
    draft.write_bytes(data)
    draft.replace(path)
    return data


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
