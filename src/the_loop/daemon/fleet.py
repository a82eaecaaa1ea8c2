"""The parts that a daemon gains as a fleet's coordinator. One machine imports none of them."""

import contextlib
import ssl
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from the_loop.api.backend import Backend
from the_loop.api.fleet import Operator
from the_loop.api.workers import Workers
from the_loop.core.model.ports import Keys
from the_loop.daemon import servers
from the_loop.errors import UsageError
from the_loop.fleet.coordinator import Coordinator
from the_loop.fleet.health_checks import HealthChecks

__all__ = ["Operator", "jobs"]


def jobs(
    coordinator: Coordinator, backend: Backend, keys: Keys, stack: contextlib.AsyncExitStack
) -> Iterator[tuple[str, Callable[[], Awaitable[None]]]]:
    fleet = coordinator.fleet
    if fleet.cert_path:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(fleet.cert_path, fleet.key_path, password="")
        except OSError as error:
            cause = "they are not a PEM certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
            raise UsageError(f"fleet.certPath and fleet.keyPath cannot be used: {cause}. Correct them.") from None
    listener = stack.enter_context(servers.listen(fleet.host, fleet.port, "fleet.port"))
    workers = Workers(coordinator, keys)
    stack.push_async_callback(workers.relay.aclose)
    yield "link to Temporal", coordinator.link.run
    yield "fleet's api", partial(servers.serve, workers.create_app(backend), listener, fleet.cert_path, fleet.key_path)
    yield "rounds", HealthChecks(coordinator).run
