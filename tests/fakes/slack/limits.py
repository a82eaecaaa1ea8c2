"""Block Kit's published limits. Each function lists what breaks them."""

import json


def _length(text):
    return len(text.encode("utf-16-le")) // 2


def _string(value, limit, what):
    if not isinstance(value, str) or not 1 <= _length(value) <= limit:
        yield f"{what} must have 1 to {limit} characters"


def _text(value, limit, what, kinds=("plain_text",)):
    if value.get("type") not in kinds:
        yield f"{what} must be {' or '.join(kinds)}"
    yield from _string(value.get("text"), limit, what)


def _count(values, limit, what):
    if not 1 <= len(values) <= limit:
        yield f"there must be 1 to {limit} {what}"


def _unique(values, what):
    given = [value for value in values if value]
    if len(set(given)) < len(given):
        yield f"{what} must be unique"


def _element(element):
    yield from _string(element.get("action_id"), 255, "action_id")
    if element["type"] == "button":
        yield from _text(element["text"], 75, "a button's text")
        yield from _string(element["value"], 2000, "a button's value")
    elif element["type"] in ("checkboxes", "radio_buttons"):
        options = element["options"]
        yield from _count(options, 10, "options")
        yield from _unique([option["value"] for option in options], "option values")
        for option in options:
            yield from _text(option["text"], 75, "an option's text", ("plain_text", "mrkdwn"))
            yield from _string(option["value"], 150, "an option's value")
        if "initial_options" in element:
            yield from _count(element["initial_options"], 10, "initial options")
        for option in filter(None, [*element.get("initial_options", []), element.get("initial_option")]):
            if option not in options:
                yield "an initial option must match an option exactly"
    elif element["type"] != "plain_text_input":
        yield f"unknown element {element['type']}"


def _blocks(blocks, limit):
    yield from _count(blocks, limit, "blocks")
    yield from _unique([block.get("block_id") for block in blocks], "block ids")
    for block in blocks:
        yield from _string(block.get("block_id", "generated"), 255, "block_id")
        if block["type"] == "section":
            yield from _text(block["text"], 3000, "a section's text", ("plain_text", "mrkdwn"))
        elif block["type"] == "context":
            yield from _count(block["elements"], 10, "context elements")
            for element in block["elements"]:
                yield from _text(element, 3000, "a context's text", ("plain_text", "mrkdwn"))
        elif block["type"] == "actions":
            yield from _count(block["elements"], 25, "actions")
            yield from _unique([element.get("action_id") for element in block["elements"]], "action ids")
            for element in block["elements"]:
                yield from _element(element)
        elif block["type"] == "input":
            yield from _text(block["label"], 2000, "an input's label")
            yield from _element(block["element"])
        else:
            yield f"unknown block {block['type']}"


def message_faults(text, blocks):
    faults = list(_string(text, 4000, "text"))
    if blocks is not None:
        faults += _blocks(blocks, 50)
        # Not published: people report msg_blocks_too_long at about this total.
        if sum(len(block["text"]["text"]) for block in blocks if "text" in block) > 12_000:
            faults.append("the blocks are too long together")
    return faults


def view_faults(view):
    faults = [*_blocks(view["blocks"], 100), *_string(view.get("private_metadata", "-"), 3000, "private_metadata")]
    for field in ("title", "submit", "close"):
        faults += _text(view[field], 24, f"a view's {field}")
    if len(json.dumps(view)) > 250_000:
        faults.append("the view is too large")
    return faults
