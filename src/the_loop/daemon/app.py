"""The ASGI application: the API, then the dashboard, behind one guard."""

from collections.abc import Sequence

from starlette.applications import Starlette
from starlette.middleware import Middleware

from the_loop.api.access import Guard
from the_loop.api.backend import Backend
from the_loop.api.endpoint import Endpoint
from the_loop.api.endpoints import ENDPOINTS
from the_loop.api.routing import EXPLAINED, route
from the_loop.dashboard import routes as dashboard_routes


def create_app(backend: Backend, more: Sequence[Endpoint] = ()) -> Starlette:
    endpoints = [*more, *ENDPOINTS]
    app = Starlette(
        routes=[*(route(endpoint, backend) for endpoint in endpoints), *dashboard_routes(backend)],
        middleware=[Middleware(Guard)],
        exception_handlers=EXPLAINED,
    )
    app.state.endpoints = endpoints
    return app
