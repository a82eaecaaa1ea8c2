"""What `init` can tell from a checkout."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

# The first row whose file exists and matches wins. Each gives the set-up command and the test command.
_NODE_TEST = r'"test"\s*:\s*"(?!echo \\"Error: no test)'
_PROJECTS = (
    ("Makefile", r"(?m)^test\s*:(?!=)", "", "make test"),
    ("package.json", _NODE_TEST, "npm install --no-package-lock", "npm test"),
    ("Cargo.toml", "", "", "cargo test"),
    ("go.mod", "", "", "go test ./..."),
    ("uv.lock", r'name = "pytest"', "uv sync --frozen", "uv run --frozen pytest"),
    ("poetry.lock", r'name = "pytest"', "poetry install", "poetry run pytest"),
    ("pyproject.toml", "pytest", "", "python3 -m pytest"),
    ("pytest.ini", "", "", "python3 -m pytest"),
    ("gradlew", "", "", "./gradlew test"),
    ("pom.xml", "", "", "mvn test"),
)
_NODE_LOCKS = {
    "package-lock.json": ("npm ci", "npm test"),
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm test"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn test"),
}
_REMOTE = re.compile(r"(?:\w+://)?(?:[^/]*@)?([\w-][\w.-]*)(?::\d+/|[:/])([\w-]+/[\w.-]+?)(?:\.git)?/?", re.ASCII)


class Remote(NamedTuple):
    host: str
    name: str


def top_level() -> Path | None:
    found = _git("rev-parse", "--show-toplevel")
    return Path(found).resolve() if found else None


def remote() -> Remote | None:
    """`origin`, or else the first. Credentials in its URL are dropped."""
    names = _git("remote").split()
    return parse_remote(_git("remote", "get-url", "origin" if "origin" in names else names[0])) if names else None


def parse_remote(url: str) -> Remote | None:
    found = _REMOTE.fullmatch(url) if ":" in url else None
    return found and Remote(found[1].lower().removeprefix("ssh.").removeprefix("www."), found[2])


def commands(root: Path) -> tuple[str, str]:
    """How a new checkout is prepared and tested, where the project's files say so."""
    for name, pattern, setup, test in _PROJECTS:
        if (root / name).is_file() and re.search(pattern, (root / name).read_text("utf-8-sig", errors="replace")):
            locked = (pair for lock, pair in _NODE_LOCKS.items() if name == "package.json" and (root / lock).exists())
            return next(locked, (setup, test))
    return "", ""


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace").stdout.strip()
