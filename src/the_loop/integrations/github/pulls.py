"""Opening pull requests, and keeping the ticket's closing keyword where it belongs."""

from collections.abc import Sequence
from urllib.parse import quote

from the_loop.core.model import refs
from the_loop.core.model.effects import OpenPull, SetClosing, SetGateStatus
from the_loop.core.model.events import ClosesEarly, Event, PullOpened
from the_loop.core.model.ports import Refused
from the_loop.integrations.github import inputs, markup, wire
from the_loop.integrations.github.pace import Priority
from the_loop.integrations.github.repos import LACKING, UNAVAILABLE, Repositories, Repository
from the_loop.integrations.github.tickets import TITLE_LIMIT
from the_loop.integrations.shared.checks import GATES

_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class TicketLink:
    """How texts in one repository name a ticket, which may live in another."""

    def __init__(self, repos: Repositories, repo: Repository, ticket: str) -> None:
        home = repos.of(ticket)
        self.mention = markup.mention(ticket, home.identity.name, repo.identity.name)
        self._repo = repo
        self._number = refs.number_of(ticket)
        self._spellings = {home.name.lower(), home.identity.name.lower(), *([""] if home is repo else [])}

    def names(self, name: str, number: int) -> bool:
        return number == self._number and name.lower() in self._spellings

    def is_closed_by(self, text: str) -> bool:
        return markup.defused(text, self.names) != text

    async def commits(self, pull: str) -> list[wire.Commit]:
        return await self._repo.entries(f"/pulls/{refs.number_of(pull)}/commits", list[wire.Commit], LACKING)

    async def closing_commit(self, pull: str) -> str:
        """GitHub obeys a closing keyword in any commit message that reaches the default branch."""
        return next((one.sha for one in await self.commits(pull) if self.is_closed_by(one.commit.message)), "")

    def title(self, text: str) -> str:
        return markup.defused(" ".join(text.split()), self.names)[:TITLE_LIMIT]

    def body(self, text: str, closes: bool) -> str:
        return markup.with_closing(text, self.mention, self.names, closes)


async def open_pull(repos: Repositories, effect: OpenPull, marker: str) -> Sequence[Event]:
    repo = repos.named(effect.repo.name)
    await repo.identify()
    link = TicketLink(repos, repo, effect.ref)
    texts = {"title": link.title(effect.title), "body": markup.marked(link.body(effect.body, effect.closes), marker)}
    if len(texts["body"]) > markup.LIMIT:
        raise Refused(f"GitHub takes a description of at most {markup.LIMIT:,} characters. Shorten it.")
    pull = await _open_on(repo, effect.branch.remote) or await _create(repo, effect, texts)
    if not pull.number:
        raise Refused("GitHub's answer names no pull request. The operator must check github.apiUrl.")
    if pull.title and (pull.title, pull.body) != (texts["title"], texts["body"]):
        await repo.call("PATCH", f"/pulls/{pull.number}", texts)
    pull.title, pull.head = texts["title"], pull.head or wire.End(effect.branch.remote, effect.branch.head)
    if pull.draft and not effect.draft:
        reply = await repo.api.graphql(repo.identity.name, _READY, {"id": pull.node_id}, Priority.NEEDED)
        pull = await repo.get(f"/pulls/{pull.number}", wire.Pull)
        if pull.draft:
            raise Refused(f"GitHub keeps {pull.html_url} a draft ({reply.message}). Mark it ready for review there.")
    return [PullOpened(effect.request, inputs.pull(repo, pull), effect.branch.local)]


async def _open_on(repo: Repository, branch: str) -> wire.Pull | None:
    """A fork's branch of the same name is never ours."""
    head = quote(f"{repo.identity.name.partition('/')[0]}:{branch}", safe="")
    for entry in await repo.entries(f"/pulls?state=open&head={head}", list[wire.Pull], UNAVAILABLE):
        pull = inputs.pull(repo, entry)
        if pull.branch == branch and pull.state == "open" and not pull.fork:
            return entry
    return None


async def _create(repo: Repository, effect: OpenPull, texts: dict[str, str]) -> wire.Pull:
    fields = {**texts, "head": effect.branch.remote, "base": effect.repo.base}
    reply = await repo.call("POST", "/pulls", {**fields, "draft": effect.draft}, allow=(422,))
    if not reply.ok and effect.draft and "draft" in reply.message.lower():  # Some plans have no drafts.
        reply = await repo.call("POST", "/pulls", fields, allow=(422,))
    if reply.ok:
        return reply.read(wire.Pull)
    if pull := await _open_on(repo, effect.branch.remote):
        return pull
    raise Refused(f"GitHub would not open a pull request from {effect.branch.remote}: {reply.message}")


async def set_closing(repos: Repositories, effect: SetClosing) -> Sequence[Event]:
    repo, path = repos.of(effect.ref), f"/pulls/{refs.number_of(effect.ref)}"
    pull = await repo.get(path, wire.Pull)
    link, before = TicketLink(repos, repo, effect.ticket), pull.body or ""
    if effect.closes:
        in_order = any(link.names(*target) for target in markup.closing_targets(before))
    else:
        in_order = not any(map(link.is_closed_by, (before, pull.title)))
    if not in_order:
        body, marker = link.body(markup.unmarked(before), effect.closes), markup.marker_of(before)
        texts = {"title": link.title(pull.title), "body": markup.marked(body, marker) if marker else body}
        await repo.call("PATCH", path, texts)
    commit = "" if effect.closes else await link.closing_commit(effect.ref)
    return [ClosesEarly(effect.ref, commit)] if commit else []


async def set_gate_status(repo: Repository, effect: SetGateStatus) -> Sequence[Event]:
    """Where the status is required and cannot be set, the merge is refused and says so."""
    # GitHub refuses descriptions that are long or hold characters of four bytes.
    description = "".join(character for character in effect.description if character <= "\uffff")[:140]
    status = {"state": "success" if effect.passed else "pending", "context": GATES, "description": description}
    reply = await repo.call("POST", f"/statuses/{effect.commit}", status, allow=(*UNAVAILABLE, 422))
    problem = f"The token cannot set the {GATES} status in {repo.name}. Let it write commit statuses."
    repo.api.report(f"github {repo.name} statuses", problem if reply.status == 403 else None)
    return []
