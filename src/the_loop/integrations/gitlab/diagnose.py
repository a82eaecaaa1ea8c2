"""What `doctor` asks of a project. Nothing here changes anything."""

from msgspec import Struct

from the_loop.core.model.ports import Diagnosis
from the_loop.integrations.gitlab import wire
from the_loop.integrations.gitlab.api import DEVELOPER, MAINTAINER, Api, encoded
from the_loop.integrations.shared.projects import Project


class Token(Struct):
    scopes: list[str] = []
    expires_at: str | None = None


class Hook(Struct):
    url: str = ""
    alert_status: str = "executable"
    note_events: bool | None = None
    issues_events: bool | None = None
    merge_requests_events: bool | None = None
    pipeline_events: bool | None = None


async def diagnose(api: Api, project: Project) -> list[Diagnosis]:
    found, own = await api.identify(project), (await api.get("/user")).read(wire.User)
    member = await api.call(project, "GET", f"/members/all/{own.id}", allow=(403, 404))
    role = member.read(wire.User).access_level if member.ok else 0
    rows = [(project.name, *await _rights(api, project, found, role))]
    rows.append((f"{project.name} merging", *await _merging(api, project, found, role)))
    if api.context.settings().webhook(api.context.name).enabled:
        rows.append((f"{project.name} webhook", *await _hook(api, project)))
    return rows


async def _rights(api: Api, project: Project, found: wire.Project, role: int) -> tuple[bool, str]:
    """A role describes the token's owner, and says nothing of what the token may do."""
    reply = await api.get("/personal_access_tokens/self")
    token = reply.read(Token) if reply.ok else None
    if token and "api" not in token.scopes:
        return False, f"The token has only {', '.join(token.scopes)}. Make one with the scope api."
    if found.archived:
        return False, "It is archived, so nothing can be written to it."
    if role < DEVELOPER:
        return False, "The token's owner cannot push. Make them a Developer or a Maintainer."
    if not found.merge_requests_enabled:
        return False, "Merge requests are off. Turn them on under Settings > General > Visibility."
    remarks = ["write access" if token else "write access, if the token has the scope api"]
    remarks += [f"the token expires on {token.expires_at}"] if token and token.expires_at else []
    remarks += [] if found.issues_enabled else ["its issues are off, so tickets must come from elsewhere"]
    renamed = not project.name.lower().endswith(f":{project.path.lower()}")
    return True, "; ".join([*remarks, *[f"it is now called {project.path}"] * renamed])


async def _merging(api: Api, project: Project, found: wire.Project, role: int) -> tuple[bool, str]:
    name = found.default_branch or "main"
    if not (reply := await api.call(project, "GET", f"/repository/branches/{encoded(name)}", allow=(404,))).ok:
        return False, "It has no commit. Push a first one."
    base = reply.read(wire.Branch)
    if base.protected and role < MAINTAINER and not (base.developers_can_merge or base.developers_can_push):
        return False, f"Developers may not merge into {name}. Allow that, or make the token's owner a Maintainer."
    return True, f"merges into {name} by its merge train" if found.has_trains else f"may merge into {name}"


async def _hook(api: Api, project: Project) -> tuple[bool, str]:
    reply, path = await api.call(project, "GET", "/hooks?per_page=100", allow=(403,)), api.context.kind.webhook_path
    if not reply.ok:
        return True, "not checked, because only a Maintainer can list webhooks"
    if not (hook := next((one for one in reply.read(list[Hook]) if one.url.rstrip("/").endswith(path)), None)):
        return False, f"No webhook of the project points at {path}. Add one under Settings > Webhooks."
    if hook.alert_status != "executable":
        return False, "GitLab has turned the webhook off after failures. Press Test under Settings > Webhooks."
    triggers = {
        "Comments": hook.note_events,
        "Issues": hook.issues_events,
        "Merge requests": hook.merge_requests_events,
        "Pipelines": hook.pipeline_events,
    }
    if lacking := [name for name, is_on in triggers.items() if not is_on]:
        return False, f"The webhook lacks these triggers: {', '.join(lacking)}."
    return True, hook.url
