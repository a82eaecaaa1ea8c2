"""The rules for an item on a fleet's worker."""

from tests.core.desk import REF, Desk
from the_loop.core.model import codec, effects, events
from the_loop.core.model.values import Actor, Origin, Saved, Usage

OPERATOR, ASKED = Actor("operator", "operator"), Origin("operator", id="asked")


def work(commit):
    return (Saved("octo/hello", f"refs/the-loop/saved/{commit}", commit, unpushed=True),)


class FleetDesk(Desk):
    """Its item is on w1, and has a checkpoint of its first turn."""

    def __init__(self):
        super().__init__(fleet={})
        self.item.workspace.worker = "w1"
        self.end_turn()
        self.checkpoint("first")

    def end_turn(self):
        self.signal("idle")
        self.wait(1)

    def checkpoint(self, commit):
        self.give(events.Checkpointed("w1", self.done(effects.Checkpoint)[-1].through, work(commit)))

    def hear(self, text):
        self.say(text)
        self.take_messages()
        return self.session.read

    def move(self, reachable):
        return self.give(events.Moved(OPERATOR, ASKED, reachable))

    def arrive(self, worker):
        self.give(events.SlotOffered())
        self.give(events.Assigned(ASKED, worker))
        self.give(events.Prepared(("/there",), worker))


def test_one_machine_takes_no_checkpoints():
    desk = Desk()
    desk.signal("idle")
    desk.wait(5)
    assert not desk.done(effects.Checkpoint)


def test_a_long_turn_is_checkpointed_without_counting_its_message_as_answered():
    desk = FleetDesk()
    number = desk.hear("a long job")
    desk.wait(65)
    assert [one.through for one in desk.done(effects.Checkpoint)] == [number - 1] * 2


def test_an_item_says_when_its_worker_is_away_and_keeps_its_mail():
    desk = FleetDesk()
    desk.give(events.WorkerSeen("w2", reachable=False))
    assert not desk.item.workspace.assignment.unreachable
    desk.give(events.WorkerSeen("w1", reachable=False))
    desk.say("hello")
    desk.wait(86_400)
    standing = desk.item.status
    assert (standing.waits_for, standing.next_command) == ("person", "the-loop move octo/hello#1")
    assert desk.session.has_unread and not desk.item.run.escalation and len(desk.done(effects.StartAgent)) == 1
    desk.give(events.WorkerSeen("w1", reachable=True))
    assert desk.item.status.waits_for == "agent"


def test_a_forced_move_replays_what_the_checkpoint_does_not_answer():
    desk = FleetDesk()
    desk.probed(usage=Usage(tokens=500))
    lost = desk.hear("answered, but never checkpointed")
    desk.end_turn()
    decision = desk.move(reachable=False)
    assert desk.item.agent.epoch == 2 and {"agent", "workspace"} <= set(decision.abandoned)
    assert desk.done(effects.Evict)[0].site.worker == "w1"
    desk.arrive("w2")
    start = desk.done(effects.StartAgent)[-1]
    assert desk.done(effects.Prepare)[-1].restore == work("first")
    assert (start.site.worker, start.first, start.launch.epoch, start.launch.conversation) == ("w2", lost, 2, "")
    desk.probed(usage=Usage(tokens=100))
    assert desk.item.run.spending.total.tokens == 600


def test_a_move_from_a_worker_that_answers_waits_for_its_work_unless_asked_again():
    desk = FleetDesk()
    desk.move(reachable=True)
    desk.give(events.SlotOffered())
    desk.give(events.Assigned(ASKED, "w2"))
    assert not desk.item.workspace.worker and len(desk.done(effects.Prepare)) == 1
    desk.give(events.Evicted("w1", work("fresh")))
    assert desk.done(effects.Prepare)[-1].restore == work("fresh")

    desk.arrive("w2")
    desk.move(reachable=True)
    desk.move(reachable=False)
    desk.arrive("w3")
    assert desk.item.workspace.worker == "w3" and list(desk.item.workspace.assignment.fenced) == ["w2"]


def test_late_work_is_carried_on_if_no_other_worker_has_begun_and_else_kept_beside():
    waiting, gone_on, unchanged = FleetDesk(), FleetDesk(), FleetDesk()
    for desk in (waiting, gone_on, unchanged):
        desk.move(reachable=False)
        desk.give(events.SlotOffered())
        if desk is not waiting:
            desk.arrive("w2")
        desk.give(events.Evicted("w1", work("first" if desk is unchanged else "late")))
    assert waiting.done(effects.Prepare)[-1].restore == work("late")
    assert (gone_on.item.workspace.saved, gone_on.item.workspace.assignment.late) == (
        work("first"),
        {"w1": work("late")},
    )
    assert "--from w1" in gone_on.posted[-1] and not unchanged.item.workspace.assignment.late


def test_nothing_from_before_the_move_counts_after_it():
    desk = FleetDesk()
    desk.say("unread")
    desk.move(reachable=False)
    read, posted = desk.session.read, len(desk.posted)
    desk.give(events.Remark(f"agent:{REF}:1", "from the old agent"))
    desk.give(events.Signal(1, "busy", receipt=desk.session.queued))
    desk.give(events.Prepared(("/old",), "w1"))
    desk.give(events.Checkpointed("w1", 9, work("stale")))
    assert not desk.answers[f"agent:{REF}:1"].ok and len(desk.posted) == posted
    assert (desk.session.read, desk.item.workspace.worker, desk.item.workspace.saved) == (read, "", work("first"))


def test_a_claim_that_a_move_cuts_short_is_answered():
    desk = FleetDesk()
    desk.give(events.Claim("claim"))
    desk.move(reachable=False)
    assert not desk.answers["claim"].ok and desk.item.run.pending_check is None


def test_an_item_whose_work_cannot_be_carried_stays_where_it_is():
    desk = FleetDesk()
    desk.move(reachable=True)
    desk.give(events.EffectFailed(codec.encode(desk.done(effects.Evict)[0]), "It is too large."))
    desk.give(events.SlotOffered())
    assert desk.done(effects.Prepare)[-1].site.worker == "w1" and "too large" in desk.posted[-1]


def test_an_ending_need_not_wait_for_a_lost_worker_and_its_work_is_still_saved():
    desk = FleetDesk()
    desk.give(events.WorkerSeen("w1", reachable=False))
    desk.say("the-loop stop")
    assert "unreachable" in desk.item.status.reason
    desk.move(reachable=False)
    assert not desk.item.workspace.teardown and desk.item.agent.epoch == 2
    desk.give(events.Evicted("w1", work("late")))
    assert desk.item.workspace.saved == work("late") and "the-loop restore" in desk.posted[-1]


def test_a_new_run_may_go_to_any_worker_and_hears_nothing_of_the_last():
    desk = FleetDesk()
    earlier = desk.hear("for the first run")
    desk.say("the-loop stop")
    desk.stopped()
    desk.give(events.Retired(work("last"), (), removed=True))
    desk.say("the-loop do")
    desk.give(events.TicketRead(desk.item.ticket))
    desk.give(events.GraphsRead({}))
    desk.arrive("w2")
    desk.move(reachable=False)
    desk.arrive("w3")
    assert desk.done(effects.Prepare)[-1].restore == work("last")
    assert desk.done(effects.StartAgent)[-1].first == earlier + 1


def test_a_worker_that_made_no_checkout_cannot_bring_older_work_back():
    moved, stopped = FleetDesk(), FleetDesk()
    for desk in (moved, stopped):
        desk.move(reachable=False)
        desk.give(events.SlotOffered())
        desk.give(events.Assigned(ASKED, "w2"))
    moved.move(reachable=True)
    moved.give(events.Evicted("w2", work("older")))
    stopped.say("the-loop stop")
    stopped.give(events.Retired(work("older"), (), removed=True))
    assert (
        moved.item.workspace.saved == stopped.item.workspace.saved == work("first")
        and not stopped.item.workspace.teardown
    )
