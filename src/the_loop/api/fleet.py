"""What the operator can ask of a fleet, on the daemon's own port."""

import os

from the_loop import wire
from the_loop.api import commands
from the_loop.api.endpoint import Endpoint
from the_loop.api.endpoints import Call, Waiting
from the_loop.core.model.events import Answer, Input, Moved
from the_loop.core.model.item import Item
from the_loop.core.model.values import Origin
from the_loop.errors import LoopError
from the_loop.fleet import protocol
from the_loop.fleet.coordinator import Coordinator
from the_loop.fleet.link import ROUND
from the_loop.fleet.roster import Member


class Draining(wire.Body, frozen=True):
    undo: bool = False


class Operator:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._engine, self._roster = coordinator, coordinator.engine, coordinator.roster

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/items/{ref}/move", "operator", self.move_item, Answer, Waiting, keyed=True),
            Endpoint("POST", "/workers/{worker}/token", "operator", self.add_worker, Answer),
            Endpoint("POST", "/workers/{worker}/drain", "operator", self.drain_worker, Answer, body=Draining),
            Endpoint("POST", "/workers/{worker}/removal", "operator", self.remove_worker, Answer),
        ]

    async def move_item(self, call: Call) -> Answer | None:
        """Send the item to another worker."""
        item = call.views.stored(call.ref)
        key, labels = f"operator:move:{item.ref}:{call.key}", self._coordinator.labels_for(item)
        others = (one for one in self._roster.members.values() if one.name != item.workspace.worker)
        stuck = item.workspace.worker and not item.ended and not any(one.takes(labels) for one in others)
        if stuck and not self._engine.seen(key):
            needs = f"the labels {', '.join(sorted(labels))}"
            return Answer(False, f"No other worker with {needs} is ready. See `the-loop workers list`.", item.ref)
        return await self._engine.ask(self._moving(item, key), call.query.wait)

    async def add_worker(self, call: Call) -> Answer:
        """Make a worker's token. Any earlier one of that name stops working."""
        return Answer(True, await self._roster.enrol(protocol.worker_name(call.request.path_params["worker"])))

    async def drain_worker(self, call: Call) -> Answer:
        """Give a worker no more items, and move those that it has."""
        member = self._roster.named(call.request.path_params["worker"])
        await self._roster.update(member.name, draining=not call.body.undo)
        self._engine.reshare()
        if call.body.undo:
            return Answer(True, f"{member.name} takes new items again.")
        items = self._items_on(member)
        await self._engine.submit([self._moving(item, f"operator:move:{os.urandom(12).hex()}") for item in items])
        source = "as they stand" if member.reachable else "from their last checkpoints"
        return Answer(
            True, f"{member.name} takes no more items." + (f" Moving {len(items)}, {source}." if items else "")
        )

    async def remove_worker(self, call: Call) -> Answer:
        """Forget a worker that has no items, and end its token."""
        member, link = self._roster.named(call.request.path_params["worker"]), self._coordinator.link
        if count := len(self._items_on(member)):
            raise LoopError(f"{member.name} has {count} item(s). Run `the-loop workers drain {member.name}` first.")
        if member.reachable and any(not key.startswith(ROUND) for key in self._flying_to(member)):
            raise LoopError(f"{member.name} is still handing work over. Try again in a moment.")
        await self._roster.remove(member.name)
        for key in self._flying_to(member):
            link.cancel(key)
        return Answer(True, f"{member.name} is removed, and its token no longer works.")

    def _flying_to(self, member: Member) -> list[str]:
        return [key for key, queue in self._coordinator.link.flying.items() if queue == protocol.own_queue(member.name)]

    def _items_on(self, member: Member) -> list[Item]:
        """The open ones, and those whose ending waits for a worker that is away."""
        items = map(self._engine.store.item, self._coordinator.views.unfinished_on(member.name))
        return [
            item for item in items if item and (not item.ended or (item.workspace.teardown and not member.reachable))
        ]

    def _moving(self, item: Item, key: str) -> Input:
        member = self._roster.members.get(item.workspace.worker)
        return Input(
            key, item.ref, Moved(commands.OPERATOR, Origin("operator", id=key), bool(member and member.reachable))
        )
