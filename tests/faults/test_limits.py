"""Each stated limit, tried at and past its edge by real processes whose memory and CPU time are capped."""

import asyncio
import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import load
from tests import scratch
from tests.fakes.slack import FakeSlack
from tests.faults.campaign import Installation
from tests.process.samples import state_at, write_item
from tests.scratch import until
from the_loop import wire
from the_loop.core.commands.reading import LONGEST_TEXT
from the_loop.core.rules.agent.permissions import LONGEST_DETAIL, MOST_PROMPTS
from the_loop.core.rules.agent.verbs import MOST_REMARKS
from the_loop.core.rules.conversation import MOST_UNREAD
from the_loop.core.rules.merge.pulls import LONGEST_BODY, LONGEST_TITLE, MOST_PULLS
from the_loop.core.rules.rooms import MOST_COLLABORATORS
from the_loop.host.workspace.documents import FILE_BYTES, FILES, TOTAL_BYTES
from the_loop.integrations.shared.webhook import LARGEST_BODY
from the_loop.process import artifacts, catalog, clause, files, yaml_file

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

MEMORY, CPU_SECONDS = 512 << 20, 60
AWKWARD = ["[", "> ", "*a **b ", "<!--", "`` ` ", "- ", "[a]: b\n", "&#x", "|a", "the-loop \n", "\u0301\u0316"]


def cap(pid=0, seconds=CPU_SECONDS):
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.prlimit(pid, resource.RLIMIT_CPU, (seconds, seconds))


def capped(tmp_path, *command):
    options = {"env": scratch.environment(tmp_path / "home"), "capture_output": True, "text": True}
    done = subprocess.run(command, preexec_fn=lambda: cap(seconds=20), cwd=tmp_path, **options)
    assert done.returncode >= 0 and "Traceback" not in done.stderr, done
    return done


def python(tmp_path, script, *arguments):
    importing = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})"
    return capped(tmp_path, sys.executable, "-c", importing + script, *map(str, arguments)).stdout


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
    assert await comment(side, 0, "\u00a0" * 30_000 + "a<!-- b -->" + "\nc" * 15_000) == 202
    assert await fate(side, 0) == "for-the-agent"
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
        ("graphs: [&a " + "x" * 200_000 + ", *a" * 190 + "]", yaml_file.MAX_CHARACTERS),
    ],
    ids=["nesting", "expansion", "aliases", "size", "expanded size"],
)
def test_a_config_past_a_limit_is_refused_with_that_limit(tmp_path, text, limit):
    (tmp_path / "config.yaml").write_text(text)
    done = capped(tmp_path, scratch.THE_LOOP, "status", "--config", "config.yaml")
    assert done.returncode == 2 and f"{limit:,}" in done.stderr


@pytest.mark.parametrize("command", ["status", "doctor", "config check", "daemon run", "daemon restart"])
@pytest.mark.parametrize("config", ["huge.yaml", "names-it.yaml"])
def test_a_config_or_graph_larger_than_memory_is_refused_with_the_limit(tmp_path, command, config):
    with (tmp_path / "huge.yaml").open("w") as file:
        file.truncate(1 << 30)
    (tmp_path / "names-it.yaml").write_text("graphs: [huge.yaml]")
    done = capped(tmp_path, scratch.THE_LOOP, *command.split(), "--config", config)
    reads_it = (command, config) != ("status", "names-it.yaml")
    assert (bool(done.returncode), f"{yaml_file.MAX_CHARACTERS:,}" in done.stdout + done.stderr) == (reads_it, reads_it)


JUDGE = """
import sys
from the_loop.process import artifacts, catalog, state
graph, text = catalog.load("pdlc-work-item-loop"), (sys.argv[1] * int(sys.argv[2]))[: int(sys.argv[2])]
print(artifacts.unmet(graph, graph.node("design"), {"design.md": text}, state.Selections()))
"""


@pytest.mark.parametrize("piece", AWKWARD)
def test_an_artifact_is_judged_up_to_its_limit_and_named_as_too_long_past_it(tmp_path, piece):
    limit = artifacts.MAX_CHARACTERS
    at, past = (python(tmp_path, JUDGE, piece, size) for size in (limit, limit + 1))
    assert "design.md" in at and f"{limit:,}" not in at and f"{limit:,}" in past


WIDE_TABLE = """
from tests.process.samples import DEFAULTS, GRAPH
from the_loop.process import artifacts
columns = range(30_000)
table = "\\n".join("|".join(map(cell.format, columns)) for cell in ("descri", "-", "{}"))
print(artifacts.unmet(GRAPH, GRAPH.node("evidence"), {"evidence/acceptance.md": table}, DEFAULTS))
"""


def test_a_table_as_wide_as_an_artifact_is_judged(tmp_path):
    assert "ties no criterion" in python(tmp_path, WIDE_TABLE)


def test_a_state_file_is_read_up_to_its_limit(tmp_path):
    state, limit = write_item(tmp_path, state_at("design")) / "work-item-state.json", files.MAX_STATE_CHARACTERS
    state.write_text(state.read_text().ljust(limit))
    assert capped(tmp_path, scratch.THE_LOOP, "check", "issue-3").returncode == 0
    state.write_text(state.read_text() + " ")
    past = capped(tmp_path, scratch.THE_LOOP, "check", "issue-3")
    assert past.returncode == 2 and f"{limit:,}" in past.stderr


@pytest.mark.parametrize("extra", [0, 1, 10_000])
def test_a_graph_is_read_up_to_its_limit_of_nodes(tmp_path, extra):
    nodes = ", ".join(f"n{number}" for number in range(catalog.MAX_NODES + extra))
    (tmp_path / "long.yaml").write_text(f"name: long\nnodes: [{nodes}]")
    done = capped(tmp_path, scratch.THE_LOOP, "graph", "show", "long.yaml")
    assert (done.returncode, f"{catalog.MAX_NODES} phases" in done.stderr) == ((2, True) if extra else (0, False))


FREEZE = """
import sys
from tests.process.samples import GRAPH
from the_loop.process import selection
print(selection.freeze(GRAPH, selection.Options(), {}, "without" + " 14" * int(sys.argv[1])))
"""


def test_a_clause_is_read_up_to_its_limit_of_items(tmp_path):
    at, *past = (python(tmp_path, FREEZE, clause.MAX_ITEMS + extra) for extra in (0, 1, 20_000))
    assert at.startswith("Selections") and all(f"more than {clause.MAX_ITEMS} items" in text for text in past)


COLLABORATORS = """
import sys
from tests.core.desk import Desk
desk = Desk()
for number in range(int(sys.argv[1]) + 1):
    desk.say(f"the-loop add-collaborator octocat{number}")
print(len(desk.item.conversation.roster), desk.posted[-1], sep="\\n")
"""
PROMPTS = """
import sys
from tests.core.desk import Desk, events
desk = Desk()
for number in range(int(sys.argv[1]) + 1):
    desk.give(events.PermissionAsked(f"agent:{number}", "Bash", "x" * (int(sys.argv[2]) - len("Bash"))))
print(len(desk.item.agent.prompts), desk.answers[f"agent:{number}"].text, sep="\\n")
"""
REMARKS = """
import sys
from tests.core.desk import Desk, events
desk = Desk()
for number in range(int(sys.argv[1]) + 1):
    desk.give(events.Remark(f"agent:{number}", "x" * int(sys.argv[2])))
print(sum(answer.ok for answer in desk.answers.values()), desk.answers[f"agent:{number}"].text, sep="\\n")
"""
PULLS = """
import sys
from msgspec.structs import replace
from tests.core.desk import Desk, effects, events
from tests.core.desk import PULL
desk = Desk()
for number in range(int(sys.argv[1]) + 1):
    desk.give(events.CreatePull(f"agent:{number}", "x" * int(sys.argv[2]), "x" * int(sys.argv[3])))
    if len(desk.done(effects.Push)) > number:
        desk.give(events.PullOpened(f"agent:{number}", replace(PULL, ref=f"github:octo/hello#{number + 2}"), "b"))
print(len(desk.item.pulls), desk.answers[f"agent:{number}"].text, sep="\\n")
"""


@pytest.mark.parametrize(
    ("script", "sizes", "taken", "limit"),
    [
        pytest.param(COLLABORATORS, [MOST_COLLABORATORS], MOST_COLLABORATORS, MOST_COLLABORATORS, id="collaborators"),
        pytest.param(PROMPTS, [MOST_PROMPTS, LONGEST_DETAIL], MOST_PROMPTS, MOST_PROMPTS, id="permission requests"),
        pytest.param(PROMPTS, [0, LONGEST_DETAIL + 1], 0, LONGEST_DETAIL, id="a long permission request"),
        pytest.param(REMARKS, [MOST_REMARKS, LONGEST_TEXT], MOST_REMARKS, MOST_REMARKS, id="posts"),
        pytest.param(REMARKS, [0, LONGEST_TEXT + 1], 0, LONGEST_TEXT, id="a long post"),
        pytest.param(PULLS, [MOST_PULLS, LONGEST_TITLE, LONGEST_BODY], MOST_PULLS, MOST_PULLS, id="pull requests"),
        pytest.param(PULLS, [0, LONGEST_TITLE + 1, 1], 0, LONGEST_TITLE, id="a long title"),
        pytest.param(PULLS, [0, 1, LONGEST_BODY + 1], 0, LONGEST_BODY, id="a long body"),
    ],
)
def test_the_rules_take_all_that_fits_and_refuse_one_more_with_the_limit(tmp_path, script, sizes, taken, limit):
    count, refusal = python(tmp_path, script, *sizes).split("\n", 1)
    assert int(count) == taken and f"{limit:,}" in refusal


DOCUMENTS = """
import asyncio, os, subprocess, sys
from pathlib import Path
from the_loop.gitcli import Git
from the_loop.host.workspace import documents
Path("spec").mkdir()
for number in range(int(sys.argv[1])):
    Path(f"spec/{number}.md").write_text("x" * int(sys.argv[2]))
subprocess.run("git init -q && git add spec", shell=True, check=True)
tree = subprocess.check_output(["git", "write-tree"], text=True).strip()
texts, problems = asyncio.run(documents.committed(Git.at(Path.cwd(), os.environ), tree, "spec", (".md",)))
print(len(texts), *problems)
"""


@pytest.mark.parametrize(
    ("count", "size", "outcome"),
    [
        (1, FILE_BYTES + 1, f"0 spec/0.md is over the limit of {FILE_BYTES // 1024}"),
        (5, FILE_BYTES, f"{TOTAL_BYTES // FILE_BYTES} spec is over the limit"),
        (FILES + 1, 1, f"{FILES} spec is over the limit of {FILES} files"),
    ],
)
def test_a_checkouts_documents_are_read_up_to_their_limits(tmp_path, count, size, outcome):
    assert python(tmp_path, DOCUMENTS, count, size).startswith(outcome)
