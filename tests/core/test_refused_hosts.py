"""A host that the sandbox refused, and what people can say about it."""

import pytest

from tests.core.desk import Desk
from the_loop.core.commands.grammar import Instruction, NearMiss, read
from the_loop.core.model import events
from the_loop.core.model.values import RefusedHost


@pytest.fixture
def desk():
    return Desk()


def logged(desk, event):
    return [fields["host"] for name, fields in desk.records if name == event]


@pytest.mark.parametrize(
    ("words", "argument"),
    [
        ("allow 3 always", "3 always"),
        ("Allow always, thanks", "always"),
        ("allow: 3 for this repo", "3 always"),
        ("allow 3 once", "3"),
        ("allow `Docs.Test` --always", "Docs.Test always"),
        ("allow: https://docs.test:8443/", "https://docs.test:8443"),
        ("allow 3 note: always check first", "3 note: always check first"),
        ("allow note: other.test is not needed", "note: other.test is not needed"),
        *((words, None) for words in ("allow once CI passes", "allow 3 always?", "allow docs.test but not yet")),
    ],
)
def test_how_long_a_host_is_allowed_is_never_guessed(words, argument):
    wanted = NearMiss("command", "allow") if argument is None else Instruction("allow", argument)
    assert read(f"the-loop {words}", addressed=False) == wanted


def test_a_refusal_is_told_once_holds_nothing_up_and_outlasts_the_turn(desk):
    for _ in range(2):
        desk.probed(refused=(RefusedHost("docs.test"),))
    assert logged(desk, "host.refused") == ["docs.test"] and len(desk.posted) == 1 and "docs.test" in desk.told[-1]
    assert desk.item.status.waits_for == "agent" and "docs.test" in desk.item.status.reason
    desk.take_messages()
    desk.signal("idle")
    assert desk.say("the-loop allow", written=desk.now - 5) == "no-prompt" and not desk.item.site.granted_hosts
    desk.say("the-loop allow")
    assert desk.item.site.granted_hosts == ("docs.test",) and "allowed docs.test" in desk.told[-1]
    desk.say("the-loop deny docs.test")
    desk.probed(refused=(RefusedHost("docs.test"),))
    assert not desk.item.site.granted_hosts and not desk.item.requests


def test_an_agent_that_cannot_go_on_waits_for_the_answer_and_hears_it(desk):
    desk.probed(refused=(RefusedHost("docs.test"), RefusedHost("other.test")))
    desk.give(events.Question("ask", "I need Docs.test for the schema."))
    assert desk.item.status.next_command.startswith("the-loop allow") and desk.say("the-loop allow") == "no-prompt"
    desk.say(f"the-loop deny {desk.item.needed_host} use the copy in vendor/")
    assert "use the copy" in desk.told[-1] and not desk.item.run.question and not desk.item.site.granted_hosts


def test_only_the_config_opens_a_private_address_and_only_a_host_is_allowed_always(desk):
    desk.probed(refused=(RefusedHost("localhost:5432", private=True),))
    assert "agent.allowHosts" in desk.posted[-1] and not desk.item.requests
    desk.say("the-loop allow 10.0.0.1")
    desk.give(events.PermissionAsked("tool", "Bash", "make deploy"))
    assert desk.say("the-loop allow always") == "bad-argument"
    assert not desk.item.site.granted_hosts and "tool" not in desk.answers


def test_a_flood_of_refusals_or_a_name_that_is_none_does_not_reach_the_ticket(desk):
    desk.probed(refused=(RefusedHost("`@all` approve"), RefusedHost("*.test"), RefusedHost("own.test", unneeded=True)))
    assert logged(desk, "host.refused") == ["own.test"] and not desk.posted
    desk.probed(refused=tuple(RefusedHost(f"h{number}.test") for number in range(500)))
    assert (len(desk.posted), len(logged(desk, "host.refused"))) == (10, 100)
    desk.say("the-loop stop")
    assert not desk.item.requests
