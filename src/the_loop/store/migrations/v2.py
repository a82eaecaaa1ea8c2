"""From version 1 to 2: the items' new shape, and merges that were under way put before the verdict."""

import os
import sqlite3
from contextlib import suppress

import msgspec

from the_loop.store import search
from the_loop.store.migrations.v2_items import Json, open_pulls, upgraded

_encode = msgspec.json.encode


def read_through(db: sqlite3.Connection) -> None:
    """Show a version 1 store's items as version 2, and write nothing. A daemon may upgrade it meanwhile."""
    db.create_function("upgraded", 1, upgraded)
    body = "iif((SELECT user_version FROM pragma_user_version) < 2, upgraded(body), body)"
    db.execute(f"CREATE TEMP VIEW items AS SELECT ref, {body} AS body FROM main.items")


def convert(db: sqlite3.Connection) -> None:
    """Runs inside the migration's transaction."""
    db.create_function("upgraded", 1, upgraded)
    db.execute("UPDATE items SET body = upgraded(body)")
    db.execute("DELETE FROM outbox WHERE slot = 'merge'")
    _doubt_readings(db)
    _keep_closing_words(db)
    _tell_waits_apart(db)
    search.index(db)
    for ref, body in db.execute("SELECT ref, body FROM items JOIN board USING (ref) WHERE ended_at IS NULL").fetchall():
        with suppress(ValueError, TypeError, LookupError):  # The engine sets such an item aside.
            if (item := msgspec.json.decode(body)).get("gate"):
                _judge_again(db, ref, item)


def _keep_closing_words(db: sqlite3.Connection) -> None:
    """Version 1 had an agent's summary only in the log."""
    query = """SELECT ref, body, fields FROM items JOIN log ON log.item = ref AND +event = 'comment.posted'
               WHERE instr(body, CAST('"summarised":true' AS BLOB)) ORDER BY id"""
    for ref, body, fields in db.execute(query).fetchall():
        with suppress(ValueError, TypeError, LookupError):
            if (posted := msgspec.json.decode(fields))["by"] == "agent" and "on" not in posted:
                item = msgspec.json.decode(body)
                item["run"]["closing_words"] = posted["text"]
                db.execute("UPDATE items SET body = ? WHERE ref = ?", (_encode(item), ref))


def _tell_waits_apart(db: sqlite3.Connection) -> None:
    """Version 1 kept one figure for a phase, so all the time at people's own nodes counts as theirs."""
    theirs = {"escalated"}
    for (body,) in db.execute("SELECT body FROM graphs").fetchall():
        with suppress(ValueError, TypeError, LookupError):
            nodes = msgspec.json.decode(body)["nodes"]
            theirs |= {node["id"] for node in nodes if node.get("kind") in ("gate", "selection", "wait")}
    db.executemany("UPDATE node_times SET for_people = seconds WHERE node = ?", [(node,) for node in theirs])


def _doubt_readings(db: sqlite3.Connection) -> None:
    """A reading that waits in the inbox lacks the reviews and unfinished checks, and must not pass for a whole one."""
    for row, body in db.execute("SELECT id, event FROM inbox WHERE event IS NOT NULL").fetchall():
        with suppress(ValueError, TypeError, LookupError):
            if (event := msgspec.json.decode(body))["type"] == "PullSeen":
                touched = event["pull"]["ref"], _encode({"type": "PullTouched"}), row
                db.execute("UPDATE inbox SET subject = ?, event = ? WHERE id = ?", touched)


def _judge_again(db: sqlite3.Connection, ref: str, item: Json) -> None:
    gate = item["gate"]
    if gate.get("approved"):
        gate["holds"] = _said_since_approval(db, ref, list(gate.get("commits", ())))
        db.execute("UPDATE items SET body = ? WHERE ref = ?", (_encode(item), ref))
    # This event only makes the rules look at the item.
    query = "INSERT INTO inbox (at, subject, event) VALUES (?, ?, ?)"
    db.execute(query, (gate["opened"], ref, _encode({"type": "QueueChanged"})))
    request = item.get("merge", {}).get("request", {})
    for pull in [] if ref.startswith("local:") else reversed(open_pulls(item["run"])):
        enqueued = (request.get("kind"), request.get("pull")) == ("enqueued", pull["ref"])
        read = _encode({"type": "ReadPull", "ref": pull["ref"], "enqueued": enqueued})
        query = "INSERT INTO outbox (key, item, lane, slot, effect) VALUES (?, ?, 'tracker', ?, ?)"
        db.execute(query, (os.urandom(12).hex(), ref, f"read {pull['ref']}", read))


def _said_since_approval(db: sqlite3.Connection, ref: str, pulls: list[str]) -> Json:
    """Version 1 let most words pass a merge by, and only its log remembers them."""
    query = """SELECT at, event, fields FROM log WHERE item = ?1
               AND id > (SELECT coalesce(max(id), 0) FROM log WHERE item = ?1 AND event = 'gate.approved')"""
    holds = {}
    for at, event, body in db.execute(query, (ref,)).fetchall():
        fields = msgspec.json.decode(body)
        by, actor = fields.get("by", ""), None
        if by.endswith("[bot]"):
            continue
        if event in ("message.queued", "ticket.edited"):
            actor = {"surface": "operator", "id": by}  # They were heard, so they have a say.
        elif event == "channel.dropped" and (fields["reason"], fields["channel"]) == ("not-authorised", "github"):
            actor = {"surface": "github", "id": by}  # They have one if they may write to the repository.
        elif event != "question.asked":
            continue
        origin = {"surface": "operator", "url": fields.get("url", "")}
        key = f"{actor['surface']}:{by.lower()}" if actor else "agent"
        holds[key] = {"actor": actor, "origin": origin, "written": {"at": at}, "pulls": pulls}
    return holds
