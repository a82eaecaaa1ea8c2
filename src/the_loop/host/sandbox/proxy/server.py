"""Serves a sandbox's connections: to allowed hosts, to ports that are brought in, to relays and to the daemon."""

import json
import os
import re
import resource
import select
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from the_loop.core.model import hosts
from the_loop.core.model.hosts import Host
from the_loop.host.sandbox.proxy import PORT, upstream
from the_loop.host.sandbox.proxy.messages import Head, Malformed, Peer, tunnel
from the_loop.host.sandbox.proxy.rules import Rules

_MOST_CONNECTIONS = 512  # More wait their turn.
_NOT_PASSED_ON = dict.fromkeys(("Proxy-Authorization", "Proxy-Connection", "Expect", "Upgrade", "HTTP2-Settings"), "")
_UNLISTED = "the-loop does not allow {host}. A person can allow it, or add it to agent.allowHosts"
_PRIVATE = "the-loop does not allow {host}, which has a private address. A person can add it to agent.allowHosts"


class _Declined(Exception):
    """Its arguments are a status, and the reason for it."""


class _Route(NamedTuple):
    scheme: str
    authority: str
    path: str
    headers: Mapping[str, str] = {}
    judged: bool = True  # The client chose it.
    to_daemon: bool = False


class Proxy:
    def __init__(
        self, folder: Path, role: str, resolver: upstream.Resolver = upstream.resolve, port: int = PORT
    ) -> None:
        self.own = Host(hosts.LOOPBACK, port)  # As its sandbox knows it.
        self.rules = Rules(folder, role)
        self.upstream = upstream.Upstream(self.rules.fixed["proxies"], self.rules.fixed["authorities"], resolver)
        self._room = threading.Semaphore(_MOST_CONNECTIONS)

    def serve(self, listener: socket.socket, brought_in: int = 0) -> None:
        """Until the listener is closed. It speaks HTTP, unless it stands for the machine's port `brought_in`."""
        while listener.fileno() >= 0:
            self._room.acquire()
            try:
                threading.Thread(target=self._attend, args=(listener.accept()[0], brought_in), daemon=True).start()
            except (OSError, RuntimeError):  # Out of descriptors or threads, for now.
                self._room.release()
                time.sleep(0.1)

    def _attend(self, link: socket.socket, brought_in: int) -> None:
        try:
            with suppress(OSError, _Declined), closing(_Connection(self, Peer(link))) as connection:
                connection.bring_in(Host(hosts.LOOPBACK, brought_in)) if brought_in else connection.serve()
        finally:
            self._room.release()


class _Connection:
    def __init__(self, proxy: Proxy, client: Peer) -> None:
        self._rules, self._upstream, self._client = proxy.rules, proxy.upstream, client
        self._own = proxy.own
        self._server: Peer | None = None
        self._origin = ("", "")  # Of `_server`, while it can take another request.
        self._for_proxy: dict[str, str] | None = None

    def close(self) -> None:
        self._client.close()
        if self._server:
            self._server.close()

    def bring_in(self, host: Host) -> None:
        if self._rules.has_login(host):
            return self._stand_in_for(host)
        tunnel(self._client, self._connect(host, "https"))

    def serve(self, scheme: str = "", host: Host | None = None) -> None:
        """One request after another. Inside a tunnel, all of them are for its host."""
        try:
            while self._client.reader.peek(1):
                request = Head(self._client)
                if request.words[0] == "CONNECT" and not scheme:
                    return self._tunnel(_host(request.words[1]))
                if not self._pass_on(request, self._route(request, scheme, host or self._own)):
                    return None
        except Malformed as error:
            self._decline(400, f"the-loop's proxy cannot read this: {error}")
        except _Declined as declined:
            self._decline(*declined.args)

    def _decline(self, status: int, reason: str) -> None:
        """Most tools show only the first line of a refused tunnel."""
        reason = re.sub(r"[^ -~]", "?", reason)
        body = json.dumps({"error": f"{reason}."})
        head = f"HTTP/1.1 {status} {reason}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        self._client.send(f"{head}\r\nConnection: close\r\n\r\n{body}".encode())
        # Closing with some of the request unread would reset the connection, and the answer would be lost.
        self._client.link.settimeout(2)
        socket.socket.shutdown(self._client.link, socket.SHUT_WR)
        while socket.socket.recv(self._client.link, 1 << 16):
            pass

    def _tunnel(self, host: Host) -> None:
        opened = b"HTTP/1.1 200 Connection established\r\n\r\n"
        if host == self._own or host.port == hosts.WEB_PORTS["http"] or self._rules.has_login(host):
            if host != self._own:
                self._judge(host)
            self._client.send(opened)
            return self._stand_in_for(host)
        server = self._connect(host, "https")
        self._client.send(opened)
        if host.port == hosts.WEB_PORTS["https"]:
            from the_loop.host.sandbox.proxy import tls

            greeting, site = tls.greeting(self._client)
            if site:
                self._judge(_host(f"{site}:{host.port}"))
            server.send(greeting)
        tunnel(self._client, server)

    def _stand_in_for(self, host: Host) -> None:
        if self._client.link.recv(1, socket.MSG_PEEK) != b"\x16" or not self._rules.fixed["certificate"]:
            return self.serve("http", host)
        from the_loop.host.sandbox.proxy import tls

        self._client = tls.answered(self._client, self._rules.fixed["certificate"])
        self.serve("https", host)

    def _route(self, request: Head, scheme: str, host: Host) -> _Route:
        method, path = request.words[:2]
        authority = request["host"] if hosts.parse(f"{scheme}://{request['host']}") == host else str(host)
        if not scheme and (whole := re.fullmatch(r"(https?)://([^/?#@]+)(/.*)?", path, re.IGNORECASE)):
            scheme, authority, path = whole[1].lower(), whole[2], whole[3] or "/"
            host = _host(f"{scheme}://{authority}")
        if not path.startswith("/") or len(request.words) != 3 or method.upper() == "TRACE":  # It echoes headers.
            raise Malformed("the request is not one that it passes on")
        if host != self._own:
            return _Route(scheme, authority, path, self._rules.login(method, scheme, host, path))
        if relayed := re.fullmatch(r"/relay/([\w-]+)([/?].*)?", path):
            if not (relay := self._rules.fixed["relays"].get(relayed[1])):
                raise _Declined(404, "the-loop's proxy has no such relay")
            if "websocket" in request["upgrade"].lower():
                raise _Declined(426, "the-loop's proxy relays no WebSocket")
            url = urlsplit(relay["url"])
            path = url.path.rstrip("/") + (relayed[2] or "")
            return _Route(url.scheme, url.netloc, "/" + path.removeprefix("/"), relay["headers"], judged=False)
        if not (url := urlsplit(self._rules.daemon_url())).netloc:
            raise _Declined(403, "Only an agent can reach the-loop's daemon")
        return _Route(url.scheme, url.netloc, url.path.rstrip("/") + path, judged=False, to_daemon=True)

    def _pass_on(self, request: Head, route: _Route) -> bool:
        """Returns whether the client's connection can take another request."""
        client, server = self._client, self._server_for(route)
        if request["expect"]:
            client.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        closes = request.closes
        request.replace({**_NOT_PASSED_ON, "Host": route.authority, "Connection": "close" * closes})
        request.replace({**route.headers, **(self._for_proxy or {})})
        request.words[1] = route.path if self._for_proxy is None else f"http://{route.authority}{route.path}"
        try:
            server.send(bytes(request))
            with suppress(ConnectionError):  # A server may answer without reading all of it.
                closes, asked_to_close = True, closes
                request.copy_body(client, server)
                closes = asked_to_close
            while (response := Head(server)).words[1].startswith("1"):
                pass
        except OSError as error:
            raise _Declined(502, f"{route.authority} stopped answering ({error})") from None
        empty = request.words[0] == "HEAD" or response.words[1] in ("204", "304")
        closes = closes or response.closes or not (empty or response.is_framed)
        response.replace({"Connection": "close" * closes})
        client.send(bytes(response))
        if not empty:
            response.copy_body(server, client) if response.is_framed else server.copy(client, float("inf"))
        return not closes

    def _server_for(self, route: _Route) -> Peer:
        host = _host(f"{route.scheme}://{route.authority}")
        if self._server and self._origin == route[:2] and not _has_hung_up(self._server):
            if route.judged:
                self._judge(host)
            return self._server
        if self._server:
            self._server.close()
        server = self._connect(host, route.scheme, route)
        if route.scheme == "https":
            try:
                written = urlsplit(f"//{route.authority}").hostname or ""
                self._server = server = self._upstream.secured(server, host, written)
            except OSError as error:
                raise _Declined(503, f"{route.authority} cannot be reached ({error})") from None
        self._origin = route[:2]
        return server

    def _connect(self, host: Host, scheme: str, route: _Route | None = None) -> Peer:
        private = self._judge(host) if not route or route.judged else True
        try:
            if route and route.to_daemon:
                self._server, self._for_proxy = self._upstream.direct(host, private=True), None
            else:
                self._server, self._for_proxy = self._upstream.connect(host, scheme, private=private)
        except upstream.PrivateAddress:
            raise self._refusal(host, private=True) from None
        except (OSError, ValueError) as error:
            what = "The daemon" if route and route.to_daemon else host.short
            raise _Declined(503, f"{what} cannot be reached ({error})") from None
        return self._server

    def _judge(self, host: Host) -> bool:
        """Returns whether it may have a private address. An unlisted name is never looked up: that would leak it."""
        standing = self._rules.standing(host)
        if standing == "unlisted" or (host.is_inward and standing != "named"):
            raise self._refusal(host, private=host.is_inward)
        return standing == "named"

    def _refusal(self, host: Host, *, private: bool) -> _Declined:
        self._rules.note_refusal(host, private=private)
        return _Declined(403, (_PRIVATE if private else _UNLISTED).format(host=host.short))


def _host(written: str) -> Host:
    host = hosts.parse(written)
    if not host or not host.port or host.is_pattern:
        raise Malformed("it names no host and port")
    return host


def _has_hung_up(server: Peer) -> bool:
    waiting = select.poll()
    waiting.register(server.link, select.POLLIN)
    return bool(waiting.poll(0))


def serve_sandbox(folder: str, role: str, handover_fd: int, lifeline_fd: int) -> None:
    """Take the sandbox's listeners, and serve them for as long as it lives."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * _MOST_CONNECTIONS), hard))
    proxy = Proxy(Path(folder), role)
    own = PORT, proxy.rules.fixed["daemon_port"]
    with socket.socket(fileno=handover_fd) as handover:
        while received := socket.recv_fds(handover, 1, 1)[1]:
            listener = socket.socket(fileno=received[0])
            port = listener.getsockname()[1]
            threading.Thread(target=proxy.serve, args=(listener, 0 if port in own else port), daemon=True).start()
    while os.read(lifeline_fd, 1):
        pass
    os._exit(0)
