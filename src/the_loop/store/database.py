"""Opening the database: its checks, its migrations and its backup."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from the_loop.errors import LoopError

APPLICATION_ID = 0x4C4F4F50
VERSION = 2
MIGRATIONS = Path(__file__).with_name("migrations")


def open_for_reading(path: Path) -> sqlite3.Connection:
    """A store that does not exist yet reads as an empty one, and an earlier version's as if it had been upgraded."""
    connection = _existing(path)
    if connection is None:
        connection = sqlite3.connect(":memory:", isolation_level=None)
        _migrate(connection)
    elif _version(connection) < VERSION:
        from the_loop.store.migrations import v2

        v2.read_through(connection)
    return connection


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Nothing is written until the store has been found sound."""
    if existing := _existing(path):
        with closing(existing):
            try:
                verdict = existing.execute("PRAGMA quick_check(1)").fetchone()[0]
            except sqlite3.DatabaseError as error:
                verdict = str(error)
        if verdict != "ok":
            raise damaged(path, verdict.splitlines()[-1])
    else:
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, isolation_level=None)
    # `fullfsync` is what makes a commit durable on macOS; elsewhere it changes nothing.
    for setting in ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {setting}")
    if 0 < _version(connection) < VERSION:
        _upgrade(connection, path)
    else:
        _migrate(connection)
    return connection


def back_up(path: Path, target: Path) -> None:
    """Copy one consistent state of the store, even while the daemon writes."""
    target.touch(mode=0o600, exist_ok=False)
    with closing(open_for_reading(path)) as source, closing(sqlite3.connect(target)) as copy:
        source.backup(copy)


def damaged(path: Path, cause: str) -> LoopError:
    return LoopError(
        f"{path} is damaged ({cause}) and was left untouched. "
        "Put a copy from `the-loop backup` in its place, or move it away to start afresh."
    )


def _existing(path: Path) -> sqlite3.Connection | None:
    if not path.exists():
        return None
    try:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)
        version = _version(connection)
        application = connection.execute("PRAGMA application_id").fetchone()[0]
        empty = connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0] == 0
    except sqlite3.OperationalError as error:
        raise LoopError(f"{path} cannot be read ({error}). Check its permissions and the disk.") from None
    except sqlite3.DatabaseError as error:
        raise damaged(path, str(error)) from None
    if version > VERSION:
        raise LoopError(
            f"{path} was written by a newer the-loop (format {version}; this one reads up to {VERSION}) "
            "and was left untouched. Upgrade the-loop."
        )
    if empty:
        connection.close()
        return None
    if application != APPLICATION_ID:
        raise damaged(path, "it is some other program's database")
    return connection


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _upgrade(connection: sqlite3.Connection, path: Path) -> None:
    try:
        _keep_copy(path, path.with_name(f"{path.name}.v{_version(connection)}"))
        _migrate(connection)
    except (sqlite3.Error, OSError) as error:
        connection.close()
        raise LoopError(
            f"{path} could not be upgraded ({error}) and was left as it was. "
            "An upgrade needs free disk space of twice its size."
        ) from None


def _keep_copy(path: Path, copy: Path) -> None:
    """Whatever is under the copy's name is whole, and is on disk before the store changes."""
    draft = copy.with_name(f"{copy.name}.part")

    def clear() -> None:
        for suffix in ("", "-journal", "-wal", "-shm"):
            Path(f"{draft}{suffix}").unlink(missing_ok=True)

    clear()
    try:
        back_up(path, draft)
        draft.replace(copy)
    finally:
        clear()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _migrate(connection: sqlite3.Connection) -> None:
    """One transaction, from whichever version to the newest."""
    found = _version(connection)
    if scripts := [script.read_text() for script in sorted(MIGRATIONS.glob("*.sql"))[found:]]:
        stamp = f"PRAGMA user_version={VERSION}; PRAGMA application_id={APPLICATION_ID};"
        with connection:
            connection.executescript(f"BEGIN IMMEDIATE; {' '.join(scripts)} {stamp}")
            if found == 1:
                from the_loop.store.migrations import v2

                v2.convert(connection)
