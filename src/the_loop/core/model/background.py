"""What an agent is given beside its ticket: the earlier discussion, and the files that people attached."""

from typing import Literal
from zlib import crc32

from msgspec import Struct

from the_loop.core.model.values import Actor, Inline, Origin, Value

# Stands for the item's folder of files, which only its host knows. It is a variable of the agent's, too.
FILES = "$THE_LOOP_FILES"
LARGEST_FILE = 20 << 20
MOST_FILES_AT_ONCE, MOST_FILES = 20, 50  # For one message or one start, and for one run.

Role = Literal["authorised", "collaborator", "bot", "author", "agent"]


class Attachment(Value, frozen=True):
    url: str  # As it was written or listed, so perhaps relative, or on any host.
    name: str = ""
    page: str = ""  # The ticket or pull request whose service is asked for it, or `slack`.
    certain: bool = True  # If not, it is a link that may lead to no attachment at all.
    by: Actor | None = None  # Where a ticket lists everybody's files.


class Download(Value, frozen=True):
    attachment: Attachment
    file: str = ""  # Its name among the item's files.
    problem: str = ""


class EarlierComment(Value, frozen=True):
    """Or a review. It is never judged as a command."""

    origin: Origin
    sender: str
    role: Role
    text: str  # What a reader of the page sees.
    at: float
    verdict: str = ""
    inline: Inline | None = None
    files: tuple[Attachment, ...] = ()


class Discussion(Value, frozen=True):
    comments: tuple[EarlierComment, ...] = ()  # Oldest first.
    files: tuple[Attachment, ...] = ()  # The ticket's own, which its text need not name.
    unheard: tuple[str, ...] = ()  # The `version_of` those that a webhook or a poll may yet bring.
    # What was left out.
    strangers: int = 0
    edited: tuple[Origin, ...] = ()
    resolved: int = 0
    overflow: int = 0
    problem: str = ""


class Background(Struct, omit_defaults=True):
    """An item's part, for its present run."""

    discussion: str = ""  # As the agent is given it, or where to find it.
    heard: list[str] | None = None  # While the ticket is being read: the comments that have come as messages.
    unheard: list[str] = []
    listed: list[str] = []  # The URLs of the ticket's own files that the run began with.
    downloads: list[Download] = []
    asked: list[str] = []  # The URLs that were downloaded, or are being.
    pending: list[int] = []  # By each request's first number.
    numbered: int = 0  # Counts on through runs, so that no two files share a name.
    has_files: bool = False
    awaits_agent: bool = False  # Once one has started with all of this, more must come as messages.


def name_of(origin: Origin) -> str:
    return f"{origin.place}:{origin.kind}:{origin.id}"


def version_of(origin: Origin, text: str) -> str:
    return f"{name_of(origin)}:{crc32(text.encode(errors='replace'))}"
