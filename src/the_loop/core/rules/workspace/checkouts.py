"""Making an item's checkouts, and noting what becomes of them while it runs."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import Prepare
from the_loop.core.model.events import Prepared
from the_loop.core.model.values import Checkout, Command
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.text import about_remotes, for_agents, for_people


def ensure(draft: DecisionBuilder) -> bool:
    """Whether the checkouts are ready. If not, they are on their way."""
    item, workspace = draft.item, draft.item.workspace
    if workspace.state in ("none", "kept") and not workspace.teardown:
        workspace.state = "preparing"
        names = [checkout.repo.name for checkout in workspace.checkouts if not checkout.untrusted]
        setup = tuple(Command(name, line) for name in names if (line := transitions.setup_command(draft, name)))
        draft.do(Prepare(item.site, setup, () if workspace.starts_afresh else workspace.saved))
        if workspace.starts_afresh:
            _set_saved_work_aside(draft)
    return workspace.state == "ready"


def _set_saved_work_aside(draft: DecisionBuilder) -> None:
    """This run's own save will take its place, so it needs a name to be restored by."""
    item, workspace = draft.item, draft.item.workspace
    name = next((saved.commit[:7] for saved in workspace.saved if saved.unpushed), "")
    if name and name not in workspace.assignment.late:
        workspace.assignment.late[name] = workspace.saved
        draft.announce(for_people.work_set_aside(item, name))


def on_prepared(draft: DecisionBuilder, prepared: Prepared) -> None:
    item, workspace = draft.item, draft.item.workspace
    if workspace.state != "preparing":
        return draft.because("overtaken")
    workspace.paths, workspace.worker, workspace.unsaved = prepared.paths, prepared.worker, ""
    workspace.starts_afresh = False
    if prepared.missing and prepared.missing != workspace.missing:
        draft.log("workspace.incomplete", missing=prepared.missing)
        draft.announce(about_remotes.incomplete(prepared.missing, about_remotes.TO_FETCH_AGAIN))
        draft.tell(about_remotes.incomplete(prepared.missing, about_remotes.WORK_AROUND_IT))
    workspace.missing = prepared.missing
    if run := prepared.failed_setup:
        workspace.state = "kept"
        transitions.escalate(draft, for_people.SETUP_FAILED, for_agents.failed_run(run))
        if item.run.escalation:
            item.run.escalation.in_setup = True
        return None
    workspace.state = "ready"
    draft.log("workspace.prepared", checkout=prepared.paths[0], worker=prepared.worker)
    if item.node:
        transitions.write_exports(draft)


def set_first(draft: DecisionBuilder, checkout: Checkout) -> None:
    workspace = draft.item.workspace
    workspace.checkouts = (checkout, *workspace.checkouts[1:])


def add(draft: DecisionBuilder, more: tuple[Checkout, ...]) -> None:
    workspace = draft.item.workspace
    workspace.checkouts += more
    if workspace.state == "ready":
        doubt(draft)


def doubt(draft: DecisionBuilder) -> None:
    """They are prepared again before their next use, which makes only what is missing."""
    draft.item.workspace.state = "kept"


def note_use(draft: DecisionBuilder) -> None:
    """An agent leaves a pane and caches, which the teardown sweeps away."""
    draft.item.workspace.swept = False


def note_loss(draft: DecisionBuilder) -> None:
    draft.log("workspace.lost")
    doubt(draft)
    if draft.item.open_pulls and not draft.item.workspace.worker:
        draft.item.workspace.saved = ()  # An earlier run's save is older than what has been pushed since.


def leave_behind_unless_needed(draft: DecisionBuilder, checkout: Checkout) -> None:
    """Only a contribution goes on from an earlier one's work. Any other run starts at the pull request's head."""
    workspace = draft.item.workspace
    unpushed = workspace.state != "none" or any(saved.unpushed for saved in workspace.saved)
    goes_on = draft.item.run.verb != "review" and workspace.checkouts[0].branch == checkout.branch and unpushed
    workspace.starts_afresh = workspace.starts_afresh or not goes_on
    if workspace.starts_afresh and workspace.state != "none" and "remove" not in workspace.teardown:
        workspace.teardown = [*(step for step in workspace.teardown if step != "sweep"), "remove"]


def await_push(draft: DecisionBuilder, request: str) -> None:
    draft.item.workspace.pushes.append(request)


def end_push(draft: DecisionBuilder, request: str) -> None:
    workspace = draft.item.workspace
    workspace.pushes = [other for other in workspace.pushes if other != request]


def abandon(draft: DecisionBuilder, why: str) -> None:
    """Drop all that the checkouts were yet to do, and answer whoever waits for it."""
    draft.abandon("workspace")
    for request in draft.item.workspace.pushes:
        draft.answer_request(request, False, why)
    draft.item.workspace.pushes = []
