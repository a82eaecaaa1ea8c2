"""New git objects kept apart until the step that makes them has succeeded, so that a failed one leaves nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from the_loop.host import safe_fs


@contextmanager
def quarantine(folder: Path, objects: Path) -> Iterator[dict[str, str]]:
    """The variables with which git reads `objects` and writes to `folder`, which is removed afterwards."""
    safe_fs.remove_tree(folder)
    try:
        (folder / "info").mkdir(parents=True)
        (folder / "info/alternates").write_bytes(os.fsencode(f"{objects}\n"))
        yield {"GIT_OBJECT_DIRECTORY": str(folder)}
    finally:
        safe_fs.remove_tree(folder)


def admit(folder: Path, objects: Path) -> None:
    """git finds a pack by its index, so that goes last."""
    for file in sorted((*folder.glob("??/*"), *folder.glob("pack/pack-*")), key=lambda file: file.suffix == ".idx"):
        (objects / file.parent.name).mkdir(exist_ok=True)
        file.replace(objects / file.relative_to(folder))
