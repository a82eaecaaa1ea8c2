"""Large stores, made by copying real items: one that was merged, and one that waits for its phases to be chosen."""

import itertools
import re

import msgspec

from benchmarks.tickets import merge_all
from tests.scratch import until
from the_loop.core.model import codec, refs
from the_loop.core.model.item import Item
from the_loop.store.writer import Store

INPUTS_PER_ITEM = 20


async def fill(side, items, events, still_open=0.1):
    """Start the side, with about so many items and log rows. Returns the two real items' refs."""
    await side.start()
    await merge_all(side, 1)
    merged = next(issue for issue in side.repo.issues.values() if issue.comments and issue.section == "issues")
    waiting = side.open_issue()
    await side.command(waiting, "the-loop start")
    with side.reader() as reader:

        def at_rest():
            ended, asking = reader.item(merged.ref), reader.item(waiting.ref)
            busy = reader.db.execute("SELECT 1 FROM outbox").fetchone()
            return (
                ended.ended
                and asking.run.selecting
                and not (busy or ended.workspace.teardown or "status" in asking.deadlines)
            )

        await until(at_rest, 120)
    await side.github.webhooks.flush()
    side.github.webhooks.disconnect()
    await side.kill()
    open_numbers = [side.open_issue().number for _ in range(round(items * still_open) - 1)]
    ended_numbers = range(100_000, 100_000 + 2 * (items - len(open_numbers) - 2), 2)
    store = Store(side.state.database)
    with store.transaction():
        copies = [*_copy(store, merged.ref, ended_numbers), *_copy(store, waiting.ref, open_numbers)]
        store.write_notes({f"github/open/{refs.issue(side.repo.name, number)}": "open" for number in open_numbers})
        _add_history(store, copies, events)
    store.db.close()
    side.ready = await side.start()
    return merged.ref, waiting.ref


def _copy(store, ref, numbers):
    """The item's pull request, if it has one, takes the next number."""
    item, old = store.item(ref), refs.number_of(ref)
    item.deadlines = {}
    text, numbered = codec.encode(item).decode(), re.compile(rf"(?:(?<=#)|(?<=issue-)|(?<=/))({old}|{old + 1})\b")
    for new in numbers:
        copy = msgspec.json.decode(numbered.sub(lambda n, new=new: str(new + int(n[0]) - old), text), type=Item)
        store.save(copy, None)
        yield copy.ref


def _add_history(store, copies, events):
    real = store.db.execute("SELECT at, event, fields FROM log").fetchall()
    rows = ((*real[i % len(real)], copies[i * len(copies) // events]) for i in range(max(0, events - len(real))))
    store.db.executemany("INSERT INTO log (at, event, fields, item) VALUES (?, ?, ?, ?)", rows)
    inputs = enumerate(itertools.chain.from_iterable([copies] * INPUTS_PER_ITEM))
    store.db.executemany(
        "INSERT INTO inbox (key, at, subject, fate, item, source) VALUES (?1, 0, ?2, 'for-the-agent', ?2, ?3)",
        ((f"github:comment:{i}:copied", ref, f"issuecomment-0{i}") for i, ref in inputs),
    )
