"""Downloading an attachment. A token goes to the address that its adapter chose, and follows no redirect elsewhere."""

import asyncio
import mimetypes
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from msgspec import Struct

from the_loop import __version__
from the_loop.core.model import hosts
from the_loop.core.model.background import LARGEST_FILE
from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.shared import transport

if TYPE_CHECKING:
    from httpx import AsyncClient, Response

SECONDS, TRIES, MOST_REDIRECTS = 60, 3, 5
_SIGNATURES = {
    rb"\x89PNG": ".png",
    rb"\xff\xd8\xff": ".jpg",
    rb"GIF8": ".gif",
    rb"RIFF....WEBP": ".webp",
    b"%PDF-": ".pdf",
}


class Source(Struct, frozen=True):
    """One way to get an attachment."""

    url: str
    headers: Mapping[str, str] = {}
    advice: str = ""  # For when it asks for a login.


class TooLarge(Refused):
    def __init__(self) -> None:
        super().__init__(f"it is larger than {LARGEST_FILE >> 20} MB")


def is_plain_path(path: str) -> bool:
    """Whether no server could read it as another path."""
    decoded = unquote(path)
    return decoded.count("/") == path.count("/") and not re.search(r"(?:^|/)\.\.?(?:[/;]|$)|[\\\x00-\x1f]", decoded)


async def download(sources: AsyncIterator[Source], name: str, environ: Mapping[str, str]) -> tuple[str, bytes] | None:
    """From the first source that has it, with a name that says what it is. None if there is no source.

    Raises `Refused`, with words that follow the file's name.
    """
    problem, agent = None, {"user-agent": f"the-loop/{__version__}", "accept-encoding": "identity"}
    try:
        async with asyncio.timeout(SECONDS), aclosing(transport.client(environ, timeout=15, headers=agent)) as client:
            async for source in sources:
                try:
                    return await _with_retries(client, source, name)
                except TooLarge:
                    raise
                except Refused as error:
                    problem = problem or error
    except TimeoutError:
        problem = Refused(f"it took more than {SECONDS} seconds")
    except ValueError:
        problem = Refused("its address is not valid")
    except Retry as error:
        problem = problem or Refused(str(error))
    if problem:
        raise problem
    return None


async def _with_retries(client: "AsyncClient", source: Source, name: str) -> tuple[str, bytes]:
    httpx = transport.httpx()
    for made in range(TRIES):
        await asyncio.sleep(made)
        try:
            return await _followed(client, source, name)
        except httpx.InvalidURL as error:
            raise ValueError from error
        except httpx.HTTPError as error:  # Its own words may hold a signed address.
            problem = f"the download failed ({type(error).__name__})"
        except Retry as error:
            problem = str(error)
    raise Refused(problem)


async def _followed(client: "AsyncClient", source: Source, name: str) -> tuple[str, bytes]:
    url, headers = source.url, source.headers
    for _ in range(MOST_REDIRECTS):
        client.cookies.clear()  # They do not tell one port from another.
        async with client.stream("GET", url, headers=headers) as reply:
            if not reply.has_redirect_location:
                return await _content(reply, name, source.advice)
            url = urljoin(url, reply.headers["location"])
        if not _may_lead_to(source.url, url):
            raise Refused("it leads to an address that is private or not secure")
        if urlsplit(url)[:2] != urlsplit(source.url)[:2]:
            headers = {}
    raise Refused("it is redirected too often")


def _may_lead_to(first: str, url: str) -> bool:
    """Services keep their files in a store of their own choice, under signed addresses."""
    here, there, scheme = hosts.parse(first), hosts.parse(url), urlsplit(url).scheme
    if not (here and there) or urlsplit(url).username:
        return False
    if here.name == there.name:
        return scheme in ("https", urlsplit(first).scheme)
    return scheme == "https" and not there.is_inward


async def _content(reply: "Response", name: str, advice: str) -> tuple[str, bytes]:
    status, kind = reply.status_code, reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    if status >= 500 and "retry-after" not in reply.headers:
        raise Retry(f"the server answers {status}")
    if status != 200:
        raise Refused(f"the server answers {status}{advice if status in (401, 403) else ''}")
    is_offered = reply.headers.get("content-disposition", "").startswith("attachment")
    if kind == "text/html" and not (is_offered or name.lower().endswith((".html", ".htm"))):
        raise Refused(f"a web page came in its place, which may ask for a login{advice}")
    if (length := reply.headers.get("content-length", "")).isdecimal() and int(length) > LARGEST_FILE:
        raise TooLarge
    content = bytearray()
    async for chunk in reply.aiter_bytes():
        content += chunk
        if len(content) > LARGEST_FILE:
            raise TooLarge
    return _with_ending(name, bytes(content[:16]), kind), bytes(content)


def _with_ending(name: str, head: bytes, kind: str) -> str:
    """Agents' tools tell a picture by its name."""
    ending = next((ending for start, ending in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), "")
    if not ending and "." not in name and kind != "application/octet-stream":
        ending = mimetypes.guess_extension(kind) or ""
    return name if name.lower().replace(".jpeg", ".jpg").endswith(ending) else name + ending
