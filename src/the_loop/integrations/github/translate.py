"""GitHub's objects as the entries that every service has."""

from the_loop.core.model.events import Verdict
from the_loop.core.model.values import Actor, Inline, Mergeable, Pull, Side
from the_loop.core.text.visible import plain
from the_loop.integrations.github import wire
from the_loop.integrations.github.repos import Repository
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment, Kind, Topic

_VERDICTS: dict[str, Verdict] = {name: name for name in ("approved", "changes_requested", "dismissed")}
_SIDES: dict[str | None, Side] = {"LEFT": "old", "RIGHT": "new"}
_MERGEABLE: dict[str | None, Mergeable] = {
    "dirty": "conflicts",
    "behind": "behind",
    "blocked": "blocked",
    "draft": "blocked",
}


def actor(context: Context, user: wire.User | None) -> Actor:
    if not user:
        return context.nobody
    # Copilot's coding agent shares the login `Copilot` with its reviewer, and allowing one is not allowing the other.
    login = "copilot-swe-agent[bot]" if (user.html_url or "").endswith("/apps/copilot-swe-agent") else user.login
    return context.actor(login, user.id, user.type == "Bot" or login.endswith("[bot]") or login == "Copilot")


def comment(context: Context, ref: str, kind: Kind, entry: wire.Comment) -> Comment:
    inline = kind == "inline"
    return Comment(
        ref=ref,
        id=str(entry.id),
        kind=kind,
        author=actor(context, entry.user),
        text=entry.body or "",
        url=entry.html_url,
        created=entry.created,
        updated=entry.updated,
        handle=entry.node_id,
        order=entry.id,
        thread=str(entry.in_reply_to_id or entry.id) if inline else "",
        inline=_lines(entry) if inline else None,
        review=str(entry.pull_request_review_id or ""),
    )


def _lines(entry: wire.Comment) -> Inline:
    if entry.subject_type == "file":
        return Inline(entry.path, None, "")
    first, last = (entry.start_line, entry.line) if entry.line else (entry.original_start_line, entry.original_line)
    side, first_side = _SIDES.get(entry.side, ""), _SIDES.get(entry.start_side, "")
    return Inline(entry.path, last, entry.diff_hunk, first, side, side and first_side, bool(last and not entry.line))


def is_draft(entry: wire.Review) -> bool:
    return entry.state.lower() == "pending"


def review(context: Context, ref: str, entry: wire.Review) -> Comment:
    submitted = wire.seconds(entry.submitted_at)
    return Comment(
        ref=ref,
        id=str(entry.id),
        kind="review",
        author=actor(context, entry.user),
        text=entry.body or "",
        url=entry.html_url,
        created=submitted,
        updated=submitted,
        handle=entry.node_id,
        order=entry.id,
        verdict=_VERDICTS.get(entry.state.lower(), ""),
        commit=entry.commit_id or "",
    )


def topic(repo: Repository, entry: wire.Issue | wire.Pull, closer: wire.User | None = None) -> Topic:
    found = Topic(
        ref=repo.ref(entry.number),
        author=actor(repo.context, entry.user),
        title=entry.title,
        text=entry.body or "",
        url=entry.html_url,
        created=entry.created,
        updated=entry.updated,
        handle=entry.node_id,
        open=entry.state == "open",
        closed_at=wire.seconds(entry.closed_at),
    )
    if isinstance(entry, wire.Pull):
        found.is_pull, found.pull, closer = True, _pull(repo, entry, found), entry.merged_by or closer
        found.has_unpassed_check = entry.mergeable_state == "unstable"
    else:
        found.is_pull, found.state_reason = entry.pull_request is not None, entry.state_reason or ""
        closer = closer or entry.closed_by
        found.labels = [label if isinstance(label, str) else label.name for label in entry.labels]
        found.assignees = [actor(repo.context, user) for user in entry.assignees or ()]
        summary = entry.issue_dependencies_summary
        found.blocker_count = summary.total_blocked_by if summary else None
    found.closed_by = actor(repo.context, closer).id
    return found


def _pull(repo: Repository, entry: wire.Pull, found: Topic) -> Pull:
    head, base = entry.head or wire.End(), entry.base or wire.End()
    home = base.repo.full_name if base.repo else repo.project.path
    # A deleted fork leaves no repository on the head.
    same = head.repo.full_name.lower() == home.lower() if head.repo else not base.repo
    known: Mergeable = "unknown" if entry.mergeable is None else "clean" if entry.mergeable else "conflicts"
    return Pull(
        ref=found.ref,
        url=entry.html_url,
        branch=head.ref,
        head=head.sha,
        base=base.ref,
        base_commit=base.sha,
        title=plain(entry.title),
        author=found.author.id,
        state="merged" if entry.merged or entry.merged_at else "open" if found.open else "closed",
        draft=entry.draft,
        fork=not same,
        mergeable=_MERGEABLE.get(entry.mergeable_state, known),
    )
