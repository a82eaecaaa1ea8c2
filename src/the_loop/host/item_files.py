"""The rules name an item's files without knowing which machine will hold them."""

from msgspec.structs import replace

from the_loop.core.model.background import FILES
from the_loop.core.model.effects import HostEffect
from the_loop.host.layout import Layout

_FOR_AGENTS = ("text", "preamble", "prompt")


def naming_files(effect: HostEffect) -> dict[str, str]:
    """Those of its words for an agent that name a file, by field."""
    return {field: words for field in _FOR_AGENTS if FILES in (words := getattr(effect, field, ""))}


def located(effect: HostEffect, layout: Layout) -> HostEffect:
    if not (named := naming_files(effect)):
        return effect
    folder = str(layout.files(effect.site.item))
    return replace(effect, **{field: words.replace(FILES, folder) for field, words in named.items()})
