"""Edits, deletions, rewinds and clocks: what people meant is what counts."""

import sqlite3
from contextlib import closing

from tests.scenarios.phone import asking, phone, slack  # noqa: F401
from tests.scratch import until


async def test_a_command_that_was_mended_at_once_runs_however_late_it_is_read(make_world):
    world = await make_world(ingress="poll")
    ticket, fresh = await world.ticket(), world.issue()
    await world.stop()
    mended = [ticket.issue.comment("the-loop pasue"), fresh.issue.comment("the-loop od")]
    world.github.advance(30)
    mended[0].edit("the-loop pause")
    mended[1].edit("the-loop do")
    world.github.advance(3600)
    world.clock.advance(3630)
    await world.start()
    assert [await ticket.fate(comment) for comment in mended] == ["paused", "starting"]


async def test_an_edited_command_reaches_the_agent_or_is_answered(world):
    ticket = await world.ticket()
    changes = ticket.issue.comment("the-loop changes: rename it")
    await ticket.fate(changes)
    await ticket.fate(changes.edit("the-loop changes: rename it, and add a test"))
    await ticket.agent.hears("add a test")
    await ticket.fate(changes.edit("the-loop stop"))
    assert "new comment" in ticket.said[-1] and not ticket.item.ended


async def test_an_approval_that_is_edited_away_or_deleted_is_taken_back(world):
    ticket = await world.ticket_at("review")
    for take_back in (lambda comment: comment.edit("Sorry, wrong ticket."), lambda comment: comment.delete()):
        await ticket.fate(approval := ticket.issue.comment("approve"))
        await ticket.fate(approval.edit("Approved."))
        assert ticket.item.approved
        take_back(approval)
        await world.settle()
        assert ticket.item.gate and not ticket.item.approved and not ticket.item.run.approvals


async def test_mending_a_typo_in_someones_review_is_not_approving(make_world):
    world = await make_world({"routing": {"gates": {"review": {"approvers": ["hubot"]}}}}, ingress="poll")
    ticket = await world.ticket_at("review")
    review = ticket.pull.review("approved", "Nice wrok").edit("Nice work", by="hubot")
    assert await ticket.fate(review) == "not-an-approver"


async def test_a_slow_clock_does_not_date_an_approval_after_the_first_request(world):
    world.github.advance(300)
    ticket = await world.ticket()
    ticket.agent.commit()
    await ticket.agent.open_pull()
    world.github.webhooks.hold()
    early = ticket.issue.comment("lgtm")
    world.github.advance(5)
    await ticket.agent.claim()
    await world.github.webhooks.release()
    assert await ticket.fate(early) == "stale-approval"
    assert await ticket.comment("lgtm") == "approved"


async def test_a_force_push_back_to_an_earlier_commit_is_noticed_and_not_undone(world):
    ticket = await world.ticket_at("review")
    earlier = ticket.pull.head
    ticket.pull.push({"extra.txt": "a mistake\n"})
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    await world.advance(120)
    world.repo.git.run("update-ref", f"refs/heads/{ticket.pull.branch}", earlier)
    ticket.pull.sync()
    await ticket.reaches("work")
    assert ticket.pull.head == earlier
    await ticket.agent.hears(f"back to commit {earlier[:12]}")


async def test_a_button_from_after_a_backup_approves_nothing_once_that_is_restored(phone):  # noqa: F811
    world = phone.world
    ticket = await world.ticket()
    ticket.agent.commit()
    await ticket.agent.open_pull()
    with closing(sqlite3.connect(":memory:")) as backup:
        world.store.db.backup(backup)
        await ticket.agent.claim()
        forgotten = asking(phone.home)
        await world.stop()
        with closing(sqlite3.connect(world.daemon.state.database)) as store:
            backup.backup(store)
    await world.start()
    await until(lambda: phone.slack.sockets)
    ticket.agent.commit()
    await ticket.agent.claim()
    await phone.press(forgotten, "Approve")
    assert not ticket.item.approved
    await phone.press([post for post in phone.home.posts if post.buttons][-1], "Approve")
    assert ticket.item.approved
