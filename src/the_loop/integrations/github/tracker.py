"""GitHub as the daemon sees it: effects go out, and polls and webhooks come in."""

from collections.abc import Callable, Collection, Mapping, Sequence

from the_loop.core.model import effects, refs
from the_loop.core.model.events import Event, PullProposed, PullSeen, ReposRead, TicketGone
from the_loop.core.model.ports import Attempt, Inbox
from the_loop.core.model.settings import Settings
from the_loop.integrations.github import merging, pulls, reviews, tickets, wire
from the_loop.integrations.github.api import Api
from the_loop.integrations.github.checks import Checks
from the_loop.integrations.github.comments import Comments
from the_loop.integrations.github.deliveries import Deliveries
from the_loop.integrations.github.poller import Poller
from the_loop.integrations.github.repos import Gone, Repositories


class GitHubTracker:
    def __init__(self, settings: Callable[[], Settings], inbox: Inbox, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._inbox = inbox
        self._api = Api(settings, environ, inbox)
        self._repos = Repositories(settings, self._api, inbox)
        self._checks = Checks()
        self._comments = Comments(self._repos, inbox)
        self._deliveries = Deliveries(settings, self._repos, inbox)
        self.poller = Poller(settings, inbox, self._api, self._repos, self._checks)

    async def run(self) -> None:
        """Poll until cancelled."""
        await self.poller.run()

    async def receive(self, event_type: str, body: bytes, content_type: str, guid: str = "") -> None:
        """Store what a verified webhook says."""
        await self._deliveries.receive(event_type, body, content_type, guid)

    async def git_token(self, repo: str) -> str:
        return "" if repo.startswith("/") else (await self._api.grant(self._repos.named(repo).identity.name)).token

    def secrets(self) -> Collection[str]:
        return self._api.secrets()

    async def aclose(self) -> None:
        await self._api.aclose()

    async def perform(self, effect: effects.TrackerEffect, attempt: Attempt) -> Sequence[Event]:
        if refs.repo_of(attempt.item) and "#" in attempt.item:
            await self.poller.track(attempt.item)
        try:
            return await self._perform(effect, attempt)
        except Gone as gone:
            if gone.ref != attempt.item:
                raise
            return [TicketGone(gone.moved_to)]

    async def _perform(self, effect: effects.TrackerEffect, attempt: Attempt) -> Sequence[Event]:
        repos, comments = self._repos, self._comments
        match effect:
            case effects.PostComment():
                return await comments.post(effect, attempt)
            case effects.ShowStatus():
                return await comments.show_status(effect, attempt)
            case effects.React():
                return await comments.react(effect)
            case effects.ReadChecklist():
                return await comments.read_checklist(effect)
            case effects.ReadRepos():
                return [ReposRead(tuple([await repos.named(name).describe() for name in effect.names]))]
            case effects.ReadTicket():
                return await tickets.read(repos.of(effect.ref), effect, self._settings())
            case effects.OpenTicket():
                return await tickets.create(repos.of(effect.ref), effect, attempt, await comments.marker(attempt.key))
            case effects.CloseTicket():
                return await tickets.close(repos.of(effect.ref), refs.number_of(effect.ref))
            case effects.ConfirmState():
                return await tickets.confirm(repos.of(effect.ref), refs.number_of(effect.ref))
            case effects.OpenPull():
                return await pulls.open_pull(repos, effect, await comments.marker(effect.ref, effect.branch.remote))
            case effects.SetClosing():
                return await pulls.set_closing(repos, effect)
            case effects.SetGateStatus():
                return await pulls.set_gate_status(repos.of(effect.ref), effect)
            case effects.ReadPull():
                return await self._read_pull(effect)
            case effects.ReadReview():
                return await reviews.read_review(repos.of(effect.ref), effect)
            case effects.ReadAccess():
                return await reviews.read_access(repos.of(effect.ref), effect)
            case effects.Merge():
                return await merging.merge(repos, effect, attempt)
            case effects.LeaveQueue():
                return await merging.leave_queue(repos.of(effect.ref), effect)
        raise TypeError(f"GitHub cannot perform {type(effect).__name__}.")

    async def _read_pull(self, effect: effects.ReadPull) -> Sequence[Event]:
        repo = self._repos.of(effect.ref)
        found = await repo.get(f"/pulls/{refs.number_of(effect.ref)}", wire.Pull)
        pull = await self._checks.judge(repo, found, await reviews.listed(repo, refs.number_of(effect.ref)))
        if said := effect.proposed_by:
            return [PullProposed(said.editor or said.actor, pull, said)]
        return [PullSeen(pull), *(await merging.fell_from_queue(repo, effect.ref, found) if effect.enqueued else ())]
