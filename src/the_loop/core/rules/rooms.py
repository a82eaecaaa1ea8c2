"""An item's Slack room, and the people who may talk to its agent. Neither grants any authority."""

import re

from the_loop.core import people, refs, words
from the_loop.core.effects import JoinRoom
from the_loop.core.events import RoomJoined
from the_loop.core.rules import status
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn
from the_loop.core.values import Actor, Listen, Room

MOST_COLLABORATORS = 100
# A phone turns two hyphens into a dash.
_CHANNEL = re.compile(r"#?([\w.-]+)(?:\s+\((\w+)\))?(?:\s+(?:--|[—–])?listen[\s=]+(mentions|all))?\.?", re.IGNORECASE)
_MEMBER = re.compile(r"(?:@.*\(|<@)?([UW][A-Z0-9]{2,})[)>]?\.?")
_LOGIN = re.compile(r"@?([A-Za-z0-9][A-Za-z0-9_-]{0,38})\.?")


def add_channel(turn: Turn, order: Order) -> None:
    found = _CHANNEL.fullmatch(_first_line(order))
    if not turn.settings.slack:
        return turn.refuse(order.origin, "no-slack", words.NO_SLACK)
    if not found:
        return turn.refuse(order.origin, "bad-argument", words.HOW_TO_ADD_CHANNEL)
    listen: Listen = "all" if (found[3] or "").lower() == "all" else "mentions"
    turn.do(JoinRoom(Room(found[2] or found[1], listen), order.said))
    turn.because("joining")


def on_room_joined(turn: Turn, joined: RoomJoined) -> None:
    item, origin = turn.item, joined.said.origin
    if others := [ref for ref in turn.facts.owners(f"slack:{joined.channel}") if ref != item.ref]:
        return turn.refuse(origin, "room-taken", words.ROOM_TAKEN.format(item=refs.short(others[0])))
    moved = item.room is None or item.room.channel != joined.channel
    item.room = Room(joined.channel, joined.listen)
    by = people.speaker_of(turn.settings, joined.said).name
    turn.log("room.added", channel=joined.channel, listen=joined.listen, by=by)
    turn.decided(origin, "room-added", by, words.ROOM_ADDED.format(channel=joined.channel, listen=joined.listen))
    if moved:
        status.bring_up_to_date_in_chat(turn)


def remove_channel(turn: Turn, order: Order) -> None:
    room = turn.item.room
    if room is None:
        return turn.refuse(order.origin, "no-room", words.NO_ROOM)
    turn.item.room = None
    turn.log("room.removed", channel=room.channel, by=order.by)
    turn.decided(order.origin, "room-removed", order.by, words.ROOM_REMOVED)
    status.bring_up_to_date_in_chat(turn)


def change_roster(turn: Turn, order: Order) -> None:
    item, typed, adding = turn.item, _first_line(order), order.verb == "add-collaborator"
    member, login = _MEMBER.fullmatch(typed), _LOGIN.fullmatch(typed)
    # In Slack, `@name` is a mention that did not resolve, and some stranger may have that name on GitHub.
    if login and order.origin.surface == "slack" and typed.startswith("@"):
        login = None
    actor = Actor("slack", member[1]) if member else Actor("github", login[1]) if login else None
    if actor is None or (adding and len(item.roster) >= MOST_COLLABORATORS):
        return turn.refuse(order.origin, "bad-argument", words.HOW_TO_NAME_SOMEONE.format(most=MOST_COLLABORATORS))
    entry = people.roster_entry(actor)
    item.roster = [*(other for other in item.roster if other != entry), *[entry] * adding]
    turn.log("roster.added" if adding else "roster.removed", who=entry, by=order.by)
    text = words.COLLABORATOR_ADDED if adding else words.COLLABORATOR_REMOVED
    turn.decided(order.origin, "roster-changed", order.by, text.format(who=actor.id))


def _first_line(order: Order) -> str:
    return order.argument.strip().partition("\n")[0].strip()[:300]
