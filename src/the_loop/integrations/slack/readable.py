"""Slack's incoming markup as text that a person or an agent can read."""

import re
from collections.abc import Callable

from the_loop.core.model.background import Attachment
from the_loop.integrations.slack.names import plain_name
from the_loop.integrations.slack.wire import Message

_SPECIAL = re.compile(r"<([^<>]+)>|&(amp|lt|gt);")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">"}
_CODE_BLOCK = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.DOTALL)
_TAKES_AN_ID = re.compile(r"\b(?:add|remove)[-_ ](?:collaborator|channel)", re.IGNORECASE)


def mentions(text: str, bot: str) -> bool:
    return f"<@{bot}>" in text or f"<@{bot}|" in text


def readable(message: Message, bot: str, name_of: Callable[[str], str]) -> str:
    """Tildes, quote marks and backticks stay, so that a struck or quoted `approve` is still not one."""
    text = re.sub(rf"<@{re.escape(bot)}(?:\|[^<>]*)?>[:,]?[^\S\n]*", "", message.text or "")
    text = _CODE_BLOCK.sub(_fenced, text)
    keep_ids = bool(_TAKES_AN_ID.search(text))
    forwarded = [shared.text for shared in message.attachments if shared.is_share and shared.text]
    text = "\n\n".join([text, *("> " + quoted.replace("\n", "\n> ") for quoted in forwarded)])
    text = _SPECIAL.sub(lambda found: _decoded(found, name_of, keep_ids), text)
    files = [f"Attached in Slack: {file.name or 'a file'} {file.permalink}".strip() for file in message.files]
    return storable("\n".join([text, *files]))


def attached(message: Message) -> tuple[Attachment, ...]:
    files = ((one.url_private_download or one.url_private or "", one.name or "a file") for one in message.files)
    return tuple(Attachment(storable(url), storable(name), "slack") for url, name in files)


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode().strip()


def _fenced(block: re.Match[str]) -> str:
    """Slack's fences share their lines with the code, which Markdown would read as emphasis on a word."""
    return f"\n```\n{block[1]}\n```\n"


def _decoded(found: re.Match[str], name_of: Callable[[str], str], keep_ids: bool) -> str:
    if found[2]:
        return _ENTITIES[found[2]]
    target, _, label = _SPECIAL.sub(lambda entity: _ENTITIES[entity[2]], found[1]).partition("|")
    sigil, slack_id = target[:1], target[1:]
    if sigil in ("@", "#") and slack_id:
        name = plain_name(label) or name_of(slack_id)
        if keep_ids:
            return f"{sigil}{name} ({slack_id})" if name else slack_id
        return sigil + (name or slack_id)
    if sigil == "!":
        return label or f"@{slack_id.partition('^')[0]}"
    # Slack turns a typed `setup.py` or address into a link by itself.
    if not label or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return label or target
    return f"{label} ({target})"
