"""What `doctor` asks of a project. Nothing here changes anything."""

from msgspec.structs import astuple

from the_loop.core.model.ports import Diagnosis
from the_loop.integrations.jira import translate, wire, workflow
from the_loop.integrations.jira.api import Api
from the_loop.integrations.shared.projects import Project

NEEDED = {
    "BROWSE_PROJECTS": "Browse projects",
    "ADD_COMMENTS": "Add comments",
    "EDIT_OWN_COMMENTS": "Edit own comments",
    "TRANSITION_ISSUES": "Transition issues",
    "LINK_ISSUES": "Link issues",
}


async def diagnose(api: Api, project: Project) -> list[Diagnosis]:
    await api.identify(project)
    return [(project.name, *await _rights(api, project)), (f"{project.name} states", *await _states(api, project))]


async def _rights(api: Api, project: Project) -> tuple[bool, str]:
    path = f"/mypermissions?projectKey={project.path}&permissions={','.join(NEEDED)}"
    held = (await api.read(path, wire.Permissions)).permissions
    if lacking := [name for key, name in NEEDED.items() if not (key in held and held[key].have_permission)]:
        return False, f"Give the token's owner these permissions in the project: {', '.join(lacking)}."
    return True, "may comment, link and move issues"


async def _states(api: Api, project: Project) -> tuple[bool, str]:
    kinds = await api.read(f"/project/{project.path}/statuses", list[wire.IssueType])
    names = list(dict.fromkeys(status.name for kind in kinds for status in kind.statuses))
    wanted = list(filter(None, astuple(translate.settings(api.context).states)))
    absent = [one for one in wanted if not any(translate.same(one, name) for name in names)]
    if not absent:
        return True, ", ".join(wanted)
    lacking = f"It has no {' or '.join(absent)}. jira.states can name: {', '.join(names)}."
    return all(map(workflow.is_default, absent)), lacking
