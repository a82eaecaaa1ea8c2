"""The body of a merged commit: the reasons, what breaks, the ticket, and one block of trailers."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

NO_ADDRESS = "the-loop@localhost"  # What commits carry where git has no identity. There is nobody to credit.

_TRAILER = re.compile(r"[A-Za-z][A-Za-z0-9-]*: +\S.*")
_CREDIT = re.compile(r"[A-Za-z-]+-by: +\S.*", re.IGNORECASE)
_BREAKING = re.compile(r"^BREAKING[ -]CHANGES?:.*?(?=^#+ |^BREAKING[ -]CHANGES?:|\Z)", re.MULTILINE | re.DOTALL)
_CO_AUTHOR = re.compile(r"co-authored-by:.*(<[^<>]+>)")
_CUT = "\n\n(Cut short. The pull request has the rest.)"


class Commit(Struct, frozen=True):
    message: str
    name: str = ""  # Its author's, as is `email`.
    email: str = ""

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0].strip()

    @property
    def body(self) -> str:
        return self.message.strip().partition("\n")[2]


class Parts(Struct, frozen=True):
    prose: str = ""
    breaking: tuple[str, ...] = ()
    trailers: tuple[str, ...] = ()


def parts(body: str) -> Parts:
    """Trailers are a last paragraph that holds nothing else, and credits wherever they stand."""
    paragraphs = re.split(r"\n\s*\n", body.replace("\r\n", "\n").strip("\n").rstrip())
    last = re.sub(r"\n[ \t]+", " ", paragraphs[-1]).split("\n")  # A trailer may be folded.
    trailers: list[str] = []
    if all(_TRAILER.fullmatch(line) and not _BREAKING.match(line) for line in last):
        paragraphs, trailers = paragraphs[:-1], last
    lines = "\n\n".join(paragraphs).split("\n")
    credits = [line for line in lines if _CREDIT.fullmatch(line)]
    text = "\n".join(line for line in lines if not _CREDIT.fullmatch(line))
    breaking = tuple(note.strip() for note in _BREAKING.findall(text))
    return Parts(_BREAKING.sub("", text).strip("\n").rstrip(), breaking, (*credits, *trailers))


def listed(commits: Sequence[Commit], title: str) -> str:
    """The commits' own words, without saying the title or any of them twice."""
    if len(commits) == 1:
        return _paragraphs(["" if commits[0].subject == title else commits[0].subject, parts(commits[0].body).prose])
    return _paragraphs(dict.fromkeys(_paragraphs([f"* {one.subject}", parts(one.body).prose]) for one in commits))


def squashed(own: Parts, commits: Sequence[Commit]) -> Parts:
    """With what must outlive the commits whatever the prose is: their breaking changes, trailers and authors."""
    found = [own, *(parts(commit.body) for commit in commits)]
    credited = (commit for commit in commits if commit.name and commit.email not in ("", NO_ADDRESS))
    authors = (f"Co-authored-by: {commit.name} <{commit.email}>" for commit in credited)
    trailers: dict[str, str] = {}
    for trailer in [*(trailer for one in found for trailer in one.trailers), *authors]:
        spelling = " ".join(trailer.lower().split())
        co_author = _CO_AUTHOR.fullmatch(spelling)
        trailers.setdefault(co_author[1] if co_author else spelling, trailer.rstrip())
    breaking = dict.fromkeys(note for one in found for note in one.breaking)
    return Parts(own.prose, tuple(breaking), tuple(trailers.values()))


def within(message: Parts, limit: int) -> Parts:
    """Prose gives way first, and trailers last."""
    room, trailers = limit, []
    for trailer in message.trailers:
        if len(trailer) < room:
            trailers.append(trailer)
            room -= len(trailer) + 1
    breaking = _cut(_paragraphs(message.breaking), room)
    return Parts(_cut(message.prose, room - len(breaking)), (breaking,), tuple(trailers))


def _cut(text: str, room: int) -> str:
    """Between words, since half a ticket's number is another ticket's."""
    if len(text) <= room:
        return text
    kept = text[: max(0, room - len(_CUT))].rsplit(maxsplit=1)
    return kept[0] + _CUT if kept else ""


def written(message: Parts, ticket_line: str) -> str:
    """`BREAKING CHANGE` is no trailer to git, so it stays out of their block."""
    return _paragraphs([message.prose, *message.breaking, ticket_line, "\n".join(message.trailers)])


def _paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))
