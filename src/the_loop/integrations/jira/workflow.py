"""Moving an issue, which only a transition of its workflow can do."""

from collections.abc import Sequence

from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import States
from the_loop.integrations.jira import translate, wire
from the_loop.integrations.jira.api import Api
from the_loop.integrations.shared.context import Context


async def move(api: Api, path: str, present: wire.Status, wanted: str, category: str = "") -> None:
    """Where a workflow lacks the default name, any status of `category` will do."""
    if translate.same(present.name, wanted):
        return
    offered = (await api.read(f"{path}/transitions?expand=transitions.fields", wire.Transitions)).transitions
    fitting = [one for one in offered if translate.same(one.to.name, wanted)]
    if not fitting and is_default(wanted):
        if category in ("", present.status_category.key):
            return
        fitting = [one for one in offered if one.to.status_category.key == category]
        fitting = [one for one in fitting if not translate.is_cancelled(api.context, one.to.name)]
    key = path.rpartition("/")[2]
    if not fitting:
        others = ", ".join(one.to.name for one in offered) or "nothing"
        raise Refused(f"{key} cannot go from {present.name} to {wanted}, only to {others}. Check jira.states.")
    chosen = min(fitting, key=lambda one: len(_unfilled(one)))
    if unfilled := _unfilled(chosen):
        raise Refused(f"Jira asks for {', '.join(unfilled)} before {key} goes to {chosen.to.name}. Move it by hand.")
    await api.call("POST", f"{path}/transitions", {"transition": {"id": chosen.id}} | _resolution(api.context, chosen))


def is_default(name: str) -> bool:
    usual = States()
    return name in (usual.in_progress, usual.in_review, usual.done)


def _unfilled(transition: wire.Transition) -> Sequence[str]:
    needed = ((id, one) for id, one in transition.fields.items() if one.required and not one.has_default_value)
    return [one.name or id for id, one in needed if id != "resolution"]


def _resolution(context: Context, transition: wire.Transition) -> dict[str, object]:
    """A screen's default may be one that means cancelled."""
    field = transition.fields.get("resolution")
    if not field or not (field.required or transition.to.status_category.key == "done"):
        return {}
    names = [one["name"] for one in field.allowed_values if not translate.is_cancelled(context, one["name"])]
    best = min(names, key=lambda name: name not in ("Done", "Fixed"), default="Done")
    return {"fields": {"resolution": {"name": best}}}
