"""An approved pull request whose check still runs, and what people do about it."""

from msgspec.structs import replace

from tests.core.desk import PULL, REF, at_the_gate
from the_loop.core.model import events
from the_loop.core.model.values import Actor, Moment, OpenCheck, Origin

RUNNING = replace(PULL, checks="pending", unfinished=(OpenCheck("test"),))
BOB, OCTOCAT = Actor("github", "bob"), Actor("github", "octocat")


def approved(**routing):
    desk = at_the_gate(**routing)
    desk.say("approve")
    desk.give(events.PullSeen(RUNNING))
    desk.wait(5)
    return desk


def merges(desk, pull=PULL):
    desk.give(events.PullSeen(pull))
    return desk.item.merge.request is not None


def write(desk, text, actor=OCTOCAT, at=None, kind="comment", **fields):
    number = str(len(desk.effects) + len(desk.records))
    origin = Origin(
        actor.surface, PULL.ref if kind != "comment" else REF, number, kind, url=f"https://x.test/#{number}"
    )
    return desk.give(events.CommentReceived(actor, origin, text, Moment(at or desk.now), **fields)).reason


def notices(desk):
    return [text for text in desk.posted if "The merge waits" in text]
