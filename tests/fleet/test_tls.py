"""Both of a worker's connections under TLS. The development server has none, so a cable ends it for Temporal."""

import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fleet.machines import Cable
from tests.fleet.world import STAND_IN
from tests.scratch import until

pytestmark = [pytest.mark.fleet, pytest.mark.timeout(400)]


def issue(folder, name, authority=None):
    """Writes NAME.pem and NAME.key. Returns what is needed to sign others."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signer = authority or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    made = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=not authority, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / f"{name}.pem").write_bytes(made.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return subject, key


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
