"""Merging exactly one commit, directly or through a merge queue."""

import asyncio
import re

from msgspec import field

from the_loop.core.model.effects import Merge
from the_loop.core.model.events import MergeAnswered
from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.github import branches, history, merge_message, pulls, wire
from the_loop.integrations.github.repos import LACKING, Repository
from the_loop.integrations.shared.closing import TicketLink
from the_loop.integrations.shared.entries import Topic
from the_loop.integrations.shared.merging import Seems, closes_early, explain
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.response import Response
from the_loop.integrations.shared.service import Forge

REFUSALS = (400, 403, 404, 405, 409, 422, 501)
RESULT_WAITS = (0, 0.2, 0.5, 1, 2)
PROTECTED = "The base branch's rules, such as a required review, are not met, and the-loop does not bypass them."
STACKED = "It is stacked on other pull requests, which GitHub would merge with it. Merge those first, then resume."
METHOD_NOT_ALLOWED = (
    "{repo} does not allow the merge method `{method}`. Allow it in the repository's settings, or change `mergeMethod`."
)
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_METHOD_REFUSED = re.compile(r"(merges|merge commits|merge method).{0,40} not allowed|can't be rebased", re.I)
_MEANINGS: tuple[tuple[str, Seems], ...] = (
    ("conflict", "conflicts"),
    ("base branch was modified", "base-moved"),
    ("not up.to.date|out.of.date", "behind"),
    ("try the merge again|in progress|(is|are) (pending|queued)", "wait"),
)


class Details(wire.Message):
    uuid: str = ""


class Result(wire.Wire):
    """The answer of either merge endpoint."""

    merged: bool | None = None
    status: str | int = ""
    details: Details = field(default_factory=Details)


class Merging:
    def __init__(self, forge: Forge, repo: Repository, effect: Merge, link: TicketLink) -> None:
        self._forge, self._repo, self._effect, self._link = forge, repo, effect, link

    async def merge(self) -> MergeAnswered:
        """The plain endpoint goes first wherever it will do, since every server has it."""
        repo, effect = self._repo, self._effect
        rules, pull = await repo.identify(), await pulls.entry(repo, effect.ref)
        if pull.state == "open" and pull.stack and pull.stack.base.ref != (pull.base or wire.End()).ref:
            return MergeAnswered(effect.ref, "refused", STACKED)
        allowed = {
            "squash": rules.allow_squash_merge,
            "merge": rules.allow_merge_commit,
            "rebase": rules.allow_rebase_merge,
        }
        methods = [name for name, on in allowed.items() if on is not False and effect.method in (None, name)]
        not_allowed = METHOD_NOT_ALLOWED.format(repo=repo.name, method=effect.method)
        if effect.method and not methods:
            return await self._explain(not_allowed)
        commits = await pulls.commits(repo, effect.ref)
        requests = [
            {"sha": effect.branch.head, "merge_method": method}
            | merge_message.fields(effect, method, rules, pull, commits, self._link)
            for method in methods or ["merge"]
        ]
        if await self._base_moved(pull):
            return MergeAnswered(effect.ref, "base-moved")
        if _needs_async(pull):
            return await self._ask_async(pull, requests[0]) or await self._explain(PROTECTED)
        for request in requests:
            if request["merge_method"] != "squash" and (refusal := await closes_early(self._forge, effect, self._link)):
                return refusal
            reply = await repo.call("PUT", f"/pulls/{pull.number}/merge", request, allow=REFUSALS)
            if reply.ok and reply.read(Result).merged:
                return MergeAnswered(effect.ref, "merged")
            if reply.ok:
                return await self._explain(f"GitHub answers, but does not say that it merged ({reply.message}).")
            if not _METHOD_REFUSED.search(
                reply.message
            ):  # Rulesets narrow the methods, and the repository does not say.
                break
            if effect.method:
                return await self._explain(f"{not_allowed} ({reply.message})")
        elsewhere = reply.status in (404, 501) or "merge queue" in reply.message.lower()
        answer = await self._ask_async(pull, request) if elsewhere else None
        return answer or await self._explain(reply.message, "wait" if reply.status == 409 else "refused")

    async def _base_moved(self, pull: wire.Pull) -> bool:
        """A pull request's own `base.sha` lags, so it serves only where the server shows no branches."""
        effect = self._effect
        if not effect.base or pull.state != "open" or (pull.head and pull.head.sha != effect.branch.head):
            return False
        base = pull.base or wire.End(effect.repo.base)
        branch = await branches.read_branch(self._repo, base.ref, allow=LACKING)
        return (branch.commit.sha if branch else base.sha) != effect.base

    async def _ask_async(self, pull: wire.Pull, request: dict[str, str]) -> MergeAnswered | None:
        """This endpoint knows merge queues, and bypasses no rule. None if the server has no such way."""
        if refusal := await closes_early(self._forge, self._effect, self._link):  # A queue has a method of its own.
            return refusal
        path = f"/pulls/{pull.number}/merge-async"
        reply = await self._repo.call("PUT", path, request, allow=REFUSALS)
        if reply.status == 422:  # A method and a message are only for a direct merge.
            to_queue = {"sha": request["sha"], "merge_action": "merge_queue"}
            queued = await self._repo.call("PUT", path, to_queue, allow=REFUSALS)
            reply = queued if queued.ok else reply
        return await (self._enqueue(pull) if reply.status in LACKING else self._await_result(path, reply))

    async def _enqueue(self, pull: wire.Pull) -> MergeAnswered | None:
        """Enterprise Server 3.17 to 3.19 have queues, and only GraphQL to enter them. None if the branch has none."""
        repo = self._repo
        found = await history.read(repo, pull.node_id, f"{history.QUEUE} {history.HAS_QUEUE}")
        if not (found and found.is_merge_queue_enabled):
            return None
        if not found.is_in_merge_queue:
            variables = {"id": pull.node_id, "head": self._effect.branch.head}
            reply = await repo.api.graphql(repo.project.path, _ENQUEUE, variables, Priority.NEEDED)
            if not reply.ok or reply.read(wire.Failure).errors:
                return await self._explain(reply.message)
        return MergeAnswered(self._effect.ref, "enqueued")

    async def _await_result(self, path: str, reply: Response) -> MergeAnswered:
        for wait in RESULT_WAITS:
            result = reply.read(Result)
            if result.status == "enqueued":
                return MergeAnswered(self._effect.ref, "enqueued", result.details.message)
            if result.status != "pending":
                words = result.details.message or reply.message
                return await self._explain(words, "merged" if result.status == "merged" else "refused")
            await asyncio.sleep(wait)
            reply = await self._repo.call("GET", f"{path}/{result.details.uuid}")
        raise Retry("GitHub is still merging.", after=RESULT_WAITS[-1])

    async def _explain(self, words: str, seems: Seems = "refused") -> MergeAnswered:
        said = words.lower()
        if seems != "merged":
            seems = next((meaning for pattern, meaning in _MEANINGS if re.search(pattern, said)), seems)
        if seems == "refused" and "not mergeable" in said:
            computing = (await self._forge.pull(self._effect.ref)).as_pull.mergeable == "unknown"
            seems = "wait" if computing else seems
        return await explain(self._forge, self._effect, words, seems)


def _needs_async(pull: wire.Pull) -> bool:
    """The plain endpoint knows no stacks, and bypasses the branch's rules for whoever may, as an owner usually may."""
    if pull.state == "open" and pull.mergeable_state == "unknown":
        raise Retry("GitHub is still working out whether the pull request can be merged.")
    return pull.state == "open" and (pull.mergeable_state in ("blocked", "behind") or pull.stack is not None)


async def leave_queue(repo: Repository, pull: Topic) -> None:
    if await is_queued(repo, pull):
        reply = await repo.api.graphql(repo.project.path, _DEQUEUE, {"id": pull.handle}, Priority.NEEDED)
        if await is_queued(repo, pull):
            raise Refused(f"GitHub keeps {pull.url} in the merge queue ({reply.message}). Remove it there.")


async def is_queued(repo: Repository, pull: Topic) -> bool | None:
    found = await history.read(repo, pull.handle, history.QUEUE)
    return found.is_in_merge_queue if found and not found.closed else None
