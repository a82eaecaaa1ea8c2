"""Outages, restarts and edits to the config."""

import shutil

import pytest
import yaml

from tests.scenarios.world import merged
from tests.scratch import until


async def test_a_restart_adopts_the_agent_and_a_comment_takes_effect_once(world):
    ticket = await world.ticket()
    await ticket.comment("Said once.")
    delivery = world.github.webhooks.deliveries[-1]
    await world.configure({"polling": {"intervalSeconds": 0.05}})
    await world.github.webhooks.redeliver(*world.github.webhooks.deliveries, delivery)
    world.github.webhooks.disconnect()
    await ticket.comment("Found by polling.")
    await ticket.agent.hears("Found by polling.")
    assert ticket.agent.heard.count("Said once.") == 1 and len(ticket.agent.starts) == 1 and not ticket.said


async def test_after_a_reboot_each_agent_resumes_in_its_own_checkout(world):
    tickets = [await world.ticket(), await world.ticket()]
    await world.stop()
    world.kill_tmux()
    await world.start()
    for ticket in tickets:
        await until(lambda ticket=ticket: len(ticket.agent.starts) == 2)
        assert {start["cwd"] for start in ticket.agent.starts} == {str(ticket.agent.checkout)}


async def test_a_github_outage_delays_no_message_and_loses_no_comment(world):
    ticket = await world.ticket()
    outage = world.github.fail(status=500)
    for text in ("one", "two", "three"):
        assert (await ticket.agent.say(text)).ok
    await world.operator("command", ticket.ref, "Carry on.", literal=True)
    await ticket.agent.hears("Carry on.")
    outage.end()
    await until(lambda: world.clock.advance(1) or len(ticket.said) == 3, timeout=60)
    assert ticket.said == ["one", "two", "three"] and len(ticket.agent.starts) == 1


async def test_stop_does_not_wait_for_a_slow_setup(make_world):
    world = await make_world({"repositories": [{"name": "octo/hello", "setupCommand": "touch begun; sleep 600"}]})
    ticket = world.issue()
    ticket.issue.comment("the-loop do")
    await until(lambda: any(world.layout.templates.glob("*/work/*/begun")))
    await ticket.comment("the-loop stop")
    assert await ticket.ends() and not ticket.agent.starts


async def test_agents_beyond_the_limit_queue_and_one_that_only_waits_gives_up_its_place(make_world):
    world = await make_world({"routing": {"maxSessions": 1}})
    first, second, third = await world.ticket(), world.issue(), world.issue()
    for ticket in (second, third):
        await ticket.comment("the-loop do")
    await world.advance(3)
    assert "queued" in second.issue.comments[-1].text and not second.agent.starts

    await first.walk_to("review")
    await second.agent.hears("graph complete")
    await first.approve()
    await world.advance(3600)
    assert first.pull.merged and not first.agent.alive and not first.item.ended
    await second.walk_to("review")
    await first.agent.hears("finish-tasks")
    assert first.pull.merged and not third.agent.starts


async def test_a_config_edit_applies_and_a_bad_one_keeps_the_last_good_config(world):
    ticket = await world.ticket()

    async def edit(patch, problem):
        world.config.write_text(yaml.safe_dump(merged(world.settings, patch)))
        await until(lambda: world.clock.advance(1) or problem in "".join(world.store.problems().values()))

    newcomer = {"authorizedUsers": ["monalisa"]}
    await edit({"routing": newcomer, "service": {"port": 1}}, "The change to service needs a restart")
    assert await ticket.comment("Hello.", by="monalisa") == "for-the-agent"
    await edit({"routing": {"maxSesions": 2}}, "maxSessions")
    assert await ticket.comment("Still me.", by="monalisa") == "for-the-agent"
    await edit({"webhooks": {"ghWebhook": {"events": ["issue_comment"]}}}, "lacks `issues`")


@pytest.mark.parametrize("parked", [False, True])
async def test_a_checkout_that_was_deleted_is_made_again_from_what_was_pushed(world, parked):
    ticket = await world.ticket_at("review")
    await world.advance(601 * parked)
    shutil.rmtree(ticket.agent.checkout)
    await ticket.comment("Are you there?")
    await ticket.agent.hears("Your checkout was deleted")
    assert (ticket.agent.checkout / "greeting.txt").exists() and ticket.item.gate
