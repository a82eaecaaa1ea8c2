"""Phases that are handed over together, and what one claim passes."""

import re
import sys

import pytest

from tests.process.samples import DOCUMENTS
from tests.scenarios.phases import SHORT
from tests.scratch import commit, git, until
from the_loop.core.model import events

CRITIC = {"agent": {"critic": {"command": [sys.executable, "-c", "print('{\"findings\": []}')"]}}}
TESTED = {"repositories": [{"name": "octo/hello", "testCommand": "! grep -r broken greeting.txt"}]}
PROTECTED = ["implementation", "security-review"]
CUSTOM = """\
name: pdlc-adhoc-loop
nodes:
  - {id: one, commands: ["test -f one"], pullRequest: true}
  - {id: two, commands: ["test -f two"]}
  - {id: three, commands: ["test -f three"]}
  - {id: polish, assignment: Tidy it up.}
  - {id: sign-off, kind: gate, approvesCommits: true}
"""


def passed(ticket):
    return [event["node"] for event in ticket.events("claim.passed")]


async def do_as_told(ticket):
    """Do all that the latest assignment asks, knowing nothing else, and claim as it says."""
    agent = ticket.agent
    if not hasattr(agent, "told"):
        await agent.hears(f"## issue-1: {ticket.item.node}")
    text = vars(agent).pop("told", agent.heard).rpartition("## issue-1: ")[2]
    await until(lambda: not (ticket.item.run.critique and ticket.item.run.critique.running))
    agent.write({name: DOCUMENTS[name] for name in re.findall(r"^- `docs/specs/issue-1/(\S+)`", text, re.M)})
    if "pr create" in text:
        agent.commit({"greeting.txt": "one\ntwo\nthree\n"})
        await agent.open_pull()
    if "pr brief" in text:
        await agent.verb(events.Brief, "It greets in three lines.\n\nRead greeting.txt.")
    answer = await agent.claim(re.findall(r"--node ([\w-]+)", text)[-1], "It greets now." * ("--summary" in text))
    assert answer.ok and "still to do" not in answer.text, answer.text
    if not ticket.item.gate:
        agent.told = answer.text


async def test_a_three_line_fix_takes_five_claims_and_a_small_change_at_the_last_gate_one(make_world):
    world = await make_world(CRITIC | TESTED)
    ticket, claims = await world.ticket_at("requirements-definition"), 0
    while ticket.item.node != "human-approval":
        claims += not ticket.item.gate
        await (ticket.approve() if ticket.item.gate else do_as_told(ticket))
    path = world.store.graph(ticket.item.run.graph).path(["brainstorming"])
    assert claims == 4 and passed(ticket) == [node.id for node in path if node.kind == "work"]
    assert [step.node for step in ticket.item.run.transitions] == [node.id for node in path[:-1]]
    briefing = next(comment for comment in ticket.pull.comments if "Briefing" in comment.text)
    assert "It greets now." in ticket.said[-1] and f"[briefing]({briefing.url})" in ticket.said[-1]
    assert "`testing-plan.md` records no results" in ticket.said[-1] and "critic" not in ticket.said[-1]

    before = len(passed(ticket))
    await ticket.comment("the-loop changes say 3")
    await ticket.agent.hears("implementation to reviewer-briefing")
    assert "Follow every input" in ticket.agent.heard.partition("say 3")[2]
    ticket.agent.write({"testing-plan.md": DOCUMENTS["testing-plan.md"] + "Both passed.\n"})
    ticket.agent.commit({"greeting.txt": "one\ntwo\n3\n"})
    assert (await ticket.agent.claim("implementation")).ok
    assert ticket.item.gate.node == "human-approval" and {*PROTECTED} <= {*passed(ticket)[before:]}
    assert git(ticket.agent.checkout, "show", f"{ticket.pull.head}:greeting.txt") == "one\ntwo\n3"
    assert len(ticket.events("critic.started")) == len(ticket.events("critic.spared")) == 1
    assert "The critic has not seen 2 lines" in ticket.said[-1] and "no results" not in ticket.said[-1]

    await ticket.walk_to("complete")
    assert (await ticket.agent.finish()).ok and ticket.pull.merged


async def test_small_changes_add_up_until_the_critic_looks_again_and_a_merge_of_the_base_is_none(make_world):
    world = await make_world(CRITIC)
    ticket = await world.ticket_at("human-approval", "the-loop execute without spec-chain")
    assert "Start with greeting.txt." in ticket.said[-1]  # No claim had a summary.
    world.repo.push("main", {"theirs.txt": "line\n" * 500})
    await world.ticket()  # The daemon fetches the base for it.
    for name, node in (("a.txt", "human-approval"), ("b.txt", "critic-review")):
        await ticket.comment("the-loop changes more")
        git(ticket.agent.checkout, "pull", "-q", "--no-rebase", "--no-edit", world.repo.clone_url, "main")
        ticket.agent.commit({name: "line\n" * 30})
        assert (await ticket.agent.claim()).ok and ticket.item.node == node
    await until(lambda: len(ticket.events("critic.reported")) == 2)
    assert (await ticket.agent.claim()).ok and "critic" not in ticket.said[-1]


@pytest.mark.parametrize("fault", ["tests", "record"])
async def test_a_small_change_does_not_get_past_a_protected_phase_that_no_longer_holds(make_world, fault):
    world = await make_world(TESTED)
    ticket = await world.ticket_at("human-approval", SHORT)
    await ticket.comment("the-loop changes more")
    ticket.agent.commit({"greeting.txt": "broken" if fault == "tests" else "fine"})
    ticket.agent.write({"evidence/security-review.md": "TBD"} if fault == "record" else {})
    answer = await ticket.agent.claim("security-review")
    assert not answer.ok and ticket.item.node == PROTECTED[fault == "record"]
    assert ("exited with 1" if fault == "tests" else "Passed: implementation, verification.") in answer.text


async def test_a_claim_at_the_gate_itself_judges_the_protected_phases_too(world):
    ticket = await world.ticket_at("human-approval", SHORT)
    ticket.agent.write({"evidence/security-review.md": "TBD"})
    refused = await ticket.agent.claim()
    assert not refused.ok and "security-review.md" in refused.text and len(ticket.events("gate.opened")) == 1


async def test_a_change_that_grows_after_the_critic_was_spared_goes_to_the_critic(make_world):
    world = await make_world(CRITIC)
    graph = CUSTOM.replace("id: two,", "id: two, critic: Look.,").replace(
        "  - {id: polish, assignment: Tidy it up.}\n", ""
    )
    world.repo.push("main", {".the-loop/graphs/custom.yaml": graph})
    ticket = await world.ticket()
    ticket.agent.commit({"one": "", "two": "", "three": ""})
    await ticket.agent.open_pull()
    await ticket.agent.claim()
    await until(lambda: ticket.events("critic.reported"))
    await ticket.agent.claim()
    await ticket.comment("the-loop changes more")
    git(ticket.agent.checkout, "rm", "-q", "two")
    ticket.agent.commit()
    assert "`two` is still to do" in (await ticket.agent.claim()).text and ticket.events("critic.spared")
    ticket.agent.commit({"two": "line\n" * 50})
    assert not (await ticket.agent.claim()).ok
    await until(lambda: len(ticket.events("critic.reported")) == 2)
    assert (await ticket.agent.claim()).ok and ticket.item.gate


async def test_documents_alone_do_not_carry_a_claim_through_implementation(world, tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", "mine")
    commit(tmp_path / "mine", {"README.md": "Hello\n"}, "Begin")
    ticket = await world.local_ticket(tmp_path / "mine", "start")
    await ticket.reaches("phase-selection")
    await ticket.comment("execute without 2-6")
    answer = await ticket.agent.do_the_phase()  # Its tasks are ticked already.
    assert answer.ok and ticket.item.node == "implementation" and "outside the spec folder" in answer.text

    (ticket.agent.checkout / "stray.txt").write_text("")
    refused = await ticket.agent.claim()
    assert "Your checkout has uncommitted files: stray.txt" in refused.text and "mine" not in refused.text


async def test_a_custom_graph_is_claimed_one_phase_at_a_time_or_as_far_as_it_holds(world):
    world.repo.push("main", {".the-loop/graphs/custom.yaml": CUSTOM})
    ticket = await world.ticket()
    assert "one to three" in ticket.agent.heard and "Tidy it up." not in ticket.agent.heard
    assert "has not reached" in (await ticket.agent.claim("polish")).text
    ticket.agent.commit({"one": ""})
    await ticket.agent.open_pull()
    assert (await ticket.agent.claim("one")).ok and ticket.item.node == "two" and not ticket.events("claim.blocked")
    ticket.agent.commit({"two": "", "three": ""})
    assert "Tidy it up." in (await ticket.agent.claim("two")).text and ticket.item.node == "polish"
    assert (await ticket.agent.claim("three")).ok and ticket.item.node == "polish"
    assert (await ticket.agent.claim("polish")).ok and passed(ticket) == ["one", "two", "three", "polish"]


async def test_a_proof_must_name_tests_that_exist(world):
    ticket = await world.ticket_at("evidence", "the-loop execute without spec-chain")
    proofs = "- Empty: `tests/test_a.py::test_empty[x]`\n- Adds: test_adds_up\n- Both: `pytest -k test_emp`\n"
    ticket.agent.write({"evidence/acceptance.md": proofs})
    ticket.agent.commit({"README.md": "test_empty", "tests/test_b.py": "def test_empty_file(): ..."})
    refused = await ticket.agent.claim()
    assert not refused.ok and "not in the repository: test_a.py, test_empty, test_adds_up." in refused.text
    ticket.agent.commit({"tests/test_a.py": "def test_empty(x): ...", "sum_test.rb": 'test "adds up" do'})
    assert (await ticket.agent.claim()).ok and ticket.item.node == "capability-docs"
