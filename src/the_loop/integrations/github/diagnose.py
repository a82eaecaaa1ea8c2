"""What `doctor` and `init` ask of GitHub. Nothing here changes anything."""

from urllib.parse import quote

from msgspec import Struct

from the_loop.core.model.ports import Diagnosis
from the_loop.core.model.services import DEFAULT
from the_loop.core.model.settings import Settings
from the_loop.errors import LoopError
from the_loop.integrations.github import merge_rules, wire
from the_loop.integrations.github.api import Api
from the_loop.integrations.github.webhooks import SPEECH

SECRET, PATH = DEFAULT.webhook_secret, DEFAULT.webhook_path
NEEDED_EVENTS = (*SPEECH, "issues", "pull_request")
APP_WRITES = ("contents", "issues", "pull_requests", "statuses")


class Response(Struct):
    code: int | None = None


class Hook(Struct):
    active: bool = True
    events: list[str] = []
    config: dict[str, object] = {}
    last_response: Response | None = None


async def login(api: Api) -> str:
    if app := api.context.settings().github.app:
        return f"{(await api.as_app(app, 'GET', '/app')).read(wire.App).slug}[bot]"
    reply = await api.follow(f"{api.base}/user", "")
    if not reply.ok:
        raise LoopError(f"{api.base} does not say whose the token is ({reply.message}). Check github.apiUrl.")
    return reply.read(wire.User).login


async def repository(api: Api, name: str) -> list[Diagnosis]:
    settings = api.context.settings()
    reply = await api.follow(f"{api.base}/repos/{name}", name)
    if not reply.ok:
        return [(name, False, f"GitHub does not show it ({reply.message}). Check the name and the token's access.")]
    repo = reply.read(wire.Repo)
    rows = [
        (name, *await _rights(api, settings, name, repo, reply.headers.get("x-oauth-scopes"))),
        (f"{name} checks", *await _checks(api, name, repo)),
    ]
    rows.append((f"{name} merging", *await merge_rules.diagnose(api, name, repo)))
    if settings.webhooks.gh_webhook.enabled and not settings.github.app:
        rows.append((f"{name} webhook", *await _hook(api, name)))
    return rows


async def _rights(api: Api, settings: Settings, name: str, repo: wire.Repo, scopes: str | None) -> tuple[bool, str]:
    if repo.archived:
        return False, "It is archived, so nothing can be written. Unarchive it or remove it from `repositories`."
    if settings.github.app:
        granted = (await api.grant(name)).permissions
        if lacking := [right for right in APP_WRITES if granted.get(right) != "write"]:
            return False, f"Give the App write permission for: {', '.join(lacking)}."
    elif repo.permissions and not repo.permissions.get("push"):
        return False, "The token's owner cannot push. Give them write access."
    elif scopes is not None and not {"repo", "public_repo"}.intersection(scopes.replace(",", " ").split()):
        return False, "The token can only read. Give it the `repo` scope."
    elif lacking := await _withheld(api, name):
        return False, f"Give the token write permission for: {', '.join(lacking)}."
    if repo.parent and not repo.has_issues:
        instead = f"`the-loop init --repository {repo.parent.full_name}`"
        return True, f"write access, but it is a fork with issues off. Turn them on, or use its upstream: {instead}"
    renamed = repo.full_name and repo.full_name.lower() != name.lower()
    return True, f"write access; it is now called {repo.full_name}" if renamed else "write access"


async def _withheld(api: Api, name: str) -> list[str]:
    """Nothing lists a fine-grained token's permissions. An empty write makes nothing, and if allowed gets 422."""
    if "github_pat_" not in (await api.sign_in(name))["authorization"]:
        return []
    paths = {"Contents": "git/refs", "Issues": "issues", "Pull requests": "pulls"}
    replies = {right: await api.request("POST", f"{api.base}/repos/{name}/{paths[right]}", name, {}) for right in paths}
    return [right for right, reply in replies.items() if reply.status == 403]


async def _checks(api: Api, name: str, repo: wire.Repo) -> tuple[bool, str]:
    async def forbidden(path: str) -> bool:
        return (await api.follow(f"{api.base}/repos/{name}{path}?per_page=1", name)).status == 403

    commit = f"/commits/{quote(repo.default_branch)}"
    if await forbidden(f"{commit}/status"):
        return False, "The token cannot read commit statuses. Give it that permission, with write access."
    if not await forbidden(f"{commit}/check-runs"):
        return True, "check runs and statuses can be read"
    if not await forbidden("/actions/runs"):
        return True, "the token cannot read check runs, so only Actions runs and statuses count"
    return False, "The token can read neither check runs nor Actions runs. Give it read permission for Actions."


async def _hook(api: Api, name: str) -> tuple[bool, str]:
    reply = await api.follow(f"{api.base}/repos/{name}/hooks?per_page=100", name)
    if not reply.ok:
        return True, "not checked, because only an admin can list webhooks"
    ours = (hook for hook in reply.read(list[Hook]) if str(hook.config.get("url")).rstrip("/").endswith(PATH))
    if not (hook := next((hook for hook in ours if hook.active), None)):
        return False, f"No active webhook points at {PATH}. Add one under Settings > Webhooks."
    if lacking := [event for event in NEEDED_EVENTS if event not in hook.events and "*" not in hook.events]:
        return False, f"Subscribe the webhook to: {', '.join(lacking)}."
    if (code := (hook.last_response or Response()).code) and code >= 300:
        return False, f"Its last delivery got {code}. Check its URL, and that its secret is the one in {SECRET}."
    return True, str(hook.config.get("url"))
