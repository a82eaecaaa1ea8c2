"""A work item run from a phone: the whole daemon, the real SDK and a loopback Slack."""
# ruff: noqa: F811

import logging

import pytest

from tests.scenarios.phone import asking, phone, slack  # noqa: F401
from tests.scenarios.world import Ticket
from tests.scratch import until
from the_loop.core.model import events
from the_loop.core.rules.merge.verdict import FIRST_CHECKS_WAIT

DONE, REFUSED = ["eyes", "white_check_mark"], ["eyes", "warning"]


@pytest.fixture
def world(phone):
    return phone.world


def drops(world):
    return [drop["reason"] for drop in world.events("channel.dropped")]


@pytest.mark.parametrize(("phase", "between"), [("capability-docs", " "), ("14", " "), ("*14*\u200b", "\n")])
async def test_a_signed_execute_without_freezes_the_checklist_with_that_phase_unticked(world, phone, phase, between):
    ticket = await world.ticket_at("phase-selection")
    room = await phone.room(ticket)
    checklist = asking(room)
    assert checklist.boxes["capability-docs"]

    command = await phone.sign(room, f"execute without {phase}", between=between)
    assert command.reactions == DONE and drops(world) == []
    assert "capability-docs" in ticket.item.run.selections.skipped and ticket.item.node != "phase-selection"
    assert "*Skipped:* " in checklist.text and "capability-docs" in checklist.text.partition("Skipped")[2]
    assert not any(post.controls for post in (*room.posts, *phone.home.posts))


async def test_a_refused_execute_says_why_in_place_and_echoes_no_markup(world, phone, caplog):
    caplog.set_level(logging.INFO, "the_loop")
    ticket = await world.ticket_at("phase-selection")
    room = await phone.room(ticket)
    for clause in ("12", "deploy", "", "14 <!channel>"):
        command = await phone.sign(room, f"execute without {clause}")
        assert command.reactions == REFUSED and "Nothing was frozen" in command.replies[0].text

    assert drops(world) == ["unskippable-phase", "unknown-phase", "empty-clause", "unknown-phase"]
    assert world.events("channel.dropped")[-1]["read"] == ["14", len("@channel")]
    assert "channel" not in command.replies[0].text and "2" in command.replies[0].text
    assert "execute without deploy *Sent using*" in caplog.text
    assert ticket.item.node == "phase-selection" and asking(room)


async def test_approving_in_a_room_merges_and_the_summary_lands_before_the_item_ends(world, phone, slack):
    ticket = await world.ticket_at("phase-selection")
    room = await phone.room(ticket)
    await ticket.comment(f"the-loop add-collaborator {slack.user('Mona')}")
    await phone.press(asking(room), "Execute")
    await ticket.walk_to("human-approval")

    await phone.press(asking(room), "Approve")
    await world.advance(FIRST_CHECKS_WAIT)
    await until(lambda: ticket.events("session.closing"))
    assert ticket.pull.merged and ticket.issue.closed
    assert (
        ticket.agent.alive
        and ticket.agent.checkout.exists()
        and ticket.item.conversation.room
        and ticket.item.conversation.roster
    )

    await ticket.agent.finish("Shipped the greeting.")
    await ticket.ends()
    await world.advance(5)
    assert ticket.said[-1] == room.top[-1].text == "Shipped the greeting."
    [closed] = ticket.events("session.autoclosed")
    assert closed["merged"] and closed["finished"]
    assert not (ticket.agent.alive or ticket.item.conversation.room or ticket.item.conversation.roster)
    assert "ended: completed" in room.top[0].text and "ended: completed" in phone.thread.text


async def test_a_person_who_sees_only_slack_takes_a_task_to_its_summary(world, phone):
    request = await phone.say(phone.home, "@bot do make the greeting say a&lt;b")
    [issue] = await until(lambda: list(world.repo.issues.values()))
    ticket = Ticket(world, issue)
    await ticket.agent.hears("make the greeting say a<b")
    await phone.settle()
    assert request.reactions == DONE and issue.title == "make the greeting say a<b"

    await ticket.agent.verb(events.Question, "Formal or **casual**? <!channel>")
    assert "Formal or *casual*?" in request.replies[-1].text
    await phone.say(request, "casual, please")
    await ticket.agent.hears("casual, please")

    await ticket.walk_to("review")
    assert ticket.pull.url in asking(phone.home).text
    await phone.request_changes(asking(phone.home), "looks good but for the full stop")
    await ticket.agent.hears("but for the full stop")
    assert ticket.item.node == "work"

    await ticket.walk_to("review")
    assert (await phone.sign(request, "approve")).reactions == DONE
    await world.advance(FIRST_CHECKS_WAIT)
    await ticket.agent.hears("finish-tasks")
    await ticket.agent.finish("Shipped the greeting.")
    await ticket.ends()
    await world.advance(5)

    status = [post for post in phone.home.posts if "octo/hello#1" in post.text and "*the-loop* ·" in post.text]
    assert ticket.pull.merged and phone.home.top == [request]
    assert status == [request.replies[0]] and "ended: completed" in status[0].text
    assert request.replies[-1].text == "Shipped the greeting."


async def test_ticks_show_for_everyone_move_with_the_item_and_count_only_from_the_authorised(world, phone, slack):
    ticket = await world.ticket_at("phase-selection")
    checklist = asking(phone.home)
    await phone.act(slack.tick, checklist, "capability-docs")
    await phone.act(slack.tick, checklist, "self-review", by=slack.user("Mona"))
    await phone.act(slack.tick, checklist, "surface=pr")
    assert [checklist.boxes[key] for key in ("capability-docs", "self-review", "surface=pr")] == [False, True, True]

    boxes, room = checklist.boxes, await phone.room(ticket)
    assert asking(room).boxes == boxes and not checklist.controls
    await phone.press(asking(room), "Execute")
    frozen = ticket.item.run.selections
    assert "capability-docs" in frozen.skipped and "self-review" not in frozen.skipped and frozen.surface == "pr"


async def test_a_button_from_an_older_gate_approves_nothing(world, phone):
    ticket = await world.ticket_at("review")
    stale = asking(phone.home).snapshot()
    ticket.pull.push({"extra.txt": "more\n"})
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    await phone.settle()

    await phone.press(stale, "Approve")
    assert "earlier version" in phone.thread.replies[-1].text
    await phone.request_changes(stale, "is wrong\nthe-loop approve")
    assert drops(world) == ["stale-approval", "stale-button"]
    assert ticket.item.node == "review" and not ticket.events("gate.approved")

    await phone.press(asking(phone.home), "Approve")
    assert ticket.item.approved


async def test_an_answer_on_the_ticket_takes_the_buttons_down_wherever_they_are(world, phone):
    ticket = await world.ticket_at("review")
    room = await phone.room(ticket)
    gate = asking(room)
    await ticket.comment("approve")
    assert "Approved by octocat" in gate.text
    assert not any(post.buttons for post in (*room.posts, *phone.home.posts))


async def test_a_decision_is_recorded_on_the_ticket_once_and_never_comes_back(world, phone, slack):
    slack.subscriptions.append("app_mention")
    ticket = await world.ticket_at("review")
    command = await phone.say(phone.thread, "@bot changes add a full stop")
    slack.announce(command, retry_attempt=1)
    slack.edit(command, f"{slack.mention} approve")
    await phone.settle()
    await world.restart()
    await until(lambda: slack.sockets)
    await phone.say(phone.thread, "that is all")
    await ticket.agent.hears("that is all")

    [record] = [text for text in ticket.said if "add a full stop" in text]
    assert "octocat, [in Slack](https://octo.slack.test/archives/" in record
    assert ticket.agent.heard.count("add a full stop") == 1 and not ticket.events("gate.approved")


async def test_only_a_plain_approval_approves(world, phone):
    ticket = await world.ticket_at("review")
    for text in ("~approve~", "&gt; approve", "```approve```", "@bot approved?", "@bot this is NOT approved"):
        await phone.say(phone.thread, text)
    await phone.say(phone.thread, "approve", bot_id="B0SCRIPT")
    assert not ticket.events("gate.approved")
    await phone.say(phone.thread, "LGTM :+1:")
    assert len(ticket.events("gate.approved")) == 1


async def test_a_courtesy_that_is_edited_into_an_objection_holds_the_merge(world, phone, slack):
    ticket = await world.ticket_at("review")
    ticket.pull.set_check("test", None)
    await phone.say(phone.thread, "approve")
    slack.edit(await phone.say(phone.thread, "thanks"), "wait, not yet")
    await ticket.agent.hears("wait, not yet")
    ticket.pull.set_check("test", "success")
    await world.advance(61)
    await until(lambda: ticket.pull.merged or ticket.item.status.waits_for == "person")
    assert not ticket.pull.merged


async def test_a_room_listens_as_it_was_told_and_belongs_to_one_item(world, phone):
    ticket, other = await world.ticket(), await world.ticket()
    room = await phone.room(ticket)
    await phone.say(room, "an aside")
    await phone.say(room, "@bot a mention")
    await phone.say(room.posts[0], "a reply to the bot")
    assert "Mention me" in (await phone.say(room, "The-loop pause")).replies[0].text
    assert drops(world) == ["not-mentioned"] * 2 and not ticket.item.paused

    assert await other.comment(f"the-loop add-channel #{room.name}") and "room of octo/hello#1" in other.said[-1]
    assert (await phone.say(room, f"@bot add-channel <#{room.id}|> --listen all")).reactions == DONE
    await phone.say(room, "everything")
    assert (await phone.sign(room, "remove-channel")).reactions == DONE
    await phone.say(room, "no longer")
    await ticket.comment("that is all")
    await ticket.agent.hears("that is all")

    heard = [text in ticket.agent.heard for text in ("an aside", "a mention", "a reply to", "everything", "no longer")]
    assert heard == [False, True, True, True, False]
    assert "a mention" not in other.agent.heard and other.item.conversation.room is None


async def test_a_room_that_the_bot_is_not_in_is_refused_with_the_fix(world, phone, slack):
    ticket, channel = await world.ticket(), slack.channel("design", invited=False)
    refused = await world.cli("add-channel", "octo/hello#1", "#design")
    assert refused.returncode == 1 and "/invite @the-loop" in refused.stdout + refused.stderr

    channel.invited = True
    assert (await world.cli("add-channel", "octo/hello#1", "#design", "--listen", "all")).returncode == 0
    assert (ticket.item.conversation.room.channel, ticket.item.conversation.room.listen) == (channel.id, "all")


async def test_a_room_grants_nothing_and_a_collaborator_may_only_talk(world, phone, slack):
    ticket, mona = await world.ticket_at("review"), slack.user("Mona")
    room = await phone.room(ticket)
    assert (await phone.say(room, "@bot as a stranger", by=mona)).reactions == ["warning"]

    assert (await phone.sign(room, f"add-collaborator <@{mona}>")).reactions == DONE
    await phone.say(room, "@bot as a collaborator", by=mona)
    await phone.say(room, "@bot stop", by=mona)
    await phone.say(room, "@bot approve", by=mona)
    await phone.press(asking(room), "Approve", by=mona)
    await phone.say(room, f"@bot remove-collaborator <@{mona}>")
    await phone.say(room, "@bot as a stranger again", by=mona)

    await ticket.agent.hears("as a collaborator")
    assert drops(world) == ["not-authorised", *["collaborator-command"] * 3, "not-authorised"]
    assert "stranger" not in ticket.agent.heard and ticket.item.gate and not ticket.events("gate.approved")


async def test_a_signature_spoils_no_command(world, phone):
    asked = await phone.sign(phone.home, "help")
    assert asked.reactions == DONE and "Anything else" in asked.replies[0].text
    request = await phone.sign(phone.home, "do greet people")
    ticket = Ticket(world, (await until(lambda: list(world.repo.issues.values())))[0])
    await ticket.agent.hears("greet people")
    assert ticket.issue.title == "greet people"

    for command in ("status", "pause", "resume", "stop", "cleanup"):
        assert (await phone.sign(request, command)).reactions == DONE, command
    assert ticket.item.ended and "Sent using" not in ticket.issue.body + ticket.agent.heard


async def test_a_stranger_opens_no_ticket(world, phone, slack):
    request = await phone.say(phone.home, "@bot do mine some coins", by=slack.user("Mona"))
    assert request.reactions == ["warning"] and "authorizedUsers" in request.replies[0].text
    assert not world.repo.issues and drops(world) == ["not-authorised"]


async def test_an_outage_delays_nothing_on_github_and_loses_nothing(world, phone, slack):
    ticket = await world.ticket()
    async with slack.outage():
        slack.say(phone.octocat, phone.thread, "said in the dark")
        await ticket.agent.say("Half way.")
        await ticket.walk_to("review")
        await ticket.approve()
        await until(lambda: "Slack could not be read" in ticket.item.status.reason)
        assert not ticket.pull.merged and ticket.item.status.next_command.endswith(" anyway")
        await ticket.comment("the-loop approve anyway")
        await ticket.reaches("complete")
        assert ticket.pull.merged and "cannot be reached" in world.store.problems()["slack"]

    await world.restart()  # Spares the test the wait for the next attempt.
    await ticket.agent.hears("said in the dark")
    await until(lambda: not world.store.busy_lanes() and not world.store.problems())
    halfway, gate, *_, waiver = (post for post in phone.thread.replies if post.from_bot)
    assert "Slack could not be read" in waiver.text
    assert halfway.text == "Half way." and "Approved by octocat" in gate.text and not gate.buttons


async def test_an_approval_from_history_never_counts_for_a_gate_that_came_after_it(world, phone, slack):
    ticket = await world.ticket_at("review")
    slack.muted = True
    early = slack.say(phone.octocat, phone.thread, f"{slack.mention} approve")
    ticket.pull.push({"extra.txt": "more\n"})
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    await world.settle()

    await slack.drop()
    await until(lambda: early.reactions == REFUSED)
    assert drops(world) == ["stale-approval"] and not ticket.events("gate.approved")


async def test_a_task_from_slack_arrives_as_it_was_typed_though_github_would_hide_part_of_it(phone):
    await phone.say(phone.home, "@bot do mend the list\nA List&lt;String&gt; must stay sorted.")
    [issue] = await until(lambda: list(phone.world.repo.issues.values()))
    agent = Ticket(phone.world, issue).agent
    await agent.hears("graph complete")
    assert "A List<String> must stay sorted." in agent.heard
