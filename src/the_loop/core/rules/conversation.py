"""What people say: who may say it, and whether it is a command or feedback for the agent."""

import math
from collections.abc import Callable
from itertools import filterfalse, islice

from the_loop.core.builder import DecisionBuilder, Responder
from the_loop.core.commands import assent, people, reading
from the_loop.core.commands.grammar import Instruction, NearMiss
from the_loop.core.model.effects import ReadReview
from the_loop.core.model.events import (
    CommentReceived,
    Ignored,
    Posted,
    ReviewRead,
)
from the_loop.core.model.values import Origin
from the_loop.core.rules import rooms, strangers
from the_loop.core.rules.agent import permissions, supervision
from the_loop.core.rules.background import discussion, files
from the_loop.core.rules.lifecycle import ending, selection, start, status, steering
from the_loop.core.rules.merge import holds, pulls
from the_loop.core.rules.review import gates, stretches, withdrawals
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import about_background, about_merging, for_agents, for_people
from the_loop.process.graph import ESCALATED

MOST_UNREAD = 10_000
# What follows these verbs is their own argument, and no remark on the work.
_SELF_CONTAINED = (
    *("allow", "deny", "link-pr"),
    *("add-channel", "remove-channel", "add-collaborator", "remove-collaborator"),
)
_REFUSED_WITH_NOTE = ("already-running", "not-paused")

WHILE_OPEN: dict[str, Callable[[DecisionBuilder, UserCommand], None]] = {
    "execute": selection.execute,
    "approve": gates.approve,
    "changes": gates.changes,
    "withdraw": withdrawals.withdraw,
    "pause": steering.pause,
    "resume": steering.resume,
    "stop": ending.stop,
    "allow": permissions.answer,
    "deny": permissions.answer,
    "link-pr": pulls.link,
    "add-channel": rooms.add_channel,
    "remove-channel": rooms.remove_channel,
    "add-collaborator": rooms.change_roster,
    "remove-collaborator": rooms.change_roster,
}
ALWAYS: dict[str, Callable[[DecisionBuilder, UserCommand], None]] = {
    **dict.fromkeys(start.VERBS, start.begin),
    "cleanup": ending.cleanup,
    "status": status.report,
    "help": lambda draft, order: give_help(draft, order.origin),
}


def on_said(draft: DecisionBuilder, said: CommentReceived) -> None:
    item, origin = draft.item, said.origin
    if (
        origin.kind == "ticket"
        and said.written.at < (math.floor(item.ended_at) if item.ended_at else math.inf)
        and item.run.started_by
    ):
        return draft.because("already-running")  # The ticket was labelled before, or during, a run.
    is_earlier = discussion.was_given(draft, said)
    if said.literal and said.gate is not None and not (item.run.question and said.gate == item.run.question_version):
        return draft.refuse(origin, "stale-button", for_people.STALE_ANSWER)
    speaker = people.speaker_of(draft.settings, said, item.conversation.roster)
    too_long = len(said.text) > reading.LONGEST_TEXT
    text = "" if too_long or (speaker.role == "stranger" and not item.gate) else reading.text_of(said)
    meaning = reading.meaning_of(said, text) if speaker.role in ("authorised", "collaborator") else None
    if is_earlier and speaker.role == "authorised" and reading.is_for_us(meaning):
        return draft.refuse(origin, "earlier-discussion", about_background.OVERTAKEN)
    if is_earlier:
        return draft.because("earlier-discussion")
    unheard = _lacks_mention(draft, said)
    if item.gate and (too_long or _could_hold(said, text, speaker, None if unheard else meaning)):
        holds.note_words(draft, said)
    elif not item.gate:
        holds.note_early_words(draft, said)
    elif said.verdict:
        holds.forget_review(draft, said)
    if speaker.role == "stranger":
        return strangers.drop(draft, said)
    if unheard:
        # Our own texts tell people to say `the-loop resume`, so one who does is told what is missing.
        return _refuse_if(reading.is_for_us(meaning), draft, origin, "not-mentioned", for_people.MENTION_ME)
    if too_long:
        return draft.refuse(origin, "too-long", for_people.TOO_LONG.format(limit=reading.LONGEST_TEXT))
    if said.verdict == "dismissed":
        return gates.withdraw(draft, origin.url)
    approves = isinstance(meaning, Instruction) and meaning.verb == "approve"
    if approves and said.verdict and said.inline_texts is None and item.gate and speaker.role == "authorised":
        draft.do(ReadReview(origin.place, said))
        return draft.because("review-held")
    if said.editor and not approves:
        gates.take_back(draft, origin.url)
    if isinstance(meaning, Instruction) and _is_meant(draft, meaning, speaker):
        return _obey(draft, UserCommand(said, speaker.name, meaning.verb, meaning.argument, meaning.anyway), speaker)
    if isinstance(meaning, NearMiss) and origin.surface == "operator":
        return draft.refuse(origin, "unknown-command", for_people.NOT_A_COMMAND.format(suggestion=meaning.suggestion))
    if item.ended:
        return _refuse_if(said.addressed or reading.is_for_us(meaning), draft, origin, "item-ended", for_people.ENDED)
    if text or said.files:
        _pass_on(draft, said, speaker, text or about_background.ONLY_FILES)
    else:
        draft.drop(origin, "nothing-visible")
    if speaker.role == "authorised":
        gates.note_answer(draft, said, speaker.name, "words")
        _hint(draft, said, meaning)
    elif reading.is_for_us(meaning):
        draft.say(origin, for_people.COLLABORATOR_COMMAND)


def on_review_read(draft: DecisionBuilder, read: ReviewRead) -> None:
    """An approving review counts only if its inline comments say nothing more."""
    on_said(draft, read.said)


def _lacks_mention(draft: DecisionBuilder, said: CommentReceived) -> bool:
    room, origin = draft.item.conversation.room, said.origin
    listens = room is None or room.listen != "mentions" or origin.place != room.channel
    return not (listens or said.addressed or origin.thread)


def _could_hold(
    said: CommentReceived, text: str, speaker: people.Speaker, meaning: Instruction | NearMiss | None
) -> bool:
    """Anything but a courtesy, or a command that says all that it means."""
    if said.verdict in ("changes_requested", "dismissed"):
        return said.verdict == "changes_requested"
    if isinstance(meaning, Instruction) and speaker.role == "authorised" and meaning.explicit and not said.editor:
        if meaning.verb in ("approve", "pause"):
            return False
        bare = meaning.verb in ("resume", "status", "help") and assent.is_courtesy(meaning.argument)
        return not (bare or meaning.verb in _SELF_CONTAINED) or _has_other_words(text)
    approves = isinstance(meaning, Instruction) and meaning.verb == "approve"
    return not (approves and speaker.role == "authorised") and (bool(said.files) or not assent.is_courtesy(text))


def _has_other_words(text: str) -> bool:
    """Besides the line of its command."""
    lines = (line for line in text.splitlines() if line.strip() and not line.lstrip().startswith(">"))
    return len(list(islice(filterfalse(assent.is_courtesy, lines), 2))) > 1


def _is_meant(draft: DecisionBuilder, instruction: Instruction, speaker: people.Speaker) -> bool:
    """Words that only might be a command are one where they fit."""
    if instruction.explicit:
        return True
    if instruction.verb in start.VERBS:
        return speaker.role == "authorised" and (draft.item.ended is not None or not draft.item.run.started_by)
    if instruction.verb == "execute":
        return speaker.role == "authorised" and draft.item.run.selecting is not None
    escalated = draft.item.node == ESCALATED
    return speaker.role == "authorised" and not draft.item.ended and (draft.item.gate is not None or escalated)


def _obey(draft: DecisionBuilder, order: UserCommand, speaker: people.Speaker) -> None:
    item, said, origin = draft.item, order.said, order.origin
    if speaker.role != "authorised":
        if said.verdict == "changes_requested" and not item.ended:
            return _pass_on(
                draft, said, speaker, for_agents.CHANGES.format(note=order.argument or for_agents.SEE_COMMENTS)
            )
        return draft.refuse(origin, "collaborator-command", for_people.COLLABORATOR_COMMAND)
    if origin.on_service:
        comment = f"{origin.kind}:{origin.id}"
        if comment in item.conversation.commands_run or reading.edited_late(said, draft.now):
            return _not_run(draft, order, speaker)
        item.conversation.commands_run = [*item.conversation.commands_run[-49:], comment]
    elif said.editor:  # Chat tells of an edit only to a message that has already run as an approval.
        return _not_run(draft, order, speaker)
    draft.notice(origin)
    draft.log("command.received", command=order.verb, by=order.by, channel=origin.surface, url=origin.url)
    if order.verb in ALWAYS:
        ALWAYS[order.verb](draft, order)
    elif item.ended:
        draft.refuse(origin, "item-ended", for_people.ENDED)
    else:
        supervision.on_person_heard(draft)
        WHILE_OPEN[order.verb](draft, order)
    reason, text = draft.decision.reason, reading.text_of(said)
    refused = reason in _REFUSED_WITH_NOTE and order.argument.strip()
    if (refused or (order.verb in ("status", "help") and _has_other_words(text))) and not item.ended:
        _pass_on(draft, said, speaker, text)  # The command had no use for these words, and they still count.
        draft.because(reason)
    elif not item.ended and (reason == "starting" or draft.decision.messages):
        files.fetch_for(draft, said, text)


def _not_run(draft: DecisionBuilder, order: UserCommand, speaker: people.Speaker) -> None:
    """An edit that runs nothing may still say something new."""
    item = draft.item
    counted = any(
        vote.url == order.origin.url for vote in (*item.run.approvals, *(item.gate.votes if item.gate else ()))
    )
    if order.verb == "changes" and not item.ended:
        _pass_on(draft, order.said, speaker, reading.text_of(order.said))
    else:
        _refuse_if(
            order.verb != "approve" or not counted, draft, order.origin, "edited-command", for_people.EDIT_RUNS_NOTHING
        )


def _pass_on(draft: DecisionBuilder, said: CommentReceived, speaker: people.Speaker, text: str) -> None:
    item, origin = draft.item, said.origin
    if draft.session.queued - draft.session.read >= MOST_UNREAD:
        return draft.refuse(origin, "too-many-unread", for_people.TOO_MANY_UNREAD.format(limit=MOST_UNREAD))
    if speaker.role == "bot":
        item.run.spending.bot_turns += item.run.spending.spoke
        item.run.spending.spoke = False
    else:
        supervision.on_person_heard(draft)
        item.run.question = item.run.question if said.aside else ""
    sender = speaker.name if speaker.role == "authorised" else f"{speaker.name}, a {speaker.role}"
    number = draft.tell(for_agents.feedback(said, text, item.ref), sender, origin.url)
    if origin.kind == "inline" or (origin.on_service and origin.thread):
        item.conversation.threads[origin.thread or origin.id] = origin.place
        item.conversation.heard[origin.id] = number
    draft.log("message.queued", message=number, by=speaker.name, channel=origin.surface, url=origin.url)
    if said.aside and item.run.question:
        draft.tell(for_agents.STILL_ASKED)
    files.fetch_for(draft, said, text, is_bot=speaker.role == "bot")
    draft.because("for-the-agent")
    if origin.surface == "operator":
        draft.accept(origin, "for-the-agent", for_people.message_queued(number, item))


def _hint(draft: DecisionBuilder, said: CommentReceived, meaning: Instruction | NearMiss | None) -> None:
    gate, origin = draft.item.gate, said.origin
    if isinstance(meaning, NearMiss) and meaning.kind == "command":
        if done := {"approve": "approved", "allow": "allowed"}.get(meaning.suggestion):
            draft.say(origin, about_merging.NOT_AN_APPROVAL.format(verb=meaning.suggestion, done=done))
        else:
            draft.say(origin, for_people.UNKNOWN_COMMAND.format(suggestion=meaning.suggestion or "help"))
    elif said.editor:
        return
    elif draft.item.agent.prompts and draft.session.queued == draft.session.sent + 1 and origin.surface != "operator":
        draft.say(origin, for_people.PERMISSION_HINT)  # For the first message that has to wait.
    elif isinstance(meaning, NearMiss) and gate and not gate.approved:
        draft.say(origin, for_people.APPROVAL_HINT)
    elif isinstance(meaning, Instruction) and meaning.verb == "approve" and draft.session.state != "idle":
        draft.say(origin, for_people.NO_GATE.format(standing=draft.item.status.reason))


def on_posted(draft: DecisionBuilder, posted: Posted) -> None:
    """An answer counts only if it is no older than its request."""
    gates.on_posted(draft, posted)
    permissions.on_posted(draft, posted)
    stretches.on_posted(draft, posted)


def on_ignored(draft: DecisionBuilder, ignored: Ignored) -> None:
    draft.because(ignored.reason)
    if ignored.reason == "deleted-comment":
        gates.take_back(draft, ignored.origin.url)


def _refuse_if(addressed: bool, responder: Responder, origin: Origin, reason: str, text: str) -> None:
    if addressed:
        responder.refuse(origin, reason, text)
    else:
        responder.drop(origin, reason)


def give_help(responder: Responder, origin: Origin) -> None:
    responder.say(origin, for_people.HELP)
    responder.accept(origin, "answered", for_people.HELP)
