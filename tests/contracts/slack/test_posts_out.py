"""What we post: where, how often, and what happens when Slack says no."""

import pytest
from msgspec.structs import replace

from the_loop.core.model.effects import Button, ChatAdopt, ChatPost, ChatReact, ChatReply, ChatStatus
from the_loop.core.model.events import Posted
from the_loop.core.model.item import Over
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.settings import Slack
from the_loop.core.model.values import Moment, Origin, Room

LINES = [f"line {number:04} of the <log>" for number in range(750)]
LONG = "```python\n" + "\n".join(LINES) + "\n```"


def origin(message, **more):
    return Origin("slack", message.channel.id, message.ts, thread=message.root or "", **more)


async def test_the_status_is_one_message_and_posts_go_under_it(rig):
    root = await rig.thread()
    await rig.once(ChatPost(rig.ref, "A question"))
    await rig.stop()
    await rig.once(ChatStatus(rig.ref, "Implementing"))
    assert rig.home.top == [root]
    assert (root.text, [reply.text for reply in root.replies]) == ("Implementing", ["A question"])


async def test_in_an_adopted_thread_the_status_is_a_reply(rig, slack):
    request = slack.say(rig.mona, slack.channel("support"), "do fix it")
    await rig.once(ChatAdopt(rig.ref, origin(request)))
    for effect in (ChatStatus(rig.ref, "Starting"), ChatPost(rig.ref, "A question"), ChatStatus(rig.ref, "Waiting")):
        await rig.once(effect)
    assert [reply.text for reply in request.replies] == ["Waiting", "A question"]
    assert not rig.home.messages


async def test_posts_follow_the_room_while_replacements_and_statuses_stay_current(rig):
    root = await rig.thread()
    await rig.once(ChatPost(rig.ref, "Approve?", tag="gate", buttons=(Button("Approve", "approve", 1),)))
    channel = await rig.room()
    room = Room(channel.id)
    await rig.once(ChatStatus(rig.ref, "Designing", room))
    assert await rig.once(ChatPost(rig.ref, "Approved by mona", room, tag="gate")) == []
    await rig.once(ChatPost(rig.ref, "Shipped", room))
    await rig.once(ChatStatus(rig.ref, "Done"))

    assert [(post.text, post.buttons) for post in root.replies] == [("Approved by mona", [])]
    assert (root.text, [post.text for post in channel.top]) == ("Done", ["Done", "Shipped"])


async def test_a_moved_post_leaves_no_buttons_behind_and_is_replaced_where_it_went(rig, slack):
    root, gate = await rig.thread(), ChatPost(rig.ref, "Approve?", tag="gate", buttons=(Button("Yes", "approve", 1),))
    await rig.once(gate)
    channel = await rig.room()
    slack.lose_reply("chat.postMessage")
    await rig.persistently(replace(gate, room=Room(channel.id), move=True))
    assert [post.buttons for post in (*root.replies, *channel.posts)] == [[], ["Yes"]]

    await rig.once(ChatPost(rig.ref, "Approved", tag="gate"))
    assert [post.text for post in channel.posts] == ["Approved"]


async def test_a_run_that_is_asked_for_in_another_thread_has_its_status_there(rig, slack):
    first, request = await rig.thread(), slack.say(rig.mona, rig.home, "do #7")
    await rig.once(ChatAdopt(rig.ref, origin(request)))
    await rig.once(ChatStatus(rig.ref, "Starting again"))
    assert ([reply.text for reply in request.replies], first.edits) == (["Starting again"], 0)


async def test_an_item_that_lived_in_a_room_begins_no_thread_by_ending(rig):
    channel = await rig.room()
    await rig.once(ChatStatus(rig.ref, "Designing", Room(channel.id)))
    rig.item().life = Over(object(), 0)
    await rig.once(ChatStatus(rig.ref, "Done"))
    assert ([post.text for post in channel.messages], rig.home.messages) == (["Done"], [])


@pytest.mark.parametrize("loss", [{"archived": True}, {"invited": False}])
async def test_a_lost_room_falls_back_to_the_thread(rig, loss):
    channel = await rig.room(private=True)
    vars(channel).update(loss)
    await rig.once(ChatPost(rig.ref, "A question", Room(channel.id)))
    [root] = rig.home.top
    assert (root.text, [reply.text for reply in root.replies]) == ("*octo/hello#7* Fix the parser", ["A question"])


async def test_without_a_channel_only_rooms_are_posted_in(rig, slack):
    rig.settings = replace(rig.settings, slack=Slack(api_url=slack.url))
    assert await rig.once(ChatStatus(rig.ref, "Starting")) == []
    assert await rig.once(ChatPost(rig.ref, "Approve?", tag="gate")) == []
    assert "chat.postMessage" not in slack.calls
    with pytest.raises(Refused, match="Invite the bot back"):
        await rig.once(ChatPost(rig.ref, "Approve?", Room(slack.channel("old", archived=True).id)))


async def test_a_deleted_status_or_gate_comes_back(rig, slack):
    root = await rig.thread()
    await rig.once(ChatPost(rig.ref, "Approve?", tag="gate"))
    for message in (*root.replies, root):
        slack.delete(message)
    await rig.once(ChatStatus(rig.ref, "Waiting"))
    await rig.once(ChatPost(rig.ref, "Approve now?", tag="gate"))
    [root] = rig.home.top
    assert (root.text, [reply.text for reply in root.replies]) == ("Waiting", ["Approve now?"])


async def test_an_agents_markdown_renders_pings_nobody_and_is_split_with_closed_fences(rig):
    root = await rig.thread()
    await rig.once(ChatPost(rig.ref, f"**done** [PR](https://example.test/1) a<b <!channel> @here\n\n{LONG}"))

    sections = [section["text"] for reply in root.replies for section in reply.sections]
    assert sections[0].startswith("*done* <https://example.test/1|PR> a&lt;b &lt;!channel&gt; @here\n")
    assert len(root.replies) > 1 and not any(reply.pings for reply in root.replies)
    code = [section.split("```") for section in sections]
    assert {len(pieces) for pieces in code} == {3}
    shown = [line for pieces in code for line in pieces[1].strip("\n").split("\n")]
    assert shown == [line.replace("<log>", "&lt;log&gt;") for line in LINES]


async def test_a_replacement_may_grow_and_shrink_and_keeps_its_buttons_last(rig):
    root = await rig.thread()
    for text, count in (("Short", 1), (LONG, 3), ("Short again", 1)):
        await rig.once(ChatPost(rig.ref, text, tag="gate", buttons=(Button("Approve", "approve", 1),)))
        assert [reply.buttons for reply in root.replies] == [[]] * (count - 1) + [["Approve"]]


@pytest.mark.parametrize("lost", [0, 1, 2])
async def test_a_post_whose_reply_was_lost_is_found_and_not_repeated(rig, slack, lost):
    slack.page_size = 2
    root = await rig.thread()
    slack.lose_reply("chat.postMessage", after=lost)
    [posted] = await rig.persistently(ChatPost(rig.ref, LONG, tag="gate"))
    assert len(root.replies) == 3
    assert replace(posted, url="") == Posted("gate", "slack", Moment(float(root.replies[-1].ts)))


async def test_a_status_whose_reply_was_lost_begins_one_thread(rig, slack):
    slack.lose_reply("chat.postMessage")
    await rig.persistently(ChatStatus(rig.ref, "Starting"))
    await rig.once(ChatPost(rig.ref, "A question"))
    assert [(root.text, len(root.replies)) for root in rig.home.top] == [("Starting", 1)]


async def test_a_tagged_post_repeated_after_a_crash_yields_posted_again(rig):
    root, effect, attempt = await rig.thread(), ChatPost(rig.ref, "Approve?", tag="gate"), rig.attempt()
    [posted] = await rig.chat.perform(effect, attempt)
    await rig.stop()
    assert await rig.chat.perform(effect, replace(attempt, repeated=True)) == [posted]
    assert len(root.replies) == 1


async def test_no_call_is_made_before_retry_after_allows(rig, slack):
    root = await rig.thread()
    slack.rate_limit("chat.postMessage", 1)
    with pytest.raises(Retry) as retry:
        await rig.once(ChatPost(rig.ref, "Limited"))
    assert retry.value.after == 1
    await rig.persistently(ChatPost(rig.ref, "Allowed"))
    assert [reply.text for reply in root.replies] == ["Allowed"]
    assert slack.calls.count("chat.postMessage") == 3


async def test_retry_after_outlives_a_restart(rig, slack):
    await rig.thread()
    slack.rate_limit("chat.postMessage", 900)
    for _run in range(2):
        with pytest.raises(Retry) as retry:
            await rig.once(ChatPost(rig.ref, "Limited"))
        await rig.stop()
    assert 600 < retry.value.after <= 900 and slack.calls.count("chat.postMessage") == 2


async def test_a_post_leaves_a_read_only_room_and_a_locked_thread_for_a_new_thread(rig, slack):
    locked, room = await rig.thread(), await rig.room()
    slack.fail("chat.postMessage", "restricted_action_read_only_channel")
    await rig.once(ChatPost(rig.ref, "One", Room(room.id)))
    slack.fail("chat.postMessage", "restricted_action_thread_locked")
    await rig.once(ChatPost(rig.ref, "Two"))
    assert rig.home.top[0] is locked
    assert [[reply.text for reply in root.replies] for root in rig.home.top] == [["One"], ["Two"]]


@pytest.mark.parametrize(
    ("error", "outcome"),
    [("internal_error", Retry), ("org_login_required", Retry), ("accesslimited", Retry), ("invalid_blocks", Refused)],
)
async def test_ok_false_is_a_failure(rig, slack, error, outcome):
    await rig.thread()
    slack.fail("chat.postMessage", error)
    with pytest.raises(outcome, match=error):
        await rig.once(ChatPost(rig.ref, "A question"))


async def test_marks_are_reactions_and_a_button_gets_none(rig, slack):
    command, root = slack.say(rig.mona, rig.home, "pause"), await rig.thread()
    for mark in ("seen", "seen", "done", "refused"):
        await rig.once(ChatReact(origin(command), mark))
    await rig.once(ChatReact(origin(root, kind="button"), "done"))
    assert (command.reactions, root.reactions) == (["eyes", "white_check_mark", "warning"], [])


async def test_a_reply_goes_where_the_person_typed_or_is_refused(rig, slack):
    top = slack.say(rig.mona, rig.home, "help")
    await rig.once(ChatReply(origin(top), "One"))
    await rig.once(ChatReply(origin(top.replies[0]), "Two"))
    assert [reply.text for reply in top.replies] == ["One", "Two"]

    rig.home.archived = True
    assert await rig.once(ChatReact(origin(top), "done")) == []
    with pytest.raises(Refused, match="archived"):
        await rig.once(ChatReply(origin(top), "Three"))
