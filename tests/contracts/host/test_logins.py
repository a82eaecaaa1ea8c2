"""What an item gets of the user's agent login and settings. `tests/agents/test_logins.py` has the real CLIs."""

import asyncio
import fcntl
import json
import os
import subprocess
import sys
import time
from datetime import datetime

import pytest

from tests.scratch import until
from the_loop.cli.setup import checks
from the_loop.core.model.settings import Agent, Settings
from the_loop.host.harnesses import HARNESSES, claude_settings
from the_loop.host.harnesses.base import Login
from the_loop.host.logins import Loan, Loans

COPY = ".claude/.credentials.json"


def login(serial, seconds=3600):
    tokens = {"accessToken": f"access-{serial}", "refreshToken": f"refresh-{serial}"}
    return json.dumps({"claudeAiOauth": tokens | {"expiresAt": int(time.time() + seconds) * 1000}})


class Lender:
    """The CLI is a script that counts its runs, and puts `renewed` in the store if that exists."""

    def __init__(self, root):
        self.root, self.loans = root, Loans(root / "logins")
        self.store, self.renewed, self.runs = root / "store.json", root / "renewed", root / "runs"

    def loan(self, name="home", keychain=""):
        (self.root / name).mkdir(exist_ok=True)
        program = ["/bin/sh", "-c", f"echo >> {self.runs}; cp {self.renewed} {self.store}"]
        env = {"PATH": f"{self.root}:{os.defpath}"}
        return Loan("claude", Login(str(self.store), keychain=keychain), program, env, str(self.root / name))

    def copy(self, name="home"):
        return (self.root / name / COPY).read_text()

    def keeper_runs(self):
        with (self.loans.folder / "keeper.lock").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


@pytest.fixture
def lender(tmp_path):
    return Lender(tmp_path)


def test_an_item_gets_no_refresh_token_and_no_token_for_another_service(lender):
    lender.store.write_text(json.dumps(json.loads(login(1)) | {"mcpOAuth": {"accessToken": "other"}}))
    lender.loans.begin(lender.loan())
    assert "access-1" in lender.copy() and "refresh-1" not in lender.copy() and "other" not in lender.copy()
    lender.loans.end(lender.root / "home")
    assert not (lender.root / "home" / COPY).exists() and not lender.runs.exists()


async def test_the_keeper_passes_tokens_one_way_and_ends_with_the_last_agent(lender):
    lender.store.write_text(login(1))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        lender.loans.begin(loan := lender.loan())
        lender.loans.keep(loan, agent.pid)
        stored = lender.store.read_text()
        (lender.root / "home" / COPY).write_text(login("planted"))
        await until(lambda: "access-1" in lender.copy())
        assert lender.store.read_text() == stored

        lender.renewed.write_text(login(2))
        lender.store.write_text(login(1, seconds=100))
        await until(lambda: "access-2" in lender.copy())
        assert lender.keeper_runs()
    await until(lambda: not lender.keeper_runs())


@pytest.mark.parametrize("torn", ["", '{"claudeAiOauth": {"acc'])
def test_a_store_that_is_being_written_takes_no_login_away(lender, torn):
    for text in (login(1), torn):
        lender.store.write_text(text)
        lender.loans.begin(lender.loan())
    assert "access-1" in lender.copy()


@pytest.mark.parametrize("works", [True, False])
async def test_agents_that_start_together_on_an_expired_token_cause_one_renewal(lender, works):
    lender.store.write_text(login(1, seconds=-60))
    if works:
        lender.renewed.write_text(login(2))
    await asyncio.gather(*(asyncio.to_thread(lender.loans.begin, lender.loan(name)) for name in "abcdefgh"))
    assert lender.runs.read_text() == "\n" and all(f"access-{1 + works}" in lender.copy(name) for name in "abcdefgh")


def test_on_a_mac_the_login_comes_from_the_keychain(lender, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    entry = HARNESSES["claude"].login({"HOME": str(lender.root)}).keychain
    wanted = "find-generic-password -w -s Claude Code-credentials"
    (lender.root / "security").write_text(f"#!/bin/sh\n[ \"$*\" = '{wanted}' ] && echo '{login(7)}'\n")
    (lender.root / "security").chmod(0o755)
    lender.loans.begin(lender.loan(keychain=entry))
    assert "access-7" in lender.copy()


def user(home, files, **variables):
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return {"HOME": str(home), **variables}


def diagnosis(harness, environ, **agent):
    settings = Settings(agent=Agent(harness=harness, command=(sys.executable,), **agent))
    return next(checks.agents(settings, environ))


def test_a_subscription_is_not_lent_where_a_key_is_used(tmp_path):
    assert HARNESSES["claude"].login(user(tmp_path, {}, CLAUDE_CODE_USE_BEDROCK="0"))
    assert not HARNESSES["claude"].login(user(tmp_path, {}, ANTHROPIC_API_KEY="key"))
    assert not HARNESSES["codex"].login(user(tmp_path, {".codex/config.toml": 'model_provider = "ollama"'}))


def test_doctor_does_not_take_a_blanked_login_for_one(tmp_path):
    blank = {"claudeAiOauth": {"accessToken": "", "refreshToken": "", "expiresAt": 0}}
    assert diagnosis("claude", user(tmp_path, {COPY: blank, ".claude.json": {"oauthAccount": {}}})).status == "fail"
    assert diagnosis("claude", user(tmp_path, {COPY: login(1)})).status == "ok"


@pytest.mark.parametrize(
    ("variables", "status"), [({}, "fail"), ({"GOOGLE_CLOUD_PROJECT": "acme"}, "ok"), ({"GEMINI_API_KEY": "k"}, "ok")]
)
def test_doctor_does_not_accept_a_personal_gemini_login(tmp_path, variables, status):
    chosen = {"security": {"auth": {"selectedType": "oauth-personal"}}}
    environ = user(tmp_path, {".gemini/oauth_creds.json": {}, ".gemini/settings.json": chosen}, **variables)
    found = diagnosis("gemini", environ)
    assert found.status == status and ("personal accounts" in found.detail) == (status == "fail")


@pytest.mark.parametrize(
    ("harness", "file", "policy", "setting"),
    [
        ("claude", "etc/managed-settings.json", {"allowManagedHooksOnly": True}, "allowManagedHooksOnly"),
        ("claude", "etc/managed-settings.d/10-hooks.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("claude", ".claude/remote-settings.json", {"strictPluginOnlyCustomization": ["hooks"]}, "strictPlugin"),
        ("codex", "etc/requirements.toml", "allow_managed_hooks_only = true", "allow_managed_hooks_only"),
        ("gemini", "etc/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig"),
    ],
)
def test_doctor_names_the_policy_that_turns_hooks_off(tmp_path, monkeypatch, harness, file, policy, setting):
    monkeypatch.setattr(claude_settings, "POLICIES", (str(tmp_path / "etc"), str(tmp_path / "none.plist")))
    monkeypatch.setattr(type(HARNESSES[harness]), "system_files", (str(tmp_path / "etc"),))
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), "made-up")
    assert diagnosis(harness, user(tmp_path, {}, **keys)).status == "ok"
    found = diagnosis(harness, user(tmp_path, {file: policy}, **keys))
    assert found.status == "fail" and setting in found.detail and file in found.detail


def test_doctor_says_that_a_cloud_profile_has_to_be_opened(tmp_path):
    settings = {"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "models"}}
    environ = user(tmp_path, {".claude/settings.json": settings, ".aws/config": "[profile models]\n"})
    assert "agent.readPaths" in diagnosis("claude", environ).detail
    assert diagnosis("claude", environ, read_paths=("~/.aws",)).status == "ok"


@pytest.mark.parametrize(
    ("harness", "files", "variables", "reached", "not_reached"),
    [
        ("claude", {}, {}, "https://api.anthropic.com", "amazonaws"),
        (
            "claude",
            {
                ".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}},
                ".aws/config": "[x]\nregion = eu-west-1",
            },
            {},
            "https://bedrock-runtime.eu-west-1.amazonaws.com",
            "anthropic",
        ),
        (
            "claude",
            {},
            {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "europe-west1"},
            "https://europe-west1-aiplatform.googleapis.com",
            "storage",
        ),
        ("codex", {".codex/config.toml": 'model_provider = "ollama"'}, {}, "http://localhost:11434", "openai"),
        ("gemini", {".gemini/.env": "GOOGLE_GEMINI_BASE_URL=http://ai.test"}, {}, "http://ai.test", "cloudcode"),
        ("opencode", {}, {"GROQ_API_KEY": "key"}, "https://api.groq.com", "anthropic"),
    ],
)
def test_a_harness_names_the_provider_that_its_user_has_chosen(
    tmp_path, harness, files, variables, reached, not_reached
):
    endpoints = HARNESSES[harness].endpoints(user(tmp_path, files, **variables))
    assert reached in endpoints and not_reached not in " ".join(endpoints)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("or try again at Jan 7th, 2027 11:30 PM.", "2027-01-07 23:31"),
        ("Try again at Feb 1st, 2027 12:05 AM.", "2027-02-01 00:06"),
        ("Try again at 3:07 PM.", "2027-01-04 15:08"),
        ("Try again later.", None),
    ],
)
def test_codexs_reset_time_is_local_and_rounded_up(words, expected):
    record = {"timestamp": datetime.fromisoformat("2027-01-04 12:00").astimezone().isoformat()}
    record["payload"] = {"type": "task_complete", "error": {"message": f"You have hit your usage limit. {words}"}}
    assert HARNESSES["codex"].resets_at(record) == (datetime.fromisoformat(expected).timestamp() if expected else 0)
