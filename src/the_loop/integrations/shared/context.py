"""All that an adapter is given."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from the_loop.core.model import refs
from the_loop.core.model.ports import Retry
from the_loop.core.model.services import DEFAULT, ServiceKind
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Actor
from the_loop.integrations.shared.downloads import is_plain_path
from the_loop.integrations.shared.notes import Notes, as_note, recall
from the_loop.integrations.shared.pace import Pace, RateState
from the_loop.integrations.shared.projects import Projects

ANOTHER_ACCOUNT = (
    "The login {login} now belongs to another account than when it was authorised, so what it says is dropped. "
    "Take it out of routing.authorizedUsers. If you trust the new account, put it back a minute later."
)


class Context:
    def __init__(
        self,
        kind: ServiceKind,
        settings: Callable[[], Settings],
        environ: Mapping[str, str],
        notes: Notes,
        since: float = 0,
    ) -> None:
        """`since` is the last moment at which the service is known to have had no project."""
        self.kind, self.name, self.settings, self.environ = kind, kind.name, settings, environ
        self.url_setting = f"{kind.name}.{'apiUrl' if kind is DEFAULT else 'url'}"
        self.nobody = Actor(kind.name, "")
        self.pace = Pace(kind.title, recall(notes, f"{kind.name}/owed", RateState))
        self.projects = Projects(kind.name, settings, notes, self.pace, since or time.time())
        self._notes = notes
        self._problems: dict[str, str | None] = {}
        self._account_note = f"{kind.name}/account/"
        self._accounts = {
            key.removeprefix(self._account_note): id for key, id in notes.notes(self._account_note).items()
        }
        self._asked: set[str] = set()  # A server that does not say is asked only once.

    @property
    def url(self) -> str:
        return self.settings().url_of(self.name)

    def report(self, component: str, problem: str | None) -> None:
        """The first word on a component is always passed on, since an earlier run may have left a problem."""
        if self._problems.get(component, "") != problem:
            self._problems[component] = problem
            self._notes.report(component, problem)

    def trouble(self, component: str, problem: str) -> Retry:
        """Something that only the operator can mend. The work waits for that."""
        self.report(component, problem)
        return Retry(problem)

    def recall(self, key: str) -> str | None:
        return self._notes.note(f"{self.name}/{key}")

    async def remember(self, key: str, value: str) -> None:
        await self._notes.submit([], {f"{self.name}/{key}": value})

    async def save_pace(self) -> None:
        if self.pace.unsaved:
            self.pace.unsaved = False
            with suppress(Retry):  # A full disk must not hide the service's answer.
                await self._notes.submit([], {f"{self.name}/owed": as_note(self.pace.state())})

    async def note_site(self, page: str, path: str) -> None:
        """Behind a proxy, the pages are on another host than the API. `page` is that of the project at `path`."""
        site = refs.site_of(page).removesuffix(f"/{path.lower()}")
        if page and site not in self.settings().sites() and not self._notes.note(refs.SITE_NOTE + site):
            await self._notes.submit([], {refs.SITE_NOTE + site: self.name})

    def path_on_site(self, url: str) -> str:
        """Without its first slash and its query. Nothing for an address on another site."""
        found = refs.on_site(url, refs.with_named(self.settings().sites(), self._notes.notes(refs.SITE_NOTE)))
        path = re.split("[?#]", found[1])[0] if found and found[0] is self.kind else ""
        return path if is_plain_path(path) else ""

    def actor(self, login: str, account: int | str | None = None, bot: bool = False) -> Actor:
        """Every actor is made here. Anyone can register a login that its owner has left, and gets another name."""
        known_as = login.lower()
        if account and self._accounts.get(known_as) not in (None, str(account)):
            self.report(f"{self.name} account {known_as}", ANOTHER_ACCOUNT.format(login=known_as))
            login = f"{login} (account {account})"
        return Actor(self.name, login, bot)

    def authorised_logins(self) -> set[str]:
        return {login.lower() for person in self.settings().people() if (login := person.accounts().get(self.name))}

    async def learn_accounts(self, account_id: Callable[[str], Awaitable[str]]) -> None:
        """Note the id of each login that has entered the config, and forget those that have left it."""
        logins, known = self.authorised_logins(), set(self._accounts)
        self._asked &= logins
        for login in known - logins:
            await self._notes.submit([], {self._account_note + login: None})
            self._accounts.pop(login, None)
            self.report(f"{self.name} account {login}", None)
        for login in logins - known - self._asked:
            if id := await account_id(login):
                await self._notes.submit([], {self._account_note + login: id})
                self._accounts[login] = id
            self._asked.add(login)
