"""Linear's deliveries. They lack people's user names, so most only say where to look."""

import hmac

import msgspec

from the_loop.integrations.linear import wire
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.entries import Comment, Deleted, News, Nudge, Removed
from the_loop.integrations.shared.service import Unreadable

SIGNATURE = b"linear-signature"
FRESH_SECONDS = 60


def is_signed(context: Context, secret: bytes, signature: bytes, body: bytes) -> bool:
    """An old delivery may be a recording that is played again. Polling finds whatever it said."""
    if not hmac.compare_digest(hmac.new(secret, body, "sha256").hexdigest().encode(), signature):
        return False
    try:
        sent = msgspec.json.decode(body, type=wire.Stamp).webhook_timestamp / 1000
    except ValueError:
        return False
    return abs(context.pace.now() - sent) <= FRESH_SECONDS


def news(context: Context, body: bytes) -> list[News]:
    try:
        sent = msgspec.json.decode(body, type=wire.Delivery)
    except ValueError as error:
        raise Unreadable(f"This is not a webhook of Linear's ({error}).") from error
    key, _, number = (sent.data.issue or sent.data).identifier.rpartition("-")
    if not (number.isdecimal() and (project := context.projects.find(key))):
        return []
    ref = project.issue(number)
    if (sent.action, sent.type) == ("remove", "Issue"):
        return [Removed(ref)]
    if (sent.action, sent.type) == ("remove", "Comment"):
        return [Deleted(Comment(ref=ref, id=sent.data.id, author=context.nobody))]
    return [Nudge(ref)]
