"""A request opens with what the daemon saw for itself, and that never holds anything up."""
# ruff: noqa: F811

import asyncio

import httpx
import pytest

from tests.scenarios.phone import asking, phone, slack  # noqa: F401
from tests.scratch import until
from the_loop.cli.commands.ui import sign_in_url
from the_loop.client import Client
from the_loop.core.model import events

TESTS = "for one in tests/*; do test ! -e $one || sh $one || exit 1; done"
CHANGE = {"greeting.txt": "hello\n", "tests/greets.sh": "grep -s hello greeting.txt || ! echo FAIL: no greeting\n"}


def repository(command=TESTS):
    return {"repositories": [{"name": "octo/hello", "testCommand": command}]}


async def test_the_ticket_slack_the_api_the_terminal_and_the_dashboard_show_the_same_proof(phone):
    world = phone.world
    await world.configure(repository())
    ticket = await world.ticket()
    ticket.agent.commit(CHANGE | {".github/workflows/ci.yml": ""})
    await ticket.agent.open_pull()
    assert (await ticket.agent.claim()).ok
    await world.advance(5)
    [request] = [text for text in ticket.said if "ready for your review" in text]
    gate = (await world.operator("item", ticket.ref)).gate
    link = await asyncio.to_thread(sign_in_url, Client(world.daemon.url, world.daemon.tokens.operator), ticket.ref)
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=60) as browser:
        page = (await browser.get((await browser.get(link)).url, params={"tab": "timeline"})).text
    assert "the tests fail without the change" in page  # In its timeline.
    for shown in (request, asking(phone.home).text, gate.text, (await world.cli("status", ticket.ref)).stdout, page):
        assert all(part in shown for part in ("fail without the change", "FAIL: no greeting", "ci.yml", "3 files"))
    assert [fact.kind for fact in gate.facts] == ["tests", "ci", "size", "checks"]
    assert [row["verdict"] for row in ticket.events("tests.compared")] == ["fails-without"]
    assert len(ticket.events("gate.opened")) == 1


@pytest.fixture
async def held(make_world, tmp_path):
    """A request whose comparison runs until the file `hold` is removed."""
    (hold := tmp_path / "hold").touch()
    wait = f"touch {tmp_path}/began; while test -e {hold}; do sleep 0.1; done"
    world = await make_world(repository(f"test -e greeting.txt || {{ {wait}; }}; {TESTS}"))
    ticket = await world.ticket()
    ticket.agent.commit(CHANGE)
    await ticket.agent.open_pull()
    ticket.pull.set_check()
    await world.daemon.engine.submit([events.Input("claim", ticket.ref, events.Claim("claim"))])
    await until(lambda: (tmp_path / "began").exists() and any("being run without" in text for text in ticket.said))
    return ticket


async def test_the_comparison_survives_a_restart(held, tmp_path):
    await held.world.restart()
    (tmp_path / "hold").unlink()
    await held.world.advance(5)
    assert [row["verdict"] for row in held.events("tests.compared")] == ["fails-without"]
    assert "FAIL: no greeting" in held.said[-1] and len(held.events("gate.opened")) == 1


async def test_neither_the_merge_nor_the_ending_waits_for_it(held):
    held.issue.comment("approve")
    await until(lambda: held.pull.merged)
    held.issue.comment("the-loop stop")
    await held.ends()
    assert [(row["verdict"], row["cause"]) for row in held.events("tests.compared")] == [("unknown", "overtaken")]
    await until(lambda: not list(held.world.layout.test_runs.iterdir()))


@pytest.mark.slow
async def test_the_full_process_counts_its_own_files_too_and_compares_once(make_world):
    world = await make_world(repository())
    ticket = await world.ticket_at("implementation")
    ticket.agent.commit(CHANGE)
    await ticket.walk_to("human-approval")
    (proof,) = ticket.item.gate.proofs.values()
    changed = world.repo.git.run("diff", "--name-only", f"main...{ticket.pull.head}").split()
    assert (proof.scope.commit, proof.scope.files) == (ticket.pull.head, len(changed))
    assert proof.comparison.verdict == "fails-without" and proof.scope.tests.first == ("tests/greets.sh",)
