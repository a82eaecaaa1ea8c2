"""No Forgejo server is at hand, so the adapter reads replies that were recorded from one.

They are from the tests of github.com/packit/ogr, and not in this repository. FORGEJO_RECORDINGS names the file.
"""

import hmac
import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.contracts.gitea.rig import Rig
from tests.scratch import PROJECT
from the_loop.core.model import effects
from the_loop.core.model.ports import Retry
from the_loop.core.model.values import Origin
from the_loop.integrations.shared.entries import Cursor
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.service import Missing

FILE = Path(os.environ.get("FORGEJO_RECORDINGS") or PROJECT.parent / "shared/tracker-payloads/forgejo-recorded.json")
PATH = "packit-validator/ogr-tests"
NAME = f"gitea:{PATH}"

pytestmark = pytest.mark.skipif(not FILE.exists(), reason="Forgejo's recorded replies are not here")


@pytest.fixture
def replies():
    """By method and path, the first recorded reply. A pull request holds its repository's."""
    found = {}
    for one in json.loads(FILE.read_text()):
        path = urlsplit(one["url"]).path.removeprefix("/api/v1").removeprefix(f"/repos/{PATH}")
        found.setdefault((one["method"], path), one)
    repo = found["GET", "/pulls/211"]["body"]["base"]["repo"]
    return found | {("GET", ""): {"status": 200, "headers": {}, "body": repo}}


@pytest.fixture
async def rig(replies):
    async def replay(request):
        path = request.path.removeprefix("/api/v1").removeprefix(f"/repos/{PATH}")
        reply = replies.get((request.method, path), replies["GET", "/pulls/2000"])
        body = reply["body"] if request.query.get("page", "1") == "1" else []
        return web.Response(status=int(reply["status"]), headers=reply["headers"], body=json.dumps(body).encode())

    async with RawTestServer(replay) as server:
        rig = Rig(f"http://127.0.0.1:{server.port}", "made-up", repository=NAME)
        yield rig
        await rig.trackers.aclose()


async def test_tickets_and_comments_are_read_and_written(rig):
    assert await rig.adapter.login() == "packit-validator"
    [read] = await rig.perform(effects.ReadTicket(f"{NAME}#224", 0))
    assert (read.ticket.title, read.ticket.repo.base, read.ticket.pull) == ("test Title ABC", "master", None)
    [page] = [page async for page in rig.adapter.changes(rig.project, "/issues", Cursor(0, 0))]
    assert (page.entries[-1].ref, page.entries[-1].open, len(page.entries)) == (f"{NAME}#248", False, 8)

    first, *_ = comments = await rig.adapter.comments(f"{NAME}#244", "comment")
    assert (first.text, first.author.id, first.editor) == ("/packit test-comment", "packit-validator", None)
    assert [one.id for one in comments] == ["3174", "3175", "3176"]
    assert await rig.adapter.edit(f"{NAME}#244", "comment", "3174", "New.", "", Priority.NEEDED)
    posted = await rig.adapter.post(f"{NAME}#245", "Hello.", "", "", Priority.NEEDED)
    await rig.adapter.react(Origin("gitea", posted.ref, posted.id), "refused")
    assert posted.id == "3246" and (await rig.adapter.create(rig.project, "A", "B", "")).ref.startswith(NAME)


async def test_pull_requests_commits_and_statuses_are_read(rig, replies):
    topic = await rig.adapter.pull(f"{NAME}#211")
    assert (topic.pull.branch, topic.pull.fork, topic.pull.mergeable) == ("readme-change-1", True, "clean")
    assert [one.message for one in await rig.adapter.commits(f"{NAME}#119")] == ["change\n", "another change\n"]
    assert {one.pull.state for one in await rig.adapter.open_pulls(rig.project, "readme-change-1")} >= {
        "open",
        "closed",
    }

    statuses = next(reply for (method, path), reply in replies.items() if method == "GET" and "/statuses/" in path)
    replies["GET", f"/statuses/{topic.pull.head}"] = statuses
    replies["GET", "/branches/master"] = {"status": 200, "headers": {}, "body": {"commit": {"id": "0" * 40}}}
    assert (await rig.adapter.checks(topic, fresh=True)).checks == "green"


async def test_a_404_is_a_missing_thing_and_a_500_is_tried_again(rig, replies):
    with pytest.raises(Missing):
        await rig.adapter.pull(f"{NAME}#2000")
    failure = next(one for one in json.loads(FILE.read_text()) if int(one["status"]) == 500)
    replies["PATCH", "/issues/224"] = failure
    with pytest.raises(Retry):
        await rig.perform(effects.CloseTicket(f"{NAME}#224"))


async def test_a_delivery_may_have_only_forgejos_own_headers(rig, replies):
    parts = {"repository": "", "issue": "/issues/224", "comment": "/issues/comments/3174", "sender": "/user"}
    body = json.dumps({"action": "created", **{key: replies["GET", path]["body"] for key, path in parts.items()}})
    signature = hmac.new(b"secret", body.encode(), "sha256").hexdigest().encode()
    headers = {b"x-forgejo-event": b"issue_comment", b"x-forgejo-signature": signature}
    assert rig.adapter.is_signed(b"secret", headers, body.encode())
    await rig.tracker.receive(headers, body.encode())
    assert [one.text for one in rig.news()] == ["/packit test-comment"]
