"""Attachments. They are downloaded in a lane of their own, and the agent's messages wait a short while for them."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.background import FILES, MOST_FILES, MOST_FILES_AT_ONCE, Attachment, Download
from the_loop.core.model.effects import DropFiles, FetchFiles
from the_loop.core.model.events import CommentReceived, FilesFetched
from the_loop.core.model.values import Origin
from the_loop.core.text import about_background, links

WAITING = "files"  # The deadline that holds messages back.
PATIENCE = 20
MOST_BEYOND = 100  # Of those past a limit, only so many are even named.
_UNIQUE = 16  # The length from which the end of a URL is an id, and names one file however the rest is spelled.


def of_text(page: str, text: str, listed: Sequence[Attachment] = (), pictures: bool = True) -> list[Attachment]:
    """Without `pictures`, an image on another host is passed over in silence, as suits a bot's badges."""
    ids = {end for one in listed if len(end := links.last_part(one.url)) >= _UNIQUE}
    linked = links.attachments_in(text, page) if refs.can(page).hosted else []
    found = [one if pictures else replace(one, certain=False) for one in linked if links.last_part(one.url) not in ids]
    return [*(replace(one, page=one.page or page) for one in listed), *found]


def is_asked_for(draft: DecisionBuilder, file: Attachment) -> bool:
    asked, end = draft.item.background.asked, links.last_part(file.url)
    return file.url in asked or (len(end) >= _UNIQUE and end in map(links.last_part, asked))


def fetch_for(draft: DecisionBuilder, said: CommentReceived, text: str, is_bot: bool = False) -> None:
    origin = said.origin
    wanted = of_text(origin.place if origin.on_service else draft.item.ref, text, said.files, pictures=not is_bot)
    fetch(draft, wanted, origin)


def fetch(
    draft: DecisionBuilder,
    wanted: Sequence[Attachment],
    origin: Origin | None = None,
    texts: dict[str, str] | None = None,
) -> None:
    """`origin` is where a failure is told. `texts` are written among the files as they are."""
    if not (wanted or texts):
        return
    background = draft.item.background
    fresh = list({one.url or one.name: one for one in wanted if one.url not in background.asked}.values())
    room = min(MOST_FILES_AT_ONCE, MOST_FILES - len(background.asked))
    if not (fresh or texts):
        return
    most, when = (room, "at once") if room == MOST_FILES_AT_ONCE else (MOST_FILES, "in one run")
    taken, reason = fresh[:room], about_background.TOO_MANY.format(most=most, when=when)
    first = background.numbered + 1
    background.numbered += max(1, len(taken))
    background.asked += [one.url for one in taken if one.url]
    background.pending.append(first)
    background.has_files = True
    draft.item.deadlines.setdefault(WAITING, draft.now + PATIENCE)
    beyond = tuple(Download(one, problem=reason) for one in fresh[room : room + MOST_BEYOND])
    draft.do(FetchFiles(first, tuple(taken), beyond, origin, texts or {}))


def on_fetched(draft: DecisionBuilder, fetched: FilesFetched) -> None:
    background, request = draft.item.background, fetched.first
    if request not in background.pending:
        return draft.because("overtaken")
    background.pending.remove(request)
    if not background.pending:
        draft.clear_deadlines(WAITING)
    # What was not had may be tried again, by linking it again.
    lacking = {one.attachment.url for one in fetched.downloads if not one.file}
    background.asked = [url for url in background.asked if url not in lacking]
    downloads = [one for one in fetched.downloads if one.file or one.problem]
    failed = [one for one in downloads if one.problem]
    for one in downloads:
        name = links.file_name(one.attachment)
        draft.log("attachment.failed" if one.problem else "attachment.saved", name=one.file or name, reason=one.problem)
    kept = [one for one in (*background.downloads, *downloads) if one.file]
    background.downloads = [*kept, *_failures(background.downloads, failed)] if background.awaits_agent else kept
    if downloads and not background.awaits_agent:
        draft.tell(about_background.files(downloads))
    if failed and fetched.origin and fetched.origin.surface != "operator":
        draft.say(fetched.origin, about_background.not_downloaded(failed))
    elif failed:
        draft.announce(about_background.not_downloaded(failed))


def _failures(earlier: Sequence[Download], fresh: Sequence[Download]) -> list[Download]:
    return [*(one for one in earlier if one.problem), *fresh][:MOST_BEYOND]


def on_failed(draft: DecisionBuilder, effect: FetchFiles, reason: str) -> None:
    wanted = [*effect.wanted, *(Attachment("", name) for name in effect.texts)]
    failed = tuple(Download(one, problem=reason) for one in wanted)
    on_fetched(draft, FilesFetched(effect.first, (*failed, *effect.beyond), effect.origin))


def on_overdue(draft: DecisionBuilder) -> None:
    if not draft.item.background.awaits_agent:
        draft.tell(about_background.STILL_DOWNLOADING)


def hold_messages(draft: DecisionBuilder) -> bool:
    return WAITING in draft.item.deadlines


def hand_over(draft: DecisionBuilder) -> None:
    draft.item.background.awaits_agent = False


def converge(draft: DecisionBuilder) -> None:
    """The files go when the run ends."""
    background = draft.item.background
    if background.has_files and draft.item.ended:
        forget(draft)


def forget(draft: DecisionBuilder) -> None:
    background = draft.item.background
    if background.has_files:
        draft.abandon("files")
        draft.clear_deadlines(WAITING)
        draft.do(DropFiles())
    if FILES in background.discussion:
        background.discussion = ""
    background.downloads, background.asked, background.pending, background.has_files = [], [], [], False
