"""Block Kit, within Slack's published limits."""

import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from the_loop.core.model.effects import Button
from the_loop.integrations.slack import mrkdwn
from the_loop.integrations.slack.threads import encoded
from the_loop.integrations.slack.wire import Choice, Option, Pressed
from the_loop.process.selection import GROUP_TITLES, Row

Block = dict[str, Any]

NOTE = "note"
MAX_OPTIONS = 10
MAX_LABEL = 75
SECTIONS_PER_MESSAGE = 3  # Slack refuses a message of about 13,000 characters, however it is divided.
MAX_MESSAGES = 12
MAX_SECTIONS = MAX_MESSAGES * SECTIONS_PER_MESSAGE
MAX_CHARACTERS = MAX_SECTIONS * mrkdwn.SECTION_LIMIT
MAX_CONTROL_BLOCKS = 50 - SECTIONS_PER_MESSAGE


class Part(NamedTuple):
    """One message. `text` is what a notification shows."""

    text: str
    blocks: list[Block]


class _Element(msgspec.Struct):
    initial_options: tuple[Option, ...] = ()
    initial_option: Option | None = None


def parts(markdown: str, controls: Sequence[Block] = ()) -> list[Part]:
    """The messages that a post takes. Its controls go under the last."""
    sections = list(itertools.islice(mrkdwn.sections(markdown[:MAX_CHARACTERS]), MAX_SECTIONS + 1)) or ["…"]
    if len(sections) > MAX_SECTIONS or len(markdown) > MAX_CHARACTERS:
        sections[MAX_SECTIONS - 1 :] = ["_The rest is too long for Slack._"]
    messages = [
        Part(mrkdwn.shortened(group[0].replace("```", "").strip(), 300) or "…", [_section(text) for text in group])
        for group in _chunks(sections, SECTIONS_PER_MESSAGE)
    ]
    messages[-1].blocks.extend(controls)
    return messages


def controls(item: str, version: str, checklist: Sequence[Row], buttons: Sequence[Button]) -> list[Block]:
    """Slack keeps a person's own ticks on screen until the block's id changes, so each `version` has new ids."""
    blocks = list(itertools.islice(_checklist(item, checklist), MAX_CONTROL_BLOCKS - 1))
    if buttons:
        blocks.append({"type": "actions", "elements": [_button(item, *entry) for entry in enumerate(buttons)]})
    stamp = zlib.crc32(version.encode())
    return [block | {"block_id": f"{index}:{stamp:x}"} for index, block in enumerate(blocks)]


def initial_choices(blocks: Iterable[Block], block_id: str) -> set[str]:
    """What was ticked when the list was posted."""
    elements = next((block["elements"] for block in blocks if block.get("block_id") == block_id), None)
    [element] = msgspec.convert(elements, tuple[_Element])
    return {option.value for option in (*element.initial_options, element.initial_option) if option}


def note_form(pressed: Pressed) -> Block:
    field = {"type": "plain_text_input", "action_id": NOTE, "multiline": True, "focus_on_load": True}
    return {
        "type": "modal",
        "title": _plain(pressed.choice.label, 24),
        "submit": _plain("Send"),
        "close": _plain("Cancel"),
        "private_metadata": encoded(pressed),
        "blocks": [{"type": "input", "block_id": NOTE, "label": _plain(pressed.choice.asks, 2000), "element": field}],
    }


def _checklist(item: str, rows: Sequence[Row]) -> Iterator[Block]:
    for group in dict.fromkeys(row.group for row in rows):
        members = [row for row in rows if row.group == group]
        if group:
            yield _context(GROUP_TITLES[group])
        free = [row for row in members if not row.locked]
        one_of = group not in ("", "repos") and len(free) <= MAX_OPTIONS
        for chunk in _chunks(free, MAX_OPTIONS):
            yield {"type": "actions", "elements": [_options(item, chunk, one_of)]}
        # A checkbox cannot be disabled.
        if locked := [_label(row) for row in members if row.locked]:
            yield _context(f"🔒 Always: {', '.join(locked)}")


def _options(item: str, rows: Sequence[Row], one_of: bool) -> Block:
    options = [
        {"text": _plain(_label(row)), "value": row.key} | ({"description": _plain(row.gives)} if row.gives else {})
        for row in rows
    ]
    element: Block = {"type": "radio_buttons" if one_of else "checkboxes", "action_id": item, "options": options}
    if ticked := [option for option, row in zip(options, rows, strict=True) if row.ticked]:
        element |= {"initial_option": ticked[0]} if one_of else {"initial_options": ticked}
    return element


def _button(item: str, index: int, button: Button) -> Block:
    value = encoded(Choice(item, button.label, button.says, button.gate, button.asks))
    element = {"type": "button", "action_id": f"button-{index}", "text": _plain(button.label), "value": value}
    return element if index else element | {"style": "primary"}


def _label(row: Row) -> str:
    label = row.label.replace("`", "")
    return f"{row.number}. {label}" if row.number else label


def _section(text: str) -> Block:
    # Without `verbatim`, Slack turns a plain @here into a ping.
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def _context(text: str) -> Block:
    return {"type": "context", "elements": [_plain(text, 2000)]}


def _plain(text: str, limit: int = MAX_LABEL) -> Block:
    if mrkdwn.width(text) > limit:
        text = text.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"
    return {"type": "plain_text", "text": text, "emoji": False}


def _chunks(values: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [values[start : start + size] for start in range(0, len(values), size)]
