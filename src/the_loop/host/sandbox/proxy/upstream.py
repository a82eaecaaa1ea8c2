"""Connecting outward: directly, or through the company's proxy."""

import binascii
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, unquote, urlsplit

from the_loop.core.model import hosts
from the_loop.core.model.hosts import Host
from the_loop.host.sandbox.proxy.messages import Head, Peer

if TYPE_CHECKING:
    import ssl

_CONNECT_SECONDS, _NEXT_ADDRESS_SECONDS = 20, 3

Resolver = Callable[[str], list[str]]


class PrivateAddress(Exception):
    pass


def resolve(name: str) -> list[str]:
    """IPv4 first, since a broken route is nearly always IPv6's."""
    found = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    return sorted(dict.fromkeys(str(entry[4][0]) for entry in found), key=lambda address: ":" in address)


def basic(user: str, password: str) -> str:
    return f"Basic {binascii.b2a_base64(f'{user}:{password}'.encode(), newline=False).decode()}"


class Upstream:
    def __init__(self, proxies: Mapping[str, str], authorities: Sequence[str], resolver: Resolver) -> None:
        self._proxies, self._authorities, self._resolver = proxies, authorities, resolver

    def connect(self, host: Host, scheme: str, *, private: bool) -> tuple[Peer, dict[str, str] | None]:
        """With plain HTTP through the company's proxy, also the headers for it, since each request goes to it whole."""
        written = "" if hosts.bypasses(self._proxies.get("no", ""), host) else self._proxies.get(scheme, "")
        if not written:
            return self.direct(host, private=private), None
        if not private:
            with suppress(OSError):  # On many such networks, only that proxy can resolve outside names.
                self._addresses(host, private=False)
        proxy = urlsplit(written if "://" in written else f"http://{written}")
        first = Host(proxy.hostname or "", proxy.port or hosts.WEB_PORTS.get(proxy.scheme, 1080))
        peer = self.direct(first, private=True)
        peer = self.secured(peer, first) if proxy.scheme == "https" else peer
        login = {"Proxy-Authorization": basic(*_login(proxy))} if proxy.username else {}
        if scheme == "http" and proxy.scheme in hosts.WEB_PORTS:
            return peer, login
        peer.link.settimeout(_CONNECT_SECONDS)
        _ask_for_tunnel(peer, host, login) if proxy.scheme in hosts.WEB_PORTS else _ask_socks(peer, host, proxy)
        peer.link.settimeout(None)
        return peer, None

    def direct(self, host: Host, *, private: bool) -> Peer:
        """It connects to the very addresses that it judged, so a second answer from DNS changes nothing."""
        *others, last = self._addresses(host, private=private)
        for address in others:
            with suppress(OSError):
                return _open(address, host.port, _NEXT_ADDRESS_SECONDS)
        return _open(last, host.port, _CONNECT_SECONDS)

    def secured(self, peer: Peer, host: Host, written: str = "") -> Peer:
        """`written` is the name in the URL, which for loopback may be an address."""
        link = peer.link
        if type(link) is not socket.socket:
            raise OSError("a login or key cannot be added through a company proxy whose own URL is https")
        peer.reader.close()
        link.settimeout(_CONNECT_SECONDS)
        link = self._trust.wrap_socket(link, server_hostname=written or host.name)
        link.settimeout(None)
        return Peer(link)

    def _addresses(self, host: Host, *, private: bool) -> list[str]:
        found = ["127.0.0.1", "::1"] if host.name == hosts.LOOPBACK else self._resolver(host.name)
        if not private and any(map(hosts.is_private, found)):
            raise PrivateAddress
        return found

    @cached_property
    def _trust(self) -> "ssl.SSLContext":
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        for path in map(Path, self._authorities):
            with suppress(OSError):
                context.load_verify_locations(capath=path) if path.is_dir() else context.load_verify_locations(path)
        return context


def _open(address: str, port: int, seconds: float) -> Peer:
    link = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        link.settimeout(seconds)
        link.connect((address, port))
    except OSError:
        link.close()
        raise
    link.settimeout(None)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return Peer(link)


def _login(proxy: SplitResult) -> tuple[str, str]:
    return unquote(proxy.username or ""), unquote(proxy.password or "")


def _ask_for_tunnel(proxy: Peer, host: Host, login: Mapping[str, str]) -> None:
    lines = [f"CONNECT {host} HTTP/1.1", f"Host: {host}", *(f"{name}: {value}" for name, value in login.items())]
    proxy.send("\r\n".join([*lines, "", ""]).encode())
    if not re.fullmatch(r"2\d\d", status := Head(proxy).words[1]):
        raise OSError(f"the company's proxy answered {status[:3]}")


def _ask_socks(proxy: Peer, host: Host, url: SplitResult) -> None:
    """RFC 1928, and RFC 1929 for the login."""

    def sized(text: str) -> bytes:
        return bytes([len(text.encode())]) + text.encode()

    def ask(question: bytes, size: int, yes: int = 0) -> bytes:
        proxy.send(question)
        if len(answer := proxy.reader.read(size)) < size or answer[1] != yes:
            raise OSError("the company's SOCKS proxy refused")
        return answer

    method = 2 if url.username else 0
    ask(bytes([5, 1, method]), 2, yes=method)
    if url.username:
        ask(b"\x01" + b"".join(map(sized, _login(url))), 2)
    answer = ask(b"\x05\x01\x00\x03" + sized(host.name) + host.port.to_bytes(2), 5)
    proxy.reader.read({1: 3, 4: 15}.get(answer[3], answer[4]) + 2)  # The rest of its own address, and a port.
