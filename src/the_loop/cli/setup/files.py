"""Writing the user's files so that nobody reads half of one."""

import tempfile
from pathlib import Path


def write_privately(path: Path, content: bytes) -> None:
    path = path.resolve()  # A link into someone's dotfiles stays a link.
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        draft.replace(path)
