"""GitLab's deliveries as news. Few say enough to be believed, so most only set off a poll."""

import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Struct, field

from the_loop.core.model import refs
from the_loop.core.model.values import Origin
from the_loop.integrations.gitlab import translate, wire
from the_loop.integrations.gitlab.feeds import Feeds
from the_loop.integrations.shared import entries
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import News
from the_loop.integrations.shared.service import Headers, Unreadable

TOKEN, SIGNATURE = SIGNATURES = (b"x-gitlab-token", b"webhook-signature")
TOLERANCE_SECONDS = 300
_KEY_PREFIX = b"whsec_"
_READ = ("note", "issue", "work_item", "merge_request", "pipeline")


class Kind(Struct):
    object_kind: str = ""


class Subject(wire.Wire):
    iid: int | None = None
    action: str | None = None
    url: str = ""
    sha: str = ""
    note: str = ""
    type: str | None = None
    system: bool = False
    author_id: int | None = None
    created_at: str | None = None
    updated_at: str | None = None


class Parent(Struct):
    iid: int = 0


class Delivery(Kind):
    user: wire.User | None = None
    project: wire.Project = field(default_factory=wire.Project)
    object_attributes: Subject = field(default_factory=Subject)
    issue: Parent | None = None
    merge_request: Parent | None = None


def is_signed(secret: bytes, headers: Headers, body: bytes, now: float) -> bool:
    """With a signing token as the secret, only a signature will do. Any other secret comes as it is."""
    if not secret.startswith(_KEY_PREFIX):
        return hmac.compare_digest(headers.get(TOKEN, b""), secret)
    with suppress(ValueError, OverflowError):
        key, sent = base64.b64decode(secret.removeprefix(_KEY_PREFIX)), headers.get(b"webhook-timestamp", b"")
        signed = b".".join([headers.get(b"webhook-id", b""), sent, body])
        expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
        matches = any(hmac.compare_digest(one, expected) for one in headers.get(SIGNATURE, b"").split())
        return bool(key) and matches and abs(now - int(sent)) <= TOLERANCE_SECONDS
    return False


def read(context: Context, feeds: Feeds, body: bytes) -> Iterator[News]:
    try:
        if (kind := msgspec.json.decode(body, type=Kind).object_kind) not in _READ:
            return
        delivery = msgspec.json.decode(body, type=Delivery)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"The body is not one of GitLab's deliveries ({error}).") from error
    named, subject, parent = delivery.project, delivery.object_attributes, delivery.merge_request or delivery.issue
    project = context.projects.find(named.path_with_namespace, named.id)
    number = (parent.iid if parent else 0) if kind in ("note", "pipeline") else subject.iid or 0
    make = refs.pull if kind == "merge_request" or delivery.merge_request else refs.issue
    name = project.name if project else refs.project(context.name, named.path_with_namespace)
    ref = make(name, number) if number > 0 else ""
    if not project:
        yield entries.Unusable(Origin(context.name, ref, url=subject.url), "unconfigured-repository")
    elif kind == "pipeline":
        yield entries.Checked(subject.sha, [ref] if ref else [])
    elif not ref:
        yield from [] if kind == "note" else [entries.Unusable(Origin(context.name))]  # A note may be on a commit.
    elif kind == "note" and (note := _new_note(subject, delivery.user)):
        yield entries.Spoken(translate.comment(context, ref, subject.url.partition("#")[0], note))
    else:
        if kind == "note":
            feeds.hear_of_edit(project, ref)
        yield entries.Nudge(ref)


def _new_note(subject: Subject, user: wire.User | None) -> wire.Note | None:
    """An edit comes with the note's author as its `user`, whoever made it. A note on a line may be part of a review."""
    is_new = subject.action in (None, "create") and subject.created_at == subject.updated_at
    if is_new and not subject.system and subject.type != "DiffNote" and user and user.id == subject.author_id:
        with suppress(ValueError):
            at = datetime.fromisoformat((subject.created_at or "").replace(" UTC", "Z"))
            return wire.Note(subject.id, user, created_at=at, updated_at=at, body=subject.note, type=subject.type)
    return None
