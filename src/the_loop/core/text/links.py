"""The attachments that a text may link. Whether one is a service's own is for its adapter to say."""

import re
from urllib.parse import unquote

from the_loop.core.model.background import Attachment

_LINK = re.compile(
    r"(?P<image>!\[\])?(?:(?<=\])\((?P<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}+)\)"
    r"|(?P<bare>https?://[^\s<>\"'`()\[\]|]{1,2000}))",
    re.IGNORECASE,
)
_UPLOAD = re.compile(r"(?:^|/)(?:user-attachments|attachments?|uploads|files|assets)/.|//uploads\.|user-images\.")
_WEB = re.compile("https?://", re.IGNORECASE)


def attachments_in(shown: str, page: str) -> list[Attachment]:
    """`shown` has been through `visible`, which leaves every image as `![](URL)`."""
    if "/" not in shown:
        return []
    found: dict[str, Attachment] = {}
    for link in _LINK.finditer(shown):
        url = link["target"] or link["bare"].rstrip(".,;:!?*_")
        is_picture = bool(link["image"] and _WEB.match(url))
        if is_picture or _UPLOAD.search(url):
            found.setdefault(url, Attachment(url, page=page, certain=is_picture))
    return list(found.values())


def last_part(url: str) -> str:
    return unquote(re.split("[?#]", url)[0].rstrip("/").rpartition("/")[2])


def file_name(attachment: Attachment) -> str:
    """Safe in a path, a shell, a comment and a chat message. A long one keeps its end, which says what it is."""
    name = re.sub(r"[^\w.]+|\.{2,}", "-", attachment.name or last_part(attachment.url))
    return name.encode()[-100:].decode(errors="ignore").strip("-.") or "file"
