"""An agent's part in a review: its findings, the threads that it resolves and the checks that it has run again."""

from collections.abc import Sequence

from msgspec.structs import replace

from the_loop.core.model.effects import MarkResolved, PostComment, PostReview, RequestRerun
from the_loop.core.model.events import Event, RerunRequested, ThreadResolved
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.text import about_reviews as say
from the_loop.core.text.quoting import one_line
from the_loop.integrations.shared import inputs, pulls
from the_loop.integrations.shared.comments import SPARE_CHARACTERS, Comments
from the_loop.integrations.shared.connection import Connection
from the_loop.integrations.shared.entries import Kind
from the_loop.integrations.shared.service import Gone


async def post_review(to: Connection, comments: Comments, effect: PostReview, attempt: Attempt) -> Sequence[Event]:
    """Where no finding can go on a line, or the forge takes no review, the whole text is a comment."""
    from the_loop.integrations.shared import review_text

    marker, text = await comments.marker(attempt.key, 0), effect.text  # Also that of the comment's first part.
    kinds: Sequence[Kind] = ("review", "comment") if attempt.repeated else ()
    earlier = [one for kind in kinds for one in await pulls.listed(to, effect.ref, kind, complete=False)]
    posted = next((one for one in earlier if inputs.marker_of(one) == marker), None)
    fits = len(text) <= to.can.longest_text - SPARE_CHARACTERS
    if posted and fits:
        return []
    try:
        topic = await to.forge.pull(effect.ref)
        if topic.as_pull.head != effect.commit:
            text += f"\n\nThis is a review of {effect.commit[:7]}, which is no longer the latest commit."
        elif fits:
            body, notes = review_text.divide(text, await to.forge.diffs(effect.ref))
            notes = [replace(note, marker=await comments.marker(marker, number)) for number, note in enumerate(notes)]
            if notes and await to.forge.post_review(topic, body, marker, notes):
                return []
    except Gone:
        raise
    except Refused:
        pass
    return await comments.post(PostComment(effect.ref, text), attempt)


async def resolve(to: Connection, effect: MarkResolved) -> Sequence[Event]:
    if not (thread := await to.forge.thread(effect.ref, effect.thread)):
        raise Refused(say.NO_THREAD.format(service=to.title))
    if not thread.resolved:
        theirs = [one for one in thread.comments if not inputs.is_ours(one, edited=False) and not one.author.bot]
        if unheard := next((one for one in theirs if one.id not in effect.heard), None):
            raise Refused(say.UNHEARD.format(who=one_line(unheard.author.id) or "Someone"))
        if thread.handle in effect.resolved_before:
            raise Refused(say.REOPENED)
        if not inputs.is_ours(thread.comments[-1], edited=False):
            raise Refused(say.UNANSWERED)
        if why := await to.forge.resolve(effect.ref, thread):
            raise Refused(say.CANNOT_RESOLVE.format(service=to.title, why=why))
    return [ThreadResolved(effect.request, thread.handle, thread.comments[0].url)]


async def rerun(to: Connection, effect: RequestRerun, attempt: Attempt) -> Sequence[Event]:
    """Only the very runs that failed, so a repeat finds them replaced."""
    topic = await to.forge.pull(effect.ref)
    if topic.as_pull.head != effect.commit or not topic.open:
        raise Refused("the pull request has moved on")
    failed = {(check.name, check.url) for check in (await to.forge.checks(topic, fresh=True)).failed}
    wanted = [check for check in effect.checks if (check.name, check.url) in failed]
    outcomes = await to.forge.rerun(topic, wanted) if wanted else {}
    replaced = "" if attempt.repeated else "it has been run again already"
    not_its_own = say.NOT_ITS_CHECK.format(service=to.title)
    why = {one: outcomes.get(one, not_its_own) if one in wanted else replaced for one in effect.checks}
    started = tuple(check.name for check in why if not why[check])
    refused = {check.name: reason for check, reason in why.items() if check.name not in started}
    return [RerunRequested(effect.request, effect.ref, effect.commit, started, refused)]
