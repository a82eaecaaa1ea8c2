"""What was said before a run. It reaches the agent as text, once, and never passes through the grammar."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import reading
from the_loop.core.commands.grammar import Instruction
from the_loop.core.model import refs
from the_loop.core.model.background import FILES, Background, Discussion, name_of, version_of
from the_loop.core.model.events import CommentReceived
from the_loop.core.rules.background import files
from the_loop.core.text import about_background

LONGEST_INLINE = 8000  # In characters. A longer discussion goes in a file.
CLOCKS_DIFFER = 2


def reset(draft: DecisionBuilder) -> None:
    files.forget(draft)
    draft.item.background = Background(heard=[], awaits_agent=True, numbered=draft.item.background.numbered)


def was_given(draft: DecisionBuilder, said: CommentReceived) -> bool:
    """Whether this is a late copy of a comment that the run began with."""
    background, starting = draft.item.background, draft.item.starting
    if background.heard is not None and starting and said.origin.on_service:
        if starting.said and said.origin.place == draft.item.ref and _is_overtaken_command(said, starting.said):
            return True
        background.heard.append(name_of(said.origin))
    if not background.unheard:
        return False
    if (version := version_of(said.origin, said.text)) in background.unheard:
        background.unheard.remove(version)
        return True
    # Its first words, which were edited before the start.
    return not said.editor and any(one.startswith(f"{name_of(said.origin)}:") for one in background.unheard)


def _is_overtaken_command(said: CommentReceived, start: CommentReceived) -> bool:
    """Other words go on as a message, since a listing that lags might lack them."""
    if said.editor or len(said.text) > reading.LONGEST_TEXT:
        return False
    is_ordered = start.origin.on_service and said.origin.kind == start.origin.kind == "comment"
    is_earlier = said.written < start.written if is_ordered else said.written.at < start.written.at - CLOCKS_DIFFER
    return is_earlier and isinstance(reading.meaning_of(said, reading.text_of(said)), Instruction)


def take(draft: DecisionBuilder, discussion: Discussion) -> None:
    """With the ticket's own attachments first, and then the newest, in case there are too many."""
    item, background = draft.item, draft.item.background
    heard, background.heard = set(background.heard or ()), None
    # The words of whoever opened the ticket never come as messages.
    comments = tuple(one for one in discussion.comments if name_of(one.origin) not in heard or one.role == "author")
    discussion = replace(discussion, comments=comments)
    text, texts = about_background.earlier(discussion, answerable=True), {}
    if len(text) > LONGEST_INLINE:
        texts = {(name := f"discussion-{background.numbered + 1}.md"): text + "\n"}
        text = about_background.IN_A_FILE.format(count=len(comments), path=f"{FILES}/{name}")
        text = f"{text} {about_background.left_out(discussion)}".strip()
    others = (refs.short(one.pull.ref) for one in item.open_pulls if one.linked_by != "self")
    pulls = [about_background.OPEN_PULL.format(pull=pull) for pull in others if draft.can.hosted]
    if parent := item.run.parent and draft.facts.item(item.run.parent):
        text = parent.background.discussion and about_background.OF_PARENT.format(ticket=refs.short(parent.ref))
    background.discussion, background.unheard = "\n\n".join(filter(None, [text, *pulls])), list(discussion.unheard)
    background.listed = [one.url for one in discussion.files]
    note_threads(draft, discussion)
    wanted = files.of_text(item.run.parent or item.ref, item.ticket.body if item.ticket else "", discussion.files)
    for one in reversed(comments):
        wanted += files.of_text(item.ref, one.text, one.files, pictures=one.role != "bot")
    files.fetch(draft, wanted, texts=texts)
    _tell_people(draft, discussion)


def note_threads(draft: DecisionBuilder, discussion: Discussion) -> None:
    """So that the agent can answer them."""
    for origin in (one.origin for one in discussion.comments if one.inline):
        draft.item.conversation.threads[origin.thread or origin.id] = origin.place
        draft.item.conversation.heard.setdefault(origin.id, 0)


def _tell_people(draft: DecisionBuilder, discussion: Discussion) -> None:
    left_out = discussion.strangers + len(discussion.edited) + discussion.resolved + discussion.overflow
    if discussion.comments or left_out:
        draft.log("discussion.read", given=len(discussion.comments), left_out=left_out)
    if discussion.edited:
        draft.announce(about_background.edited_left_out(discussion, draft.item.ref))
    if discussion.problem:
        draft.announce(about_background.UNREAD.format(problem=discussion.problem))
