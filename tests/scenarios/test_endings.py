"""How an item ends: the hold, the archive, and work that was never pushed."""

import json

import pytest

from tests.scratch import git, until
from the_loop.core.model import events


async def test_the_grace_runs_out_even_across_a_restart(either_world):
    world = either_world
    ticket = await world.ticket_at("human-approval")
    await ticket.walk_to("complete")
    await until(lambda: ticket.events("session.closing"))
    [closing] = ticket.events("session.closing")
    assert closing == {"reason": "issue-closed", "node": "complete", "grace_seconds": 300}
    await world.restart()
    await world.advance(200)
    assert ticket.agent.alive and not ticket.item.ended

    await world.advance(100)
    assert (await ticket.ends()).outcome == "closed-externally"
    [closed] = ticket.events("session.autoclosed")
    assert closed["waited_seconds"] >= 300 and not closed["finished"] and closed["merged"]


async def test_with_no_grace_the_close_ends_the_item_at_once(make_world):
    world = await make_world({"routing": {"tmux": {"finishGraceSeconds": 0}}})
    ticket = await world.ticket_at("complete")
    await ticket.ends()
    assert not ticket.events("session.closing") and ticket.events("session.autoclosed")[0]["merged"]


async def test_a_reopening_cancels_the_hold(either_world):
    ticket = await either_world.ticket_at("complete")
    await until(lambda: ticket.events("session.closing"))
    ticket.issue.reopen()
    await until(lambda: ticket.events("session.closing_cancelled"))
    await either_world.advance(600)
    assert not ticket.item.ended


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("merger", ["daemon", "octocat"])
async def test_the_summary_lands_however_the_race_falls(world, merger, reverse):
    ticket = await world.ticket_at("review")
    slow = world.github.hold_reply("PUT .*/merge")
    if merger == "daemon":
        await ticket.comment("approve")
    world.github.webhooks.hold()
    ticket.pull.set_check() if merger == "daemon" else ticket.pull.merge()
    world.clock.advance(30)
    await until(lambda: ticket.pull.merged)
    await world.github.webhooks.release(reverse)
    slow.end()
    await ticket.agent.hears("finish-tasks")
    await ticket.agent.finish("The summary.")
    assert (await ticket.ends()).outcome == "completed" and ticket.said[-1] == "The summary."
    assert len(ticket.events("session.closing")) == 1 and ticket.item.run.approvals[-1].by == "octocat"


async def test_a_parked_agent_is_resumed_for_its_summary(world):
    ticket = await world.ticket_at("review")
    await world.advance(601)
    assert not ticket.agent.alive
    await ticket.approve()
    await ticket.agent.hears("finish-tasks")
    await ticket.agent.finish()
    assert (await ticket.ends()).outcome == "completed"


async def test_a_merge_that_does_not_close_the_ticket_leaves_the_item_open(either_world):
    either_world.repo.auto_close = False
    ticket = await either_world.ticket_at("complete")
    assert not ticket.issue.closed and not ticket.item.closing
    assert "ticket close" in (await ticket.agent.finish()).text
    await ticket.agent.verb(events.CloseOwnTicket)
    assert (await ticket.ends()).outcome == "completed" and ticket.issue.closed


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [("not_planned", "cancelled"), ("duplicate", "cancelled"), ("completed", "closed-externally")],
)
async def test_a_close_in_mid_work_ends_it_at_once_with_its_outcome(either_world, reason, outcome):
    ticket = await either_world.ticket()
    ticket.issue.close(reason=reason)
    ended = await ticket.ends()
    assert (ended.outcome, ended.source, ended.actor) == (outcome, either_world.ingress, "octocat")
    assert not ticket.events("session.closing") and not ticket.agent.alive


@pytest.mark.parametrize("how", ["close", "stop"])
async def test_unsaved_work_can_be_had_back_from_the_ref_that_the_ticket_names(world, tmp_path, how):
    ticket = await world.ticket()
    checkout = ticket.agent.checkout
    ticket.agent.commit({"committed.txt": "one\n"}, "Never pushed")
    (checkout / "README.md").write_text("edited\n")
    (checkout / "untracked.txt").write_text("three\n")
    ticket.issue.close() if how == "close" else ticket.issue.comment("the-loop stop")
    await ticket.ends()
    assert not checkout.exists() and ticket.item.workspace.saved[0].git_ref in ticket.said[-1]

    await world.stop()
    back = tmp_path / "back"
    assert (await world.cli("restore", ticket.ref, back)).returncode == 0
    assert [(back / name).read_text() for name in ("README.md", "untracked.txt")] == ["edited\n", "three\n"]
    assert git(back, "log", "-1", "--format=%s") == "Never pushed"
    status = await world.cli("graph", "status", ticket.ref)
    assert "ARCHIVED — closed-externally" in status.stdout
    await world.start()


async def test_a_reopened_item_goes_on_from_its_saved_work_and_a_late_close_is_ignored(world):
    ticket = await world.ticket()
    (ticket.agent.checkout / "half.txt").write_text("done\n")
    ticket.issue.close()
    await ticket.ends()
    close = next(one for one in world.github.webhooks.deliveries if one.action == "closed")
    ticket.issue.reopen()
    await world.settle()
    assert not ticket.item.ended and not ticket.agent.alive

    await world.github.webhooks.redeliver(close)
    await ticket.comment("the-loop resume")
    await until(lambda: len(ticket.agent.starts) == 2)
    assert (ticket.agent.checkout / "half.txt").read_text() == "done\n" and not ticket.item.ended


async def test_a_stopped_item_starts_again_from_its_work_and_keeps_its_pull_request(world):
    ticket = await world.ticket_at("review")
    await ticket.comment("the-loop stop")
    assert await ticket.comment("approve") == "item-ended"
    await ticket.comment("the-loop do")
    await until(lambda: len(ticket.agent.starts) == 2)
    assert (await ticket.agent.claim()).ok
    await ticket.walk_to("complete")
    assert len(world.repo.pulls) == 1 and ticket.pull.merged


async def test_a_checkout_that_cannot_be_saved_stays_and_cleanup_tries_again(world):
    ticket = await world.ticket()
    ticket.agent.write({"evidence/proof.md": "Seen.\n"})
    saved_refs = world.layout.mirror(world.named("octo/hello")) / "refs/the-loop"
    git(world.layout.mirror(world.named("octo/hello")), "pack-refs", "--all")
    saved_refs.mkdir(exist_ok=True)
    (saved_refs / "saved").write_text(git(ticket.agent.checkout, "rev-parse", "HEAD"))
    ticket.issue.close()
    await until(lambda: world.clock.advance(30) or ticket.item.workspace.unsaved)
    assert ticket.agent.checkout.exists() and "could not be saved" in (await world.cli("status")).stdout

    (saved_refs / "saved").unlink()
    await ticket.comment("the-loop cleanup")
    assert not ticket.agent.checkout.exists() and ticket.item.ended.terminal.evidence == ("proof.md",)


async def test_the_settings_for_a_close_hold_until_cleanup_is_asked_for(make_world):
    world = await make_world(
        {"routing": {"tmux": {"killHarnessOnClose": False}, "workspace": {"keepCheckoutOnClose": True}}}
    )
    ticket = await world.ticket()
    ticket.issue.close()
    await ticket.ends()
    assert ticket.agent.alive and ticket.agent.checkout.exists()
    await ticket.comment("the-loop cleanup")
    assert not ticket.agent.alive and not ticket.agent.checkout.exists()


async def test_a_strangers_close_leaves_the_pane_for_gc(world):
    ticket = await world.ticket(by="stranger")
    ticket.issue.close(by="stranger")
    await ticket.ends()
    assert not ticket.agent.alive and world.tmux("list-sessions")
    await world.advance(40 * 86_400)
    assert (await world.cli("gc", "--dry-run")).returncode == 0 and world.tmux("list-sessions")
    await world.cli("gc")
    await world.settle()
    assert not world.tmux("list-sessions") and not ticket.events("item.started")
    assert "heard" in world.layout.transcript(ticket.ref).read_text()
    report = json.loads((await world.cli("check", ticket.ref, "--format", "json")).stdout)
    assert report["archived"]["actor"] == "stranger"


async def test_an_item_that_ends_at_phase_selection_leaks_nothing(world):
    ticket = await world.ticket_at("phase-selection")
    ticket.issue.close()
    assert (await ticket.ends()).terminal.node == "phase-selection"
    assert not world.layout.item_dir(ticket.ref).exists() and not ticket.item.deadlines and not world.store.busy_lanes()


@pytest.mark.parametrize("how", ["delete", "transfer"])
async def test_a_ticket_that_is_gone_ends_its_item_with_its_work_saved(world, how):
    ticket = await world.ticket()
    ticket.agent.commit()
    ticket.issue.delete() if how == "delete" else ticket.issue.transfer(world.github.create_repo("octo/other"))
    assert (await ticket.ends()).reason.startswith(f"issue-{how}") and ticket.item.workspace.saved[0].unpushed


async def test_pausing_during_the_hold_does_not_cut_the_summary_short(world):
    ticket = await world.ticket_at("complete")
    await ticket.comment("the-loop pause")
    assert ticket.agent.alive and not ticket.item.ended
    await ticket.comment("the-loop resume")
    await ticket.agent.finish()
    assert (await ticket.ends()).outcome == "completed"
