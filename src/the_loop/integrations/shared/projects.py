"""The configured projects of one service. Each is known by its id, so refs keep their spelling across a rename."""

import time
from collections.abc import Callable

from msgspec import Struct

from the_loop.core.model import refs
from the_loop.core.model.settings import Settings
from the_loop.integrations.shared.notes import Notes, as_note, recall
from the_loop.integrations.shared.pace import Pace


class Identity(Struct):
    start: float  # Comments older than this are never run. By our clock until `id` is known, then by the service's.
    id: int | str = 0
    name: str = ""  # What the service calls it now.
    offers: tuple[str, ...] = ()  # The listings that the server has ever given.


class Project:
    def __init__(self, name: str, notes: Notes, pace: Pace, first_seen: float) -> None:
        self.name = name  # As configured, with its service.
        self.label = f"{refs.service_of(name)} {refs.path_of(name)}"  # Begins the names of its problems.
        self.verified, self.verified_at = False, 0.0
        self._notes, self._pace = notes, pace
        self._note = f"{refs.service_of(name)}/repo/{refs.path_of(name).lower()}"
        self.identity = recall(notes, self._note, Identity) or Identity(first_seen, name=refs.path_of(name))

    @property
    def path(self) -> str:
        """For requests."""
        return self.identity.name

    def issue(self, number: int | str) -> str:
        return refs.issue(self.name, number)

    def pull(self, number: int | str) -> str:
        return refs.pull(self.name, number)

    async def remember(self) -> None:
        if self._notes.note(self._note) != (note := as_note(self.identity)):
            await self._notes.submit([], {self._note: note})

    async def seen_as(self, id: int | str, path: str) -> None:
        known = self.identity
        start = known.start if known.id else int(known.start + self._pace.skew)
        self.identity = Identity(start, id or -1, path or known.name, known.offers)
        await self.remember()
        self.verified, self.verified_at = True, time.monotonic()

    async def note_offered(self, listing: str) -> None:
        if listing not in self.identity.offers:
            self.identity.offers += (listing,)
            await self.remember()

    def lacks(self, listing: str) -> bool:
        """Whether `Missing` means a server without this feature. From one that has had it, that is a failure."""
        return listing not in self.identity.offers


class Projects:
    def __init__(self, service: str, settings: Callable[[], Settings], notes: Notes, pace: Pace, since: float) -> None:
        self._service, self._settings, self._notes, self._pace = service, settings, notes, pace
        self._read: Settings | None = None
        self._read_at = since
        self._known: dict[str, Project] = {}
        self._configured: list[Project] = []

    def configured(self) -> list[Project]:
        if (settings := self._settings()) is not self._read:
            self._configured = list(dict.fromkeys(map(self._known_as, settings.projects(self._service))))
            self._read = settings
        self._read_at = time.time()  # A project that is added later was added after this moment.
        return self._configured

    def named(self, name: str) -> Project:
        """For an item's effects, which go on even if its project has left the config."""
        self.configured()
        return self._known_as(name)

    def of(self, ref: str) -> Project:
        return self.named(refs.project_of(ref))

    def find(self, path: str, id: int | str = 0) -> Project | None:
        """The configured project that the service knows by this id or path."""
        configured = self.configured()
        by_id = (project for project in configured if id and project.identity.id == id)
        by_path = (project for project in configured if project.path.lower() == path.lower())
        return next(by_id, None) or next(by_path, None)

    def _known_as(self, name: str) -> Project:
        if name.lower() not in self._known:
            self._known[name.lower()] = Project(name, self._notes, self._pace, self._read_at)
        return self._known[name.lower()]
