"""For tests that stage one race. When the script is over, every item must still reach its end, invariants intact."""

import asyncio

from tests.faults.simulation.run import Simulation


class Stage:
    """One item, played to a moment of the test's choosing."""

    def __init__(self, sim):
        self.sim, self.tracker, self.hold, self.until = sim, sim.tracker, sim.hold, sim.until

    @property
    def item(self):
        return self.sim.items[self.ref]

    @property
    def ticket(self):
        return self.tracker.topics[self.ref]

    @property
    def pull(self):
        return self.tracker.topics[self.item.pulls[-1].pull.ref]

    async def open(self, kind="do"):
        self.sim.people.open_ticket(kind)
        self.ref = await self.until(lambda: next(iter(self.sim.items), None))

    async def reach(self, condition):
        """People do what the item asks of them until the condition holds."""
        while not condition():
            waited = self.sim.now + 10
            if not await self.until(lambda waited=waited: condition() or self.sim.now > waited) or condition():
                return
            for item in list(self.sim.items.values()):
                self.sim.people.attend(item)

    async def say(self, text, surface="github", ref=""):
        self.sim.people.say(ref or self.ref, text, surface=surface)
        await asyncio.sleep(2)

    def release(self):
        self.sim.held.clear()


def staged(**settings):
    """Makes a test of `async def script(stage)`."""

    def decorate(script):
        def test():
            Simulation(0, script=lambda sim: script(Stage(sim)), **settings).run()

        return test

    return decorate
