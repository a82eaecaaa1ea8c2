"""Claude Code."""

import json
import re
import sys
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from the_loop.core.model.values import Usage
from the_loop.host import safe_fs
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Context, Harness, Json, Plan

_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "Notification", "SessionEnd")
_USER_SETTINGS = ("model", "effortLevel", "alwaysThinking", "apiKeyHelper", "aws", "gcp", "forceLogin", "attribution")
_ACCOUNT = ("oauthAccount", "userID", "primaryApiKey", "theme", "lastOnboardingVersion", "hasSeen", "hasShown")
_SESSIONS = ".claude/sessions"  # One file for each process, with its state.
_ASKING_TOOLS = "AskUserQuestion,EnterPlanMode,ExitPlanMode"
_NO_URL_HANDLER = {"disableDeepLinkRegistration": "disable"}  # It would be installed on the user's desktop.
_NO_CHECKOUT_SETTINGS = ["--setting-sources=user", "--strict-mcp-config"]


class Claude(Harness):
    name = "claude"
    hooks = True
    install = "Install it with `npm install -g @anthropic-ai/claude-code`"
    log_in = "Run `claude` and log in, or set ANTHROPIC_API_KEY."
    variables = (
        *("ANTHROPIC_", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_", "CLAUDE_CODE_SKIP_", "CLAUDE_CODE_MAX_"),
        *("CLAUDE_CODE_DISABLE_", "CLAUDE_CODE_CLIENT_", "DISABLE_", "API_TIMEOUT_MS", "MAX_THINKING_TOKENS"),
        *("AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION", "CLOUD_ML_REGION"),
    )
    keys = (
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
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
        reading = ["--tools=Read,Grep,Glob", "--permission-mode=dontAsk", "--no-session-persistence"]
        return Plan(
            ["-p", "--output-format=json", *reading, *self._shared_arguments(context)], self._configure(context)
        )

    def verdict(self, output: str) -> tuple[str, Usage]:
        result = base.record(output)
        return result["result"], _usage(result["usage"]) + Usage(cost_usd=float(result.get("total_cost_usd", 0)))

    def _shared_arguments(self, context: Context) -> list[str]:
        return [
            *(_NO_CHECKOUT_SETTINGS if context.untrusted else []),
            *(f"--add-dir={path}" for path in context.checkouts[1:]),
            *base.option("--model", context.model),
            *base.option("--effort", context.effort),
        ]

    def _configure(self, context: Context) -> dict[str, str]:
        """Give the item's home the user's account and model settings, and the answers to the first-run dialogs."""
        environ, folder = context.environ, _folder(context.environ)
        theirs = base.user_json(folder / "settings.json")
        env = {name: str(value) for name, value in base.pick(base.section(theirs, "env"), *self.variables).items()}
        denied = {"permissions": base.pick(base.section(theirs, "permissions"), "deny", "ask")}
        context.write(".claude/settings.json", base.pick(theirs, *_USER_SETTINGS) | denied | _NO_URL_HANDLER)
        context.write(".claude/CLAUDE.md", base.user_text(folder / "CLAUDE.md"))
        state = _account(environ)
        account = base.pick(state, *_ACCOUNT)
        key = env.get("ANTHROPIC_API_KEY") or environ.get("ANTHROPIC_API_KEY") or account.get("primaryApiKey", "")
        # A key that the user turned down in favour of their subscription must not be billed here.
        refused = key[-20:] in base.section(state, "customApiKeyResponses").get("rejected", [])
        trust = {"hasTrustDialogAccepted": True, "hasClaudeMdExternalIncludesWarningShown": True}
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {
                "approved": [],
                "rejected": [],
                "rejected" if refused else "approved": [key[-20:]],
            },
            "projects": {str(path): trust for path in context.checkouts},
        }
        context.write(".claude/.claude.json", account | answers)
        env |= {"CLAUDE_CONFIG_DIR": str(context.home / ".claude"), "DISABLE_AUTOUPDATER": "1"}
        if sys.platform == "darwin":  # The keychain's entry is named after the folder that the user logged in with.
            env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = environ.get("CLAUDE_CONFIG_DIR", "")
        return env | ({"ANTHROPIC_API_KEY": ""} if refused else {}) | {"CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1"}

    def waiting(self, home: Path) -> bool:
        sessions = islice(base.files(home, _SESSIONS, ".json"), 50)
        return any(base.record(safe_fs.read(home, name, 65536)).get("status") == "waiting" for name in sessions)

    def logins(self, environ: Mapping[str, str]) -> dict[str, Path]:
        return {".claude/.credentials.json": _folder(environ) / ".credentials.json"}

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        theirs = base.user_json(_folder(environ) / "settings.json")
        account = base.pick(_account(environ), "oauthAccount", "primaryApiKey")
        return (
            bool(account) or "apiKeyHelper" in theirs or super().logged_in({**environ, **base.section(theirs, "env")})
        )

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        if record["type"] == "cost-state":  # Written as it exits.
            return f"{record['sessionId']} {record['startTime']}", Usage(cost_usd=float(record["totalCostUSD"]))
        return (record["message"]["id"], _usage(record["message"]["usage"])) if record["type"] == "assistant" else None


def _folder(environ: Mapping[str, str]) -> Path:
    return base.user_folder(environ, "CLAUDE_CONFIG_DIR", ".claude")


def _account(environ: Mapping[str, str]) -> Json:
    return base.user_json(base.user_folder(environ, "CLAUDE_CONFIG_DIR", "") / ".claude.json")


def _usage(counts: Json) -> Usage:
    fresh = ("input_tokens", "output_tokens", "cache_creation_input_tokens")
    return Usage(sum(int(counts.get(name) or 0) for name in fresh), int(counts.get("cache_read_input_tokens") or 0))
