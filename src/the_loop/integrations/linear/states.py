"""Each team has states of its own, and an issue can be put in any of them."""

from collections.abc import Sequence

from msgspec.structs import astuple

from the_loop.core.model.ports import Diagnosis, Refused
from the_loop.core.model.settings import Linear, States
from the_loop.integrations.linear import wire
from the_loop.integrations.linear.api import Api
from the_loop.integrations.shared.projects import Project

_LIST = f"query($id: String!) {{ team(id: $id) {{ states(first: 100) {{ nodes {wire.STATE} }} }} }}"
_MOVE = "mutation($id: String!, $input: IssueUpdateInput!) { issueUpdate(id: $id, input: $input) { success } }"


def configured(api: Api) -> States:
    return (api.context.settings().linear or Linear()).states


async def move(api: Api, issue: wire.Issue, project: Project, wanted: str, kind: str = "") -> None:
    """Where a team lacks the default name, its first state of this `kind` will do."""
    if _named([issue.state], wanted):
        return
    states = await _of(api, project)
    fitting = _named(states, wanted)
    if not fitting and wanted in astuple(States()):
        if kind in ("", issue.state.type):
            return
        fitting = [state for state in states if state.type == kind]
    if not fitting:
        raise Refused(_lacking(project, [wanted], states))
    await api.ask(_MOVE, id=issue.id, input={"stateId": fitting[0].id})


async def diagnose(api: Api, project: Project) -> Diagnosis:
    states, wanted = await _of(api, project), list(filter(None, astuple(configured(api))))
    absent, title = [name for name in wanted if not _named(states, name)], f"{project.name} states"
    if not absent:
        return title, True, ", ".join(wanted)
    return title, set(absent) <= set(astuple(States())), _lacking(project, absent, states)


async def _of(api: Api, project: Project) -> list[wire.State]:
    team = project.identity.id or (await api.identify(project)).id
    listed = api.shaped((await api.ask(_LIST, id=team))["team"]["states"], wire.Listing[wire.State])
    return sorted(listed.nodes, key=lambda state: state.position)


def _named(states: Sequence[wire.State], name: str) -> list[wire.State]:
    return [state for state in states if state.name.strip().casefold() == name.strip().casefold()]


def _lacking(project: Project, absent: Sequence[str], states: Sequence[wire.State]) -> str:
    names = ", ".join(state.name for state in states)
    return f"{project.path} has no {' or '.join(absent)}. linear.states can name: {names}."
