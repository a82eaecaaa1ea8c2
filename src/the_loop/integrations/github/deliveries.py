"""Webhook payloads as inputs. Nothing here calls GitHub, so a delivery is answered as soon as it is stored."""

import hashlib
import time
from collections.abc import Callable, Iterator
from urllib.parse import unquote_to_bytes

import msgspec

from the_loop.core.model import refs
from the_loop.core.model.events import Input, PullTouched, Reopened, TicketGone
from the_loop.core.model.ports import Inbox
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor, Origin
from the_loop.core.text.visible import plain, visible
from the_loop.integrations.github import history, inputs, markup, wire
from the_loop.integrations.github.edits import Edits
from the_loop.integrations.github.repos import Repositories, Repository
from the_loop.integrations.github.webhook import Unreadable
from the_loop.integrations.shared.checks import GATES

SPEECH: dict[str, inputs.Kind] = {
    "issue_comment": "comment",
    "pull_request_review_comment": "inline",
    "pull_request_review": "review",
}
CHECKS = ("check_run", "check_suite", "workflow_run", "status")
EVENT_TYPES = frozenset({*SPEECH, *CHECKS, "issues", "pull_request", "repository"})


class Former(wire.Wire):
    text: str | None = msgspec.field(name="from", default=None)


class Changes(wire.Wire):
    title: Former | None = None
    body: Former | None = None
    new_issue: wire.Issue | None = None


class Delivery(wire.Wire):
    action: str = ""
    repository: wire.RepoId | None = None
    sender: wire.User | None = None
    changes: Changes | None = None
    issue: wire.Issue | None = None
    pull_request: wire.Pull | None = None
    comment: wire.Comment | None = None
    review: wire.Review | None = None
    check_run: wire.Run | None = None
    check_suite: wire.Run | None = None
    workflow_run: wire.Run | None = None
    sha: str = ""
    context: str = ""


_decode = msgspec.json.Decoder(Delivery).decode
_decode_any = msgspec.json.Decoder(wire.Wire).decode


class Deliveries:
    def __init__(self, settings: Callable[[], Settings], repos: Repositories, inbox: Inbox) -> None:
        self._settings = settings
        self._repos = repos
        self._inbox = inbox

    async def receive(self, event_type: str, body: bytes, content_type: str, guid: str) -> None:
        notes: dict[str, str] = {}
        if (found := self._translate(event_type, body, content_type, guid, notes)) or notes:
            await self._inbox.submit(found, notes)

    def _translate(
        self, event_type: str, body: bytes, content_type: str, guid: str, notes: dict[str, str]
    ) -> list[Input]:
        if "x-www-form-urlencoded" in content_type.lower() and not body.lstrip().startswith(b"{"):
            field = (b"&" + body).partition(b"&payload=")[2].partition(b"&")[0]
            body = unquote_to_bytes(field.replace(b"+", b" "))
        wanted = self._settings().webhooks.gh_webhook.events
        try:
            delivery = _decode(body) if event_type in EVENT_TYPES and (not wanted or event_type in wanted) else None
        except (ValueError, RecursionError):
            _require_object(body)
            return [inputs.ignored(_fingerprint(body), Origin("github"), "malformed-payload")]
        if delivery is None:
            _require_object(body)
            return []
        named = delivery.repository or wire.RepoId()
        repo = self._repos.find(named.full_name, named.id)
        if event_type == "repository":
            if repo:
                repo.verified = False
            return []
        if event_type in CHECKS:
            return self._checked(repo, delivery, body) if repo else []
        topic = delivery.pull_request if event_type.startswith("pull_request") else delivery.issue
        if not (topic and topic.number > 0 and named.full_name):
            reason = "malformed-close" if delivery.action == "closed" else "malformed-payload"
            return [inputs.ignored(_fingerprint(body), Origin("github"), reason)]
        if not repo:
            place, spoken = refs.github(named.full_name, topic.number), delivery.comment or delivery.review or topic
            where = inputs.origin(place, SPEECH.get(event_type, "comment"), spoken)
            return [inputs.ignored(_fingerprint(body), where, "unconfigured-repository")]
        self._repos.accounts.vet(delivery.sender, (delivery.comment or delivery.review or topic).user)
        if event_type == "issue_comment" and delivery.action == "edited":
            notes |= self._checklist_edit(repo.ref(topic.number), delivery)
        edits = Edits(self._inbox, repo, guid)
        if event_type in SPEECH:
            found = self._spoken(repo, topic, SPEECH[event_type], delivery, body, edits)
        else:
            found = list(self._changed(repo, topic, delivery, body, edits))
        notes |= edits.notes()
        return found

    def _spoken(
        self, repo: Repository, topic: wire.Topic, kind: inputs.Kind, delivery: Delivery, body: bytes, edits: Edits
    ) -> list[Input]:
        ref, entry = repo.ref(topic.number), delivery.review if kind == "review" else delivery.comment
        if not (entry and entry.id):
            return [inputs.ignored(_fingerprint(body), Origin("github", ref), "malformed-payload")]
        if delivery.action == "deleted":
            return [inputs.ignored(f"deleted:{kind}:{entry.id}", inputs.origin(ref, kind, entry), "deleted-comment")]
        if delivery.action not in ("created", "submitted", "edited", "dismissed"):
            return []
        editor = wire.actor(delivery.sender) if delivery.action == "edited" else None
        if delivery.action in ("created", "submitted"):
            entry.user = entry.user or delivery.sender
        before = delivery.changes.body.text if delivery.changes and delivery.changes.body else None
        if isinstance(entry, wire.Review):
            if editor and not (delivery.changes and delivery.changes.body):
                return []  # GitHub sends such an edit along with every review that it publishes.
            count = edits.said(kind, entry, delivery.action != "submitted", before)
            if count is None or not inputs.says_something(entry):
                return []
            return [
                inputs.review(ref, entry, editor, wire.seconds(entry.updated_at) or int(repo.api.pace.now()), count)
            ]
        if editor and 0 < wire.seconds(entry.created_at) < int(repo.identity.start) and not self._inbox.item(ref):
            return [inputs.ignored(f"old:{kind}:{entry.id}", inputs.origin(ref, kind, entry), "old-comment")]
        ours = markup.is_ours(entry.body or "", edited=editor is not None)
        count = 0 if ours else edits.said(kind, entry, editor is not None, before)
        return [] if count is None else [inputs.comment(ref, kind, entry, editor, count)]

    def _checklist_edit(self, ref: str, delivery: Delivery) -> dict[str, str]:
        item, comment = self._inbox.item(ref), delivery.comment or wire.Comment()
        if not (
            item and item.run.selecting and "- [" in (comment.body or "") and markup.is_ours(comment.body or "", True)
        ):
            return {}
        former = (delivery.changes or Changes()).body or Former()
        return history.announce(self._inbox, ref, comment, former.text, wire.login(delivery.sender))

    def _changed(
        self, repo: Repository, topic: wire.Issue | wire.Pull, delivery: Delivery, body: bytes, edits: Edits
    ) -> Iterator[Input]:
        ref, action, changes = repo.ref(topic.number), delivery.action, delivery.changes or Changes()
        sender = wire.actor(delivery.sender)
        if action == "closed" and isinstance(topic, wire.Pull):
            topic.state = "closed"  # Its opening may have been missed, or be yet to come.
            yield from self._proposals(repo, topic, wire.actor(topic.user), edits.description(topic))
        if action == "closed":
            closed = inputs.closed(repo, ref, topic, "webhook", delivery.sender)
            yield Input(f"github:closed:webhook:{ref}:{closed.at}:{closed.merged}", ref, closed)
            return
        if action == "reopened":
            at = wire.seconds(topic.updated_at) or int(time.time())
            yield Input(f"github:reopened:webhook:{ref}:{at}", ref, Reopened(ref, at, sender.id))
        if action in ("deleted", "transferred"):
            yield Input(f"github:gone:{ref}", ref, TicketGone(changes.new_issue.html_url if changes.new_issue else ""))
        item = self._inbox.item(ref)
        if action == "edited" and (held := inputs.ticket_held(item, ref)):
            # The sender vouches only for the part that they changed.
            title = text = None
            if changes.title:
                before = changes.title.text
                title = edits.wording(topic, "title", plain(topic.title), True, before and plain(before))
            if changes.body:
                before = changes.body.text
                text = edits.wording(topic, "body", visible(topic.body or ""), True, before and visible(before))
            # An edit that is undone at once may find us still holding the first words.
            if any(
                part and (part.count or part.text != ours) for part, ours in ((title, held.title), (text, held.body))
            ):
                yield inputs.edited(ref, held, sender, title, text)
        if isinstance(topic, wire.Pull):
            if action == "opened":
                yield from self._proposals(repo, topic, wire.actor(topic.user), edits.description(topic))
            if action == "edited" and changes.body:
                yield from self._proposals(repo, topic, sender, edits.description(topic, True, changes.body.text))
            if item and action not in ("labeled", "unlabeled", "assigned", "unassigned"):
                yield _touched(ref, body)

    def _proposals(self, repo: Repository, pull: wire.Pull, author: Actor, count: int | None) -> Iterator[Input]:
        if count is not None:
            for key, ticket in inputs.proposals(self._repos, self._inbox, repo, pull, count):
                yield inputs.proposed(key, ticket, author, inputs.pull(repo, pull))

    def _checked(self, repo: Repository, delivery: Delivery, body: bytes) -> list[Input]:
        if delivery.context == GATES:
            return []
        run = delivery.check_run or delivery.check_suite or delivery.workflow_run or wire.Run(head_sha=delivery.sha)
        subjects = [f"commit:{run.head_sha}", *(repo.ref(pull.number) for pull in run.pull_requests or () if pull)]
        by_item = {item.ref: subject for subject in reversed(subjects) if (item := self._inbox.item(subject))}
        return [_touched(subject, body) for subject in by_item.values()]


def _touched(subject: str, body: bytes) -> Input:
    return Input(f"github:touched:{subject}:{_fingerprint(body)}", subject, PullTouched())


def _fingerprint(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:20]


def _require_object(body: bytes) -> None:
    try:
        _decode_any(body)
    except (ValueError, RecursionError) as error:
        raise Unreadable("The body is not a JSON object, nor a form with one in `payload`.") from error
