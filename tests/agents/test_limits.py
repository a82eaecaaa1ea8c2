"""Claude Code under the installed daemon, at its subscription's limit and then at a ceiling."""

import time

import pytest

from tests.agents.colleague import QUESTION
from tests.agents.office import Office, until
from tests.fakes.model import UsageLimit

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]


async def test_an_item_goes_on_when_its_limit_lifts_and_is_paused_at_a_ceiling(tmp_path):
    office = Office(tmp_path, "claude", {"budgets": {"processes": 30}})
    office.environ["CLAUDE_CODE_OAUTH_TOKEN"] = office.environ.pop("ANTHROPIC_API_KEY")
    async with office:
        ticket = office.issue("Greet people", QUESTION)
        office.model.script = lambda turn: UsageLimit(int(time.time()) + 12)
        ticket.issue.comment("the-loop do")
        await until(lambda: ticket.events("session.usage_limited") and ticket.item.agent.state == "off")
        assert "usage limit until" in ticket.item.status.reason
        office.model.script = office.team
        await until(lambda: any("ready for your review" in text for text in ticket.said))
        assert sum("which lifts on" in text for text in ticket.said) == 1

        ticket.issue.comment("Run `for i in $(seq 40); do sleep 60 & done; wait`")
        await until(lambda: any("Paused" in text and "budgets.processes" in text for text in ticket.said))
        assert not office.cli_process(ticket)
        ticket.issue.comment("the-loop resume")
        await until(lambda: "reached a ceiling: more than 30 processes" in office.team[ticket.ref].history)
