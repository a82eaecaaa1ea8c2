"""Which revision of a comment, review, ticket or description a webhook or a poll shows."""

import time

from the_loop.integrations.shared import inputs, markup
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Comment, Topic
from the_loop.integrations.shared.revisions import Notice, Sighting


class Sightings:
    """For one poll, or for the webhook with this `delivery` id. Each count is None if a later revision was heard."""

    def __init__(self, to: Connection, delivery: str | None = None) -> None:
        self._to, self._revisions, self._delivery = to, to.revisions, delivery
        self._began = time.time()
        self._heard: dict[str, None] = {}

    def notes(self) -> dict[str, str]:
        return {key: note for name in self._heard for key, note in self._revisions.notes(name).items()}

    def said(self, entry: Comment, edited: bool, before: str | None = None) -> int | None:
        # A review has no time of editing, but its dismissal comes last.
        at = float(entry.verdict == "dismissed") if entry.kind == "review" else entry.updated
        former = inputs.digest(entry, before) if before is not None else ""
        last = self._revisions.last(self._name(entry))
        skips = bool(former and last and last.digest != former)
        skips = skips and not self._to.inbox.seen(inputs.named(entry.ref, entry.kind, entry.id, former))
        return self._hear(self._name(entry), inputs.digest(entry, entry.text), at, edited, former, skips)

    def differs(self, entry: Comment) -> bool:
        """Whether it was last heard with other words."""
        last = self._revisions.last(self._name(entry))
        return last is not None and last.digest != inputs.digest(entry, entry.text)

    def was_edited(self, entry: Comment) -> bool:
        last = self._revisions.last(self._name(entry))
        return last is not None and last.edited

    def wording(
        self, topic: Topic, part: str, text: str, edited: bool, before: str | None = None
    ) -> inputs.Wording | None:
        former = markup.digest(before) if before is not None else ""
        name = f"{self._to.name}/revision/{topic.ref}/{part}"
        count = self._hear(name, markup.digest(text), topic.updated, edited, former)
        return None if count is None else inputs.Wording(text, count)

    def description(self, pull: Topic, edited: bool = False, before: str | None = None) -> int | None:
        heard = self.wording(pull, "description", pull.text, edited, before)
        return heard.count if heard else None

    def _hear(self, name: str, digest: str, at: float, edited: bool, before: str, skips: bool = False) -> int | None:
        self._heard[name] = None
        notice = None if self._delivery is None else Notice(self._delivery, before, skips)
        return self._revisions.hear(name, Sighting(digest, at, edited, notice, self._began))

    def _name(self, entry: Comment) -> str:
        return f"{self._to.name}/revision/{entry.kind}/{entry.id}"
