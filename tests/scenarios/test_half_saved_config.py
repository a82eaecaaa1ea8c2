"""Nothing that an authorised person says is lost to a config that is half saved or unreadable."""

import pytest
import yaml

from tests.scenarios.phone import phone, slack  # noqa: F401
from tests.scratch import until
from the_loop.daemon.live_config import LiveConfig

LAST = ("repositories", "routing")


def whole(world, *people):
    """In the order in which people write it, with what matters most at the end."""
    rest = {key: value for key, value in world.settings.items() if key not in LAST}
    routing = {"authorizedUsers": list(people or world.settings["routing"]["authorizedUsers"])}
    return yaml.safe_dump({**rest, "repositories": ["octo/hello"], "routing": routing}, sort_keys=False)


def before(marker):
    return lambda text: text[: text.rindex(marker)]


async def save(world, text, problem=""):
    """Returns once the daemon has read it."""
    live = world.daemon._config
    world.config.unlink() if text is None else world.config.write_text(text)
    await until(lambda: world.clock.advance(1) or live._seen == live._stamps())
    await world.daemon.engine.submit([])
    await world.settle()
    reported = world.store.problems().get("config", "")
    assert problem in reported and bool(problem) == bool(reported)


@pytest.mark.parametrize(
    ("ingress", "cut"),
    [
        ("webhook", before("repositories")),
        pytest.param("poll", before("lo\nrouting"), marks=pytest.mark.slow),
        pytest.param("poll", before("bot"), marks=pytest.mark.slow),
    ],
    ids=["before the repositories", "inside a repository", "inside a login"],
)
async def test_words_wait_for_a_config_that_was_cut_short_even_through_a_restart(make_world, ingress, cut):
    world = await make_world(ingress=ingress)
    ticket, text = await world.ticket(), whole(world)
    await save(world, text)
    await until(lambda: world.store.notes("github/account/hubot"))
    accounts = world.store.notes("github/account/")
    await save(world, cut(text), "half saved")
    assert await ticket.comment("First.", by="hubot") == "config-in-doubt"
    assert await ticket.comment("Let me in.", by="hu") == "not-authorised"
    await world.restart()
    other = world.issue()
    assert await other.comment("the-loop do", by="hubot") == "config-in-doubt"
    assert await ticket.comment("Second.", by="hubot") == "config-in-doubt"
    assert world.store.notes("github/account/") == accounts

    await save(world, text)
    await ticket.agent.hears("Second.")
    heard = [message for (message,) in world.store.db.execute("SELECT text FROM messages WHERE sender = 'hubot'")]
    assert [word for message in heard for word in ("First.", "Second.") if word in message] == ["First.", "Second."]
    kept = "SELECT 1 FROM inbox WHERE event IS NOT NULL AND fate IS NOT NULL"
    assert other.item and not world.store.db.execute(kept).fetchone()


async def test_an_empty_or_missing_config_changes_nothing_though_it_named_the_state_directory(world):
    ticket = await world.ticket()
    await save(world, "# the-loop\n", "is empty")
    assert await ticket.comment("Hello.") == "for-the-agent"
    await world.restart()
    status = await world.cli("status")
    assert "octo/hello#1" in status.stdout and "is empty" in status.stderr
    await save(world, None, "cannot be read")
    assert await ticket.comment("Still here.") == "for-the-agent"


async def test_a_chat_message_waits_too(phone):  # noqa: F811
    world = phone.world
    ticket, text = await world.ticket(), whole(world)
    await save(world, text)
    await save(world, before("    slack:")(text), "half saved")
    await phone.say(phone.thread, "@bot pause")
    assert not ticket.item.paused
    await save(world, text)
    assert ticket.item.paused


async def test_someone_whom_an_unreadable_edit_adds_is_heard_once_it_is_mended(world):
    ticket, text = await world.ticket(), whole(world, "octocat", "monalisa")
    await save(world, text + "[", "last good config")
    assert await ticket.comment("I am new.", by="monalisa") == "not-authorised"
    await save(world, text)
    await ticket.agent.hears("I am new.")


async def test_a_removal_takes_effect_at_once_and_for_good_even_if_it_looks_like_a_cut(world):
    ticket = await world.ticket()
    await save(world, whole(world, "monalisa", "octocat", "hubot"))
    await save(world, whole(world, "octocat", "hubot"))
    assert await ticket.comment("the-loop stop", by="monalisa") == "not-authorised"

    await save(world, whole(world, "octocat"), "end it with a line `...`")
    stop = ticket.issue.comment("the-loop stop", "hubot")
    assert await ticket.fate(stop) == "config-in-doubt"
    assert await ticket.comment("Go on.") == "for-the-agent"
    await save(world, "", "is empty")
    assert await ticket.fate(stop) == "config-in-doubt"
    await save(world, whole(world, "octocat") + "...\n")
    assert await ticket.fate(stop) == "not-authorised"
    await save(world, whole(world, "monalisa", "octocat", "hubot"))
    assert not ticket.item.ended


async def test_a_merge_keeps_the_last_good_rules(world):
    ticket = await world.ticket_at("review")
    ticket.pull.set_check("test", "success")
    await save(world, whole(world) + "  mergeOnApproval: false\n")
    await save(world, whole(world), "mergeOnApproval")
    await ticket.approve()
    assert not ticket.pull.merged and any("mergeOnApproval" in text for text in ticket.said)


async def test_a_merge_waits_while_words_since_its_approval_wait_for_the_config(world):
    ticket, ask = await world.ticket_at("review"), world.daemon.engine.config_doubt
    ticket.pull.set_check("test", None)
    await save(world, whole(world))
    await save(world, whole(world, "octocat"), "half saved")
    await ticket.comment("Is it ready?", by="hubot")
    await world.advance(2)
    await ticket.comment("approve")
    await ticket.comment("Thanks!", by="hubot")
    assert not ask(ticket.ref)
    await ticket.comment("Wait.", by="hubot")
    ticket.pull.set_check("test", "success")
    await until(lambda: world.clock.advance(1) or "half saved" in ticket.item.status.reason)
    await save(world, whole(world))
    await world.advance(30)
    await ticket.agent.hears("Wait.")
    assert not ticket.pull.merged


def test_an_empty_file_is_refused_even_where_only_the_agent_would_change(tmp_path):
    (path := tmp_path / "config.yaml").write_text("agent: {harness: codex}\n")
    live = LiveConfig(path, {"HOME": str(tmp_path)})
    path.write_text("")
    assert "is empty" in live._reload() and live.settings().agent.harness == "codex"
