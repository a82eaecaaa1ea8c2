"""A command from an authorised person."""

from msgspec import Struct

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.values import Origin


class UserCommand(Struct, frozen=True):
    said: CommentReceived
    by: str
    verb: str
    argument: str
    anyway: bool = False

    @property
    def origin(self) -> Origin:
        return self.said.origin


def heard_from_person(draft: DecisionBuilder) -> None:
    """The bounds on an agent that is left alone start again."""
    spending, session = draft.item.run.spending, draft.session
    spending.turns_alone = spending.bot_turns = spending.remarks = session.reminders = session.stalls = 0
    if session.state == "off":
        draft.clear_deadlines("backoff")
