"""Temporal's API keys, against a gateway that checks them."""

import json
from pathlib import Path

import pytest

from tests import scratch
from tests.fleet.certificates import issue
from tests.fleet.machines import Process
from tests.fleet.world import PATIENCE
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]

KEY = "made-up-temporal-key"


@pytest.fixture
async def gateway(tmp_path, temporal_server):
    gateway, port = Process(tmp_path / "gateway"), scratch.free_port()
    issue(gateway.root, "server", issue(gateway.root, "ca"))
    gateway.key = gateway.root / "accepted"
    gateway.key.write_text(KEY)
    gateway.settings = {"address": f"127.0.0.1:{port}", "caPath": str(gateway.root / "ca.pem")}
    files = (gateway.root / "server.pem", gateway.root / "server.key", gateway.key)
    argv = ["node", Path(__file__).with_name("gateway.js"), port, temporal_server.address, *files]
    gateway.spawn(argv, scratch.environment(gateway.root / "home"))
    try:
        await until(lambda: gateway.output)
        yield gateway
    finally:
        gateway.kill()


async def test_every_call_bears_the_key_and_its_end_is_explained(make_fleet, gateway, temporal):
    keyed = {"TEMPORAL_API_KEY": f"{KEY}\r\n"}
    fleet = await make_fleet({"fleet": {"temporal": gateway.settings}}, environ=keyed)
    worker = await fleet.worker("w1", temporal=gateway.settings, environ=keyed)
    await fleet.ticket()
    calls = [json.loads(line) for line in gateway.output.split("\n")[1:-1]]
    assert {call.get("authorization") for call in calls} == {f"Bearer {KEY}"}
    namespaces = {call[":path"].rpartition("/")[2]: call.get("temporal-namespace") for call in calls}
    for method in ("DescribeNamespace", "StartWorkflowExecution", "PollActivityTaskQueue"):
        assert namespaces[method] == temporal["namespace"]

    gateway.key.write_text("its successor")
    await until(lambda: "refused the key in TEMPORAL_API_KEY" in fleet.store.problems().get("fleet", ""), PATIENCE)
    await until(lambda: worker.process.poll() is not None, 2 * PATIENCE)
    assert "refused the key in TEMPORAL_API_KEY" in worker.output and KEY not in worker.output


@pytest.mark.parametrize(
    ("key", "told"),
    [
        ("", "Set TEMPORAL_API_KEY"),
        ("made-up-wrong-key", "refused the key in TEMPORAL_API_KEY"),
        ("made-up\nbroken-key", "TEMPORAL_API_KEY holds"),
    ],
)
async def test_a_missing_or_refused_key_is_named_by_status_doctor_and_the_worker(make_fleet, gateway, key, told):
    keyed = {"TEMPORAL_API_KEY": key}
    fleet = await make_fleet({"fleet": {"temporal": gateway.settings}}, environ=keyed)
    await until(lambda: told in fleet.store.problems().get("fleet", ""))
    worker = await fleet.add("w1", temporal=gateway.settings, environ=keyed)
    checks = json.loads((await fleet.cli("doctor", "--format", "json")).stdout)["checks"]
    (check,) = (one for one in checks if one["name"] == "Temporal")
    await until(lambda: told in worker.output)
    assert check["status"] == "fail" and told in check["detail"]
    assert "made-up" not in check["detail"] + worker.output


async def test_a_key_is_never_sent_in_the_clear(make_fleet):
    fleet = await make_fleet(environ={"TEMPORAL_API_KEY": KEY})
    await until(lambda: "TEMPORAL_API_KEY implies TLS" in fleet.store.problems().get("fleet", ""))
