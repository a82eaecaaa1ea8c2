"""`the-loop backup`.

A backup is a store like any other, with one more table, in which the mirrors' saved work lies as git bundles.
"""

import asyncio
import fcntl
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import click
from msgspec.structs import replace

from the_loop.cli.context import Context, pass_context
from the_loop.cli.process import background
from the_loop.cli.terminal.output import echo
from the_loop.core.model.ports import Refused, Retry
from the_loop.errors import LoopError, UsageError
from the_loop.gitcli import make_git_dir
from the_loop.host.layout import Layout
from the_loop.host.workspace import bare
from the_loop.host.workspace.saved_work import git_in
from the_loop.paths import StateDir
from the_loop.store import database
from the_loop.store.reader import Reader
from the_loop.store.writer import Store

_SAVED = "refs/the-loop/saved/"
_PART_BYTES = 8 << 20
_TABLE = "CREATE TABLE IF NOT EXISTS saved_work (mirror TEXT NOT NULL, file TEXT NOT NULL, part BLOB NOT NULL)"


@click.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--restore", is_flag=True, help="Put FILE in place of the store, which is kept. Stop the daemon first.")
@pass_context
def backup(context: Context, file: Path, restore: bool) -> None:
    """Write one consistent copy of the store and all saved work to a new FILE, even while the daemon runs."""
    state, file = context.state, file.absolute()
    try:
        if not restore:
            asyncio.run(_take(state, file, context.environ))
            echo(f"Wrote {file}: {_contents(file)}, {file.stat().st_size / 1e6:.1f} MB.")
            return
        kept = asyncio.run(_put_back(state, file, context.environ))
    except (Refused, Retry, sqlite3.OperationalError) as error:
        raise LoopError(f"The backup could not be {'restored' if restore else 'taken'}: {error}") from None
    echo(f"Restored {_contents(state.database)}. Look over `the-loop status`, then go on with `the-loop daemon start`.")
    if kept:
        echo(f"What it replaced is in {kept}.")


def _contents(path: Path) -> str:
    reader = Reader.open(path)
    with closing(reader.db):
        return f"{reader.count_open():,} open and {reader.count_ended():,} ended items"


async def _take(state: StateDir, file: Path, environ: Mapping[str, str]) -> None:
    """The store is copied first. Saved refs are only ever added, so each one that it names is there afterwards."""
    if not state.database.exists():
        raise LoopError(f"There is no store at {state.database}, so there is nothing to back up. Check --config.")
    if os.path.lexists(file):
        raise LoopError(f"{file} is not a new file, and was left alone. Name another.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft, bundle = Path(folder, "store"), Path(folder, "bundle")
        database.back_up(state.database, draft)
        with closing(sqlite3.connect(draft)) as copy, copy:
            copy.executescript(f"PRAGMA journal_mode=DELETE; DROP TABLE IF EXISTS saved_work; {_TABLE}")
            for path in sorted(state.host.glob("mirrors/*.git")):
                git = git_in(path, environ)
                if any(name.startswith(_SAVED) for name in await git.refs()):
                    await git("bundle", "create", "--quiet", str(bundle), f"--glob={_SAVED}*", "--branches")
                    for source in filter(Path.exists, (bundle, path / "shallow")):
                        _embed(copy, path.name, source)
        draft.replace(file)


def _embed(copy: sqlite3.Connection, name: str, source: Path) -> None:
    with source.open("rb") as stream:
        while part := stream.read(_PART_BYTES):
            copy.execute("INSERT INTO saved_work VALUES (?, ?, ?)", (name, source.name, part))


async def _put_back(state: StateDir, file: Path, environ: Mapping[str, str]) -> Path | None:
    """Returns where the store that was replaced is kept."""
    if not file.is_file() or not file.stat().st_size:
        raise UsageError(f"There is no backup at {file}. Check the path.")
    state.create()
    layout = Layout(state.host)
    with state.lock.open("a") as lock, tempfile.TemporaryDirectory(dir=state.root) as folder:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LoopError("The daemon is running. Stop it first, with `the-loop daemon stop`.") from None
        draft = Path(folder, "store")
        shutil.copyfile(file, draft)
        draft.chmod(0o600)
        try:
            store = Store(draft)
        except LoopError as error:
            cause = str(error).replace(str(draft), str(file)).partition(" and was left")[0]
            raise LoopError(f"{cause}, so nothing was restored. Try another backup.") from None
        with closing(store.db) as copy:
            copy.execute(_TABLE)
            for (name,) in copy.execute("SELECT DISTINCT mirror FROM saved_work").fetchall():
                await _unbundle(copy, state.host / "mirrors" / Path(name).name, Path(folder, "bundle"), environ)
            copy.executescript("DROP TABLE saved_work; VACUUM")
            known = _forget_lost_checkouts(store, layout)
        # As after a reboot, agents are resumed from what the store knows, with tokens that it accepts.
        background.end_agents(state, environ)
        kept = _move_aside(state, [path for path in state.host.glob("items/*") if path not in known])
        draft.replace(state.database)
    return kept


async def _unbundle(copy: sqlite3.Connection, path: Path, bundle: Path, environ: Mapping[str, str]) -> None:
    """A mirror that is still there keeps its own branches, which are newer."""

    def extract(file: str, target: Path) -> None:
        query = "SELECT part FROM saved_work WHERE mirror = ? AND file = ? ORDER BY rowid"
        target.unlink(missing_ok=True)
        for (part,) in copy.execute(query, (path.name, file)):
            with target.open("ab") as stream:
                stream.write(part)

    wanted = [_SAVED]
    if not (path / "HEAD").exists():
        make_git_dir(path, bare.CONFIG)
        extract("shallow", path / "shallow")
        wanted.append(bare.HEADS)
    extract("bundle", bundle)
    await git_in(path, environ)(*bare.FETCH, str(bundle), *(f"{prefix}*:{prefix}*" for prefix in wanted))


def _forget_lost_checkouts(store: Store, layout: Layout) -> set[Path]:
    """The daemon then makes them again. Returns the folders of all the store's items."""
    refs = [ref for (ref,) in store.db.execute("SELECT ref FROM items")]
    with store.transaction():
        for item in filter(None, map(store.item, refs)):
            here = (layout.checkout(item.ref, checkout.repo.name).exists() for checkout in item.workspace.checkouts)
            if item.workspace.state in ("ready", "kept") and not item.workspace.worker and not all(here):
                store.save(replace(item, workspace=replace(item.workspace, state="none")), item)
    return set(map(layout.item_dir, refs))


def _move_aside(state: StateDir, newer_items: list[Path]) -> Path | None:
    """SQLite would apply the old write-ahead log to the new store, and a new ticket would get a newer item's folder."""
    if not (files := [*state.root.glob(f"{state.database.name}*"), *newer_items]):
        return None
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y-%m-%d-"), dir=state.root))
    for path in files:
        path.replace(kept / path.name)
    return kept
