"""Whatever is wrong with the set-up is named, with its fix."""

import asyncio
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.scratch import until
from the_loop.core.model.effects import ChatPost, ChatStatus
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.settings import Person, Routing, Settings
from the_loop.errors import UsageError
from the_loop.integrations.slack.chat import SlackChat
from the_loop.integrations.slack.diagnose import diagnose


@pytest.mark.parametrize("variable", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_missing_token_is_named(rig, variable):
    with pytest.raises(UsageError, match=f"Set {variable} to"):
        SlackChat(lambda: rig.settings, rig.inbox, rig.environ | {variable: " \n"})


@pytest.mark.parametrize("variable", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_bad_token_is_reported_without_being_shown_and_kills_nothing(rig, slack, variable):
    slack.environ[variable] = "rotated"
    rig.running = asyncio.create_task(rig.chat.run())
    problem = await until(lambda: rig.inbox.problem)
    assert f"Slack rejects {variable} (invalid_auth). Set" in problem and "made-up" not in problem

    slack.environ = rig.environ
    await rig.connected()
    assert rig.inbox.problem is None


async def test_a_problem_from_before_a_restart_is_cleared(rig):
    rig.inbox.report("slack", "Slack rejects SLACK_BOT_TOKEN.")
    await rig.start()
    assert rig.inbox.problem is None


async def test_a_post_waits_for_a_missing_scope_and_then_for_an_invitation(rig, slack):
    root, post = await rig.thread(), ChatPost(rig.ref, "A question")
    slack.scopes.remove("chat:write")
    with pytest.raises(Retry):
        await rig.once(post)
    assert "lacks the scope chat:write" in rig.inbox.problem and "reinstall" in rig.inbox.problem

    slack.scopes.append("chat:write")
    rig.home.invited = False
    for effect in (post, ChatStatus(rig.ref, "Waiting")):
        with pytest.raises(Retry):
            await rig.once(effect)
    assert "/invite @the-loop" in rig.inbox.problem

    rig.home.invited = True
    await rig.once(post)
    assert (rig.home.top, len(root.replies), rig.inbox.problem) == ([root], 1, None)


@pytest.mark.parametrize("spelling", ["{id}", "#war-room", "war-room", " #War-Room "])
async def test_a_room_is_found_by_id_or_name(rig, slack, spelling):
    slack.page_size = 1
    channel = slack.channel("war-room", private=True)
    [joined] = await rig.once(rig.join(spelling.format(id=channel.id)))
    assert (joined.channel, joined.listen) == (channel.id, "all")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("#public", "not in the Slack channel #public. Type `/invite @the-loop`"),
        ("#secret", "sees no Slack channel #secret. Check the name, and type `/invite @the-loop`"),
        ("C0MISSING", "sees no Slack channel C0MISSING"),
        ("#old", "archived"),
        ("#builds", "cannot be one item's room"),
    ],
)
async def test_a_room_that_cannot_be_used_is_refused(rig, slack, name, advice):
    slack.channel("public", invited=False)
    slack.channel("secret", invited=False, private=True)
    slack.channel("old", archived=True)
    with pytest.raises(Refused, match=advice):
        await rig.once(rig.join(name))
    assert rig.inbox.problem is None


async def test_joining_a_room_waits_out_an_outage(rig, slack):
    async with slack.outage():
        with pytest.raises(Retry, match="cannot be reached"):
            await rig.once(rig.join("#war-room"))


async def failed_checks(settings, environ):
    return {what: fix for what, ok, fix in await diagnose(settings, environ) if not ok}


async def test_doctor_passes_the_manifests_app_without_opening_a_socket(rig, slack):
    settings = replace(rig.settings, routing=Routing(authorized_users=(Person(github="mona", slack=rig.mona),)))
    assert [ok for _, ok, _ in await diagnose(settings, slack.environ)] == [True] * 5
    assert not slack.sockets
    assert await diagnose(Settings(), {}) == []


async def test_doctor_gives_each_fix(rig, slack):
    assert "SLACK_BOT_TOKEN" in (await failed_checks(rig.settings, {}))["Slack tokens"]
    swapped = dict(zip(slack.environ, reversed(slack.environ.values()), strict=True))
    failed = await failed_checks(rig.settings, swapped)
    assert "xoxb-" in failed["Slack bot token"] and "xapp-" in failed["Slack app token"]

    slack.scopes.remove("groups:history")
    rig.home.invited = False
    failed = await failed_checks(rig.settings, slack.environ)
    assert "groups:history" in failed["Slack scopes"]
    assert "/invite" in failed["Slack channel"]
    assert "authorizedUsers" in failed["Slack users"]


def test_printing_the_manifest_loads_no_client():
    code = (
        "import sys, the_loop.integrations.slack.manifest; sys.exit(bool({'aiohttp', 'slack_sdk'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
