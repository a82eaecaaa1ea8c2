"""Merging exactly one commit, directly or through a merge queue."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec import field

from the_loop.core.model import refs
from the_loop.core.model.effects import LeaveQueue, Merge
from the_loop.core.model.events import Event, MergeAnswered
from the_loop.core.model.ports import Attempt, Refused, Retry
from the_loop.integrations.github import branches, history, inputs, markup, merge_message, reviews, tickets, wire
from the_loop.integrations.github.pace import Priority
from the_loop.integrations.github.pulls import TicketLink
from the_loop.integrations.github.repos import LACKING, Repositories, Repository
from the_loop.integrations.github.response import Response

REFUSALS = (400, 403, 404, 405, 409, 422, 501)
RESULT_WAITS = (0, 0.2, 0.5, 1, 2)
CLOSES_EARLY = (
    "The message of commit {commit} would close {ticket} before the later pull requests are merged. "
    "Say `the-loop changes reword {commit}`, or squash it yourself."
)
PROTECTED = "The base branch's rules, such as a required review, are not met, and the-loop does not bypass them."
STACKED = "It is stacked on other pull requests, which GitHub would merge with it. Merge those first, then resume."
DEQUEUED = "It has left the merge queue unmerged. Its page on GitHub says why."
METHOD_NOT_ALLOWED = (
    "{repo} does not allow the merge method `{method}`. Allow it in the repository's settings, or change `mergeMethod`."
)
CLOSES_OTHERS = (
    "Its description would also close {tickets}, and was last edited by {editor}, who has no write access. "
    "Edit it yourself, to take that out or to vouch for it."
)
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_METHOD_REFUSED = re.compile(r"(merges|merge commits|merge method).{0,40} not allowed|can't be rebased", re.I)
_BEHIND = re.compile(r"not up.to.date|out.of.date", re.I)
_PASSES = re.compile(r"try the merge again|in progress|(is|are) (pending|queued)", re.I)


class Details(wire.Message):
    uuid: str = ""


class Result(wire.Wire):
    """The answer of either merge endpoint."""

    merged: bool | None = None
    status: str | int = ""
    details: Details = field(default_factory=Details)


async def merge(repos: Repositories, effect: Merge, attempt: Attempt) -> Sequence[Event]:
    repo = repos.of(effect.ref)
    answer = await _explain(repo, effect, "") if attempt.repeated else None
    if not answer or answer.outcome != "merged":
        answer = await _ask(repos, repo, effect)
    if answer.outcome == "merged" and effect.closes:
        with suppress(Retry, Refused):  # The merge stands, and the poller finds the close too.
            home = repos.of(effect.ticket)
            ticket = await tickets.issue(home, refs.number_of(effect.ticket))
            if ticket.state != "open":
                return [answer, await tickets.closure(home, ticket, "daemon")]
    return [answer]


async def _ask(repos: Repositories, repo: Repository, effect: Merge) -> MergeAnswered:
    """The plain endpoint goes first wherever it will do, since every server has it."""
    rules, number = await repo.identify(), refs.number_of(effect.ref)
    pull = await repo.get(f"/pulls/{number}", wire.Pull)
    pull.number = number
    if pull.state == "open" and pull.stack and pull.stack.base.ref != (pull.base or wire.End()).ref:
        return MergeAnswered(effect.ref, "refused", STACKED)
    allowed = {
        "squash": rules.allow_squash_merge,
        "merge": rules.allow_merge_commit,
        "rebase": rules.allow_rebase_merge,
    }
    link = TicketLink(repos, repo, effect.ticket)
    methods = [name for name, on in allowed.items() if on is not False and effect.method in (None, name)]
    not_allowed = METHOD_NOT_ALLOWED.format(repo=repo.name, method=effect.method)
    if effect.method and not methods:
        return await _explain(repo, effect, not_allowed)
    if refusal := await _closes_others(repo, effect, pull, link):
        return refusal
    commits = await link.commits(effect.ref)
    requests = [
        {"sha": effect.branch.head, "merge_method": method}
        | merge_message.fields(effect, method, rules, pull, commits, link)
        for method in methods or ["merge"]
    ]
    if await _base_moved(repo, effect, pull):
        return MergeAnswered(effect.ref, "base-moved")
    if _needs_async(pull):
        return await _ask_async(repo, effect, pull, link, requests[0]) or await _explain(repo, effect, PROTECTED)
    for request in requests:
        if request["merge_method"] != "squash" and (refusal := await _closes_early(effect, link)):
            return refusal
        reply = await repo.call("PUT", f"/pulls/{number}/merge", request, allow=REFUSALS)
        if reply.ok and reply.read(Result).merged:
            return MergeAnswered(effect.ref, "merged")
        if reply.ok:
            return await _explain(repo, effect, f"GitHub answers, but does not say that it merged ({reply.message}).")
        if not _METHOD_REFUSED.search(reply.message):  # Rulesets narrow the methods without the repository saying so.
            break
        if effect.method:
            return await _explain(repo, effect, f"{not_allowed} ({reply.message})")
    elsewhere = reply.status in (404, 501) or "merge queue" in reply.message.lower()
    answer = await _ask_async(repo, effect, pull, link, request) if elsewhere else None
    return answer or await _explain(repo, effect, reply.message, head_moved=reply.status == 409)


async def _base_moved(repo: Repository, effect: Merge, pull: wire.Pull) -> bool:
    """A pull request's own `base.sha` lags, so it serves only where the server shows no branches."""
    if not effect.base or pull.state != "open" or (pull.head and pull.head.sha != effect.branch.head):
        return False
    base = pull.base or wire.End(effect.repo.base)
    branch = await branches.read_branch(repo, base.ref, allow=LACKING)
    return (branch.commit.sha if branch else base.sha) != effect.base


def _needs_async(pull: wire.Pull) -> bool:
    """The plain endpoint knows no stacks, and bypasses the branch's rules for whoever may, as an owner usually may."""
    if pull.state == "open" and pull.mergeable_state == "unknown":
        raise Retry("GitHub is still working out whether the pull request can be merged.")
    return pull.state == "open" and (pull.mergeable_state in ("blocked", "behind") or pull.stack is not None)


async def _ask_async(
    repo: Repository, effect: Merge, pull: wire.Pull, link: TicketLink, request: dict[str, str]
) -> MergeAnswered | None:
    """This endpoint knows merge queues, and bypasses no rule. None if the server has no such way."""
    if refusal := await _closes_early(effect, link):  # A queue has a method of its own.
        return refusal
    path = f"/pulls/{refs.number_of(effect.ref)}/merge-async"
    reply = await repo.call("PUT", path, request, allow=REFUSALS)
    if reply.status == 422:  # A method and a message are only for a direct merge.
        queued = await repo.call("PUT", path, {"sha": request["sha"], "merge_action": "merge_queue"}, allow=REFUSALS)
        reply = queued if queued.ok else reply
    return await (_enqueue(repo, effect, pull) if reply.status in LACKING else _await_result(repo, effect, reply))


async def _enqueue(repo: Repository, effect: Merge, pull: wire.Pull) -> MergeAnswered | None:
    """Enterprise Server 3.17 to 3.19 have queues, and only GraphQL to enter them. None if the branch has no queue."""
    found = await history.read(repo, pull, f"{history.QUEUE} {history.HAS_QUEUE}")
    if not (found and found.is_merge_queue_enabled):
        return None
    if not found.is_in_merge_queue:
        variables = {"id": pull.node_id, "head": effect.branch.head}
        reply = await repo.api.graphql(repo.identity.name, _ENQUEUE, variables, Priority.NEEDED)
        if not reply.ok or reply.read(wire.Failure).errors:
            return await _explain(repo, effect, reply.message)
    return MergeAnswered(effect.ref, "enqueued")


async def fell_from_queue(repo: Repository, ref: str, pull: wire.Pull) -> Sequence[Event]:
    """A queue tests a commit of its own, so a failure there changes nothing that REST shows of the pull request."""
    return [MergeAnswered(ref, "dequeued", DEQUEUED)] if await _is_queued(repo, pull) is False else []


async def leave_queue(repo: Repository, effect: LeaveQueue) -> Sequence[Event]:
    pull = await repo.get(f"/pulls/{refs.number_of(effect.ref)}", wire.Pull)
    if await _is_queued(repo, pull):
        reply = await repo.api.graphql(repo.identity.name, _DEQUEUE, {"id": pull.node_id}, Priority.NEEDED)
        if await _is_queued(repo, pull):
            raise Refused(f"GitHub keeps {pull.html_url} in the merge queue ({reply.message}). Remove it there.")
    return []


async def _is_queued(repo: Repository, pull: wire.Pull) -> bool | None:
    """None once it is merged or closed, and where GitHub will not say."""
    found = await history.read(repo, pull, history.QUEUE)
    return found.is_in_merge_queue if found and not found.closed else None


async def _closes_early(effect: Merge, link: TicketLink) -> MergeAnswered | None:
    if effect.closes or not (commit := await link.closing_commit(effect.ref)):
        return None
    return MergeAnswered(effect.ref, "refused", CLOSES_EARLY.format(commit=commit[:7], ticket=link.mention))


async def _closes_others(repo: Repository, effect: Merge, pull: wire.Pull, link: TicketLink) -> MergeAnswered | None:
    """GitHub obeys the description as it stands at the merge, and its author can edit it after the approval."""
    others = [target for target in markup.closing_targets(pull.body or "") if not link.names(*target)]
    editor = await history.editor(repo, pull) if others and pull.state == "open" else None
    if not editor or editor.bot or not await reviews.is_stranger(repo, editor):
        return None
    named = ", ".join(f"{name}#{number}" for name, number in others[:10])
    return MergeAnswered(effect.ref, "refused", CLOSES_OTHERS.format(tickets=named, editor=editor.id))


async def _await_result(repo: Repository, effect: Merge, reply: Response) -> MergeAnswered:
    for wait in RESULT_WAITS:
        result = reply.read(Result)
        if result.status == "enqueued":
            return MergeAnswered(effect.ref, "enqueued", result.details.message)
        if result.status != "pending":
            return await _explain(repo, effect, result.details.message or reply.message, done=result.status == "merged")
        await asyncio.sleep(wait)
        reply = await repo.call("GET", f"/pulls/{refs.number_of(effect.ref)}/merge-async/{result.details.uuid}")
    raise Retry("GitHub is still merging.", after=RESULT_WAITS[-1])


async def _explain(
    repo: Repository, effect: Merge, words: str, head_moved: bool = False, done: bool = False
) -> MergeAnswered:
    """The pull request says more surely than a status code what stands in the way."""
    pull = inputs.pull(repo, await repo.get(f"/pulls/{refs.number_of(effect.ref)}", wire.Pull))
    if pull.head != effect.branch.head:
        return MergeAnswered(effect.ref, "head-moved", words)
    if done or pull.state == "merged":
        return MergeAnswered(effect.ref, "merged")
    if pull.state == "open" and (pull.mergeable == "conflicts" or "conflict" in words.lower()):
        return MergeAnswered(effect.ref, "conflicts", words)
    if pull.state == "open" and "base branch was modified" in words.lower():
        return MergeAnswered(effect.ref, "base-moved", words)
    if pull.state == "open" and (pull.mergeable == "behind" or _BEHIND.search(words)):
        return MergeAnswered(effect.ref, "behind", words)
    computing = pull.mergeable == "unknown" and "not mergeable" in words.lower()
    passes = pull.state == "open" and (head_moved or computing or _PASSES.search(words))
    return MergeAnswered(effect.ref, "wait" if passes else "refused", words)
