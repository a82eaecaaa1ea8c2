"""Which revision of a comment, review, ticket or description a webhook or a poll shows."""

import time

from the_loop.core.model.ports import Inbox
from the_loop.integrations.github import inputs, markup, wire
from the_loop.integrations.github.repos import Repository
from the_loop.integrations.shared.revisions import Notice, Sighting


class Edits:
    """For one poll, or for the webhook with this `guid`. Each count is None if a later revision has been heard."""

    def __init__(self, inbox: Inbox, repo: Repository, guid: str | None = None) -> None:
        self._inbox = inbox
        self._repo = repo
        self._guid = guid
        self._began = time.time()
        self._heard: dict[str, None] = {}

    def notes(self) -> dict[str, str]:
        return {key: note for name in self._heard for key, note in self._repo.revisions.notes(name).items()}

    def said(self, kind: inputs.Kind, entry: wire.Entry, edited: bool, before: str | None = None) -> int | None:
        # A review has no time of editing, but its dismissal comes last.
        at = float(entry.state.lower() == "dismissed") if isinstance(entry, wire.Review) else entry.updated
        former = inputs.digest(entry, before) if before is not None else ""
        last = self._repo.revisions.last(_name(kind, entry))
        skips = bool(former and last and last.digest != former)
        skips = skips and not self._inbox.seen(f"github:{kind}:{entry.id}:{former}")
        return self._hear(_name(kind, entry), inputs.digest(entry, entry.body), at, edited, former, skips)

    def differs(self, kind: inputs.Kind, entry: wire.Entry) -> bool:
        """Whether it was last heard with other words."""
        last = self._repo.revisions.last(_name(kind, entry))
        return last is not None and last.digest != inputs.digest(entry, entry.body)

    def was_edited(self, kind: inputs.Kind, entry: wire.Entry) -> bool:
        last = self._repo.revisions.last(_name(kind, entry))
        return last is not None and last.edited

    def wording(
        self, topic: wire.Topic, part: str, text: str, edited: bool, before: str | None = None
    ) -> inputs.Wording | None:
        name = f"github/revision/{self._repo.ref(topic.number)}/{part}"
        former = markup.digest(before) if before is not None else ""
        count = self._hear(name, markup.digest(text), topic.updated, edited, former)
        return None if count is None else inputs.Wording(text, count)

    def description(self, pull: wire.Topic, edited: bool = False, before: str | None = None) -> int | None:
        heard = self.wording(pull, "description", pull.body or "", edited, before)
        return heard.count if heard else None

    def _hear(self, name: str, digest: str, at: float, edited: bool, before: str, skips: bool = False) -> int | None:
        self._heard[name] = None
        notice = None if self._guid is None else Notice(self._guid, before, skips)
        return self._repo.revisions.hear(name, Sighting(digest, at, edited, notice, self._began))


def _name(kind: inputs.Kind, entry: wire.Entry) -> str:
    return f"github/revision/{kind}/{entry.id}"
