"""Keeps secrets out of the store. All that is posted or logged derives from events, so it acts on those."""

import re
from collections.abc import Callable, Iterable, Mapping

SHORTEST_SECRET = 12  # Replacing anything shorter would damage ordinary text.
MASK = "[redacted]"
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|APIKEY|_KEY)$")
_TOKEN = re.compile(
    r"(?:gh[pousr]_[A-Za-z0-9]{30}|ghs_\d+_|github_pat_|xox[abpers]-\d|xapp-\d|sk-ant-|sk-proj-|loop_(?:agent|worker)_)[\w.-]{6,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr])*",
    re.ASCII,
)
# Logins and other providers' keys, which `cat` or `env` would show. People's comments may quote such shapes on purpose.
_IN_OUTPUT = re.compile(
    r"(?<![\w-])(?:eyJ[\w-]{10,}\.eyJ|glpat-|lin_api_|AIza|ya29\.|ATATT"
    r"|npm_(?=[A-Za-z0-9]{36})|sk-(?:or-|(?=\w{20})))[\w.=-]{16,}",
    re.ASCII,
)


def secrets_in(environ: Mapping[str, str]) -> list[str]:
    """An agent CLI's settings may take a provider's key from a variable of any name. SSH_KEY is usually a path."""
    named = ((name, value.strip()) for name, value in environ.items() if _SECRET_NAME.search(name))
    return [value for name, value in named if not (name.endswith("SSH_KEY") and value.startswith(("/", "~")))]


class Redactor:
    def __init__(self, secrets: Callable[[], Iterable[str]] = tuple) -> None:
        self.secrets = secrets

    def known(self, text: str) -> str:
        for secret in self.secrets():
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, MASK)
        return text

    def everything(self, text: str) -> str:
        """Also masks whatever has the shape of a token."""
        return _TOKEN.sub(MASK, self.known(text))

    def output(self, text: str) -> str:
        """For what an agent's commands printed."""
        return _IN_OUTPUT.sub(MASK, self.everything(text))
