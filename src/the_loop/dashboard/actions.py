"""The buttons. Each becomes the command that a person could have typed, and the rules decide."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from the_loop import wire
from the_loop.api import commands, diffs
from the_loop.api.endpoint import decoded
from the_loop.core.model.events import Answer, Input, Ticked
from the_loop.core.model.item import Item
from the_loop.core.model.values import Origin
from the_loop.core.text import about_diffs, for_people
from the_loop.dashboard.visit import Visit
from the_loop.errors import LoopError, UsageError
from the_loop.process import selection

STORED = "Stored. It takes effect as soon as the daemon gets to it."
Answers = Literal[
    "answer", "approve", "approve anyway", "changes", "withdraw", "execute", "allow", "allow always", "deny"
]
Orders = Literal["say", "pause", "resume", "stop", "cleanup", "do", "start", "review", "contribute"]
Key = Annotated[str, Meta(min_length=8, max_length=100)]  # The same when a press is sent again.


class Press(Struct, forbid_unknown_fields=True):
    verb: Answers | Orders
    key: Key
    text: Annotated[str, Meta(max_length=wire.LONGEST_TEXT)] = ""
    version: Annotated[int, Meta(ge=0, le=2**31)] | None = None  # Of the request or question that was shown.
    ticked: list[str] = []


async def perform(visit: Visit) -> Answer:
    press, item = decoded(await visit.request.body(), Press), visit.views.stored(visit.request.path_params["ref"])
    text = press.text.strip()
    if press.verb in get_args(Answers) and press.version is None:
        raise UsageError(f"`{press.verb}` must name the request that it answers. Reload the page.")
    if press.verb == "changes" and not text:
        raise UsageError("Say what should change, so that the agent can act on it.")
    if press.verb == "execute" and not await _tick(visit, item, press):
        return Answer(False, for_people.NOT_SELECTING, item.ref)
    if press.verb.startswith("approve") and (problem := await _unshown(visit, item, press)):
        return Answer(False, f"{about_diffs.UNSHOWN}, so nothing was approved. {problem}", item.ref)
    is_message = press.verb in ("say", "answer")
    if not is_message:
        joint = " note:" if press.verb in ("approve", "approve anyway", "allow", "allow always") else ":"
        text = f"the-loop {press.verb}{joint} {text}" if text else f"the-loop {press.verb}"
    command = wire.Command(text, is_message, press.version, aside=press.verb == "say")
    return await commands.command(visit.backend.engine, item.ref, command, press.key) or Answer(True, STORED, item.ref)


async def _unshown(visit: Visit, item: Item, press: Press) -> str:
    """Why the page cannot show what the approval would cover. The press may come from any tab, or before it loads."""
    gate = item.gate
    if gate is None or gate.approved or gate.version != press.version:
        return ""
    try:
        if gate.commits:
            unread = about_diffs.unshown(await diffs.outline(visit.backend, item, 0))
            return " ".join(f"See {one.title} in the diff." for one in unread)
        if gate.documents:
            await visit.backend.shown(item, "documents")
    except LoopError as error:
        return str(error)
    return ""


async def _tick(visit: Visit, item: Item, press: Press) -> bool:
    """Every row is sent, so that what runs is what the page showed, whatever was ticked elsewhere."""
    engine, selecting, key = visit.backend.engine, item.run.selecting, f"operator:ticks:{item.ref}:{press.key}"
    if engine.seen(key):
        return True
    if selecting is None or selecting.version != press.version:
        return False
    rows = selection.rows(engine.store.cached_graph(item.run.graph), selecting.options)
    ticks = {row.key: row.key in press.ticked for row in rows if not row.locked}
    await engine.submit([Input(key, item.ref, Ticked(commands.OPERATOR, Origin("operator"), ticks))])
    return True
