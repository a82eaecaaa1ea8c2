"""What we write on a ticket: comments that are posted once, the status, labels and reactions."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import PostComment, React, ReadChecklist, ShowStatus
from the_loop.core.model.events import ChecklistRead, Event, Posted
from the_loop.core.model.ports import Attempt, Inbox
from the_loop.core.model.values import Moment, Revision
from the_loop.integrations.github import history, inputs, markup, wire
from the_loop.integrations.github.notes import as_note, recall
from the_loop.integrations.github.pace import Priority, WriteBudgetLow
from the_loop.integrations.github.recent import Recent
from the_loop.integrations.github.repos import UNAVAILABLE, Repositories, Repository

LABEL_PREFIX = "loop:"
REACTIONS = {"seen": "eyes", "done": "+1", "refused": "confused"}
LABELS_BYTES = 256 << 10
_STATUS_TAG = "/status"
_SALT = "github/salt"


class Tagged(Struct, omit_defaults=True):
    """A comment that is edited in place. It is noted before it is posted, so without an id it may or may not exist."""

    marker: str
    attempt: str
    id: int = 0
    inline: bool = False
    text: str = ""
    url: str = ""
    written: Moment = Moment(0)

    @property
    def path(self) -> str:
        return f"/{'pulls' if self.inline else 'issues'}/comments/{self.id}"


class Comments:
    def __init__(self, repos: Repositories, inbox: Inbox) -> None:
        self._repos = repos
        self._inbox = inbox
        self._salt = ""
        self._labels = Recent(LABELS_BYTES)  # By ref, the label that it is known to have.

    async def marker(self, *parts: object) -> str:
        """Salted, so that nobody can post a marker before we do: the first comment that has it is ours."""
        self._salt = self._salt or self._inbox.note(_SALT) or secrets.token_hex(16)
        if not self._inbox.note(_SALT):
            await self._inbox.submit([], {_SALT: self._salt})
        return markup.digest(self._salt, *parts)

    async def post(self, effect: PostComment, attempt: Attempt) -> Sequence[Event]:
        repo, parts = self._repos.of(effect.ref), markup.split(effect.text)
        tagged = await self._keep(effect, parts.pop(0), attempt, Priority.NEEDED) if effect.tag else None
        for index, part in enumerate(parts):
            marker = await self.marker(attempt.key, index)
            await _post_once(repo, effect, part, marker, attempt.repeated, Priority.NEEDED)
        first = tagged and tagged.attempt == attempt.key
        return [Posted(effect.tag, "github", tagged.written, tagged.url)] if tagged and first else []

    async def show_status(self, effect: ShowStatus, attempt: Attempt) -> Sequence[Event]:
        if effect.text:
            comment = PostComment(effect.ref, effect.text, _STATUS_TAG)
            await self._keep(comment, markup.split(effect.text)[0], attempt, Priority.STATUS)
        label = LABEL_PREFIX + effect.label.removeprefix(LABEL_PREFIX) if effect.label else ""
        for ref in dict.fromkeys([effect.ref, *effect.pulls]):
            await self._label(ref, label[:50])
        return []

    async def react(self, effect: React) -> Sequence[Event]:
        origin = effect.origin
        if origin.kind in ("comment", "inline") and origin.id.isdecimal():  # REST has no reactions on reviews.
            repo = self._repos.of(origin.place if refs.repo_of(origin.place) else effect.ref)
            path = f"/{'pulls' if origin.kind == 'inline' else 'issues'}/comments/{origin.id}/reactions"
            with suppress(WriteBudgetLow):
                content = {"content": REACTIONS[effect.mark]}
                await repo.call("POST", path, content, allow=(*UNAVAILABLE, 410, 422), priority=Priority.REACTION)
        return []

    async def read_checklist(self, effect: ReadChecklist) -> Sequence[Event]:
        repo, tagged = self._repos.of(effect.ref), recall(self._inbox, _note(effect.ref, effect.tag), Tagged)
        comment = await _find(repo, effect.ref, tagged) if tagged else None
        if not (tagged and comment):
            await repo.identify()
            return [ChecklistRead(())]
        posted, current = Revision("", tagged.text), markup.unmarked(comment.body or "")
        if current == posted.text:
            return [ChecklistRead((posted,))]
        past = await history.read(repo, comment, history.ALL_EDITS) or history.History()
        edits = _edits_since(past, posted.text) or history.announced(self._inbox, effect.ref, comment.id)
        if not edits or edits[-1].text != current:
            edits = [Revision((past.editor_of(current) or wire.NOBODY).id, current)]
        return [ChecklistRead((posted, *edits))]

    async def _keep(self, effect: PostComment, text: str, attempt: Attempt, priority: Priority) -> Tagged:
        """Make the comment of this tag say the text."""
        repo, note = self._repos.of(effect.ref), _note(effect.ref, effect.tag)
        tagged = recall(self._inbox, note, Tagged)
        shown = markup.unmarked(markup.marked(text, markup.digest()))
        if tagged and tagged.id:
            if tagged.text == shown and (effect.tag == _STATUS_TAG or tagged.attempt == attempt.key):
                return tagged
            body = {"body": markup.marked(text, tagged.marker)}
            if (await repo.call("PATCH", tagged.path, body, allow=(404, 410), priority=priority)).ok:
                return await self._noted(note, replace(tagged, text=shown))
            await repo.identify()  # It was deleted, unless the whole repository is out of sight.
        unsure = bool(tagged and not tagged.id)
        if not (tagged and unsure):
            await repo.api.afford(priority)
            tagged = await self._noted(note, Tagged(await self.marker(note, attempt.key), attempt.key))
        comment = await _post_once(repo, effect, text, tagged.marker, unsure, priority)
        inline = bool(comment.pull_request_url or comment.path)
        written = inputs.written("inline" if inline else "comment", comment)
        tagged = Tagged(tagged.marker, attempt.key, comment.id, inline, shown, comment.html_url, written)
        if unsure and effect.tag == _STATUS_TAG:  # What was found may be an earlier status.
            body = {"body": markup.marked(text, tagged.marker)}
            if comment.body != body["body"]:
                await repo.call("PATCH", tagged.path, body, priority=priority)
        return await self._noted(note, tagged)

    async def _noted(self, note: str, tagged: Tagged) -> Tagged:
        await self._inbox.submit([], {note: as_note(tagged)})
        return tagged

    async def _label(self, ref: str, label: str) -> None:
        """Adding and removing, unlike replacing the set, cannot undo what a person labels meanwhile."""
        if self._labels.get(ref) == label.encode():
            return
        self._labels.pop(ref)
        repo, path, allow = self._repos.of(ref), f"/issues/{refs.number_of(ref)}/labels", (*UNAVAILABLE, 422)
        labels = await repo.entries(path, list[wire.Label], allow)
        for name in (other.name for other in labels):
            if name.lower().startswith(LABEL_PREFIX) and name.lower() != label.lower():
                await repo.call("DELETE", f"{path}/{quote(name, safe='')}", allow=allow, priority=Priority.STATUS)
        if label and all(other.name.lower() != label.lower() for other in labels):
            await repo.call("POST", path, {"labels": [label]}, allow=allow, priority=Priority.STATUS)
        self._labels.put(ref, label.encode())


def _note(ref: str, tag: str) -> str:
    return f"github/comment/{ref}/{tag}"


async def _find(repo: Repository, ref: str, tagged: Tagged) -> wire.Comment | None:
    """None if it was deleted. The listing is asked too, since a proxy may serve nothing else."""
    reply = await repo.call("GET", tagged.path, allow=(404, 410))
    if reply.ok and (comment := reply.read(wire.Comment)).body:
        return comment
    listed = await repo.entries(f"/issues/{refs.number_of(ref)}/comments", list[wire.Comment], allow=(404,))
    return next((comment for comment in listed if comment.id == tagged.id), None)


async def _post_once(
    repo: Repository, effect: PostComment, text: str, marker: str, unsure: bool, priority: Priority
) -> wire.Comment:
    """If an earlier try may have got through, look for its marker first."""
    number, body = refs.number_of(effect.ref), {"body": markup.marked(text, marker)}
    conversation, inline = f"/issues/{number}/comments", f"/pulls/{number}/comments"
    if unsure:
        await repo.api.afford(priority)
        for path in [inline, conversation] if effect.thread else [conversation]:
            for comment in await repo.entries(path, list[wire.Comment], allow=(404,)):
                if markup.marker_of(comment.body or "") == marker:
                    return comment
    if effect.thread.isdecimal():
        reply = await repo.call("POST", f"{inline}/{effect.thread}/replies", body, allow=(404, 422), priority=priority)
        if reply.ok:  # Otherwise the thread is gone, and the answer still belongs on its pull request.
            return reply.read(wire.Comment)
    return (await repo.call("POST", conversation, body, priority=priority)).read(wire.Comment)


def _edits_since(past: history.History, posted: str) -> list[Revision]:
    """The edits after the last version that is as we posted it."""
    revisions: list[Revision] = []
    gap = True  # A version is missing, so what changed in the next one cannot be laid at its editor's door.
    for edit in past.edits:
        text = None if edit.text is None else markup.unmarked(edit.text)
        if text == posted:
            revisions.clear()
        elif text is not None:
            revisions.append(Revision("" if gap else history.actor(edit.editor).id, text))
        gap = text is None
    return revisions
