"""Where the files are that people drop into GitHub's editor."""

import html
import re
from collections.abc import AsyncIterator

from the_loop.integrations.github.repos import Repository
from the_loop.integrations.shared.downloads import Source

_UPLOAD = re.compile(
    r"(?:user-attachments/(?:assets|files)|[\w.-]+/[\w.-]+/(?:assets|files)/\d+|storage/user/\d+/files)(?:/[^/]+){1,2}"
)
_PUBLIC = "https://github.com"
_CONTENT = re.compile(r"https://(?:private-user-images|user-images|camo|raw)\.githubusercontent\.com/")


async def sources(repo: Repository, url: str) -> AsyncIterator[Source]:
    api, context = repo.api, repo.context
    site = api.base.partition("/api/")[0] if "/api/" in api.base else api.base.replace("//api.", "//", 1)
    if site == _PUBLIC and _CONTENT.match(url):
        yield Source(url)
    if not (path := context.path_on_site(url)) or not _UPLOAD.fullmatch(path):
        return
    api.check_pace()
    yield Source(f"{site}/{path}", {"authorization": (await api.sign_in(repo.project.path))["authorization"]})
    # The pages take only a classic token. For any other, a rendered picture has an address that is signed.
    text = {"text": f"![]({url})", "mode": "gfm", "context": repo.project.path}
    reply = await api.request("POST", f"{api.base}/markdown", repo.project.path, text)
    if reply.ok and (picture := re.search(r'\ssrc="([^"]+)"', reply.body.decode(errors="replace"))):
        signed = html.unescape(picture[1])
        if _CONTENT.match(signed) if site == _PUBLIC else signed.startswith(f"{site}/"):
            yield Source(signed)
