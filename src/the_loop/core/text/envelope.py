"""How messages are wrapped for an agent, and how its receipt is read."""

import re
from collections.abc import Iterable

from the_loop.core.model.values import Message

SYSTEM = "the-loop"


def wrap(item: str, nonce: str, messages: Iterable[Message], through: int) -> str:
    """The fixed first and last lines keep a leading `!` or `/` and a trailing `\\` or `@` from acting."""
    parts = [f"[the-loop] For {item}:"]
    for message in messages:
        source = f" ({message.url})" if message.url else ""
        parts.append(f"[message {message.number} from {message.sender}{source}]\n{unforged(message.text)}")
    return "\n\n".join([*parts, f"[the-loop end {nonce}-{through}]"])


def receipt(prompt: str, nonce: str) -> int:
    """The number of the last message that a submitted prompt holds, or 0."""
    return max(map(int, re.findall(rf"\[the-loop end {re.escape(nonce)}-(\d{{1,12}})\]", prompt)), default=0)


def unforged(text: str) -> str:
    """Nobody's text may pass for one of our own framing lines."""
    return re.sub(r"\[(?=message \d+ from |the-loop(?: end |\] For ))", "(", text)
