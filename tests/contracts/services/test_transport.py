"""The daemon's own requests, behind a company's proxy and certificate authority."""

import httpx
import pytest

from tests.fakes.web import CompanyProxy, Website, company_tls
from the_loop.integrations.shared import transport


async def get(url, **environ):
    client = transport.client(environ)
    try:
        return (await client.get(url)).text
    finally:
        await client.aclose()


@pytest.fixture
def site(tmp_path):
    tls, authority = company_tls(tmp_path, "forge.test")
    with Website(tls) as site:
        site.pages["/"], site.authority = b"hello", str(authority)
        yield site


@pytest.mark.parametrize(
    ("name", "scheme"), [("all_proxy", "socks5://"), ("HTTPS_PROXY", "http://"), ("https_proxy", "")]
)
async def test_it_goes_through_the_proxy_but_for_what_no_proxy_names(site, name, scheme):
    with CompanyProxy(site.port) as proxy:
        environ = {name: f"{scheme}me:word@127.0.0.1:{proxy.port}", "SSL_CERT_FILE": site.authority}
        environ["NO_PROXY"] = "[::1], fd00::/8,127.0.0.0/8"
        assert await get("https://forge.test/", **environ) == await get(f"{site.url}/", **environ) == "hello"
    (asked,) = proxy.asked
    assert "forge.test:443" in asked


async def test_an_authority_in_the_systems_store_is_trusted_and_no_other(site, monkeypatch):
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        await get(f"{site.url}/")
    monkeypatch.setenv("SSL_CERT_FILE", site.authority)  # Where OpenSSL looks for the system's.
    assert await get(f"{site.url}/") == "hello"


@pytest.mark.parametrize("environ", [{"ALL_PROXY": "socks4://me:hunter2@127.0.0.1:1"}, {"SSL_CERT_FILE": "/gone.pem"}])
async def test_a_setting_that_cannot_work_is_named_without_its_password(site, environ):
    with pytest.raises(httpx.TransportError, match=r"socks5|SSL_CERT_FILE") as raised:
        await get("https://forge.test/" if "ALL_PROXY" in environ else site.url, **environ)
    assert "hunter2" not in str(raised.value)
