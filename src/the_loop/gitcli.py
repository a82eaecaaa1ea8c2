"""Running git."""

import subprocess
from collections.abc import Mapping
from functools import cache


def identity(environ: Mapping[str, str], repository: str) -> dict[str, str]:
    """The variables that make commits the user's, or the-loop's where git knows no user."""
    folder = repository if repository.startswith("/") else "/"
    known = _configured(folder, tuple(sorted(environ.items())))
    name = environ.get("GIT_AUTHOR_NAME") or known.get("user.name") or "the-loop"
    email = environ.get("GIT_AUTHOR_EMAIL") or known.get("user.email") or "the-loop@localhost"
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_COMMITTER_NAME": name,
        "GIT_COMMITTER_EMAIL": email,
    }


@cache
def _configured(folder: str, environ: tuple[tuple[str, str], ...]) -> dict[str, str]:
    argv = ["git", "-C", folder, "config", "--get-regexp", r"^user\.(name|email)$"]
    lines = subprocess.run(argv, env=dict(environ), capture_output=True, text=True).stdout.splitlines()
    return dict(line.partition(" ")[::2] for line in lines)
