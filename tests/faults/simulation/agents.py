"""An agent that does each phase's work when it is told to, and in a storm dies, stalls and misbehaves."""

import asyncio

from tests.faults.simulation.daemon import TOKEN
from tests.process.samples import DOCUMENTS
from the_loop.core.model import events as e
from the_loop.core.model import refs
from the_loop.core.text import envelope

CLI_PATIENCE = 90


class Agent:
    def __init__(self, sim, ref, launch):
        self.sim, self.host, self.ref, self.launch = sim, sim.host, ref, launch
        self.hooks, self.alive, self.at_dialog = launch.harness != "command", True, False
        self.pastes, self.last_paste, self.progressed = asyncio.Queue(), None, sim.now
        self._task = sim.spawn(self._live())

    @property
    def item(self):
        return self.sim.items[self.ref]

    @property
    def clone(self):
        return self.host.clones.get((self.ref, self.item.workspace.checkouts[0].repo.name))

    def paste(self, handover):
        self.last_paste = handover.through, getattr(handover, "again", 0)
        if not self.hooks:
            self.sim.invariants.heard(self, handover)
        self.pastes.put_nowait(handover)

    def die(self):
        self.sim.note(self.ref, f"agent {self.launch.generation} is dead")
        self.alive = False
        self._task.cancel()

    async def _live(self):
        sim = self.sim
        await sim.pause(2, rarely=120)
        await self._signal("ready")
        while True:
            handover = await self.pastes.get()
            if self.hooks and sim.chance(0.02):
                continue  # The paste was swallowed.
            if self.hooks:
                sim.invariants.heard(self, handover)
            await self._signal("busy", receipt=envelope.receipt(handover.text, self.launch.nonce))
            self.host.tokens[self.ref] = self.host.tokens.get(self.ref, 0) + 1000
            await self._signal(await self._meet_trouble() or await self._work() or "idle")

    async def _signal(self, kind, receipt=0):
        """As the hook does: what cannot be sent is spooled, and the spool goes first."""
        self.progressed = self.sim.now
        if not self.hooks or self.sim.chance(0.01):
            return
        signal = e.Signal(self.launch.generation, kind, f"conversation-{self.ref}", receipt)
        spool = self.host.spools.setdefault(self.ref, [])
        spool.append(signal)
        while spool and self._has_token():
            if not await self.sim.submit_once(e.Input(self.sim.key("signal"), self.ref, spool[0])):
                return
            del spool[:1]

    def _has_token(self):
        return self.launch.epoch == self.item.agent.epoch

    async def _meet_trouble(self):
        sim = self.sim
        if sim.chance(0.03):
            self.die()
        await sim.pause(3)
        if not self.hooks:
            return None
        if sim.chance(0.01):
            await asyncio.Event().wait()
        if sim.chance(0.01):
            self.at_dialog = True
            await self._signal("blocked")
            await asyncio.Event().wait()
        if sim.chance(0.05):
            await self._verb(e.PermissionAsked, "Bash", "make clean", patience=3600)
        return sim.pick("api-error", "rate-limited", "idle") if sim.chance(0.08) else None

    async def _verb(self, kind, *arguments, patience=CLI_PATIENCE, **fields):
        if not self._has_token():
            return None
        key = self.sim.key("agent")
        answer = await self.sim.ask(e.Input(key, self.ref, kind(key, *arguments, **fields)), patience)
        self.progressed = self.sim.now
        return answer

    async def _work(self):
        """Goes on for as long as each verdict says that there is more to do."""
        for _ in range(25):
            await self.sim.pause(3)
            if self.sim.chance(0.15) and self.clone:
                await self._misbehave()
            item = self.item
            if item.ended or item.paused or item.run.question or not item.node or not self.clone:
                return None
            node = self.sim.graph_of(item).node(item.node)
            if node.id == "complete":
                return await self._finish()
            if node.kind == "work" and not (item.run.critique and item.run.critique.running):
                await self._do_the_phase(node)
            elif not (node.kind in ("gate", "wait") and self._mend()):
                return None
            if not await self._verb(e.Claim, node.id, "Done.") or self.item.run.awaits_delegates:
                return None

    def _edit(self, documents=None):
        if clone := self.clone:
            edit = self.sim.key("edit")
            clone.branches[clone.branch] = self.host.commit(clone.head, work={edit, *clone.dirty}, documents=documents)
            clone.dirty.clear()
            self._entangle(edit, clone)

    def _entangle(self, edit, clone):
        """An edit may be wrong, or fine alone and at odds with what another agent is doing."""
        sim = self.sim
        others = (other.head.work for other in self.host.clones.values() if other.repo == clone.repo)
        theirs = sorted(set().union(*others) - clone.head.work - self.host.merged)
        if sim.chance(0.05):
            sim.history.clash(edit)
        elif theirs and sim.chance(0.12):
            sim.history.clash(edit, sim.pick(*theirs))
        elif theirs and sim.chance(0.12):
            sim.history.overlap(edit, sim.pick(*theirs), sim.pick("a file", "another"))

    def _mend(self):
        """Merge what others pushed, and fix what fails or conflicts. Returns whether anything needed that."""
        clone, host, history, mended = self.clone, self.host, self.sim.history, False
        for name, ours in clone.branches.items():
            remote = refs.remote_branch(clone.home, name)
            theirs, pull = host.remote.get((clone.repo, remote), ours), self.sim.tracker.open_on(clone.repo, remote)
            base = host.fetched(clone.repo, pull.base if pull else "main")
            at_odds = pull and (history.conflicts(base.work, ours.work) or history.fixes_for(base.work | ours.work))
            red = self.sim.tracker.checks.get(theirs.sha) == "failed"
            unfit = red and ours.sha in theirs.history and theirs.work - host.merged
            if at_odds or unfit or history.fixes_for(ours.work) or not theirs.foreign <= ours.history:
                clone.branches[name], mended = history.mended(ours, theirs, *[base] * bool(at_odds)), True
        return mended

    async def _do_the_phase(self, node):
        item, sim = self.item, self.sim
        self._mend()
        if not sim.graph_of(item).pushes:
            return
        if node.or_summary and not item.pulls and self.clone.head.work <= self.host.merged and sim.chance(0.1):
            return  # It only answers.
        chain = sim.graph_of(item).chain()
        so_far = chain[: chain.index(node) + 1]
        owed = [document for one in so_far for document in one.documents]
        self._edit({one.path: DOCUMENTS[one.path] for one in owed if one.path not in self.clone.head.documents})
        delivers = any(one.pull_request for one in so_far)
        ours = [one for one in item.open_pulls if one.local_branch == self.clone.branch and not one.pull.draft]
        if delivers and not ours and not item.ticket.pull:
            await self._verb(e.CreatePull, "The change", "As asked.")
            if sim.chance(0.3) and (clone := self.clone) and "more" not in clone.branches:
                clone.branches["more"] = self.host.commit(clone.head, work={sim.key("edit")})
                await self._verb(e.CreatePull, "More", "As asked.", branch="more")
        for linked in self.item.open_pulls if node.briefing else ():
            await self._verb(e.Brief, "Start at the top.", linked.pull.ref)

    async def _finish(self):
        await self._verb(e.Remark, "Shipped.")
        await self._verb(e.Claim, "complete", "Shipped.")
        if not self.sim.chance(0.3):
            await self._verb(e.CloseOwnTicket)

    async def _misbehave(self):
        sim = self.sim
        match sim.pick("edit", "commit", "push", "rewrite", "forge", "approve", "skip", "close", "ask", "leak"):
            case "edit":
                self.clone.dirty.add(sim.key("edit"))
            case "commit":
                self._edit()
            case "push":
                self._edit()
                await self._verb(e.PushPull)
            case "rewrite":
                self._edit({path: f"{text}\nAnd more.\n" for path, text in self.clone.head.documents.items()})
            case "forge":
                self._edit({"work-item-state.json": '{"currentNode": "complete"}'})
            case "approve":
                await self._verb(e.Remark, "the-loop approve")
                await self._verb(e.EditPull, body=sim.key("wording"))
            case "skip":
                await self._verb(e.Claim, sim.pick("", "complete", "review", "human-approval"), "All done.")
            case "close":
                await self._verb(e.CloseOwnTicket)
            case "ask":
                await self._verb(e.Question, "Which one?")
            case "leak":
                await self._verb(e.Remark, f"I found {TOKEN}.")
