"""A command from an authorised person."""

from msgspec import Struct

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
