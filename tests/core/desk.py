"""Feeds events to the rules and keeps what they decide, with nothing carried out."""

import msgspec

from the_loop.core.decide import decide
from the_loop.core.decision import Facts
from the_loop.core.model import codec, effects, events
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor, Branch, CheckoutState, Moment, Origin, Pull, Repo, Ticket

REF = "github:octo/hello#1"
PULL = Pull("github:octo/hello#2", "", "loop/issue-1", "a" * 40, author="octocat", checks="green", mergeable="clean")
BASE = "0" * 40


class Desk:
    """An item at `work` whose agent has hooks and has read its assignment."""

    def __init__(self, **settings):
        defaults = {"repositories": ["octo/hello"], "routing": {"authorizedUsers": ["octocat"]}}
        self.settings = msgspec.convert({**defaults, **settings}, Settings)
        self.now, self.tokens_today, self.item, self.graph = 1_000_000.0, 0, None, None
        self.effects, self.told, self.records, self.answers = [], [], [], {}
        self.say("the-loop do")
        self.give(events.TicketRead(Ticket("Greet", "", Repo("octo/hello", "/remote", "main"))))
        self.give(events.GraphsRead({}))
        self.give(events.SlotOffered())
        self.give(events.Prepared(("/checkout",)))
        self.launch()

    @property
    def session(self):
        return self.item.agent

    @property
    def posted(self):
        return [effect.text for effect in self.done(effects.PostComment)]

    def done(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    def give(self, event):
        decision = decide(self.item, event, Facts(self.now, self.settings, REF, self.graph, self.tokens_today))
        self.item, self.graph = decision.item, decision.graph or self.graph
        self.effects += decision.effects
        self.told += [message.text for message in decision.messages]
        self.records += decision.records
        self.answers |= decision.answers
        for read in (effect for effect in decision.effects if isinstance(effect, effects.ReadReview)):
            return self.give(events.ReviewRead(msgspec.structs.replace(read.said, inline_texts=())))
        return decision

    def say(self, text, written=None):
        origin = Origin("github", REF, str(len(self.effects)))
        return self.give(
            events.CommentReceived(Actor("github", "octocat"), origin, text, Moment(written or self.now))
        ).reason

    def fail(self, effect, reason="No."):
        return self.give(events.EffectFailed(codec.encode(effect), reason))

    def signal(self, kind, **fields):
        self.give(events.Signal(self.session.launch.generation, kind, **fields))

    def probed(self, liveness="alive", **fields):
        self.give(events.Probed(self.session.launch.generation, liveness, **fields))

    def stopped(self):
        self.give(events.AgentStopped(self.session.launch.generation))

    def launch(self):
        self.give(events.SlotOffered())
        self.give(events.AgentStarted(self.session.launch.generation, self.session.sent, hooks=True))
        self.signal("busy", receipt=self.session.sent, conversation="talk")

    def take_messages(self, confirm=True):
        self.give(events.Delivered(self.session.launch.generation, self.session.sent, "sent"))
        if confirm:
            self.signal("busy", receipt=self.session.sent)

    def wait(self, seconds):
        end = self.now + seconds
        while self.item.deadlines and min(self.item.deadlines.values()) <= end:
            name = min(self.item.deadlines, key=self.item.deadlines.get)
            self.now = max(self.now, self.item.deadlines[name])
            self.give(events.DeadlinePassed(name))
        self.now = end


def inspected(desk):
    state = CheckoutState("octo/hello", "work", PULL.head, {"work": PULL.head}, True, base=BASE, up_to_date=True)
    desk.give(events.Inspected(desk.item.run.pending_check.round, (state,), {}))


def at_the_gate(**routing):
    desk = Desk(routing={"authorizedUsers": ["octocat"], **routing})
    desk.give(events.PullOpened("open", PULL, "work"))
    desk.give(events.Claim("work"))
    inspected(desk)
    assert desk.item.gate.commits == {PULL.ref: PULL.head}
    return desk


def merging(**routing):
    desk = at_the_gate(**routing)
    desk.say("approve")
    desk.give(events.PullSeen(PULL))
    assert desk.done(effects.Merge)[0].branch == Branch("octo/hello", "work", PULL.branch, PULL.head)
    return desk
