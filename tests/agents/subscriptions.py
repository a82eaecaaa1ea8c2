"""A user who has logged in to a real agent CLI with a subscription, at a made-up provider."""

import json

from tests.agents import clis

NAMES = ("claude", "codex", "opencode")
STORES = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "opencode": ".local/share/opencode/auth.json",
}
WORDS = "This is the user at their own terminal."
ONE_TURN = {
    "claude": ["-p", WORDS],
    "codex": ["exec", "--skip-git-repo-check", WORDS],
    "opencode": ["run", WORDS],
}
_CODEX_CONFIG = """\
model = "scripted"
analytics.enabled = false
openai_base_url = "https://chatgpt.com/backend-api/codex"
"""


def stored(harness, provider):
    access, refresh, expires = provider.access, provider.refresh, provider.expires * 1000
    if harness == "claude":
        plan = {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        return {"claudeAiOauth": {"accessToken": access, "refreshToken": refresh, "expiresAt": expires, **plan}}
    if harness == "codex":
        tokens = {"id_token": access, "access_token": access, "refresh_token": refresh, "account_id": "account"}
        return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2026-01-01T00:00:00Z"}
    return {"openai": {"type": "oauth", "access": access, "refresh": refresh, "expires": expires}}


def setup(harness, provider):
    """Every request of the CLI's goes to the provider, which poses as the company's proxy."""
    plain, files = clis.setup(harness, provider.url), {STORES[harness]: json.dumps(stored(harness, provider))}
    authority = "CODEX_CA_CERTIFICATE" if harness == "codex" else "NODE_EXTRA_CA_CERTS"
    env = {"HTTPS_PROXY": provider.url, authority: str(provider.authority)}
    if harness == "claude":
        files[".claude/settings.json"] = json.dumps({"env": env})
        env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    elif harness == "codex":
        files[".codex/config.toml"] = _CODEX_CONFIG
        plain.agent["command"] += ["--disable", "enable_request_compression"]
    else:
        files[".config/opencode/opencode.json"] = json.dumps({"model": "openai/gpt-5.5"})
        env |= plain.env | {"NO_PROXY": "127.0.0.1,localhost"}
        del env["OPENCODE_DISABLE_DEFAULT_PLUGINS"]  # One of them is the login.
    return clis.Setup(plain.agent, env, files)
