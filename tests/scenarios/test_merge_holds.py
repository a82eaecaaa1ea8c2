"""What holds a merge, from the forge's own pages to the verdict."""

from tests.scratch import git, until


async def approved_while_a_check_runs(world, approval="approve"):
    ticket = await world.ticket_at("review")
    ticket.pull.set_check("test", None)
    await ticket.comment(approval)
    return ticket


async def merges(ticket):
    ticket.pull.set_check("test", "success")
    await ticket.world.advance(61)
    await until(lambda: ticket.pull.merged or ticket.item.ended or ticket.item.status.waits_for == "person")
    return ticket.pull.merged


async def test_a_colleagues_word_holds_the_merge_and_a_strangers_does_not(either_world):
    either_world.repo.access["bob"] = "write"
    ticket = await approved_while_a_check_runs(either_world)
    await ticket.fate(ticket.pull.comment("Do not merge!", by="passer-by"))
    await ticket.fate(ticket.pull.comment("Wait, this breaks staging.", by="bob"))
    assert not await merges(ticket) and "bob" in ticket.item.status.reason
    assert sum("The merge waits" in comment.text for comment in ticket.pull.comments) == 1
    await ticket.comment("approve")
    await until(lambda: ticket.pull.merged)


async def test_an_unlisted_colleagues_review_stands_until_it_is_waived(either_world):
    either_world.repo.access["bob"] = "write"
    ticket = await approved_while_a_check_runs(either_world)
    await ticket.fate(ticket.pull.review("changes_requested", by="bob"))
    await ticket.comment("approve")
    assert not await merges(ticket) and "bob's request for changes" in ticket.item.status.reason
    await ticket.comment("the-loop approve anyway")
    await until(lambda: ticket.pull.merged)


async def test_a_failed_check_that_the_token_cannot_read_holds_the_merge(either_world):
    either_world.repo.sums_checks_up = True
    either_world.github.fail("/check-runs", 403)
    ticket = await either_world.ticket_at("review")
    ticket.pull.set_check("deploy", "failure", app="other-ci")
    await ticket.comment("approve")
    await either_world.advance(61)
    await until(lambda: ticket.pull.merged or "hidden from this token" in ticket.item.status.reason)
    assert not ticket.pull.merged
    ticket.pull.set_check("deploy", "success", app="other-ci")
    await either_world.advance(61)
    await until(lambda: ticket.pull.merged)


async def test_an_approving_review_with_an_inline_remark_approves_nothing(either_world):
    ticket = await either_world.ticket_at("review")
    review = ticket.pull.start_review()
    review.draft("Rename this first.", "greeting.txt")
    review.submit("approved")
    await ticket.agent.hears("Rename this first.")
    await until(lambda: any("approve note: TEXT" in comment.text for comment in ticket.pull.comments))
    assert not ticket.events("gate.approved")


async def test_a_comment_that_is_edited_into_an_approval_and_back_approves_nothing(either_world):
    ticket = await approved_while_a_check_runs(either_world, "Not yet")
    comment = next(comment for comment in ticket.issue.comments if comment.body == "Not yet")
    comment.edit("approve")
    await until(lambda: ticket.item.approved)
    comment.edit("Not yet")
    await until(lambda: ticket.events("gate.withdrawn"))
    assert not await merges(ticket)


async def test_a_close_whose_webhook_is_lost_is_not_missed_while_the_feed_fails(world):
    ticket = await approved_while_a_check_runs(world)
    world.github.webhooks.disconnect()
    ticket.issue.close(reason="not_planned")
    fault = world.github.fail(r"GET .*/issues(\?.*)?$", 502)
    ticket.pull.set_check("test", "success")
    await world.advance(61)
    await until(lambda: ticket.item.ended or "can be read" in ticket.item.status.reason, 60)
    fault.end()
    await until(lambda: world.clock.advance(1) or ticket.item.ended, 60)
    assert not ticket.pull.merged and ticket.item.ended.outcome == "cancelled"


async def test_a_review_covers_only_its_own_pull_request(world):
    ticket = await world.ticket()
    for branch in ("first", "second"):
        git(ticket.agent.checkout, "switch", "-qc", branch, "origin/main")
        ticket.agent.commit({f"{branch}.txt": "x\n"})
        await ticket.agent.open_pull(branch)
        ticket.pull.set_check()
    assert (await ticket.agent.claim()).ok
    first, second = ticket.pulls
    await ticket.fate(first.review("approved"))
    assert not ticket.item.approved and "covers only its own" in ticket.said[-1]
    await ticket.fate(second.review("approved"))
    await until(lambda: first.merged and second.merged)


async def test_a_green_twin_does_not_hide_a_red_run(world):
    ticket = await world.ticket_at("review")
    ticket.pull.set_check("test", "failure", event="push")
    ticket.pull.set_check("test", "success", event="pull_request")
    await ticket.approve()
    assert not ticket.pull.merged and "`test` failed" in ticket.item.status.reason
