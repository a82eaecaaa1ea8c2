"""httpx, imported on first use, since local tickets never need it, and its way out of this machine."""

import importlib
import sys
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from the_loop.core.model import hosts

if TYPE_CHECKING:
    from httpx import AsyncClient, AsyncHTTPTransport, Request, Response


@cache
def httpx() -> Any:
    """It has no switch to leave out its command line, which loads rich and Pygments: 4 MiB, and half of its time."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    return importlib.import_module("httpx")


def client(
    environ: Mapping[str, str], keepalive: float = 5, connections: int | None = 100, **options: Any
) -> "AsyncClient":
    limits = httpx().Limits(max_connections=connections, keepalive_expiry=keepalive)
    made: AsyncClient = httpx().AsyncClient(transport=_ByHost(environ, limits), **options)
    return made


class _ByHost:
    """Chooses each request's proxy. httpx's own reading of NO_PROXY fails on networks and on IPv6."""

    def __init__(self, environ: Mapping[str, str], limits: object) -> None:
        self._environ, self._limits = environ, limits
        self._by_proxy: dict[str, AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: "Request") -> "Response":
        url = request.url
        host = hosts.parse(f"{url.scheme}://{url.netloc.decode()}")
        direct = host is not None and hosts.bypasses(self._setting("no"), host)
        proxy = "" if direct else self._setting(url.scheme) or self._setting("all")
        if proxy not in self._by_proxy:
            self._by_proxy[proxy] = self._through(proxy if "://" in proxy else proxy and f"http://{proxy}")
        return await self._by_proxy[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()

    def _setting(self, kind: str) -> str:
        return (self._environ.get(f"{kind}_proxy") or self._environ.get(f"{kind.upper()}_PROXY", "")).strip()

    def _through(self, proxy: str) -> "AsyncHTTPTransport":
        import ssl

        import truststore

        trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if authorities := self._environ.get("SSL_CERT_FILE"):
                trust.load_verify_locations(authorities)
            made: AsyncHTTPTransport = httpx().AsyncHTTPTransport(trust, limits=self._limits, proxy=proxy or None)
        except OSError:
            raise httpx().ConnectError("SSL_CERT_FILE names no readable certificates") from None
        except (ValueError, httpx().InvalidURL):  # Its words would show the proxy's password.
            raise httpx().ProxyError("the proxy's URL must begin with http, https, socks5 or socks5h") from None
        return made
