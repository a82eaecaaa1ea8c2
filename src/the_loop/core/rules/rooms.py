"""An item's Slack room, and the people who may talk to its agent. Neither grants any authority."""

import re

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.effects import JoinRoom
from the_loop.core.model.events import RoomJoined
from the_loop.core.model.services import DEFAULT
from the_loop.core.model.values import Actor, Listen, Room
from the_loop.core.rules.lifecycle import status
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import for_people

MOST_COLLABORATORS = 100
# A phone turns two hyphens into a dash.
_CHANNEL = re.compile(r"#?([\w.-]+)(?:\s+\((\w+)\))?(?:\s+(?:--|[—–])?listen[\s=]+(mentions|all))?\.?", re.IGNORECASE)
_MEMBER = re.compile(r"(?:@.*\(|<@)?([UW][A-Z0-9]{2,})[)>]?\.?")
_LOGIN = re.compile(r"@?([A-Za-z0-9](?:[A-Za-z0-9_.:-]{0,126}[A-Za-z0-9_-])?)\.?")


def add_channel(draft: DecisionBuilder, order: UserCommand) -> None:
    found = _CHANNEL.fullmatch(_first_line(order))
    if not draft.settings.slack:
        return draft.refuse(order.origin, "no-slack", for_people.NO_SLACK)
    if not found:
        return draft.refuse(order.origin, "bad-argument", for_people.HOW_TO_ADD_CHANNEL)
    listen: Listen = "all" if (found[3] or "").lower() == "all" else "mentions"
    draft.do(JoinRoom(Room(found[2] or found[1], listen), order.said))
    draft.because("joining")


def on_room_joined(draft: DecisionBuilder, joined: RoomJoined) -> None:
    item, origin = draft.item, joined.said.origin
    if others := [ref for ref in draft.facts.owners(f"slack:{joined.channel}") if ref != item.ref]:
        return draft.refuse(origin, "room-taken", for_people.ROOM_TAKEN.format(item=refs.short(others[0])))
    moved = item.conversation.room is None or item.conversation.room.channel != joined.channel
    item.conversation.room = Room(joined.channel, joined.listen)
    by = people.speaker_of(draft.settings, joined.said).name
    draft.log("room.added", channel=joined.channel, listen=joined.listen, by=by)
    draft.decided(origin, "room-added", by, for_people.ROOM_ADDED.format(channel=joined.channel, listen=joined.listen))
    if moved:
        status.bring_up_to_date_in_chat(draft)


def remove_channel(draft: DecisionBuilder, order: UserCommand) -> None:
    room = draft.item.conversation.room
    if room is None:
        return draft.refuse(order.origin, "no-room", for_people.NO_ROOM)
    draft.item.conversation.room = None
    draft.log("room.removed", channel=room.channel, by=order.by)
    draft.decided(order.origin, "room-removed", order.by, for_people.ROOM_REMOVED)
    status.bring_up_to_date_in_chat(draft)


def change_roster(draft: DecisionBuilder, order: UserCommand) -> None:
    item, typed, adding = draft.item, _first_line(order), order.verb == "add-collaborator"
    member, login = _MEMBER.fullmatch(typed), _LOGIN.fullmatch(typed)
    # In Slack, `@name` is a mention that did not resolve, and some stranger may have that name on the service.
    if login and order.origin.surface == "slack" and typed.startswith("@"):
        login = None
    hosted = [refs.service_of(draft.item.ref)] if draft.can.hosted else draft.settings.services()
    service = order.origin.surface if order.origin.on_service else next(iter(hosted), DEFAULT.name)
    actor = Actor("slack", member[1]) if member else Actor(service, login[1]) if login else None
    if actor is None or (adding and len(item.conversation.roster) >= MOST_COLLABORATORS):
        return draft.refuse(
            order.origin, "bad-argument", for_people.HOW_TO_NAME_SOMEONE.format(most=MOST_COLLABORATORS)
        )
    entry = people.roster_entry(actor)
    item.conversation.roster = [*(other for other in item.conversation.roster if other != entry), *[entry] * adding]
    draft.log("roster.added" if adding else "roster.removed", who=entry, by=order.by)
    text = for_people.COLLABORATOR_ADDED if adding else for_people.COLLABORATOR_REMOVED
    draft.decided(order.origin, "roster-changed", order.by, text.format(who=actor.id))


def _first_line(order: UserCommand) -> str:
    return order.argument.strip().partition("\n")[0].strip()[:300]
