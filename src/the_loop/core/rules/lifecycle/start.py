"""Starting an item: read the ticket, choose the graph, enter it."""

import hashlib
import re

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder, Responder
from the_loop.core.commands import people, reading
from the_loop.core.commands.grammar import Instruction
from the_loop.core.decision import Facts
from the_loop.core.model import codec, refs
from the_loop.core.model.background import Discussion
from the_loop.core.model.effects import ChatAdopt, ConfirmState, OpenTicket, ReadGraphs, ReadTicket
from the_loop.core.model.events import (
    CommentReceived,
    Delegated,
    EffectFailed,
    Event,
    GraphsRead,
    TicketOpened,
    TicketRead,
)
from the_loop.core.model.item import Backlog, Item, LinkedPull, Run
from the_loop.core.model.values import Ticket
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.background import discussion
from the_loop.core.rules.lifecycle import backlog, ending, states, steering, transitions
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.rules.workspace import checkouts, conventions
from the_loop.core.text import for_people
from the_loop.core.text.quoting import one_line
from the_loop.errors import UsageError
from the_loop.process import catalog
from the_loop.process.state import Selections

VERBS = ("do", "start", "review", "contribute")
PULL_GRAPHS = {"review": "pdlc-review-loop", "contribute": "pdlc-contribute-loop", "delegate": "pdlc-pr-loop"}
LONGEST_TITLE = 80
_REPO_OPTION = re.compile(r"(?:\A|(?<=\s))repo=(\S+)\s*", re.IGNORECASE)
_GRAPH_OPTION = re.compile(r"\Agraph=([\w.-]+)\s*", re.IGNORECASE)


def new_item(event: Event, facts: Facts) -> Item | None:
    """A blank item, if the event is one that starts it."""
    if isinstance(event, Delegated):
        return Item(facts.subject, facts.now)
    if not isinstance(event, CommentReceived) or len(event.text) > reading.LONGEST_TEXT:
        return None
    if not (event.ticket or refs.project_of(facts.subject) in facts.settings.projects()):
        return None
    if people.speaker_of(facts.settings, event).role != "authorised":
        return None
    if reading.edited_late(event, facts.now):
        return None
    meaning = reading.meaning_of(event, reading.text_of(event))
    return Item(facts.subject, facts.now) if isinstance(meaning, Instruction) and meaning.verb in VERBS else None


def begin(draft: DecisionBuilder, order: UserCommand) -> None:
    item, said = draft.item, order.said
    if item.pause and item.pause.kind == "reopened":
        return steering.resume(draft, order)
    if item.run.started_by and not item.ended:
        return draft.refuse(order.origin, "already-running", for_people.already_running(item))
    reset(draft, order.verb, order.argument, order.by, replace(said, ticket=None))
    if order.verb not in PULL_GRAPHS:
        item.run.backlog = Backlog(draft.now, marked=order.origin.kind == "ticket" and order.origin.id != "opening")
    if order.origin.surface == "slack":
        draft.do(ChatAdopt(item.ref, order.origin))
    draft.because("starting")
    if ticket := said.ticket or (None if draft.can.hosted else item.ticket):
        take_up(draft, ticket)
    elif repo := refs.repo_of(item.ref) or _chosen_repository(draft):
        draft.do(ReadTicket(item.ref, said.written.at, repo, said))


def _chosen_repository(draft: DecisionBuilder) -> str:
    """For a ticket that names none: its project's only one, the one after `repo=`, or that of an earlier run."""
    item = draft.item
    choices = draft.settings.repositories_for(refs.project_of(item.ref))
    fits = [item.ticket.repo.name] if item.ticket else choices
    if option := _REPO_OPTION.search(item.run.goal):
        wanted, item.run.goal = option[1].lower(), _REPO_OPTION.sub("", item.run.goal, count=1)
        fits = [name for name in choices if wanted in (name.lower(), refs.path_of(name).lower())]
    if len(fits) == 1:
        return fits[0]
    ways = " or ".join(f"`the-loop {item.run.verb} repo={name}`" for name in choices)
    give_up(draft, for_people.WHICH_REPOSITORY.format(choices=ways) if ways else for_people.NO_REPOSITORY)
    return ""


def reset(draft: DecisionBuilder, verb: str, goal: str, by: str, said: CommentReceived | None = None) -> None:
    """A new run forgets the last one's process, and keeps its work, its open pull requests and its numbering."""
    item = draft.item
    states.start(item, Run(verb, goal, by, graph=item.run.graph, loop=item.run.loop, pulls=item.open_pulls), said)
    sessions.drop_messages(draft)
    sessions.forget_conversation(draft)
    discussion.reset(draft)


def on_ticket_read(draft: DecisionBuilder, read: TicketRead) -> None:
    if draft.item.starting and not draft.item.node:
        take_up(draft, read.ticket, read.discussion)


def take_up(draft: DecisionBuilder, ticket: Ticket, earlier: Discussion | None = None) -> None:
    item = draft.item
    item.ticket = ticket
    if problem := _unfit(item.run.verb, ticket):
        return give_up(draft, problem)
    # The reopening was missed, and a poll would miss the next close too.
    if item.ticket_state.is_closed and draft.can.hosted:
        draft.do(ConfirmState(item.ref))
    else:  # Starting a local ticket again is how it is reopened.
        item.ticket_state.is_closed = False
    checkout, pull = conventions.checkout_of(draft, ticket.repo), ticket.pull
    if pull:
        repo = replace(ticket.repo, base=pull.base or ticket.repo.base)
        if item.run.verb == "review":
            checkout = replace(checkout, repo=repo, source=refs.pull_source(pull.ref), untrusted=pull.fork)
        else:
            checkout = replace(checkout, repo=repo, branch=pull.branch, source=f"refs/heads/{pull.branch}")
        own_branch = "" if item.run.verb == "review" else pull.branch
        # Work from an earlier run may lack what has been pushed since, so it is made to catch up.
        pushed = "" if item.workspace.checkouts else pull.head
        item.run.pulls = [LinkedPull(pull, "self", own_branch, pushed=pushed, head_since=draft.now)]
        if item.workspace.checkouts:
            checkouts.leave_behind_unless_needed(draft, checkout)
    checkouts.set_first(draft, checkout)
    discussion.take(draft, earlier or Discussion())
    # A pull request's base may be anybody's branch, so graphs come from the default one.
    draft.do(ReadGraphs(replace(item.site, checkouts=(replace(checkout, repo=ticket.repo),))))


def _unfit(verb: str, ticket: Ticket) -> str:
    if not ticket.open:
        return for_people.TICKET_CLOSED
    if (verb in PULL_GRAPHS) != (ticket.pull is not None):
        return for_people.NEEDS_AN_ISSUE if ticket.pull else for_people.NEEDS_A_PULL
    if verb == "contribute" and ticket.pull and (ticket.pull.fork or ticket.pull.branch == ticket.repo.base):
        return for_people.CANNOT_CONTRIBUTE
    return ""


def on_graphs_read(draft: DecisionBuilder, read: GraphsRead) -> None:
    item = draft.item
    if item.node or item.ticket is None:
        return draft.because("nothing-new")
    repository = draft.settings.repository(item.ticket.repo.name)
    name = PULL_GRAPHS.get(item.run.verb) or (repository.do_graph if item.run.verb == "do" else repository.start_graph)
    if item.run.verb not in PULL_GRAPHS and (option := _GRAPH_OPTION.match(item.run.goal)):
        name, item.run.goal = option[1], item.run.goal[option.end() :]
    try:
        graph = catalog.load(name, {**read.files, **draft.facts.custom_graphs})
    except UsageError as error:
        return give_up(draft, str(error))
    draft.adopt(graph)
    item.run.graph, item.run.loop = hashlib.sha256(codec.encode(graph)).hexdigest(), graph.name
    if not item.run.selections.harness:
        agent = draft.settings.agent
        item.run.selections = Selections(harness=agent.harness or "claude", model=agent.model, effort=agent.effort)
    draft.log("item.started", loop=graph.name, by=item.run.started_by, title=item.title)
    if said := states.answer_start(item):
        draft.accept(said.origin, "started", for_people.started(item))
    states.enter_graph(item)
    backlog.begin(draft)
    transitions.send_to(draft, draft.on_path(graph.nodes[0].id), "started", by=item.run.started_by)


def give_up(draft: DecisionBuilder, problem: str) -> None:
    """A start that failed says why, and leaves an earlier run's record as it was."""
    if said := states.answer_start(draft.item):
        draft.refuse(said.origin, "cannot-start", for_people.CANNOT_START.format(problem=problem))
    ending.end(draft, ending.START_FAILED)


def from_chat(responder: Responder, order: UserCommand) -> None:
    """`do #7` starts that ticket; `do <task>` opens one, in the repository that it names or the only one."""
    repositories = responder.settings.projects()
    first, rest = [*order.argument.split(maxsplit=1), "", ""][:2]
    ticket = refs.qualified(first, repositories, responder.facts.sites())
    if not ticket and first.startswith("#") and len(repositories) == 1 and (number := refs.bare_number(first)):
        ticket = refs.issue(repositories[0], number)
    if ticket and refs.project_of(ticket) in repositories:
        responder.decision.sent.append((ticket, replace(order.said, text=f"the-loop {order.verb} {rest}")))
        return responder.because("passed-on")
    named = [name for name in repositories if name.lower() == first.lower().rstrip(":,")]
    task, candidates = (rest, named) if named else (order.argument, repositories)
    responder.notice(order.origin)
    if ticket or not task.strip() or order.verb in PULL_GRAPHS or len(candidates) != 1:
        return responder.refuse(order.origin, "cannot-start", for_people.how_to_start_in_chat(order.verb, repositories))
    title = title_of(task)
    said = replace(order.said, text=f"the-loop {order.verb}")
    open_ticket(responder, candidates[0], title, for_people.asked_in_chat(task, order.by, order.origin), said)


def title_of(task: str) -> str:
    return one_line(task.strip().splitlines()[0], LONGEST_TITLE)


def open_ticket(responder: Responder, project: str, title: str, body: str, said: CommentReceived) -> None:
    responder.do(OpenTicket(f"{refs.service_of(project)}:{refs.path_of(project)}", title, body, said))
    responder.because("ticket-opened")


def on_ticket_opened(responder: Responder, opened: TicketOpened) -> None:
    written = replace(opened.said.written, at=responder.now)
    responder.decision.sent.append((opened.ref, replace(opened.said, written=written)))
    responder.because("passed-on")


def on_opening_failed(responder: Responder, failure: EffectFailed) -> None:
    effect = codec.decode_effect(failure.effect)
    responder.log("effect.failed", effect=type(effect).__name__, reason=failure.reason)
    responder.because("effect-failed")
    if isinstance(effect, OpenTicket):
        responder.refuse(effect.said.origin, "cannot-start", for_people.CANNOT_START.format(problem=failure.reason))
