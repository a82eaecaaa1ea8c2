"""Requests to Linear's GraphQL API, where the status says little and the errors say the rest."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.linear import wire
from the_loop.integrations.shared.http import Http
from the_loop.integrations.shared.pace import Priority, Quota, number
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.response import BadResponse, Response
from the_loop.integrations.shared.service import Missing

T = TypeVar("T")

KEY = "LINEAR_API_KEY"
_PARTS = ("limit", "remaining", "reset")
_LASTING = ("invalid input", "invalid_input", "input_error", "forbidden", "user error", "graphql", "feature", "usage")


class Duplicate(Refused):
    """Something with this id was made before."""


class Api(Http):
    async def sign_in(self, scope: str) -> Mapping[str, str]:
        """Only an OAuth token goes with `Bearer`."""
        key = self.secret(KEY)
        return {"authorization": f"Bearer {key}" if key.startswith("lin_oauth_") else key}

    def explain(self, body: bytes) -> str:
        errors = msgspec.json.decode(body, type=wire.Answer).errors
        return " ".join(str(error.extensions.get("userPresentableMessage") or error.message) for error in errors)

    def quota(self, reply: Response) -> Quota | None:
        """Whichever is nearer its end: requests, or points of complexity."""
        quotas = []
        for kind in ("requests", "complexity"):
            limit, left, reset = (number(reply.headers, f"x-ratelimit-{kind}-{part}") for part in _PARTS)
            if limit and left is not None and reset:
                quotas.append(Quota(limit, max(left, 0), reset / 1000))
        return min(quotas, key=lambda quota: quota.left / quota.limit, default=None)

    def is_limit(self, reply: Response) -> bool:
        return super().is_limit(reply) or "ratelimited" in _kinds(reply)

    def is_signed_out(self, reply: Response) -> bool:
        return reply.status == 401 or "authentication" in _kinds(reply)

    async def ask(self, query: str, priority: Priority = Priority.NEEDED, /, **variables: object) -> dict[str, Any]:
        """Any error raises, so a part of an answer never passes for the whole."""
        url, write = f"{self.context.url.removesuffix('/graphql')}/graphql", query.startswith("mutation")
        body = {"query": query, "variables": variables}
        reply = await self.request("POST", url, body=body, write=priority if write else None)
        answer = reply.read(wire.Answer)
        if answer.data and not answer.errors:
            if write and not all(result and result.get("success") for result in answer.data.values()):
                raise Refused("Linear did not make the change, and gave no reason.")
            return answer.data
        if not answer.errors:
            raise BadResponse(f"{self.context.url} does not answer as Linear does. Check linear.url.")
        said = f"{answer.errors[0].message} {reply.message}".lower()
        if "entity not found" in said:
            raise Missing(f"Linear says: {reply.message}")
        if "conflict on insert" in said or "already exists" in said:
            raise Duplicate(f"Linear says: {reply.message}")
        lasting = reply.status in (400, 403) or any(kind in _kinds(reply) for kind in _LASTING)
        raise Refused(f"Linear refuses: {reply.message}") if lasting else Retry(f"Linear fails: {reply.message}")

    def shaped(self, data: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(data, shape)
        except ValueError as error:
            raise BadResponse(f"The answer is not Linear's ({error}). Check linear.url.") from error

    async def of_issue(self, key: str, name: str, fields: str, shape: type[wire.Listing[T]]) -> list[T]:
        """All of one of an issue's listings."""
        listing = f"{name}(first: 100, after: $after) {{ nodes {fields} {wire.PAGING} }}"
        query = f"query($id: String!, $after: String) {{ issue(id: $id) {{ {listing} }} }}"
        found: list[T] = []
        after = None
        while True:
            page = self.shaped((await self.ask(query, id=key, after=after))["issue"][name], shape)
            found += page.nodes
            if not page.page_info.has_next_page:
                return found
            after = page.page_info.end_cursor

    async def identify(self, project: Project) -> wire.Team:
        """By its id first, since a team's key can change."""
        context, query = self.context, "query($filter: TeamFilter) { teams(filter: $filter) { nodes { id key } } }"
        known = [{"id": {"eq": project.identity.id}}] if project.identity.id else []
        for filter in (*known, {"key": {"eq": project.path}}):
            if teams := self.shaped((await self.ask(query, filter=filter))["teams"], wire.Listing[wire.Team]).nodes:
                context.report(project.label, None)
                await project.seen_as(teams[0].id, teams[0].key)
                return teams[0]
        problem = f"Linear shows no team {project.path}. Check its key, and give {KEY} access to it."
        is_watched = known or project in context.projects.configured()
        raise context.trouble(project.label, problem) if is_watched else Refused(problem)


def _kinds(reply: Response) -> str:
    """The codes and types of an answer's errors."""
    if b'"errors"' not in reply.body:
        return ""
    try:
        errors = msgspec.json.decode(reply.body, type=wire.Answer).errors
    except ValueError:
        return ""
    return " ".join(str(error.extensions.get(name, "")) for error in errors for name in ("code", "type")).lower()
