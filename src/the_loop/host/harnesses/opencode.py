"""OpenCode. Its plugin takes messages from files, so no key is sent and no port is opened."""

import json
import re
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from the_loop.core.model.values import Usage
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Context, Harness, Json, Plan

_USER_SETTINGS = ("model", "small_model", "provider", "enabled_providers", "disabled_providers")
_READING = dict.fromkeys(("read", "glob", "grep", "list"), "allow")
_CONFINED = {"*": "allow"}
_UNCONFINED = {
    "*": "ask",
    **_READING,
    **dict.fromkeys(("edit", "todowrite", "task", "skill", "lsp"), "allow"),
    "bash": {"*": "ask", "git *": "allow", "the-loop *": "allow"},
}


class OpenCode(Harness):
    name = "opencode"
    hooks = True
    install = "Install it with `npm install -g opencode-ai`"
    log_in = "Run `opencode auth login`, or set your provider's API key."
    keys = (
        *("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        *("OPENROUTER_API_KEY", "OPENCODE_API_KEY", "GROQ_API_KEY", "DEEPSEEK_API_KEY", "XAI_API_KEY"),
    )
    variables = (*keys, "ANTHROPIC_", "OPENAI_", "OPENCODE_DISABLE_")
    transcripts = ".opencode-usage"  # The plugin writes it. OpenCode's own record is a database.
    mentions = None
    inbox = True

    def takes_prompt(self, *, resuming: bool) -> bool:
        return False

    def start(self, context: Context, conversation: str, prompt: str | None) -> Plan:
        plugin = Path(shutil.copy(Path(__file__).with_name("opencode.js"), context.launch))
        (context.launch / "inbox").mkdir()
        arguments = base.option("--session", conversation)
        plan = self._plan(
            context, arguments, {"plugin": [plugin.as_uri()]}, _CONFINED if context.confined else _UNCONFINED
        )
        plan.env["THE_LOOP_OPENCODE"] = json.dumps(
            {
                "hook": context.hook,
                "inbox": str(context.launch / "inbox"),
                "records": str(context.home / self.transcripts),
                "conversation": conversation,
                "model": context.model,
                "variant": context.effort,
            }
        )
        return plan

    def review(self, context: Context) -> Plan:
        return self._plan(context, ["run", "--format=json"], {}, {"*": "deny", **_READING})

    def verdict(self, output: str) -> tuple[str, Usage]:
        parts = [base.record(line).get("part", {}) for line in output.split("\n")]
        words = [part["text"] for part in parts if part.get("type") == "text"]
        return words[-1], sum((_usage(part) for part in parts if "tokens" in part), Usage())

    def _plan(self, context: Context, arguments: list[str], own: Json, permission: Json) -> Plan:
        environ, config = context.environ, _user_config(context.environ)
        cwd, note = context.standpoint()  # OPENCODE_DISABLE_PROJECT_CONFIG alone still loads a checkout's plugins.
        others = {f"{path}/*": "allow" for path in context.checkouts if path != cwd}
        permission = permission | {"question": "deny"} | ({"external_directory": others} if others else {})
        own |= {"permission": permission, "share": "disabled", "autoupdate": False, "snapshot": False}
        context.write(".config/opencode/opencode.json", config)
        context.write(
            ".config/opencode/AGENTS.md", f"{base.user_text(_config_folder(environ) / 'AGENTS.md')}\n\n{note}"
        )
        state = base.user_folder(environ, "XDG_STATE_HOME", ".local/state")
        context.write(".local/state/opencode/model.json", base.user_json(state / "opencode/model.json"))  # Last used.
        folders = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}
        env = {
            **{f"XDG_{kind}_HOME": str(context.home / folder) for kind, folder in folders.items()},
            **({"OPENCODE_DISABLE_PROJECT_CONFIG": "1"} if context.untrusted else {}),
            "OPENCODE_CONFIG_CONTENT": json.dumps(own),  # It outranks the checkout's own configuration.
            "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(),  # In case a checkout's configuration opens a port.
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        return Plan([*arguments, *base.option("--model", context.model)], env, cwd)

    def named_variables(self, environ: Mapping[str, str]) -> list[str]:
        config = _user_config(environ)
        providers = base.section(config, "provider")
        listed = [name for provider in providers for name in base.section(providers, provider).get("env") or ()]
        return [*re.findall(r"\{env:(\w+)\}", json.dumps(config)), *map(str, listed)]

    def logins(self, environ: Mapping[str, str]) -> dict[str, Path]:
        data = base.user_folder(environ, "XDG_DATA_HOME", ".local/share")
        return {".local/share/opencode/auth.json": data / "opencode/auth.json"}

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        return "provider" in _user_config(environ) or super().logged_in(environ)

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        return record["id"], _usage(record)


def _config_folder(environ: Mapping[str, str]) -> Path:
    return base.user_folder(environ, "XDG_CONFIG_HOME", ".config") / "opencode"


def _user_config(environ: Mapping[str, str]) -> Json:
    paths = [_config_folder(environ) / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    config: Json = {}
    for path in [*paths, *map(Path, filter(None, [environ.get("OPENCODE_CONFIG")]))]:
        config = _merged(config, _with_files(base.pick(base.user_json(path), *_USER_SETTINGS), path.parent, environ))
    return config


def _merged(earlier: Json, later: Json) -> Json:
    both = {key for key in later if isinstance(later[key], dict) and isinstance(earlier.get(key), dict)}
    return earlier | later | {key: _merged(earlier[key], later[key]) for key in both}


def _with_files(config: Json, folder: Path, environ: Mapping[str, str]) -> Json:
    """Fill in each `{file:PATH}`, which the sandbox would hide."""

    def contents(reference: re.Match[str]) -> str:
        return json.dumps(base.user_text(base.user_path(environ, folder, reference[1])).strip())[1:-1]

    return base.record(re.sub(r'\{file:([^}"]+)\}', contents, json.dumps(config, ensure_ascii=False)))


def _usage(step: Json) -> Usage:
    tokens = step["tokens"]
    fresh = tokens["input"] + tokens["output"] + tokens["reasoning"] + tokens["cache"]["write"]
    return Usage(int(fresh), int(tokens["cache"]["read"]), float(step["cost"]))
