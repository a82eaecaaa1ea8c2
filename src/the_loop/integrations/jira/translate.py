"""Jira's objects as entries."""

from collections.abc import Iterator, Sequence
from typing import Any

from the_loop.core.model import refs
from the_loop.core.model.settings import Jira
from the_loop.core.model.values import Actor
from the_loop.integrations.jira import wire
from the_loop.integrations.jira.from_adf import markdown
from the_loop.integrations.jira.wire import seconds
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment, Edit, History, Marking, Rename, Topic

PROPERTY = "the-loop"  # Holds our marker, on a comment or an issue.
PRIORITIES = {"highest": 1, "high": 2, "medium": 3, "low": 4, "lowest": 5}


def settings(context: Context) -> Jira:
    return context.settings().jira or Jira(url="")


def same(one: str, other: str) -> bool:
    return one.strip().casefold().replace("’", "'") == other.strip().casefold().replace("’", "'")


def is_cancelled(context: Context, name: str) -> bool:
    """Jira files a cancelled issue under done, and only the site's own names tell them apart."""
    return any(same(name, one) for one in settings(context).cancelled)


def actor(context: Context, user: wire.User | None) -> Actor:
    return context.actor(user.account_id, bot=user.account_type == "app") if user else context.nobody


def ref_of(context: Context, key: str) -> str:
    """In the config's spelling, though the project's key has changed."""
    path, _, number = key.rpartition("-")
    project = context.projects.find(path)
    return refs.issue(project.name if project else refs.project(context.name, path), number)


def blockers(context: Context, issue: wire.Issue) -> list[str]:
    links = (link for link in issue.fields.issuelinks or () if same(link.type.name, "Blocks"))
    return [ref_of(context, link.inward_issue.key) for link in links if link.inward_issue]


def topic(context: Context, site: str, issue: wire.Issue, priority: int) -> Topic:
    fields = issue.fields
    closed = fields.status.status_category.key == "done"
    names = fields.status.name, fields.resolution.name if fields.resolution else ""
    reason = "completed"
    if cancelled := [name for name in names if is_cancelled(context, name)]:
        reason = "duplicate" if any(same(name, "Duplicate") for name in cancelled) else "not_planned"
    return Topic(
        ref=ref_of(context, issue.key),
        author=actor(context, fields.creator),
        title=fields.summary,
        text=markdown(fields.description),
        url=f"{site}/browse/{issue.key}",
        created=seconds(fields.created),
        updated=seconds(fields.updated),
        marker=_marker((issue.properties or {}).get(PROPERTY)),
        open=not closed,
        closed_at=seconds(fields.statuscategorychangedate) if closed else 0,
        state_reason=reason if closed else "",
        labels=fields.labels or (),
        assignees=[actor(context, fields.assignee)] if fields.assignee else (),
        priority=priority,
        blocker_count=len(blockers(context, issue)),
    )


def comment(context: Context, ref: str, page: str, said: wire.Comment) -> Comment:
    created, updated = seconds(said.created), seconds(said.updated or said.created)
    return Comment(
        ref=ref,
        id=said.id,
        order=int(said.id) if said.id.isdecimal() else 0,
        author=actor(context, said.author),
        editor=actor(context, said.update_author) if updated != created else None,
        text=markdown(said.body),
        url=f"{page}?focusedCommentId={said.id}",
        created=created,
        updated=updated,
        marker=next((_marker(one.value) for one in said.properties or () if one.key == PROPERTY), ""),
    )


def _marker(value: Any) -> str:
    return str(value.get("marker", "")) if isinstance(value, dict) else ""


class Changelog:
    """What was done to one issue, oldest first."""

    def __init__(self, context: Context, entries: Sequence[wire.Changes]) -> None:
        self._context, self._entries = context, sorted(entries, key=lambda entry: seconds(entry.created))

    def history(self) -> History:
        """The log has a description in wiki markup, so its versions are left untold."""
        edits = [Edit(at, by, None) for _, at, by, _ in self._of("description")]
        renames = [Rename(at, by, one.from_string or "", one.to_string or "") for _, at, by, one in self._of("summary")]
        return History(edits[-1] if edits else None, renames=renames)

    def markings(self, topic: Topic) -> list[Marking]:
        """What the log never shows being put on came with the issue."""
        logged = [Marking(id, f"@{one.to}", by, at) for id, at, by, one in self._of("assignee") if one.to]
        for id, at, by, one in self._of("labels"):
            added = set((one.to_string or "").split()) - set((one.from_string or "").split())
            logged += [Marking(id, label, by, at) for label in sorted(added)]
        present = {*topic.labels, *(f"@{one.id}" for one in topic.assignees)} - {mark.value for mark in logged}
        opening = [Marking("opened", value, topic.author, topic.created) for value in sorted(present)]
        return [*opening, *sorted(logged, key=lambda mark: mark.at)]

    def last_move(self) -> tuple[float, str] | None:
        return next(((at, by.id) for _, at, by, _ in reversed(list(self._of("status")))), None)

    def _of(self, field: str) -> Iterator[tuple[str, float, Actor, wire.Change]]:
        for entry in self._entries:
            for change in entry.items:
                if change.field == field:
                    yield entry.id, seconds(entry.created), actor(self._context, entry.author), change
