"""GitLab's objects as ours. Polls and webhooks both come through here."""

import re

from the_loop.core.model.values import Actor, Inline, Mergeable, Pull, Side
from the_loop.core.text.visible import plain
from the_loop.integrations.gitlab import wire
from the_loop.integrations.gitlab.markdown import as_written
from the_loop.integrations.shared.backlog import reason_by_labels
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment, Topic
from the_loop.integrations.shared.projects import Project

SAVING_SECONDS = 0.01  # A new note's two times can differ by this much.
UNSETTLED = ("checking", "unchecked", "preparing", "approvals_syncing", "cannot_be_merged_recheck")

_DRAFT = re.compile(r"\A(?:\s*(?:Draft:|\[Draft\]|\(Draft\)))+\s*", re.IGNORECASE)
_BOT = re.compile(r"(?:project|group)_\d+_bot(?:_?[0-9a-f]+)?|service_account_\w+")
_SUGGESTION = re.compile(r"^ {0,3}(?:```+|~~~+)suggestion:-(\d{1,6})\+(\d{1,6})(?!\S)", re.MULTILINE)
_MERGEABLE: dict[str, Mergeable] = {
    "mergeable": "clean",
    "can_be_merged": "clean",
    "conflict": "conflicts",
    "need_rebase": "behind",
}


def undrafted(title: str) -> str:
    return _DRAFT.sub("", title) or title


def titled(title: str, draft: bool) -> str:
    return f"{'Draft: ' * draft}{undrafted(title)}"


def actor(context: Context, user: wire.User | None) -> Actor:
    """Only its name tells a token's own account from a person's."""
    return context.actor(user.username, user.id, bool(_BOT.fullmatch(user.username))) if user else context.nobody


def author(context: Context, entry: wire.Written) -> Actor:
    """What an import brings may be put down to whoever ran it."""
    found = actor(context, entry.author)
    return context.actor(f"{found.id} (imported)") if entry.imported else found


def comment(context: Context, ref: str, page: str, note: wire.Note) -> Comment:
    """`page` is the address of what it is on. Its own id stands for its thread, which most listings leave out."""
    created, at = wire.seconds(note.created_at), note.position or wire.Position()
    later = note.updated_at.timestamp() if note.updated_at else 0
    is_touched = note.created_at is not None and later - note.created_at.timestamp() > SAVING_SECONDS
    is_inline = note.type in ("DiffNote", "LegacyDiffNote")
    return Comment(
        ref=ref,
        id=str(note.id),
        order=note.id,
        kind="inline" if is_inline else "comment",
        thread=str(note.id) if note.type else "",
        inline=_lines(at, note.body or "") if is_inline else None,
        resolved=bool(note.resolved),
        author=author(context, note),
        text=as_written(note.body or ""),
        url=f"{page}#note_{note.id}",
        created=created,
        updated=later if is_touched else created,
    )


def _lines(at: wire.Position, text: str) -> Inline:
    """A suggestion says itself how many lines it replaces, above and below the one that it is on."""
    path, (last, side) = at.new_path or at.old_path or "", _line(at)
    if last and len(spans := set(_SUGGESTION.findall(text))) == 1:
        above, below = map(int, spans.pop())
        return Inline(path, last + below, "", max(1, last - above), side)
    start = at.line_range.start if at.line_range else None
    if start and side == "old" and start.type != "new":
        return Inline(path, last, "", start.old_line, side)
    first, first_side = _line(start) if start else (None, side)
    return Inline(path, last, "", first, side, side and first_side)


def _line(line: wire.Line) -> tuple[int | None, Side]:
    if line.new_line and line.type != "old":
        return line.new_line, "new"
    return line.old_line, "old" if line.old_line else ""


def topic(context: Context, project: Project, entry: wire.Issue | wire.MergeRequest) -> Topic:
    found = Topic(
        ref=project.issue(entry.iid),
        author=author(context, entry),
        title=entry.title,
        text=as_written(entry.description or ""),
        url=entry.web_url,
        created=wire.seconds(entry.created_at),
        updated=wire.seconds(entry.updated_at),
        open=entry.state not in ("closed", "merged"),
        closed_at=wire.seconds(entry.closed_at),
        closed_by=actor(context, entry.closed_by).id,
        labels=entry.labels,
        assignees=[actor(context, user) for user in entry.assignees or ()],
    )
    if isinstance(entry, wire.Issue):
        found.state_reason = "" if found.open else _reason(entry)
        return found
    found.ref, found.title, found.is_pull = project.pull(entry.iid), undrafted(entry.title), True
    if entry.state == "merged":
        found.closed_at = wire.seconds(entry.merged_at, entry.updated_at)
        found.closed_by = actor(context, entry.merged_by or entry.merge_user).id
    found.pull = Pull(
        ref=found.ref,
        url=entry.web_url,
        branch=entry.source_branch,
        head=entry.sha or "",
        base=entry.target_branch,
        base_commit=(entry.diff_refs and entry.diff_refs.start_sha) or "",
        title=plain(found.title),
        author=found.author.id,
        state="open" if found.open else "merged" if entry.state == "merged" else "closed",
        draft=entry.draft or found.title != entry.title,
        fork=entry.source_project_id != entry.target_project_id,
        mergeable=_mergeable(entry),
    )
    return found


def _reason(entry: wire.Issue) -> str:
    """GitLab keeps none. But an issue that goes on elsewhere, or is labelled as declined, was not done."""
    if entry.moved_to_id or (entry.links and entry.links.closed_as_duplicate_of):
        return "duplicate"
    return reason_by_labels(entry.labels)


def _mergeable(entry: wire.MergeRequest) -> Mergeable:
    """The status names only the first obstacle, and a conflict may be behind another."""
    status = entry.detailed_merge_status or entry.merge_status
    if status in UNSETTLED or entry.merge_status in UNSETTLED or not status:
        return "unknown"
    return "conflicts" if entry.has_conflicts else _MERGEABLE.get(status, "blocked")
