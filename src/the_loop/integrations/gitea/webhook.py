"""Gitea's deliveries as news. They look like GitHub's, and mean other things."""

import hmac
from collections.abc import Iterator
from urllib.parse import parse_qs

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.values import Actor, Origin
from the_loop.integrations.gitea import translate, wire
from the_loop.integrations.gitea.checks import Checks
from the_loop.integrations.gitea.editors import Editors
from the_loop.integrations.gitea.hidden import as_shown
from the_loop.integrations.shared import entries, markup
from the_loop.integrations.shared.checks import GATES
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import News
from the_loop.integrations.shared.service import Headers, Unreadable

SIGNATURES = (b"x-gitea-signature", b"x-forgejo-signature")
ATTACHING_SECONDS = 1
_EVENT = (b"x-gitea-event", b"x-forgejo-event")
_REVIEWS = ("pull_request_approved", "pull_request_rejected", "pull_request_comment")
_READ = ("issues", "pull_request", "issue_comment", "status", "workflow_job", *_REVIEWS)


class Former(Struct):
    text: str = field(name="from", default="")


class Changes(Struct):
    title: Former | None = None
    body: Former | None = None


class Delivery(Struct):
    action: str = ""
    repository: wire.Repo = field(default_factory=wire.Repo)
    sender: wire.User | None = None
    changes: Changes | None = None
    issue: wire.Issue | None = None
    pull_request: wire.Pull | None = None
    comment: wire.Comment | None = None
    workflow_job: wire.Job | None = None
    sha: str = ""
    context: str = ""


def is_signed(secret: bytes, headers: Headers, body: bytes) -> bool:
    return hmac.compare_digest(_header(headers, SIGNATURES), hmac.new(secret, body, "sha256").hexdigest().encode())


def read(context: Context, editors: Editors, checks: Checks, headers: Headers, body: bytes) -> Iterator[News]:
    if (event := _header(headers, _EVENT).decode("latin-1")) not in _READ:
        return
    if not body.lstrip().startswith(b"{"):
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    try:
        delivery = msgspec.json.decode(body, type=Delivery)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"The body is not one of Gitea's deliveries ({error}).") from error
    named, subject = delivery.repository, delivery.issue or delivery.pull_request
    if not (project := context.projects.find(named.full_name, named.id)):
        place = refs.issue(refs.project(context.name, named.full_name), subject.number) if subject else ""
        url = (delivery.comment or subject or wire.Written()).html_url
        yield entries.Unusable(Origin(context.name, place, url=url), "unconfigured-repository")
    elif event == "status":
        yield from [entries.Checked(delivery.sha)] if delivery.context != GATES else []
    elif event == "workflow_job":
        checks.hear_of(project, delivery.workflow_job or wire.Job())
    elif not (subject and subject.number > 0) or (event == "issue_comment" and not delivery.comment):
        yield entries.Unusable(Origin(context.name))
    elif event in _REVIEWS:  # It comes without its id, its commit and its inline comments.
        yield entries.Nudge(project.pull(subject.number))
    elif event == "issue_comment":
        yield from _spoken(context, editors, translate.topic(context, project, subject), delivery)
    else:
        yield _changed(context, translate.topic(context, project, subject), delivery)


def _spoken(context: Context, editors: Editors, topic: entries.Topic, delivery: Delivery) -> Iterator[News]:
    """On a pull request, an inline reply and a review's text look just like a comment, so the API is asked."""
    comment = translate.comment(context, topic.ref, delivery.comment or wire.Comment())
    before = delivery.changes.body.text if delivery.changes and delivery.changes.body else None
    if delivery.action == "deleted":
        yield entries.Deleted(comment)
        return
    if delivery.action == "edited":
        if delivery.comment and before == delivery.comment.body:
            yield from _attached(comment, delivery.comment, translate.actor(context, delivery.sender))
            return
        comment.editor = translate.actor(context, delivery.sender)
        editors.hear(comment, comment.editor)
    is_plain = not topic.is_pull or markup.is_ours(comment.text, edited=bool(comment.editor))
    yield entries.Spoken(comment, before) if is_plain else entries.Nudge(topic.ref)


def _attached(comment: entries.Comment, entry: wire.Comment, by: Actor) -> Iterator[News]:
    """A new file is a message of its own, since attaching it vouches for nothing that the text says."""
    for asset, file in zip(entry.assets or (), comment.files, strict=True):
        if (at := wire.seconds(asset.created_at)) >= comment.updated - ATTACHING_SECONDS:
            own = replace(comment, id=f"file-{asset.id}", author=by, text="", files=[file], created=at, updated=at)
            yield entries.Spoken(own)


def _changed(context: Context, topic: entries.Topic, delivery: Delivery) -> News:
    sender, changes = translate.actor(context, delivery.sender), delivery.changes or Changes()
    match delivery.action:
        case "deleted":
            return entries.Removed(topic.ref)
        case "closed":
            topic.closed_by = topic.closed_by or sender.id
            return entries.Changed(topic, "closed", sender)
        case "opened" | "reopened" as action:
            return entries.Changed(topic, action, sender)
        case "edited":
            before = as_shown(changes.body.text) if changes.body else topic.text
            title = changes.title.text if changes.title else None
            return entries.Changed(topic, "edited", sender, title is not None, before != topic.text, title, before)
        case "label_updated" | "label_cleared" | "assigned" | "unassigned":
            return entries.Changed(topic, "labelled", sender)
    return entries.Changed(topic, "other", sender)


def _header(headers: Headers, names: tuple[bytes, ...]) -> bytes:
    return next((headers[name] for name in names if name in headers), b"")
