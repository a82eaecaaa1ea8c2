"""Reading all that has been said on a ticket or a pull request, for an agent that was not there."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from the_loop.core.commands import people, reading
from the_loop.core.commands.grammar import Instruction
from the_loop.core.model.background import Discussion, EarlierComment, Role, name_of, version_of
from the_loop.core.model.effects import ReadOtherTicket
from the_loop.core.model.events import CommentReceived, Event, OtherTicketRead
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Actor, Repo, Ticket
from the_loop.core.text.for_people import QUESTION
from the_loop.core.text.visible import plain, visible
from the_loop.errors import LoopError
from the_loop.integrations.shared import edits, inputs, markup, pulls
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, Topic
from the_loop.integrations.shared.service import Gone
from the_loop.integrations.shared.sightings import Sightings

MOST_COMMENTS, MOST_CHARACTERS = 1000, 1_000_000


async def show(to: Connection, effect: ReadOtherTicket) -> Sequence[Event]:
    """An agent waits for the answer, so an outage is told and not waited out."""
    try:
        topic = await to.service.topic(effect.ref)
        pull = (await to.forge.pull(effect.ref)).pull if topic.is_pull else None
        discussion = await read(to, topic)
    except Retry as error:
        raise Refused(f"{error} Try again later.") from None
    text, repo = visible(markup.unmarked(topic.text)), Repo("", "", "")
    ticket = Ticket(plain(topic.title), text, repo, topic.url, topic.author.id, topic.open, pull)
    return [OtherTicketRead(effect.request, effect.ref, ticket, discussion)]


async def read(to: Connection, topic: Topic, start: CommentReceived | None = None) -> Discussion:
    """With a `start`, only what came before that."""
    item = to.inbox.item(topic.ref) if start else None
    reader = _Reader(to, topic, start, item.conversation.roster if item else ())
    files = tuple(one for one in topic.files if not one.by or reader.role(one.by))
    try:
        return replace(await reader.read(), files=files)
    except Gone:
        raise
    except Refused as error:
        return Discussion(files=files, problem=str(error))


class _Reader:
    def __init__(self, to: Connection, topic: Topic, start: CommentReceived | None, roster: Collection[str]) -> None:
        self._to, self._topic, self._start, self._roster = to, topic, start, roster
        self._settings = to.context.settings()

    def role(self, actor: Actor) -> Role | None:
        """Of strangers, only whoever opened the ticket is heard, since the agent has their words already."""
        role = people.identify(self._settings, actor, self._roster).role
        if role != "stranger":
            return role
        return "author" if actor.id and actor == self._topic.author and not actor.bot else None

    async def read(self) -> Discussion:
        entries = [one for one in await self._entries() if inputs.says_something(one) and self._is_earlier(one)]
        theirs = [one for one in entries if not inputs.is_ours(one, edited=one.updated != one.created)]
        unresolved = [one for one in theirs if not one.resolved]
        known = [one for one in unresolved if self.role(one.author)]
        # Where all cannot be given, authorised people's words come first, and then the newest.
        known.sort(key=lambda one: (self.role(one.author) == "authorised", one.created, one.order), reverse=True)
        given: list[tuple[Comment, EarlierComment]] = []
        edited, room, overflow = [], MOST_CHARACTERS, 0
        for entry in known:
            if len(given) >= MOST_COMMENTS or len(entry.text) > min(room, reading.LONGEST_TEXT):
                overflow += 1
            elif not _has_news(entry):
                continue
            elif comment := await self._vouched_for(entry):
                given.append((entry, comment))
                room -= len(entry.text)
            else:
                edited.append(inputs.origin(entry))
        given += await self._agents_words(entries) if given else []
        given.sort(key=lambda pair: (pair[0].created, pair[0].order))
        return Discussion(
            comments=tuple(comment for _, comment in given),
            unheard=tuple(version_of(inputs.origin(one), one.text) for one in known if self._may_yet_come(one)),
            strangers=len(unresolved) - len(known),
            edited=tuple(reversed(edited)),
            resolved=len(theirs) - len(unresolved),
            overflow=overflow,
        )

    async def _entries(self) -> list[Comment]:
        to, ref = self._to, self._topic.ref
        entries = list(await to.service.comments(ref, "comment"))
        if self._topic.is_pull:
            entries += await pulls.listed(to, ref, "review", complete=False)
            inline = await pulls.listed(to, ref, "inline", complete=False)
            resolved = await to.forge.resolved_threads(self._topic) if inline else ()
            entries += [replace(one, resolved=True) if one.thread in resolved else one for one in inline]
        return entries

    def _is_earlier(self, entry: Comment) -> bool:
        """Where the clocks cannot tell, a command is left to come as news, so that it still acts."""
        if not (start := self._start):
            return True
        origin, at = start.origin, start.written.at
        if name_of(inputs.origin(entry)) == name_of(origin):
            return False
        if self._to.inbox.seen(inputs.key(entry)):
            return True  # The rules know whether it came before the start or after.
        if origin.on_service and origin.kind == entry.kind == "comment":
            return inputs.written(entry) < start.written
        surely = math.floor(at if origin.on_service else at + min(0, self._to.pace.skew) - 1)
        return entry.created < surely or (entry.created <= at and not _meaning(entry))

    def _may_yet_come(self, entry: Comment) -> bool:
        is_recent = entry.created >= self._to.projects.of(entry.ref).identity.start
        return bool(self._start) and is_recent and not self._to.inbox.seen(inputs.key(entry))

    async def _vouched_for(self, entry: Comment) -> EarlierComment | None:
        """None if someone who could not have said it has edited it."""
        said = replace(_as_said(entry), editor=await self._editor(entry))
        speaker, role = people.speaker_of(self._settings, said, self._roster), self.role(entry.author)
        if role == "author":  # Whoever started the run saw the words as they were then.
            is_own = said.editor in (None, entry.author)
            is_sound = is_own and not (said.editor and self._start and entry.updated > self._start.written.at)
        else:
            is_sound = speaker.role != "stranger"
        return _earlier(entry, speaker.name, role) if role and is_sound else None

    async def _editor(self, entry: Comment) -> Actor | None:
        """A review need not have a time of editing."""
        if entry.kind == "review" and entry.text and not entry.editor and entry.updated == entry.created:
            past = await self._to.service.history(entry, whole=False)
            return edits.editor_of(past, entry) if past else None
        return await edits.editor(self._to, entry, edited=Sightings(self._to).was_edited(entry))

    async def _agents_words(self, entries: Sequence[Comment]) -> list[tuple[Comment, EarlierComment]]:
        """Its questions and its replies in threads, without which people's answers make no sense."""
        asking, login = QUESTION.partition("{")[0], ""
        ours = [
            replace(one, text=markup.unmarked(one.text))
            for one in entries
            if inputs.is_ours(one, edited=False) and not one.resolved and (one.inline or one.text.startswith(asking))
        ]
        with suppress(LoopError):  # Anyone can copy our marker.
            login = await self._to.own_login() if ours else ""
        own = [one for one in ours[-MOST_COMMENTS:] if login and one.author.id.lower() == login.lower()]
        return [(one, _earlier(one, "the-loop", "agent")) for one in own if not await self._editor(one)]


def _as_said(entry: Comment) -> CommentReceived:
    return CommentReceived(entry.author, inputs.origin(entry), entry.text, inputs.written(entry), verdict=entry.verdict)


def _meaning(entry: Comment) -> Instruction | None:
    said = _as_said(entry)
    meaning = reading.meaning_of(said, reading.text_of(said)) if len(entry.text) <= reading.LONGEST_TEXT else None
    return meaning if isinstance(meaning, Instruction) else None


def _has_news(entry: Comment) -> bool:
    """A bare command was for the daemon, and is over."""
    text = visible(entry.text).strip()
    if entry.verdict or entry.files:
        return True
    command = _meaning(entry) if "\n" not in text else None
    return bool(text) and not (command and not command.argument.strip())


def _earlier(entry: Comment, sender: str, role: Role) -> EarlierComment:
    text, files = visible(entry.text).strip(), tuple(entry.files)
    return EarlierComment(inputs.origin(entry), sender, role, text, entry.created, entry.verdict, entry.inline, files)
