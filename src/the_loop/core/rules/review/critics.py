"""The daemon's own second opinion. Open blocking findings hold their node."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import RunCritic
from the_loop.core.model.events import CriticReported
from the_loop.core.model.item import Critique
from the_loop.core.model.values import Command
from the_loop.core.rules.agent import budgets
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.review import requirements
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_agents, for_people
from the_loop.process import assignment

MOST_ROUNDS = 3


def converge(draft: DecisionBuilder) -> None:
    item = draft.item
    wanted = draft.kind == "work" and draft.node.critic and not (item.run.critique or item.paused or item.ended)
    if wanted and transitions.has_critic(draft) and checkouts.ensure(draft):
        item.run.critique = Critique(item.node)
        _run(draft, item.run.critique)


def holds(draft: DecisionBuilder) -> bool:
    """A claim cannot wave findings away: the critic is asked whether they still stand."""
    critique = draft.item.run.critique
    if critique is None or not any(finding.blocking for finding in critique.findings):
        return False
    _run(draft, critique)
    return True


def _run(draft: DecisionBuilder, critique: Critique) -> None:
    item, critic, chosen = draft.item, draft.settings.agent.critic, draft.item.run.selections
    critique.running, critique.rounds = True, critique.rounds + 1
    harness = critic.harness or ("command" if critic.command else chosen.harness)
    model = critic.model or (chosen.model if harness == chosen.harness else "")
    prompt = assignment.critic_prompt(draft.node, transitions.context(draft), item.workspace.checkouts[0].repo.base)
    draft.log("critic.started", node=item.node, round=critique.rounds, harness=harness)
    prompt = for_agents.for_critic(prompt, item, critique.findings)
    draft.do(RunCritic(item.site, item.node, harness, model, prompt, _tests(draft)))


def _tests(draft: DecisionBuilder) -> tuple[Command, ...]:
    """A fork's code is neither set up nor tested."""
    names = [checkout.repo.name for checkout in draft.item.workspace.checkouts if not checkout.untrusted]
    return tuple(
        requirements.test_command(draft, name) or Command(name, "", setup=transitions.setup_command(draft, name))
        for name in names
    )


def on_reported(draft: DecisionBuilder, report: CriticReported) -> None:
    critique = draft.item.run.critique
    budgets.spend(draft, report.usage)
    if critique is None or critique.node != report.node:
        return draft.because("overtaken")
    critique.running, critique.findings = False, report.findings
    blocking = sum(finding.blocking for finding in report.findings)
    text = for_agents.findings(report.findings)
    _record(draft, critique, f"## Round {critique.rounds}\n\n{text}")
    draft.log("critic.reported", node=report.node, round=critique.rounds, findings=report.findings)
    if blocking and critique.rounds >= MOST_ROUNDS:
        transitions.escalate(draft, for_people.FINDINGS_STAND.format(rounds=critique.rounds), text, over_findings=True)
    verdict = (
        for_agents.FINDINGS_BLOCK
        if blocking
        else for_agents.FINDINGS_PASS
        if report.findings
        else for_agents.NO_FINDINGS
    )
    draft.tell(verdict.format(findings=text))


def on_failed(draft: DecisionBuilder, reason: str) -> None:
    """A critic that could not run has passed nothing."""
    if draft.item.run.critique:
        draft.item.run.critique = None
        transitions.escalate(draft, for_people.CRITIC_FAILED, reason, over_findings=True)


def overrule(draft: DecisionBuilder, by: str) -> None:
    item = draft.item
    assert item.run.escalation is not None
    item.run.critique = Critique(item.run.escalation.node, running=False)
    _record(draft, item.run.critique, for_people.OVERRULED.format(by=by))
    draft.log("critic.overruled", node=item.run.escalation.node, by=by)
    draft.tell(for_people.OVERRULED.format(by=by))


def _record(draft: DecisionBuilder, critique: Critique, text: str) -> None:
    reports, path = draft.item.run.critic_reports, f"evidence/{critique.node}-findings.md"
    reports[path] = f"{reports.get(path, f'# Findings at {critique.node}')}\n\n{text}".rstrip() + "\n"
    transitions.write_exports(draft)
