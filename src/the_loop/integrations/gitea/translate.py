"""Gitea's objects as ours. Polls and webhooks both come through here."""

import re

from the_loop.core.model.background import Attachment
from the_loop.core.model.values import Actor, Pull
from the_loop.core.text.visible import plain
from the_loop.integrations.gitea import wire
from the_loop.integrations.gitea.hidden import as_shown
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.backlog import reason_by_labels
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment, Marking, Topic
from the_loop.integrations.shared.projects import Project

_DRAFT = re.compile(r"\A(?:\s*(?:WIP:|\[WIP\]))+\s*", re.IGNORECASE)
_ACTIONS_USER = -2


def undrafted(title: str) -> str:
    """A draft is nothing but a title that begins in a certain way."""
    return _DRAFT.sub("", title) or title


def titled(title: str, draft: bool) -> str:
    return f"{'WIP: ' * draft}{undrafted(title)}"


def actor(context: Context, user: wire.User | None) -> Actor:
    """Of bots, the API marks only its own."""
    return context.actor(user.login, user.id, bot=user.id == _ACTIONS_USER) if user else context.nobody


def author(context: Context, entry: wire.Written) -> Actor:
    return context.actor(f"{entry.original_author} (imported)") if entry.original_author else actor(context, entry.user)


def comment(context: Context, ref: str, entry: wire.Written) -> Comment:
    """Comments, inline comments and the texts of reviews are numbered together, in order."""
    return Comment(
        ref=ref,
        id=str(entry.id),
        order=entry.id,
        author=author(context, entry),
        text=entry.body if markup.is_ours(entry.body, edited=True) else as_shown(entry.body),
        url=entry.html_url,
        created=wire.seconds(entry.created_at),
        updated=wire.seconds(entry.updated_at, entry.created_at),
        files=_files(context, entry),
    )


def _files(context: Context, entry: wire.Written) -> list[Attachment]:
    return [Attachment(f"{context.url}/attachments/{one.uuid}", one.name) for one in entry.assets or ()]


def topic(context: Context, project: Project, entry: wire.Issue | wire.Pull) -> Topic:
    is_pull = isinstance(entry, wire.Pull) or entry.pull_request is not None
    labels = [label.name for label in entry.labels or ()]
    return Topic(
        ref=project.issue(entry.number),
        author=author(context, entry),
        title=undrafted(entry.title) if is_pull else entry.title,
        text=as_shown(entry.body),
        url=entry.html_url,
        created=wire.seconds(entry.created_at),
        updated=wire.seconds(entry.updated_at),
        open=entry.state == "open",
        state_reason="" if is_pull or entry.state == "open" else reason_by_labels(labels),
        closed_at=wire.seconds(entry.closed_at),
        closed_by=actor(context, entry.merged_by).id if isinstance(entry, wire.Pull) else "",
        labels=labels,
        assignees=[actor(context, user) for user in entry.assignees or ()],
        files=_files(context, entry),
        is_pull=is_pull,
        pull=_pull(context, project, entry) if isinstance(entry, wire.Pull) else None,
    )


def marking(context: Context, entry: wire.TimelineEntry) -> Marking | None:
    if entry.type == "label" and entry.label and entry.body == "1":
        value = entry.label.name
    elif entry.type == "assignees" and entry.assignee and not entry.removed_assignee:
        value = f"@{entry.assignee.login}"
    else:
        return None
    return Marking(str(entry.id), value, author(context, entry), wire.seconds(entry.created_at))


def landed_note(pull: wire.Pull) -> str:
    """Holds the commit of a merge that Gitea made and never recorded."""
    return f"landed/{pull.id}/{pull.head.sha}"


def _pull(context: Context, project: Project, entry: wire.Pull) -> Pull:
    draft, head = entry.draft or undrafted(entry.title) != entry.title, entry.head
    landed = entry.state != "open" and not entry.merged and context.recall(landed_note(entry))
    return Pull(
        ref=project.pull(entry.number),
        url=entry.html_url,
        branch=head.label,
        head=head.sha,
        base=entry.base.ref,
        base_commit=entry.base.sha,
        title=plain(undrafted(entry.title)),
        author=author(context, entry).id,
        state="merged" if entry.merged or landed else "open" if entry.state == "open" else "closed",
        draft=draft,
        fork=head.repo_id != entry.base.repo_id or not head.label,  # One pushed to `refs/for/` has no branch.
        mergeable="blocked" if draft else "clean" if entry.mergeable else "unknown",
    )
