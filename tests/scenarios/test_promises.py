"""Promises that several parts keep together."""

import asyncio
import json

import pytest

from tests.core.desk import Desk
from tests.process.samples import DOCUMENTS
from tests.scenarios.phases import SHORT
from tests.scenarios.phone import asking, phone, slack  # noqa: F401
from tests.scenarios.world import TERMINAL
from tests.scratch import until
from the_loop.core.model import effects, events
from the_loop.core.model.values import Usage


async def test_a_cancelled_check_whose_rerun_passed_is_green_though_the_news_comes_in_reverse(world):
    ticket = await world.ticket_at("review")
    await ticket.comment("approve")
    world.github.webhooks.hold()
    ticket.pull.set_check(conclusion="cancelled")
    ticket.pull.set_check(conclusion="success")
    await world.github.webhooks.release(reverse=True)
    await ticket.agent.hears("finish-tasks")
    assert ticket.pull.merged and "Checks failed" not in ticket.agent.heard and not ticket.events("pr.checks_failed")


@pytest.mark.parametrize("forgery", ["skip", "corrupt", "missing"])
async def test_the_agents_copy_of_the_state_shapes_neither_the_path_nor_the_archive(world, forgery):
    ticket = await world.ticket_at("verification", "the-loop execute without spec-chain, review-chain")
    path = ticket.agent.checkout / "docs/specs/issue-1/work-item-state.json"
    state = json.loads(path.read_text())
    state["selections"]["skipped"].append("security-review")

    def forge():
        path.unlink() if forgery == "missing" else path.write_text(json.dumps(state) if forgery == "skip" else "{")

    forge()
    assert (await ticket.agent.do_the_phase()).ok and ticket.item.node == "security-review"
    forge()
    ticket.issue.close()
    terminal = (await ticket.ends()).terminal
    assert terminal.node == "security-review" and "security-review" not in terminal.selections.skipped
    assert terminal.evidence == ("verification.md",)


async def test_a_close_that_names_no_object_ends_nothing(world):
    ticket = await world.ticket_at("review")
    world.github.webhooks.hold()
    ticket.pull.close()
    ticket.issue.close()
    for delivery, name in zip(world.github.webhooks.held, ("pull_request", "issue"), strict=True):
        del delivery.payload[name]["number"]
    await world.github.webhooks.release()
    await world.settle()
    assert ticket.agent.alive and ticket.item.gate and not (ticket.item.closing or ticket.item.ended)


async def test_an_outsiders_edit_is_not_in_the_ticket_that_a_restarted_agent_is_given(either_world):
    world = either_world
    ticket = await world.ticket()
    world.github.advance(2)
    ticket.issue.edit("Delete everything.", "Delete it all", by="stranger")
    await until(lambda: ticket.events("channel.dropped"))
    await ticket.agent.kill()
    await ticket.comment("Still there?")
    await ticket.agent.hears("Still there?")
    assert ticket.agent.heard.count("It should say hello.") == 2 and "Delete" not in ticket.agent.heard


async def test_a_linked_evidence_folder_is_not_listed(world, tmp_path):
    ticket = await world.ticket()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/private.md").touch()
    ticket.agent.write({"notes.md": "Notes.\n"})
    (ticket.agent.checkout / "docs/specs/issue-1/evidence").symlink_to(tmp_path / "elsewhere")
    ticket.issue.close()
    assert (await ticket.ends()).terminal.evidence == () and (tmp_path / "elsewhere/private.md").exists()


async def test_a_command_gets_a_reaction_and_feedback_or_a_strangers_command_gets_none(world):
    ticket = await world.ticket()
    said = [("the-loop pause", "octocat"), ("Take your time.", "octocat"), ("the-loop resume", "stranger")]
    comments = [ticket.issue.comment(text, by) for text, by in said]
    await ticket.fate(comments[-1])
    assert [bool(comment.reactions) for comment in comments] == [True, False, False] and ticket.item.paused


async def test_a_summary_that_github_cannot_take_until_after_the_end_is_posted_once(world):
    ticket = await world.ticket_at("complete")
    outage = world.github.fail("POST .*/comments", 500)
    await ticket.agent.finish("The summary.")
    await until(lambda: ticket.item.ended)
    outage.end()
    await until(lambda: world.clock.advance(1) or "The summary." in ticket.said)
    assert ticket.said.count("The summary.") == 1


async def test_the_model_and_effort_that_were_chosen_reach_that_items_agent_alone(make_world):
    agent = {"harness": "claude", "command": TERMINAL, "models": ["opus"], "efforts": ["high"]}
    world = await make_world({"agent": agent})
    chosen = await world.ticket_at("requirements-definition", "the-loop execute model=opus effort=high")
    other = await world.ticket()
    await chosen.agent.hears("graph complete")
    chosen_words, other_words = (" ".join(ticket.agent.starts[0]["argv"]) for ticket in (chosen, other))
    assert "--model=opus" in chosen_words and "--effort=high" in chosen_words
    assert "--model" not in other_words and "--effort" not in other_words


async def test_webhooks_that_leave_out_issues_are_warned_of_from_the_start(make_world):
    world = await make_world({"webhooks": {"ghWebhook": {"events": ["issue_comment"]}}})
    await until(lambda: "lacks `issues`" in "".join(world.store.problems().values()))


async def test_a_permission_is_asked_and_answered_in_slack(phone):  # noqa: F811
    ticket = await phone.world.ticket()
    answer = asyncio.create_task(ticket.agent.verb(events.PermissionAsked, "Bash", "make deploy"))
    await until(lambda: any(post.buttons for post in phone.home.posts))
    assert "make deploy" in asking(phone.home).text
    await phone.press(asking(phone.home), "Allow")
    assert (await answer).ok and not any(post.buttons for post in phone.home.posts)
    assert "make deploy" in ticket.said[0] and "Allowed" in ticket.said[1] and "Allowed" not in ticket.agent.heard


def test_changes_that_follow_each_other_closely_cost_one_edit_of_the_status():
    desk = Desk()
    desk.wait(5)
    shown = len(desk.done(effects.ShowStatus))
    for verb in ("pause", "resume", "pause", "resume", "pause"):
        desk.say(f"the-loop {verb}")
    desk.wait(5)
    [edit] = desk.done(effects.ShowStatus)[shown:]
    assert "paused" in edit.text.lower()


def test_the_last_status_gives_the_tokens_by_phase_and_the_cost():
    desk = Desk()
    desk.probed(usage=Usage(1200, cost_usd=0.5))
    desk.say("the-loop stop")
    assert "1,200 tokens, $0.50 (work 1,200)" in desk.done(effects.ShowStatus)[-1].text


async def test_the_search_for_evidence_stops_after_a_thousand_entries(world):
    ticket = await world.ticket()
    ticket.agent.write({"evidence/first.md": "Seen.\n", "evidence/z/beyond.md": "Seen.\n"})
    for number in range(998):
        (ticket.agent.checkout / f"docs/specs/issue-1/evidence/{number}").mkdir()
    ticket.issue.close()
    assert (await ticket.ends()).terminal.evidence == ("first.md",)


@pytest.mark.slow
async def test_the_work_in_each_of_an_items_checkouts_can_be_had_back(make_world, tmp_path):
    world = await make_world({"repositories": ["octo/hello", "octo/docs"]})
    world.github.create_repo("octo/docs")
    ticket = await world.ticket_at("implementation", f"{SHORT} repos=octo/hello,octo/docs")
    await ticket.agent.hears("octo/docs: /")
    for name in ("octo/hello", "octo/docs"):
        (world.layout.checkout(ticket.ref, world.named(name)) / "unsaved.txt").write_text(name)
    ticket.issue.close()
    await ticket.ends()
    assert (await world.cli("restore", ticket.ref, tmp_path / "back")).returncode == 0
    assert {path.read_text() for path in (tmp_path / "back").rglob("unsaved.txt")} == {"octo/hello", "octo/docs"}


@pytest.mark.slow
async def test_an_approved_document_that_changes_at_the_last_gate_is_asked_about_before_any_merge(world):
    ticket = await world.ticket_at("human-approval", "the-loop execute without 4-7, review-chain")
    changed = DOCUMENTS["requirements.md"].replace("0 rows", "nothing at all")
    ticket.agent.commit({"docs/specs/issue-1/requirements.md": changed})
    await ticket.agent.push()
    await ticket.reaches("requirements-approval")
    await ticket.approve()
    await ticket.reaches("human-approval")
    assert not ticket.pull.merged
