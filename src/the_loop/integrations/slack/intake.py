"""Messages, presses and forms as inputs."""

import re
import time
import zlib
from typing import Any

import msgspec
from msgspec.structs import replace

from the_loop.core.model.events import CommentReceived, Ignored, Input, Ticked
from the_loop.core.model.item import Item
from the_loop.core.model.ports import Inbox
from the_loop.core.model.values import Actor, Moment, Origin
from the_loop.integrations.slack.api import Identity
from the_loop.integrations.slack.blocks import NOTE, initial_choices
from the_loop.integrations.slack.names import Names
from the_loop.integrations.slack.readable import attached, mentions, readable
from the_loop.integrations.slack.threads import Notes, Threads, encoded
from the_loop.integrations.slack.wire import Action, Choice, Deletion, Message, Press, Pressed, Submission
from the_loop.store.lenient import decoded

_TALK = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}
_SIGNED = re.compile(r"sent\s+using\b", re.IGNORECASE)
# An edit may add a forgotten mention. Past this age it could revive a command whose key is no longer kept.
EDIT_SECONDS = 3600


class Batch:
    """What one commit will store."""

    def __init__(self, inbox: Inbox, places: Threads, names: Names, me: Identity) -> None:
        self._inbox = inbox
        self._places = places
        self._names = names
        self._me = me
        self._inputs: dict[str, Input] = {}
        self.notes: Notes = {}
        self.forms: list[tuple[str, Pressed]] = []  # Presses that want a note, with their triggers.

    async def store(self) -> None:
        if self._inputs or self.notes:
            await self._inbox.submit(list(self._inputs.values()), self.notes)

    def add_payload(self, payload: dict[str, Any]) -> None:
        """Raises `msgspec.DecodeError` or `KeyError` for what is not shaped as Slack documents it."""
        if "event" in payload:
            self._add_event(msgspec.convert(payload["event"], dict[str, Any]))
        elif payload.get("type") == "block_actions":
            self._add_press(msgspec.convert(payload, Press))
        elif payload.get("type") == "view_submission":
            form = msgspec.convert(payload, Submission)
            note = (form.view.state.values[NOTE][NOTE].value or "").strip()
            pressed = msgspec.json.decode(form.view.private_metadata, type=Pressed)
            self._add_choice(f"slack:form:{form.view.id}", form.user.id, pressed, note)

    def add_message(self, channel: str, message: Message) -> None:
        if not (heard := self._read(channel, message)):
            return
        subject, said = heard
        key, for_us = f"slack:{channel}:{message.ts}", said.origin.thread or said.addressed
        aside = f"{key}:aside"  # What the room lets pass leaves its key free, for an edit that adds the mention.
        if for_us or self._is_new(aside):
            self._add(Input(aside if not for_us and self._places.wants_mentions(channel) else key, subject, said))

    def _read(self, channel: str, message: Message) -> tuple[str, CommentReceived] | None:
        author, root, at = message.user or message.bot_id, message.root, float(message.ts)
        ours = message.user == self._me.user_id or message.bot_id == self._me.bot_id
        if ours or not author or message.subtype not in _TALK:
            return None
        addressed = mentions(message.text or "", self._me.user_id)
        item = self._places.owner(channel, root, message.ts) if root else ""
        if not (item or addressed or self._places.is_room(channel, at)):
            return None
        for_us = item or addressed or message.parent_user_id == self._me.user_id
        url = self._me.permalink(channel, message.ts, root)
        origin = Origin("slack", channel, message.ts, thread=root if for_us else "", url=url)
        text = readable(message, self._me.user_id, self._names.get)
        said = CommentReceived(
            Actor("slack", author, bot=_by_a_bot(message)), origin, text, Moment(at), addressed=addressed
        )
        return item or f"slack:{channel}", replace(said, files=attached(message))

    def add_deletion(self, item: str, approval: CommentReceived) -> None:
        origin = approval.origin
        self._add(Input(f"slack:deleted:{origin.place}:{origin.id}", item, Ignored(origin, "deleted-comment")))

    def add_edit(self, item: str, approval: CommentReceived, message: Message) -> None:
        """Only its author can edit a message. The rules judge whether it still approves."""
        text = readable(message, self._me.user_id, self._names.get)
        if message.edited and text != approval.text:
            self._add_edited(item, replace(approval, text=text), message.edited)

    def _add_edited(self, subject: str, said: CommentReceived, edited: dict[str, Any]) -> None:
        words = zlib.crc32(said.text.encode())  # Slack dates an edit only to the second.
        key = f"slack:edited:{said.origin.place}:{said.origin.id}:{edited.get('ts')}:{words}"
        self._add(Input(key, subject, replace(said, editor=said.actor)))

    def _add_edit_at_gate(self, channel: str, message: Message) -> None:
        """New words in an old message hold a merge, as they would in a new one."""
        if message.edited and (heard := self._read(channel, message)):
            item = self._inbox.item(heard[0])
            if item and item.gate and item.gate.commits:
                self._add_edited(*heard, message.edited)

    def add_missed_edit(self, item: Item, channel: str, message: Message) -> None:
        """One that was made since the approval, to a message that has been heard already."""
        approved = [said.written.at for said in item.gate.ballots.values()] if item.gate else []
        if approved and message.edited and float(message.edited.get("ts") or 0) >= int(max(approved)):
            is_vote = self._approval(channel, message.root, message.ts)
            if not is_vote and self._inbox.seen(f"slack:{channel}:{message.ts}"):
                self._add_edit_at_gate(channel, message)

    def _add(self, new: Input) -> None:
        if self._is_new(new.key):
            self._inputs[new.key] = new

    def _is_new(self, key: str) -> bool:
        return key not in self._inputs and not self._inbox.seen(key)

    def _add_event(self, event: dict[str, Any]) -> None:
        if event.get("type") not in ("message", "app_mention"):
            return
        if event.get("subtype") == "message_deleted":
            deletion = msgspec.convert(event, Deletion)
            root = deletion.previous_message.root if deletion.previous_message else ""
            if counted := self._approval(deletion.channel, root, deletion.deleted_ts):
                self.add_deletion(*counted)
            return
        changed = event.get("subtype") == "message_changed"
        message = msgspec.convert(event["message"] if changed else event, Message)
        channel = msgspec.convert(event["channel"], str)
        if not (changed or message.edited):
            self.add_message(channel, message)
        elif counted := self._approval(channel, message.root, message.ts):
            self.add_edit(*counted, message)
        elif self._is_new(f"slack:{channel}:{message.ts}") and time.time() - float(message.ts) < EDIT_SECONDS:
            if message.edited:
                self.add_message(channel, message)
        elif (before := msgspec.convert(event.get("previous_message"), Message | None)) and before.text != message.text:
            self._add_edit_at_gate(channel, message)

    def _approval(self, channel: str, root: str, ts: str) -> tuple[str, CommentReceived] | None:
        """The item whose gate counts this message, and the message as it was counted."""
        if item := self._inbox.item(self._places.owner(channel, root, ts) or f"slack:{channel}"):
            for said in item.approving("slack"):
                if (said.origin.place, said.origin.id) == (channel, ts):
                    return item.ref, said
        return None

    def _add_press(self, press: Press) -> None:
        [action] = press.actions
        key = f"slack:press:{press.channel.id}:{press.message.ts}:{press.user.id}:{action.action_ts}"
        if action.type != "button":
            self._add_ticks(key, press, action)
            return
        choice = msgspec.json.decode(action.value, type=Choice)
        pressed = Pressed(choice, press.channel.id, press.message.ts, press.message.root)
        if choice.asks:
            self.forms.append((press.trigger_id, pressed))
        else:
            self._add_choice(key, press.user.id, pressed, "")

    def _add_choice(self, key: str, user: str, pressed: Pressed, note: str) -> None:
        choice, origin = pressed.choice, self._button(pressed.channel, pressed.ts, pressed.root)
        text = f"{choice.says} {note}".strip()
        written = Moment(float(pressed.ts))  # A press is as old as its button.
        said = CommentReceived(Actor("slack", user), origin, text, written, addressed=True, gate=choice.gate)
        self._add(Input(key, choice.item, said))

    def _add_ticks(self, key: str, press: Press, action: Action) -> None:
        """Slack sends a whole list as this person's screen has it, so the change is against their last one."""
        if not self._is_new(key):
            return
        message = press.message
        memory = f"slack:ticks:{press.channel.id}:{message.ts}:{press.user.id}:{action.block_id.partition(':')[0]}"
        note = self.notes.get(memory) or self._inbox.note(memory)
        block_id, before = decoded(memory, note, tuple[str, set[str]]) or ("", set())
        if block_id != action.block_id:
            before = initial_choices(message.blocks or (), action.block_id)
        now = {option.value for option in (*action.selected_options, action.selected_option) if option}
        self.notes[memory] = encoded((action.block_id, now))
        if ticks := {row: row in now for row in sorted(now ^ before)}:
            origin = self._button(press.channel.id, message.ts, message.root)
            self._add(Input(key, action.action_id, Ticked(Actor("slack", press.user.id), origin, ticks)))

    def _button(self, channel: str, ts: str, root: str) -> Origin:
        return Origin("slack", channel, ts, "button", root or ts, self._me.permalink(channel, ts, root))


def _by_a_bot(message: Message) -> bool:
    """A connector posts with its person's id and signs for itself. Signing gives no bot anyone else's id."""
    if not (message.bot_id or message.app_id):
        return False
    return not (message.user and _SIGNED.search(f"{message.text} {message.blocks}"))
