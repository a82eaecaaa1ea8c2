"""Sets a user up with one of the real agent CLIs, pointed at a scripted model."""

import json
import platform
from dataclasses import dataclass

from tests import scratch

NAMES = ("claude", "codex", "gemini", "opencode")
KEY = "made-up-key-0123456789-0123456789"
_MACHINE = f"{platform.system().lower()}-{'x64' if platform.machine() == 'x86_64' else 'arm64'}"
_PROGRAMS = {
    "claude": f"@anthropic-ai/claude-code-{_MACHINE}/claude",
    "codex": ".bin/codex",
    "gemini": ".bin/gemini",
    "opencode": f"opencode-{_MACHINE}/bin/opencode",
}
_CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
analytics.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


@dataclass
class Setup:
    agent: dict  # The `agent` section of the config.
    env: dict  # For the daemon.
    files: dict  # In the user's home.

    def install(self, home):
        """Write the files, and return the daemon's whole environment."""
        for name, text in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        return scratch.environment(home, **self.env)


def setup(harness, url):
    program = scratch.NODE_MODULES / _PROGRAMS[harness]
    assert program.exists(), f"{program} is missing: run `npm install --ignore-scripts` in tests/npm"
    agent = {"harness": harness, "command": [str(program)]}
    if harness == "claude":
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
        return Setup(agent, {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, **quiet}, {})
    if harness == "codex":
        return Setup(agent, {"SCRIPTED_KEY": KEY}, {".codex/config.toml": _CODEX_CONFIG.format(url=url)})
    if harness == "gemini":
        settings = {"model": {"name": "scripted"}, "privacy": {"usageStatisticsEnabled": False}}
        files = {".gemini/settings.json": json.dumps(settings)}
        return Setup(agent, {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}, files)
    model = {"cost": {"input": 1, "output": 1}, "variants": {"high": {"effort": "high"}}}
    provider = {"npm": "@ai-sdk/anthropic", "options": {"baseURL": f"{url}/v1", "apiKey": "{env:SCRIPTED_KEY}"}}
    provider["models"] = {"scripted": model, "chosen": model}
    config = {"model": "scripted/scripted", "provider": {"scripted": provider}}
    offline = {f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")}
    env = {"SCRIPTED_KEY": KEY, "npm_config_offline": "true", **offline}
    files = {".config/opencode/opencode.json": json.dumps(config)}
    return Setup(agent | {"passEnv": ["npm_config_offline"]}, env, files)
