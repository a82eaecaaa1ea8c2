"""Gemini CLI."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Usage
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Context, Harness, Json, Login, Plan
from the_loop.host.harnesses.keys import STAND_IN
from the_loop.host.harnesses.user_setup import Part

_EVENTS = ("SessionStart", "BeforeAgent", "AfterAgent", "Notification", "SessionEnd")
_READING_TOOLS = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]
# It holds a key that was typed in, and also extensions' secrets. So it is lent only where it is the login.
_KEY_STORE = "gemini-credentials.json"
_NO_ASKING = f"""\
[[rule]]
toolName = ["ask_user", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
denyMessage = "{base.ASK_INSTEAD}"
priority = 900
"""


class Gemini(Harness):
    name = "gemini"
    hooks = True
    install = "Install it with `npm install -g @google/gemini-cli`"
    log_in = (
        "Set GEMINI_API_KEY. Google has ended Gemini CLI's logins for personal accounts, so a Google login counts only "
        "with the GOOGLE_CLOUD_PROJECT of a Code Assist licence."
    )
    variables = (
        *("GEMINI_API_", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GOOGLE_VERTEX_"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
    )
    keys = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI")
    login_copy = ".gemini/oauth_creds.json"
    system_files = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
    unneeded_hosts = ("play.googleapis.com",)
    transcripts = ".gemini/tmp"
    hides_failures = True
    # Every dialog takes the composer's place, and a paste is dropped until the composer is first drawn.
    dialog = "#{||:#{m:*Action Required*,#{pane_title}},#{==:#{C/r:^ [*] |Type your message|.Pasted Text},0}}"
    unsent = "#{C/r:^ [*>] .Pasted Text}"
    empty = "#{C/r:^ [*>] +Type your message}"
    # It retries without end, or opens a dialog, and tells no hook of either.
    limited = "#{||:#{C/r:^ [^ ]+ Rate limit reached},#{&&:#{m:*Action Required*,#{pane_title}},#{C:Usage limit}}}"
    mentions = re.compile(r"@(?<!\\@)")

    def takes_prompt(self, *, resuming: bool) -> bool:
        """On resuming, a prompt on the command line may be sent before the history is loaded."""
        return not resuming

    def remembers(self, home: Path, conversation: str) -> bool:
        return super().remembers(home, conversation[:8])

    def start(self, context: Context, conversation: str, prompt: str | None) -> Plan:
        # No hook can answer its permission dialog. So it never asks, and outside the sandbox our hook vets each call.
        hooks = context.hooks(_EVENTS, 30_000)
        if not context.confined:
            hooks |= context.hooks(["BeforeTool"], base.PERMISSION_SECONDS * 1000)
        first = [f"--resume={conversation}"] if conversation else [f"--prompt-interactive={prompt}"]
        return self._plan(context, {"hooks": hooks}, ["--approval-mode=yolo", *first])

    def review(self, context: Context) -> Plan:
        shell = "run_shell_command" if context.confined else f"run_shell_command({context.run_tests})"
        return self._plan(
            context,
            {"tools": {"core": [*_READING_TOOLS, shell], "allowed": [shell]}},
            ["--output-format=json", "--prompt=Begin."],
        )

    def verdict(self, output: str) -> tuple[str, Usage]:
        result = base.record(output)
        spent = (model["tokens"] for model in result["stats"]["models"].values())
        return result["response"], sum(map(_usage, spent), Usage())

    def _plan(self, context: Context, own: Json, arguments: list[str]) -> Plan:
        folder, theirs = _folder(context.environ), base.user_json(_folder(context.environ) / "settings.json")
        saved = self._saved_variables(context.environ)
        variables = {**saved, **context.environ}
        auth = base.section(theirs, "security", "auth") | {"selectedType": self._auth_type(context.environ)}
        if auth["selectedType"] == "gemini-api-key" and not variables.get("GEMINI_API_KEY"):
            context.write(f".gemini/{_KEY_STORE}", base.user_text(folder / _KEY_STORE))
        settings = base.pick(theirs, "model", "privacy", "billing", "skills") | own
        settings |= {
            "security": {"auth": auth},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "ide": {"hasSeenNudge": True},
            "context": {"fileName": _instruction_files(theirs)},
            "mcpServers": context.servers,
        }
        context.write(".gemini/settings.json", settings)
        context.write(".gemini/policies/the-loop.toml", _NO_ASKING)
        cwd, note = context.standpoint()
        context.add_to(".gemini/GEMINI.md", note)
        arguments += base.option("--model", context.model)
        others = [str(path) for path in (*context.checkouts, *context.readable) if path != cwd]
        arguments += [f"--include-directories={path}" for path in others]
        # Otherwise it asks about them, in a dialog. It loads settings only from the folder that it starts in.
        context.write(".gemini/trustedFolders.json", dict.fromkeys(others, "TRUST_FOLDER"))
        env = {"GEMINI_CLI_HOME": str(context.home), "GEMINI_CLI_NO_RELAUNCH": "true"}
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        key = auth["selectedType"] == "gemini-api-key" and variables.get("GEMINI_API_KEY")
        if context.guard and key and "GEMINI_API_KEY_AUTH_MECHANISM" not in variables:
            url = variables.get("GOOGLE_GEMINI_BASE_URL") or "https://generativelanguage.googleapis.com"
            env["GOOGLE_GEMINI_BASE_URL"] = context.guard.relay(url, {"x-goog-api-key": key})
            env |= {name: STAND_IN for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY") if name in variables}
        return Plan(arguments, {name: value for name, value in saved.items() if name not in context.environ} | env, cwd)

    def setup(self, environ: Mapping[str, str]) -> list[Part]:
        folder = _folder(environ)
        names = _instruction_files(base.user_json(folder / "settings.json"))
        return [
            *(Part("instructions", folder / name, f".gemini/{name}", imports=".gemini/imported") for name in names),
            Part("skills", folder / "skills", ".gemini/skills"),
            Part("skills", folder.with_name(".agents") / "skills", ".agents/skills"),
            Part("subagents", folder / "agents", ".gemini/agents"),
        ]

    def mcp_servers(self, environ: Mapping[str, str]) -> dict[str, Json]:
        return base.sections(base.user_json(_folder(environ) / "settings.json"), "mcpServers")

    def left_behind(self, environ: Mapping[str, str]) -> list[str]:
        folder = _folder(environ)
        return [
            *base.listed("hooks for", base.section(base.user_json(folder / "settings.json"), "hooks")),
            *base.listed("extensions", (path.parent.name for path in folder.glob("extensions/*/*gemini-extension*"))),
            *base.listed("policies", base.names_in(folder / "policies")),
            *base.listed("commands", base.names_in(folder / "commands")),
        ]

    def _saved_variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        text = base.user_text(_folder(environ) / ".env") or base.user_text(_folder(environ).with_name(".env"))
        lines = re.findall(r"""(?m)^\s*(?:export\s+)?(\w+)[ \t]*=[ \t]*["']?([^\s"']+)""", text)
        return base.pick(dict(lines), *self.variables)

    def _variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        return {**self._saved_variables(environ), **environ}

    def _auth_type(self, environ: Mapping[str, str]) -> str:
        variables, theirs = self._variables(environ), base.user_json(_folder(environ) / "settings.json")
        chosen = str(base.section(theirs, "security", "auth").get("selectedType") or _default_auth_type(variables))
        left_over = chosen == "oauth-personal" and not base.pick(variables, "GOOGLE_CLOUD_PROJECT")
        return "gemini-api-key" if left_over and variables.get("GEMINI_API_KEY") else chosen

    def login(self, environ: Mapping[str, str], model: str = "") -> Login | None:
        """Google's refresh tokens can be used again and again, so each item renews its own copy."""
        login = Login(str(_folder(environ) / "oauth_creds.json"))
        return login if self._auth_type(environ) == "oauth-personal" else None

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        variables = self._variables(environ)
        if login := self.login(environ):
            return Path(login.store).is_file() and bool(base.pick(variables, "GOOGLE_CLOUD_PROJECT"))
        return (_folder(environ) / _KEY_STORE).is_file() or any(map(variables.get, self.keys))

    def endpoints(self, environ: Mapping[str, str]) -> list[str]:
        known = {
            "gemini-api-key": base.https("generativelanguage.googleapis.com"),
            "vertex-ai": base.vertex(self._variables(environ).get("GOOGLE_CLOUD_LOCATION", "")),
        }
        code_assist = base.https("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
        return [*known.get(self._auth_type(environ), code_assist), *self.own_endpoints(environ)]

    def own_endpoints(self, environ: Mapping[str, str]) -> list[str]:
        return base.urls(map(self._variables(environ).get, ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL")))

    def silenced_by(self, environ: Mapping[str, str]) -> str:
        for path in (Path(folder, "settings.json") for folder in self.system_files):
            with suppress(Refused):  # It is not the user's to correct.
                if base.section(base.user_json(path), "hooksConfig").get("enabled") is False:
                    return f"`hooksConfig.enabled` in {path}"
        return ""

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        return (record["id"], _usage(record["tokens"])) if record.get("tokens") else None

    def failure(self, record: Json) -> str | None:
        return {"error": str(record.get("content")), "user": "", "gemini": ""}.get(record["type"])


def _folder(environ: Mapping[str, str]) -> Path:
    return base.user_folder(environ, "GEMINI_CLI_HOME", "") / ".gemini"


def _instruction_files(settings: Json) -> list[str]:
    named = base.strings(base.section(settings, "context").get("fileName"))
    return list(dict.fromkeys([*(name for name in named if re.fullmatch(r"[\w.-]+\.(md|txt)", name)), "GEMINI.md"]))


def _default_auth_type(variables: Mapping[str, str]) -> str:
    """For a user who has chosen none. The CLI would ask, in a dialog."""
    if variables.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    only_a_cloud_key = variables.get("GOOGLE_API_KEY") and not variables.get("GEMINI_API_KEY")
    return "vertex-ai" if only_a_cloud_key or variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" else "gemini-api-key"


def _usage(counts: Json) -> Usage:
    return Usage(int(counts["total"]) - int(counts.get("cached", 0)), int(counts.get("cached", 0)))
