"""The full graph: phase selection, document gates, critics and custom graphs."""

import json
import sys

import pytest

from tests.process.samples import DOCUMENTS
from tests.scenarios.phases import checklist, untick
from tests.scratch import git, until

CUSTOM = """\
name: pdlc-adhoc-loop
nodes:
  - id: draft
    assignment: Write a haiku.
    commands: ["test -f haiku.txt"]
    pullRequest: true
    next: sign-off
  - {id: sign-off, kind: gate, approvesCommits: true, onChanges: draft, next: complete}
"""


async def test_the_full_graph_is_walked_gate_by_gate_and_leaves_a_record_that_check_accepts(make_world, tmp_path):
    world = await make_world({"repositories": [{"name": "octo/hello", "testCommand": "test -f greeting.txt"}]})
    ticket = await world.ticket_at("requirements-definition")
    refused = await ticket.agent.claim()
    assert not refused.ok and "requirements.md" in refused.text

    await ticket.walk_to("requirements-approval")
    page = "src/commit" if ticket.ref.startswith("gitea:") else "blob"
    head = git(ticket.agent.checkout, "rev-parse", "HEAD")
    assert f"/{page}/{head}/docs/specs/issue-1/requirements.md" in ticket.said[-1]
    await ticket.walk_to("human-approval")
    shown = ticket.pull.head
    assert any("Briefing" in comment.text for comment in ticket.pull.comments)
    await ticket.walk_to("complete")
    assert ticket.pull.merged and ticket.pull.head == shown
    await ticket.agent.finish()
    terminal = (await ticket.ends()).terminal
    assert "verification.md" in terminal.evidence and terminal.selections.skipped == ("brainstorming",)
    assert not any(saved.unpushed for saved in ticket.item.workspace.saved)

    git(tmp_path, "clone", "-q", world.repo.clone_url, "merged")
    assert (await world.cli("check", "--all", "--fail-on", "block", cwd=tmp_path / "merged")).returncode == 0
    log = world.repo.file("docs/specs/issue-1/execution-log.md")
    assert "octo/hello#2" in log and "test -f greeting.txt" in log
    archived = json.loads((await world.cli("check", ticket.ref, "--format", "json", cwd=tmp_path / "merged")).stdout)
    assert archived["archived"]["outcome"] == "completed"


async def test_execute_freezes_what_authorised_people_ticked_and_typed(either_world):
    world = either_world
    ticket = await world.ticket_at("phase-selection")
    untick(checklist(ticket), "self-review", by="stranger")
    untick(checklist(ticket), "tasks-breakdown", by="hubot")
    for clause, reason in (("12", "unskippable-phase"), ("nonsense", "unknown-phase"), ("", "empty-clause")):
        await ticket.comment(f"the-loop execute without {clause}")
        assert ticket.events("channel.dropped")[-1]["reason"] == reason and ticket.item.node == "phase-selection"
    assert not ticket.agent.starts

    await ticket.comment("the-loop execute without 14 *Sent using* @Claude")
    assert set(ticket.item.run.selections.skipped) == {"brainstorming", "tasks-breakdown", "capability-docs"}
    assert "capability-docs" in ticket.said[-1]
    assert await ticket.comment("the-loop execute") == "not-selecting"


async def test_an_unreadable_checklist_is_refused_and_offered_again(world):
    ticket = await world.ticket_at("phase-selection")
    checklist(ticket).delete()
    await ticket.comment("the-loop execute")
    assert ticket.events("channel.dropped")[-1]["reason"] == "checklist-unreadable"
    await ticket.comment("the-loop execute")
    assert ticket.item.node == "requirements-definition"


async def test_a_changed_document_is_asked_about_again_but_recorded_results_are_not(world):
    ticket = await world.ticket_at("tasks-breakdown")
    ticket.agent.write({"testing-plan.md": DOCUMENTS["testing-plan.md"] + "All passed.\n"})
    assert (await ticket.agent.do_the_phase()).ok and ticket.item.node == "implementation"

    ticket.agent.write({"requirements.md": DOCUMENTS["requirements.md"].replace("0 rows", "nothing at all")})
    await ticket.agent.do_the_phase()
    assert ticket.item.node == "requirements-approval"
    await ticket.approve()
    assert ticket.item.node == "implementation"
    assert (await ticket.agent.claim()).ok and ticket.item.node == "verification"


async def test_editing_the_exported_state_moves_nothing(world):
    ticket = await world.ticket_at("security-review", "the-loop execute without spec-chain, review-chain")
    path = ticket.agent.checkout / "docs/specs/issue-1/work-item-state.json"
    path.write_text(path.read_text().replace('"currentNode": "security-review"', '"currentNode": "complete"'))
    assert '"currentNode": "complete"' in path.read_text()
    assert not (await ticket.agent.claim()).ok and ticket.item.node == "security-review"


async def test_documents_can_be_reviewed_on_a_draft_pull_request(world):
    ticket = await world.ticket_at("requirements-approval", "the-loop execute surface=pr")
    assert ticket.pull.draft and "requirements.md" in ticket.pull.comments[-1].text
    await ticket.fate(ticket.pull.review("approved"))
    await ticket.walk_to("verification")
    assert len(world.repo.pulls) == 1 and not ticket.pull.draft and "Closes #1" in ticket.pull.body


async def test_repeated_blocks_escalate_and_a_person_sends_the_item_on(world):
    ticket = await world.ticket()
    for _ in range(5):
        await ticket.agent.claim()
    assert ticket.item.node == "escalated" and "needs a person" in ticket.said[-1]
    await ticket.comment("the-loop resume, the file is greeting.txt")
    await ticket.agent.hears("the file is greeting.txt")
    assert ticket.item.node == "work"


async def test_forcing_is_on_the_record_and_never_merges(world):
    ticket = await world.ticket_at("review")
    done = await world.cli("graph", "force", ticket.ref, "complete", "--reason", "Merged elsewhere")
    await world.advance(600)
    assert done.returncode == 0, done.stderr
    assert "Merged elsewhere" in ticket.said[-1] and not ticket.pull.merged and not ticket.item.run.approvals
    assert "must merge or close" in (await ticket.agent.claim()).text


async def test_a_gate_can_need_several_named_approvers(make_world):
    rule = {"review": {"approvers": ["octocat", "Hubot"], "required": 2}}
    world = await make_world({"routing": {"authorizedUsers": ["octocat", "hubot", "monalisa"], "gates": rule}})
    ticket = await world.ticket_at("review")
    assert await ticket.comment("approve", by="monalisa") == "not-an-approver"
    assert not (await world.operator("command", ticket.ref, "approve")).ok
    await ticket.comment("approve")
    await ticket.comment("approve")
    assert not ticket.item.approved
    await ticket.comment("approve", by="hubot")
    assert [approval.by for approval in ticket.item.run.approvals] == ["octocat", "hubot"]


@pytest.mark.parametrize("outcome", ["fixed", "overruled"])
async def test_blocking_findings_hold_the_phase_until_fixed_or_overruled(make_world, outcome):
    finding = '[{"blocking": true, "title": "No farewell", "detail": "Say goodbye.", "where": "greeting.txt"}]'
    script = f"import os; print('{{\"findings\": %s}}' % ('[]' if os.path.exists('bye') else '{finding}'))"
    world = await make_world({"agent": {"critic": {"command": [sys.executable, "-c", script]}}})
    ticket = await world.ticket_at("critic-review", "the-loop execute without spec-chain")
    await ticket.agent.hears("No farewell")
    assert not (await ticket.agent.do_the_phase()).ok
    if outcome == "fixed":
        ticket.agent.commit({"bye": ""})
    assert not (await ticket.agent.claim()).ok
    if outcome == "overruled":
        assert ticket.item.node == "escalated" and "No farewell" in ticket.said[-1]
        await ticket.comment("approve")
    assert (await ticket.agent.claim()).ok and ticket.item.node == "security-review"
    assert (
        "No farewell" in (ticket.agent.checkout / "docs/specs/issue-1/evidence/critic-review-findings.md").read_text()
    )


async def test_a_custom_graph_comes_from_the_default_branch_and_the_item_keeps_it(world):
    world.repo.push("main", {".the-loop/graphs/haiku.yaml": CUSTOM})
    ticket = await world.ticket()
    assert "Write a haiku." in ticket.agent.heard
    lax = CUSTOM.replace("test -f haiku.txt", "exit 0")
    ticket.agent.commit({".the-loop/graphs/haiku.yaml": lax})
    world.repo.push("main", {".the-loop/graphs/haiku.yaml": CUSTOM.replace("next: sign-off", "next: nowhere")})
    await ticket.agent.open_pull()
    await world.restart()
    assert "test -f haiku.txt" in (await ticket.agent.claim()).text

    broken = world.issue()
    await broken.comment("the-loop do")
    await until(lambda: broken.said)
    assert "nowhere" in broken.said[-1]


async def test_a_document_that_is_sent_back_is_revised_and_its_next_request_links_the_change(world):
    ticket = await world.ticket_at("requirements-approval")
    shown = ticket.item.gate.branches[0].head
    await ticket.comment("the-loop changes cover large files")
    await ticket.agent.hears("Do not start over")
    assert "from this outline" not in ticket.agent.heard.partition("cover large files")[2]
    ticket.agent.write({"requirements.md": DOCUMENTS["requirements.md"] + "Large files too.\n"})
    assert (await ticket.agent.claim()).ok
    assert f"/compare/{shown}...{ticket.item.gate.branches[0].head}" in ticket.said[-1]


async def test_an_agent_restarted_after_the_critic_reported_is_not_told_to_wait_for_it(make_world):
    world = await make_world({"agent": {"critic": {"command": [sys.executable, "-c", "print('{\"findings\": []}')"]}}})
    ticket = await world.ticket_at("critic-review", "the-loop execute without spec-chain")
    await ticket.agent.hears("no blocking findings")
    await world.settle()
    await ticket.agent.kill()
    await ticket.agent.hears("You were interrupted")
    assert "A second agent has reviewed this work" in ticket.agent.heard
    assert "end your turn and wait" not in ticket.agent.heard.partition("You were interrupted")[2]
