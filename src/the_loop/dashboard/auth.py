"""Who is signed in.

Browsers send a cookie to every port of a host, and agents run servers on loopback. So the pages live under a secret
path, and the cookie is scoped to it: another server never receives the cookie, and neither secret is enough alone.
Both last only as long as this process, so whatever takes the port while the daemon is down gains nothing from them.
"""

import hmac
import secrets
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response

LINK_SECONDS = 300
MOST_LINKS = 100


class Auth:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self.change_locks()

    def change_locks(self) -> None:
        """Sign every browser out."""
        self._room, self._key = secrets.token_urlsafe(16), secrets.token_urlsafe(32)
        self._links: dict[str, tuple[float, str]] = {}

    @property
    def home(self) -> str:
        return f"/ui/{self._room}/"

    def invite(self, page: str) -> str:
        if len(self._links) >= MOST_LINKS:
            del self._links[next(iter(self._links))]
        code = secrets.token_urlsafe(24)
        self._links[code] = (self._now() + LINK_SECONDS, page)
        return code

    def redeem(self, code: str) -> str | None:
        """The page that the link was made for, once."""
        expires, page = self._links.pop(code, (0, ""))
        return page if self._now() < expires else None

    def hand_key(self, response: Response) -> None:
        # Strict would withhold it when the link is clicked in a web terminal, and no GET changes anything.
        response.set_cookie(self._cookie, self._key, path=self.home, httponly=True, samesite="lax")

    def admits(self, request: Request) -> bool:
        shown = f"{request.path_params['room']} {request.cookies.get(self._cookie)}"
        return hmac.compare_digest(shown.encode(), f"{self._room} {self._key}".encode())

    @property
    def _cookie(self) -> str:
        """A name that another port's page cannot guess, and so cannot shadow."""
        return f"the-loop-{self._room}"
