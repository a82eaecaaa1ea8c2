"""Merging exactly one commit, at once or by a merge train."""

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import Merge
from the_loop.core.model.events import MergeAnswered
from the_loop.core.text.visible import visible
from the_loop.integrations.gitlab import translate, wire
from the_loop.integrations.gitlab.api import Api, encoded
from the_loop.integrations.shared import commit_message
from the_loop.integrations.shared.closing import Keywords, TicketLink
from the_loop.integrations.shared.merging import closes_early, explain
from the_loop.integrations.shared.service import Forge

REFUSALS = (400, 401, 403, 405, 406, 409, 422)
LONGEST_MESSAGE = 60_000
METHOD_REFUSED = "The project does not allow that way of merging. Allow it there, or change `mergeMethod`."
NO_RIGHT = "The token's owner may not merge into {base}. Allow that under Settings > Repository > Protected branches."

_OBSTACLES = {
    "not_approved": "It needs approvals on GitLab, and a comment is not one. Press Approve on the merge request.",
    "requested_changes": "A reviewer's request for changes stands on GitLab.",
    "ci_must_pass": "The project merges only after a pipeline has passed.",
    "discussions_not_resolved": "The project merges only once all threads are resolved.",
    "draft_status": "It is still a draft.",
    "merge_request_blocked": "It depends on a merge request that is still open.",
}


async def merge(forge: Forge, api: Api, request: Merge, link: TicketLink) -> MergeAnswered:
    project, path = api.where(request.ref)
    rules, entry = await api.identify(project), await api.merge_request(request.ref)
    if entry.state != "opened" or entry.sha != request.branch.head:
        words = "It is closed." if entry.state == "closed" else ""
        return await explain(forge, request, words, "wait" if entry.state == "locked" else "refused")
    if request.base:
        base = await api.read(project, f"/repository/branches/{encoded(entry.target_branch)}", wire.Branch)
        if base.commit.id != request.base:
            return MergeAnswered(request.ref, "base-moved")
    if not (method := _method(rules, request.method)):
        return MergeAnswered(request.ref, "refused", METHOD_REFUSED)
    if refusal := await closes_early(forge, request, link):  # GitLab obeys even the commits that it squashes.
        return refusal
    wanted: dict[str, object] = {"sha": request.branch.head, "squash": method == "squash"}
    if rules.has_trains:
        if await is_on_train(api, request.ref):
            return MergeAnswered(request.ref, "enqueued")
        if (reply := await api.call(project, "POST", f"/merge_trains{path}", wanted, REFUSALS)).ok:
            return MergeAnswered(request.ref, "enqueued")
    else:
        squashed = await commits(api, request.ref) if method == "squash" else []
        wanted |= _messages(forge.keywords, request, link, rules, entry, squashed)
        if (reply := await api.call(project, "PUT", f"{path}/merge", wanted, REFUSALS)).ok:
            if (after := reply.read(wire.MergeRequest)).state == "merged":
                return MergeAnswered(request.ref, "merged")
            return MergeAnswered(request.ref, "enqueued" if after.merge_when_pipeline_succeeds else "wait")
    if reply.status in (401, 403):  # If it is the token that is dead, the next request says so.
        return await explain(forge, request, NO_RIGHT.format(base=entry.target_branch))
    # The answer is the same whatever stands in the way, and that may have passed since.
    statuses = [entry.detailed_merge_status, (await api.merge_request(request.ref)).detailed_merge_status]
    if statuses[-1] in (*translate.UNSETTLED, "ci_still_running") or statuses[0] != statuses[-1] == "mergeable":
        return await explain(forge, request, "GitLab is still checking it.", "wait")
    return await explain(forge, request, _OBSTACLES.get(statuses[-1], f"{reply.message} ({statuses[-1]})"))


async def commits(api: Api, ref: str) -> list[wire.Commit]:
    """Oldest first."""
    project, path = api.where(ref)
    return (await api.entries(project, f"{path}/commits", list[wire.Commit]))[::-1]


async def is_on_train(api: Api, ref: str) -> bool | None:
    project, path = api.where(ref)
    reply = await api.call(project, "GET", f"/merge_trains{path}", allow=(403, 404))
    if not reply.ok:
        return False if reply.status == 404 else None
    return None if reply.read(wire.TrainCar).status in ("merged", "skip_merged") else True


def _method(rules: wire.Project, wanted: str | None) -> str:
    """Beyond squashing, the project decides. Its fast-forward is the nearest thing to a rebase."""
    allowed = [] if rules.squash_option == "never" else ["squash"]
    if rules.squash_option != "always":
        allowed.append("rebase" if rules.merge_method == "ff" else "merge")
    return next((method for method in allowed if wanted in (None, method)), "")


def _messages(
    keywords: Keywords,
    request: Merge,
    link: TicketLink,
    rules: wire.Project,
    entry: wire.MergeRequest,
    squashed: list[wire.Commit],
) -> dict[str, object]:
    """Where the project has a template, GitLab fills it in."""
    title = keywords.inert(link.title(request.title))
    own = [
        commit_message.Commit(link.unmentioned(one.message), *map(keywords.inert, (one.author_name, one.author_email)))
        for one in squashed
        if len(one.parent_ids or ()) < 2
    ]
    description = link.unmentioned(keywords.inert(visible((entry.description or "")[:LONGEST_MESSAGE])))
    parts = commit_message.Parts(commit_message.listed(own, title), commit_message.parts(description).breaking)
    parts = commit_message.within(commit_message.squashed(parts, own), LONGEST_MESSAGE)
    body = commit_message.written(replace(parts, prose=link.defused(parts.prose)), link.body("", request.closes))
    found: dict[str, object] = {"should_remove_source_branch": True} if rules.remove_source_branch_after_merge else {}
    if squashed and not rules.squash_commit_template:
        found["squash_commit_message"] = f"{title} (!{refs.key_of(request.ref)})\n\n{body}"
    return found
