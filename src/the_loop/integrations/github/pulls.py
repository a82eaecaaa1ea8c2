"""Pull requests, their commits and the gates' status."""

from urllib.parse import quote

from the_loop.core.model import refs
from the_loop.core.model.effects import SetGateStatus
from the_loop.core.model.ports import Refused
from the_loop.integrations.github import translate, wire
from the_loop.integrations.github.repos import LACKING, UNAVAILABLE, Repository
from the_loop.integrations.shared.checks import GATES
from the_loop.integrations.shared.entries import Topic
from the_loop.integrations.shared.pace import Priority

_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


class Access(wire.Wire):
    permission: str = ""


async def entry(repo: Repository, ref: str) -> wire.Pull:
    found = await repo.get(f"/pulls/{refs.key_of(ref)}", wire.Pull)
    found.number = refs.number_of(ref)
    return found


async def read(repo: Repository, ref: str) -> Topic:
    return translate.topic(repo, await entry(repo, ref))


async def commits(repo: Repository, ref: str) -> list[wire.Commit]:
    return await repo.entries(f"/pulls/{refs.key_of(ref)}/commits", list[wire.Commit], LACKING)


async def open_on(repo: Repository, branch: str) -> list[Topic]:
    head = quote(f"{repo.project.path.partition('/')[0]}:{branch}", safe="")
    listed = await repo.entries(f"/pulls?state=open&head={head}", list[wire.Pull], UNAVAILABLE)
    return [translate.topic(repo, one) for one in listed]


async def create(repo: Repository, fields: dict[str, str], draft: bool) -> Topic:
    reply = await repo.call("POST", "/pulls", {**fields, "draft": draft}, allow=(422,))
    if not reply.ok and draft and "draft" in reply.message.lower():  # Some plans have no drafts.
        reply = await repo.call("POST", "/pulls", fields, allow=(422,))
    if not reply.ok:
        raise Refused(f"GitHub would not open a pull request from {fields['head']}: {reply.message}")
    if not (created := reply.read(wire.Pull)).number:
        raise Refused("GitHub's answer names no pull request. The operator must check github.apiUrl.")
    return translate.topic(repo, created)


async def mark_ready(repo: Repository, topic: Topic) -> Topic:
    reply = await repo.api.graphql(repo.project.path, _READY, {"id": topic.handle}, Priority.NEEDED)
    if (topic := await read(repo, topic.ref)).as_pull.draft:
        raise Refused(f"GitHub keeps {topic.url} a draft ({reply.message}). Mark it ready for review there.")
    return topic


async def set_status(repo: Repository, effect: SetGateStatus) -> None:
    """Where the status is required and cannot be set, the merge is refused and says so."""
    # GitHub refuses descriptions that are long or hold characters of four bytes.
    description = "".join(character for character in effect.description if character <= "\uffff")[:140]
    status = {"state": "success" if effect.passed else "pending", "context": GATES, "description": description}
    reply = await repo.call("POST", f"/statuses/{effect.commit}", status, allow=(*UNAVAILABLE, 422))
    problem = f"The token cannot set the {GATES} status in {repo.name}. Let it write commit statuses."
    repo.context.report(f"github {repo.name} statuses", problem if reply.status == 403 else None)


async def can_write(repo: Repository, login: str) -> bool:
    reply = await repo.call("GET", f"/collaborators/{quote(login, safe='')}/permission", allow=UNAVAILABLE)
    if reply.status == 404:
        await repo.identify()  # Lost access must not make everyone a stranger.
        return False
    return not (reply.ok and reply.read(Access).permission in ("none", "read", "triage"))
