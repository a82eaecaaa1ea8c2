"""One claim goes on through the phases that were handed over with its own. Each is entered and judged in turn."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import Inspected, Posted
from the_loop.core.model.item import Critique, PendingCheck
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.review import proof, requirements
from the_loop.core.text import about_phases
from the_loop.process import artifacts, assignment
from the_loop.process.graph import Node
from the_loop.process.stretch import SMALL_CHANGE


def handed_over(draft: DecisionBuilder) -> list[str]:
    return [node.id for node in assignment.handed_over(draft.graph, draft.node, transitions.context(draft))]


def last_critic(draft: DecisionBuilder) -> str:
    """The node whose critic's last look is to be compared with the work, if passing leads to one or to a request."""
    destination, seen = requirements.destination(draft), draft.item.run.criticised
    if _spared(draft):
        return draft.item.node
    if destination.approves_commits:
        return next(reversed(seen), "")
    return destination.id if destination.id in seen else ""


def outgrew_sparing(draft: DecisionBuilder, seen: Inspected) -> bool:
    """The change was small when this node was entered, and has grown. The critic is started as on any entry."""
    if grown := _spared(draft) and _is_large(seen):
        draft.item.run.critique = None
    return grown


def look_ahead(draft: DecisionBuilder, check: PendingCheck, seen: Inspected) -> None:
    """The current node holds. No command is run for a next one that has plainly not been done."""
    run, node, following = draft.item.run, draft.node, draft.graph.node(check.destination)
    if following.approves_commits:
        check.notes = _notes(draft, seen)
    if run.critique and not run.critique.spared and _reviews_code(draft, node):
        run.criticised[node.id] = {state.repo: state.head for state in seen.checkouts}
    if following.id not in handed_over(draft)[1:] or (following.id in run.criticised and _is_large(seen)):
        return
    check.ahead = artifacts.unmet(draft.graph, following, seen.files, run.selections)
    check.ahead += requirements.unbriefed(draft, following)
    if following.pull_request and not seen.changes_code:
        check.ahead.append(about_phases.NO_CODE)
    check.goes_on = not check.ahead


def go_on(draft: DecisionBuilder, check: PendingCheck) -> bool:
    """Whether the node that was just entered is to be judged too."""
    if not check.goes_on or draft.item.paused:
        return False
    if reason := requirements.reason_to_wait(draft):
        check.ahead = [reason]
        return False
    if draft.item.node in transitions.context(draft).criticised:
        draft.item.run.critique = Critique(draft.item.node, running=False, spared=True)
        draft.log("critic.spared", node=draft.item.node)
    return True


def stop(draft: DecisionBuilder, check: PendingCheck, missing: list[str]) -> None:
    """A claim is good if the node that it names has passed."""
    short = bool(missing) and any(claim.node not in ("", *check.passed) for claim in check.claims)
    text = about_phases.progress(check.passed, draft.item.node, missing, transitions.brief(draft))
    transitions.verdict(draft, not short, proof.with_warning(draft, text), wake=transitions.has_work(draft.node))


def summary(draft: DecisionBuilder, check: PendingCheck) -> str:
    """What was said of the documents does not sum up the code. Failing a summary, a briefing's opening does."""
    begins_code = draft.node.pull_request and draft.item.node not in transitions.context(draft).passed
    briefing = next((linked.briefing for linked in draft.item.open_pulls if linked.briefing), "")
    return check.summary or ("" if begins_code else draft.item.run.summary) or briefing


def on_posted(draft: DecisionBuilder, posted: Posted) -> None:
    def page(url: str) -> list[str]:
        return url.partition("#")[0].rsplit("/", 2)[::2]  # A pull request's comment may be under `issues`.

    for linked in draft.item.pulls if posted.tag == "briefing" else ():
        if page(linked.pull.url) == page(posted.url):
            linked.briefing_url = posted.url


def _spared(draft: DecisionBuilder) -> bool:
    return bool(draft.item.run.critique and draft.item.run.critique.spared)


def _is_large(seen: Inspected) -> bool:
    return seen.lines_since is None or seen.lines_since > SMALL_CHANGE


def _reviews_code(draft: DecisionBuilder, node: Node) -> bool:
    """A protected phase's critic is never spared, and a document's is not by a count of lines of code."""
    before = draft.path[: draft.path.index(node) + 1] if node in draft.path else []
    return not node.protected and any(one.pull_request for one in before)


def _notes(draft: DecisionBuilder, seen: Inspected) -> list[str]:
    notes = about_phases.briefings(draft.item)
    if (node := last_critic(draft)) and seen.lines_since != 0 and (node != draft.item.node or _spared(draft)):
        lines = f"{seen.lines_since:,} line{'s' * (seen.lines_since > 1)}" if seen.lines_since else "the files"
        notes.append(about_phases.UNSEEN_BY_CRITIC.format(lines=lines, node=node))
    asked = any(node.records_results for node in draft.path)
    for plan in artifacts.awaiting_results(draft.graph, draft.item.run.selections) if asked else ():
        if plan.path in seen.files and not artifacts.has_results(seen.files[plan.path]):
            notes.append(about_phases.NO_RESULTS.format(path=plan.path))
    return notes
