"""Starting an item: read the ticket, choose the graph, enter it."""

import hashlib
import re

from msgspec.structs import replace

from the_loop.core import codec, people, reading, refs, words
from the_loop.core.decision import Facts
from the_loop.core.effects import ChatAdopt, ConfirmState, OpenTicket, ReadGraphs, ReadTicket
from the_loop.core.events import Delegated, EffectFailed, Event, GraphsRead, Said, TicketOpened, TicketRead
from the_loop.core.grammar import Instruction
from the_loop.core.item import Item, LinkedPull, Spending
from the_loop.core.rules import ending, steering, walk
from the_loop.core.rules.order import Order
from the_loop.core.turn import Reply, Turn
from the_loop.core.values import Checkout, Ticket
from the_loop.errors import UsageError
from the_loop.process import catalog
from the_loop.process.state import Selections

VERBS = ("do", "start", "review", "contribute")
PULL_GRAPHS = {"review": "pdlc-review-loop", "contribute": "pdlc-contribute-loop", "delegate": "pdlc-pr-loop"}
LONGEST_TITLE = 80
_GRAPH_OPTION = re.compile(r"\Agraph=([\w.-]+)\s*", re.IGNORECASE)


def new_item(event: Event, facts: Facts) -> Item | None:
    """A blank item, if the event is one that starts it."""
    if isinstance(event, Delegated):
        return Item(facts.subject, facts.now)
    if not isinstance(event, Said) or len(event.text) > reading.LONGEST_TEXT:
        return None
    if not (event.ticket or refs.repo_of(facts.subject) in facts.settings.github_repositories()):
        return None
    if people.speaker_of(facts.settings, event).role != "authorised":
        return None
    if reading.edited_late(event, facts.now):
        return None
    meaning = reading.meaning_of(event, reading.text_of(event))
    return Item(facts.subject, facts.now) if isinstance(meaning, Instruction) and meaning.verb in VERBS else None


def begin(turn: Turn, order: Order) -> None:
    item, said = turn.item, order.said
    if item.paused == words.REOPENED:
        return steering.resume(turn, order)
    if item.started_by and not item.ended:
        return turn.refuse(order.origin, "already-running", words.already_running(item))
    reset(turn, order.verb, order.argument, order.by)
    item.starting = replace(said, ticket=None)
    if order.origin.surface == "slack":
        turn.do(ChatAdopt(item.ref, order.origin))
    turn.because("starting")
    if ticket := said.ticket or (item.ticket if turn.local else None):
        take_up(turn, ticket)
    else:
        turn.do(ReadTicket(item.ref, said.written.at))


def reset(turn: Turn, verb: str, goal: str, by: str) -> None:
    """A new run forgets the last one's process, and keeps its work, its open pull requests and its numbering."""
    item = turn.item
    item.before = replace(item, before=None) if item.ended else None
    item.take_run_from(Item(item.ref, turn.now, verb, goal, by, pulls=item.open_pulls))
    item.spending = Spending(agent=item.spending.agent)
    if turn.session.has_mail:
        turn.session.dropped.append((turn.session.read + 1, turn.session.queued))
    turn.session.sent = turn.session.read = turn.session.queued
    if turn.session.launch:
        turn.session.launch = replace(turn.session.launch, conversation="")


def on_ticket_read(turn: Turn, read: TicketRead) -> None:
    if turn.item.starting and not turn.item.node:
        take_up(turn, read.ticket)


def take_up(turn: Turn, ticket: Ticket) -> None:
    item = turn.item
    item.ticket = ticket
    if problem := _unfit(item.verb, ticket):
        return give_up(turn, problem)
    if item.is_closed and not turn.local:  # The reopening was missed, and a poll would miss the next close too.
        turn.do(ConfirmState(item.ref))
    branch, pull = walk.branch_in(item.ref, ticket.repo.name), ticket.pull
    checkout = Checkout(ticket.repo, branch)
    if pull:
        repo = replace(ticket.repo, base=pull.base or ticket.repo.base)
        if item.verb == "review":
            checkout = Checkout(repo, branch, f"refs/pull/{refs.number_of(pull.ref)}/head", untrusted=pull.fork)
        else:
            checkout = Checkout(repo, pull.branch, f"refs/heads/{pull.branch}")
        own_branch = "" if item.verb == "review" else pull.branch
        # Work from an earlier run may lack what has been pushed since, so it is made to catch up.
        pushed = "" if item.checkouts else pull.head
        item.pulls = [LinkedPull(pull, "self", own_branch, pushed=pushed, head_since=turn.now)]
        if item.checkouts:
            _leave_behind_unless_needed(item, checkout)
    item.checkouts = (checkout, *item.checkouts[1:])
    # A pull request's base may be anybody's branch, so graphs come from the default one.
    turn.do(ReadGraphs(replace(item.site, checkouts=(replace(checkout, repo=ticket.repo),))))


def _leave_behind_unless_needed(item: Item, checkout: Checkout) -> None:
    """Only a contribution goes on from an earlier one's work. Any other run starts at the pull request's head."""
    unpushed = item.workspace != "none" or any(saved.unpushed for saved in item.saved)
    goes_on = item.verb != "review" and item.checkouts[0].branch == checkout.branch and unpushed
    item.starts_afresh = item.starts_afresh or not goes_on
    if item.starts_afresh and item.workspace != "none" and "remove" not in item.teardown:
        item.teardown = [*(step for step in item.teardown if step != "sweep"), "remove"]


def _unfit(verb: str, ticket: Ticket) -> str:
    if not ticket.open:
        return words.TICKET_CLOSED
    if (verb in PULL_GRAPHS) != (ticket.pull is not None):
        return words.NEEDS_AN_ISSUE if ticket.pull else words.NEEDS_A_PULL
    if verb == "contribute" and ticket.pull and (ticket.pull.fork or ticket.pull.branch == ticket.repo.base):
        return words.CANNOT_CONTRIBUTE
    return ""


def on_graphs_read(turn: Turn, read: GraphsRead) -> None:
    item = turn.item
    if item.node or item.ticket is None:
        return turn.because("nothing-new")
    repository = turn.settings.repository(item.ticket.repo.name)
    name = PULL_GRAPHS.get(item.verb) or (repository.do_graph if item.verb == "do" else repository.start_graph)
    if item.verb not in PULL_GRAPHS and (option := _GRAPH_OPTION.match(item.goal)):
        name, item.goal = option[1], item.goal[option.end() :]
    try:
        graph = catalog.load(name, {**read.files, **turn.facts.custom_graphs})
    except UsageError as error:
        return give_up(turn, str(error))
    turn.adopt(graph)
    item.graph, item.loop, item.before = hashlib.sha256(codec.encode(graph)).hexdigest(), graph.name, None
    if not item.selections.harness:
        agent = turn.settings.agent
        item.selections = Selections(harness=agent.harness or "claude", model=agent.model, effort=agent.effort)
    turn.log("item.started", loop=graph.name, by=item.started_by, title=item.title)
    if item.starting:
        turn.accept(item.starting.origin, "started", words.started(item))
        item.starting = None
    walk.send_to(turn, turn.on_path(graph.nodes[0].id), "started", by=item.started_by)


def give_up(turn: Turn, problem: str) -> None:
    """A start that failed says why, and leaves an earlier run's record as it was."""
    item = turn.item
    if item.starting:
        turn.refuse(item.starting.origin, "cannot-start", words.CANNOT_START.format(problem=problem))
    ending.abort_start(turn)


def from_chat(reply: Reply, order: Order) -> None:
    """`do #7` starts that ticket; `do <task>` opens one, in the repository that it names or the only one."""
    repositories = reply.settings.github_repositories()
    first, rest = [*order.argument.split(maxsplit=1), "", ""][:2]
    ticket = refs.qualified(first, repositories)
    if not ticket and first.startswith("#") and len(repositories) == 1 and (number := refs.bare_number(first)):
        ticket = refs.github(repositories[0], number)
    if ticket and refs.repo_of(ticket) in repositories:
        reply.decision.sent.append((ticket, replace(order.said, text=f"the-loop {order.verb} {rest}")))
        return reply.because("passed-on")
    named = [name for name in repositories if name.lower() == first.lower().rstrip(":,")]
    task, candidates = (rest, named) if named else (order.argument, repositories)
    reply.notice(order.origin)
    if ticket or not task.strip() or order.verb in PULL_GRAPHS or len(candidates) != 1:
        return reply.refuse(order.origin, "cannot-start", words.how_to_start_in_chat(order.verb, repositories))
    line = task.strip().splitlines()[0]
    title = line if len(line) <= LONGEST_TITLE else line[: LONGEST_TITLE - 1].rstrip() + "…"
    said = replace(order.said, text=f"the-loop {order.verb}")
    reply.do(OpenTicket(f"github:{candidates[0]}", title, words.asked_in_chat(task, order.by, order.origin), said))
    reply.because("ticket-opened")


def on_ticket_opened(reply: Reply, opened: TicketOpened) -> None:
    written = replace(opened.said.written, at=reply.now)
    reply.decision.sent.append((opened.ref, replace(opened.said, written=written)))
    reply.because("passed-on")


def on_opening_failed(reply: Reply, failure: EffectFailed) -> None:
    effect = codec.decode_effect(failure.effect)
    reply.log("effect.failed", effect=type(effect).__name__, reason=failure.reason)
    reply.because("effect-failed")
    if isinstance(effect, OpenTicket):
        reply.refuse(effect.said.origin, "cannot-start", words.CANNOT_START.format(problem=failure.reason))
