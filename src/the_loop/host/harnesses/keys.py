"""Keeps API keys out of the sandbox: the CLI gets a stand-in, and an address at which the proxy adds the key."""

import secrets

from the_loop.host.sandbox.policy import Relay

STAND_IN = "the-loop-keeps-this-key-outside-the-sandbox"
BEARER = "Authorization"


class KeyGuard:
    """For one start of one CLI."""

    def __init__(self) -> None:
        self.relays: list[Relay] = []

    def relay(self, url: str, keys: dict[str, str]) -> str:
        """The address to use in place of `url`. `keys` are by header, and may be empty."""
        headers = {name: f"Bearer {key}" if name == BEARER else key for name, key in keys.items() if key}
        # On macOS other accounts can connect to the proxy, so its name cannot be guessed.
        self.relays.append(Relay(secrets.token_hex(12), url, {name: value.strip() for name, value in headers.items()}))
        return self.relays[-1].inside
