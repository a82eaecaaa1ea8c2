"""Merging exactly one commit. Gitea's rules hold for administrators too, since `force_merge` is never sent."""

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import Merge
from the_loop.core.model.events import MergeAnswered
from the_loop.integrations.gitea import merge_message, translate, wire
from the_loop.integrations.gitea.api import PAGE, Api
from the_loop.integrations.gitea.pulls import Pulls
from the_loop.integrations.shared.closing import TicketLink
from the_loop.integrations.shared.merging import Seems, closes_early, explain
from the_loop.integrations.shared.service import Forge

REFUSALS = (403, 404, 405, 409, 422, 423, 500)
BLOCKED = "Gitea will not merge it while it depends on {blockers}."
CHECKING = "Gitea is still checking it for conflicts."
FAILS = "Gitea answers the merge with an error of its own. Its log says why."
UNRECORDED = "**Merged as {commit}.** Gitea was interrupted before it recorded that, so the-loop closed this."
METHOD_REFUSED = "The repository does not allow that way of merging. Allow it there, or change `mergeMethod`."
NEEDS_REVIEWS = "Its base branch needs approving reviews, and a comment is not one. Approve it under Files Changed."
CLOSING_COMMENT = "This comment would close {ticket} before the later pull requests are merged, so reword it: {url}"

# Only the message tells one refusal from another.
_MEANINGS: dict[str, Seems] = {"try again later": "wait", "out of date": "wait", "behind the base": "behind"}


async def merge(forge: Forge, api: Api, pulls: Pulls, request: Merge, link: TicketLink) -> MergeAnswered:
    project = api.context.projects.of(request.ref)
    repo, (entry, topic) = await api.identify(project), await pulls.read(request.ref)
    style = _style(repo, request.method)
    if not topic.open or entry.head.sha != request.branch.head:
        return await explain(forge, request, "It is closed." if entry.head.sha == request.branch.head else "")
    if request.base and entry.base.sha != request.base:
        return MergeAnswered(request.ref, "base-moved")
    if not style:
        return MergeAnswered(request.ref, "refused", METHOD_REFUSED)
    if style == "fast-forward-only" and entry.merge_base != entry.base.sha:
        return await explain(forge, request, "", "behind")
    if refusal := await _closes_early(forge, request, link, style):
        return refusal
    commits = await pulls.commits(request.ref) if style == "squash" else []
    template = await merge_message.template(api, project, style)
    title, body = merge_message.written(request, link, repo, entry, commits, template)
    if request.in_base and (commit := await _unrecorded_merge(api, request, entry, title)):
        return await _record(api, request, entry, commit)
    wanted = {
        "Do": style,
        "head_commit_id": request.branch.head,
        "MergeTitleField": title,
        "MergeMessageField": body,
        "delete_branch_after_merge": repo.default_delete_branch_after_merge,
    }
    reply = await api.call(project, "POST", f"/pulls/{entry.number}/merge", wanted, REFUSALS)
    if reply.ok:
        return MergeAnswered(request.ref, "merged")
    if reply.status == 500:
        return await explain(forge, request, *await _behind_error(api, request.ref))
    words = NEEDS_REVIEWS if "enough approvals" in reply.message else reply.message
    otherwise: Seems = "conflicts" if reply.status == 409 else "refused"
    seems = next((meaning for phrase, meaning in _MEANINGS.items() if phrase in words.lower()), otherwise)
    if "try again later" in words.lower():  # As after every move of the base.
        return replace(await explain(forge, request, CHECKING, seems), briefly=True)
    return await explain(forge, request, words, seems)


async def _unrecorded_merge(api: Api, request: Merge, pull: wire.Pull, title: str) -> str:
    """Gitea moves the base first. If it or the request dies then, the pull request stays open and can merge again."""
    path = f"/commits?sha={request.base}&limit={PAGE}&stat=false&verification=false&files=false"
    reply = await api.call(api.context.projects.of(request.ref), "GET", path, allow=(404,))
    commits = reply.read(list[wire.Commit]) if reply.ok else []
    subjects = ((one.sha, one.commit.message.partition("\n")[0]) for one in commits)
    return next((sha for sha, line in subjects if line == title or line.endswith(f"(#{pull.number})")), "")


async def _record(api: Api, request: Merge, pull: wire.Pull, commit: str) -> MergeAnswered:
    """Few repositories let a merge be marked by hand. In the others it is closed, and we remember it as merged."""
    project, path = api.context.projects.of(request.ref), f"/pulls/{pull.number}"
    marked = {"Do": "manually-merged", "MergeCommitID": commit}
    if not (await api.call(project, "POST", f"{path}/merge", marked, REFUSALS)).ok:
        await api.context.remember(translate.landed_note(pull), commit)
        notice = UNRECORDED.format(commit=commit)
        body = pull.body if notice in pull.body else f"{notice}\n\n{pull.body}"
        await api.call(project, "PATCH", path, {"state": "closed", "body": body})
    return MergeAnswered(request.ref, "merged")


def _style(repo: wire.Repo, method: str | None) -> str:
    allowed = {
        "squash": repo.allow_squash_merge,
        "merge": repo.allow_merge_commits,
        "rebase": repo.allow_rebase,
        "rebase-merge": repo.allow_rebase_explicit,
        "fast-forward-only": repo.allow_fast_forward_only_merge,
    }
    return next((style for style, on in allowed.items() if on and method in (None, style)), "")


async def _closes_early(forge: Forge, request: Merge, link: TicketLink, style: str) -> MergeAnswered | None:
    """Gitea also obeys a closing keyword in any comment of the pull request."""
    for comment in await forge.comments(request.ref, "comment") if link.can_close and not request.closes else ():
        if any(map(link.names, forge.keywords.targets(comment.text))):
            return MergeAnswered(request.ref, "refused", CLOSING_COMMENT.format(ticket=link.mention, url=comment.url))
    return await closes_early(forge, request, link) if style != "squash" else None


async def _behind_error(api: Api, ref: str) -> tuple[str, Seems]:
    """An open dependency is answered with 500 and no message."""
    reply = await api.call(
        api.context.projects.of(ref), "GET", f"/issues/{refs.key_of(ref)}/dependencies", allow=(404,)
    )
    blockers = [one.html_url for one in reply.read(list[wire.Issue]) if one.state == "open"] if reply.ok else []
    return (BLOCKED.format(blockers=" and ".join(blockers)), "refused") if blockers else (FAILS, "wait")
