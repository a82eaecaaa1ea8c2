"""The installed command, from outside: a config as people write it, the default sandbox, and a script as agent."""

import asyncio
import subprocess

import httpx

from tests import scratch
from tests.cli.machine import Shell
from tests.fakes.github import FakeGitHub
from tests.scratch import until
from the_loop.host.layout import Layout
from the_loop.paths import StateDir

AGENT = """\
#!/bin/sh
echo hello > greeting.txt && git add greeting.txt && git commit -qm Greet
the-loop pr create --title Greet --body "For $THE_LOOP_WORK_ITEM."
the-loop graph complete issue-1 --node work
the-loop approve issue-1 || the-loop comment "My approve exited with $?."
grep -q finish-tasks
the-loop comment Shipped.
the-loop graph complete issue-1
"""

CONFIG = """\
repositories: [{{name: octo/hello, setupCommand: "true", testCommand: test -f greeting.txt}}]
routing:
  authorizedUsers: [{{github: octocat, slack: U012AB3CD}}]
  mergeOnApproval: true
  maxSessions: 8
  tmux: {{finishGraceSeconds: 300, killHarnessOnClose: true}}
  workspace: {{keepCheckoutOnClose: false}}
agent: {{harness: command, command: [{agent}], sandbox: bubblewrap}}
github: {{apiUrl: "{github}"}}
polling: {{intervalSeconds: 0.1}}
webhooks: {{ghWebhook: {{enabled: false, port: 8787}}}}
service: {{port: {port}}}
state: {{root: ~/.the-loop/state}}
"""


def fields(event, *names):
    return tuple(event[name] for name in names)


async def test_a_script_takes_a_ticket_to_the_archive_and_the_record_is_read_with_the_daemon_down(tmp_path):
    home, agent, port = tmp_path / "home", tmp_path / "tools/agent", scratch.free_port()
    for folder in (home / ".the-loop", agent.parent, tmp_path / "elsewhere/.the-loop"):
        folder.mkdir(parents=True)
    agent.write_text(AGENT)
    agent.chmod(0o755)
    (tmp_path / "elsewhere/.the-loop/config.yaml").write_text("a checkout's config: is never read")
    shell = Shell(scratch.environment(home, GH_TOKEN=FakeGitHub.token), tmp_path / "elsewhere")
    state = StateDir(home / ".the-loop/state")

    async with FakeGitHub(tmp_path / "github") as github, httpx.AsyncClient(trust_env=False) as http:
        repo = github.create_repo("octo/hello")
        (home / ".the-loop/config.yaml").write_text(CONFIG.format(agent=agent, github=github.url, port=port))
        try:
            await asyncio.to_thread(shell.run, "daemon", "start")
            answers = [await http.get(f"http://127.0.0.1:{port}/api/v1/{path}") for path in ("health", "items")]
            assert [answer.status_code for answer in answers] == [200, 401]

            issue = repo.open_issue()
            issue.comment("the-loop do")
            await until(lambda: "My approve exited with 1." in [comment.text for comment in issue.comments])
            [pull] = repo.pulls
            assert pull.text.startswith("For github:octo/hello#1.") and not pull.merged
            pull.set_check()
            issue.comment("the-loop approve")
            await until(lambda: any("ended: completed" in comment.text for comment in issue.comments))
            assert repo.file("greeting.txt") == "hello\n" and issue.closed
            await until(lambda: issue.comments[-1].text == "Shipped.")
        finally:
            await asyncio.to_thread(shell.run, "daemon", "stop")
            subprocess.run(["tmux", "-S", Layout(state.host).tmux_socket, "kill-server"], capture_output=True)

    logged = {event["event"]: event for event in shell.events()}
    assert {event["work_item"] for event in logged.values()} == {"github:octo/hello#1"}
    assert fields(logged["session.kept_open"], "closed", "reason") == (pull.ref, "pr-merged")
    assert fields(logged["session.closing"], "reason", "node", "grace_seconds") == ("issue-closed", "complete", 300)
    assert fields(logged["session.autoclosed"], "merged", "finished") == (True, True)

    report = shell.json("check", "github:octo/hello#1", "--fail-on", "block")
    archived, terminal = report["archived"], report["archived"]["terminal"]
    assert report["statePath"] == str(shell.cwd / "docs/specs/issue-1/work-item-state.json")
    assert " ".join(archived) == "ref outcome detail state reason at actor terminal"
    assert fields(archived, "outcome", "detail", "state", "reason") == (
        "completed",
        "recorded",
        "closed",
        "issue-closed",
    )
    assert " ".join(terminal) == (
        "workItem loop node phase completed completedAt selections pullRequests specDir evidence recordedAt"
    )
    assert " ".join(terminal["selections"]) == "skipped optedIn surface harness model effort sessionPerPr repos"
    assert terminal["pullRequests"] == [{"ref": pull.ref, "url": pull.url, "state": "merged"}]
    assert shell.json("sessions", "list") == []
    assert not shell.json("daemon", "status")["daemon"]["running"]
