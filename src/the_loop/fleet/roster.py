"""The workers that the coordinator knows, kept among the store's notes. Quick to import."""

import hmac
import os
import time
from typing import Any

import msgspec
from msgspec import Struct

from the_loop.core.model.ports import Inbox, Refused
from the_loop.errors import NotFound
from the_loop.fleet import protocol
from the_loop.fleet.protocol import Profile
from the_loop.store.lenient import decoded
from the_loop.store.reader import Reader
from the_loop.store.views import Views

_NOTE = "fleet/worker/"


class Member(Struct, frozen=True):
    name: str
    nonce: str  # A new one ends the old token.
    profile: Profile = Profile()
    draining: bool = False
    reachable: bool = False
    since: float = 0  # When `reachable` last changed.

    def takes(self, labels: frozenset[str]) -> bool:
        return self.reachable and not self.draining and labels <= set(self.profile.labels)

    @property
    def state(self) -> str:
        if not self.profile.machine:
            return "not joined"
        return "unreachable" if not self.reachable else "draining" if self.draining else "ready"


class WorkerView(Struct, frozen=True, rename="camel"):
    name: str
    state: str
    since: float
    agents: int
    places: int
    items: int
    labels: tuple[str, ...]
    version: str


def members(notes: Reader | Inbox) -> dict[str, Member]:
    found = (decoded(key, text, Member) for key, text in notes.notes(_NOTE).items())
    return {member.name: member for member in found if member}


def views(reader: Reader) -> list[WorkerView]:
    load, found = Views(reader).load_by_worker(), []
    for name, one in members(reader).items():
        (items, agents), said = load.get(name, (0, 0)), one.profile
        found.append(WorkerView(name, one.state, one.since, agents, said.places, items, said.labels, said.version))
    return found


class Roster:
    def __init__(self, inbox: Inbox, secret: str) -> None:
        self._inbox, self._secret = inbox, secret
        self.members = members(inbox)

    def named(self, text: str) -> Member:
        if member := self.members.get(protocol.worker_name(text)):
            return member
        raise NotFound(f"There is no worker called {text}. `the-loop workers list` shows them.")

    def token_of(self, name: str) -> str:
        """Derived, so that the store and its backups hold no token."""
        if name not in self.members:
            raise Refused(f"The worker {name} has been removed. `the-loop move` sends an open item to another.")
        claim = f"{protocol.TOKEN_PREFIX}{name}.{self.members[name].nonce}"
        return f"{protocol.TOKEN_PREFIX}{name}.{hmac.new(self._secret.encode(), claim.encode(), 'sha256').hexdigest()}"

    def holder_of(self, token: str) -> Member | None:
        member = self.members.get(protocol.name_in(token))
        return member if member and hmac.compare_digest(token.encode(), self.token_of(member.name).encode()) else None

    async def enrol(self, name: str) -> str:
        """A new token, which any one machine may join with."""
        known = self.members.setdefault(name, Member(name, ""))
        await self.update(name, nonce=os.urandom(12).hex(), profile=msgspec.structs.replace(known.profile, machine=""))
        return self.token_of(name)

    async def update(self, name: str, **changes: Any) -> None:
        before = self.members[name]
        if changes.get("reachable", before.reachable) != before.reachable:
            changes["since"] = time.time()
        after = self.members[name] = msgspec.structs.replace(before, **changes)
        await self._inbox.submit([], {_NOTE + name: msgspec.json.encode(after).decode()})

    async def remove(self, name: str) -> None:
        del self.members[name]
        await self._inbox.submit([], {_NOTE + name: None})
