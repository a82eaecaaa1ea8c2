"""Files that a fake service keeps behind its login, at whichever paths a test puts them."""

from aiohttp import web

from tests.fakes.github import FakeGitHub
from tests.fakes.gitlab import FakeGitLab
from tests.fakes.trackers.base import FakeTracker

# One red pixel.
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)


class Uploads(dict):
    """By path: bytes, which need a login, or an async function of the request. Make it before the fakes start."""

    def __init__(self, monkeypatch):
        self.asked = []  # Each request's path and `Authorization`.
        for fake in (FakeGitHub, FakeGitLab, FakeTracker):
            monkeypatch.setattr(fake, "_handle", self._before(fake._handle))

    def _before(self, handle):
        async def serve(fake, request):
            if request.path not in self:
                return await handle(fake, request)
            found, login = self[request.path], request.headers.get("Authorization")
            self.asked.append((request.path, login))
            if callable(found):
                return await found(request)
            return web.Response(body=found) if login else web.Response(status=404)

        return serve


def answering(**reply):
    async def answer(request):
        return web.Response(**reply)

    return answer
