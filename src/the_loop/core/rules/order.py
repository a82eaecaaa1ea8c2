"""A command from an authorised person."""

from msgspec import Struct

from the_loop.core.events import Said
from the_loop.core.turn import Turn
from the_loop.core.values import Origin


class Order(Struct, frozen=True):
    said: Said
    by: str
    verb: str
    argument: str

    @property
    def origin(self) -> Origin:
        return self.said.origin


def heard_from_person(turn: Turn) -> None:
    """The bounds on an agent that is left alone start again."""
    spending, session = turn.item.spending, turn.session
    spending.turns_alone = spending.bot_turns = spending.remarks = session.reminders = session.stalls = 0
    if session.state == "off":
        turn.clear_deadlines("backoff")
