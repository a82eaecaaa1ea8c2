"""Listening for HTTP."""

import asyncio
import contextlib
import socket
from typing import Any

import uvicorn

from the_loop.core.model.settings import Service
from the_loop.errors import LoopError


def listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise LoopError(f"Cannot listen on {host}:{port}: {cause}. Free the port, or change {setting}.") from None


def listen_for_api(service: Service) -> socket.socket:
    """Clients find the address in the state directory, so the default port gives way to whatever has it."""
    try:
        return listen("127.0.0.1", service.port, "service.port")
    except LoopError:
        if service.port != Service().port:
            raise
        return listen("127.0.0.1", 0, "service.port")


async def serve(app: Any, listener: socket.socket, cert: str = "", key: str = "") -> None:
    """Serve until cancelled. Requests under way are cut off, since every caller is built to ask again."""

    async def quietly(scope: Any, receive: Any, send: Any) -> None:
        with contextlib.suppress(asyncio.CancelledError):  # uvicorn would log a long poll's end as a fault.
            await app(scope, receive, send)

    config = uvicorn.Config(
        quietly,
        http="httptools",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        ssl_certfile=cert or None,
        ssl_keyfile=key or None,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        await asyncio.Event().wait()
    finally:
        for listening in server.servers:
            listening.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        requests = list(server.server_state.tasks)
        await asyncio.sleep(0)
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
