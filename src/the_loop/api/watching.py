"""An agent's terminal and conversation. It wrote both, so whatever has the shape of a token is masked too."""

import re

import msgspec

from the_loop.api.backend import Backend
from the_loop.core.model.dialogue import Dialogue
from the_loop.core.model.effects import View
from the_loop.core.model.item import Item
from the_loop.core.text import ansi
from the_loop.errors import LoopError

_WRAPPING = re.compile(
    r"^(?:</?pasted_content[^>\n]*>|\[the-loop\] For \S+:|\[the-loop end [\w-]+\])$\n*", re.MULTILINE
)


async def terminal(backend: Backend, item: Item) -> tuple[str, str]:
    """The screen in its colours, and what came before it."""
    texts, hide = await backend.ask(item, View(item.site, "terminal")), backend.engine.redactor.output
    screen = ansi.with_colours_only(texts.get("screen", ""))
    plain = ansi.plain(screen)
    # A colour may change in the middle of a secret, so a screen that holds one loses its colours.
    return screen if hide(plain) == plain else hide(plain), hide(texts.get("earlier", ""))


async def conversation(backend: Backend, item: Item, before: int) -> Dialogue:
    texts = await backend.ask(item, View(item.site, "conversation", before=before))
    try:
        dialogue = msgspec.json.decode(texts.get("conversation", "{}"), type=Dialogue)
    except msgspec.DecodeError:
        raise LoopError("The item's machine sent a conversation that cannot be read. Update the-loop on it.") from None

    def fit(text: str) -> str:
        return backend.engine.redactor.output(ansi.plain(text))

    for entry in dialogue.entries:
        text = _WRAPPING.sub("", entry.text).strip() if entry.kind == "prompt" else entry.text
        entry.text, entry.tool, entry.output = fit(text), fit(entry.tool), entry.output and fit(entry.output)
    return dialogue
