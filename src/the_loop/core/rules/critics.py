"""The daemon's own second opinion. Open blocking findings hold their node."""

from the_loop.core import briefs, words
from the_loop.core.effects import RunCritic
from the_loop.core.events import CriticReported
from the_loop.core.item import Critique
from the_loop.core.rules import agent, budgets, walk
from the_loop.core.turn import Turn
from the_loop.process import assignment

MOST_ROUNDS = 3


def converge(turn: Turn) -> None:
    item = turn.item
    wanted = turn.kind == "work" and turn.node.critic and not (item.critique or item.paused or item.ended)
    if wanted and walk.has_critic(turn) and agent.ensure_checkout(turn):
        item.critique = Critique(item.node)
        _run(turn, item.critique)


def holds(turn: Turn) -> bool:
    """A claim cannot wave findings away: the critic is asked whether they still stand."""
    critique = turn.item.critique
    if critique is None or not any(finding.blocking for finding in critique.findings):
        return False
    _run(turn, critique)
    return True


def _run(turn: Turn, critique: Critique) -> None:
    item, critic, chosen = turn.item, turn.settings.agent.critic, turn.item.selections
    critique.running, critique.rounds = True, critique.rounds + 1
    harness = critic.harness or ("command" if critic.command else chosen.harness)
    model = critic.model or (chosen.model if harness == chosen.harness else "")
    prompt = assignment.critic_prompt(turn.node, walk.context(turn), item.checkouts[0].repo.base)
    turn.log("critic.started", node=item.node, round=critique.rounds, harness=harness)
    turn.do(RunCritic(item.site, item.node, harness, model, briefs.for_critic(prompt, item, critique.findings)))


def on_reported(turn: Turn, report: CriticReported) -> None:
    critique = turn.item.critique
    budgets.spend(turn, report.usage)
    if critique is None or critique.node != report.node:
        return turn.because("overtaken")
    critique.running, critique.findings = False, report.findings
    blocking = sum(finding.blocking for finding in report.findings)
    text = briefs.findings(report.findings)
    _record(turn, critique, f"## Round {critique.rounds}\n\n{text}")
    turn.log("critic.reported", node=report.node, round=critique.rounds, findings=report.findings)
    if blocking and critique.rounds >= MOST_ROUNDS:
        walk.escalate(turn, words.FINDINGS_STAND.format(rounds=critique.rounds), text, over_findings=True)
    verdict = briefs.FINDINGS_BLOCK if blocking else briefs.FINDINGS_PASS if report.findings else briefs.NO_FINDINGS
    turn.tell(verdict.format(findings=text))


def on_failed(turn: Turn, reason: str) -> None:
    """A critic that could not run has passed nothing."""
    if turn.item.critique:
        turn.item.critique = None
        walk.escalate(turn, words.CRITIC_FAILED, reason, over_findings=True)


def overrule(turn: Turn, by: str) -> None:
    item = turn.item
    assert item.escalation is not None
    item.critique = Critique(item.escalation.node, running=False)
    _record(turn, item.critique, words.OVERRULED.format(by=by))
    turn.log("critic.overruled", node=item.escalation.node, by=by)
    turn.tell(words.OVERRULED.format(by=by))


def _record(turn: Turn, critique: Critique, text: str) -> None:
    reports, path = turn.item.critic_reports, f"evidence/{critique.node}-findings.md"
    reports[path] = f"{reports.get(path, f'# Findings at {critique.node}')}\n\n{text}".rstrip() + "\n"
    walk.write_exports(turn)
