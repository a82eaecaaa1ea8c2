"""What an agent says and asks through `the-loop`, always for its own item."""

from the_loop.core import briefs, refs, words
from the_loop.core.effects import CloseTicket
from the_loop.core.events import Brief, Claim, CloseOwnTicket, Question, Remark, ShowTicket, Verb
from the_loop.core.item import LinkedPull
from the_loop.core.reading import LONGEST_TEXT
from the_loop.core.rules import agent, ending
from the_loop.core.turn import Turn
from the_loop.core.visible import printable
from the_loop.process.graph import COMPLETE

CLOSE_PATIENCE = 60  # After the last claim, the agent has this long to close the ticket itself.
MOST_REMARKS = 60  # With no word from a person; GitHub allows about 500 writes an hour for all items together.


def too_early(turn: Turn, verb: Verb) -> None:
    turn.answer(verb, briefs.TOO_EARLY.format(standing=turn.item.standing.reason), ok=False)


def speak(turn: Turn, text: str, by: str = "agent") -> None:
    text = printable(text).strip()
    if turn.item.node == COMPLETE and by == "agent":
        turn.item.summarised = True
    turn.log("comment.posted", by=by, text=text)
    turn.post(text)
    turn.chat(text)


def on_remark(turn: Turn, remark: Remark) -> None:
    item, by = turn.item, _caller(remark)
    if not _may_post(turn, remark, remark.text):
        return None
    linked = _named_pull(turn, remark.pull) if remark.pull else None
    place = item.threads.get(remark.reply_to) if remark.reply_to else linked.pull.ref if linked else None
    if not (remark.reply_to or remark.pull):
        speak(turn, remark.text, by)
    elif place:
        turn.log("comment.posted", by=by, text=printable(remark.text), on=place)
        turn.post(printable(remark.text), place=place, thread=remark.reply_to)
    else:
        return turn.answer(remark, briefs.UNKNOWN_THREAD if remark.reply_to else briefs.which_pull(item), ok=False)
    turn.answer(remark, briefs.POSTED)


def on_question(turn: Turn, question: Question) -> None:
    if _may_post(turn, question, question.text):
        turn.item.question = printable(question.text).strip()
        turn.log("question.asked")
        speak(turn, words.QUESTION.format(text=turn.item.question))
        agent.at_rest(turn)
        turn.answer(question, briefs.ASKED)


def on_brief(turn: Turn, brief: Brief) -> None:
    linked = _named_pull(turn, brief.pull)
    if linked is None:
        turn.answer(brief, briefs.which_pull(turn.item), ok=False)
    elif _may_post(turn, brief, brief.text):
        linked.briefed = True
        text = words.BRIEFING.format(text=printable(brief.text).strip())
        turn.log("comment.posted", by="agent", text=text, on=linked.pull.ref)
        turn.post(text, "briefing", linked.pull.ref)
        turn.answer(brief, briefs.POSTED)


def _may_post(turn: Turn, verb: Verb, text: str) -> bool:
    spending, rationed = turn.item.spending, _caller(verb) == "agent"
    if not 0 < len(printable(text).strip()) <= LONGEST_TEXT or (rationed and spending.remarks >= MOST_REMARKS):
        turn.answer(verb, briefs.POST_LIMITS.format(size=LONGEST_TEXT, most=MOST_REMARKS), ok=False)
        return False
    spending.remarks += rationed
    return True


def _caller(verb: Verb) -> str:
    """The service begins each request's key with whose token it came with."""
    return "operator" if verb.request.startswith("operator:") else "agent"


def _named_pull(turn: Turn, typed: str) -> LinkedPull | None:
    pulls, ref, number = turn.item.pulls, refs.qualified(typed), refs.bare_number(typed)
    named = [
        linked
        for linked in (pulls if typed else turn.item.open_pulls)
        if not typed
        or linked.pull.ref.lower() in (typed.lower(), (ref or "").lower())
        or refs.number_of(linked.pull.ref) == number
    ]
    return named[0] if len(named) == 1 else None


def on_show_ticket(turn: Turn, show: ShowTicket) -> None:
    turn.answer(show, briefs.ticket_with_pulls(turn.item))


def finish(turn: Turn, claim: Claim) -> None:
    """The claim at `complete`."""
    item = turn.item
    if item.open_pulls and turn.graph.merges and not item.closing:
        return turn.answer(claim, briefs.still_open(item), ok=False)
    if not item.completed_at:
        if claim.summary.strip() and not item.summarised:
            speak(turn, claim.summary)
        item.completed_at = turn.now
        turn.log("item.completed", tokens=item.spending.total.tokens)
    turn.answer(claim, briefs.FINISHED if item.closing or item.is_pull else briefs.FINISHED_NOW_CLOSE)
    if item.parent:
        ending.end(turn, ending.Cause("delegate-done", "daemon", trusted=True))
    elif item.is_pull and not item.closing:  # It was forced here, and the daemon never closes a pull request.
        ending.end(turn, ending.Cause("claimed", "daemon", trusted=True))
    elif not item.closing:
        agent.at_rest(turn)
        turn.set_deadline("close", CLOSE_PATIENCE)


def on_close_ticket(turn: Turn, verb: CloseOwnTicket) -> None:
    item = turn.item
    if item.is_closed:
        turn.answer(verb, briefs.ALREADY_CLOSED)
    elif item.ended or not item.completed_at or item.is_pull:
        turn.answer(verb, briefs.CANNOT_CLOSE, ok=False)
    else:
        close_ticket(turn)
        turn.answer(verb, briefs.CLOSING)


def close_ticket(turn: Turn) -> None:
    item = turn.item
    turn.clear_deadlines("close")
    if item.completed_at and not item.closing and not item.is_pull:
        turn.do(CloseTicket(item.ref))
