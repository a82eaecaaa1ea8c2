"""The load generator: requests that are built beforehand, each sent on a new loopback connection."""

import asyncio
import time

PATIENCE = 10  # Seconds, as long as GitHub waits for a webhook's answer.


def request(method, path, headers=None, body=b""):
    headers = {"Host": "127.0.0.1", "Connection": "close", "Content-Length": len(body), **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + body


class _Exchange(asyncio.Protocol):
    def __init__(self, whole):
        self.whole, self.reply, self.over = whole, b"", asyncio.get_running_loop().create_future()

    def data_received(self, data):
        self.reply += data
        if not self.whole:
            self.connection_lost(None)

    def connection_lost(self, error):
        if not self.over.done():
            self.over.set_result(None)


async def exchange(port, data, whole=False):
    """The reply's first bytes, or all of it. Empty if nobody answers."""
    loop = asyncio.get_running_loop()
    try:
        transport, protocol = await loop.create_connection(lambda: _Exchange(whole), "127.0.0.1", port)
    except OSError:
        return b""
    transport.write(data)
    deadline = loop.call_later(PATIENCE, transport.abort)
    await protocol.over
    deadline.cancel()
    transport.close()
    return protocol.reply


def status(reply):
    return int(reply[9:12] or 0)


async def send_all(port, requests, clients):
    """Returns the seconds taken, and how many were answered with success."""
    waiting, accepted = iter(requests), 0

    async def client():
        nonlocal accepted
        for data in waiting:
            reply = await exchange(port, data)
            accepted += 200 <= status(reply) < 300

    began = time.monotonic()
    await asyncio.gather(*(client() for _ in range(clients)))
    return time.monotonic() - began, accepted


class _Sink(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.transport.write(b"HTTP/1.1 202 Accepted\r\n\r\n")
        self.transport.close()


async def ceiling(requests, clients):
    """Requests a second to a server that does nothing, on the generator's own thread: less than it can offer."""
    async with await asyncio.get_running_loop().create_server(_Sink, "127.0.0.1", 0, backlog=1024) as server:
        seconds, accepted = await send_all(server.sockets[0].getsockname()[1], requests, clients)
    return accepted / seconds
