"""Where tokens come from: GH_TOKEN, the `gh` command, or a GitHub App's key."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from the_loop import programs
from the_loop.core.model.settings import GitHubApp
from the_loop.errors import LoopError

GH_TIMEOUT = 10
HOW_TO_SIGN_IN = "Run `gh auth login`, or set GH_TOKEN and run `the-loop daemon restart`."


class NoCredentials(LoopError):
    pass


async def personal_token(api_url: str, environ: Mapping[str, str]) -> str:
    token = environ.get("GH_TOKEN", "").strip() or await _ask_gh(api_url, environ)
    if not token:
        raise NoCredentials(f"There is no GitHub token. {HOW_TO_SIGN_IN}")
    if not (token.isascii() and token.isprintable()):
        raise NoCredentials("The GitHub token holds characters that no token has. Copy it into GH_TOKEN again.")
    return token


async def _ask_gh(api_url: str, environ: Mapping[str, str]) -> str:
    """Naming the host keeps one server's token from going to another."""
    if not (gh := shutil.which("gh", path=environ.get("PATH", ""))):
        return ""
    host = urlsplit(api_url).netloc.removeprefix("api.")
    done = await programs.run([gh, "auth", "token", "--hostname", host], env=environ, timeout=GH_TIMEOUT)
    return done.out if done.code == 0 else ""


def app_jwt(app: GitHubApp, now: float) -> str:
    """GitHub takes a JWT that lasts at most ten minutes by its own clock."""
    import jwt  # With cryptography it costs 13 MiB, which only an App needs.

    path = Path(app.private_key_path).expanduser()
    claims = {"iat": int(now) - 60, "exp": int(now) + 480, "iss": str(app.id)}
    try:
        return jwt.encode(claims, path.read_bytes(), algorithm="RS256")
    except (OSError, ValueError, TypeError, jwt.PyJWTError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not an RSA private key"
        raise NoCredentials(
            f"The GitHub App's key {path} cannot be used: {cause}. Point github.app.privateKeyPath at its PEM file."
        ) from error
