"""Puts text in front of a running agent: whole, once, and only as text."""

import asyncio
import os
import re
import termios
import time
from contextlib import suppress
from typing import BinaryIO

from the_loop.core.model.events import Delivered
from the_loop.core.model.values import Launch
from the_loop.host import safe_fs, spool
from the_loop.host.harnesses.base import Harness
from the_loop.host.layout import Layout
from the_loop.host.tmux import ALWAYS, Enter, Tmux

# While a terminal program digests a long paste, it may take Enter for part of it.
LONG_PASTE_BYTES = 4096
LONG_PASTE_SECONDS = 2.0
SET_UP_SECONDS = 8  # A program whose terminal is not raw by then reads whole lines.
LONGEST_LINE = 1000  # For such a program the kernel cuts lines: at 1,024 bytes on macOS, 4,096 on Linux.
_DRAWING_SECONDS = 10
_CONTROLS = re.compile(r"\x1b\[20[01]~|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_HELD = {
    "starting": "the agent is still starting",
    "dialog": "a dialog is open in the agent's terminal",
    "dropped": "the agent was not reading its terminal",
    "copy-mode": "a person is scrolling in the agent's terminal",
    "draft": "a person is typing in the agent's terminal",
}


def defuse(harness: Harness, text: str) -> str:
    text = _CONTROLS.sub("", re.sub(r"\r\n?", "\n", text))
    return harness.mentions.sub(r"\\@", text) if harness.mentions else text


class Courier:
    def __init__(self, layout: Layout, tmux: Tmux) -> None:
        self._layout, self._tmux = layout, tmux
        self._set_up: dict[str, asyncio.Task[None]] = {}

    def expect(self, item: str) -> asyncio.Task[None]:
        """Watch a program that has no hook to say that it is ready."""
        task = self._set_up.get(item)
        if task is None or (task.done() and task.exception()):
            task = self._set_up[item] = asyncio.create_task(self._terminal_set_up(item))
        return task

    def forget(self, *items: str) -> None:
        """Stop watching these items, or all."""
        for item in items or list(self._set_up):
            if task := self._set_up.pop(item, None):
                task.cancel()

    async def deliver(
        self, harness: Harness, item: str, launch: Launch, through: int, again: int, text: str
    ) -> Delivered:
        generation, key, text = launch.generation, f"{through}.{again}", defuse(harness, text)
        if harness.inbox:
            return await self._leave(item, generation, through, key, text)
        if not harness.hooks:
            await self.expect(item)
            if max(map(len, text.encode().split(b"\n"))) >= LONGEST_LINE and (pane := await self._tmux.pane(item)):
                _lift_line_limit(pane.tty)
        pause = LONG_PASTE_SECONDS if len(text.encode()) >= LONG_PASTE_BYTES else 0.3 if harness.unsent else 0
        taken = self._taken(item, generation)
        if key == taken:
            return Delivered(generation, through, "sent")
        enter: Enter = "final" if not pause else "early" if self._may_hurry(harness, item, generation, key) else "none"
        dialog, hindrance = self._guard(harness, item, generation)
        verdict = await self._tmux.paste(item, generation, key, text, dialog=dialog, enter=enter, taken=taken)
        if verdict.startswith("pasted "):  # An earlier attempt left its text in the composer. That goes first.
            verdict, key, enter, pause = "done", verdict.split()[1], "none", LONG_PASTE_SECONDS
            through = int(key.partition(".")[0])
        if verdict == "done" and harness.unsent:
            verdict = await self._submit_by_screen(harness, item, generation, key, pause)
        elif verdict == "done" and pause:
            verdict = await self._submit_by_receipt(harness, item, generation, key, tried=enter == "early")
        if verdict in _HELD:
            return Delivered(generation, through, "held", _HELD[hindrance if verdict == "dialog" else verdict])
        return Delivered(generation, through, "sent" if verdict == "done" else "dead")

    async def _submit_by_receipt(self, harness: Harness, item: str, generation: int, key: str, *, tried: bool) -> str:
        """Press Enter after a pause, unless the agent has taken the text on an early one."""
        deadline = time.monotonic() + LONG_PASTE_SECONDS
        while self._taken(item, generation) != key:
            if time.monotonic() >= deadline:
                return await self._tmux.submit(item, generation, dialog=self._guard(harness, item, generation)[0])
            if not tried and (tried := self._may_hurry(harness, item, generation, key)):
                dialog, _ = self._guard(harness, item, generation)
                await self._tmux.submit(item, generation, dialog=dialog, enter="early")
            await asyncio.sleep(0.05)
        return "done"

    async def _submit_by_screen(self, harness: Harness, item: str, generation: int, key: str, pause: float) -> str:
        """Press Enter a while after the screen shows the paste, and again for as long as it does with no receipt."""
        deadline = time.monotonic() + _DRAWING_SECONDS
        while time.monotonic() < deadline and not await self._tmux.shows(item, harness.unsent):
            await asyncio.sleep(0.1)
        if time.monotonic() >= deadline and await self._tmux.shows(item, harness.empty):
            await self._tmux.forget_paste(item)
            return "dropped"
        await asyncio.sleep(pause)
        verdict = await self._tmux.submit(item, generation, dialog=self._guard(harness, item, generation)[0])
        for _second in range(_DRAWING_SECONDS if verdict == "done" else 0):
            if await self._taken_within(1, item, generation, key):
                break
            dialog, _ = self._guard(harness, item, generation)
            if not await self._tmux.submit_seen(item, generation, dialog=dialog, unsent=harness.unsent):
                break
        return verdict

    async def _taken_within(self, seconds: float, item: str, generation: int, key: str) -> bool:
        """Returns as soon as it can, since the agent's other effects wait behind a delivery."""
        deadline = time.monotonic() + seconds
        while self._taken(item, generation) != key:
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(0.05)
        return True

    def _taken(self, item: str, generation: int) -> str:
        """The key of the last paste that the agent's hook saw. Of a repeat, a receipt proves nothing."""
        return f"{spool.receipt(self._layout.signals(item), generation)}.0"

    def _may_hurry(self, harness: Harness, item: str, generation: int, key: str) -> bool:
        """Whether an early Enter is safe: no turn runs that could open a dialog, and a receipt will follow."""
        idle = spool.state(self._layout.signals(item), generation) in ("ready", "idle")
        return idle and not harness.unsent and key.endswith(".0")

    def _guard(self, harness: Harness, item: str, generation: int) -> tuple[str, str]:
        """The tmux format that forbids a key, and what it would mean."""
        state = spool.state(self._layout.signals(item), generation) if harness.hooks else "idle"
        if not state:
            return ALWAYS, "starting"
        blocked = state in ("asking", "blocked", "exited") or harness.waiting(self._layout.home(item))
        return ALWAYS if blocked else harness.dialog, "dialog"

    async def _leave(self, item: str, generation: int, through: int, key: str, text: str) -> Delivered:
        pane = await self._tmux.pane(item)
        if not pane or pane.dead or pane.generation != generation:
            return Delivered(generation, through, "dead")
        safe_fs.write(self._layout.launch(item), f"inbox/{key}.txt", text.encode())
        return Delivered(generation, through, "sent")

    async def _terminal_set_up(self, item: str) -> None:
        """Setting a terminal up may discard what was typed, and a paste before then would have no brackets."""
        pane = await self._tmux.pane(item)
        while pane and not pane.dead and 0 <= time.time() - pane.started < SET_UP_SECONDS:
            if _listens_or_gone(pane.tty):
                return await asyncio.sleep(0.25)  # It asks for bracketed paste next, which tmux does not show.
            await asyncio.sleep(0.02)
        return None


def _open(tty: str) -> BinaryIO:
    return os.fdopen(os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb", buffering=0)


def _listens_or_gone(tty: str) -> bool:
    try:
        with _open(tty) as terminal:
            os.read(terminal.fileno(), 0)  # Linux refuses this while the program itself waits in a read.
            return not termios.tcgetattr(terminal)[3] & termios.ICANON
    except (OSError, termios.error):
        return True


def _lift_line_limit(tty: str) -> None:
    """The program reads the same bytes, and only the kernel's line editing goes."""
    with suppress(OSError, termios.error), _open(tty) as terminal:
        modes = termios.tcgetattr(terminal)
        if modes[3] & termios.ICANON:
            modes[3] &= ~termios.ICANON
            modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
            termios.tcsetattr(terminal, termios.TCSANOW, modes)
