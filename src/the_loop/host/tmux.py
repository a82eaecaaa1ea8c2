"""The private tmux server: one session for each item, whose one pane runs its agent.

What must outlive the daemon is kept in the pane's options, and set by the same command that it describes.
"""

import asyncio
import os
import secrets
import select
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from the_loop.core.model.ports import Refused, Retry
from the_loop.core.text import ansi
from the_loop.host import standby
from the_loop.host.layout import Layout

_MISSING = "tmux is not installed. Install the `tmux` package, version 3.2 or later."
ALWAYS = "#{==:1,1}"
_CONFIG = Path(__file__).with_name("tmux.conf")
_ANSWER_SECONDS = 10
_GONE = ("no server running", "(No such file or directory)", "can't find session", "no current target")
_FIELDS = "session_name @generation @through @resumed @started pane_dead pane_pid window_activity ?#{E:@limited},1,0"
_FIELDS += " ?@pastes,1,0 pane_tty @harness"

Enter = Literal["none", "early", "final"]  # The program may ignore an early one.


class Pane(NamedTuple):
    generation: int
    through: int  # The last message of its first prompt.
    resumed: int
    started_ms: int
    dead: int
    pid: int
    activity: int
    limited: int
    pastes: int  # Its first prompt is not on its command line.
    tty: str
    harness: str

    @property
    def started(self) -> float:
        return self.started_ms / 1000


class Tmux:
    """Every method raises `Retry` if the server does not answer. A socket with no server has no panes."""

    def __init__(self, layout: Layout, environ: Mapping[str, str]) -> None:
        self._layout = layout
        self._path = environ.get("PATH")
        # `subprocess` uses vfork, where the event loop's own way copies the daemon's page tables for every paste.
        self._threads = ThreadPoolExecutor(8, "tmux")
        self._standby = standby.Standby()

    def close(self) -> None:
        self._standby.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def panes(self) -> dict[str, Pane]:
        """By session name."""
        listing = await self._call("list-panes", "-a", "-F", " ".join(f"#{{{field}}}" for field in _FIELDS.split()))
        rows = (row for row in map(str.split, (listing or "").splitlines()) if len(row) == len(_FIELDS.split()))
        return {name: Pane._make([*map(int, numbers), tty, harness]) for name, *numbers, tty, harness in rows}

    async def pane(self, item: str) -> Pane | None:
        return (await self.panes()).get(self._layout.session_name(item))

    async def spawn(self, item: str, argv: Sequence[str], marks: Mapping[str, object], *, again: bool) -> None:
        """Run `argv` in a new pane, or `again` in the dead one. tmux refuses either while the item has a live pane."""
        target = self._target(item)
        new = ["new-session", "-d", "-s", self._layout.session_name(item), "-x", "160", "-y", "50"]
        command = [*(["respawn-pane", "-t", target] if again else new), "--", *argv]
        for name, value in {**marks, "draft": 0, "sent": "", "pasted": ""}.items():
            command += [";", "set", "-p", "-t", target, f"@{name}", str(value)]
        if await self._call(*command) is None:
            raise Retry("The tmux server ended while an agent was being started.")
        self._standby.prepare(self._client)

    async def remove(self, item: str) -> None:
        await self._call("kill-session", "-t", self._target(item))

    async def capture(self, item: str, *, history: bool) -> str | None:
        text = await self._call("capture-pane", "-p", "-J", "-S", "-" if history else "-50", "-t", self._target(item))
        return text and "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")

    async def screen(self, item: str) -> str:
        """What the pane shows now, in its colours, down to its last line that is not blank."""
        lines = (await self._call("capture-pane", "-p", "-e", "-J", "-t", self._target(item)) or "").split("\n")
        while lines and not ansi.plain(lines[-1]).strip():
            lines.pop()
        return "\n".join(lines)

    async def paste(
        self, item: str, generation: int, key: str, text: str, *, dialog: str, enter: Enter, taken: str
    ) -> str:
        """Paste the text once for each key. Returns `done`, `dead`, `dialog`, `copy-mode` or `draft`.

        Until a final Enter, the text may be in the composer, so every paste returns `pasted KEY` unless KEY is `taken`.
        """
        target, buffer = self._target(item), secrets.token_hex(8)
        action = f"paste-buffer -p -d -b {buffer} -t {target} ; set -p -t {target} @pasted {key}"
        action += "" if enter == "none" else f" ; {self._press(item, enter)}"
        unsent = f"#{{&&:#{{@pasted}},#{{!=:#{{@pasted}},{taken}}}}}"
        checks = {f"#{{==:#{{@sent}},{key}}}": "done", unsent: "pasted #{@pasted}", dialog: "dialog"}
        guarded = [*self._guarded(item, generation, checks, action), f"delete-buffer -b {buffer}"]
        if len(text) < select.PIPE_BUF and await self._paste_at_once(standby.script(buffer, text, guarded)):
            return "done"
        return await self._type(item, generation, ["load-buffer", "-b", buffer, "-", ";", *guarded], text.encode())

    async def _paste_at_once(self, script: bytes) -> bool:
        """The usual case. Any other is left to a fresh client, which finds the key if this one did paste."""
        client = self._standby.send(script)

        def finish() -> bool:
            verdict = client and standby.printed(client, _ANSWER_SECONDS)
            self._standby.prepare(self._client)
            return verdict == "go\n"

        return await asyncio.get_running_loop().run_in_executor(self._threads, finish)

    async def submit(self, item: str, generation: int, *, dialog: str, enter: Enter = "final") -> str:
        """Press Enter for the text that was pasted, unless it has had its final one."""
        checks = {"#{==:#{@pasted},}": "done", dialog: "dialog"}
        return await self._type(item, generation, self._guarded(item, generation, checks, self._press(item, enter)))

    def _press(self, item: str, enter: Enter) -> str:
        target = self._target(item)
        record = f" ; set -pF -t {target} @sent '#{{@pasted}}' ; set -pu -t {target} @pasted"
        return f"send-keys -t {target} Enter{record if enter == 'final' else ''}"

    async def forget_paste(self, item: str) -> None:
        await self._call("set", "-pu", "-t", self._target(item), "@pasted")

    async def shows(self, item: str, condition: str) -> bool:
        return await self._call("display", "-p", "-t", self._target(item), f"#{{?{condition},yes,no}}") == "yes\n"

    async def submit_seen(self, item: str, generation: int, *, dialog: str, unsent: str) -> bool:
        """Press Enter only if the pane shows our text still in the composer. Returns whether it did."""
        checks = {f"#{{?{unsent},0,1}}": "taken", dialog: "dialog"}
        guarded = self._guarded(item, generation, checks, f"send-keys -t {self._target(item)} Enter")
        return await self._call(*guarded) == "go\n"

    async def _type(self, item: str, generation: int, command: Sequence[str], text: bytes = b"") -> str:
        """A draft holds a message only while its person is attached. One that was left behind is erased."""
        verdict = (await self._call(*command, stdin=text) or "dead").strip()
        if verdict.startswith("left "):
            target, count = self._target(item), int(verdict.split()[1])
            erase = f"send-keys -t {target} End ; send-keys -t {target} -N {count} BSpace ; set -p -t {target} @draft 0"
            await self._call(*self._guarded(item, generation, {}, erase, when=verdict))
            verdict = (await self._call(*command, stdin=text) or "dead").strip()
        return {"go": "done", "left": "draft"}.get(verdict.split()[0], verdict)

    def _guarded(
        self, item: str, generation: int, checks: Mapping[str, str], action: str, when: str = "go"
    ) -> list[str]:
        """Print a verdict and act on it, with no input or output of the pane's handled in between."""
        target, name = self._target(item), self._layout.session_name(item)
        conditions = {
            f"#{{!=:#{{session_name}} #{{@generation}} #{{pane_dead}},{name} {generation} 0}}": "dead",
            **checks,
            "#{&&:#{session_attached},#{pane_in_mode}}": "copy-mode",
            "#{&&:#{session_attached},#{@draft}}": "draft",
            "#{@draft}": "left #{@draft}",
        }
        verdict = "go"
        for condition, word in reversed(conditions.items()):
            verdict = f"#{{?{condition},{word},{verdict}}}"
        act = ["if", "-F", "-t", target, f"#{{==:{verdict},{when}}}", f"copy-mode -q -t {target} ; {action}"]
        return ["display", "-p", "-t", target, verdict, ";", *act]

    def _target(self, item: str) -> str:
        return f"={self._layout.session_name(item)}:"

    @cached_property
    def _client(self) -> list[str]:
        if not (program := shutil.which("tmux", path=self._path)):
            raise Refused(_MISSING)
        return [program, "-u", "-S", str(self._layout.tmux_socket), "-f", str(_CONFIG)]

    async def _call(self, *command: str, stdin: bytes = b"") -> str | None:
        """What the command printed, or None if there is no such server or session."""
        try:
            done = await asyncio.get_running_loop().run_in_executor(self._threads, self._run, command, stdin)
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = error.strerror if isinstance(error, OSError) else f"no answer in {_ANSWER_SECONDS} seconds"
            raise Retry(f"tmux failed: {cause}.") from error
        if done.returncode == 0:
            return done.stdout.decode(errors="replace")
        said = done.stderr.decode(errors="replace").strip()
        if any(words in said for words in _GONE):
            return None
        raise Retry(f"tmux failed: {said}.")

    def _run(self, command: Sequence[str], stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        # From a file, because a daemon that is killed while it fills a pipe would have half a message pasted.
        with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("r+b") as text:
            text.write(stdin)
            text.seek(0)
            return subprocess.run(
                [*self._client, *command],
                stdin=text,
                capture_output=True,
                env={"LANG": "C.UTF-8"},
                cwd="/",
                start_new_session=True,
                timeout=_ANSWER_SECONDS,
            )
