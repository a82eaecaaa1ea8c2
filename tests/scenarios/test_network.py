"""Refused hosts, with a whole daemon and the real sandbox."""

import sys

import pytest

from tests.fakes.web import CompanyProxy, Website
from tests.scratch import until
from the_loop.host.sandbox import bubblewrap

CONFINED = {"agent": {"sandbox": "bubblewrap"}}
WITHOUT_DNS = """
import functools, runpy, socket, sys
socket.getaddrinfo = functools.partial(socket.getaddrinfo, flags=socket.AI_NUMERICHOST)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.fixture(autouse=True)
def no_name_is_looked_up(monkeypatch):
    """As behind a company's proxy, which alone can resolve outside names."""

    def command(*arguments, real=bubblewrap.command):
        argv = real(*arguments)
        return [*argv[:2], "-c", WITHOUT_DNS, *argv[2:]] if argv[0] == sys.executable else argv

    monkeypatch.setattr(bubblewrap, "command", command)


@pytest.mark.slow
async def test_a_host_that_set_up_needs_is_allowed_once_or_for_the_repository_and_taken_back(make_world):
    with Website() as site, CompanyProxy(site.port) as company:
        repository = {"name": "octo/hello", "setupCommand": "curl -sSf http://docs.test/"}
        environ = {"HTTP_PROXY": f"http://127.0.0.1:{company.port}", "NO_PROXY": "127.0.0.1"}
        world = await make_world({"repositories": [repository], **CONFINED}, environ)

        async def refused():
            ticket = world.issue()
            ticket.issue.comment("the-loop do")
            await until(lambda: ticket.events("host.refused"))
            await world.settle()
            return ticket

        first = await refused()
        assert "the-loop allow" in first.said[-1] and not company.asked
        await first.comment("the-loop allow")
        await until(lambda: first.agent.starts)

        second = await refused()
        done = await world.cli("allow", second.ref, "always")
        assert "all of octo/hello" in done.stdout
        await until(lambda: second.agent.starts)

        await world.restart()
        third = await world.ticket()
        assert not third.events("host.refused") and len(site.requests) == 3
        await third.comment("the-loop deny docs.test")
        await refused()
