"""Codex."""

import base64
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Usage
from the_loop.host import toml
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Context, Harness, Json, Login, Plan
from the_loop.host.harnesses.keys import BEARER, STAND_IN
from the_loop.host.harnesses.user_setup import Part

_USER_SETTINGS = (
    *("model", "openai_base_url", "chatgpt_base_url", "forced_", "service_tier", "oss_provider"),
    *("personality", "web_search", "analytics", "notice", "project_doc_"),
)
_USER_FILES = ("model_catalog_json", "model_instructions_file")  # Settings whose files the sandbox would hide.
_RESET = re.compile(r"[Tt]ry again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)")
_LOCAL_PROVIDERS = {"ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234"}
_UNDATED_TOKEN_SECONDS = 8 * 86_400  # Codex renews a token that names no expiry at this age.


class Codex(Harness):
    name = "codex"
    hooks = True
    install = "Install it with `npm install -g @openai/codex`"
    log_in = 'Run `codex login` with `cli_auth_credentials_store = "file"`, or set OPENAI_API_KEY.'
    variables = ("OPENAI_", "CODEX_API_KEY", "CODEX_CA_", "CODEX_REFRESH_TOKEN_URL_OVERRIDE")
    keys = ("OPENAI_API_KEY", "CODEX_API_KEY")
    login_copy = ".codex/auth.json"
    system_files = ("/etc/codex",)
    unneeded_hosts = ("ab.chatgpt.com", "*.sentry.io", "raw.githubusercontent.com")
    transcripts = ".codex/sessions"
    hides_failures = True
    # Enter approves whatever is asked. The cursor shows only while the composer has the keyboard.
    dialog = "#{||:#{m:*Action Required*,#{pane_title}},#{==:#{cursor_flag},0}}"
    failed_turn = "#{C/r:^■ }"
    mentions = None

    def start(self, context: Context, conversation: str, prompt: str | None) -> Plan:
        hooks = context.hooks(["SessionStart", "UserPromptSubmit", "Stop"], 30)
        hooks |= context.hooks(["Interrupt", "SessionEnd"], 3)  # Codex allows these no longer.
        hooks |= context.hooks(["PermissionRequest"], base.PERMISSION_SECONDS)
        # Codex's own sandbox stands in where ours is off. It would shut out git and the daemon unless told otherwise.
        roots = [str(root) for path in context.checkouts for root in (path, path / ".git")]
        cwd, note = context.standpoint()
        own = {
            "hooks": hooks,
            "developer_instructions": note,
            "sandbox_workspace_write": {"network_access": True, "writable_roots": roots},
        }
        sandbox, approval = ("danger-full-access", "never") if context.confined else ("workspace-write", "on-request")
        arguments = ["--no-daemon", "--dangerously-bypass-hook-trust", "-s", sandbox, "-a", approval]
        configured = self._configure(context, cwd, own)
        arguments += configured.arguments
        text = prompt or ""
        text = f"[the-loop]\n{text}" if text.lstrip().startswith(("!", "/")) else text  # It would be run.
        tail = ["resume", *arguments, "--", conversation, text] if conversation else [*arguments, "--", text]
        return Plan(tail, configured.env, cwd)

    def review(self, context: Context) -> Plan:
        cwd, note = context.standpoint()  # In a folder that it does not trust, it runs no command unasked.
        sandbox = "danger-full-access" if context.confined else "workspace-write"
        arguments = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "-s", sandbox]
        arguments += [f"--add-dir={path}" for path in context.checkouts]
        own: Json = {"developer_instructions": note, "sandbox_workspace_write": {"exclude_slash_tmp": True}}
        configured = self._configure(context, cwd, own)
        return Plan([*arguments, *configured.arguments, "-"], configured.env, cwd)

    def verdict(self, output: str) -> tuple[str, Usage]:
        events = [base.record(line) for line in output.split("\n")]
        words = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        return words[-1], next(_usage(event["usage"]) for event in [*events, {"usage": {}}] if "usage" in event)

    def _configure(self, context: Context, trusted: Path, own: Json) -> Plan:
        environ, theirs = context.environ, _user_config(context.environ)
        config = base.pick(theirs, *_USER_SETTINGS) | own
        trust = {str(path): "untrusted" for path in context.checkouts} | {str(trusted): "trusted"}
        config |= {
            "projects": {path: {"trust_level": level} for path, level in trust.items()},
            "check_for_update_on_startup": False,
            "features": {"plugins": False, "apps": False, "daemon_updates": False},
            "notice": base.section(config, "notice") | {"hide_rate_limit_model_nudge": True},
            # By default, a command does not inherit variables that are named like THE_LOOP_TOKEN.
            "shell_environment_policy": {"ignore_default_excludes": True},
            "allow_login_shell": False,  # A login shell would set PATH anew, without `the-loop`.
        }
        for setting in config.keys() & _USER_FILES:
            path = base.user_path(environ, _folder(environ), str(config[setting]))
            context.write(f".codex/{setting}", base.user_text(path))
            config[setting] = str(context.home / ".codex" / setting)
        mine = base.strings(theirs.get("developer_instructions"))
        config["developer_instructions"] = "\n\n".join([*mine, config["developer_instructions"]])
        config |= _for_copies(context, theirs, self.setup(environ))
        if context.servers:
            config["mcp_servers"] = {name: _server(one, context) for name, one in context.servers.items()}
        if context.effort:
            config["model_reasoning_effort"] = context.effort
        context.write(".codex/config.toml", toml.document(config))
        keyed = self._with_key(context, theirs)
        env = keyed.env | {"CODEX_HOME": str(context.home / ".codex")}
        return Plan([*keyed.arguments, *base.option("--model", context.model)], env)

    def _with_key(self, context: Context, config: Json) -> Plan:
        """A relay's address goes on the command line, where a sandbox with no network of its own can correct it."""
        environ, guard, provider = context.environ, context.guard, _provider(config)
        name, variable = str(config.get("model_provider", "openai")), str(provider.get("env_key", ""))
        key = environ.get(variable, "") if variable else _openai_key(environ) * _uses_openai_login(config)
        setting, url = f"model_providers.{name}.base_url", provider.get("base_url")
        if name == "openai":
            setting, url = "openai_base_url", config.get("openai_base_url") or environ.get("OPENAI_BASE_URL")
        arguments, hidden = [], {*self.keys} - {variable} if guard else set()
        if guard and key and "." not in name:
            relay = guard.relay(url or "https://api.openai.com/v1", {BEARER: key})
            arguments = ["-c", f'{setting}="{relay}"']
            key, hidden = STAND_IN, {*self.keys, variable}
        if key and not variable:  # Its terminal interface reads no key variable.
            context.write(".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": key})
        return Plan(arguments, {one: STAND_IN if key == STAND_IN else "" for one in hidden if one in environ})

    def setup(self, environ: Mapping[str, str]) -> list[Part]:
        folder = _folder(environ)
        return [
            *(Part("instructions", folder / name, f".codex/{name}") for name in ("AGENTS.md", "AGENTS.override.md")),
            Part("rules", folder / "rules", ".codex/rules", ".rules"),
            Part("skills", folder / "skills", ".codex/skills"),
            base.shared_skills(environ),
            Part("subagents", folder / "agents", ".codex/agents", ".toml"),
            *(
                Part("subagents", base.user_path(environ, folder, path), f".codex/roles/{number}.toml", ".toml")
                for number, role in enumerate(base.sections(_user_config(environ), "agents").values())
                for path in base.strings(role.get("config_file"))
                if not base.user_path(environ, folder, path).is_relative_to(folder / "agents")
            ),
        ]

    def mcp_servers(self, environ: Mapping[str, str]) -> dict[str, Json]:
        return base.sections(_user_config(environ), "mcp_servers")

    def left_behind(self, environ: Mapping[str, str]) -> list[str]:
        theirs, folder = _user_config(environ), _folder(environ)
        hooks = base.section(theirs, "hooks") | base.section(
            base.record(base.user_text(folder / "hooks.json")), "hooks"
        )
        return [
            *base.listed("hooks for", hooks.keys() - {"state"}),
            *base.listed("plugins", base.section(theirs, "plugins")),
            *base.listed("prompts", base.names_in(folder / "prompts")),
        ]

    def named_variables(self, environ: Mapping[str, str]) -> list[str]:
        provider = _provider(_user_config(environ))
        return [
            str(name)
            for name in (provider.get("env_key"), *base.section(provider, "env_http_headers").values())
            if name
        ]

    def login(self, environ: Mapping[str, str], model: str = "") -> Login | None:
        if not _uses_openai_login(_user_config(environ)) or _openai_key(environ):
            return None
        return Login(str(_folder(environ) / "auth.json"), ("debug", "models"))

    def lent(self, stored: Json) -> Json:
        tokens = base.section(stored, "tokens")
        return stored | ({"tokens": tokens | {"refresh_token": ""}, "OPENAI_API_KEY": None} if tokens else {})

    def renewal_time(self, login: Login, stored: Json) -> float | None:
        tokens = base.section(stored, "tokens")
        if not tokens.get("refresh_token"):
            return None
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            claims = base.record(base64.urlsafe_b64decode(tokens["access_token"].split(".")[1] + "=="))
            return float(claims["exp"]) - base.RENEW_AHEAD_SECONDS
        with suppress(LookupError, TypeError, ValueError):
            return datetime.fromisoformat(stored["last_refresh"]).timestamp() + _UNDATED_TOKEN_SECONDS
        return None

    def endpoints(self, environ: Mapping[str, str]) -> list[str]:
        config, own = _user_config(environ), self.own_endpoints(environ)
        if config.get("model_provider") == "amazon-bedrock":
            return [*base.bedrock(str(base.section(_provider(config), "aws").get("region", "us-east-1"))), *own]
        openai = base.https("api.openai.com", "chatgpt.com", "auth.openai.com")
        return [*(openai if _uses_openai_login(config) else []), *own]

    def own_endpoints(self, environ: Mapping[str, str]) -> list[str]:
        config = _user_config(environ)
        named = [config.get("openai_base_url"), config.get("chatgpt_base_url"), _provider(config).get("base_url")]
        named += [environ.get("OPENAI_BASE_URL"), environ.get("CODEX_REFRESH_TOKEN_URL_OVERRIDE")]
        return base.urls([*named, _LOCAL_PROVIDERS.get(str(config.get("model_provider")))])

    def silenced_by(self, environ: Mapping[str, str]) -> str:
        path = Path(self.system_files[0], "requirements.toml")
        with suppress(Refused):  # It is not the user's to correct.
            policy = _read_toml(path)
            if policy.get("allow_managed_hooks_only") is True:
                return f"`allow_managed_hooks_only` in {path}"
            if base.section(policy, "features").get("hooks") is False:
                return f"`features.hooks` in {path}"
        return ""

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        other = _user_config(environ).get("model_provider", "openai") != "openai"
        return other or bool(_openai_key(environ)) or super().logged_in(environ)

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        payload = record["payload"]
        return ("", _usage(payload["info"]["total_token_usage"])) if payload["type"] == "token_count" else None

    def resets_at(self, record: Json) -> float:
        """It is given in local time, without its seconds, and without its date if that is today's."""
        if not (stated := _RESET.search(self.failure(record) or "")):
            return 0
        today = datetime.fromisoformat(record["timestamp"]).astimezone()
        day = " ".join(stated.groups()[:3]) if stated[1] else f"{today:%b %d %Y}"
        return datetime.strptime(f"{day} {stated[4]}", "%b %d %Y %I:%M %p").astimezone().timestamp() + 60

    def failure(self, record: Json) -> str | None:
        payload = record["payload"]
        if payload["type"] not in ("task_started", "task_complete"):
            return None
        return str(payload["error"]["message"]) if payload.get("error") else ""


def _folder(environ: Mapping[str, str]) -> Path:
    return base.user_folder(environ, "CODEX_HOME", ".codex")


def _user_config(environ: Mapping[str, str]) -> Json:
    return _read_toml(_folder(environ) / "config.toml")


def _for_copies(context: Context, theirs: Json, parts: list[Part]) -> Json:
    """The settings that name skills and subagents by their paths."""

    def copy_of(written: object) -> Path | None:
        path = base.user_path(context.environ, _folder(context.environ), str(written))
        holding = (part for part in parts if path.is_relative_to(part.source))
        return next((context.home / part.target / path.relative_to(part.source) for part in holding), None)

    agents = dict(base.section(theirs, "agents"))
    for name, role in base.sections(theirs, "agents").items():
        if "config_file" in role and (copy := copy_of(role["config_file"])) and copy.exists():
            agents[name] = role | {"config_file": str(copy)}
        elif "config_file" in role:
            del agents[name]
    skills = [one for one in base.section(theirs, "skills").get("config") or () if isinstance(one, dict)]
    copies = [one | {"path": str(copy)} for one in skills if (copy := copy_of(one.get("path")))]
    return {"agents": agents, "skills": {"config": skills + copies}}


def _server(server: Json, context: Context) -> Json:
    """Codex hands a server next to no variables, and one without the proxy's reaches nothing."""
    inherited = {"env_vars": [*(server.get("env_vars") or ()), *context.variables]} if "command" in server else {}
    return server | inherited | {"enabled": True}


def _openai_key(environ: Mapping[str, str]) -> str:
    """Empty for a ChatGPT login. What is stored outranks the variables."""
    if not (stored := base.record(base.user_text(_folder(environ) / "auth.json"))):
        return next(filter(None, map(environ.get, Codex.keys)), "")
    return str(stored.get("OPENAI_API_KEY") or "") if stored.get("auth_mode") in (None, "apikey") else ""


def _provider(config: Json) -> Json:
    return base.section(config, "model_providers", str(config.get("model_provider")))


def _uses_openai_login(config: Json) -> bool:
    return config.get("model_provider", "openai") == "openai" or _provider(config).get("requires_openai_auth") is True


def _read_toml(path: Path) -> Json:
    try:
        return tomllib.loads(base.user_text(path))
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"{path} is not valid TOML ({error}). Correct it.") from error


def _usage(counts: Json) -> Usage:
    cached = int(counts.get("cached_input_tokens", 0))
    return Usage(int(counts.get("input_tokens", 0)) - cached + int(counts.get("output_tokens", 0)), cached)
