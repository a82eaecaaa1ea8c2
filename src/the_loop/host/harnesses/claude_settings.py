"""What the user, and their organisation, have told Claude Code."""

import configparser
import hashlib
import plistlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Json, Login
from the_loop.host.harnesses.keys import BEARER, STAND_IN, KeyGuard

VARIABLES = (
    *("ANTHROPIC_", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_", "CLAUDE_CODE_SKIP_", "CLAUDE_CODE_MAX_"),
    *("CLAUDE_CODE_DISABLE_", "CLAUDE_CODE_CLIENT_", "DISABLE_", "API_TIMEOUT_MS", "MAX_THINKING_TOKENS"),
    *(
        "CLAUDE_CODE_CERT_STORE",
        "CLAUDE_CODE_SUBAGENT_MODEL",
        "CLAUDE_CODE_EFFORT_LEVEL",
        "CLAUDE_CODE_API_KEY_HELPER_",
    ),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_CA_BUNDLE"),
    *("CLOUD_ML_REGION", "VERTEX_REGION_"),
)
# In a shell these may be meant for anything. In Claude Code's own settings, they are meant for it.
_ONLY_FROM_SETTINGS = ("AWS_", "GOOGLE_", "GCLOUD_", "AZURE_", *base.PROXIES, *base.CERTIFICATES)
CLOUDS = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "MANTLE", "VERTEX", "FOUNDRY"))
TOKENS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_PREFERENCES = "/Library/Managed Preferences/com.anthropic.claudecode.plist"
POLICIES = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", _PREFERENCES)
# `/usage` calls no model. `auth status` would renew too, but it exits before a slow answer, and the login is then lost.
_RENEWAL = (
    *("-p", "/usage", "--no-session-persistence", "--setting-sources=user", "--strict-mcp-config"),
    '--settings={"disableAllHooks":true}',
)


class UserSettings:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self.folder = base.user_folder(environ, "CLAUDE_CONFIG_DIR", ".claude")
        self.settings = base.user_json(self.folder / "settings.json")
        self.state = base.user_json(base.user_folder(environ, "CLAUDE_CONFIG_DIR", "") / ".claude.json")
        self.env = _variables(self.settings)
        # All that is in force, as Claude Code ranks it.
        self.variables = base.pick(dict(environ), *VARIABLES) | self.env
        for _, policy in self._policies():
            self.variables |= _variables(policy)
        key = self.variables.get("ANTHROPIC_API_KEY", "")
        # A key that the user turned down in favour of their subscription must not be billed here.
        self.refused_key = (
            key if key[-20:] in base.section(self.state, "customApiKeyResponses").get("rejected", []) else ""
        )
        if self.refused_key:
            self.variables["ANTHROPIC_API_KEY"] = ""

    def uses(self, *clouds: str) -> bool:
        return any(base.switched_on(self.variables, f"CLAUDE_CODE_USE_{cloud}") for cloud in clouds)

    @property
    def in_a_cloud(self) -> bool:
        return any(base.switched_on(self.variables, name) for name in CLOUDS)

    def login(self) -> Login | None:
        if self.in_a_cloud or "apiKeyHelper" in self.settings or any(map(self.variables.get, TOKENS)):
            return None
        chosen = self._environ.get("CLAUDE_SECURESTORAGE_CONFIG_DIR", self._environ.get("CLAUDE_CONFIG_DIR", ""))
        store = Path(chosen or base.user_folder(self._environ, "HOME", "") / ".claude", ".credentials.json")
        suffix = f"-{hashlib.sha256(chosen.encode()).hexdigest()[:8]}" if chosen else ""
        keychain = f"Claude Code-credentials{suffix}" if sys.platform == "darwin" else ""
        return Login(str(store), _RENEWAL, {"DISABLE_AUTOUPDATER": "1"}, keychain)

    def guarded(self, guard: KeyGuard) -> dict[str, str]:
        """The variables that send it to a relay. Another address would escape an organisation's policy."""
        variables = self.variables
        key = variables.get("ANTHROPIC_API_KEY") or self._console_key()
        token = variables.get("ANTHROPIC_AUTH_TOKEN", "")
        bound = self.in_a_cloud or "apiKeyHelper" in self.settings or variables.get("CLAUDE_CODE_CLIENT_CERT")
        if bound or not (key or token) or any(policy for _, policy in self._policies()):
            return {}
        url = variables.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
        return {
            "ANTHROPIC_BASE_URL": guard.relay(url, {"x-api-key": key, BEARER: token}),
            "ANTHROPIC_API_KEY": key and STAND_IN,
            "ANTHROPIC_AUTH_TOKEN": token and STAND_IN,
        }

    def _console_key(self) -> str:
        """What logging in to the Console leaves. A subscription outranks it."""
        if not (login := self.login()) or not (key := self.state.get("primaryApiKey")):
            return ""
        scopes = base.section(base.user_json(Path(login.store)), "claudeAiOauth").get("scopes") or ()
        return "" if "user:inference" in scopes else str(key)

    def own_endpoints(self) -> list[str]:
        named = (value for name, value in self.variables.items() if name.endswith("BASE_URL") or "ENDPOINT_URL" in name)
        return base.urls(named)

    def provider_endpoints(self) -> list[str]:
        variables = self.variables
        if self.uses("BEDROCK", "MANTLE"):
            return [url for region in self._aws_regions() for url in base.bedrock(region)]
        if self.uses("VERTEX"):
            return base.vertex("us-east5", *base.pick(variables, "CLOUD_ML_REGION", "VERTEX_REGION_").values())
        if self.uses("FOUNDRY"):
            resources = base.pick(variables, "ANTHROPIC_FOUNDRY_RESOURCE").values()
            return base.https("login.microsoftonline.com", *(f"{name}.services.ai.azure.com" for name in resources))
        return base.https("api.anthropic.com", "platform.claude.com")

    def cloud_files(self) -> list[Path]:
        variables, home = self.variables, base.user_folder(self._environ, "HOME", "")
        if self.uses("BEDROCK", "MANTLE"):
            others = ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "CLAUDE_CODE_SKIP_BEDROCK_AUTH")
            return [] if any(map(variables.get, others)) else [home / ".aws"]
        if self.uses("VERTEX") and not variables.get("CLAUDE_CODE_SKIP_VERTEX_AUTH"):
            default = home / ".config/gcloud/application_default_credentials.json"
            return [Path(variables.get("GOOGLE_APPLICATION_CREDENTIALS") or default)]
        return []

    def silenced_by(self) -> str:
        for path, policy in self._policies():
            for setting in ("allowManagedHooksOnly", "disableAllHooks", "strictPluginOnlyCustomization"):
                value = policy.get(setting)
                if value is True or (isinstance(value, list) and "hooks" in value):
                    return f"`{setting}` in {path}"
        return ""

    def _aws_regions(self) -> set[str]:
        """The profile's and its sign-in's may both differ from the model's."""
        regions = {value for name, value in self.variables.items() if "AWS" in name and name.endswith("_REGION")}
        profiles, home = configparser.RawConfigParser(strict=False), base.user_folder(self._environ, "HOME", "")
        with suppress(configparser.Error):
            profiles.read(self.variables.get("AWS_CONFIG_FILE") or home / ".aws/config")
        regions |= {profile.get(key, "") for profile in profiles.values() for key in ("region", "sso_region")}
        return regions - {""} or {"us-east-1"}

    def _policies(self) -> Iterator[tuple[Path, Json]]:
        """The last is Claude Code's copy of what the organisation has set on the web."""
        *folders, preferences = map(Path, POLICIES)
        paths = [folder / "managed-settings.json" for folder in folders]
        paths += [path for folder in folders for path in sorted(folder.glob("managed-settings.d/*.json"))]
        with suppress(OSError, ValueError):
            yield preferences, plistlib.loads(preferences.read_bytes())
        for path in [*paths, self.folder / "remote-settings.json"]:
            with suppress(Refused):  # It is not the user's to correct.
                yield path, base.user_json(path)


def _variables(settings: Json) -> dict[str, str]:
    named = base.pick(base.section(settings, "env"), *VARIABLES, *_ONLY_FROM_SETTINGS)
    return {name: str(value) for name, value in named.items()}
