"""Both of a worker's connections under TLS. The development server has none, so a cable ends it for Temporal."""

import ssl

import pytest

from tests.fleet.certificates import issue
from tests.fleet.machines import Cable
from tests.fleet.world import STAND_IN
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


async def test_a_worker_its_git_and_its_agents_hooks_all_speak_tls(make_fleet, temporal_server, tmp_path):
    authority = issue(tmp_path, "ca")
    for name in ("server", "client"):
        issue(tmp_path, name, authority)
    ca, cert, key = (str(tmp_path / name) for name in ("ca.pem", "server.pem", "server.key"))
    mutual = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ca)
    mutual.load_cert_chain(cert, key)
    mutual.set_alpn_protocols(["h2"])
    mutual.verify_mode = ssl.CERT_REQUIRED
    front = await Cable(temporal_server.port, mutual).mend()
    client = {"caPath": ca, "certPath": str(tmp_path / "client.pem"), "keyPath": str(tmp_path / "client.key")}
    secured = {"address": f"127.0.0.1:{front.port}", **client}

    agent = {**STAND_IN, "harness": "claude"}
    fleet = await make_fleet({"agent": agent, "fleet": {"certPath": cert, "keyPath": key}})
    doubter = await fleet.add("doubter", scheme="https")
    trusting = {"SSL_CERT_FILE": ca, "TEMPORAL_API_KEY": "made-up-temporal-key", "ANTHROPIC_API_KEY": "made-up"}
    await fleet.worker("w1", agent=agent, scheme="https", temporal=secured, environ=trusting)
    ticket = await fleet.ticket()
    await until(lambda: ticket.item.agent.read)
    assert "TEMPORAL_API_KEY" not in ticket.agent.starts[0]["env"]
    assert (await ticket.agent.runs("comment", "over TLS")).returncode == 0
    await until(lambda: "CERTIFICATE_VERIFY_FAILED" in doubter.output)
    front.cut()
