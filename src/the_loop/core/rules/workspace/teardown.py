"""After an ending: stop the agent, save its work, and only then remove anything. One step runs at a time."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import Probe, Retire, StopAgent, Sweep
from the_loop.core.model.events import AgentStopped, Retired
from the_loop.core.model.item import Teardown
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import states
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_people


def plan(draft: DecisionBuilder, trusted: bool) -> None:
    workspace, routing = draft.item.workspace, draft.settings.routing
    if workspace.teardown:
        return
    checkouts.abandon(draft, for_people.ENDED)
    kill = routing.tmux.kill_harness_on_close
    if not kill:
        sessions.gone(draft)
    elif draft.session.state in ("off", "queued", "placed"):
        sessions.revoke(draft)
    else:
        workspace.teardown.append("stop")
    if workspace.state != "none":
        workspace.state = "kept"  # A run that starts meanwhile must not take it for ready.
        workspace.teardown.append("save" if routing.workspace.keep_checkout_on_close else "remove")
    if trusted and kill and not workspace.swept:
        workspace.teardown.append("sweep")


def plan_cleanup(draft: DecisionBuilder) -> list[Teardown]:
    workspace = draft.item.workspace
    used, exists = not workspace.swept, workspace.state != "none"
    needed: dict[Teardown, bool] = {"stop": used, "remove": exists, "sweep": used}
    steps = [step for step, is_needed in needed.items() if is_needed]
    workspace.teardown = [*workspace.teardown[: workspace.tearing], *steps]
    if not exists:  # No save follows that would clear an earlier step's failure.
        workspace.unsaved = ""
    return steps


def converge(draft: DecisionBuilder) -> None:
    item, workspace, launch = draft.item, draft.item.workspace, draft.session.launch
    if not workspace.teardown or workspace.tearing:
        return None
    step, site = workspace.teardown[0], item.site
    workspace.tearing = step != "sweep"
    if step in ("save", "remove"):
        return draft.do(Retire(site, item.site.spec_dir, remove=step == "remove"))
    assert launch is not None
    if step == "stop":
        sessions.become(draft, "stopping")
        draft.do(StopAgent(site, launch), Probe(site, launch))
    elif not item.ended:  # A new run has begun, and its checkout is set up among the files that a sweep removes.
        workspace.teardown = []
    else:
        workspace.teardown, workspace.swept = [], True
        draft.do(Sweep(site, launch))
        draft.log("session.cleaned")


def on_stopped(draft: DecisionBuilder, stopped: AgentStopped) -> None:
    workspace, launch = draft.item.workspace, draft.session.launch
    if launch is None or launch.generation != stopped.generation:
        return draft.because("overtaken")
    if workspace.tearing and workspace.teardown[0] == "stop":
        workspace.teardown, workspace.tearing = workspace.teardown[1:], False
        draft.log("session.harness_terminated")
        sessions.revoke(draft)
    elif draft.session.state == "stopping":
        sessions.gone(draft)


def on_retired(draft: DecisionBuilder, retired: Retired) -> None:
    item, workspace = draft.item, draft.item.workspace
    if not workspace.tearing:
        return draft.because("overtaken")
    if workspace.worker and not workspace.paths:  # The worker made no checkout, so what it has is from an earlier stay.
        retired = replace(retired, saved=())
    workspace.teardown, workspace.tearing, workspace.unsaved = workspace.teardown[1:], False, ""
    workspace.state = "none" if retired.removed else "kept"
    if retired.removed:  # A `cleanup` may have asked for it again meanwhile.
        workspace.teardown = [step for step in workspace.teardown if step != "remove"]
    if retired.evidence is not None:
        states.amend_archive(item, evidence=retired.evidence)
    known = {saved.git_ref for saved in workspace.saved}
    news = [saved for saved in retired.saved if saved.unpushed and saved.git_ref not in known]
    workspace.saved = retired.saved or workspace.saved
    draft.log("workspace.removed" if retired.removed else "workspace.kept", saved=retired.saved)
    if news:
        draft.announce(for_people.work_saved(item, news))


def on_failed(draft: DecisionBuilder, reason: str) -> None:
    """Whatever could not be stopped or saved stays where it is."""
    workspace = draft.item.workspace
    if workspace.teardown[0] == "stop":
        sessions.revoke(draft)  # The agent may live on, but not its token.
    workspace.teardown, workspace.tearing, workspace.unsaved = [], False, reason
    if workspace.state != "none":
        workspace.state = "kept"
    sessions.gone(draft)
    draft.announce(for_people.NOT_SAVED.format(reason=reason))
