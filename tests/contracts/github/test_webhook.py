"""The webhook route, and GitHub's own example payloads."""

import asyncio
import json

import httpx
import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st

from tests.contracts.github.rig import Rig, headers_of
from tests.fakes.github import FakeGitHub, shapes
from tests.fakes.github.webhooks import signed
from tests.scratch import PROJECT, free_port, until
from the_loop.core.model import codec
from the_loop.core.model.events import CommentReceived, PullTouched
from the_loop.core.model.item import Item
from the_loop.errors import UsageError
from the_loop.integrations.shared.webhook import LARGEST_BODY, webhook_app

PAYLOADS = PROJECT.parent / "shared/github-payloads"
SECRET = "It's a Secret to Everybody"


@pytest.fixture
def offline():
    """Translating a webhook needs no server."""
    return Rig(FakeGitHub(None), "unused")


def app_of(rig, secret=SECRET):
    rig.environ["THE_LOOP_GH_WEBHOOK_SECRET"] = secret
    return webhook_app([rig.tracker])


async def post(rig, body, headers):
    transport = httpx.ASGITransport(app_of(rig))
    async with httpx.AsyncClient(transport=transport) as client:
        return (await client.post("http://loop/gh-webhook", content=body, headers=headers)).status_code


def commented(text="hello", **changes):
    comment = {"id": 5, "body": text, "user": shapes.user("octocat")}
    whole = {"action": "created", "issue": {"number": 7}, "comment": comment, "repository": {"full_name": "Octo/Hello"}}
    return whole | changes


@pytest.mark.parametrize("form", [False, True])
async def test_a_signed_delivery_is_stored_before_it_is_acknowledged(offline, form):
    assert await post(offline, *signed("issue_comment", commented("a+b & c=d %41 é"), SECRET, form)) == 202
    assert [(said.origin.place, said.text) for said in offline.news()] == [("github:octo/hello#7", "a+b & c=d %41 é")]


async def test_deliveries_over_a_socket_can_be_reordered_and_repeated_and_count_once(rig, github, issue, pull):
    app = app_of(rig)
    server = uvicorn.Server(uvicorn.Config(app, port=free_port(), lifespan="off", log_config=None, ws="none"))
    serving = asyncio.create_task(server.serve())
    await until(lambda: server.started)
    hooks = github.webhooks
    hooks.connect(f"http://127.0.0.1:{server.config.port}/gh-webhook", SECRET, form=True)
    hooks.hold()
    issue.comment("first")
    issue.comment("second")
    await hooks.release(reverse=True)
    await hooks.redeliver(*hooks.deliveries)
    assert [said.text for said in rig.news()] == ["second", "first"]
    issue.repo.git.commit(pull.branch, pull.head, {"a": "b"}, "Pushed with git")
    assert await until(rig.news) == [PullTouched()]
    await hooks.flush()
    assert [delivery.status for delivery in hooks.deliveries] == [202] * 3
    server.should_exit = True
    await serving


async def test_githubs_test_vector_passes_the_signature_and_fails_as_json(offline):
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert await post(offline, b"Hello, World!", {"X-Hub-Signature-256": f"sha256={digest}"}) == 400


async def test_a_delivery_without_the_right_signature_is_refused(offline):
    body, headers = signed("issue_comment", commented(), "another secret")
    assert await post(offline, body, headers) == await post(offline, body, {"X-GitHub-Event": "issue_comment"}) == 401
    assert offline.news() == []
    with pytest.raises(UsageError, match="THE_LOOP_GH_WEBHOOK_SECRET"):
        app_of(offline, "")


@pytest.mark.parametrize(("declared", "most_read"), [(True, 0), (False, 26)])
async def test_an_oversized_body_is_refused_unread(offline, declared, most_read):
    read = []

    async def megabytes():
        for n in range(100):
            read.append(n)
            yield bytes(1 << 20)

    length = {"Content-Length": str(LARGEST_BODY + 1)} if declared else {}
    assert await post(offline, megabytes(), {"X-Hub-Signature-256": "sha256=0", **length}) == 413
    assert len(read) == most_read


async def test_a_delivery_that_cannot_be_stored_is_not_acknowledged(offline):
    async def full_disk(inputs, notes=None):
        raise OSError("No space left on device")

    offline.inbox.submit = full_disk
    assert await post(offline, *signed("issue_comment", commented(), SECRET)) == 503


@pytest.mark.parametrize(
    ("event", "payload", "reason"),
    [
        ("issue_comment", commented(action="deleted"), "deleted-comment"),
        ("issue_comment", commented(repository={"id": 9, "full_name": "other/repo"}), "unconfigured-repository"),
        ("issue_comment", commented(comment=None), "malformed-payload"),
        ("issues", commented(action="closed", issue={}), "malformed-close"),
        ("issues", commented(action="closed", issue={"number": "seven"}), "malformed-payload"),
        ("pull_request", commented(action="closed"), "malformed-close"),
        ("pull_request", {"action": "closed", "pull_request": {"number": 7}}, "malformed-close"),
        (
            "issue_comment",
            commented(action="edited", comment={"id": 5, "created_at": "2020-01-01T00:00:00Z"}),
            "old-comment",
        ),
    ],
)
async def test_what_cannot_be_used_is_recorded_with_a_reason(offline, event, payload, reason):
    await offline.receive(event, payload)
    assert [ignored.reason for ignored in offline.news()] == [reason]


async def test_only_the_configured_event_types_count(offline):
    offline.configure(webhooks={"ghWebhook": {"events": ["issues"]}})
    await offline.receive("issue_comment", commented())
    await offline.receive("something_new", {"action": 3})
    assert offline.news() == []


async def test_checks_and_pushes_touch_only_an_items_pull_request(rig, repo, pull):
    rig.listen()
    repo.open_pull("other").set_check()
    pull.set_status("the-loop/gates")
    assert await rig.deliver() == []
    pull.set_check()
    pull.set_status()
    pull.push({"a": "b"})
    assert await rig.deliver() == [PullTouched()] * 3


def paths(value, path=()):
    yield path
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from paths(inner, (*path, key))


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.text(max_size=9), st.lists, max_leaves=2)


@given(st.sampled_from(list(paths(commented()))[1:]), JSON, st.sampled_from(["issue_comment", "issues", "status"]))
async def test_no_value_in_any_field_breaks_translation_or_storage(path, value, event):
    rig, payload = Rig(FakeGitHub(None), "unused"), json.loads(json.dumps(commented()))
    inner = payload
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    await rig.receive(event, payload)
    for stored in rig.news():
        assert codec.decode_event(codec.encode(stored)) == stored


EXPECTED = {
    "issue_comment": {"created": ["CommentReceived"], "edited": ["CommentReceived"], "deleted": ["Ignored"]},
    "pull_request_review_comment": {
        "created": ["CommentReceived"],
        "edited": ["CommentReceived"],
        "deleted": ["Ignored"],
    },
    "pull_request_review": {
        "dismissed": ["CommentReceived"]
    },  # The submitted examples have neither a body nor a verdict.
    "issues": {"reopened": ["Reopened"], "deleted": ["TicketGone"], "transferred": ["TicketGone"]},
    "pull_request": {
        "closed": ["Closed"],
        "reopened": ["Reopened", "PullTouched"],
        **{action: [] for action in ("labeled", "unlabeled", "assigned", "unassigned")},
    },
}
TOUCHING = ("pull_request", "check_run", "check_suite", "status", "workflow_run")


@pytest.mark.skipif(not PAYLOADS.exists(), reason="GitHub's example payloads are not beside this checkout")
async def test_every_example_payload_is_read_correctly():
    files = sorted(PAYLOADS.glob("*/*.json"))
    assert len(files) > 100
    for file in files:
        event, payload, rig = file.parent.name, json.loads(file.read_bytes()), Rig(FakeGitHub(None), "unused")
        name = payload.get("repository", {}).get("full_name", "octo/hello")
        rig.configure(repositories=[name])
        rig.inbox.item = lambda subject: Item("github:octo/hello#1", 0)
        await rig.tracker.receive(headers_of(event), file.read_bytes())
        news = rig.news()
        expected = EXPECTED.get(event, {}).get(payload.get("action"), ["PullTouched"] if event in TOUCHING else [])
        assert [type(found).__name__ for found in news] == expected, file
        for said in (found for found in news if isinstance(found, CommentReceived)):
            spoken, topic = payload.get("comment") or payload["review"], payload.get("issue") or payload["pull_request"]
            assert (said.text, said.actor.id) == (spoken["body"] or "", spoken["user"]["login"]), file
            assert said.origin.place == f"github:{name}#{topic['number']}", file
