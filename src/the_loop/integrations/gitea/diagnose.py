"""What `doctor` asks of a repository. Nothing here changes anything."""

from urllib.parse import quote

from msgspec import Struct

from the_loop.core.model.ports import Diagnosis
from the_loop.integrations.gitea import wire
from the_loop.integrations.gitea.api import Api
from the_loop.integrations.shared.projects import Project

NEEDED_EVENTS = ("issues", "issue_comment", "pull_request", "pull_request_comment", "pull_request_review")


class Hook(Struct):
    active: bool = True
    events: list[str] = []
    config: dict[str, str] = {}


async def diagnose(api: Api, project: Project) -> list[Diagnosis]:
    repo = await api.identify(project)
    rows = [(project.name, *await _rights(api, project, repo))]
    base = await api.call(project, "GET", f"/branches/{quote(repo.default_branch)}", allow=(404,))
    rows.append((f"{project.name} merging", *_merging(repo, base.read(wire.Branch) if base.ok else None)))
    if api.context.settings().webhook(api.context.name).enabled:
        rows.append((f"{project.name} webhook", *await _hook(api, project)))
    return rows


async def _rights(api: Api, project: Project, repo: wire.Repo) -> tuple[bool, str]:
    if repo.archived or repo.mirror:
        return False, f"It is {'archived' if repo.archived else 'a mirror'}, so nothing can be written to it."
    if not repo.permissions.push:
        return False, "The token's owner cannot push. Give them write access."
    if not repo.has_pull_requests:
        return False, "Pull requests are off. Turn them on under Settings > Repository."
    for kind in ("issues", "pulls") if repo.has_issues else ("pulls",):
        if not (await api.call(project, "GET", f"/issues?type={kind}&limit=1", allow=(403, 404))).ok:
            return False, "The token's owner cannot see its issues and pull requests. Give their team both."
    for path in ("/pulls", "/issues") if repo.has_issues else ("/pulls",):
        await api.call(project, "POST", path, {}, allow=(400, 404, 422))  # It makes nothing, and tries the scope first.
    renamed = not project.name.lower().endswith(f":{repo.full_name.lower()}")
    return True, f"write access; it is now called {repo.full_name}" if renamed else "write access"


def _merging(repo: wire.Repo, base: wire.Branch | None) -> tuple[bool, str]:
    if not base:
        return False, "It has no commit. Push a first one."
    if not base.user_can_merge:
        return False, f"The token's owner may not merge into {repo.default_branch}. Add them to its merge allowlist."
    if base.required_approvals:
        return True, f"{repo.default_branch} needs {base.required_approvals} approving review(s); a comment is not one"
    return True, f"may merge into {repo.default_branch}"


async def _hook(api: Api, project: Project) -> tuple[bool, str]:
    reply, path = await api.call(project, "GET", "/hooks?limit=50", allow=(403,)), api.context.kind.webhook_path
    if not reply.ok:
        return True, "not checked, because only an admin can list webhooks"
    ours = (hook for hook in reply.read(list[Hook]) if hook.config.get("url", "").rstrip("/").endswith(path))
    if not (hook := next((hook for hook in ours if hook.active), None)):
        return False, f"No active webhook points at {path}. Add one under Settings > Webhooks."
    if lacking := [event for event in NEEDED_EVENTS if not any(one.startswith(event) for one in hook.events)]:
        return False, f"Let the webhook trigger on all events. It lacks: {', '.join(lacking)}."
    return True, hook.config["url"]
