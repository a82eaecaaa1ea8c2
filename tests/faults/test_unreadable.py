"""One record that cannot be decoded is set aside, and said so. Everything else goes on."""

import sqlite3
from contextlib import closing
from urllib.parse import quote

import httpx
import pytest

from tests.scratch import until
from the_loop.core.model import events
from the_loop.errors import LoopError

DAMAGE = [b"\xff\x00", b'{"ref": 7}', 7]


def execute(world, query, *values):
    with closing(sqlite3.connect(world.daemon.state.database)) as db, db:
        return db.execute(query, values).fetchall()


async def dashboard(world, *paths):
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        link = next(word for word in (await world.cli("ui", "--print")).stdout.split() if word.startswith("http"))
        home = await browser.get(link)
        return [home, *[await browser.get(f"{str(home.url).rstrip('/')}/{path}") for path in paths]]


async def test_an_item_is_set_aside_with_what_is_said_to_it_and_comes_back_once_mended(either_world):
    world = either_world
    broken, other = await world.ticket_at("review"), await world.ticket()
    ((body,),) = execute(world, "SELECT body FROM items WHERE ref = ?", broken.ref)
    execute(world, "UPDATE items SET body = ? WHERE ref = ?", DAMAGE[1], broken.ref)
    assert await broken.comment("Kept for later.") == "failed"
    assert await broken.comment("the-loop do") == "failed"
    await other.comment("Unharmed.")
    await other.agent.hears("Unharmed.")
    await world.advance(3600)
    await world.restart()

    assert sum("set aside" in text for text in broken.said) == 1
    assert execute(world, "SELECT body FROM items WHERE ref = ?", broken.ref) == [(DAMAGE[1],)]
    board = await world.cli("status")
    assert board.returncode == 0 and "person: set aside" in board.stdout and "backup --restore" in board.stdout
    detail = await world.cli("status", broken.ref)
    assert detail.returncode == 1 and "set aside" in detail.stderr and "Traceback" not in detail.stderr
    refusal = await world.operator("command", broken.ref, "status")
    assert not refusal.ok and "set aside" in refusal.text
    home, waiting = await dashboard(world, "waiting")
    assert home.status_code == waiting.status_code == 200 and "set aside" in home.text

    execute(world, "UPDATE items SET body = ? WHERE ref = ?", body, broken.ref)
    await world.restart()
    assert broken.item.paused and not world.store.problems()
    await broken.comment("the-loop resume")
    await broken.agent.hears("Kept for later.")


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE[::2])
async def test_an_item_that_nobody_speaks_to_is_found_and_gives_up_its_slot(make_world, damage):
    world = await make_world({"routing": {"maxSessions": 1}})
    broken, queued = await world.ticket(), world.issue()
    await queued.comment("the-loop do")
    await world.stop()
    execute(world, "UPDATE items SET body = ? WHERE ref = ?", damage, broken.ref)
    await world.start()
    await queued.agent.hears("graph complete")
    assert broken.events("item.set_aside")
    await world.operator("gc", 0)


@pytest.mark.slow
async def test_a_graph_sets_aside_only_its_own_items(world):
    broken, other = await world.ticket("the-loop start"), await world.ticket()
    execute(world, "UPDATE graphs SET body = ? WHERE digest = ?", DAMAGE[0], broken.item.run.graph)
    await world.restart()
    assert list(world.store.problems()) == [broken.ref]
    await other.walk_to("complete")
    assert [page.status_code for page in await dashboard(world, "insights")] == [200, 200]


@pytest.mark.parametrize("table", ["inbox", "outbox"])
async def test_an_input_or_an_effect_pauses_its_item_once(world, table):
    ticket = await world.ticket()
    await world.stop()
    rows = {
        "inbox": "(at, subject, event) VALUES (0, ?, ?)",
        "outbox": "VALUES (NULL, 'k', ?, 'tracker', NULL, ?, NULL)",
    }
    execute(world, f"INSERT INTO {table} {rows[table]}", ticket.ref, b'{"type": "FromTheFuture"}')
    await world.start()
    while not ticket.item.paused:
        await world.advance(5)
    await until(lambda: any("cannot be read" in text for text in ticket.said))
    await ticket.comment("the-loop resume")
    await ticket.comment("Heard again.")
    await ticket.agent.hears("Heard again.")
    assert not ticket.item.paused and world.errors
    world.errors.clear()


@pytest.mark.slow
async def test_notes_queue_records_and_log_rows_count_as_missing(make_world):
    world = await make_world({"repositories": [{"name": "octo/hello", "testCommand": "true"}]}, ingress="poll")
    first, second = await world.ticket(), await world.ticket_at("review")
    first.agent.commit({"first.txt": "first"})
    await first.agent.open_pull()
    await first.agent.verb(events.Claim, "work")
    await first.walk_to("complete")
    await world.stop()
    execute(world, "UPDATE notes SET value = '[' WHERE value GLOB '[[{]*'")
    assert execute(world, "UPDATE queues SET body = ? RETURNING 1", DAMAGE[0])
    execute(world, "UPDATE log SET fields = ?", DAMAGE[0])
    await world.start()
    assert (await world.cli("events")).returncode == (await world.cli("why", second.ref)).returncode == 0
    assert (await dashboard(world, f"items/{quote(second.ref, safe='')}?tab=timeline"))[1].status_code == 200
    await world.operator("command", second.ref, "approve")
    await world.advance(60)
    await second.reaches("complete")
    assert second.events("queue.tested")


async def test_a_merge_that_waits_is_called_off_with_its_item(world):
    ticket = await world.ticket_at("review")
    pull, outage = ticket.pull, world.github.fail("PUT .*/merge")
    await ticket.approve()
    await until(lambda: world.github.calls("PUT .*/merge"))
    execute(world, "UPDATE items SET body = ? WHERE ref = ?", DAMAGE[0], ticket.ref)
    await until(lambda: ticket.events("item.set_aside"))
    await until(
        lambda: not execute(world, "SELECT 1 FROM outbox WHERE slot = 'merge' UNION SELECT 1 FROM queue_entries")
    )
    await world.stop()
    outage.end()
    await world.start()
    await world.advance(120)
    assert not pull.merged


async def test_an_item_that_cannot_be_mended_is_discarded_and_its_ticket_starts_again(world):
    ticket = await world.ticket()
    (ticket.agent.checkout / "notes.txt").write_text("never committed")
    with pytest.raises(LoopError, match="not set aside"):
        await world.operator("discard", ticket.ref, set_aside=True)
    execute(world, "UPDATE items SET body = ? WHERE ref = ?", DAMAGE[1], ticket.ref)
    assert await ticket.comment("Too late.") == "failed"
    unasked = await world.cli("discard", ticket.ref)
    assert unasked.returncode == 2 and "--yes" in unasked.stderr and world.store.problems()

    assert "Discarded" in (await world.cli("discard", ticket.ref, "--yes")).stdout
    (kept,) = world.daemon.state.root.glob("discarded-*")
    assert [path.read_text() for path in kept.glob("*/work/*/notes.txt")] == ["never committed"]
    assert (kept / "record").read_bytes() == DAMAGE[1] and not ticket.agent.alive and not world.store.problems()
    await world.restart()
    await ticket.comment("the-loop do")
    await ticket.comment("Heard anew.")
    await ticket.agent.hears("Heard anew.")
    assert len(ticket.events("message.queued")) == 1 and not (ticket.agent.checkout / "notes.txt").exists()
