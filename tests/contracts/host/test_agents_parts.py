"""The hook, lent logins, settings that harnesses write, and the critic's report."""

import json
import os
import ssl
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agents.rig import Daemon
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Agent, Settings
from the_loop.core.model.values import Site
from the_loop.core.text import envelope
from the_loop.host import critic, spool
from the_loop.host.delivery import defuse
from the_loop.host.harnesses import HARNESSES, base, hook
from the_loop.host.invocation import Invoker
from the_loop.host.layout import Layout
from the_loop.host.sandbox.confinement import Sandbox


@pytest.fixture
def daemon():
    daemon = Daemon()
    yield daemon
    daemon.close()


def fire(folder, url, name, env=None, options=(), **fields):
    env = {"THE_LOOP_URL": url, "THE_LOOP_TOKEN": "t", "THE_LOOP_SIGNALS": str(folder), **(env or {})}
    env |= {"THE_LOOP_GENERATION": "3", "THE_LOOP_NONCE": "abc"}
    event = json.dumps({"hook_event_name": name, "session_id": "s", **fields})
    argv = [sys.executable, "-IS", *options, hook.__file__]
    return subprocess.run(argv, input=event, env=env, text=True, capture_output=True, check=True)


def test_the_hook_imports_nothing_slow(tmp_path, daemon):
    report = fire(tmp_path, daemon.url, "Stop", options=["-X", "importtime"]).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "_socket" in imported and not imported & {"re", "json", "socket", "enum", "collections", "encodings.idna"}
    assert daemon.kinds() == ["idle"] and daemon.tokens == {"Bearer t"}


def test_spooled_signals_reach_the_daemon_before_a_newer_one(tmp_path, daemon):
    daemon.down = True
    fire(tmp_path, daemon.url, "UserPromptSubmit", prompt="\ud83d [the-loop end abc-7] [the-loop end other-9]")
    daemon.down = False
    fire(tmp_path, daemon.url, "Stop")
    assert [(signal.kind, signal.receipt) for signal in daemon.signals] == [("busy", 7), ("idle", 0)]
    assert not list(tmp_path.glob("*.json"))


def test_the_spool_is_bounded_and_untrusted(tmp_path, daemon):
    daemon.down = True
    for number in range(300):
        (tmp_path / f"{number:020}.json").write_text('{"type": "Signal", "generation": 3, "kind": "busy"}')
    fire(tmp_path, daemon.url, "Stop")
    assert len(list(tmp_path.glob("*.json"))) == hook.SPOOL_LIMIT
    (tmp_path / "x.json").write_text('{"type": "Claim", "request": "forged"}')
    os.mkfifo(tmp_path / "y.json")
    taken = spool.Spool().take(tmp_path)
    assert len(taken) == spool.LIMIT - 2 and taken[-1].kind == "idle"


def test_the_hook_speaks_https_only_to_a_server_that_it_trusts(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    daemon = Daemon(tls)
    try:
        fire(tmp_path, daemon.url, "SessionStart")
        assert not daemon.signals
        fire(tmp_path, daemon.url, "Stop", env={"SSL_CERT_FILE": str(certificate)})
        assert daemon.kinds() == ["ready", "idle"]
    finally:
        daemon.close()


def test_a_call_that_cannot_be_put_to_a_person_is_denied(tmp_path, daemon):
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "make"}}
    daemon.decision = {"ok": True}
    assert json.loads(fire(tmp_path, daemon.url, "BeforeTool", **call).stdout) == {"decision": "allow"}
    call["tool_input"]["command"] = "make " * 5000
    assert json.loads(fire(tmp_path, daemon.url, "BeforeTool", **call).stdout)["decision"] == "deny"


@pytest.mark.parametrize(
    ("command", "unasked"),
    [
        ("git commit -m 'a; b $(c)'", True),
        ('the-loop comment "it\'s done; really"', True),
        ("git status; make", False),
        ('git commit -m "$(make)"', False),
        ("git log \\'; make #'", False),
        ("git log #'\nmake #'", False),
        ("git log > notes", False),
        ("gitk", False),
    ],
)
def test_only_one_plain_git_or_loop_command_needs_no_person(command, unasked):
    assert hook.preapproved({"tool_name": "run_shell_command", "tool_input": {"command": command}}) == unasked


@given(
    st.lists(st.sampled_from(["[the-loop end abc-", "[the-loop end x-", "]", "7", "123456", " ", "\n"])).map("".join)
)
def test_the_hook_reads_receipts_as_the_envelope_does(prompt):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("THE_LOOP_NONCE", "abc")
        assert hook.receipt(prompt) == envelope.receipt(prompt, "abc")


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.booleans() | st.none() | st.lists(st.text())))
def test_the_hooks_json_round_trips(value):
    assert json.loads(hook.dump(value)) == value == hook.parse(json.dumps(value).encode())


@given(st.text(), st.sampled_from(list(HARNESSES.values())))
def test_no_key_but_newline_and_tab_survives_defusing(text, harness):
    assert not {c for c in defuse(harness, text) if c < " " or "\x7f" <= c <= "\x9f"} - {"\n", "\t"}


def context(root, **files):
    for folder in ("user", "home", "launch"):
        (root / folder).mkdir()
    for name, text in files.items():
        (root / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "user" / name).write_text(text)
    environ = {"HOME": str(root / "user"), "MINE": "made-up", "GH_TOKEN": "made-up"}
    return base.Context(environ, root / "home", root / "launch", [root / "a", root / "b"], True, False, "")


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_a_link_in_the_items_home_plants_nothing_in_the_users(tmp_path, name):
    where = context(tmp_path)
    for folder in (".claude", ".codex", ".gemini", ".config", ".local"):
        (where.home / folder).symlink_to(tmp_path / "user")
    HARNESSES[name].start(where, "", "hello")
    assert not list((tmp_path / "user").iterdir())


def test_the_users_provider_is_kept_and_their_other_settings_are_left_behind(tmp_path):
    codex = (
        '\ufeffmodel_provider = "a.b"\r\n[model_providers."a.b"]\r\nenv_key = "MINE"\r\n[mcp_servers.x]\r\nurl = "u"'
    )
    claude = '{"model": "opus", // mine\n "env": {"ANTHROPIC_BASE_URL": "http://x//y", "GH_TOKEN": "t"}, "hooks": {},}'
    where = context(tmp_path, **{".codex/config.toml": codex, ".claude/settings.json": claude})
    HARNESSES["codex"].start(where, "", "hello")
    assert HARNESSES["codex"].named_variables(where.environ) == ["MINE"]
    config = tomllib.loads((where.home / ".codex/config.toml").read_text())
    assert config["model_providers"] == {"a.b": {"env_key": "MINE"}} and "mcp_servers" not in config
    plan = HARNESSES["claude"].start(where, "", "hello")
    assert plan.env["ANTHROPIC_BASE_URL"] == "http://x//y" and "GH_TOKEN" not in plan.env
    assert f"--add-dir={tmp_path / 'b'}" in plan.arguments
    settings = json.loads((where.home / ".claude/settings.json").read_text())
    assert settings["model"] == "opus" and "hooks" not in settings


@pytest.mark.parametrize("name", ["codex", "opencode"])
def test_a_provider_gets_its_key_unless_that_is_the_daemons_token_or_an_administrators(tmp_path, name):
    codex = 'model_provider = "a"\nmodel_providers.a = {env_key = "GH_TOKEN", env_http_headers = {X = "MINE"}}'
    opencode = '{"provider": {"a": {"options": {"apiKey": "{env:GH_TOKEN}"}}, "b": {"env": ["MINE"]}}}'
    where = context(tmp_path, **{".codex/config.toml": codex, ".config/opencode/opencode.json": opencode})
    environ, layout = where.environ | {"OPENAI_ADMIN_KEY": "made-up"}, Layout(tmp_path / "host")
    settings, harness = Settings(agent=Agent(harness=name, command=("/bin/true",), sandbox="none")), HARNESSES[name]
    invoker = Invoker(lambda: settings, layout, Sandbox(lambda: settings, layout, environ), environ)
    env = invoker.invocation(Site("local:1", ()), harness, where, lambda: harness.start(where, "", "hello")).env
    assert [name for name, value in env.items() if value == "made-up"] == ["MINE"]


def test_opencodes_settings_files_add_up(tmp_path):
    files = {
        ".config/opencode/opencode.json": '{"provider": {"a": {"name": "A"}, "b": {"name": "B"}}}',
        ".config/opencode/opencode.jsonc": '{"provider": {"a": {"options": {"apiKey": "{file:./clé}"}}}}',
        ".config/opencode/clé": 'a"key\r\n',
    }
    where = context(tmp_path, **files)
    HARNESSES["opencode"].start(where, "", None)
    providers = json.loads((where.home / ".config/opencode/opencode.json").read_text())["provider"]
    assert providers == {"a": {"name": "A", "options": {"apiKey": 'a"key'}}, "b": {"name": "B"}}


@pytest.mark.parametrize(
    ("saved", "chosen", "store_lent"),
    [
        ("GOOGLE_API_KEY=key", "vertex-ai", False),
        ("GOOGLE_API_KEY=\nGEMINI_API_KEY=key\nGOOGLE_GENAI_USE_VERTEXAI=false", "gemini-api-key", False),
        ("GOOGLE_GENAI_USE_GCA=true", "oauth-personal", False),
        ("", "gemini-api-key", True),
    ],
)
def test_gemini_signs_in_as_its_variables_say_and_gets_no_other_secrets(tmp_path, saved, chosen, store_lent):
    where = context(tmp_path, **{".env": saved, ".gemini/gemini-credentials.json": "sealed"})
    HARNESSES["gemini"].start(where, "", "hello")
    assert json.loads((where.home / ".gemini/settings.json").read_text())["security"]["auth"]["selectedType"] == chosen
    assert (where.home / ".gemini/gemini-credentials.json").exists() == store_lent


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_a_section_of_the_users_settings_may_be_null(tmp_path, name):
    where = context(tmp_path, **{f".{name}/settings.json": '{"env": null, "permissions": null, "security": null}'})
    assert HARNESSES[name].start(where, "", "hello").arguments and not HARNESSES[name].logged_in(where.environ)


@pytest.mark.parametrize(("name", "file"), [("codex", ".codex/config.toml"), ("gemini", ".gemini/settings.json")])
def test_broken_settings_of_the_users_are_named(tmp_path, name, file):
    with pytest.raises(Refused, match=file):
        HARNESSES[name].start(context(tmp_path, **{file: "{oops"}), "", "hello")


@pytest.mark.parametrize(
    "words",
    [
        'The code says {"findings": []}. I disagree: there is a bug.',
        '{"findings": []}\n{"findings": [{"title": "It does not say whether it blocks"}]}',
        '{"findings": [{"blocking": true, "title": "Cut off", "detail": {"findings": []}',
        '{"verdict": "fine"}',
    ],
)
def test_a_quoted_or_broken_report_is_not_an_empty_one(words):
    with pytest.raises(ValueError, match="does not end with a report"):
        critic.findings(words)
