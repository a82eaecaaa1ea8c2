"""The dashboard: pages for the operator, rendered on the server."""

from starlette.routing import BaseRoute

from the_loop.service.backend import Backend


def routes(backend: Backend) -> list[BaseRoute]:
    return []
