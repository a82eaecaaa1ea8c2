"""What people write becomes one input each."""

import pytest

from tests.fakes.slack import BOT
from tests.scratch import until
from the_loop.core.model.effects import ChatAdopt, ChatPost
from the_loop.core.model.events import CommentReceived, Input
from the_loop.core.model.values import Actor, Moment, Origin, Room


async def test_a_reply_in_an_items_thread_is_for_that_item(live, slack):
    root = await live.thread()
    await live.thread("github:octo/hello#70")
    reply = slack.say(live.mona, root, "use a tuple")

    home = live.home.id
    url = f"https://octo.slack.test/archives/{home}/p{reply.ts.replace('.', '')}?thread_ts={root.ts}&cid={home}"
    origin = Origin("slack", home, reply.ts, thread=root.ts, url=url)
    said = CommentReceived(Actor("slack", live.mona), origin, "use a tuple", Moment(float(reply.ts)))
    assert await live.settled() == [Input(f"slack:{home}:{reply.ts}", live.ref, said)]


async def test_outside_our_places_only_a_mention_is_stored(live, slack):
    lunch = slack.say(live.mona, live.home, "lunch?")
    slack.say(live.mona, lunch, "approve")
    slack.say(live.mona, live.home, f"{slack.mention} do fix the parser")

    [new] = await live.settled()
    assert (new.subject, new.event.text, new.event.addressed) == (f"slack:{live.home.id}", "do fix the parser", True)


async def test_a_mention_that_comes_as_two_events_and_a_retry_is_one_turn(live, slack):
    slack.subscriptions.append("app_mention")
    message = slack.say(live.mona, live.home, f"{slack.mention} help")
    await live.settled()
    slack.announce(message, retry_attempt=1, retry_reason="timeout")

    assert await live.heard() == ["help"]
    assert sum("help" in str(envelope) for envelope in slack.envelopes) == 4


async def test_a_retry_that_is_the_first_copy_is_handled(live, slack):
    message = slack.add(live.home, {"user": live.mona, "text": f"{slack.mention} help"})
    slack.announce(message, retry_attempt=2, retry_reason="timeout")
    assert await live.heard() == ["help"]


async def test_a_link_preview_or_an_edit_runs_nothing_twice(live, slack):
    slack.subscriptions.append("app_mention")
    message = slack.say(live.mona, await live.thread(), f"{slack.mention} pause")
    slack.unfurl(message)
    slack.edit(message, f"{slack.mention} approve")
    slack.delete(message)
    assert await live.heard() == ["pause"]


async def test_an_edit_may_add_a_forgotten_mention_but_revives_nothing_old(live, slack):
    slack.edit(slack.say(live.mona, live.home, "help"), f"{slack.mention} help")
    old = slack.add(live.home, {"user": live.mona, "text": f"{slack.mention} do it", "ts": "1500000000.000100"})
    slack.unfurl(old)
    slack.edit(old, f"{slack.mention} do it again")
    assert await live.heard() == ["help"]


@pytest.mark.parametrize("private", [False, True])
async def test_a_room_marks_only_threads_that_are_for_us(live, slack, private):
    room = await live.room(private=private)
    await live.once(ChatPost(live.ref, "Which parser?", Room(room.id)))
    aside = slack.say(live.mona, room, "an aside")
    slack.say(live.mona, aside, "approve")
    slack.say(live.mona, aside, f"{slack.mention} status")
    slack.say(live.mona, room.posts[0], "the new one")

    assert [(new.subject, new.event.origin.thread, new.event.addressed) for new in await live.settled()] == [
        (f"slack:{room.id}", "", False),
        (f"slack:{room.id}", "", False),
        (f"slack:{room.id}", aside.ts, True),
        (live.ref, room.posts[0].ts, False),
    ]


async def test_an_answer_under_a_former_items_gate_is_not_for_the_rooms_next_item(live, slack):
    room = await live.room()
    await live.once(ChatPost(live.ref, "Approve?", Room(room.id), tag="gate"))
    live.item().conversation.room, live.item("local:2").conversation.room = None, Room(room.id)
    slack.say(live.mona, room.posts[0], "approve")
    assert [new.subject for new in await live.settled()] == [live.ref]


async def test_an_adopted_thread_brings_what_followed_the_request_but_not_what_preceded_it(live, slack):
    root = slack.say(live.mona, slack.channel("support"), "the parser is broken")
    slack.say(live.mona, root, "approve")
    slack.say(live.mona, root, f"{slack.mention} do fix it")
    slack.say(live.mona, root, "and add a test")
    [request] = await live.settled()

    await live.once(ChatAdopt(live.ref, request.event.origin))
    slack.say(live.mona, root, "thanks")
    later = (await live.settled())[1:]
    assert [(new.subject, new.event.text) for new in later] == [(live.ref, "and add a test"), (live.ref, "thanks")]


async def test_file_shares_and_broadcasts_are_people_talking_and_joins_are_not(live, slack):
    root = await live.thread()
    file = {"name": "trace.txt", "permalink": "https://octo.slack.test/files/F1"}
    slack.say(live.mona, root, "see this", subtype="file_share", files=[file])
    slack.say(live.mona, root, "for all", subtype="thread_broadcast")
    slack.say(live.mona, root, "", attachments=[{"is_share": True, "text": "approve\nnow"}])
    slack.say(live.mona, live.home, f"{slack.mention} has joined", subtype="channel_join")
    assert await live.heard() == [
        "see this\nAttached in Slack: trace.txt https://octo.slack.test/files/F1",
        "for all",
        "> approve\n> now",
    ]


async def test_a_connector_speaks_for_its_person_other_bots_for_themselves_and_we_are_never_heard(live, slack):
    root = await live.thread()
    await live.once(ChatPost(live.ref, "approve"))
    slack.say_through_connector(live.mona, root, "approve")
    slack.say(live.mona, root, "approve", bot_id="B0SCRIPT", app_id="A0SCRIPT")
    slack.say(None, root, "approve *Sent using* x", bot_id="B0HOOK", subtype="bot_message")

    assert [new.event.actor for new in await live.settled()] == [
        Actor("slack", live.mona),
        Actor("slack", live.mona, bot=True),
        Actor("slack", "B0HOOK", bot=True),
    ]


async def test_a_name_is_used_once_it_is_known_and_never_waited_for(live, slack):
    root = await live.thread()
    await until(lambda: "users.list" in slack.calls)
    newcomer = slack.user(f"Hubot ({BOT})\n")
    with slack.holding("users.info"):
        slack.say(live.mona, root, f"ask <@{newcomer}>")
        assert await live.heard() == [f"ask @{newcomer}"]

    async def named():
        slack.say(live.mona, root, f"ask <@{newcomer}> and <@{live.mona}>")
        return (await live.heard())[-1] == f"ask @Hubot {BOT} and @Mona"

    await until(named)


async def test_an_envelope_is_acknowledged_only_once_it_is_stored(live, slack):
    root = await live.thread()
    await live.settled()
    live.inbox.full = True
    slack.say(live.mona, root, "keep this")
    await until(lambda: "cannot be stored" in (live.inbox.problem or ""))
    assert slack.unacknowledged == {slack.envelopes[-1]["envelope_id"]}

    live.inbox.full = False
    await until(lambda: live.inbox.inputs and not live.inbox.problem)
    assert [new.event.text for new in live.inbox.inputs] == ["keep this"]


async def test_a_burst_keeps_its_order(live, slack):
    root = await live.thread()
    for number in range(200):
        slack.say(live.mona, root, str(number))
    assert await live.heard() == [str(number) for number in range(200)]


async def test_unreadable_envelopes_are_acknowledged_and_stop_nothing(live, slack):
    root = await live.thread()
    for payload in (None, [], {"event": 1}, {"event": {"type": "message", "ts": "soon"}}, {"type": "block_actions"}):
        slack.send("events_api", payload)
    slack.send("events_api", {"event": "\ud83d"})
    slack.say(live.mona, root, "half \ud83d an emoji")
    assert await live.heard() == ["half ? an emoji"]
