"""Templates, and the filters that they use."""

import os
import re
import time
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from the_loop.core.model import refs
from the_loop.dashboard import links, markup, pictures, sentences
from the_loop.dashboard.visit import item_path
from the_loop.process.selection import GROUP_TITLES

_TERMINAL_COMMAND = re.compile(
    r"(?<=`)the-loop (?:restore|attach|move|run|ui|gc|backup|daemon|resume --all)\b[^`]*(?=`)"
)


def render(template: str, context: dict[str, object]) -> str:
    return _ENVIRONMENT.get_template(f"{template}.html").render(context)


def _duration(seconds: float) -> str:
    minutes, hours, days = int(seconds // 60), int(seconds // 3600), int(seconds // 86_400)
    if days:
        return f"{days}d {hours % 24}h".removesuffix(" 0h")
    if hours:
        return f"{hours}h {minutes % 60}m".removesuffix(" 0m")
    return f"{minutes}m" if minutes > 0 else f"{int(seconds)}s" if seconds >= 1 else "<1s"


def _compact(number: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return str(int(number))


@pass_context
def _runnable(context: Context, text: str) -> str:
    """Our own words, with each command that is only for a terminal made to reach this daemon."""
    option = context["config_option"]
    return _TERMINAL_COMMAND.sub(lambda found: f"{found[0]} {option}", text) if option else text


def _printed(value: object) -> object:
    return markup.revealed(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_printed,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters |= {
    "comment": markup.comment,
    "document": markup.document,
    "with_code": markup.with_code,
    "runnable": _runnable,
    "short": refs.short,
    "item_path": item_path,
    "duration": _duration,
    "compact": _compact,
    "commas": "{:,}".format,
    "dollars": "${:,.2f}".format,
    "phase": sentences.phase,
    "sentence": sentences.sentence,
    "local_time": lambda moment: time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment)),
}
_ENVIRONMENT.globals |= {"pictures": pictures, "sentences": sentences}
_ENVIRONMENT.tests["link"] = links.is_link
# After an upgrade the daemon restarts, and browsers must not keep the old script.
_ENVIRONMENT.globals |= {"edition": os.urandom(4).hex(), "group_titles": GROUP_TITLES}
