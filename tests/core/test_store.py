"""Opening a store, and running one daemon on it."""

import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from tests import scratch
from the_loop.core.text import for_agents
from the_loop.errors import LoopError
from the_loop.store import database
from the_loop.store.reader import Reader
from the_loop.store.writer import Store


def populated(path):
    store = Store(path)
    with store.transaction():
        for number in range(2000):
            store.log("noise", "local:1", {"number": number}, 0)
    store.db.close()


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version={database.VERSION + 1}")


def scribbled(path):
    content = path.read_bytes()
    path.write_bytes(content[:-20_000] + b"\xff" * 20_000)


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "newer the-loop"),
        (scribbled, "damaged"),
        (foreign, "other program"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_text("not a database " * 100), "damaged"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused_and_left_untouched(tmp_path, spoil, cause):
    path = tmp_path / "loop.db"
    populated(path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(LoopError, match=cause):
        Store(path)
    assert path.read_bytes() == before


def test_the_version_is_the_number_of_migrations():
    assert len(list(database.MIGRATIONS.glob("*.sql"))) == database.VERSION


def test_reading_a_store_that_does_not_exist_creates_nothing(tmp_path):
    assert Reader.open(tmp_path / "loop.db").events(50) == [] and not list(tmp_path.iterdir())


async def test_a_state_directory_is_private_and_has_one_daemon(world):
    assert stat.S_IMODE(world.daemon.state.root.stat().st_mode) == 0o700
    second = await world.cli("daemon", "run")
    assert second.returncode == 1 and "already running" in second.stderr


def test_webhooks_without_a_secret_keep_the_daemon_from_starting(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("webhooks: {ghWebhook: {enabled: true, port: 0}}\nservice: {port: 0}\n")
    command = [scratch.THE_LOOP, "daemon", "run", "--config", config]
    done = subprocess.run(command, env=scratch.environment(tmp_path / "home"), capture_output=True, text=True)
    assert done.returncode == 2 and "THE_LOOP_GH_WEBHOOK_SECRET" in done.stderr and "Traceback" not in done.stderr


async def test_an_event_that_breaks_a_rule_parks_only_its_own_item_and_is_kept(world, monkeypatch):

    broken, other = await world.ticket(), await world.ticket()
    with monkeypatch.context() as patch:
        patch.setattr(for_agents, "feedback", None)
        assert await broken.comment("Poison.") == "failed"
    assert world.errors.pop() and broken.item.status.waits_for == "person" and "fault" in broken.said[-1]
    await other.comment("Unharmed.")
    await other.agent.hears("Unharmed.")
    await broken.comment("the-loop resume")
    await broken.agent.hears("Poison.")
