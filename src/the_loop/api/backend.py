"""What the API and the dashboard are given by the daemon."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from the_loop import wire
from the_loop.api.tokens import Tokens
from the_loop.core.model.effects import View
from the_loop.core.model.events import Shown
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Attempt, Host
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Repo
from the_loop.engine.engine import Engine
from the_loop.errors import LoopError
from the_loop.host.space import Disk
from the_loop.store.views import Views

VIEW_SECONDS = 30


@dataclass(frozen=True)
class Backend:
    engine: Engine  # Its `store` answers every read.
    host: Host  # For `View` alone; all other effects go through the rules.
    tokens: Tokens
    settings: Callable[[], Settings]
    disk: Disk
    describe: Callable[[str], Awaitable[Repo]]  # Asks a repository's forge where it is.

    def views(self) -> Views:
        return Views(self.engine.store, self.settings().projects(), self.settings().sites())

    async def shown(self, item: Item, what: wire.Viewable) -> dict[str, str]:
        """What only the item's machine knows. At a gate, the documents are as they were judged."""
        view = View(item.site, what, item.site.spec_dir, tuple(item.gate.branches) if item.gate else ())
        hide = self.engine.redactor.output if what == "screen" else self.engine.redactor.known
        return {name: hide(text) for name, text in (await self.ask(item, view)).items()}

    async def ask(self, item: Item, view: View) -> dict[str, str]:
        """The machine's answer, with nothing redacted yet."""
        if not item.workspace.checkouts:
            return {}
        try:
            results = await asyncio.wait_for(self.host.perform(view, Attempt("view", item.ref)), VIEW_SECONDS)
        except TimeoutError:
            raise LoopError(f"The item's machine did not answer within {VIEW_SECONDS} seconds. Try again.") from None
        return {name: text for shown in results if isinstance(shown, Shown) for name, text in shown.texts.items()}
