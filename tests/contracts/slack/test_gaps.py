"""Nothing is lost while the socket is away."""

import asyncio

import pytest

from tests.scratch import until
from the_loop.core.model.effects import ChatPost
from the_loop.core.model.events import Ignored
from the_loop.core.model.item import Gate, Over
from the_loop.core.model.ports import Retry
from the_loop.core.model.values import Room
from the_loop.integrations.slack import listener
from the_loop.process.state import Approval


async def test_the_first_start_reads_no_history(rig, slack):
    slack.add(rig.home, {"user": rig.mona, "text": f"{slack.mention} do something old", "ts": "1500000000.000100"})
    await rig.start()
    assert await rig.heard() == []


async def test_what_was_said_while_we_were_off_arrives_once_in_order_from_every_place(live, slack):
    slack.page_size = 2
    root, room = await live.thread(), await live.room(private=True)
    await live.once(ChatPost(live.ref, "Which parser?", Room(room.id)))
    slack.say(live.mona, root, "0")
    await live.settled()
    await live.stop()

    for text in "12345":
        slack.say(live.mona, root, text)
        slack.say(live.mona, live.home, "chatter")
    slack.say(live.mona, live.home.top[-1], f"{slack.mention} 6")
    slack.say(live.mona, live.home, f"{slack.mention} 7")
    slack.say(live.mona, room.posts[0], "8")
    slack.say(live.mona, room, "9")
    await live.start()
    assert await live.heard() == list("0123456789")


async def test_an_outage_is_reported_outlived_and_made_up_for(live, slack):
    root = await live.thread()
    async with slack.outage():
        slack.say(live.mona, root, "during")
        await until(lambda: "cannot be reached" in (live.inbox.problem or ""))
    await live.connected()
    slack.say(live.mona, root, "after")
    assert await live.heard() == ["during", "after"]
    assert live.inbox.problem is None


async def test_a_socket_that_dies_without_a_word_is_replaced(rig, slack, monkeypatch):
    monkeypatch.setattr(listener, "PING_SECONDS", 0.3)
    await rig.start()
    root = await rig.thread()
    slack.cut()
    slack.say(rig.mona, root, "during")
    await until(lambda: rig.inbox.inputs and slack.sockets)
    assert await rig.heard() == ["during"]


async def test_a_live_message_waits_for_one_that_fell_just_before_the_socket_opened(live, slack, monkeypatch):
    monkeypatch.setattr(listener, "ORDER_SECONDS", 60)
    root = await live.thread()
    await live.settled()
    opened = slack.calls.count("apps.connections.open")
    opening = slack.holding("apps.connections.open")
    opening.__enter__()
    await slack.drop()
    await until(lambda: slack.calls.count("apps.connections.open") > opened)
    slack.say(live.mona, root, "first")
    with slack.holding("conversations.history"):
        opening.__exit__(None, None, None)
        await until(lambda: slack.sockets and slack.calls[-1] == "conversations.history")
        slack.say(live.mona, root, "second")
        await asyncio.sleep(0.05)  # Gives it every chance to overtake.
    assert await live.heard() == ["first", "second"]


async def test_history_that_hangs_keeps_no_message_from_being_acknowledged(live, slack, monkeypatch):
    monkeypatch.setattr(listener, "ORDER_SECONDS", 0.05)
    root, [old] = await live.thread(), slack.sockets
    with slack.holding("conversations.history"):
        slack.ask_to_reconnect()
        await until(lambda: old not in slack.sockets)
        slack.say(live.mona, root, "now")
        assert await live.heard() == ["now"]


async def test_a_recycled_socket_stays_open_until_the_next_one_is(live, slack):
    root, [old] = await live.thread(), slack.sockets
    with slack.holding("apps.connections.open"):
        slack.ask_to_reconnect("warning")
        await until(lambda: slack.calls.count("apps.connections.open") == 2)
        slack.say(live.mona, root, "meanwhile")
        assert await live.heard() == ["meanwhile"]
    await until(lambda: len(slack.sockets) == 1 and old not in slack.sockets)


async def test_a_message_that_a_healthy_socket_lost_is_found_behind_a_later_one(rig, slack, monkeypatch):
    monkeypatch.setattr(listener, "SWEEP_SECONDS", 0.05)
    await rig.start()
    root = await rig.thread()
    slack.add(root, {"user": rig.mona, "text": "lost"})
    slack.say(rig.mona, root, "delivered")
    await until(lambda: len(rig.inbox.inputs) == 2)
    assert sorted(await rig.heard()) == ["delivered", "lost"]


async def test_only_open_items_threads_with_news_are_read(live, slack):
    threads = [await live.thread(f"local:{number}") for number in range(1, 21)]
    await live.stop()
    live.item("local:1").life = Over(object(), 0)
    slack.say(live.mona, threads[0], "too late")
    slack.say(live.mona, threads[1], "news")
    await live.start()
    assert await live.heard() == ["news"]
    assert slack.calls.count("conversations.replies") == 1


async def test_what_a_channel_said_before_it_was_a_room_is_never_read(live, slack):
    channel = slack.channel("design")
    slack.add(channel, {"user": live.mona, "text": "approve", "ts": "1500000000.000100"})
    await live.once(live.join("#design"))
    live.item().conversation.room = Room(channel.id)
    await live.stop()
    slack.say(live.mona, channel, "after")
    await live.once(live.join("#design"))
    await live.start()
    assert await live.heard() == ["after"]


async def test_a_lost_room_is_reported_and_keeps_no_other_place_from_being_read(live, slack):
    room, root = await live.room(), await live.thread()
    await live.stop()
    room.invited = False
    slack.say(live.mona, root, "still here")
    await live.start()
    assert await live.heard() == ["still here"]
    assert "/invite @the-loop" in live.inbox.problem


async def test_history_is_read_when_retry_after_allows(live, slack):
    root = await live.thread()
    await live.stop()
    slack.say(live.mona, root, "patience")
    slack.rate_limit("conversations.replies", 1)
    await live.start()
    await until(lambda: live.inbox.inputs)
    assert await live.heard() == ["patience"]


async def test_a_bot_that_may_not_read_threads_still_posts_and_catches_up_on_the_channel(live, slack):
    root = await live.thread()
    await live.settled()
    slack.fail("conversations.replies", "missing_scope")
    await live.chat.perform(ChatPost(live.ref, "Approve?"), live.attempt(repeated=True))
    assert [post.text for post in root.replies] == ["Approve?"]
    await live.stop()
    slack.say(live.mona, live.home, f"{slack.mention} meanwhile")
    slack.fail("conversations.replies", "not_allowed_token_type")
    await live.start()
    assert await live.heard() == ["meanwhile"]
    assert "read threads" in live.inbox.problems["slack threads"]


@pytest.fixture(params=["thread", "room", "someone's thread in the room"])
async def approval(request, live, slack):
    place = await (live.thread() if request.param == "thread" else live.room())
    if request.param not in ("thread", "room"):
        place = slack.say(live.mona, place, "Is it ready?")
    message = slack.say(live.mona, place, "approve")
    said = (await live.settled())[-1].event
    vote = Approval("review", "mona", "", url=said.origin.url)
    live.item().gate = Gate("review", 1, 0, votes=[vote], ballots={"mona": said})
    return message


def deleted(rig):
    return [(new.subject, new.event.origin.url) for new in rig.inbox.inputs if isinstance(new.event, Ignored)]


@pytest.mark.parametrize("heard", [True, False])
async def test_a_deleted_approval_is_told_at_once_or_found_before_the_merge(live, slack, approval, heard):
    slack.delete(slack.say(live.mona, approval.channel, "Something else."))
    await live.settled()
    await live.chat.catch_up(live.ref)
    assert not deleted(live)
    slack.muted = not heard
    slack.delete(approval)
    await (live.settled() if heard else live.chat.catch_up(live.ref))
    assert deleted(live) == [(live.ref, live.item().gate.votes[0].url)]


@pytest.mark.parametrize("heard", [True, False])
async def test_an_edited_approval_is_told_once_at_once_or_found_before_the_merge(live, slack, approval, heard):
    slack.unfurl(approval)
    await live.settled()
    slack.muted = not heard
    slack.edit(approval, "not yet")
    await (live.settled() if heard else live.chat.catch_up(live.ref))
    await live.chat.catch_up(live.ref)
    [edit] = [new for new in live.inbox.inputs if getattr(new.event, "editor", None)]
    assert (edit.subject, edit.event.text) == (live.ref, "not yet")
    assert edit.event.origin.url == live.item().gate.votes[0].url


@pytest.mark.parametrize("heard", [True, False])
async def test_new_words_in_an_older_message_are_told_once_at_once_or_found_before_the_merge(live, slack, heard):
    root = await live.thread()
    older, vote = slack.say(live.mona, root, "Looking."), slack.say(live.mona, root, "approve")
    said = (await live.settled())[-1].event
    live.item().gate = Gate("review", 1, 0, commits={"pull": "a" * 40}, ballots={"mona": said})
    slack.muted = not heard
    slack.edit(older, "Do not merge this.")
    await (live.settled() if heard else live.chat.catch_up(live.ref))
    await live.chat.catch_up(live.ref)
    [edit] = [new for new in live.inbox.inputs if getattr(new.event, "editor", None)]
    assert (edit.subject, edit.event.text, said.origin.id) == (live.ref, "Do not merge this.", vote.ts)


async def test_an_approval_that_the_bot_may_not_read_is_not_deleted(live, slack, approval):
    slack.fail("conversations.replies", "not_allowed_token_type")
    with pytest.raises(Retry, match=r"Slack could not be read.*read threads"):
        await live.chat.catch_up(live.ref)
    assert not deleted(live)


@pytest.mark.parametrize("method", ["conversations.history", "conversations.replies"])
@pytest.mark.parametrize("error", ["service_unavailable", "not_in_channel", "missing_scope"])
async def test_the_read_before_a_merge_fails_until_it_has_heard_what_was_said(live, slack, method, error):
    root = await live.thread()
    await live.settled()
    await live.stop()
    slack.say(live.mona, root, "stop")
    slack.fail(method, error)
    with pytest.raises(Retry, match="Slack could not be read"):
        await live.chat.catch_up(live.ref)
    await live.chat.catch_up(live.ref)
    assert [new.event.text for new in live.inbox.inputs] == ["stop"]


async def test_an_approval_that_leaves_a_tombstone_is_deleted(live, slack, approval):
    tombstone = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
    slack.change(approval, tombstone, edited=False)
    await live.chat.catch_up(live.ref)
    assert deleted(live) == [(live.ref, live.item().gate.votes[0].url)]
