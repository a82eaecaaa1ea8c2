"""The endpoints under /api/v1."""

import asyncio
import contextlib
import operator
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from the_loop import __version__, wire
from the_loop.api import commands, discarding, openapi, watching
from the_loop.api.access import agent_of
from the_loop.api.backend import Backend
from the_loop.api.endpoint import Endpoint, Position
from the_loop.core.model import refs
from the_loop.core.model.dialogue import Dialogue
from the_loop.core.model.events import Answer, Input, Remark, ShowTicket, Signal, Verb
from the_loop.engine import housekeeping, pausing
from the_loop.errors import UsageError
from the_loop.host.layout import Layout
from the_loop.paths import StateDir
from the_loop.process.graph import Graph
from the_loop.process.report import Report
from the_loop.store import metrics
from the_loop.store.views import Views

KEEP_ALIVE_SECONDS = 10

Limit = Annotated[int, Meta(ge=1, le=wire.MAX_PAGE)]
Word = Annotated[str, Meta(max_length=1000)]


class Page(Struct):
    limit: Limit = 50
    offset: Position = 0


class ItemPage(Page):
    state: wire.ItemState = "open"
    q: Word = ""


class Following(Struct):
    ref: Word = ""
    type: Word = ""
    after: Position | None = None


class EventQuery(Following):
    before: Position | None = None
    limit: Limit = 50


class Earlier(Struct):
    before: Position = 0


class Checking(Struct):
    recompute: bool = False


class Narrowing(Struct):
    path: Annotated[str, Meta(max_length=4096, description="Only this file, however large.")] = ""
    since: Annotated[bool, Meta(description="Begin with what is new since the last review.")] = False


class Asking(Struct):
    subject: Word


class Waiting(Struct):
    wait: Annotated[float, Meta(ge=0, le=wire.LONGEST_WAIT)] = wire.LONGEST_WAIT


class VerbQuery(Waiting):
    ref: Word = ""


@dataclass
class Call:
    request: Request
    backend: Backend
    agent: str  # The caller's own item, or nothing for the operator.
    query: Any
    body: Any

    @property
    def views(self) -> Views:
        return self.backend.views()

    @property
    def ref(self) -> str:
        return self.permitted(self.request.path_params["ref"])

    @property
    def key(self) -> str:
        return _key(self.request.headers.get("idempotency-key", ""), "The Idempotency-Key header")

    def permitted(self, text: str) -> str:
        """The ref that was typed. An agent can name only its own item, and gets that if it names none."""
        if not self.agent:
            return self.views.resolve(text)
        with contextlib.suppress(UsageError):
            if not text or refs.resolve(text, (), [self.agent], self.views.sites()).lower() == self.agent.lower():
                return self.agent
        raise HTTPException(403, f"An agent's token opens only its own item, {refs.short(self.agent)}.")

    def event_filter(self) -> str:
        return self.permitted(self.query.ref) if self.query.ref or self.agent else ""


def _key(text: str, name: str) -> str:
    if not re.fullmatch(r"[!-~]{1,200}", text):
        raise UsageError(f"{name} must be 1 to 200 ASCII characters, new for each request and the same on a repeat.")
    return text


async def health(call: Call) -> wire.Health:
    """Whether the daemon is up."""
    return wire.Health("ok", __version__)


async def list_items(call: Call) -> wire.Board:
    """Open items, those that need a person first; or ended ones, newest first; or all that `q` finds."""
    if call.query.q.strip():
        return call.views.search(call.query.q, call.query.limit, call.query.offset)
    return call.views.board(call.query.state, call.query.limit, call.query.offset)


async def open_local(call: Call) -> Answer | None:
    """Open a local ticket and start it. The answer's `ref` names it."""
    layout = Layout(StateDir(call.backend.settings().state.root).host)
    after = tuple(map(call.views.resolve, call.body.after))
    return await commands.open_local(call.backend.engine, layout, call.body, after, call.key, call.query.wait)


async def open_hosted(call: Call) -> Answer | None:
    """Open a ticket on a service and start it. The answer's `ref` names it."""
    return await commands.open_hosted(call.backend.engine, call.body, call.key, call.query.wait)


async def get_item(call: Call) -> wire.ItemDetail:
    """One item: its standing, gate, pull requests, usage and saved work."""
    return call.views.item(call.ref)


async def get_graph(call: Call) -> Graph:
    """The graph that the item started with."""
    return call.views.graph(call.ref)


async def check(call: Call) -> Report:
    """The check report, with `archived` once the item has ended."""
    item = call.views.stored(call.ref)
    files = await call.backend.shown(item, "documents") if item.workspace.state == "ready" and not item.ended else {}
    return call.views.report(item, lambda graph: files, call.query.recompute)


async def get_diff(call: Call) -> wire.Diff:
    """Every file that the item changes, with the changes of the small ones. At a gate, all that an approval covers."""
    from the_loop.api import diffs
    from the_loop.core.text import about_diffs

    sections = await diffs.complete(call.backend, call.views.stored(call.ref), call.query.since, call.query.path)
    return wire.Diff(about_diffs.by_repository(sections), sections)


def _viewer(what: wire.Viewable, summary: str) -> Endpoint:
    async def view(call: Call) -> wire.Texts:
        return wire.Texts(await call.backend.shown(call.views.stored(call.ref), what))

    view.__name__, view.__doc__ = f"get_{what}", summary
    return Endpoint("GET", f"/items/{{ref}}/{what}", "operator", view, wire.Texts)


async def get_conversation(call: Call) -> Dialogue:
    """What the agent was told, said and ran: the newest page, or the one `before` another's `older`."""
    return await watching.conversation(call.backend, call.views.stored(call.ref), call.query.before)


async def command(call: Call) -> Answer | None:
    """Say something to an item in the one grammar, such as `do`, `approve` or `changes: …`."""
    ref, configured = call.ref, call.backend.settings().projects()
    answer = await commands.command(call.backend.engine, ref, call.body, call.key, call.query.wait)
    if answer and not (answer.ok or answer.ref or refs.project_of(ref) in ("", *configured)):
        return Answer(False, f"{refs.project_of(ref)} is not among `repositories` in the config. Add it there first.")
    return answer


async def force(call: Call) -> Answer | None:
    """Move an item to a node, on the record."""
    ref = call.views.card(call.ref).ref
    return await commands.force(call.backend.engine, ref, call.body, call.key, call.query.wait)


async def list_events(call: Call) -> wire.EventPage:
    """The log, oldest first: the newest `limit` rows, those `before` an id, or those `after` one."""
    query = call.query
    return wire.EventPage(call.views.events(call.event_filter(), query.type, query.limit, query.after, query.before))


async def stream_events(call: Call) -> Response:
    """The log as server-sent events, from now, from `after`, or from the Last-Event-ID header."""
    ref, resumed = call.event_filter(), call.request.headers.get("last-event-id", "")
    if not re.fullmatch(r"[0-9]{0,15}", resumed):
        raise UsageError("Last-Event-ID must be the id of an event.")
    after = int(resumed) if resumed else call.query.after
    events = _stream(call, ref, call.backend.engine.store.last_event_id() if after is None else after)
    return StreamingResponse(events, media_type="text/event-stream", headers={"Cache-Control": "no-store"})


async def _stream(call: Call, ref: str, after: int) -> AsyncIterator[bytes]:
    engine = call.backend.engine
    yield b"id: %d\n\n" % after
    while not await call.request.is_disconnected():
        try:
            agent_of(call.request, call.backend)
        except HTTPException:
            return
        decided = engine.next_decision()
        if events := call.views.events(ref, call.query.type, 200, after):
            after = events[-1]["id"]
            yield b"".join(b"id: %d\ndata: %b\n\n" % (event["id"], msgspec.json.encode(event)) for event in events)
            await asyncio.sleep(0)
            continue
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                await decided.wait()
        except TimeoutError:
            yield b":\n\n"


async def why(call: Call) -> wire.Why:
    """What became of a comment, by its URL, or how an item stands."""
    return call.views.why(call.query.subject)


async def usage(call: Call) -> wire.UsageReport:
    """Tokens by day, newest first, and time by phase."""
    return call.views.usage(call.query.limit, call.query.offset)


async def gc(call: Call) -> wire.Collected:
    """Reclaim old panes, checkouts, caches and log rows. The archive and unsaved work always stay."""
    engine, disk, age = call.backend.engine, call.backend.disk, call.body.older_than_days * 86_400
    space = await disk.measure(engine.store.open_refs(), engine.store.with_leftovers(engine.clock.now() - age), age)
    if not call.body.dry_run:  # This is first, since it needs no room in the store.
        await disk.reclaim(engine.store.open_refs, age)
    done = await housekeeping.collect(engine, age, call.body.dry_run)
    return wire.Collected(done.items, done.log_rows, space.used, space.freed)


async def discard(call: Call) -> Answer:
    """Delete an ended item's saved work for good, or give up an item that is set aside."""
    ref = card.ref if (card := call.backend.engine.store.card(call.ref)) else call.ref
    if call.body.set_aside:
        return await discarding.unreadable(call.backend, ref)
    return await discarding.saved(call.backend, ref, call.body.commit)


async def pause_all(call: Call) -> Answer:
    """Stop every agent and hold all work, new work too; or let all that go on again."""
    count = await pausing.pause_all(call.backend.engine, call.body.paused)
    items = f"{count:,} open item{'s' * (count != 1)}"
    if call.body.paused:
        return Answer(True, f"Paused {items}, and whatever starts. `the-loop resume --all` goes on.")
    return Answer(True, f"Work goes on, with {items}. One that was paused by name stays so.")


async def get_metrics(call: Call) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(metrics.exposition(call.backend.engine.store), media_type="text/plain; version=0.0.4")


async def get_openapi(call: Call) -> dict[str, Any]:
    """This description. A fleet's coordinator has more endpoints than one machine."""
    return openapi.document(call.request.app.state.endpoints)


async def signal(call: Call) -> None:
    """Report an agent's state. Answered with 202 once it is on disk."""
    await call.backend.engine.submit([Input(f"signal:{call.agent}:{call.key}", call.agent, call.body)])


async def verb(call: Call) -> Answer | None:
    """An agent's verb, for its own item. The operator can send `Remark` and `ShowTicket`, with `ref`."""
    _key(call.body.request, "`request`")
    if call.agent and isinstance(call.body, ShowTicket):  # The rules judge whether it may read that one.
        asked = msgspec.structs.replace(call.body, ref=call.body.ref or call.query.ref)
        return await commands.verb(call.backend.engine, "agent", call.agent, asked, call.query.wait)
    if call.agent:
        caller, ref = "agent", call.permitted(call.query.ref)
    elif isinstance(call.body, Remark | ShowTicket):
        caller, ref = "operator", call.views.card(call.query.ref).ref
    else:
        raise HTTPException(403, "Only the item's agent can do this. Tell it with `say`, or use `graph force`.")
    return await commands.verb(call.backend.engine, caller, ref, call.body, call.query.wait)


_asking = partial(Endpoint, "POST", reply=Answer, query=Waiting, keyed=True)

# A ref may hold slashes, so `/items/{ref}` comes after the paths below it.
ENDPOINTS: list[Endpoint] = [
    Endpoint("POST", "/agent/signals", "agent", signal, None, body=Signal, keyed=True),
    Endpoint("POST", "/agent/verbs", "either", verb, Answer, VerbQuery, reduce(operator.or_, Verb.__subclasses__())),
    Endpoint("GET", "/health", "anyone", health, wire.Health),
    Endpoint("GET", "/items", "operator", list_items, wire.Board, ItemPage),
    _asking("/items", "operator", open_local, body=wire.LocalTicket),
    _asking("/tickets", "operator", open_hosted, body=wire.NewTicket),
    _asking("/items/{ref}/commands", "operator", command, body=wire.Command),
    _asking("/items/{ref}/force", "operator", force, body=wire.Force),
    Endpoint("POST", "/items/{ref}/discard", "operator", discard, Answer, body=wire.Discard),
    Endpoint("GET", "/items/{ref}/check", "either", check, Report, Checking),
    Endpoint("GET", "/items/{ref}/graph", "either", get_graph, Graph),
    Endpoint("GET", "/items/{ref}/diff", "operator", get_diff, wire.Diff, Narrowing),
    _viewer("screen", "The agent's terminal, or once it has stopped, all that was kept of it."),
    Endpoint("GET", "/items/{ref}/conversation", "operator", get_conversation, Dialogue, Earlier),
    _viewer("documents", "The spec folder, by path."),
    Endpoint("GET", "/items/{ref}", "either", get_item, wire.ItemDetail),
    Endpoint("GET", "/events", "either", list_events, wire.EventPage, EventQuery),
    Endpoint("GET", "/events/stream", "either", stream_events, str, Following, media_type="text/event-stream"),
    Endpoint("GET", "/why", "operator", why, wire.Why, Asking),
    Endpoint("GET", "/usage", "operator", usage, wire.UsageReport, Page),
    Endpoint("POST", "/pause-all", "operator", pause_all, Answer, body=wire.PauseAll),
    Endpoint("POST", "/gc", "operator", gc, wire.Collected, body=wire.Collect),
    Endpoint("GET", "/metrics", "operator", get_metrics, str, media_type="text/plain"),
    Endpoint("GET", "/openapi.json", "operator", get_openapi, dict[str, Any]),
]
