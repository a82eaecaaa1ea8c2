"""A team's changed issues and comments, in one request while nothing happens."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from the_loop.integrations.linear import translate, wire
from the_loop.integrations.linear.api import Api
from the_loop.integrations.shared.entries import Comment, Cursor, Page, Topic
from the_loop.integrations.shared.projects import Project

# A listing costs points by the size that is asked for, even when it is empty.
_ISSUES = f"issues(filter: $issues, first: 25, after: $after) {{ nodes {wire.ISSUE} {wire.PAGING} }}"
_COMMENTS = f"comments(filter: $comments, first: 50, after: $after) {{ nodes {wire.COMMENT} {wire.PAGING} }}"
_BOTH = f"query($issues: IssueFilter, $comments: CommentFilter, $after: String) {{ {_ISSUES} {_COMMENTS} }}"
_MORE_ISSUES = f"query($issues: IssueFilter, $after: String) {{ {_ISSUES} }}"
_MORE_COMMENTS = f"query($comments: CommentFilter, $after: String) {{ {_COMMENTS} }}"


async def changes(api: Api, project: Project, cursor: Cursor) -> AsyncIterator[Page]:
    context, etag = api.context, cursor.settled(api.pace.now())
    api.pace.stretch = max(len(context.projects.configured()), 1)  # All teams share one quota.
    since = datetime.fromtimestamp(max(cursor.floor, 0), UTC).isoformat(timespec="milliseconds")
    team, lately = {"team": {"id": {"eq": project.identity.id}}}, {"updatedAt": {"gte": since.replace("+00:00", "Z")}}
    filters = {"issues": team | lately, "comments": {"issue": team, **lately}}
    first = await api.ask(_BOTH, **filters)

    issues = api.shaped(first["issues"], wire.Listing[wire.Issue])
    while True:
        if any(not issue.identifier.startswith(f"{project.path}-") for issue in issues.nodes):
            await api.identify(project)  # Its key has changed.
        topics: list[Comment | Topic] = [translate.topic(context, one) for one in issues.nodes if not one.trashed]
        yield Page(topics, etag)
        if not issues.page_info.has_next_page:
            break
        more = await api.ask(_MORE_ISSUES, issues=filters["issues"], after=issues.page_info.end_cursor)
        issues = api.shaped(more["issues"], wire.Listing[wire.Issue])

    comments = api.shaped(first["comments"], wire.Listing[wire.Comment])
    while True:
        said = [(one, one.issue.identifier) for one in comments.nodes if one.issue]
        if any(not key.startswith(f"{project.path}-") for _, key in said):
            await api.identify(project)
        yield Page([translate.comment(context, translate.ref_of(context, key), one) for one, key in said], etag)
        if not comments.page_info.has_next_page:
            break
        more = await api.ask(_MORE_COMMENTS, comments=filters["comments"], after=comments.page_info.end_cursor)
        comments = api.shaped(more["comments"], wire.Listing[wire.Comment])
