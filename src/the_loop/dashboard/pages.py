"""Each page reads what it shows from the store, at one moment, and names its template."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from starlette.responses import HTMLResponse, Response

from the_loop import wire
from the_loop.api.endpoint import Position, query_of
from the_loop.core.decision import day_of
from the_loop.core.model.item import Item
from the_loop.core.text import about_diffs
from the_loop.dashboard import diffs, figures, pictures, queues, starting, trouble, watching
from the_loop.dashboard.outlook import outlook
from the_loop.dashboard.render import render
from the_loop.dashboard.timeline import timeline
from the_loop.dashboard.visit import HEADERS, Visit
from the_loop.errors import LoopError, NotFound, UsageError
from the_loop.process import selection
from the_loop.process.graph import Graph
from the_loop.store.reader import Card, Unreadable

PAGE, WAITING, COLUMN, RECENT, GRAPHS = 50, 8, 4, 5, 20
NEWEST = 2**53

Page = tuple[str, dict[str, object]]


class Listing(Struct):
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    q: Annotated[str, Meta(max_length=200)] = ""


class Looking(Struct):
    tab: Literal["", "timeline", "diff", "documents", "conversation", "screen", "ticket"] = ""
    before: Position = 0
    event: Position = NEWEST
    message: Position = NEWEST
    gate: Position = 0


async def show(name: str, visit: Visit) -> Response:
    if name == "files":
        return await diffs.files(visit)
    if name == "picture":
        return await pictures.serve(visit)
    status = 401 if name == "signed_out" else 200
    try:
        template, context = await view(visit) if name == "view" else _PAGES[name](visit)
    except LoopError as error:
        status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, UsageError) else 503
        template, context = "view" if name == "view" else "error", {"error": str(error)}
    waiting = visit.boards.count_waiting() if visit.home else 0
    context |= {"home": visit.home, "now": visit.now, "needed": waiting, "section": name}
    context["config_option"] = visit.config_option if visit.home else ""
    # A large diff takes a while to draw, and the event loop has messages to deliver.
    return HTMLResponse(await asyncio.to_thread(render, template, context), status, HEADERS)


def home(visit: Visit) -> Page:
    boards, store = visit.boards, visit.backend.engine.store
    counts = boards.count_by_node()
    columns = [
        (node, counts[node], [(card, _progress(visit, card.ref)) for card in boards.cards_at(node, COLUMN)])
        for node in figures.in_process_order(counts, _graphs(visit))
    ]
    lines = queues.merge_queues(visit)
    in_line = [card for line in lines for card in line.cards]
    return "home", {
        "waiting": boards.waiting_cards(WAITING),
        "problems": visit.views.board(limit=0).problems,
        "backlog": boards.backlog_cards(WAITING),
        "backlog_count": boards.count_backlog(),
        "queues": lines,
        "checking": [card for card in boards.cards_awaiting_checks(WAITING) if card not in in_line],
        "columns": columns,
        "recent": boards.ended_cards(RECENT),
        "open": sum(counts.values()),
        "running": boards.count_running(),
        "ended": boards.count_ended_since(visit.now - 86_400),
        "tokens": store.tokens_on(day_of(visit.now)),
    }


def waiting(visit: Visit) -> Page:
    return _listing(visit, visit.boards.waiting_cards)


def backlog(visit: Visit) -> Page:
    return _listing(visit, visit.boards.backlog_cards)


def new(visit: Visit) -> Page:
    return "new", {"hosted": starting.hosted_choices(visit), "local": starting.local_choices(visit)}


def phase(visit: Visit) -> Page:
    node = visit.request.path_params["node"]
    return _listing(visit, lambda limit, offset: visit.boards.cards_at(node, limit, offset), node=node)


def archive(visit: Visit) -> Page:
    boards, words = visit.boards, query_of(visit.request, Listing).q.strip()
    read = (lambda limit, offset: visit.views.search(words, limit, offset).items) if words else boards.ended_cards
    return _listing(visit, read, all=boards.count_ended())


def insights(visit: Visit) -> Page:
    days, graphs = figures.recent_days(visit.boards, visit.now), _graphs(visit)
    times = {phase.node: phase for phase in visit.views.usage(1).phases if phase.visits}
    return "insights", {
        "days": days,
        "top": figures.axis_top(max(day.tokens for day in days)),
        "phases": [times[node] for node in figures.in_process_order(times, graphs)],
        "longest": max((phase.seconds / phase.visits for phase in times.values()), default=0) or 1,
    }


def item(visit: Visit) -> Page:
    item, looking = visit.views.stored(visit.request.path_params["ref"]), query_of(visit.request, Looking)
    graph = visit.backend.engine.store.cached_graph(item.run.graph) if item.run.graph else None
    covered = _first_tab(item)
    tab = looking.tab or covered
    choosing = item.run.selecting if item.run.selecting and not item.run.selecting.execute else None
    repository = visit.backend.settings().repository(item.ticket.repo.name if item.ticket else "")
    return "item", {
        "outlook": outlook(visit, item, graph) if graph else None,
        "trouble": trouble.trouble(item),
        "restart": trouble.restart(item, repository.do_graph if item.run.verb == "do" else repository.start_graph),
        "queue": queues.in_line(visit, item.merge.entry.queue) if item.merge.entry else [],
        "item": item,
        "card": visit.boards.card(item.ref),
        "graph": graph,
        "steps": figures.steps(item, graph) if graph else [],
        "rows": selection.rows(graph, choosing.options) if graph and choosing else (),
        "retries": visit.boards.retries(item.ref),
        "tab": tab,
        "covered": covered,
        "about_diffs": about_diffs,
        "before": looking.before,
        "timeline": timeline(visit.boards, item, looking.event, looking.message) if tab == "timeline" else None,
        "paged": (looking.event, looking.message) != (NEWEST, NEWEST),
    }


async def view(visit: Visit) -> Page:
    """What only the item's machine knows. The page asks for it separately, so a slow one holds up nothing else."""
    what, item = visit.request.path_params["what"], visit.views.stored(visit.request.path_params["ref"])
    if what in ("screen", "conversation"):
        return what, await (watching.screen if what == "screen" else watching.conversation)(visit, item)
    if what not in get_args(wire.Viewable):
        return missing(visit)
    if query_of(visit.request, Looking).gate != (item.gate.version if item.gate else 0):
        return "view", {"error": "The request for approval has changed since this page showed it."}
    if what == "diff":
        return what, await diffs.whole(visit, item)
    texts = {name: text for name, text in (await visit.backend.shown(item, what)).items() if text.strip()}
    return what, {"texts": texts, **await diffs.of_documents(visit, item)}


def missing(visit: Visit) -> Page:
    raise NotFound("There is no such page.")


def signed_out(visit: Visit) -> Page:
    return "signed_out", {"spent": "code" in visit.request.path_params}


_PAGES = {
    page.__name__: page for page in (home, waiting, backlog, new, phase, archive, insights, item, missing, signed_out)
}


def _listing(visit: Visit, read: Callable[[int, int], list[Card]], **more: object) -> Page:
    asked = query_of(visit.request, Listing)
    cards = read(PAGE + 1, (asked.page - 1) * PAGE)
    return "list", {"cards": cards[:PAGE], "more": len(cards) > PAGE, "page": asked.page, "q": asked.q, **more}


def _graphs(visit: Visit) -> list[Graph]:
    graphs = []
    for digest in visit.boards.newest_graphs(GRAPHS):
        with suppress(Unreadable):
            graphs.append(visit.backend.engine.store.cached_graph(digest))
    return graphs


def _progress(visit: Visit, ref: str) -> tuple[int, int] | None:
    """How many phases lie behind the item, and how many ahead."""
    store = visit.backend.engine.store
    item = store.item(ref)
    if not (item and item.run.graph):
        return None
    path = [
        node.id
        for node in store.cached_graph(item.run.graph).path(item.run.selections.skipped, item.run.selections.opted_in)
    ]
    here = item.run.escalation.node if item.run.escalation else item.node
    return (path.index(here), len(path) - path.index(here) - 1) if here in path else None


def _first_tab(item: Item) -> str:
    """At a gate, what is being approved."""
    if item.gate is None or item.approved:
        return "timeline"
    return "diff" if item.gate.commits else "documents" if item.gate.documents else "timeline"
