"""What an agent's terminal shows, and what it showed before the agent was last stopped."""

from contextlib import suppress
from pathlib import Path

from the_loop.core.text import ansi
from the_loop.host import safe_fs
from the_loop.host.layout import Layout
from the_loop.host.tmux import Pane, Tmux

KEPT_CHARACTERS, SHOWN_CHARACTERS = 2_000_000, 100_000
RESTARTED = "──── The agent was started again ────"
_LAST_SCREEN, _EARLIER = "screen.txt", "transcript-earlier.txt"


class Screens:
    def __init__(self, layout: Layout, tmux: Tmux) -> None:
        self._layout, self._tmux = layout, tmux

    async def text(self, item: str) -> str:
        """The screen while the pane is there to be read, and afterwards all that was kept."""
        if self._is_unsaved(item, await self._tmux.pane(item)):
            return "\n".join(map(str.rstrip, ansi.plain(await self._tmux.screen(item)).split("\n")))
        return self._with_earlier(item, _read(self._layout.transcript(item)))

    async def terminal(self, item: str) -> dict[str, str]:
        """The `screen` in its colours, and the plain text that came `earlier`."""
        if self._is_unsaved(item, await self._tmux.pane(item)):
            whole, screen = await self._tmux.capture(item, history=True) or "", await self._tmux.screen(item)
        else:
            whole = _read(self._layout.transcript(item))
            screen = _read(self._layout.item_dir(item) / _LAST_SCREEN) or "\n".join(whole.split("\n")[-50:])
        above = "\n".join(whole.split("\n")[: -1 - ansi.plain(screen).strip().count("\n")])
        return {"screen": screen, "earlier": _tail(self._with_earlier(item, above), SHOWN_CHARACTERS)}

    async def save(self, item: str, pane: Pane) -> None:
        """Before the agent is stopped, since a full-screen program takes its screen with it."""
        if self._is_unsaved(item, pane):
            whole, screen = await self._tmux.capture(item, history=True) or "", await self._tmux.screen(item)
            saved = self._layout.transcript(item)
            with suppress(OSError):  # A full disk must not keep an agent running.
                safe_fs.write(saved.parent, _LAST_SCREEN, screen.encode())
                safe_fs.write(saved.parent, saved.name, whole.encode())

    def make_room(self, item: str) -> None:
        """The next agent's transcript must not take the place of the last one's."""
        saved = self._layout.transcript(item)
        with suppress(OSError):
            if whole := _read(saved):
                safe_fs.write(saved.parent, _EARLIER, _tail(self._with_earlier(item, whole), KEPT_CHARACTERS).encode())
                (saved.parent / _LAST_SCREEN).unlink(missing_ok=True)
                saved.unlink()

    def _is_unsaved(self, item: str, pane: Pane | None) -> bool:
        saved = self._layout.transcript(item)
        return pane is not None and not (pane.dead and saved.exists() and saved.stat().st_mtime >= pane.started)

    def _with_earlier(self, item: str, text: str) -> str:
        earlier = _read(self._layout.item_dir(item) / _EARLIER)
        return f"{earlier}\n\n{RESTARTED}\n\n{text}".rstrip() if earlier else text


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8", errors="replace")
    except FileNotFoundError:
        return ""


def _tail(text: str, limit: int) -> str:
    """Whole lines, since half a secret would not be recognised, and so not redacted."""
    return text if len(text) <= limit else "[Older lines are left out.]\n" + text[-limit:].partition("\n")[2]
