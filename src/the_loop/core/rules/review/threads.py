"""An agent resolves a thread that it has answered. That only tidies the page: it lifts no hold and no objection."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.effects import MarkResolved
from the_loop.core.model.events import ResolveThread, ThreadResolved, Verb
from the_loop.core.rules.agent import verbs
from the_loop.core.rules.merge import own_pulls
from the_loop.core.text import about_reviews, for_agents


def on_resolve_asked(draft: DecisionBuilder, verb: ResolveThread) -> None:
    talk = draft.item.conversation
    if not (place := talk.threads.get(verb.thread)):
        return draft.answer(verb, for_agents.UNKNOWN_THREAD, ok=False)
    if not (linked := own_pulls.worked_on(draft, verb, place)):
        return None
    # Where a forge wants every thread resolved, an open one may be all that holds the merge.
    if own_pulls.is_approved(draft, linked):
        return draft.answer(verb, about_reviews.RESOLVE_AFTER_APPROVAL.format(thread=verb.thread), ok=False)
    if verb.text.strip():
        if not verbs.may_post(draft, verb, verb.text):
            return None
        verbs.answer_at(draft, verb.text, place, verb.thread)
    unread = {id for id, message in talk.heard.items() if message > draft.session.read}
    heard = {*talk.threads, *talk.heard} - unread
    draft.do(MarkResolved(place, verb.request, verb.thread, tuple(sorted(heard)), tuple(talk.resolved)))


def on_resolved(draft: DecisionBuilder, done: ThreadResolved) -> None:
    talk = draft.item.conversation
    if done.handle not in talk.resolved:
        talk.resolved.append(done.handle)
        draft.log("thread.resolved", url=done.url)
    draft.answer(Verb(done.request), about_reviews.RESOLVED)
