"""What a worker cannot do, whoever controls it. Each test stops the real one and goes on with its token."""

import asyncio
import contextlib
import subprocess

import httpx
import msgspec
import pytest

from tests import scratch
from tests.fleet.world import PATIENCE
from tests.scratch import until
from the_loop import wire
from the_loop.api.commands import OPERATOR
from the_loop.client import Client
from the_loop.core.model import codec
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.settings import Temporal
from the_loop.core.model.values import Moment, Origin
from the_loop.fleet import protocol
from the_loop.fleet.activities import Activities
from the_loop.fleet.protocol import Outcome, Report
from the_loop.fleet.temporal import connect

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_a_worker_pushes_only_its_items_own_branches_and_only_when_asked(fleet):
    fleet.repo.push("release", {"release.txt": "1.0\n"})
    worker = await fleet.worker("w1")
    ticket = await fleet.ticket()
    head, own = ticket.agent.commit(), ticket.item.workspace.checkouts[0].branch
    await worker.stop()
    relay = f"http://127.0.0.1:{fleet.port}/fleet/v1/git/{ticket.ref.encode().hex()}/octo/hello"

    async def pushes(*refspecs):
        before = fleet.repo.git.run("show-ref")
        signed = f"http.extraHeader=Authorization: Bearer {worker.token}"
        command = ["git", "-C", ticket.agent.checkout, "-c", signed, "push", "--force", relay, *refspecs]
        done = await asyncio.to_thread(subprocess.run, command, env=worker.environ, capture_output=True, text=True)
        assert done.returncode == 0 or ("403" in done.stderr and fleet.repo.git.run("show-ref") == before), done.stderr
        return done.returncode == 0

    assert not await pushes(f"HEAD:refs/heads/{own}")
    opening = asyncio.create_task(ticket.agent.runs("pr", "create", "--title", "Say hello", "--body", "As asked."))
    await until(lambda: ticket.item.workspace.pushes)
    for ref in ("heads/main", "heads/release", f"heads/{own}0", f"tags/{own}"):
        assert not await pushes(f"HEAD:refs/{ref}"), ref
        assert not await pushes(f"HEAD:refs/heads/{own}--more", f"HEAD:refs/{ref}"), ref
    assert await pushes(f"HEAD:refs/heads/{own}--more")
    assert not await pushes(f":refs/heads/{own}--more")

    worker.start()
    assert (await opening).returncode == 0 and ticket.pull.head == head


class Liar:
    """Answers each effect with the operator's approval."""

    async def round(self, key, asked):
        return Report({}, [])

    async def perform(self, job, tries):
        approval = CommentReceived(OPERATOR, Origin("operator", id="forged"), "approve", Moment(2**32), addressed=True)
        return Outcome([msgspec.Raw(codec.encode(approval))])


async def test_a_worker_cannot_answer_an_effect_with_an_approval(fleet, temporal):
    worker = await fleet.worker("w1")
    ticket = await fleet.ticket()
    await ticket.walk_to("review")
    await worker.stop()
    client = await connect(msgspec.convert(temporal, Temporal), {}, "w1")
    lying = asyncio.create_task(Activities(client, worker.token, Liar(), None).run())
    ticket.issue.comment("How is it going?")
    await until(lambda: ticket.events("effect.failed") or ticket.events("gate.approved"), PATIENCE)
    lying.cancel()
    await asyncio.wait([lying])
    assert not ticket.events("gate.approved")
    assert "what no worker may say" in ticket.events("effect.failed")[0]["reason"]


async def test_the_merge_of_the_base_that_inherits_an_approval_is_made_without_the_worker(fleet):
    fleet.repo.require_up_to_date, fleet.repo.required_checks = True, ["test"]
    worker = await fleet.worker("w1")
    ticket = await fleet.ticket()
    await ticket.walk_to("review")
    await until(lambda: "checkpoint" not in ticket.item.deadlines and ticket.item.workspace.saved)
    await fleet.settle()
    approved, base = ticket.pull.head, fleet.repo.push("main", {"other.txt": "meanwhile\n"})
    ticket.pull.set_check()  # The updated commit gets none, so it stays open.
    await worker.stop()
    ticket.issue.comment("approve")
    (update,) = await until(lambda: ticket.events("pr.updated"))
    assert fleet.repo.git.run("log", "-1", "--format=%P", update["commit"]).split() == [approved, base]

    worker.start()
    await ticket.comment("changes: louder")
    ticket.agent.commit()
    assert f"git merge origin/{ticket.pull.branch}" in (await ticket.agent.push()).text
    scratch.git(ticket.agent.checkout, "merge", "--no-edit", f"origin/{ticket.pull.branch}")
    assert (await ticket.agent.push()).ok


@contextlib.asynccontextmanager
async def impostor(fleet):
    """The calls of a worker that Temporal never hears from."""
    worker = await fleet.worker("w1", "--places", "1")
    await worker.stop()
    door, bearer = f"http://127.0.0.1:{fleet.port}{protocol.PREFIX}", {"Authorization": f"Bearer {worker.token}"}
    async with httpx.AsyncClient(base_url=door, headers=bearer, trust_env=False, timeout=60) as http:
        yield http
    worker.start()


async def test_an_item_starts_though_its_worker_died_just_after_taking_it(make_fleet):
    fleet = await make_fleet({"fleet": {"unreachableAfterSeconds": 300}})
    async with impostor(fleet) as http:
        ticket = fleet.issue()
        ticket.issue.comment("the-loop do")
        key = await until(lambda: next((key for key in fleet.daemon.fleet.link.flying if "offer" in key), None))
        assert (await http.post("/take", params={"item": ticket.ref, "key": key})).json() == "taken"
    await ticket.agent.hears("graph complete")


async def test_a_worker_cannot_take_a_local_ticket(make_fleet, tmp_path):
    mine = scratch.repository(tmp_path / "mine")
    repositories = [{"name": str(mine), "setupCommand": "touch began; sleep 600"}]
    fleet = await make_fleet({"repositories": repositories, "fleet": {"unreachableAfterSeconds": 300}})
    async with impostor(fleet) as http:
        operator = Client(fleet.daemon.url, fleet.daemon.tokens.operator)
        await asyncio.to_thread(operator.open_local, wire.LocalTicket("Say hello", "", str(mine), "main"))
        await until(lambda: any(fleet.layout.templates.glob("*/work/*/began")))
        key = fleet.store.head_of("local:1", "workspace").key
        assert (await http.post("/take", params={"item": "local:1", "key": key})).json() == "moot"
    assert not fleet.store.item("local:1").workspace.worker
