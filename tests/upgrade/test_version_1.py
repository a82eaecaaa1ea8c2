"""A store that the released code wrote (see record.py), read and upgraded by today's."""

import itertools
import json
import os
import resource
import signal
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from the_loop.core.model import codec, effects, events
from the_loop.core.model.item import Item
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor, CommandRun, Moment, Origin
from the_loop.engine.step import Step
from the_loop.errors import LoopError
from the_loop.store import database
from the_loop.store.migrations.v2_items import upgraded
from the_loop.store.reader import Reader
from the_loop.store.views import Views
from the_loop.store.writer import Store

SCRIPT = Path(__file__).with_name("version-1.sql").read_text()
NOW = 1_000_020.0


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(tmp_path / "loop.db")) as db:
        db.executescript(f"PRAGMA synchronous=OFF; {SCRIPT} PRAGMA journal_mode=WAL")
    return tmp_path / "loop.db"


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def by_title(reader):
    return {title: reader.item(ref) for title, ref in reader.db.execute("SELECT title, ref FROM board")}


def test_old_items_are_found_keep_their_summaries_and_their_gates_time_is_peoples(path):
    with closing(sqlite3.connect(path)) as db, db:
        ref, title, body = db.execute("SELECT ref, title, body FROM items JOIN board USING (ref)").fetchone()
        summarised = msgspec.json.encode(json.loads(body) | {"summarised": True})
        db.execute("UPDATE items SET body = ? WHERE ref = ?", (summarised, ref))
        for fields in ({"text": "Begun."}, {"text": "Shipped."}, {"text": "An aside.", "on": "github:octo/hello#2"}):
            row = ref, msgspec.json.encode({"by": "agent", **fields})
            db.execute("INSERT INTO log VALUES (NULL, 1, 'comment.posted', ?, ?)", row)
    views = Views(Store(path))
    assert views.item(ref).summary == "Shipped."
    assert ref in [card.ref for card in views.search(title.upper()).items]
    assert {phase.node: phase.for_people for phase in views.usage().phases} == {"work": 0, "review": 3}


class Upgraded:
    """One item of the upgraded store, with the rules run and nothing carried out."""

    def __init__(self, path, title, **routing):
        repositories = [{"name": "octo/hello", "testCommand": "make test"}]
        settings = {"repositories": repositories, "routing": {"authorizedUsers": ["octocat"], **routing}}
        self.store, self.settings = Store(path), msgspec.convert(settings, Settings)
        self.ref = by_title(self.store)[title].ref
        self.store.db.execute("DELETE FROM inbox WHERE subject NOT IN (?, ?)", (self.ref, self.pull.ref))
        self.give()

    @property
    def item(self):
        return self.store.item(self.ref)

    @property
    def pull(self):
        return self.item.pulls[0].pull if self.item.pulls else self.item

    def queued(self, kind):
        rows = self.store.db.execute("SELECT effect FROM outbox WHERE item = ?", (self.ref,))
        return [effect for (body,) in rows if isinstance(effect := codec.decode_effect(body), kind)]

    def give(self, *given, later=0):
        with self.store.transaction():
            for event in given:
                self.store.receive(None, self.ref, codec.encode(event), NOW)
            while self.store.waiting(1):
                Step(self.store, self.settings, {}, NOW + later).decide_waiting(100)
        assert not self.store.db.execute("SELECT 1 FROM inbox WHERE fate = 'failed'").fetchone()

    def say(self, text):
        origin = Origin("github", self.ref, text)
        self.give(events.CommentReceived(Actor("github", "octocat"), origin, text, Moment(NOW)))

    def read(self):
        self.give(events.PullSeen(msgspec.structs.replace(self.pull, checks="green", mergeable="clean")))

    def merges_once_tested(self):
        (combine,) = self.queued(effects.CombineChanges)
        self.give(events.Combined("base", "tree", combine.changes, ("both",)))
        self.give(events.DeadlinePassed("gather"), events.Combined("base", "tree", combine.changes, ("both",)), later=5)
        (test,) = self.queued(effects.TestCombined)
        assert not self.queued(effects.Merge)
        self.give(events.CombinedTested(test.repo, test.changes, CommandRun(test.command, "base", 0, "", "both")))
        return [merge.base for merge in self.queued(effects.Merge)] == ["base"]


def leaves(value, name=""):
    if isinstance(value, dict):
        return [leaf for key, inner in value.items() for leaf in leaves(inner, str(key))]
    return (
        [leaf for inner in value for leaf in leaves(inner, name)]
        if isinstance(value, list | tuple)
        else [(name, value)]
    )


RENAMED = {"paused": "cause", "workspace": "state", "ended_at": "at"}
RENAMED |= {"approver": "by", "step": "kind", "refused_in": "situation"}
# All that version 1 ever took back from `before`.
KEPT_OF_A_RUN = """verb goal started_by parent node selections transitions approvals approval_notes test_runs summary
return_to critique critic_reports escalation summarised completed_at pulls awaits_delegates spending ended ended_at"""
LIVES = {
    "ended": ("closing", "starting", "before"),
    "running": ("ended", "ended_at", "closing", "starting", "before"),
    "starting": ("ended", "ended_at", "closing", "node"),
    "closing": ("ended", "ended_at", "node"),
}


@pytest.mark.parametrize("life", LIVES)
def test_no_field_of_an_item_is_dropped(path, life):
    whole = json.loads(Reader.open(path).note("every field"))
    assert len(whole) == 71 - 1  # `swept` is true unless it is stored.
    whole |= {"swept": False, "before": {name: whole["before"][name] for name in KEPT_OF_A_RUN.split()}}
    whole["landing"]["step"] = "refused"
    del whole["gate"]["hinted"]  # A hint is no longer given only once.
    del whole["shown"], whole["judging"]["stat"]  # A request goes by people's answers, and counts for itself.
    old = {name: value for name, value in whole.items() if name not in LIVES[life]}
    new = msgspec.to_builtins(msgspec.json.decode(upgraded(json.dumps(old).encode()), type=Item))
    assert new["life"]["type"] == life
    lost = Counter((RENAMED.get(name, name), value) for name, value in leaves(old)) - Counter(leaves(new))
    assert not lost


def test_each_state_keeps_its_meaning(path):
    items = by_title(Store(path))
    lives = {title: type(item.life).__name__ for title, item in items.items()}
    special = {"ended": "Over", "starting again": "Starting", "closing": "Closing"}
    assert lives == dict.fromkeys(items, "Running") | special
    pauses = {title: item.pause.kind for title, item in items.items() if item.pause}
    assert pauses == {"paused": "person", "at fault": "fault", "over budget": "budget", "reopened": "reopened"}
    assert items["at a gate"].gate.commits and not items["at a gate"].approved


def test_the_rules_find_every_item_as_its_board_row_says(path):
    store = Upgraded(path, "waking").store  # A merge no longer waits for a slot.
    rows = store.db.execute("SELECT * FROM board").fetchall()
    with store.transaction():
        for item in by_title(store).values():
            store.save(item, None)
    assert store.db.execute("SELECT * FROM board").fetchall() == rows


def test_what_waited_in_the_inbox_and_the_outbox_still_does(path):
    working = Upgraded(path, "working")
    assert [post.text for post in working.queued(effects.PostComment)] == ["Still to be posted."]
    assert "Still to be decided." in working.store.messages(working.ref, 2, 1)[0].text
    assert working.queued(effects.Deliver)[0].first == 2


def test_a_second_run_that_cannot_start_gives_the_first_one_back(path):
    again = Upgraded(path, "starting again")
    assert again.item.run.goal == "it better"
    again.give(events.EffectFailed(codec.encode(again.queued(effects.ReadTicket)[0]), "Gone."))
    assert (again.item.ended.reason, again.item.node, again.item.run.goal) == ("stopped", "work", "")


@pytest.mark.parametrize("title", ["checking", "waking", "merging", "read undecided"])
def test_an_approval_merges_only_after_a_fresh_reading_and_the_queues_test(path, title):
    approved = Upgraded(path, title)
    assert approved.queued(effects.ReadPull) and not approved.queued(effects.Merge | effects.CombineChanges)
    assert bool(approved.queued(effects.LeaveQueue)) == (title == "merging")
    approved.read()
    assert approved.merges_once_tested()


def test_a_merge_is_out_of_the_outbox_before_any_lane_opens(path):
    queued = "SELECT count(*) FROM outbox WHERE slot = 'merge'"
    assert Reader.open(path).db.execute(queued).fetchone() == (2,)
    assert Store(path).db.execute(queued).fetchone() == (0,)


def test_an_update_that_was_under_way_keeps_the_approval(path):
    updating = Upgraded(path, "updating")
    updating.read()
    assert len(updating.queued(effects.UpdateBranch)) == 1 and not updating.queued(effects.CombineChanges)
    updating.give(events.BranchUpdated(updating.pull.ref, updating.pull.head, "b" * 40))
    updating.read()
    assert updating.merges_once_tested()


def test_a_merge_whose_answer_was_not_yet_decided_counts(path):
    assert Upgraded(path, "merged unheard").item.node == "complete"


def test_a_pull_request_stays_in_the_forges_queue_until_someone_objects(path):
    enqueued = Upgraded(path, "enqueued")
    assert enqueued.queued(effects.ReadPull)[0].enqueued
    enqueued.read()
    assert not enqueued.queued(effects.LeaveQueue | effects.CombineChanges)
    enqueued.say("Not yet.")
    assert enqueued.queued(effects.LeaveQueue)


@pytest.mark.parametrize(
    ("title", "words"), [("refused", "the-loop resume"), ("dequeued", "the-loop resume"), ("spoken to", "approve")]
)
def test_what_needs_a_person_waits_for_one(path, title, words):
    held = Upgraded(path, title)
    held.read()
    assert held.item.status.waits_for == "person" and not held.queued(effects.CombineChanges)
    held.say(words)
    held.read()
    assert held.merges_once_tested()


@pytest.mark.parametrize("can_write", [True, False])
def test_an_unlisted_persons_words_hold_the_merge_if_they_may_write(path, can_write):
    held = Upgraded(path, "spoken to by another")
    held.read()
    held.give(events.AccessRead(held.queued(effects.ReadAccess)[0].actor, can_write))
    assert bool(held.queued(effects.CombineChanges)) != can_write


def test_a_merge_that_was_to_be_tried_again_is_when_its_time_comes(path):
    waiting = Upgraded(path, "waiting")
    waiting.read()
    assert not waiting.queued(effects.CombineChanges)
    waiting.give(events.DeadlinePassed("verdict"), later=60)
    assert waiting.queued(effects.CombineChanges)


def test_a_merge_that_was_left_to_a_person_still_is(path):
    manual = Upgraded(path, "manual", mergeOnApproval=False)
    manual.read()
    assert manual.item.status.waits_for == "person" and not manual.queued(effects.CombineChanges | effects.Merge)


def test_reading_gives_the_upgraded_answers_and_changes_nothing_even_across_the_upgrade(path):
    before, reader = path.read_bytes(), Reader.open(path)
    answers = {title: Views(reader).item(item.ref) for title, item in by_title(reader).items()}
    assert answers["paused"].paused == "octocat paused it" and answers["at a gate"].gate.node == "review"
    assert path.read_bytes() == before and not path.with_name("loop.db.v1").exists()
    for views in (Views(Store(path)), Views(reader)):
        assert {title: views.item(answer.card.ref) for title, answer in answers.items()} == answers


def test_the_old_file_is_kept_once_and_privately(path):
    before, copy = contents(path), path.with_name("loop.db.v1")
    Store(path).db.close()
    Store(path).db.close()
    assert contents(copy) == before and copy.stat().st_mode & 0o777 == 0o600
    assert sorted(file.name for file in path.parent.iterdir()) == ["loop.db", "loop.db.v1"]


def test_an_item_that_cannot_be_converted_is_kept_and_holds_up_no_other(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE items SET body = ? WHERE ref LIKE '%#1'", (b'{"ref": "x", "created": 1, "session": 7}',))
    store = Store(path)
    assert b'"session": 7' in store.db.execute("SELECT body FROM items WHERE ref LIKE '%#1'").fetchone()[0]
    assert store.item("github:octo/hello#3").gate


def in_a_child(act):
    """Returns its exit code."""
    if (pid := os.fork()) == 0:
        try:
            act()
        except LoopError as error:
            os._exit(3 if "was left as it was" in str(error) else 1)
        except BaseException:  # noqa: BLE001
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def assert_upgrades_whole(path, before, expected):
    copy = path.with_name("loop.db.v1")
    assert contents(path) == before and (not copy.exists() or contents(copy) == before)
    store = Store(path)
    assert by_title(store) == expected and contents(copy) == before and not list(path.parent.glob("*.part*"))


@pytest.mark.parametrize("at", ["PRAGMA application_id", "CREATE TABLE queues", "INSERT INTO outbox", "COMMIT"])
def test_an_upgrade_that_is_killed_leaves_the_old_store(path, tmp_path_factory, at):
    database.back_up(path, twin := tmp_path_factory.mktemp("twin") / "loop.db")
    before, connect, opened = contents(path), sqlite3.connect, itertools.count()

    def doomed(*arguments, **options):
        db = connect(*arguments, **options)
        if next(opened):  # The first only checks the store, and the third reads it for the copy.
            db.set_trace_callback(lambda statement: at in statement and os.kill(os.getpid(), signal.SIGKILL))
        return db

    def upgrade():
        sqlite3.connect = doomed
        Store(path)

    assert in_a_child(upgrade) == -signal.SIGKILL
    assert_upgrades_whole(path, before, by_title(Store(twin)))


@pytest.mark.parametrize("copied", [False, True])
def test_an_upgrade_on_a_full_disk_says_so_and_leaves_the_old_store(path, tmp_path_factory, copied):
    database.back_up(path, twin := tmp_path_factory.mktemp("twin") / "loop.db")
    before, migrate = contents(path), database._migrate

    def fill_disk(*connection):
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        return migrate(*connection) if connection else None

    def upgrade():
        database._migrate = fill_disk
        if not copied:
            fill_disk()
        Store(path)

    assert in_a_child(upgrade) == 3 and path.with_name("loop.db.v1").exists() == copied
    assert_upgrades_whole(path, before, by_title(Store(twin)))
