"""What we write on a ticket: comments that are posted once, the status, labels and reactions."""

import secrets
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model.effects import PostComment, React, ReadChecklist, ShowStatus
from the_loop.core.model.events import ChecklistRead, Event, Posted
from the_loop.core.model.ports import Attempt
from the_loop.core.model.values import Moment, Revision
from the_loop.integrations.shared import edits, inputs, markup
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, History, Kind
from the_loop.integrations.shared.notes import as_note, recall
from the_loop.integrations.shared.pace import Priority, WriteBudgetLow
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.service import Missing

PHASES_BYTES = 256 << 10
SPARE_CHARACTERS = 5_536  # Of a comment's limit, for its marker and a fence that is carried on.
_STATUS_TAG = "/status"


class Tagged(Struct, omit_defaults=True):
    """A comment that is edited in place. It is noted before it is posted, so without an id it may or may not exist."""

    marker: str
    attempt: str
    id: int | str = 0
    inline: bool = False
    text: str = ""
    url: str = ""
    written: Moment = Moment(0)

    @property
    def kind(self) -> Kind:
        return "inline" if self.inline else "comment"


class Comments:
    def __init__(self, to: Connection) -> None:
        self._to, self._service, self._inbox = to, to.service, to.inbox
        self._salt = ""
        self._phases = Recent(PHASES_BYTES)  # By ref, the phase that it is known to show.

    async def marker(self, *parts: object) -> str:
        """Salted, so that nobody can post a marker before we do: the first comment that has it is ours."""
        note = f"{self._to.name}/salt"
        self._salt = self._salt or self._inbox.note(note) or secrets.token_hex(16)
        if not self._inbox.note(note):
            await self._inbox.submit([], {note: self._salt})
        return markup.digest(self._salt, *parts)

    async def post(self, effect: PostComment, attempt: Attempt) -> Sequence[Event]:
        parts = self._split(effect.text)
        tagged = await self._keep(effect, parts.pop(0), attempt, Priority.NEEDED) if effect.tag else None
        for index, part in enumerate(parts):
            marker = await self.marker(attempt.key, index)
            await self._post_once(effect, part, marker, attempt.repeated, Priority.NEEDED)
        first = tagged and tagged.attempt == attempt.key
        return [Posted(effect.tag, self._to.name, tagged.written, tagged.url)] if tagged and first else []

    async def show_status(self, effect: ShowStatus, attempt: Attempt) -> Sequence[Event]:
        if effect.text:
            comment = PostComment(effect.ref, effect.text, _STATUS_TAG)
            await self._keep(comment, self._split(effect.text)[0], attempt, Priority.STATUS)
        label = (markup.LABEL_PREFIX + effect.label.removeprefix(markup.LABEL_PREFIX))[:50] if effect.label else ""
        phase = f"{label} {effect.stage}".encode()
        for ref in filter(self._to.holds, dict.fromkeys([effect.ref, *effect.pulls])):
            if self._phases.get(ref) != phase:
                self._phases.pop(ref)
                async with self._to.moving(ref):
                    await self._service.set_phase(ref, label, effect.stage)
                self._phases.put(ref, phase)
        if not self._to.can.code and (item := self._inbox.item(effect.ref)):
            for pull in (linked.pull for linked in item.pulls):
                if not self._phases.get(link := f"{effect.ref} {pull.ref}"):
                    await self._to.tickets.link_pull(effect.ref, pull)
                    self._phases.put(link, b"linked")
        return []

    async def react(self, effect: React) -> Sequence[Event]:
        origin = effect.origin
        if self._to.can.reactions and origin.kind in ("comment", "inline") and origin.id:
            with suppress(WriteBudgetLow):
                await self._service.react(replace(origin, place=origin.place or effect.ref), effect.mark)
        return []

    async def read_checklist(self, effect: ReadChecklist) -> Sequence[Event]:
        tagged = recall(self._inbox, self._note(effect.ref, effect.tag), Tagged)
        comment = await self._find(effect.ref, tagged) if tagged else None
        if not (tagged and comment):
            await self._to.identify(self._to.projects.of(effect.ref))
            return [ChecklistRead(())]
        posted, current = Revision("", tagged.text), markup.unmarked(comment.text)
        if current == posted.text or not self._to.can.checklists:
            return [ChecklistRead((posted,))]
        past = await self._service.history(comment, whole=True) or History()
        revisions = edits.since_posting(past, posted.text) or edits.announced(self._inbox, comment)
        if not revisions or revisions[-1].text != current:
            revisions = [Revision((edits.editor_of(past, comment) or self._to.context.nobody).id, current)]
        return [ChecklistRead((posted, *revisions))]

    async def _keep(self, effect: PostComment, text: str, attempt: Attempt, priority: Priority) -> Tagged:
        """Make the comment of this tag say the text."""
        ref, note = effect.ref, self._note(effect.ref, effect.tag)
        tagged = recall(self._inbox, note, Tagged)
        shown = markup.unmarked(markup.marked(text, markup.digest()))
        if tagged and tagged.id:
            if tagged.text == shown and (effect.tag == _STATUS_TAG or tagged.attempt == attempt.key):
                return tagged
            if await self._service.edit(ref, tagged.kind, str(tagged.id), text, tagged.marker, priority):
                return await self._noted(note, replace(tagged, text=shown))
            await self._to.identify(self._to.projects.of(ref))  # It was deleted, unless all is out of sight.
        unsure = bool(tagged and not tagged.id)
        if not (tagged and unsure):
            await self._service.afford(priority)
            tagged = await self._noted(note, Tagged(await self.marker(note, attempt.key), attempt.key))
        comment = await self._post_once(effect, text, tagged.marker, unsure, priority)
        if unsure and effect.tag == _STATUS_TAG and markup.unmarked(comment.text) != shown:  # An earlier status.
            await self._service.edit(ref, comment.kind, comment.id, text, tagged.marker, priority)
        inline, written = comment.kind == "inline", inputs.written(comment)
        return await self._noted(
            note, Tagged(tagged.marker, attempt.key, comment.id, inline, shown, comment.url, written)
        )

    async def _post_once(
        self, effect: PostComment, text: str, marker: str, unsure: bool, priority: Priority
    ) -> Comment:
        """If an earlier try may have got through, look for its marker first."""
        if unsure:
            await self._service.afford(priority)
            kinds: list[Kind] = ["inline", "comment"] if effect.thread else ["comment"]
            for kind in kinds:
                for comment in await self._listed(effect.ref, kind):
                    if inputs.marker_of(comment) == marker:
                        return comment
        return await self._service.post(effect.ref, text, marker, effect.thread, priority)

    async def _find(self, ref: str, tagged: Tagged) -> Comment | None:
        """None if it was deleted. The listing is asked too, since a proxy may serve nothing else."""
        if (comment := await self._service.comment(ref, tagged.kind, str(tagged.id))) and comment.text:
            return comment
        return next((one for one in await self._listed(ref, tagged.kind) if one.id == str(tagged.id)), None)

    async def _listed(self, ref: str, kind: Kind) -> Sequence[Comment]:
        try:
            return await self._service.comments(ref, kind)
        except Missing:
            return ()

    async def _noted(self, note: str, tagged: Tagged) -> Tagged:
        await self._inbox.submit([], {note: as_note(tagged)})
        return tagged

    def _note(self, ref: str, tag: str) -> str:
        return f"{self._to.name}/comment/{ref}/{tag}"

    def _split(self, text: str) -> list[str]:
        return markup.split(text, self._service.longest_post or self._to.can.longest_text - SPARE_CHARACTERS)
