"""Each stated limit, tried at and past its edge by real processes whose memory and CPU time are capped."""

import asyncio
import json
import resource
import subprocess
import sys

import pytest

from benchmarks import load
from tests import scratch
from tests.fakes.slack import FakeSlack
from tests.faults.campaign import Installation
from tests.scratch import until
from the_loop import wire
from the_loop.core.reading import LONGEST_TEXT
from the_loop.core.rules.conversation import MOST_UNREAD
from the_loop.process import artifacts, yaml_file
from the_loop.trackers.github.webhook import LARGEST_BODY

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MEMORY, CPU_SECONDS = 512 << 20, 60
AWKWARD = ["[", "> ", "*a **b ", "<!--", "`` ` ", "- ", "[a]: b\n", "&#x", "|a", "the-loop \n"]


def cap(pid=0, seconds=CPU_SECONDS):
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.prlimit(pid, resource.RLIMIT_CPU, (seconds, seconds))


def capped(tmp_path, *command):
    options = {"env": scratch.environment(tmp_path / "home"), "capture_output": True, "text": True}
    done = subprocess.run(command, preexec_fn=lambda: cap(seconds=20), cwd=tmp_path, **options)
    assert done.returncode >= 0 and "Traceback" not in done.stderr, done
    return done


@pytest.fixture
async def side():
    async with FakeSlack() as slack, Installation(slack, places=1) as side:
        side.begin()
        cap(side.daemon.pid)
        await side.ready()
        side.issue = side.open_ticket()
        await until(lambda: (item := side.items()[side.issue]) and item.node, 120)
        side.order(side.issue, "the-loop pause")
        await until(lambda: side.items()[side.issue].paused, 120)
        side.github.webhooks.disconnect()
        yield side
        await side.ready()
        assert " ERROR " not in side.log.read_text()


async def comment(side, number, text, **more):
    """The webhook's status. The comment is on no listing, so only this delivery tells of it."""
    payload = side.template = getattr(side, "template", None) or side.issue.comment("Hello").payload()
    url = f"https://github.test/#issuecomment-{number + 10**6}"
    payload = payload | {"comment": payload["comment"] | {"id": number + 10**6, "body": text, "html_url": url}} | more
    return load.status(await load.exchange(side.webhook_port, side.webhook("issue_comment", "created", payload)))


async def fate(side, number):
    with side.reader() as reader:
        url = f"#issuecomment-{number + 10**6}"
        return await until(lambda: next((one.reason for one in reader.fates(url)), None), 120)


def announcing(path, length):
    return f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n".encode()


async def test_bodies_and_comments_are_taken_up_to_their_limits_and_refused_past_them(side):
    assert await comment(side, 1, "Hello", padding=[{}] * (LARGEST_BODY // 4 - 10_000)) == 202
    assert await comment(side, 2, "x" * (LARGEST_BODY - 40_000)) == 202
    assert await comment(side, 3, "x" * (LONGEST_TEXT + 1)) == 202
    assert [await fate(side, number) for number in (1, 2, 3)] == ["for-the-agent", "too-long", "too-long"]
    for number, piece in enumerate(AWKWARD, start=4):
        assert await comment(side, number, ("a " + piece * LONGEST_TEXT)[:LONGEST_TEXT]) == 202
        assert await fate(side, number) in ("for-the-agent", "nothing-visible")
    assert load.status(await load.exchange(side.webhook_port, announcing("/gh-webhook", LARGEST_BODY + 1))) == 413

    path = f"/api/v1/items/{side.issue.number}/commands"
    assert load.status(await load.exchange(side.port, announcing(path, wire.MAX_BODY_BYTES + 1))) == 413
    headers = {"Authorization": f"Bearer {side.state.operator_token.read_text()}", "Idempotency-Key": "key"}
    longest = json.dumps({"text": "x" * (wire.MAX_BODY_BYTES - 20)}).encode()
    for body in (longest, b'{"text": "a", "more": ' + b"[" * 1_000_000, b'{"text": "\xff"}', b'{"text": "\\ud83d"}'):
        assert load.status(await load.exchange(side.port, load.request("POST", path, headers, body))) == 400


async def test_unread_messages_stop_at_their_limit_and_commands_still_work(side):
    for first in range(0, MOST_UNREAD, 50):
        sent = [comment(side, number, "Think of the header.") for number in range(first, first + 50)]
        assert set(await asyncio.gather(*sent)) == {202}
    await comment(side, MOST_UNREAD, "One more.")
    await comment(side, MOST_UNREAD + 1, "the-loop stop")
    assert [await fate(side, MOST_UNREAD + extra) for extra in (0, 1)] == ["too-many-unread", "stopped"]


GATES = "".join(f", g{number}: *all" for number in range(150))
EXPANDING = "routing: {gates: {first: &all {approvers: [" + "x, " * 20_000 + "]}" + GATES + "}}"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("repositories: " + "[" * 100_000, yaml_file.MAX_DEPTH),
        (EXPANDING, yaml_file.MAX_VALUES),
        ("a: &a x\nb: [" + "*a, " * 1000 + "]", yaml_file.MAX_ALIASES),
        ("# " + "x" * 20_000_000, yaml_file.MAX_CHARACTERS),
    ],
    ids=["nesting", "expansion", "aliases", "size"],
)
def test_a_config_past_a_limit_is_refused_with_that_limit(tmp_path, text, limit):
    (tmp_path / "config.yaml").write_text(text)
    done = capped(tmp_path, scratch.THE_LOOP, "status", "--config", "config.yaml")
    assert done.returncode == 2 and f"{limit:,}" in done.stderr


JUDGE = """
import sys
from the_loop.process import artifacts, catalog, state
graph, text = catalog.load("pdlc-work-item-loop"), (sys.argv[1] * int(sys.argv[2]))[: int(sys.argv[2])]
print(artifacts.unmet(graph, graph.node("design"), {"design.md": text}, state.Selections()))
"""


@pytest.mark.parametrize("piece", AWKWARD)
def test_an_artifact_is_judged_up_to_its_limit_and_named_as_too_long_past_it(tmp_path, piece):
    limit = artifacts.MAX_CHARACTERS
    at, past = (capped(tmp_path, sys.executable, "-c", JUDGE, piece, str(size)).stdout for size in (limit, limit + 1))
    assert "design.md" in at and f"{limit:,}" not in at and f"{limit:,}" in past
