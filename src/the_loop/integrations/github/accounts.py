"""The accounts behind the authorised logins. Once its owner has renamed an account, anyone can register its login."""

from collections.abc import Callable
from urllib.parse import quote

from the_loop.core.model.ports import Inbox
from the_loop.core.model.settings import Settings
from the_loop.integrations.github import wire
from the_loop.integrations.github.api import Api

_NOTE = "github/account/"
ANOTHER_ACCOUNT = (
    "The login {login} now belongs to another account than when it was authorised, so what it says is dropped. "
    "Take it out of routing.authorizedUsers. If you trust the new account, put it back a minute later."
)


class Accounts:
    def __init__(self, settings: Callable[[], Settings], api: Api, inbox: Inbox) -> None:
        self._settings = settings
        self._api = api
        self._inbox = inbox
        self._ids = {key.removeprefix(_NOTE): number for key, number in inbox.notes(_NOTE).items()}
        self._asked: set[str] = set()  # A server that does not say is asked only once.

    async def learn(self, repo: str) -> None:
        """Note the id of each login that has entered the config, and forget those that have left it."""
        logins = {person.github.lower() for person in self._settings().people() if person.github}
        known = set(self._ids)
        self._asked &= logins
        for login in known - logins:
            await self._inbox.submit([], {_NOTE + login: None})
            self._ids.pop(login, None)
            self._api.report(f"github account {login}", None)
        for login in logins - known - self._asked:
            reply = await self._api.request("GET", f"{self._api.base}/users/{quote(login, safe='')}", repo)
            if reply.ok and (number := reply.read(wire.User).id):
                await self._inbox.submit([], {_NOTE + login: str(number)})
                self._ids[login] = str(number)
            self._asked.add(login)

    def vet(self, *users: wire.User | None) -> None:
        for user in filter(None, users):
            user.login = self.name(user.login, user.id)

    def name(self, login: str, account: int | None) -> str:
        """Whoever has taken over an authorised login gets a name that no config holds."""
        known_as = login.lower()
        if not account or self._ids.get(known_as) in (None, str(account)):
            return login
        self._api.report(f"github account {known_as}", ANOTHER_ACCOUNT.format(login=known_as))
        return f"{login} (account {account})"
