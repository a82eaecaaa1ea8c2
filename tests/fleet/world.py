"""The scenarios' world as a fleet's coordinator. Workers reach it, and Temporal, through cables of their own."""

import json

from tests import scratch
from tests.fleet.machines import Cable, Worker
from tests.scenarios.world import TERMINAL, Agent, Ticket, World, merged
from tests.scratch import until
from the_loop.fleet import roster

PATIENCE = 120  # A wait may hold a worker's start and one of Temporal's timeouts.
STAND_IN = {"harness": "command", "command": TERMINAL, "sandbox": "none"}


class FleetWorld(World):
    def __init__(self, root, temporal, settings=None, **options):
        self.temporal, self.port, self.workers, self.cables = temporal, scratch.free_port(), {}, {}
        fleet = {"temporal": temporal, "port": self.port, "unreachableAfterSeconds": 10}
        super().__init__(root, merged({"fleet": fleet}, settings or {}), git_over_http=True, **options)

    async def __aexit__(self, *error):
        for name, worker in self.workers.items():
            worker.close()
            self.cut(name)
            print(f"--- {name}\n{worker.output[-3000:]}")
        await super().__aexit__(*error)
        assert not any("Traceback" in worker.output for worker in self.workers.values())

    async def add(self, name, *options, agent=STAND_IN, scheme="http", temporal=None, environ=None):
        """Start a worker, without waiting for it."""
        token = (await self.cli("workers", "add", name)).stdout.strip()
        ports = (self.port, int(self.temporal["address"].rpartition(":")[2]))
        api, server = self.cables[name] = [await Cable(port).mend() for port in ports]
        temporal = {**self.temporal, "address": f"127.0.0.1:{server.port}", **(temporal or {})}
        url = f"{scheme}://127.0.0.1:{api.port}"
        self.workers[name] = Worker(self.root / name, token, url, temporal, agent, options, environ).start()
        return self.workers[name]

    async def worker(self, name, *options, **more):
        worker = await self.add(name, *options, **more)
        await self.sees(name, "ready")
        return worker

    async def sees(self, name, state):
        await until(lambda: roster.members(self.store)[name].state == state, PATIENCE, f"{name} to be {state}")

    def cut(self, name):
        for cable in self.cables[name]:
            cable.cut()

    async def mend(self, name):
        for cable in self.cables[name]:
            await cable.mend()

    def issue(self, *arguments, **options):
        ticket = Ticket(self, self.repo.open_issue(*arguments, **options))
        ticket.agent = RemoteAgent(self, ticket.ref)
        return ticket


class RemoteAgent(Agent):
    """The item's agent on whichever worker has it, or on the one named."""

    def __init__(self, world, ref, worker=""):
        super().__init__(world, ref)
        self._worker = worker

    def on(self, worker):
        return RemoteAgent(self.world, self.ref, worker)

    @property
    def journal(self):
        worker = self.world.workers.get(self._worker or (self.item.workspace.worker if self.item else ""))
        try:
            text = (worker.layout.home(self.ref) / "heard.jsonl").read_text() if worker else ""
        except FileNotFoundError:
            return []
        return [json.loads(line) for line in text.split("\n")[:-1]]

    async def hears(self, text):
        await until(lambda: text in self.heard, PATIENCE, f"the agent to hear {text!r}")

    def runs(self, *arguments):
        """Run `the-loop` as it would run in the agent's pane."""
        start = self.starts[-1]
        return self.world.cli(*arguments, cwd=start["cwd"], env=start["env"])
