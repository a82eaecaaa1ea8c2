"""Claude Code."""

import json
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from the_loop.core.model.values import Usage
from the_loop.host import safe_fs
from the_loop.host.harnesses import base, claude_settings
from the_loop.host.harnesses.base import Context, Harness, Json, Login, Plan
from the_loop.host.harnesses.claude_settings import UserSettings
from the_loop.host.harnesses.user_setup import Part

_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "Notification", "SessionEnd")
_USER_SETTINGS = (
    *("model", "effortLevel", "alwaysThinking", "apiKeyHelper", "aws", "gcp", "forceLogin", "attribution"),
    "skillOverrides",
)
_ACCOUNT = ("oauthAccount", "userID", "primaryApiKey", "theme", "lastOnboardingVersion", "hasSeen", "hasShown")
_MODEL_LOGINS = ("enterpriseGateway", "claudeAiOauth")  # The same file holds the user's tokens for other services.
_REFRESH = re.compile(r"refreshToken$", re.IGNORECASE)
_SESSIONS = ".claude/sessions"  # One file for each process, with its state.
_ASKING_TOOLS = "AskUserQuestion,EnterPlanMode,ExitPlanMode"
_NO_URL_HANDLER = {"disableDeepLinkRegistration": "disable"}  # It would be installed on the user's desktop.
_NO_CHECKOUT_SETTINGS = ["--setting-sources=user", "--strict-mcp-config"]


class Claude(Harness):
    name = "claude"
    hooks = True
    install = "Install it with `npm install -g @anthropic-ai/claude-code`"
    log_in = "Run `claude` and log in, or set ANTHROPIC_API_KEY."
    variables = claude_settings.VARIABLES
    keys = (*claude_settings.TOKENS, *claude_settings.CLOUDS)
    login_copy = ".claude/.credentials.json"
    system_files = claude_settings.POLICIES
    unneeded_hosts = (
        *("*.datadoghq.com", "*.sentry.io", "statsig.anthropic.com", "cdn.growthbook.io"),
        *("downloads.claude.ai", "mcp-proxy.anthropic.com", "raw.githubusercontent.com"),
    )
    transcripts = ".claude/projects"
    mentions = re.compile(r"@(?=\S)(?:(?<![\w\\/`'\"(<\[=:.+-]@)|(?<=[^\x00-\x7f]@))")

    def start(self, context: Context, conversation: str, prompt: str | None) -> Plan:
        env = self._configure(context)
        for name in list(base.files(context.home, _SESSIONS, ".json")):  # A killed process leaves its last state.
            context.write(name, {})
        settings = {
            "hooks": context.hooks(_EVENTS, 30) | context.hooks(["PermissionRequest"], base.PERMISSION_SECONDS),
            "disableAllHooks": False,
            "enableAllProjectMcpServers": not context.untrusted,  # Otherwise it asks, in a dialog.
            "skipDangerousModePermissionPrompt": True,
            "permissions": {"allow": ["Bash(the-loop *)", "Bash(git *)"]},
        }
        safe_fs.write(context.launch, "claude.json", json.dumps(settings).encode())
        arguments = [
            f"--settings={context.launch / 'claude.json'}",
            f"--permission-mode={'bypassPermissions' if context.confined else 'acceptEdits'}",
            f"--disallowedTools={_ASKING_TOOLS}",
            f"--append-system-prompt={base.ASK_INSTEAD}",
            *self._shared_arguments(context),
            *base.option("--resume", conversation),
        ]
        # Without it, Claude Code refuses to bypass its prompts for root, even in a sandbox.
        return Plan([*arguments, "--", prompt or ""], env | ({"IS_SANDBOX": "1"} if context.confined else {}))

    def review(self, context: Context) -> Plan:
        allowed = {"permissions": {"allow": ["Bash" if context.confined else f"Bash({context.run_tests})"]}}
        tools = ["--tools=Read,Grep,Glob,Bash", "--permission-mode=dontAsk", f"--settings={json.dumps(allowed)}"]
        arguments = ["-p", "--output-format=json", "--no-session-persistence", *tools]
        return Plan([*arguments, *self._shared_arguments(context)], self._configure(context))

    def verdict(self, output: str) -> tuple[str, Usage]:
        result = base.record(output)
        return result["result"], _usage(result["usage"]) + Usage(cost_usd=float(result.get("total_cost_usd", 0)))

    def _shared_arguments(self, context: Context) -> list[str]:
        return [
            *(_NO_CHECKOUT_SETTINGS if context.untrusted else []),
            *(f"--add-dir={path}" for path in (*context.checkouts[1:], *context.readable)),
            *base.option("--model", context.model),
            *base.option("--effort", context.effort),
        ]

    def _configure(self, context: Context) -> dict[str, str]:
        """Give the item's home the user's account and model settings, and the answers to the first-run dialogs."""
        user = UserSettings(context.environ)
        theirs, env = user.settings, dict(user.env)
        denied = {"permissions": base.pick(base.section(theirs, "permissions"), "deny", "ask")}
        context.write(".claude/settings.json", base.pick(theirs, *_USER_SETTINGS) | denied | _NO_URL_HANDLER)
        account, refused = base.pick(user.state, *_ACCOUNT), user.refused_key[-20:]
        if context.guard and (guarded := user.guarded(context.guard)):
            env |= guarded
            account.pop("primaryApiKey", None)
        key = refused or (user.variables | env).get("ANTHROPIC_API_KEY") or account.get("primaryApiKey", "")
        trust = {"hasTrustDialogAccepted": True, "hasClaudeMdExternalIncludesWarningShown": True}
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {
                "approved": [],
                "rejected": [],
                "rejected" if refused else "approved": [key[-20:]],
            },
            "projects": {str(path): trust for path in (*context.checkouts, *context.readable)},
        }
        context.write(".claude/.claude.json", account | answers | {"mcpServers": context.servers})
        env |= {"CLAUDE_CONFIG_DIR": str(context.home / ".claude"), "DISABLE_AUTOUPDATER": "1"}
        env["CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"] = "1"  # It would try GitHub at every start.
        return env | ({"ANTHROPIC_API_KEY": ""} if refused else {}) | {"CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1"}

    def setup(self, environ: Mapping[str, str]) -> list[Part]:
        folder, imports = base.user_folder(environ, "CLAUDE_CONFIG_DIR", ".claude"), ".claude/imported"
        return [
            Part("rules", folder / "rules", ".claude/rules", imports=imports),
            Part("instructions", folder / "CLAUDE.md", ".claude/CLAUDE.md", imports=imports),
            Part("skills", folder / "skills", ".claude/skills"),
            Part("subagents", folder / "agents", ".claude/agents"),
            Part("commands", folder / "commands", ".claude/commands"),
        ]

    def mcp_servers(self, environ: Mapping[str, str]) -> dict[str, Json]:
        """`claude mcp add` defines a server for one project unless told otherwise. Where two differ, neither counts."""
        state = UserSettings(environ).state
        local: dict[str, Json] = {}
        for project in base.sections(state, "projects").values():
            for name, server in base.sections(project, "mcpServers").items():
                local[name] = server if local.get(name, server) == server else {}
        return local | base.sections(state, "mcpServers")

    def left_behind(self, environ: Mapping[str, str]) -> list[str]:
        theirs = UserSettings(environ).settings
        return [
            *base.listed("hooks for", base.section(theirs, "hooks")),
            *base.listed("plugins", (name for name, on in base.section(theirs, "enabledPlugins").items() if on)),
            *base.listed("the output style", base.strings(theirs.get("outputStyle"))),
        ]

    def waiting(self, home: Path) -> bool:
        sessions = islice(base.files(home, _SESSIONS, ".json"), 50)
        return any(base.record(safe_fs.read(home, name, 65536)).get("status") == "waiting" for name in sessions)

    def login(self, environ: Mapping[str, str], model: str = "") -> Login | None:
        return UserSettings(environ).login()

    def lent(self, stored: Json) -> Json:
        return {
            entry: {
                name: None if _REFRESH.search(name) else value for name, value in base.section(stored, entry).items()
            }
            for entry in _MODEL_LOGINS
            if entry in stored
        }

    def renewal_time(self, login: Login, stored: Json) -> float | None:
        tokens = base.section(stored, next((entry for entry in _MODEL_LOGINS if entry in stored), ""))
        expires, renewable = tokens.get("expiresAt"), any(tokens[name] for name in tokens if _REFRESH.search(name))
        return expires / 1000 - base.RENEW_AHEAD_SECONDS if renewable and isinstance(expires, int | float) else None

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        user = UserSettings(environ)
        if not (login := user.login()) or user.state.get("primaryApiKey"):
            return True
        if login.keychain and "oauthAccount" in user.state:
            return True
        # After a refresh that failed, the file is still there, and blank.
        stored = base.user_json(Path(login.store))
        return bool(base.section(stored, "claudeAiOauth").get("accessToken") or stored.get("enterpriseGateway"))

    def endpoints(self, environ: Mapping[str, str]) -> list[str]:
        user = UserSettings(environ)
        return [*user.provider_endpoints(), *user.own_endpoints()]

    def own_endpoints(self, environ: Mapping[str, str]) -> list[str]:
        return UserSettings(environ).own_endpoints()

    def network(self, environ: Mapping[str, str]) -> dict[str, str]:
        return base.pick(UserSettings(environ).variables, *base.PROXIES, *base.CERTIFICATES)

    def cloud_files(self, environ: Mapping[str, str]) -> list[Path]:
        return UserSettings(environ).cloud_files()

    def silenced_by(self, environ: Mapping[str, str]) -> str:
        return UserSettings(environ).silenced_by()

    def resets_at(self, record: Json) -> float:
        limits = base.section(record, "quotaLimits")
        limited = record.get("error") == "rate_limit" and not record.get("isSidechain")
        return float(limits["resetsAt"]) if limited and limits else 0

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        if record["type"] == "cost-state":  # Written as it exits.
            return f"{record['sessionId']} {record['startTime']}", Usage(cost_usd=float(record["totalCostUSD"]))
        return (record["message"]["id"], _usage(record["message"]["usage"])) if record["type"] == "assistant" else None


def _usage(counts: Json) -> Usage:
    fresh = ("input_tokens", "output_tokens", "cache_creation_input_tokens")
    return Usage(sum(int(counts.get(name) or 0) for name in fresh), int(counts.get("cache_read_input_tokens") or 0))
