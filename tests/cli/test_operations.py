"""The daemon's commands, backups and restoring."""

import asyncio
import os
import plistlib
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests import scratch
from tests.cli.machine import wait
from tests.cli.person import TICKET, laptop_in
from tests.fakes.github import FakeGitHub
from tests.fakes.github.webhooks import signed
from the_loop.cli.process import logfile
from the_loop.cli.setup import units
from the_loop.daemon.live_config import LiveConfig
from the_loop.host.layout import Layout


def test_two_starts_at_once_give_one_ready_daemon_and_stop_waits_for_it(laptop):
    laptop.configure()
    starts = [laptop.start("daemon", "start") for _ in range(2)]
    printed = sorted(start.communicate()[0] for start in starts)
    assert b"is running" in printed[0] and b"running already" in printed[1]
    assert laptop.client.health().status == "ok"
    assert "stopped" in laptop.run("daemon", "stop")
    assert laptop.state.daemon_pid() is None
    assert "Ready on http://127.0.0.1" in laptop.run("daemon", "logs")
    assert "not running" in laptop.run("daemon", "stop")


@pytest.mark.slow
def test_restart_replaces_the_daemon_but_not_for_a_bad_config_and_start_never_passes_off_another_configs(laptop):
    laptop.configure()
    laptop.run("daemon", "restart")
    first, other = laptop.state.daemon_pid(), laptop.root / "other.yaml"
    other.write_text("{service: {port: 0}, graphs: [missing.yaml]}")
    assert "missing.yaml" in laptop.run("daemon", "restart", "--config", str(other), code=2)
    other.write_text("{service: {port: 0}, fleet: {}}")
    (laptop.root / "temporalio.py").write_text("raise ModuleNotFoundError(name='temporalio')")
    laptop.environ["PYTHONPATH"] = str(laptop.root)
    assert ".[fleet]" in laptop.run("daemon", "restart", "--config", str(other), code=2)
    other.write_text("service: {port: 0}")
    assert f"runs with {laptop.config}" in laptop.run("daemon", "start", "--config", str(other), code=1)
    assert f"running (pid {first})" in laptop.run("daemon", "status")
    laptop.run("daemon", "restart", "--config", str(other))
    assert laptop.state.daemon_pid() not in (None, first)


@pytest.mark.slow
def test_under_nohup_the_daemon_outlives_its_terminal(laptop):
    laptop.configure()
    argv = ["nohup", scratch.THE_LOOP, "daemon", "run", "--log"]
    with subprocess.Popen(argv, env=laptop.environ, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as daemon:
        try:
            wait(laptop.state.address.exists)
            daemon.send_signal(signal.SIGHUP)
            laptop.configure(routing={"maxSessions": 2})
            wait(lambda: daemon.poll() is not None or "Reloaded" in laptop.state.log.read_text())
            assert daemon.poll() is None
        finally:
            daemon.terminate()


@pytest.mark.slow
def test_mending_a_graph_that_the_config_names_mends_the_config(laptop):
    laptop.configure()
    laptop.run("daemon", "start")
    laptop.configure(graphs=["mine.yaml"])
    wait(lambda: "config" in laptop.client.board().problems)
    laptop.config.with_name("mine.yaml").write_text("{name: mine, nodes: [{id: work, assignment: Work.}]}")
    wait(lambda: not laptop.client.board().problems)


def test_a_webhook_secret_from_a_crlf_file_is_the_same_secret(laptop):
    port = scratch.free_port()
    laptop.configure(webhooks={"ghWebhook": {"enabled": True, "port": port}})
    laptop.environ["THE_LOOP_GH_WEBHOOK_SECRET"] = "made-up\r"
    laptop.run("daemon", "start")
    body, headers = signed("ping", {"zen": "Hello"}, "made-up")
    reply = httpx.post(f"http://127.0.0.1:{port}/gh-webhook", content=body, headers=headers, trust_env=False)
    assert reply.status_code == 202


@pytest.mark.slow
async def test_a_bad_token_is_named_while_a_start_waits_and_forgotten_with_its_repository(laptop):
    async with FakeGitHub(laptop.root / "github") as github:
        issue = github.create_repo("octo/hello").open_issue()
        laptop.environ["GH_TOKEN"] = "made-up"
        laptop.configure(repositories=["octo/hello"], github={"apiUrl": github.url})
        await asyncio.to_thread(laptop.run, "daemon", "start")
        await scratch.until(lambda: "github" in laptop.client.board().problems)
        with laptop.terminal("do", issue.ref) as terminal:
            await asyncio.to_thread(terminal.sees, "GitHub rejects the token")
        await asyncio.to_thread(laptop.run, "stop", issue.ref)
        laptop.configure(github={"apiUrl": github.url})
        laptop.environ["GH_TOKEN"] = github.token
        assert "rejects" not in await asyncio.to_thread(laptop.run, "daemon", "restart")


def test_a_missing_tmux_is_named_at_the_start_and_by_the_item_that_it_stops(laptop):
    laptop.configure()
    ticket = laptop.ticket()
    laptop.only_on_path("git")
    assert "tmux is not installed" in laptop.run("daemon", "start")
    ref = laptop.client.open_local(ticket).ref
    wait(lambda: laptop.client.item(ref).card.waits_for == "person")
    assert "tmux" in laptop.run("status", ref).partition("needs a person")[2]


def test_a_command_works_with_its_standard_streams_closed(laptop):
    done = subprocess.run(f"{scratch.THE_LOOP} status <&- >&-", shell=True, env=laptop.environ, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_daemon_that_cannot_start_says_why(laptop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        laptop.configure(service={"port": taken.getsockname()[1]})
        assert "change service.port" in laptop.run("daemon", "start", code=1)
    laptop.configure(webhooks={"ghWebhook": {"enabled": True, "port": 0}})
    printed = laptop.run("daemon", "start", code=2)
    assert "THE_LOOP_GH_WEBHOOK_SECRET" in printed and "service.port" not in printed
    laptop.configure()
    laptop.state.database.write_bytes(b"not a database" * 100)
    assert "is damaged" in laptop.run("daemon", "start", code=1)


def test_repositories_of_a_new_server_wait_for_the_restart_and_a_bad_edit_changes_nothing(tmp_path):
    def save(text):
        path.write_text(text)
        return live._reload()

    (path := tmp_path / "config.yaml").write_text("")
    live = LiveConfig(path, {})
    assert "needs a restart" in save("{repositories: [octo/hello], github: {apiUrl: 'http://127.0.0.1:1'}}")
    assert live.settings().hosted_repositories() == []
    assert save("repositories: [octo/hello]") is None
    assert "last good config" in save("repositories: [")
    assert live.settings().hosted_repositories() == ["octo/hello"]


@pytest.mark.parametrize("root", ["state", "else where"])
@pytest.mark.slow
def test_a_daemon_can_be_asked_and_stopped_after_a_bad_edit_of_its_config(laptop, root):
    laptop.configure(**({} if root == "state" else {"state": {"root": root}}))
    laptop.run("daemon", "start")
    good = laptop.config.read_text()
    try:
        laptop.config.write_text(good + "[")
        assert "The daemon is running" in laptop.run("status")
        wait(lambda: "last good config" in laptop.run("status"))
        assert "has stopped" in laptop.run("daemon", "stop")
        assert "config.yaml" in laptop.run("daemon", "start", code=2)
    finally:
        laptop.config.write_text(good)
        laptop.run("daemon", "stop")


def test_the_log_is_bounded_and_its_end_can_be_read(laptop):
    laptop.state.create()
    flood = """import sys, pathlib
from the_loop.cli.process.logfile import Log
log = Log(pathlib.Path(sys.argv[1]))
for number in range(16_000): log.write(f"{number:>1000}\\n")"""
    subprocess.run([sys.executable, "-c", flood, laptop.state.log], check=True)
    sizes = [path.stat().st_size for path in laptop.state.root.iterdir()]
    assert len(sizes) == 2 and max(sizes) <= logfile.LOG_BYTES + 1001
    assert laptop.run("daemon", "logs", "-n", "1000").split() == list(map(str, range(15_000, 16_000)))


SECRET = 'ghp_made"up$HOME`id`\\'


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
def test_the_systemd_unit_spares_agents_and_holds_no_secret(laptop):
    laptop.environ |= {"GH_TOKEN": SECRET, "ANTHROPIC_API_KEY": "made-up", "UNRELATED": "x", "MY_KEY": "mine"}
    (laptop.cwd / ".codex").mkdir()
    (laptop.cwd / ".codex/config.toml").write_text('model_provider = "my"\nmodel_providers.my.env_key = "MY_KEY"\n')
    assert SECRET not in laptop.run("daemon", "install")
    unit, secrets = laptop.cwd / ".config/systemd/user/the-loop.service", laptop.state.root / "daemon.env"
    assert "KillMode=process" in unit.read_text() and "ghp_" not in unit.read_text()
    assert secrets.stat().st_mode & 0o077 == 0
    # systemd reads double quotes as the shell does.
    script = f'. {secrets}; printf %s "$GH_TOKEN $ANTHROPIC_API_KEY $MY_KEY $UNRELATED"'
    assert subprocess.check_output(["/bin/sh", "-c", script], env={}, text=True) == f"{SECRET} made-up mine "


@pytest.mark.slow
def test_systemd_accepts_the_unit(laptop):
    (config := laptop.root / "100% $mine.yaml").write_text("")
    laptop.run("daemon", "install", "--config", str(config))
    argv = ["systemd-analyze", "verify", laptop.cwd / ".config/systemd/user/the-loop.service"]
    verdict = subprocess.run(argv, env=laptop.environ, capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")


def test_the_launchd_agent_spares_agents_and_is_private(laptop):
    unit = units.launchd(["the-loop", "daemon", "run"], {"GH_TOKEN": SECRET}, laptop.state, laptop.environ).unit
    job = plistlib.loads(unit.read_bytes())
    assert job["AbandonProcessGroup"] and job["EnvironmentVariables"] == {"GH_TOKEN": SECRET}
    assert unit.stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_a_backup_taken_while_running_brings_saved_work_and_open_items_to_a_new_machine(laptop, tmp_path):
    repository, file = laptop.project(), tmp_path / "backups/monday.db"
    laptop.configure()
    for _ in range(2):
        laptop.run("run", TICKET.title)
    assert "still at" in laptop.run("restore", "local:1", code=1)
    Path(laptop.client.item("local:1").checkouts[0], "notes.txt").write_text("never committed\n")
    laptop.client.command("local:1", "stop")
    wait(lambda: laptop.client.item("local:1").saved)

    wait(lambda: not laptop.client.item("local:1").checkouts)
    with laptop.terminal("attach", "local:1") as terminal:
        terminal.sees("has no terminal to join")
        terminal.ends(1)

    assert "1 open and 1 ended" in laptop.run("backup", str(file))
    assert file.stat().st_mode & 0o077 == 0 and laptop.state.operator_token.read_bytes() not in file.read_bytes()
    assert "not a new file" in laptop.run("backup", str(file), code=1)
    assert "Stop it first" in laptop.run("backup", "--restore", str(file), code=1)
    laptop.power_off()
    shutil.rmtree(laptop.state.root)

    with laptop_in(tmp_path / "new") as new:
        new.configure()
        new.run("backup", "--restore", str(file))
        new.run("restore", "local:1")
        assert (new.cwd / "local-1/notes.txt").read_text() == "never committed\n"
        assert scratch.git(new.cwd / "local-1", "log", "-1", "--format=%s") == TICKET.title
        assert "not an empty folder" in new.run("restore", "local:1", code=1)

        new.run("daemon", "start")
        new.run("approve", "local:2")
        assert "local:2 is done" in new.run("run", "local:2")
        assert new.client.item("local:2").card.outcome == "completed"
        assert (repository / TICKET.file).read_text() == TICKET.source(1)


def test_a_restore_keeps_the_store_that_it_replaces_and_refuses_a_damaged_file(laptop, tmp_path):
    file = tmp_path / "monday.db"
    assert "nothing to back up" in laptop.run("backup", str(file), code=1)
    with laptop.store():
        pass
    laptop.run("backup", str(file))
    before = laptop.state.database.read_bytes()
    (newer := Layout(laptop.state.host).item_dir("local:1")).mkdir(parents=True)
    laptop.run("backup", "--restore", str(file))
    assert not newer.exists() and any(laptop.state.root.glob(f"replaced-*/{newer.name}"))
    assert [path.read_bytes() for path in laptop.state.root.glob("replaced-*/loop.db")] == [before]

    before = laptop.state.database.read_bytes()
    os.truncate(file, file.stat().st_size // 2)
    assert f"{file} is damaged" in laptop.run("backup", "--restore", str(file), code=1)
    assert laptop.state.database.read_bytes() == before
