"""Writes version-1.sql with the released code: `python tests/upgrade/record.py > tests/upgrade/version-1.sql`.

Run it with PYTHONPATH set to an export of the release and its `src`.
"""

import sys
import tempfile
from pathlib import Path

import msgspec
from msgspec import inspect
from msgspec.structs import replace
from the_loop.core.item import Item
from the_loop.core.values import Actor, CheckoutState, Moment, Origin, Pull

from tests.core import desk as desks
from the_loop.core import codec, events
from the_loop.store.writer import Store

folder = tempfile.TemporaryDirectory()
store = Store(Path(folder.name, "loop.db"))


class Desk(desks.Desk):
    """Its ticket's title names its state, and the outbox holds what its last event asked for."""

    numbers = iter(range(1, 1000, 2))

    def __init__(self, name, **routing):
        number = next(self.numbers)
        self.name, self.ref = name, f"github:octo/hello#{number}"
        self.pull = Pull(f"github:octo/hello#{number + 1}", "", f"loop/issue-{number}", f"{number:040}")
        self.pull = replace(self.pull, base="main", checks="green", mergeable="clean")
        desks.REF = self.ref
        super().__init__(routing={"authorizedUsers": ["octocat"], **routing})

    def give(self, event):
        if isinstance(event, events.TicketRead):
            event = events.TicketRead(replace(event.ticket, title=self.name))
        before, self.now = self.item, self.now + 1
        decision = super().give(event)
        store.save(self.item, before)
        store.db.execute("DELETE FROM outbox WHERE item = ?", (self.ref,))
        store.record(self.ref, decision, self.now)
        return decision

    def at_gate(self):
        self.give(events.PullOpened("open", self.pull, "work"))
        self.give(events.Claim("work"))
        state = CheckoutState("octo/hello", "work", self.pull.head, {"work": self.pull.head}, changed=True)
        self.give(events.Inspected(self.item.judging.round, (state,), {}))
        return self

    def approved(self, step="checking", **pull):
        self.at_gate().say("approve")
        return self.then(events.PullSeen(replace(self.pull, **pull)), step)

    def answered(self, outcome, step):
        return self.approved("merging").then(events.MergeAnswered(self.pull.ref, outcome, "The forge's words."), step)

    def then(self, event, step=None):
        self.give(event)
        assert step == (self.item.landing and self.item.landing.step), self.item.landing
        return self

    def close(self):
        return self.then(events.Closed(self.ref, "issue", self.now, "webhook", "octocat"))

    def words(self, text, by="octocat"):
        return events.Said(Actor("github", by), Origin("github", self.ref, "9", url="#c9"), text, Moment(self.now))

    def waits(self, event):
        store.receive(None, self.ref, codec.encode(event), self.now)


def filled(kind, marks, within=()):
    """A value in which every field is set, each to a mark of its own where its type allows."""
    match kind:
        case inspect.StructType():
            fields = (field for field in kind.fields if not (field.name == "before" and Item in within))
            return kind.cls(**{field.name: filled(field.type, marks, (*within, kind.cls)) for field in fields})
        case inspect.UnionType():
            return filled(kind.types[0], marks, within)
        case inspect.ListType() | inspect.VarTupleType():
            return [filled(kind.item_type, marks, within)]
        case inspect.TupleType():
            return [filled(one, marks, within) for one in kind.item_types]
        case inspect.DictType():
            return {filled(kind.key_type, marks, within): filled(kind.value_type, marks, within)}
        case inspect.LiteralType():
            return kind.values[-1]
        case inspect.BoolType():
            return True
        case inspect.IntType() | inspect.FloatType():
            return next(marks)
    return f"mark-{next(marks)}"


def in_every_state():
    desk = Desk("working")
    desk.give(events.Remark("agent:1", "Still to be posted."))
    desk.waits(desk.words("Still to be decided."))
    Desk("at a gate").at_gate()
    Desk("paused").say("the-loop pause")
    Desk("at fault").give(events.RuleFailed("KeyError"))
    desk = Desk("over budget")
    desk.tokens_today = 10**12
    desk.say("Go on.")
    Desk("reopened").close().give(events.Reopened(desks.REF, 2_000_000, "octocat"))
    Desk("ended").close()
    desk = Desk("starting again")
    desk.say("the-loop stop")
    desk.say("the-loop do it better")
    desk = Desk("closing").approved("merging")
    desk.then(events.MergeAnswered(desk.pull.ref, "merged")).close()


def in_every_step_of_a_merge():
    Desk("checking").approved(checks="pending")
    Desk("updating").approved("updating", mergeable="behind")
    Desk("merging").approved("merging")
    Desk("manual", mergeOnApproval=False).approved("manual")
    Desk("enqueued").answered("enqueued", "enqueued")
    Desk("waiting").answered("wait", "waiting")
    Desk("refused").answered("refused", "refused")
    desk = Desk("dequeued").answered("enqueued", "enqueued")
    desk.then(events.MergeAnswered(desk.pull.ref, "dequeued"), "refused")
    desk = Desk("waking").at_gate()
    desk.give(events.PlaceNeeded())
    desk.stopped()
    desk.say("approve")
    desk.then(events.PullSeen(desk.pull), "waking")
    desk = Desk("merged unheard").approved("merging")
    desk.waits(events.MergeAnswered(desk.pull.ref, "merged"))
    desk = Desk("read undecided").approved(checks="pending")
    desk.waits(events.PullSeen(desk.pull))
    for name, by in (("spoken to", "octocat"), ("spoken to by another", "mallory")):
        desk = Desk(name).approved(checks="pending")
        desk.then(desk.words("Bob has yet to see this.", by), "checking")


in_every_state()
in_every_step_of_a_merge()
whole = msgspec.to_builtins(filled(inspect.type_info(Item), iter(range(1000, 9999))))
store.write_notes({"every field": msgspec.json.encode(whole).decode()})
for pragma in ("user_version", "application_id"):
    print(f"PRAGMA {pragma}={store.db.execute(f'PRAGMA {pragma}').fetchone()[0]};")
for line in store.db.iterdump():
    first, *rest = line.split("X'")  # JSON is easier to read than its bytes in hexadecimal.
    blobs = (part.partition("'") for part in rest) if line.startswith("INSERT") else ()
    texts = ((bytes.fromhex(blob).decode().replace("'", "''"), after) for blob, _, after in blobs)
    sys.stdout.write(first + "".join(f"CAST('{text}' AS BLOB){after}" for text, after in texts) + "\n")
