"""A fleet at work: a coordinator, Temporal, and workers that are processes of their own."""

import asyncio
import json
import shlex
import subprocess
from urllib.parse import quote

import httpx
import pytest
from temporalio.client import Client

from tests import scratch
from tests.fakes.web import Website
from tests.fleet.machines import Cable
from tests.fleet.world import PATIENCE, STAND_IN
from tests.scratch import until
from the_loop.cli.commands.ui import sign_in_url
from the_loop.client import Client as Operator

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


@pytest.fixture
def site():
    with Website() as site:
        yield site


async def test_a_ticket_is_worked_on_a_worker_and_no_secret_leaves_its_place(make_fleet, temporal, site):
    test = f"curl -so /dev/null {site.url} && echo $MODEL_API_KEY; curl -sf http://docs.test; test -f greeting.txt"
    repository = {"name": "octo/hello", "testCommand": test, "allowHosts": [site.url]}
    fleet = await make_fleet({"repositories": [repository]})
    confined = {**STAND_IN, "sandbox": "bubblewrap", "passEnv": ["MODEL_API_KEY", "THE_LOOP_WORKER_TOKEN"]}
    worker = await fleet.worker("w1", agent=confined, environ={"MODEL_API_KEY": "made-up-model-key"})
    ticket = await fleet.ticket()
    agent = ticket.agent
    assert ticket.item.workspace.worker == "w1" and worker.state in agent.checkout.parents
    await ticket.comment("The staging password is hunter2hunter2")
    await agent.hears("hunter2hunter2")
    env = agent.starts[0]["env"]
    assert worker.token not in env.values()

    link = await asyncio.to_thread(sign_in_url, Operator(fleet.daemon.url, fleet.daemon.tokens.operator))
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=30) as browser:
        home = (await browser.get(link)).url
        assert "heard" in (await browser.get(home.join(f"views/screen/{quote(ticket.ref, safe='')}"))).text
        conversation = await browser.get(home.join(f"views/conversation/{quote(ticket.ref, safe='')}"))
        assert conversation.status_code == 200 and "No conversation" in conversation.text
    assert "w1 ready 1/8" in (await fleet.cli("status")).stdout
    checks = {
        one["name"]: one["status"]
        for one in json.loads((await fleet.cli("doctor", "--format", "json")).stdout)["checks"]
    }
    assert [checks[name] for name in ("Temporal", "worker w1", "workers for octo/hello")] == ["ok"] * 3
    *ssh, there = shlex.split((await fleet.cli("attach", ticket.ref)).stdout)
    assert ssh[:2] == ["ssh", "-t"]
    subprocess.run(there.replace("attach-session", "has-session"), shell=True, env=worker.environ, check=True)

    agent.commit()
    assert (await agent.runs("pr", "create", "--title", "Say hello", "--body", "As asked.")).returncode == 0
    assert (await agent.runs("graph", "complete", ticket.ref)).returncode == 0
    assert ticket.item.run.test_runs[0].tail.strip() == "[redacted]"
    await until(lambda: ticket.events("host.refused"))
    (agent.checkout / "notes.txt").write_text("never committed")
    await fleet.settle()
    await ticket.approve()
    await ticket.reaches("complete")
    await agent.finish()
    assert (await ticket.ends()).outcome == "completed" and ticket.pull.merged

    assert not agent.checkout.exists()
    assert (await fleet.cli("restore", ticket.ref, "back")).returncode == 0
    assert (fleet.root / "back/notes.txt").read_text() == "never committed"

    client = await Client.connect(temporal["address"], namespace=temporal["namespace"])
    histories = [history async for history in client.list_workflows().map_histories()]
    stored = b"".join(event.SerializeToString() for history in histories for event in history.events)
    assert b"the-loop/worker/w1" in stored
    for secret in (
        "hunter2",
        "made-up-model-key",
        "Say hello",
        fleet.github.token,
        worker.token,
        env["THE_LOOP_TOKEN"],
    ):
        assert secret.encode() not in stored
    on_disk = b"".join(path.read_bytes() for path in worker.root.rglob("*") if path.is_file() and not path.is_symlink())
    assert fleet.github.token.encode() not in on_disk and worker.token.encode() not in on_disk


async def test_items_go_to_workers_with_their_labels_and_room_and_local_tickets_stay(make_fleet):
    repositories = [{"name": "octo/hello", "workerLabels": ["GPU"]}]
    fleet = await make_fleet({"repositories": repositories, "routing": {"maxSessions": 1}})
    await fleet.worker("plain")
    bare = await fleet.worker("bare", "--label", "gpu", agent={"sandbox": "none"})
    assert "No agent CLI is signed in" in bare.output
    first = fleet.issue()
    first.issue.comment("the-loop do")
    await until(lambda: "labels command, gpu" in fleet.store.problems().get("workers", ""))
    assert first.item.status.reason == "waiting for a worker with room"

    await fleet.worker("big", "--label", "gpu", "--places", "1")
    await first.agent.hears("graph complete")
    local = await fleet.local_ticket(scratch.repository(fleet.root / "mine"))
    await local.agent.hears("graph complete")
    assert (first.item.workspace.worker, local.item.workspace.worker) == ("big", "")

    # An agent that only waits for a person gives its place up, and later waits for it like any other.
    first.agent.commit()
    await first.agent.open_pull()
    second = fleet.issue()
    second.issue.comment("the-loop do")
    await until(lambda: second.item and second.item.status.waits_for == "place")
    await first.agent.claim()
    await second.agent.hears("graph complete")
    assert second.item.workspace.worker == "big" and not first.agent.alive
    await first.comment("changes: louder")
    assert first.item.status.reason == "waiting for a place on big"
    await second.comment("the-loop stop")
    await first.agent.hears("louder")


async def test_agents_outlive_a_restart_of_their_worker_and_of_the_coordinator(fleet):
    worker = await fleet.worker("w1")
    ticket = await fleet.ticket()
    assert await worker.stop() == 0
    ticket.issue.comment("while the worker was stopped")
    worker.start()
    await ticket.agent.hears("while the worker was stopped")

    await fleet.stop()
    speaking = asyncio.create_task(ticket.agent.on("w1").runs("comment", "while the coordinator was stopped"))
    await fleet.start()
    assert (await speaking).returncode == 0
    await ticket.comment("afterwards")
    await ticket.agent.hears("afterwards")
    assert "while the coordinator was stopped" in ticket.said and len(ticket.agent.starts) == 1

    await ticket.agent.kill()
    await until(lambda: len(ticket.agent.starts) == 2)


async def test_without_temporal_local_tickets_go_on_and_everything_still_stops(make_fleet, temporal_server):
    cable = await Cable(temporal_server.port).mend()
    fleet = await make_fleet({"fleet": {"temporal": {"address": f"127.0.0.1:{cable.port}"}}})
    worker = await fleet.worker("w1")
    ticket = await fleet.ticket()
    cable.cut()
    fleet.cut("w1")
    assert await worker.stop() == 0
    await fleet.restart()
    ticket.issue.comment("during the outage")
    local = await fleet.local_ticket(scratch.repository(fleet.root / "mine"))
    await local.agent.hears("graph complete")
    await until(lambda: "Temporal at" in fleet.store.problems().get("fleet", ""))
    assert not ticket.item.workspace.assignment.unreachable

    await cable.mend()
    await fleet.mend("w1")
    worker.start()
    await until(lambda: "during the outage" in ticket.agent.heard and not fleet.store.problems(), PATIENCE)


async def test_a_stop_cancels_a_command_that_is_running_on_the_worker(make_fleet):
    fleet = await make_fleet({"repositories": [{"name": "octo/hello", "setupCommand": "touch began; sleep 600"}]})
    worker = await fleet.worker("w1")
    ticket = fleet.issue()
    ticket.issue.comment("the-loop do")
    await until(lambda: any(worker.layout.templates.glob("*/work/*/began")))
    await ticket.comment("the-loop stop")
    await ticket.ends()
    assert not worker.layout.checkout(ticket.ref, "octo/hello").exists()


async def test_each_token_opens_only_its_own_door(fleet):
    worker = await fleet.worker("w1")
    ticket = await fleet.ticket()
    other = (await fleet.cli("workers", "add", "W2")).stdout.strip()
    agent, operator = ticket.agent.starts[0]["env"]["THE_LOOP_TOKEN"], fleet.daemon.tokens.operator
    door, item = f"http://127.0.0.1:{fleet.port}", ticket.ref.replace("#", "%23")
    minting = f"{door}/fleet/v1/agent-token?item={item}&epoch=1"
    cloning = f"{door}/fleet/v1/git/{ticket.ref.encode().hex()}/octo/hello/info/refs?service=git-upload-pack"
    expected = {
        minting: [200, 409, 401, 401],
        cloning: [200, 403, 401, 401],
        f"{door}/api/v1/items/{item}": [401, 401, 200, 401],
        f"{door}/api/v1/usage": [404] * 4,
        f"{fleet.daemon.url}/api/v1/items": [401, 401, 403, 200],
    }
    async with httpx.AsyncClient(trust_env=False) as http:
        for url, statuses in expected.items():
            headers = [{"Authorization": f"Bearer {token}"} for token in (worker.token, other, agent, operator)]
            assert [(await http.get(url, headers=one)).status_code for one in headers] == statuses, url

    joining = ("worker", "--coordinator", door)
    twin = await fleet.cli(*joining, env={"THE_LOOP_WORKER_TOKEN": worker.token})
    assert twin.returncode == 1 and "Another machine has joined as w1" in twin.stderr
    assert "drain" in (await fleet.cli("workers", "remove", "w1")).stderr
    assert (await fleet.cli("workers", "remove", "w2")).returncode == 0
    revoked = await fleet.cli(*joining, env={"THE_LOOP_WORKER_TOKEN": other})
    assert revoked.returncode == 1 and "token is not valid" in revoked.stderr


async def test_a_coordinators_description_and_the_manual_have_the_fleets_endpoints(fleet):
    operator = Operator(fleet.daemon.url, fleet.daemon.tokens.operator)
    paths = (await asyncio.to_thread(operator.request, "GET", "/api/v1/openapi.json", None, dict))["paths"]
    manual = (scratch.PROJECT / "docs/api.md").read_text()
    for path in ("/items/{ref}/move", *(f"/workers/{{worker}}/{action}" for action in ("token", "drain", "removal"))):
        first = paths[f"/api/v1{path}"]["post"]["parameters"][0]
        assert first["in"] == "path" and f"{{{first['name']}}}" in path and f"`POST {path}`" in manual
