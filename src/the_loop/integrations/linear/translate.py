"""Linear's objects as entries."""

import re
from collections.abc import Sequence

from the_loop.core.model import refs
from the_loop.core.model.values import Actor
from the_loop.integrations.linear import markers, wire
from the_loop.integrations.linear.text import from_linear
from the_loop.integrations.linear.wire import seconds
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment, Edit, History, Marking, Rename, Topic

REASONS = {"completed": "completed", "canceled": "not_planned", "duplicate": "duplicate"}  # By a closed state's type.
NO_PRIORITY = 5  # Linear's 0, which comes after low.
UNLOGGED_SECONDS = 180  # Linear counts what happens this early as part of the creation.
CREATION_SECONDS = 1  # An issue is made in one write, with its labels and its assignee.
HISTORY_LAG = 30
ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def actor(context: Context, user: wire.User | None) -> Actor:
    """Called as the config calls them. Anyone can choose a name, so one that looks like an id is not used."""
    if not user:
        return context.nobody
    by_id = user.id.lower() in context.authorised_logins() or ID.fullmatch(user.display_name) or not user.display_name
    return context.actor(user.id if by_id else user.display_name, user.id, bool(user.app))


def ref_of(context: Context, identifier: str) -> str:
    """In the config's spelling, though the team's key has changed."""
    key, _, number = identifier.rpartition("-")
    project = context.projects.find(key)
    return refs.issue(project.name if project else refs.project(context.name, key), number)


def topic(context: Context, issue: wire.Issue) -> Topic:
    reason = REASONS.get(issue.state.type, "")
    return Topic(
        ref=ref_of(context, issue.identifier),
        handle=issue.id,
        author=actor(context, issue.creator),
        title=issue.title,
        text=from_linear(issue.description or ""),
        url=issue.url,
        created=seconds(issue.created_at),
        updated=seconds(issue.updated_at),
        marker=markers.marker_in(issue.id),
        open=not reason,
        closed_at=seconds(issue.completed_at or issue.canceled_at) if reason else 0,
        state_reason=reason,
        labels=[label.name for label in issue.labels.nodes],
        assignees=[actor(context, user) for user in (issue.assignee, issue.delegate) if user],
        priority=int(issue.priority) or NO_PRIORITY,
    )


def comment(context: Context, ref: str, said: wire.Comment) -> Comment:
    """`updatedAt` is left unread, since a reaction or a reply moves it too."""
    return Comment(
        ref=ref,
        id=said.id,
        author=actor(context, said.user),
        text=from_linear(said.body),
        url=said.url,
        created=seconds(said.created_at),
        updated=seconds(said.edited_at or said.created_at),
        marker=markers.marker_in(said.id),
    )


def _may_have_changed_unlogged(issue: Topic) -> bool:
    """The history leaves out an issue's first minutes, in which any member can change it."""
    return issue.updated > issue.created + CREATION_SECONDS


def history(context: Context, issue: Topic, changes: Sequence[wire.Change]) -> History:
    """Edits that follow closely share one entry, and of several editors none can vouch for the text."""
    renames = [
        Rename(seconds(one.updated_at), actor(context, one.actor), one.from_title or "", one.to_title)
        for one in changes
        if one.to_title
    ]
    edits = [one for one in changes if one.updated_description]
    if not (last := max(edits, key=lambda one: seconds(one.updated_at), default=None)):
        unknown = Edit(issue.created, context.nobody, None) if _may_have_changed_unlogged(issue) else None
        return History(unknown, renames=renames)
    editors = last.description_updated_by
    editor = last.actor if not editors else editors[0] if len(editors) == 1 else None
    return History(Edit(seconds(last.updated_at), actor(context, editor), None), renames=renames)


def markings(context: Context, issue: wire.Issue, changes: Sequence[wire.Change]) -> list[Marking]:
    """What the history never shows being put on came with the issue, unless the history may yet show it."""
    names, logged = {label.id: label.name for label in issue.labels.nodes}, list[Marking]()
    for one in changes:
        values = [names[id] for id in one.added_label_ids or () if id in names]
        values += [f"@{actor(context, user).id}" for user in (one.to_assignee, one.to_delegate) if user]
        logged += [Marking(one.id, value, actor(context, one.actor), seconds(one.created_at)) for value in values]
    now = topic(context, issue)
    if now.updated > now.created + UNLOGGED_SECONDS and context.pace.now() < now.updated + HISTORY_LAG:
        return logged
    present = {*now.labels, *(f"@{one.id}" for one in now.assignees)} - {mark.value for mark in logged}
    guessed = _may_have_changed_unlogged(now)
    return [*(Marking("opened", value, now.author, now.created, guessed) for value in sorted(present)), *logged]
