"""Starts, feeds, watches and stops each item's agent."""

import asyncio
import json
import py_compile
import re
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from the_loop.core.model.effects import AgentEffect, Deliver, Probe, StartAgent, StopAgent, Sweep, View
from the_loop.core.model.events import AgentStarted, AgentStopped, Event, Probed
from the_loop.core.model.ports import Keys, Refused, Retry
from the_loop.core.model.values import Site
from the_loop.host import leftovers, safe_fs, spool, stopping
from the_loop.host.agent_maintenance import AgentMaintenance
from the_loop.host.delivery import Courier, defuse
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Harness
from the_loop.host.invocation import Invoker, harness_named
from the_loop.host.screens import Screens
from the_loop.host.tmux import Pane, Tmux
from the_loop.host.transcripts import Transcripts
from the_loop.host.usage_limits import UsageLimits

_HERE = Path(__file__).parent
_ARGUMENT_BYTES = 131_000  # Linux refuses an argument of 128 KiB.
_READY_SECONDS = 60
_MAY_BE_LIMITED = ("rate-limited", "blocked")


class Agents:
    def __init__(self, invoker: Invoker, keys: Keys) -> None:
        self._invoker, self._keys = invoker, keys
        self._layout, self._environ = invoker.layout, invoker.environ
        self._tmux = Tmux(self._layout, self._environ)
        self._courier = Courier(self._layout, self._tmux)
        self._screens = Screens(self._layout, self._tmux)
        self._spool = spool.Spool()
        self._transcripts: dict[str, Transcripts] = {}
        self._starting: set[str] = set()
        self._maintenance, self._usage_limits = AgentMaintenance(invoker), UsageLimits()
        self._limited: set[str] = set()

    async def perform(self, effect: AgentEffect) -> Sequence[Event]:
        item = effect.site.item
        self._update_network(effect.site)
        match effect:
            case Deliver(launch=launch, through=through, again=again, text=text):
                return [await self._courier.deliver(harness_named(launch.harness), item, launch, through, again, text)]
            case StartAgent():
                self._starting.add(item)
                try:
                    return [await self._start(effect)]
                finally:
                    self._starting.discard(item)
            case StopAgent():
                await self._stop(item)
                return [AgentStopped(effect.launch.generation)]
            case Probe():
                return [await self._probe(effect, await self._panes(), thorough=True)]
            case Sweep():
                await self._sweep(item)
                return []
        raise Refused(f"This host cannot perform {type(effect).__name__}. Update the-loop on it.")

    async def survey(self, expected: Sequence[Probe]) -> Mapping[str, Probed]:
        """Reports the dead, and those with missed signals or no checkout."""
        if not expected:
            return {}
        url, panes = await self._keys.api_url(), await self._panes()
        reports = {}
        for probe in expected:
            self._update_network(probe.site)
            with suppress(OSError, Refused):  # One item's broken folder must not hide the others' deaths.
                self._tell_url(probe.site.item, url)
                await self._maintenance.take_on(probe, (panes or {}).get(self._layout.session_name(probe.site.item)))
            report = await self._probe(probe, panes, thorough=False)
            report = replace(report, refused=self._invoker.sandbox.network.take_refusals(probe.site.item))
            if (
                report.refused
                or report.liveness == "dead"
                or report.usage_limit
                or report.missed
                or report.checkout_lost
            ):
                reports[probe.site.item] = report
        await self._maintenance.look_after(panes or {})
        return reports

    async def show(self, view: View) -> dict[str, str]:
        item = view.site.item
        if view.what == "conversation":
            from the_loop.host import dialogue

            page = await asyncio.to_thread(dialogue.page, self._layout.home(item), view.before)
            return {"conversation": msgspec.json.encode(page).decode()}
        if view.what == "terminal":
            return await self._screens.terminal(item)
        return {"screen": await self._screens.text(item)}

    async def aclose(self) -> None:
        """The agents keep running."""
        self._courier.forget()
        self._tmux.close()

    async def _start(self, effect: StartAgent) -> AgentStarted:
        item, launch, harness = effect.site.item, effect.launch, harness_named(effect.launch.harness)
        pane = await self._tmux.pane(item)
        if not pane or pane.generation != launch.generation:
            known = re.fullmatch(r"\w[\w-]{7,99}", launch.conversation, re.ASCII)  # An agent's hook reported it.
            resume = bool(known) and harness.remembers(self._layout.home(item), launch.conversation)
            pane = await self._spawn(effect, resume=resume)
        if pane.resumed and not await self._survives_start(item, pane, harness):
            pane = await self._spawn(effect, resume=False)
        through = pane.through
        if pane.pastes:
            text = _prompt(effect, resumed=bool(pane.resumed))
            if harness.unsent:
                await asyncio.sleep(1)  # Its composer shows for a moment before its history loads, and drops a paste.
            deadline = time.monotonic() + _READY_SECONDS
            while (sent := await self._courier.deliver(harness, item, launch, through, 0, text)).outcome == "held":
                if time.monotonic() > deadline:
                    break
                await asyncio.sleep(0.2)
            through = through if sent.outcome == "sent" else effect.first - 1
        if not harness.hooks:
            self._courier.expect(item)
        conversation = launch.conversation if pane.resumed else ""
        return AgentStarted(launch.generation, through, harness.hooks, conversation, bool(pane.resumed))

    async def _spawn(self, effect: StartAgent, *, resume: bool) -> Pane:
        item, launch, harness = effect.site.item, effect.launch, harness_named(effect.launch.harness)
        url, token = await self._keys.api_url(), await self._keys.agent_token(item, launch.epoch)
        earlier = await self._stop(item)
        pastes = not harness.takes_prompt(resuming=resume)
        if resume and harness.failed_turn:
            await asyncio.to_thread((records := Transcripts(self._layout.home(item))).read)
            pastes = bool(records.take_failure(since=0))
        orders = await asyncio.to_thread(self._write_orders, effect, url, token, resume=resume, pastes=pastes)
        marks: dict[str, object] = {"generation": launch.generation, "through": effect.through, "resumed": int(resume)}
        marks |= {"started": int(time.time() * 1000), "harness": harness.name, "limited": harness.limited}
        marks["pastes"] = int(pastes)
        argv = [sys.executable, "-IS", str(_HERE / "launcher.py"), str(orders)]
        self._screens.make_room(item)
        await self._tmux.spawn(item, argv, marks, again=earlier)
        if not (pane := await self._tmux.pane(item)):
            raise Retry("The agent's pane was gone as soon as it was made.")
        self._usage_limits.forget(launch)
        await self._maintenance.take_on(effect, pane)
        return pane

    def _write_orders(self, effect: StartAgent, url: str, token: str, *, resume: bool, pastes: bool) -> Path:
        """Everything that the launcher needs, in a file that no sandbox can see."""
        site, launch, harness = effect.site, effect.launch, harness_named(effect.launch.harness)
        context = self._invoker.context(site, harness, launch.model, launch.effort)
        safe_fs.remove_tree(context.launch)
        context.launch.mkdir(parents=True, exist_ok=True, mode=0o700)
        _install_hook(context.launch)
        self._tell_url(site.item, url)
        prompt = None
        if not pastes:
            prompt = _fitted(defuse(harness, _prompt(effect, resumed=resume)), context.launch / "prompt.txt")
        conversation = launch.conversation if resume else ""
        argv, env, cwd = self._invoker.invocation(
            site, harness, context, lambda: harness.start(context, conversation, prompt)
        )
        env |= self._invoker.sandbox.daemon_variables(site, url)
        env |= {
            "THE_LOOP_TOKEN": token,
            "THE_LOOP_GENERATION": str(launch.generation),
            "THE_LOOP_NONCE": launch.nonce,
            "THE_LOOP_SIGNALS": str(self._layout.signals(site.item)),
        }
        orders = self._layout.item_dir(site.item) / "orders.json"
        orders.touch(mode=0o600)
        orders.write_text(json.dumps([argv, env, cwd]))
        return orders

    async def _survives_start(self, item: str, pane: Pane, harness: Harness) -> bool:
        """False if the CLI exits before its first hook, as it does when it cannot read its conversation."""
        while spool.state(self._layout.signals(item), pane.generation) in ("", "exited"):
            now = await self._tmux.pane(item)
            if not now or now.dead:
                return spool.state(self._layout.signals(item), pane.generation) != ""
            is_late = not 0 <= time.time() - pane.started < _READY_SECONDS
            if pane.pastes and harness.failed_turn and (is_late or await self._tmux.shows(item, harness.failed_turn)):
                spool.note_ready(self._layout.signals(item), pane.generation)
            if is_late:
                break
            await asyncio.sleep(0.1)
        return True

    async def _stop(self, item: str) -> bool:
        """Returns whether a dead pane remains."""
        self._courier.forget(item)
        self._transcripts.pop(item, None)
        self._maintenance.forget(item)
        if not (pane := await self._tmux.pane(item)):
            return False
        await self._screens.save(item, pane)
        deadline = time.monotonic() + stopping.GRACE_SECONDS + _READY_SECONDS
        if (pane := await self._tmux.pane(item)) and not pane.dead:
            await stopping.stop(pane.pid)
        while (pane := await self._tmux.pane(item)) and not pane.dead:
            if time.monotonic() > deadline:
                raise Retry(f"The agent's process {pane.pid} has not ended, even after SIGKILL.")
            await asyncio.sleep(0.02)
        await self._invoker.sandbox.end_strays("THE_LOOP_SIGNALS", self._layout.signals(item))
        return pane is not None

    async def _sweep(self, item: str) -> None:
        if (pane := await self._tmux.pane(item)) and not pane.dead:
            return
        await self._stop(item)
        await self._tmux.remove(item)
        layout = self._layout
        self._invoker.loans.end(layout.home(item))
        await self._invoker.sandbox.end_strays(leftovers.COMMAND_MARK, layout.item_dir(item))
        leftovers.discard_caches(layout, item)
        leftovers.discard(layout, layout.signals(item), layout.launch(item), layout.network(item))
        (layout.item_dir(item) / "orders.json").unlink(missing_ok=True)

    async def _panes(self) -> dict[str, Pane] | None:
        try:
            return await self._tmux.panes()
        except (Retry, Refused):
            return None

    async def _probe(self, probe: Probe, panes: Mapping[str, Pane] | None, *, thorough: bool) -> Probed:
        item, generation, harness = probe.site.item, probe.launch.generation, harness_named(probe.launch.harness)
        if panes is None or item in self._starting:
            return Probed(generation, "unknown")
        pane = panes.get(self._layout.session_name(item))
        alive = pane is not None and not pane.dead and pane.generation == generation
        usage, records = None, self._transcripts.get(item) or Transcripts(self._layout.home(item))
        state = spool.state(self._layout.signals(item), generation)
        if harness.hooks and (thorough or not alive or harness.hides_failures or state in _MAY_BE_LIMITED):
            usage = await asyncio.to_thread(records.read)
        missed = self._spool.take(self._layout.signals(item))
        lost = not all(self._layout.checkout(item, one.repo.name).exists() for one in probe.site.checkouts)
        if not pane or not alive:
            self._transcripts.pop(item, None)
            screen = ""
            with suppress(Retry):
                screen = (pane and await self._tmux.capture(item, history=False)) or ""
            lines = [line for line in screen.splitlines() if line][-20:]
            # tmux adds a last line of its own, and the cause is looked for in the agent's.
            tail = "\n".join(sorted(lines, key=lambda line: not line.startswith("Pane is dead")))[-2000:]
            ceiling = self._maintenance.ceiling(item, pane)
            return Probed(
                generation, "dead", usage, missed=missed, screen_tail=tail, checkout_lost=lost, ceiling=ceiling
            )
        self._transcripts[item] = records
        if error := records.take_failure(since=pane.started):
            missed += (base.failed(generation, error),)
        if pane.limited and item not in self._limited:
            missed += (base.failed(generation, "The provider's rate limit was reached."),)
        (self._limited.add if pane.limited else self._limited.discard)(item)
        hooked = spool.last_word(self._layout.signals(item))
        # A spinner turns whether or not the agent gets anywhere, so the screen counts only where nothing else does.
        progress = max(pane.started, max(records.written, hooked) if harness.hooks else pane.activity)
        limit = self._usage_limits.of(probe.launch, records.limit_lifts(since=pane.started), busy=state == "busy")
        quiet = max(0.0, time.time() - progress)
        return Probed(generation, "alive", usage, quiet, missed, checkout_lost=lost, usage_limit=limit)

    def _update_network(self, site: Site) -> None:
        with suppress(OSError):  # A full disk must not keep an agent from being stopped.
            self._invoker.sandbox.network.update(site)

    def _tell_url(self, item: str, url: str) -> None:
        if safe_fs.read(self._layout.launch(item), "url", 4096) != url.encode():
            safe_fs.write(self._layout.launch(item), "url", url.encode())


def _install_hook(folder: Path) -> None:
    """Python compiles a script on every run, and a module only once."""
    py_compile.compile(str(shutil.copy(_HERE / "harnesses/hook.py", folder / "loop_hook.py")))
    (folder / "hook.py").write_text(
        "import sys\nsys.path.append(__file__.rpartition('/')[0])\nimport loop_hook\nloop_hook.main()\n"
    )


def _prompt(effect: StartAgent, *, resumed: bool) -> str:
    return "\n\n".join(filter(None, ["" if resumed else effect.preamble, effect.text]))


def _fitted(prompt: str, overflow: Path) -> str:
    """A prompt that is too long for a command line is left in a file. Its last line is its receipt."""
    if len(prompt.encode()) < _ARGUMENT_BYTES:
        return prompt
    overflow.write_bytes(prompt.encode())
    last_line = prompt[-100:].rpartition("\n")[2]
    return f"[the-loop] Your instructions are in {overflow}. Read all of that file, and follow it.\n\n{last_line}"
