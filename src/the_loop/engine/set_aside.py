"""An item whose record cannot be read stands still and says so. Its record, its work and its inputs are kept."""

from the_loop.core.decision import Decision
from the_loop.core.model import refs
from the_loop.core.model.effects import MERGE_SLOT, LeaveQueue, PostComment
from the_loop.core.model.events import QueueChanged
from the_loop.core.model.item import Item
from the_loop.store.reader import SET_ASIDE
from the_loop.store.writer import Store

REASON = "set aside, since its record cannot be read"
ON_TICKET = (
    f"⏸️ This item is {REASON}. Nothing is merged, and what you write here is kept but not yet acted on. "
    "`the-loop status` on the daemon's machine says what to do."
)


def set_aside(store: Store, ref: str, problem: str, now: float) -> Decision:
    """Takes it out of every index that would have the engine read it. Returns what else is to be done."""
    execute, card = store.db.execute, store.card(ref)
    store.write_notes({SET_ASIDE + ref: problem})
    decision = Decision(None, records=[("item.set_aside", {"reason": problem})], notices=[problem])
    decision.withdrawn.append(MERGE_SLOT)
    execute("UPDATE board SET due_at = NULL, place = NULL, leftovers = 0 WHERE ref = ?", (ref,))
    if card and card.ended_at is None:
        query = "UPDATE board SET waits_for = 'person', urgency = 0, reason = ?, next_command = ?, since = ?"
        execute(f"{query} WHERE ref = ?", (REASON, f"the-loop status {refs.short(ref)}", now, ref))
        pulls = execute("SELECT subject FROM links WHERE item = ? AND watched", (ref,)).fetchall()
        decision.effects += [*(LeaveQueue(pull) for (pull,) in pulls), PostComment(ref, ON_TICKET)]
    query = (
        "SELECT item FROM queue_entries WHERE item != ?1 AND queue = (SELECT queue FROM queue_entries WHERE item = ?1)"
    )
    decision.sent += [(other, QueueChanged()) for (other,) in execute(query, (ref,))]
    execute("DELETE FROM queue_entries WHERE item = ?", (ref,))
    return decision


def bring_back(store: Store, item: Item, now: float) -> None:
    """Its record has been mended, or a later version can read it."""
    store.write_notes({SET_ASIDE + item.ref: None})
    store.log("item.brought_back", item.ref, {}, now)
    store.save(item, None)
    if item.ended:
        store.try_again(item.ref)


def raw_record(store: Store, ref: str) -> bytes:
    return bytes(store.db.execute("SELECT CAST(body AS BLOB) FROM items WHERE ref = ?", (ref,)).fetchone()[0])


def forget(store: Store, ref: str, now: float) -> None:
    """Its log stays, and so do the keys of its inputs, so that none of them takes effect on a new item."""
    execute = store.db.execute
    execute("UPDATE inbox SET fate = 'discarded', event = NULL WHERE fate = 'failed' AND item = ?", (ref,))
    execute("DELETE FROM inbox WHERE fate IS NULL AND key IS NULL AND subject = ?", (ref,))
    for table in ("outbox", "messages", "links", "queue_entries"):
        execute(f"DELETE FROM {table} WHERE item = ?", (ref,))
    for table in ("search", "board", "items"):
        execute(f"DELETE FROM {table} WHERE ref = ?", (ref,))
    store.write_notes({SET_ASIDE + ref: None})
    store.log("item.discarded", ref, {}, now)
