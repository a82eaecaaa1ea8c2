"""What an agent says and asks through `the-loop`, always for its own item."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands.reading import LONGEST_TEXT
from the_loop.core.model import refs
from the_loop.core.model.effects import CloseTicket, PostComment, PostReview
from the_loop.core.model.events import Brief, Claim, CloseOwnTicket, Question, Remark, Verb
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import ending
from the_loop.core.rules.merge import holds, own_pulls
from the_loop.core.text import for_agents, for_people
from the_loop.core.text.quoting import one_line
from the_loop.core.text.visible import printable
from the_loop.process import artifacts
from the_loop.process.graph import COMPLETE

CLOSE_PATIENCE = 60  # After the last claim, the agent has this long to close the ticket itself.
MOST_REMARKS = 60  # With no word from a person; a service may allow only 500 writes an hour for all items together.


def too_early(draft: DecisionBuilder, verb: Verb) -> None:
    draft.answer(verb, for_agents.TOO_EARLY.format(standing=draft.item.status.reason), ok=False)


def speak(draft: DecisionBuilder, text: str, by: str = "agent") -> None:
    text = printable(text).strip()
    if draft.item.node == COMPLETE and by == "agent":
        run = draft.item.run
        run.summarised, run.closing_words = True, f"{run.closing_words}\n\n{text}".strip()[:LONGEST_TEXT]
    draft.log("comment.posted", by=by, text=text)
    draft.post(text, of_agent=by == "agent")
    draft.chat(text)


def answer_at(draft: DecisionBuilder, text: str, place: str, thread: str, by: str = "agent") -> None:
    draft.log("comment.posted", by=by, text=printable(text), on=place)
    draft.post(printable(text), place=place, thread=thread, of_agent=by == "agent")


def summarise(draft: DecisionBuilder, text: str, commit: str) -> None:
    """The result of work on a pull request that changes nothing is a review of it."""
    if not draft.item.is_pull or draft.graph.pushes:
        return speak(draft, text)
    text, draft.item.run.spending.spoke = printable(text).strip(), True
    draft.log("comment.posted", by="agent", text=text)
    draft.do(PostReview(draft.item.ref, text, commit))
    draft.chat(text)


def on_remark(draft: DecisionBuilder, remark: Remark) -> None:
    item, by = draft.item, _caller(remark)
    if not may_post(draft, remark, remark.text):
        return None
    linked = own_pulls.named(draft, remark.pull) if remark.pull else None
    place = item.conversation.threads.get(remark.reply_to) if remark.reply_to else linked.pull.ref if linked else None
    if not (remark.reply_to or remark.pull):
        speak(draft, remark.text, by)
    elif place:
        answer_at(draft, remark.text, place, remark.reply_to, by)
    else:
        return draft.answer(
            remark, for_agents.UNKNOWN_THREAD if remark.reply_to else for_agents.which_pull(item), ok=False
        )
    draft.answer(remark, for_agents.POSTED)


def on_question(draft: DecisionBuilder, question: Question) -> None:
    if may_post(draft, question, question.text):
        run, text = draft.item.run, printable(question.text).strip()
        if text != run.question:
            run.question, run.question_version = text, draft.item.next_version()
        draft.log("question.asked")
        holds.note_now(draft, None)
        speak(draft, for_people.QUESTION.format(text=draft.item.run.question))
        sessions.at_rest(draft)
        draft.answer(question, for_agents.ASKED)


def on_brief(draft: DecisionBuilder, brief: Brief) -> None:
    linked = own_pulls.named(draft, brief.pull)
    if linked is None:
        draft.answer(brief, for_agents.which_pull(draft.item), ok=False)
    elif may_post(draft, brief, brief.text):
        linked.briefed, linked.briefing = True, artifacts.opening(printable(brief.text))
        text = for_people.BRIEFING.format(text=printable(brief.text).strip())
        draft.log("comment.posted", by="agent", text=text, on=linked.pull.ref)
        draft.post(text, "briefing", linked.pull.ref, of_agent=True)
        draft.answer(brief, for_agents.POSTED)


def on_post_refused(draft: DecisionBuilder, post: PostComment, reason: str) -> None:
    """A question that nobody can see must not be waited for, nor a briefing counted."""
    run = draft.item.run
    if run.question and run.question in post.text:
        run.question = ""
    if post.tag == "briefing" and (linked := draft.item.linked(post.ref)):
        linked.briefed = False
    draft.tell(for_agents.NOT_POSTED.format(place=refs.short(post.ref), reason=reason, text=one_line(post.text, 200)))


def may_post(draft: DecisionBuilder, verb: Verb, text: str) -> bool:
    spending, rationed = draft.item.run.spending, _caller(verb) == "agent"
    if not 0 < len(printable(text).strip()) <= LONGEST_TEXT or (rationed and spending.remarks >= MOST_REMARKS):
        draft.answer(verb, for_agents.POST_LIMITS.format(size=LONGEST_TEXT, most=MOST_REMARKS), ok=False)
        return False
    spending.remarks += rationed
    return True


def _caller(verb: Verb) -> str:
    """The service begins each request's key with whose token it came with."""
    return "operator" if verb.request.startswith("operator:") else "agent"


def finish(draft: DecisionBuilder, claim: Claim) -> None:
    """The claim at `complete`."""
    item = draft.item
    if item.open_pulls and draft.graph.merges and not item.closing:
        return draft.answer(claim, for_agents.still_open(item), ok=False)
    if not item.run.completed_at:
        if claim.summary.strip() and not item.run.summarised:
            speak(draft, claim.summary)
        item.run.completed_at = draft.now
        draft.log("item.completed", tokens=item.run.spending.total.tokens)
    draft.answer(claim, for_agents.FINISHED if item.closing or item.is_pull else for_agents.FINISHED_NOW_CLOSE)
    if item.run.parent:
        ending.end(draft, ending.Cause("delegate-done", "daemon", trusted=True))
    elif item.is_pull and not item.closing:  # It was forced here, and the daemon never closes a pull request.
        ending.end(draft, ending.Cause("claimed", "daemon", trusted=True))
    elif not item.closing:
        sessions.at_rest(draft)
        draft.set_deadline("close", CLOSE_PATIENCE)


def on_close_ticket(draft: DecisionBuilder, verb: CloseOwnTicket) -> None:
    item = draft.item
    if item.ticket_state.is_closed:
        draft.answer(verb, for_agents.ALREADY_CLOSED)
    elif item.ended or not item.run.completed_at or item.is_pull:
        draft.answer(verb, for_agents.CANNOT_CLOSE, ok=False)
    else:
        close_ticket(draft)
        draft.answer(verb, for_agents.CLOSING)


def close_ticket(draft: DecisionBuilder) -> None:
    item = draft.item
    draft.clear_deadlines("close")
    if item.run.completed_at and not item.closing and not item.is_pull:
        draft.do(CloseTicket(item.ref))
