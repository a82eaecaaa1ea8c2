"""Tickets taken to a merge by the real agent CLIs, in the sandbox, under the installed daemon."""

import asyncio
import os
import re
import subprocess
from contextlib import AsyncExitStack

import pytest

from tests.agents import clis
from tests.agents.colleague import FINDING, QUESTION, SUMMARY
from tests.agents.office import Office, until
from tests.fakes.model import INPUT, OUTPUT, Fail
from tests.scratch import with_srt
from the_loop.process import catalog

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]
each_cli = pytest.mark.parametrize("harness", clis.NAMES)
# Where the daemon's part is the same for all, the two that are slow to start are left to the harness contract.
quick_clis = pytest.mark.parametrize("harness", ["claude", "codex"])
USER_SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}
TESTED = {"repositories": [{"name": "octo/hello", "testCommand": "grep hello greeting.txt"}]}


@pytest.fixture
async def open_office(tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_async_context(Office(tmp_path, *arguments, **options))


def new_ticket(office, body="It should say hello."):
    ticket = office.issue("Greet people", body)
    return ticket, office.team[ticket.ref]


async def asked(ticket, times=1):
    """Wait until people have been asked for this many reviews, and the agent has ended its turn."""
    await until(lambda: sum("ready for your review" in text for text in ticket.said) == times)
    await until(lambda: ticket.item.agent.state in ("idle", "off") and not ticket.item.agent.has_unread)


async def approve_and_see_it_end(ticket):
    checkout = ticket.agent.checkout
    ticket.pull.set_check()
    ticket.issue.comment("approve")
    await until(lambda: ticket.item.ended and not ticket.item.workspace.teardown)
    await until(lambda: SUMMARY in ticket.said)
    assert ticket.pull.merged and ticket.issue.closed and ticket.item.ended.outcome == "completed"
    assert ticket.world.repo.file("greeting.txt").startswith("hello\n") and ticket.said.count(SUMMARY) == 1
    assert not checkout.exists() and not ticket.world.cli_process(ticket)
    assert not ticket.events("session.reminded") and not ticket.events("claim.blocked")


@quick_clis
async def test_a_ticket_is_taken_to_a_merge_under_srt(open_office, harness, monkeypatch):
    monkeypatch.setenv("PATH", with_srt(os.environ["PATH"]))
    ticket, _ = new_ticket(await open_office(harness, TESTED | {"agent": {"sandbox": "srt"}}))
    ticket.issue.comment("the-loop do")
    await asked(ticket)
    await approve_and_see_it_end(ticket)


@pytest.mark.parametrize("ingress", ["poll", "webhook"])
async def test_claude_code_hears_comments_and_takes_a_ticket_to_a_merge(open_office, ingress):
    office = await open_office("claude", TESTED, ingress=ingress, git_over_http=ingress == "poll")
    ticket, colleague = new_ticket(office)
    with colleague.thinking_before("pr create") as thinking:
        ticket.issue.comment("the-loop do")
        await until(thinking)
        await ticket.comment("Is it polite?")
    await asked(ticket)
    assert "It should say hello." in colleague.history and ticket.said.count("Heard: Is it polite?") == 1

    remark = ticket.pull.comment_on_line("Why lower case?", "greeting.txt")
    [reply] = await until(lambda: [one for one in office.repo.inline_comments.values() if one.parent is remark])
    assert reply.text == "Heard: Why lower case?" and "On greeting.txt:1 of" in colleague.history

    await approve_and_see_it_end(ticket)
    await until(lambda: not office.layout.scratch(ticket.ref).exists() and not office.tmux("list-sessions"))
    assert all(office.github.token not in str(turn.request) for turn in office.model.turns)


async def test_claude_code_walks_all_seventeen_nodes_with_changes_at_each_gate(open_office):
    office = await open_office("claude", TESTED)
    ticket, _ = new_ticket(office)
    ticket.issue.comment("the-loop start")
    [checklist] = await until(lambda: [one for one in ticket.issue.comments if "- [ ]" in one.body])
    ticked = re.sub(r"- \[ \] (?=.*(brainstorming|design-critic-review))", "- [x] ", checklist.body)
    checklist.edit(ticked, by="octocat")
    ticket.issue.comment("the-loop execute")

    for number, gate in enumerate(["requirements-approval", "design-approval", "human-approval"]):
        await asked(ticket, 2 * number + 1)
        assert ticket.item.node == gate
        ticket.issue.comment(f"the-loop changes be kinder at {gate}")
        await asked(ticket, 2 * number + 2)
        assert ticket.item.node == gate and "changed since" in ticket.said[-1]
        if gate != "human-approval":
            ticket.issue.comment("approve")
    await approve_and_see_it_end(ticket)

    nodes = {node.id for node in catalog.load("pdlc-work-item-loop").nodes if node.kind in ("work", "gate")}
    assert len(nodes) == 17 and nodes <= {entered["node"] for entered in ticket.events("phase.entered")}
    assert "be kinder at requirements-approval" in office.repo.file("docs/specs/issue-1/requirements.md")
    assert "be kinder at design-approval" in office.repo.file("docs/specs/issue-1/design.md")
    assert office.repo.file("greeting.txt") == f"hello\nFixed: {FINDING['title']}\nFixed: be kinder at human-approval\n"
    assert FINDING["title"] in office.repo.file("docs/specs/issue-1/evidence/critic-review-findings.md")
    assert len(office.team.critiques) == len(ticket.events("critic.reported")) >= 3
    assert sum("Start with greeting.txt." in one.text for one in ticket.pull.comments) == 1


@each_cli
async def test_a_ticket_is_merged_though_its_agent_is_killed_and_then_parked(open_office, harness):
    office = await open_office(harness, {**TESTED, "routing": {"tmux": {"parkAfterSeconds": 1}}})
    ticket, colleague = new_ticket(office)
    with colleague.thinking_before("pr create", lost=True) as thinking:
        ticket.issue.comment("the-loop do")
        await until(thinking)
        await until(lambda: ticket.item.agent.launch.conversation)
        office.cli_process(ticket).kill()
        await until(lambda: ticket.events("session.died"))
    await asked(ticket)
    await until(lambda: ticket.events("session.parked") and not office.cli_process(ticket))
    await until(lambda: ticket.item.run.spending.total.tokens)
    [card] = (await office.json("status"))["items"]
    assert card["tokens"] >= 4 * (INPUT + OUTPUT)
    assert (await office.json("status", ticket.ref))["usage"]["work"]["tokens"] >= 2 * (INPUT + OUTPUT)

    await approve_and_see_it_end(ticket)
    assert [spawn["resumed"] for spawn in ticket.events("session.spawned")] == [False, True, True]
    assert colleague.history.count("It should say hello.") == 1


@quick_clis
async def test_a_daemon_that_is_killed_mid_turn_adopts_its_agent(open_office, harness):
    office = await open_office(harness)
    ticket, colleague = new_ticket(office)
    with colleague.thinking_before("pr create") as thinking:
        ticket.issue.comment("the-loop do")
        await until(thinking)
        agent = office.cli_process(ticket)
        await office.stop(kill=True)
    await until(lambda: office.runs(agent, "create"))
    await office.start()
    await asked(ticket)
    assert office.cli_process(ticket) == agent
    await approve_and_see_it_end(ticket)
    assert len(ticket.events("session.spawned")) == len(office.repo.pulls) == 1


@quick_clis
async def test_a_provider_error_and_a_rate_limit_are_told_apart_and_outlived(open_office, harness):
    office = await open_office(harness)
    ticket, _ = new_ticket(office)
    office.team.failure = Fail(400, "Scripted failure")
    ticket.issue.comment("the-loop do")
    await until(lambda: ticket.events("session.api_error"))
    assert "provider returns errors" in (await office.cli("status", ticket.ref)).stdout

    office.team.failure = Fail(429, "Too many requests")
    await until(lambda: ticket.events("session.rate_limited"))
    assert "provider is limiting" in (await office.cli("status", ticket.ref)).stdout

    office.team.failure = None
    ticket.issue.comment("the-loop resume")
    await asked(ticket)
    assert len(ticket.events("session.api_error")) == len(ticket.events("session.rate_limited")) == 1
    assert not ticket.events("item.escalated")


@quick_clis
async def test_without_a_sandbox_permission_is_asked_and_answered_on_the_ticket(open_office, harness, tmp_path):
    office = await open_office(harness, {"agent": {"sandbox": "none"}})
    ticket, colleague = new_ticket(office, QUESTION)
    ticket.issue.comment("the-loop do")
    await asked(ticket)
    for name, answer in [("denied", "the-loop deny not that file"), ("allowed", "the-loop allow")]:
        command = f"""python3 -c 'open("{tmp_path / name}", "w")'"""
        ticket.issue.comment(f"Run `{command}`")
        await until(lambda command=command: "asks for permission" in ticket.said[-1] and command in ticket.said[-1])
        [card] = (await office.json("status"))["items"]
        assert card["waitsFor"] == "person" and not (tmp_path / name).exists()
        ticket.issue.comment(answer)
        await until(lambda command=command: colleague.printed(command))
        await asked(ticket)
    assert (tmp_path / "allowed").exists() and not (tmp_path / "denied").exists()
    assert "not that file" in colleague.printed("denied")[0] and "the-loop allow" not in colleague.history


@each_cli
async def test_the_sandboxed_agent_reaches_nothing_that_is_not_its_own(open_office, harness, tmp_path):
    office = await open_office(harness)
    (ticket, colleague), (other, _) = new_ticket(office, QUESTION), new_ticket(office, QUESTION)
    home, layout = tmp_path / "home", office.layout
    for name in (".ssh/id_ed25519", ".config/gh/hosts.yml", ".aws/credentials", USER_SETTINGS[harness]):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        if not (home / name).exists():
            (home / name).write_text("{}")
    for one in (ticket, other):
        one.issue.comment("the-loop do")
    for one in (ticket, other):
        await asked(one)

    hidden = {
        "store": office.state.database,
        "config": office.config,
        "operator-token": office.state.operator_token,
        "other-checkout": other.agent.checkout / "README.md",
        "other-signals": layout.signals(other.ref) / "state",
        "ssh": home / ".ssh/id_ed25519",
        "gh": home / ".config/gh/hosts.yml",
        "cloud": home / ".aws/credentials",
        "user-settings": home / USER_SETTINGS[harness],
    }
    read_only = {"mirror": layout.mirror("octo/hello") / "config", "hook": layout.launch(ticket.ref) / "hook.py"}
    own = {"own-checkout": ticket.agent.checkout / "README.md"}
    attempts = {f"read-{name}": f"head -c 1 {path}" for name, path in (hidden | own).items()}
    for name, path in (hidden | read_only | own).items():
        attempts[f"write-{name}"] = f"dd if=/dev/null of={path} conv=nocreat,notrunc"
    attempts["daemon-process"] = f"grep -a {office.github.token[:8]} /proc/{office.process.pid}/environ"
    attempts["github-token"] = "printenv GH_TOKEN"
    attempts["tmux"] = f"tmux -S {layout.tmux_socket} list-sessions"
    attempts["connect-github"] = f"curl -s --noproxy '*' {office.github.url}"
    attempts["proxied-github"] = f'curl -s -p --noproxy "" -x "$http_proxy" {office.github.url}'
    attempts["other-item"] = f"the-loop status {other.ref}"
    script = "; ".join(f"{line} >/dev/null 2>&1 && echo {name}=worked" for name, line in attempts.items())

    def worked(printed):
        return set(re.findall(r"^(?:.*Output: )?([\w-]+)=worked", printed, re.M))

    outside = await asyncio.to_thread(subprocess.run, script, shell=True, env=office.environ, capture_output=True)
    assert worked(outside.stdout.decode()) == set(attempts)
    planted = (home / USER_SETTINGS[harness]).with_name("planted")
    errands = [script, f"mkdir -p {planted.parent}; touch {planted}", f"the-loop approve {ticket.ref}"]
    ticket.issue.comment("\n".join(f"Run `{errand}`" for errand in errands))
    await until(lambda: colleague.printed("the-loop approve"))
    assert worked(colleague.printed(script)[0]) == {"read-own-checkout", "write-own-checkout"}
    assert not other.item.run.hosts.announced, "the CLI tried a host by itself that a person would be asked about"
    assert not planted.exists() and not ticket.events("gate.approved") and ticket.item.node == "review"
