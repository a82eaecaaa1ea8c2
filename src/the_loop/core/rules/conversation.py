"""What people say: who may say it, and whether it is a command or feedback for the agent."""

from collections.abc import Callable

from msgspec.structs import replace

from the_loop.core import briefs, people, reading, words
from the_loop.core.events import EffectFailed, Event, Ignored, Posted, Said, TicketEdited, TicketOpened, Verb
from the_loop.core.grammar import Instruction, NearMiss
from the_loop.core.rules import ending, gates, permissions, pulls, rooms, selection, start, status, steering
from the_loop.core.rules.order import Order, heard_from_person
from the_loop.core.turn import Reply, Turn
from the_loop.core.values import Origin
from the_loop.process.graph import ESCALATED

MOST_UNREAD = 10_000

WHILE_OPEN: dict[str, Callable[[Turn, Order], None]] = {
    "execute": selection.execute,
    "approve": gates.approve,
    "changes": gates.changes,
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
ALWAYS: dict[str, Callable[[Turn, Order], None]] = {
    **dict.fromkeys(start.VERBS, start.begin),
    "cleanup": ending.cleanup,
    "status": status.report,
    "help": lambda turn, order: _help(turn, order.origin),
}


def on_said(turn: Turn, said: Said) -> None:
    item, origin = turn.item, said.origin
    speaker = people.speaker_of(turn.settings, said, item.roster)
    if speaker.role == "stranger":
        return _drop_stranger(turn, said)
    room = item.room
    if room and room.listen == "mentions" and origin.place == room.channel and not (said.addressed or origin.thread):
        # Our own texts tell people to say `the-loop resume`, so one who does is told what is missing.
        typed = said.text.lstrip("`").lower().startswith("the-loop ") and speaker.role == "authorised"
        return _refuse_if(typed, turn, origin, "not-mentioned", words.MENTION_ME)
    if len(said.text) > reading.LONGEST_TEXT:
        return turn.refuse(origin, "too-long", words.TOO_LONG.format(limit=reading.LONGEST_TEXT))
    if said.verdict == "dismissed":
        return gates.withdraw(turn, origin.url)
    text = reading.text_of(said)
    meaning = None if speaker.role == "bot" else reading.meaning_of(said, text)
    if said.editor and not (isinstance(meaning, Instruction) and meaning.verb == "approve"):
        gates.take_back(turn, origin.url)
    if isinstance(meaning, Instruction) and _is_meant(turn, meaning, speaker):
        return _obey(turn, Order(said, speaker.name, meaning.verb, meaning.argument), speaker)
    if isinstance(meaning, NearMiss) and origin.surface == "operator":
        return turn.refuse(origin, "unknown-command", words.UNCLEAR_COMMAND.format(verb=meaning.suggestion))
    if item.ended:
        return _refuse_if(said.addressed, turn, origin, "item-ended", words.ENDED)
    if not text:
        return turn.drop(origin, "nothing-visible")
    _pass_on(turn, said, speaker, text)
    if speaker.role == "authorised" and not said.editor:
        _hint(turn, origin, meaning)


def _is_meant(turn: Turn, instruction: Instruction, speaker: people.Speaker) -> bool:
    """Words that only might be a command are one where they fit."""
    if instruction.explicit:
        return True
    if instruction.verb in start.VERBS:
        return speaker.role == "authorised" and (turn.item.ended is not None or not turn.item.started_by)
    if instruction.verb == "execute":
        return speaker.role == "authorised" and turn.item.selecting is not None
    escalated = turn.item.node == ESCALATED
    return speaker.role == "authorised" and not turn.item.ended and (turn.item.gate is not None or escalated)


def _obey(turn: Turn, order: Order, speaker: people.Speaker) -> None:
    item, said, origin = turn.item, order.said, order.origin
    if speaker.role != "authorised":
        return turn.refuse(origin, "collaborator-command", words.COLLABORATOR_COMMAND)
    if origin.surface == "github":
        comment = f"{origin.kind}:{origin.id}"
        if comment in item.commands_run or reading.edited_late(said, turn.now):
            return _not_run(turn, order, speaker)
        item.commands_run = [*item.commands_run[-49:], comment]
    elif said.editor:  # Chat tells of an edit only to a message that has already run as an approval.
        return _not_run(turn, order, speaker)
    turn.notice(origin)
    turn.log("command.received", command=order.verb, by=order.by, channel=origin.surface, url=origin.url)
    if order.verb in ALWAYS:
        ALWAYS[order.verb](turn, order)
    elif item.ended:
        turn.refuse(origin, "item-ended", words.ENDED)
    else:
        heard_from_person(turn)
        WHILE_OPEN[order.verb](turn, order)


def _not_run(turn: Turn, order: Order, speaker: people.Speaker) -> None:
    """An edit that runs nothing may still say something new."""
    if order.verb == "changes" and not turn.item.ended:
        _pass_on(turn, order.said, speaker, reading.text_of(order.said))
    else:
        _refuse_if(order.verb != "approve", turn, order.origin, "edited-command", words.EDIT_RUNS_NOTHING)


def _pass_on(turn: Turn, said: Said, speaker: people.Speaker, text: str) -> None:
    item, origin = turn.item, said.origin
    if turn.session.queued - turn.session.read >= MOST_UNREAD:
        return turn.refuse(origin, "too-many-unread", words.TOO_MANY_UNREAD.format(limit=MOST_UNREAD))
    if speaker.role == "bot":
        item.spending.bot_turns += item.spending.spoke
        item.spending.spoke = False
    else:
        heard_from_person(turn)
        item.question = ""
    if origin.kind == "inline":
        item.threads[origin.thread or origin.id] = origin.place
    sender = speaker.name if speaker.role == "authorised" else f"{speaker.name}, a {speaker.role}"
    number = turn.tell(briefs.feedback(said, text, item.ref), sender, origin.url)
    turn.log("message.queued", message=number, by=speaker.name, channel=origin.surface, url=origin.url)
    turn.because("for-the-agent")
    if origin.surface == "operator":
        turn.accept(origin, "for-the-agent", words.message_queued(number, item))


def _hint(turn: Turn, origin: Origin, meaning: Instruction | NearMiss | None) -> None:
    gate = turn.item.gate
    if isinstance(meaning, NearMiss) and meaning.kind == "command":
        turn.say(origin, words.UNKNOWN_COMMAND.format(suggestion=meaning.suggestion or "help"))
    elif turn.item.prompts and turn.session.queued == turn.session.sent + 1 and origin.surface != "operator":
        turn.say(origin, words.PERMISSION_HINT)  # For the first message that has to wait.
    elif isinstance(meaning, NearMiss) and gate and not gate.hinted and not turn.item.landing:
        gate.hinted = True
        turn.say(origin, words.APPROVAL_HINT)
    elif isinstance(meaning, Instruction) and meaning.verb == "approve" and turn.session.state != "idle":
        turn.say(origin, words.NO_GATE.format(standing=turn.item.standing.reason))


def on_ticket_edited(turn: Turn, edit: TicketEdited) -> None:
    """The ticket is an instruction only as an authorised person left it."""
    ticket, editor = turn.item.ticket, people.identify(turn.settings, edit.editor)
    if ticket is None or (edit.title, edit.body) == (ticket.title, ticket.body):
        return turn.because("nothing-new")
    if editor.role != "authorised":
        return turn.drop(Origin("github", url=ticket.url), "edited-by-outsider", by=editor.name)
    turn.item.ticket = replace(ticket, title=edit.title, body=edit.body)
    turn.log("ticket.edited", by=editor.name)
    if turn.session.launch:
        turn.tell(briefs.TICKET_EDITED.format(ticket=briefs.ticket(turn.item)), editor.name, ticket.url)


def on_posted(turn: Turn, posted: Posted) -> None:
    """An answer counts only if it is no older than its request."""
    gates.on_posted(turn, posted)
    permissions.on_posted(turn, posted)


def on_ignored(turn: Turn, ignored: Ignored) -> None:
    turn.because(ignored.reason)
    if ignored.reason == "deleted-comment":
        gates.take_back(turn, ignored.origin.url)


def without_item(reply: Reply, event: Event) -> None:
    """Only a start makes an item. Anything else is answered, if it was meant for us, and let go."""
    if isinstance(event, Said):
        _said_without_item(reply, event)
    elif isinstance(event, Ignored):
        reply.because(event.reason)
    elif isinstance(event, TicketOpened):
        start.on_ticket_opened(reply, event)
    elif isinstance(event, EffectFailed):
        start.on_opening_failed(reply, event)
    else:
        _turn_away(reply, event, "no-item", words.NO_ITEM)


def after_the_end(turn: Turn, event: Event) -> None:
    _turn_away(turn, event, "item-ended", words.ENDED)


def _turn_away(reply: Reply, event: Event, reason: str, text: str) -> None:
    if isinstance(event, Verb):
        reply.answer(event, text, ok=False)
    elif origin := getattr(getattr(event, "said", event), "origin", None):  # A result carries who asked for it.
        reply.refuse(origin, reason, text)
    reply.because(reason)


def _said_without_item(reply: Reply, said: Said) -> None:
    origin, speaker = said.origin, people.speaker_of(reply.settings, said)
    if speaker.role != "authorised":
        return _drop_stranger(reply, said)
    meaning = reading.meaning_of(said, reading.text_of(said)) if len(said.text) <= reading.LONGEST_TEXT else None
    verb = meaning.verb if isinstance(meaning, Instruction) else ""
    if said.editor or said.verdict:
        reply.because("no-item")
    elif verb == "help":
        reply.notice(origin)
        _help(reply, origin)
    elif isinstance(meaning, Instruction) and verb in start.VERBS and origin.surface == "slack":
        start.from_chat(reply, Order(said, speaker.name, verb, meaning.argument))
    elif isinstance(meaning, NearMiss) and meaning.kind == "command":
        reply.refuse(origin, "unknown-command", words.NOT_A_COMMAND.format(suggestion=meaning.suggestion or "help"))
    elif said.addressed or said.literal or (isinstance(meaning, Instruction) and meaning.explicit):
        reply.refuse(origin, "no-item", words.NO_ITEM_IN_CHAT if origin.surface == "slack" else words.NO_ITEM)
    else:
        reply.because("no-item")


def _drop_stranger(reply: Reply, said: Said) -> None:
    edited = said.editor is not None and said.editor.id.lower() != said.actor.id.lower()
    reason = "edited-by-outsider" if edited else "unlisted-bot" if said.actor.bot else "not-authorised"
    by = said.editor.id if said.editor else said.actor.id
    if said.addressed and not said.actor.bot and said.origin.surface == "slack":
        reply.refuse(said.origin, reason, words.NOT_AUTHORISED.format(member=by), by=by)
    elif reply.decision.item:
        reply.drop(said.origin, reason, by=by)
    else:
        reply.because(reason)


def _refuse_if(addressed: bool, reply: Reply, origin: Origin, reason: str, text: str) -> None:
    if addressed:
        reply.refuse(origin, reason, text)
    else:
        reply.drop(origin, reason)


def _help(reply: Reply, origin: Origin) -> None:
    reply.say(origin, words.HELP)
    reply.accept(origin, "answered", words.HELP)
