"""OpenCode. Its plugin takes messages from files, so no key is sent and no port is opened."""

import glob
import json
import re
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path

from the_loop.core.model.values import Usage
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Context, Harness, Json, Login, Plan
from the_loop.host.harnesses.keys import BEARER, STAND_IN, KeyGuard
from the_loop.host.harnesses.user_setup import Part

_USER_SETTINGS = ("model", "small_model", "provider", "enabled_providers", "disabled_providers")
_OF_AGENTS = ("description", "disable", "hidden", "mode", "permission", "prompt", "steps", "temperature", "tools")
_FOLDER = ".config/opencode"
_READING = dict.fromkeys(("read", "glob", "grep", "list"), "allow")
_CONFINED = {"*": "allow"}
_UNCONFINED = {
    "*": "ask",
    **_READING,
    **dict.fromkeys(("edit", "todowrite", "task", "skill", "lsp"), "allow"),
    "bash": {"*": "ask", "git *": "allow", "the-loop *": "allow"},
}
_HOSTS = {
    "anthropic": ("api.anthropic.com",),
    "openai": ("api.openai.com", "chatgpt.com", "auth.openai.com"),
    "google": ("generativelanguage.googleapis.com",),
    "openrouter": ("openrouter.ai",),
    "opencode": ("opencode.ai",),
    "groq": ("api.groq.com",),
    "deepseek": ("api.deepseek.com",),
    "xai": ("api.x.ai",),
    "mistral": ("api.mistral.ai",),
    "github-copilot": ("*.githubcopilot.com",),
}
# By provider: its library, its key's variable and its address.
_KEYED = {
    "anthropic": ("@ai-sdk/anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    "openai": ("@ai-sdk/openai", "OPENAI_API_KEY", "https://api.openai.com/v1"),
    "google": ("@ai-sdk/google", "GOOGLE_GENERATIVE_AI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"),
    "openrouter": ("@ai-sdk/openai-compatible", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
}
_KEY_HEADERS = {"@ai-sdk/anthropic": "x-api-key", "@ai-sdk/google": "x-goog-api-key"}
_KEY_HEADERS |= dict.fromkeys(("@ai-sdk/openai", "@ai-sdk/openai-compatible"), BEARER)
_CATALOGUES = ("models.dev", "models.opencode.ai")
# It renews a login only on the way to a model.
_RENEWAL = ("run", "--pure", "--title=Login renewed for the-loop", "Reply with OK.")
_RENEWAL_SETTINGS = {"permission": {"*": "deny"}, "share": "disabled", "autoupdate": False, "snapshot": False}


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
    login_copy = ".local/share/opencode/auth.json"
    system_files = ("/etc/opencode", "/Library/Application Support/opencode")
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
        bash = "allow" if context.confined else {"*": "deny", str(context.run_tests): "allow"}
        return self._plan(context, ["run", "--format=json"], {}, {"*": "deny", **_READING, "bash": bash})

    def verdict(self, output: str) -> tuple[str, Usage]:
        parts = [base.record(line).get("part", {}) for line in output.split("\n")]
        words = [part["text"] for part in parts if part.get("type") == "text"]
        return words[-1], sum((_usage(part) for part in parts if "tokens" in part), Usage())

    def _plan(self, context: Context, arguments: list[str], own: Json, permission: Json) -> Plan:
        environ, config = context.environ, _user_config(context.environ)
        cwd, note = context.standpoint()  # OPENCODE_DISABLE_PROJECT_CONFIG alone still loads a checkout's plugins.
        others = {f"{path}/*": "allow" for path in (*context.checkouts, *context.readable) if path != cwd}
        permission = permission | {"question": "deny"} | ({"external_directory": others} if others else {})
        own |= {"permission": permission, "share": "disabled", "autoupdate": False, "snapshot": False}
        relayed, hidden = _relayed(context.guard, config, environ) if context.guard else ({}, set())
        own, config = own | relayed, _merged(config, relayed)
        context.write(f"{_FOLDER}/opencode.json", config | _with_setup(context, reviewing="plugin" not in own))
        context.add_to(f"{_FOLDER}/AGENTS.md", note)
        context.write(".local/state/opencode/model.json", _last_used(environ))
        folders = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}
        env = {
            **{name: STAND_IN for name in (*self.keys, *self.named_variables(environ)) if environ.get(name) in hidden},
            **{f"XDG_{kind}_HOME": str(context.home / folder) for kind, folder in folders.items()},
            **({"OPENCODE_DISABLE_PROJECT_CONFIG": "1"} if context.untrusted else {}),
            "OPENCODE_CONFIG_CONTENT": json.dumps(own),  # It outranks the checkout's own configuration.
            "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(),  # In case a checkout's configuration opens a port.
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        return Plan([*arguments, *base.option("--model", context.model)], env, cwd)

    def setup(self, environ: Mapping[str, str]) -> list[Part]:
        folder, claude = _config_folder(environ), base.user_folder(environ, "HOME", "") / ".claude"
        declined = any(base.switched_on(environ, f"OPENCODE_DISABLE_CLAUDE_CODE{end}") for end in ("", "_PROMPT"))
        instructions = folder / "AGENTS.md" if declined or (folder / "AGENTS.md").exists() else claude / "CLAUDE.md"
        more = base.strings(base.section(_user_config(environ, ("skills",)), "skills").get("paths"))
        return [
            Part("instructions", instructions, f"{_FOLDER}/AGENTS.md"),
            *_named_instructions(environ),
            *(Part("skills", folder / name, f"{_FOLDER}/{name}") for name in ("skill", "skills")),
            *(
                Part("skills", base.user_path(environ, folder, path), f"{_FOLDER}/skills/from-{number}")
                for number, path in enumerate(more)
                if path.startswith(("/", "~/"))
            ),
            Part("skills", claude / "skills", ".claude/skills"),
            base.shared_skills(environ),
            *(Part("subagents", folder / name, f"{_FOLDER}/{name}") for name in ("agent", "agents")),
        ]

    def mcp_servers(self, environ: Mapping[str, str]) -> dict[str, Json]:
        return base.sections(_user_config(environ, ("mcp",)), "mcp")

    def left_behind(self, environ: Mapping[str, str]) -> list[str]:
        folder, theirs = _config_folder(environ), _user_config(environ, ("plugin", "instructions"))
        plugins = [*base.strings(theirs.get("plugin")), *base.names_in(folder / "plugin", folder / "plugins")]
        return [
            *base.listed("plugins", plugins),
            *base.listed("tools", base.names_in(folder / "tool", folder / "tools")),
            *base.listed("commands", base.names_in(folder / "command", folder / "commands")),
            *base.listed("instructions at", base.urls(base.strings(theirs.get("instructions")))),
        ]

    def named_variables(self, environ: Mapping[str, str]) -> list[str]:
        config = _user_config(environ)
        providers = base.section(config, "provider")
        listed = [name for provider in providers for name in base.section(providers, provider).get("env") or ()]
        return [*re.findall(r"\{env:(\w+)\}", json.dumps(config)), *map(str, listed)]

    def login(self, environ: Mapping[str, str], model: str = "") -> Login | None:
        model, env = model or _default_model(environ), {"OPENCODE_CONFIG_CONTENT": json.dumps(_RENEWAL_SETTINGS)}
        renewal, provider = (*_RENEWAL, *base.option("--model", model)), model.partition("/")[0]
        return Login(str(_store(environ)), renewal, env, provider=provider)

    def lent(self, stored: Json) -> Json:
        return {name: entry | {"refresh": ""} if _expires(entry) else entry for name, entry in stored.items()}

    def renewal_time(self, login: Login, stored: Json) -> float | None:
        in_use = (entry for name, entry in stored.items() if login.provider in ("", name))
        return min(filter(None, map(_expires, in_use)), default=None)

    def endpoints(self, environ: Mapping[str, str]) -> list[str]:
        """Of each provider that the user has set up, since an item may choose among their models."""
        providers = {*base.section(_user_config(environ), "provider"), *base.user_json(_store(environ))}
        providers |= {
            key.partition("_")[0].lower().replace("gemini", "google") for key in self.keys if environ.get(key)
        }
        known = base.https(
            *(host for provider in sorted(providers or {"opencode"}) for host in _HOSTS.get(provider, ()))
        )
        if "amazon-bedrock" in providers:
            options = base.section(_user_config(environ), "provider", "amazon-bedrock", "options")
            known += base.bedrock(options.get("region") or environ.get("AWS_REGION", "us-east-1"))
        return [*known, *base.https(*_CATALOGUES), *self.own_endpoints(environ)]

    def own_endpoints(self, environ: Mapping[str, str]) -> list[str]:
        providers = base.section(_user_config(environ), "provider")
        named = [str(base.section(providers, name, "options").get("baseURL")) for name in providers]
        named += [environ.get(name, "") for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")]
        return base.urls(_filled(text, environ) for text in named)

    def logged_in(self, environ: Mapping[str, str]) -> bool:
        return "provider" in _user_config(environ) or super().logged_in(environ)

    def usage(self, record: Json) -> tuple[str, Usage] | None:
        return record["id"], _usage(record)


def _instructions(environ: Mapping[str, str]) -> list[str]:
    return base.strings(_user_config(environ, ("instructions",)).get("instructions"))


def _named_instructions(environ: Mapping[str, str]) -> list[Part]:
    """A relative pattern is about the project, so only the others name files of the user's."""
    patterns = [base.user_path(environ, Path(), one) for one in _instructions(environ) if one.startswith(("/", "~/"))]
    paths = [Path(path) for pattern in patterns for path in sorted(glob.glob(str(pattern)))]  # noqa: PTH207
    return [Part("instructions", path, f"{_FOLDER}/instructions/{number}.md") for number, path in enumerate(paths)]


def _with_setup(context: Context, *, reviewing: bool) -> Json:
    environ = context.environ
    relative = [one for one in _instructions(environ) if not one.startswith(("/", "~/", "http://", "https://"))]
    copies = [str(context.home / part.target) for part in _named_instructions(environ)]
    # The permissions of a main agent would outrank ours.
    agents = {} if reviewing else base.sections(_user_config(environ, ("agent",)), "agent")
    return {
        "instructions": [*([] if context.untrusted else relative), *copies],
        "agent": {name: base.pick(one, *_OF_AGENTS) for name, one in agents.items() if name not in ("build", "plan")},
        "mcp": {name: server | {"enabled": True} for name, server in context.servers.items()},
    }


def _relayed(guard: KeyGuard, config: Json, environ: Mapping[str, str]) -> tuple[Json, set[str]]:
    """The settings that send providers to relays, and the keys that those hold."""
    providers, keys, stored = {}, set(), base.user_json(_store(environ))
    for name in sorted({*base.section(config, "provider"), *_KEYED} - stored.keys()):
        provider, (library, variable, url) = base.section(config, "provider", name), _KEYED.get(name, ("", "", ""))
        options, header = base.section(provider, "options"), _KEY_HEADERS.get(str(provider.get("npm") or library))
        key = _filled(str(options.get("apiKey") or ""), environ) or environ.get(variable)
        url = _filled(str(options.get("baseURL") or ""), environ) or environ.get(f"{name.upper()}_BASE_URL") or url
        if key and url and header:
            providers[name] = {"options": {"baseURL": guard.relay(url, {header: key}), "apiKey": STAND_IN}}
            keys.add(key)
    return {"provider": providers} if providers else {}, keys


def _expires(entry: object) -> float:
    """When a token that is renewed ends, or 0. GitHub Copilot's never does."""
    expires = entry.get("expires") if isinstance(entry, dict) and entry.get("type") == "oauth" else 0
    return expires / 1000 if isinstance(expires, int | float) else 0


def _store(environ: Mapping[str, str]) -> Path:
    return base.user_folder(environ, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json"


def _last_used(environ: Mapping[str, str]) -> Json:
    return base.user_json(base.user_folder(environ, "XDG_STATE_HOME", ".local/state") / "opencode/model.json")


def _default_model(environ: Mapping[str, str]) -> str:
    last = next((one for one in _last_used(environ).get("recent") or () if isinstance(one, dict)), None)
    return str(
        _user_config(environ).get("model") or (f"{last.get('providerID')}/{last.get('modelID')}" if last else "")
    )


def _config_folder(environ: Mapping[str, str]) -> Path:
    return base.user_folder(environ, "XDG_CONFIG_HOME", ".config") / "opencode"


def _user_config(environ: Mapping[str, str], keys: tuple[str, ...] = _USER_SETTINGS) -> Json:
    paths = [_config_folder(environ) / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    config: Json = {}
    for path in [*paths, *map(Path, filter(None, [environ.get("OPENCODE_CONFIG")]))]:
        config = _merged(config, _with_files(base.pick(base.user_json(path), *keys), path.parent, environ))
    return config


def _filled(text: str, environ: Mapping[str, str]) -> str:
    return re.sub(r"\{env:(\w+)\}", lambda reference: environ.get(reference[1], ""), text)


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
