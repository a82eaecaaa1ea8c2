"""The proxy alone. Its resolver is the test's, and leads only to the test's own loopback listeners."""

import socket
import ssl
import threading
from contextlib import ExitStack

import httpx
import pytest
from msgspec.structs import replace

from tests.contracts.host.machine import ITEM, Machine, put
from tests.fakes.web import CompanyProxy, Website, company_tls
from the_loop.host.sandbox.packages.found import Found
from the_loop.host.sandbox.policy import Reach, Relay
from the_loop.host.sandbox.proxy.server import Proxy


class Rig:
    def __init__(self, root, stack):
        self.machine, self.keep, self.looked_up = Machine(root), stack.enter_context, []
        self.tls, self.authority = company_tls(root / "tls", "docs.test", "other.test")
        self.site, self.secure = self.keep(Website()), self.keep(Website(self.tls))
        self.trusting = ssl.create_default_context(cafile=self.authority)

    def resolve(self, name):
        self.looked_up.append(name)
        if name == "127.0.0.1" or name.endswith(".inner.test"):
            return ["127.0.0.1"]
        raise socket.gaierror("unknown name")

    def start(self, *listed, reach=None, logins=None, **environ):
        self.network = self.machine.sandbox(allow_hosts=listed).network
        packages = Found({}, self.machine.home, urls=list(logins or ()), logins=logins or {})
        gate = self.network.gate(self.machine.site, "agent", reach or Reach(), packages, environ, b"")
        listener = self.keep(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=Proxy(gate.folder, "agent", self.resolve).serve, args=(listener,), daemon=True).start()
        self.address = listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        return self.keep(httpx.Client(proxy=self.url, verify=self.trusting, trust_env=False, timeout=30))

    def company(self, site, scheme="http"):
        self.onward = self.keep(CompanyProxy(site.port))
        return f"{scheme}://me:p%40ss@127.0.0.1:{self.onward.port}"

    def raw(self, text):
        with socket.create_connection(self.address, 30) as link:
            link.sendall(text.encode())
            link.shutdown(socket.SHUT_WR)
            return link.makefile(newline="").read()


@pytest.fixture
def rig(tmp_path):
    with ExitStack() as stack:
        yield Rig(tmp_path, stack)


def test_an_unlisted_host_is_refused_at_once_with_the_reason_and_is_never_looked_up(rig):
    client = rig.start(reach=Reach(quiet=("*.telemetry.test",)))
    refused = client.get("http://Secret.Inner.test/")
    assert refused.status_code == 403 and "agent.allowHosts" in refused.text
    for url in ("https://other.test:8443/", "https://a.telemetry.test/", rig.secure.url):
        with pytest.raises(httpx.ProxyError, match="403 the-loop does not allow"):
            client.get(url)
    wanted = {("secret.inner.test", False), ("other.test:8443", False), (f"localhost:{rig.secure.port}", True)}
    assert rig.machine.refusals() == wanted
    assert not (rig.looked_up or rig.machine.refusals() or rig.secure.connections)


def test_a_private_address_is_reached_only_by_a_name_and_port_from_the_users_own_settings(rig):
    port = rig.site.port
    reach = Reach(hosts=(f"provider.inner.test:{port}",), own=(f"http://gateway.inner.test:{port}/v1",))
    rig.machine.site = replace(rig.machine.site, granted_hosts=(f"granted.inner.test:{port}",))
    client = rig.start(f"db.inner.test:{port}", "*.wild.inner.test", "portless.inner.test", reach=reach)
    names = ("db", "gateway", "provider", "granted", "a.wild", "portless")
    assert [client.get(f"http://{name}.inner.test:{port}/").status_code for name in names] == [200] * 2 + [403] * 4
    assert rig.machine.refusals() == {(f"{name}.inner.test:{port}", True) for name in names[2:]}


def test_what_people_allow_or_take_back_applies_to_a_running_proxy(rig):
    client, site = rig.start(HTTP_PROXY=rig.company(rig.site)), rig.machine.site
    for granted, status in (((), 403), (("docs.test",), 200), ((), 403)):
        rig.network.update(replace(site, granted_hosts=granted))
        assert client.get("http://docs.test/").status_code == status


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_it_goes_through_the_companys_proxy_with_its_login(rig, scheme):
    inner = f"db.inner.test:{rig.site.port}"
    client = rig.start("*.test", inner, ALL_PROXY=rig.company(rig.secure, scheme), no_proxy=".inner.test")
    assert client.get("https://docs.test/").text == client.get(f"http://{inner}/").text == "hello"
    (asked,) = rig.onward.asked
    assert "docs.test:443" in asked and ("Basic bWU6cEBzcw==" in asked or asked.startswith("me:p@ss@"))


def test_a_tunnel_to_an_allowed_name_cannot_ask_that_server_for_another_site(rig):
    rig.start("docs.test", HTTPS_PROXY=rig.company(rig.secure))
    with socket.create_connection(rig.address, 30) as link:
        link.sendall(b"CONNECT docs.test:443 HTTP/1.1\r\n\r\n")
        assert b" 200 " in link.recv(100)
        with pytest.raises(OSError):
            rig.trusting.wrap_socket(link, server_hostname="other.test")
    assert rig.machine.refusals() == {("other.test", False)} and not rig.secure.requests


def test_each_request_on_a_connection_is_judged_and_names_the_host_that_was_judged(rig):
    rig.start("docs.test", HTTP_PROXY=rig.company(rig.site))
    said = rig.raw("GET http://docs.test/ HTTP/1.1\r\nHost: other.test\r\n\r\nGET http://other.test/ HTTP/1.1\r\n\r\n")
    assert "hello" in said and " 403 " in said
    assert [headers["Host"] for _, _, headers in rig.site.requests] == ["docs.test"]


def test_requests_that_cannot_be_read_one_way_go_nowhere(rig):
    rig.start("docs.test", HTTP_PROXY=rig.company(rig.site))
    post = "POST http://docs.test/ HTTP/1.1\r\n"
    for head in (
        *("nonsense\r\n", "CONNECT docs.test HTTP/1.1\r\n", "CONNECT *.test:443 HTTP/1.1\r\n", f"{post}A : b\r\n"),
        *(f"{post}Content-Length: 1\r\nContent-Length: 2\r\n", f"{post}Transfer-Encoding: gzip\r\n"),
        *(f"{post}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n", f"{post}A: {'b' * 200_000}\r\n"),
        *("GET http://docs.test@other.test/ HTTP/1.1\r\n", "TRACE http://docs.test/ HTTP/1.1\r\n"),
    ):
        assert rig.raw(f"{head}\r\n").startswith("HTTP/1.1 400 "), head[:80]
    assert not rig.onward.asked


def test_bodies_pass_whole_over_one_connection(rig):
    client, body = rig.start(f"127.0.0.1:{rig.site.port}"), bytes(range(256)) * 8000
    assert client.post(rig.site.url, content=body).content == body
    assert client.post(rig.site.url, content=iter([body[:5], body[5:]])).content == body
    assert client.head(rig.site.url).headers["Content-Length"] == "5" and client.get(rig.site.url).text == "hello"
    assert rig.site.connections == 1


def test_a_relay_adds_its_key_for_a_provider_behind_the_companys_authority(rig):
    relay = Relay("model", "https://docs.test/v1/", {"X-Api-Key": "real"})
    rig.start(reach=Reach(relays=(relay,)), HTTPS_PROXY=rig.company(rig.secure), SSL_CERT_FILE=str(rig.authority))
    with httpx.Client(base_url=f"{rig.url}/relay", trust_env=False, headers={"x-api-key": "stand-in"}) as client:
        assert client.post("/model/messages?beta=1", content=b"hi").text == "hi"
        assert client.get("/model/a", headers={"Upgrade": "websocket"}).status_code == 426
        assert client.get("/other/a").status_code == 404
    ((_, path, headers),) = rig.secure.requests
    assert (path, headers.get_all("x-api-key"), headers["Host"]) == ("/v1/messages?beta=1", ["real"], "docs.test")


def test_no_key_goes_to_a_server_whose_certificate_is_not_trusted(rig):
    rig.start(reach=Reach(relays=(Relay("model", rig.secure.url, {"X-Api-Key": "real"}),)))
    assert "certificate verify failed" in rig.raw("GET /relay/model/ HTTP/1.1\r\n\r\n") and not rig.secure.requests


def test_a_registrys_login_only_reads_and_only_there(rig):
    url = rig.site.url
    rig.start(logins={f"{url}/pypi/": "Bearer real"})
    tried = ["GET /pypi/a", "HEAD /pypi/@a%2fb", "PUT /pypi/a", "GET /pypix", "GET /pypi/../a", "GET /pypi/%2E%2e/a"]
    for method, path in map(str.split, tried):
        rig.raw(f"{method} {url}{path} HTTP/1.1\r\n\r\n")
    assert [headers["Authorization"] for _, _, headers in rig.site.requests] == ["Bearer real"] * 2 + [None] * 4


def test_the_daemon_is_followed_to_its_new_address(rig):
    rig.start(SSL_CERT_FILE=str(rig.authority))
    with socket.socket() as down, httpx.Client(trust_env=False) as client:
        down.bind(("127.0.0.1", 0))
        gone = f"http://127.0.0.1:{down.getsockname()[1]}"
        for url, status in ((rig.site.url, 200), (gone, 503), (rig.secure.url, 200)):
            put(rig.machine.layout.launch(ITEM) / "url", url)
            assert client.get(rig.url).status_code == status
