"""What GitHub's webhooks say."""

import hmac
from collections.abc import Iterator
from typing import Literal
from urllib.parse import unquote_to_bytes

import msgspec

from the_loop.core.model.values import Origin
from the_loop.integrations.github import translate, wire
from the_loop.integrations.github.repos import Repositories, Repository
from the_loop.integrations.shared.checks import GATES
from the_loop.integrations.shared.entries import Changed, Checked, Deleted, Kind, News, Removed, Spoken, Unusable
from the_loop.integrations.shared.service import Headers, Unreadable

SIGNATURE = b"x-hub-signature-256"
SPEECH: dict[str, Kind] = {
    "issue_comment": "comment",
    "pull_request_review_comment": "inline",
    "pull_request_review": "review",
}
CHECKS = ("check_run", "check_suite", "workflow_run", "status")
EVENT_TYPES = frozenset({*SPEECH, *CHECKS, "issues", "pull_request", "repository"})
_ACTIONS: dict[str, Literal["opened", "edited", "closed", "reopened", "labelled"]] = {
    **{name: name for name in ("opened", "edited", "closed", "reopened")},
    **dict.fromkeys(("labeled", "unlabeled", "assigned", "unassigned"), "labelled"),
}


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


def is_signed(secret: bytes, headers: Headers, body: bytes) -> bool:
    return hmac.compare_digest(headers[SIGNATURE], b"sha256=" + hmac.digest(secret, body, "sha256").hex().encode())


def news(repos: Repositories, headers: Headers, body: bytes) -> Iterator[News]:
    context, event_type = repos.context, headers.get(b"x-github-event", b"").decode("latin-1")
    if b"x-www-form-urlencoded" in headers.get(b"content-type", b"").lower() and not body.lstrip().startswith(b"{"):
        field = (b"&" + body).partition(b"&payload=")[2].partition(b"&")[0]
        body = unquote_to_bytes(field.replace(b"+", b" "))
    wanted = context.settings().webhooks.gh_webhook.events
    if event_type not in EVENT_TYPES or (wanted and event_type not in wanted):
        return _require_object(body)
    try:
        delivery = _decode(body)
    except (ValueError, RecursionError):
        _require_object(body)
        yield Unusable(Origin("github"))
        return
    named = delivery.repository or wire.RepoId()
    project = context.projects.find(named.full_name, named.id)
    topic = delivery.pull_request if event_type.startswith("pull_request") else delivery.issue
    if event_type == "repository":
        if project:
            project.verified = False
    elif event_type in CHECKS:
        if project and delivery.context != GATES:
            run = delivery.check_run or delivery.check_suite or delivery.workflow_run or wire.Run(head_sha=delivery.sha)
            yield Checked(run.head_sha, [project.pull(pull.number) for pull in run.pull_requests or () if pull])
    elif not (topic and topic.number > 0 and named.full_name):
        yield Unusable(Origin("github"), "malformed-close" if delivery.action == "closed" else "malformed-payload")
    elif not project:
        place, said = f"github:{named.full_name}#{topic.number}", delivery.comment or delivery.review or topic
        where = Origin("github", place, str(said.id), SPEECH.get(event_type, "comment"), url=said.html_url)
        yield Unusable(where, "unconfigured-repository")
    elif event_type in SPEECH:
        yield from _spoken(repos[project], project.issue(topic.number), SPEECH[event_type], delivery)
    else:
        yield from _changed(repos[project], topic, delivery)


def _spoken(repo: Repository, ref: str, kind: Kind, delivery: Delivery) -> Iterator[News]:
    context, action, former = repo.context, delivery.action, (delivery.changes or Changes()).body
    entry = delivery.review if kind == "review" else delivery.comment
    if not (entry and entry.id):
        yield Unusable(Origin("github", ref))
        return
    if action in ("created", "submitted"):
        entry.user = entry.user or delivery.sender
    if isinstance(entry, wire.Review):
        # GitHub sends an edit of nothing along with every review that it publishes.
        if translate.is_draft(entry) or (action == "edited" and not former):
            return
        comment = translate.review(context, ref, entry)
        comment.updated = wire.seconds(entry.updated_at) or int(context.pace.now())
    else:
        comment = translate.comment(context, ref, kind, entry)
    if action == "deleted":
        yield Deleted(comment)
    elif action in ("created", "submitted", "edited", "dismissed"):
        comment.editor = translate.actor(context, delivery.sender) if action == "edited" else None
        yield Spoken(comment, former.text if former else None)


def _changed(repo: Repository, entry: wire.Issue | wire.Pull, delivery: Delivery) -> Iterator[News]:
    action, changes = delivery.action, delivery.changes or Changes()
    if action in ("deleted", "transferred"):
        yield Removed(repo.ref(entry.number), changes.new_issue.html_url if changes.new_issue else "")
        return
    if action == "closed":
        entry.state = "closed"
    yield Changed(
        translate.topic(repo, entry, delivery.sender),
        _ACTIONS.get(action, "other"),
        translate.actor(repo.context, delivery.sender),
        title_edited=changes.title is not None,
        text_edited=changes.body is not None,
        title_before=changes.title.text if changes.title else None,
        text_before=changes.body.text if changes.body else None,
    )


def _require_object(body: bytes) -> None:
    try:
        _decode_any(body)
    except (ValueError, RecursionError) as error:
        raise Unreadable("The body is not a JSON object, nor a form with one in `payload`.") from error
