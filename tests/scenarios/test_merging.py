"""From `the-loop do` to a merge."""

import pytest

from tests.scratch import until
from the_loop.core.model import events


async def test_a_ticket_becomes_a_merged_pull_request(either_world):
    world = either_world
    ticket = await world.ticket(title="Greet people", body="It should say hello.")
    assert "It should say hello." in ticket.agent.heard

    ticket.agent.commit({"greeting.txt": "hello\n"})
    await ticket.agent.open_pull()
    assert (await ticket.agent.claim("work")).ok
    assert ticket.pull.head[:7] in ticket.said[-1]

    await ticket.approve()
    await ticket.agent.hears("finish-tasks")
    assert ticket.pull.merged and ticket.issue.closed and ticket.agent.alive
    assert world.repo.file("greeting.txt") == "hello\n"

    checkout = ticket.agent.checkout
    await ticket.agent.finish("Shipped the greeting.")
    assert (await ticket.ends()).outcome == "completed"
    assert ticket.said[-1] == "Shipped the greeting."
    assert not checkout.exists() and not ticket.agent.alive and not world.tmux("list-sessions")
    [closed] = ticket.events("session.autoclosed")
    assert closed["merged"] and closed["finished"]
    assert list(ticket.issue.labels) == list(ticket.pull.labels) == ["loop:complete"]
    assert sum(comment.text.startswith("**the-loop** ·") for comment in ticket.issue.comments) == 1


async def test_work_passes_only_when_the_daemons_own_test_run_does(make_world):
    repository = {"name": "octo/hello", "setupCommand": "touch prepared", "testCommand": "cat prepared fixed"}
    world = await make_world({"repositories": [repository]})
    ticket = await world.ticket()
    assert "Nothing has changed" in (await ticket.agent.claim()).text

    ticket.agent.commit()
    (ticket.agent.checkout / "fixed").touch()
    answer = await ticket.agent.claim()
    assert not answer.ok and "uncommitted files: fixed" in answer.text and "pr create" in answer.text

    (ticket.agent.checkout / "fixed").unlink()
    await ticket.agent.open_pull()
    answer = await ticket.agent.claim()
    assert not answer.ok and "fixed: No such file" in answer.text and "prepared: No" not in answer.text

    ticket.agent.commit({"fixed": ""})
    assert (await ticket.agent.claim()).ok and ticket.item.node == "review"


async def test_a_repeated_claim_is_harmless_and_passes_no_gate(world):
    ticket = await world.ticket_at("review")
    assert (await ticket.agent.claim("work")).ok
    assert not (await ticket.agent.claim()).ok and not (await ticket.agent.claim("review")).ok
    assert not (await ticket.agent.claim("complete")).ok
    assert not (await ticket.agent.verb(events.CloseOwnTicket)).ok
    assert ticket.item.node == "review" and len(ticket.events("gate.opened")) == 1 and not ticket.issue.closed


async def test_changes_send_the_work_back(either_world):
    ticket = await either_world.ticket_at("review")
    await ticket.comment("the-loop changes use a capital H")
    await ticket.agent.hears("use a capital H")
    assert ticket.item.node == "work"

    await ticket.walk_to("review")
    await ticket.fate(ticket.pull.review("changes_requested", "And a full stop."))
    await ticket.agent.hears("And a full stop.")
    assert ticket.item.node == "work" and not ticket.pull.merged


async def test_a_question_is_claimed_with_a_summary_and_approving_it_completes_the_ticket(world):
    ticket = await world.ticket()
    assert (await ticket.agent.claim(summary="It is in greeting.py.")).ok
    assert "It is in greeting.py." in ticket.said[-1]
    await ticket.approve()
    assert ticket.issue.closed and not world.repo.pulls
    await ticket.agent.finish()
    assert (await ticket.ends()).outcome == "completed"


async def test_a_push_after_approval_is_not_merged_and_approval_is_asked_again(either_world):
    world = either_world
    ticket = await world.ticket_at("review")
    ticket.pull.set_check(conclusion=None)
    await ticket.approve()
    later = ticket.agent.commit()
    await ticket.agent.push()
    ticket.pull.set_check()
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    await world.advance(600)
    assert not ticket.pull.merged and later[:7] in ticket.said[-1]

    await ticket.approve()
    await until(lambda: ticket.pull.merged)


async def test_someone_elses_push_is_tested_and_shown_before_it_can_be_approved(world):
    ticket = await world.ticket_at("review")
    ticket.pull.push({"extra.txt": "mine\n"})
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    assert ticket.item.gate.commits == {ticket.pull.ref: ticket.pull.head}
    assert (ticket.agent.checkout / "extra.txt").exists()


async def test_the_merge_waits_a_bounded_time_for_checks_to_appear(world):
    ticket = await world.ticket_at("review")
    await ticket.comment("approve")
    assert not ticket.pull.merged and ticket.item.status.waits_for == "checks"
    ticket.pull.set_check(conclusion=None)
    await world.advance(3600)
    assert not ticket.pull.merged
    ticket.pull.set_check()
    await until(lambda: ticket.pull.merged)


async def test_the_gates_status_turns_green_only_with_the_approval(world):
    world.repo.required_checks = ["the-loop/gates"]
    ticket = await world.ticket_at("review")
    assert ticket.pull.obstacle()
    await ticket.approve()
    assert ticket.pull.merged


async def test_a_refused_merge_is_explained_and_can_be_tried_again(world):
    ticket = await world.ticket_at("review")
    refusal = world.github.fail("PUT .*/merge", 405, message="At least 2 approving reviews are required.")
    await ticket.approve()
    assert "At least 2 approving reviews" in ticket.said[-1] and ticket.item.status.waits_for == "person"
    refusal.end()
    await ticket.comment("the-loop resume")
    assert ticket.pull.merged


async def test_without_merge_on_approval_a_person_merges(make_world):
    world = await make_world({"routing": {"mergeOnApproval": False}})
    ticket = await world.ticket_at("review")
    await ticket.approve()
    assert not ticket.pull.merged and "yourself" in ticket.said[-1]
    ticket.pull.merge()
    await ticket.agent.hears("finish-tasks")


async def test_being_enqueued_is_not_being_merged(world):
    ticket = await enqueued(world)
    assert ticket.item.node == "review"
    ticket.pull.leave_queue(merged=True)
    await ticket.reaches("complete")


async def test_an_approval_does_not_follow_a_pull_request_to_another_base(world):
    ticket = await world.ticket_at("review")
    world.repo.push("release", {"other.txt": "meanwhile\n"})
    ticket.pull.set_check("test", None)
    await ticket.approve()
    ticket.pull.base = "release"
    ticket.pull.set_check("test", "success")
    await world.advance(61)
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    assert not ticket.pull.merged and not ticket.item.approved


async def enqueued(world):
    world.repo.merge_queue = True
    ticket = await world.ticket_at("review")
    await ticket.approve()
    await until(lambda: ticket.item.merge.request and ticket.item.merge.request.kind == "enqueued")
    return ticket


@pytest.mark.slow
async def test_an_enterprise_server_without_merge_async_queues_and_merges(world):
    world.repo.merge_queue = True
    world.github.fail("merge-async", 404)
    ticket = await world.ticket_at("review")
    await world.cli("approve", ticket.ref)
    await until(lambda: ticket.pull.queued)
    assert any("enqueuePullRequest" in call.body["query"] for call in world.github.calls("graphql"))
    ticket.pull.leave_queue(merged=True)
    await ticket.reaches("complete")


async def test_a_pull_request_that_falls_out_of_the_queue_waits_for_a_person(world):
    ticket = await enqueued(world)
    ticket.pull.leave_queue(merged=False)
    await world.advance(61)
    await until(lambda: "left the merge queue" in ticket.item.status.reason)
    assert ticket.item.status.waits_for == "person" and not ticket.pull.queued
    ticket.issue.comment("the-loop resume")
    await until(lambda: ticket.pull.queued)


@pytest.mark.parametrize("words", ["pause", "stop", "changes use tabs"])
async def test_saying_no_takes_a_pull_request_out_of_the_queue(world, words):
    ticket = await enqueued(world)
    ticket.issue.comment(f"the-loop {words}")
    await until(lambda: not ticket.pull.queued)
    assert not ticket.pull.merged


async def test_the_daemons_own_update_of_a_stale_branch_keeps_the_approval(world):
    world.repo.require_up_to_date = True
    ticket = await world.ticket_at("review")
    approved = ticket.pull.head
    world.repo.push("main", {"other.txt": "meanwhile\n"})
    await ticket.approve()
    await world.advance(30)
    assert ticket.pull.merged and ticket.pull.head != approved and len(ticket.events("gate.opened")) == 1


async def test_conflicts_go_to_the_agent(world):
    ticket = await world.ticket_at("review")
    world.repo.push("main", {"greeting.txt": "quite different\n"})
    await ticket.approve()
    await ticket.agent.hears("git merge origin/main")
    assert not ticket.pull.merged


async def test_failed_checks_reach_the_agent_three_times_and_then_a_person(world):
    ticket = await world.ticket_at("review")
    for number in range(1, 5):
        ticket.pull.set_check(conclusion="failure", log=f"assertion {number} failed")
        await until(lambda number=number: len(ticket.events("pr.checks_failed")) == number)
        if number < 4:
            await ticket.agent.hears(f"assertion {number} failed")
            ticket.agent.commit()
            await ticket.agent.push()
    await world.settle()
    assert "still fail" in ticket.item.status.reason and "assertion 4" not in ticket.agent.heard


@pytest.mark.parametrize("lost", ["PUT .*/merge", "POST .*/comments", "POST .*/pulls"])
async def test_a_lost_reply_repeats_nothing(world, lost):
    ticket = await world.ticket()
    world.github.lose_reply(lost)
    for node in ("review", "complete"):
        await ticket.walk_to(node)
        await until(lambda: not world.store.busy_lanes())
    assert len(world.repo.pulls) == 1 and ticket.pull.merged and len(ticket.said) == 1
