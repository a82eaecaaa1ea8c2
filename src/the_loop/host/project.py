"""A person's own checkout: its branch, and how its committed files say that it is set up and tested."""

import json
import re
import shlex
import subprocess
import tomllib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from the_loop.core.model.settings import Repository
from the_loop.errors import LoopError, UsageError

DEEPEST_PART, MOST_PARTS = 2, 12
_NOT_PARTS = re.compile(
    r"(?:^|/)(?:\..*|docs?|examples?|samples?|fixtures|tests?|testdata|vendor|third_party|benchmarks?)(?:/|$)"
)
_VENV = "python3 -m venv .venv && .venv/bin/pip install --quiet"
_TEST_REQUIREMENTS = re.compile(r"requirements(?:[-_/](?:dev|tests?|testing))?\.txt|(?:dev|test)[-_]requirements\.txt")


class Commands(NamedTuple):
    setup: str = ""
    test: str = ""
    runner: str = ""  # Runs another command among the installed dependencies.


class _Folder:
    """Only committed files count, since a checkout has no others."""

    def __init__(self, path: Path, files: Collection[str]) -> None:
        self.path, self.files = path, files

    def __contains__(self, name: str) -> bool:
        return name in self.files

    def text(self, name: str) -> str:
        present = name in self and (self.path / name).is_file()
        return (self.path / name).read_text("utf-8-sig", errors="replace") if present else ""

    def table(self, name: str) -> dict[str, Any]:
        with suppress(ValueError):
            found = json.loads(self.text(name)) if name.endswith(".json") else tomllib.loads(self.text(name))
            return found if isinstance(found, dict) else {}
        return {}


def checkout(folder: Path) -> tuple[Path, str]:
    """The repository that the folder is in, and the branch to merge into."""
    found = _git(folder, "rev-parse", "--show-toplevel")
    if found.returncode:
        said = found.stderr.strip().removeprefix("fatal: ")
        raise UsageError(f"A local task needs a git checkout, and git says: {said}\nUse one, or run `git init` there.")
    if not (branch := _git(folder, "symbolic-ref", "--quiet", "HEAD").stdout.strip().removeprefix("refs/heads/")):
        raise LoopError("HEAD is detached, so there is no branch to merge into. Run `git switch BRANCH` first.")
    if _git(folder, "rev-parse", "--quiet", "--verify", "HEAD").returncode:
        raise LoopError(f"{branch} has no commits yet. Make one first: `git commit --allow-empty -m Begin`.")
    return Path(found.stdout.removesuffix("\n")).resolve(), branch


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, errors="replace")


def for_ticket(configured: Repository) -> Commands:
    """What a local ticket brings of its own. The config's commands come first."""
    found = Commands() if configured.test_command else commands(Path(configured.name))
    return Commands("" if configured.setup_command else found.setup, found.test) if found.test else Commands()


def commands(root: Path) -> Commands:
    """The root's own, or else those of each part of a monorepo in turn."""
    listed = _git(root, "ls-files", "-z")
    files = set(listed.stdout.split("\0"))
    own = _commands_in(_Folder(root, files))
    if own.test:
        return own
    parts = _parts(root, files)
    setups = [own.setup, *(_inside(name, part.setup) for name, part in parts.items())]
    return (
        Commands(_chain(setups), _chain([_inside(name, part.test) for name, part in parts.items()])) if parts else own
    )


def _parts(root: Path, files: Collection[str]) -> dict[str, Commands]:
    folders = {str(PurePosixPath(name).parent) for name in files if 0 < name.count("/") <= DEEPEST_PART}
    parts: dict[str, Commands] = {}
    for name in sorted(folders):
        if not _NOT_PARTS.search(name) and name.partition("/")[0] not in parts and len(parts) < MOST_PARTS:
            inside = {file.removeprefix(f"{name}/") for file in files if file.startswith(f"{name}/")}
            if (found := _commands_in(_Folder(root / name, inside))).test:
                parts[name] = found
    return parts


def _commands_in(folder: _Folder) -> Commands:
    """Every ecosystem's dependencies are installed, since a Makefile's tests may need any of them."""
    found = [ecosystem(folder) for ecosystem in _ECOSYSTEMS]
    if re.search(r"(?m)^test\s*:(?!=)", folder.text("Makefile")):
        runner = next((one.runner for one in found if one.runner), "")
        return Commands(_chain([one.setup for one in found]), f"{runner} make test".strip())
    tested = [one for one in found if one.test]
    return Commands(
        _chain([one.setup for one in found if tested or "--no-package-lock" not in one.setup]),
        _chain([one.test for one in tested]),
    )


def _node(folder: _Folder) -> Commands:
    if "package.json" not in folder:
        return Commands()
    package = folder.table("package.json")
    if "pnpm-lock.yaml" in folder:
        setup, test, every = "pnpm install --frozen-lockfile", "pnpm test", "pnpm --recursive --if-present test"
    elif "yarn.lock" in folder and ".yarnrc.yml" in folder:
        setup, test, every = "yarn install --immutable", "yarn test", "yarn workspaces foreach --all run test"
    elif "yarn.lock" in folder:
        setup, test, every = "yarn install --frozen-lockfile", "yarn test", "npm test --workspaces --if-present"
    elif "bun.lock" in folder or "bun.lockb" in folder:
        setup, test, every = "bun install --frozen-lockfile", "bun run test", "bun run --filter '*' test"
    else:
        locked = "package-lock.json" in folder or "npm-shrinkwrap.json" in folder
        setup = "npm ci" if locked else "npm install --no-package-lock"
        test, every = "npm test", "npm test --workspaces --if-present"
    if _has_test_script(package):
        return Commands(setup, test)
    members = (name for name in folder.files if name.endswith("/package.json"))
    is_workspace = "workspaces" in package or "pnpm-workspace.yaml" in folder
    return Commands(
        setup, every if is_workspace and any(_has_test_script(folder.table(name)) for name in members) else ""
    )


def _has_test_script(package: Mapping[str, Any]) -> bool:
    scripts = package.get("scripts")
    script = scripts.get("test") if isinstance(scripts, dict) else None
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


def _python(folder: _Folder) -> Commands:
    project = folder.table("pyproject.toml")
    extra = _holding_pytest(_at(project, "project", "optional-dependencies"))
    group = _holding_pytest(_at(project, "dependency-groups"))
    if "uv.lock" in folder:
        more = "" if group == "dev" else f" --group {group}" if group else f" --extra {extra}" if extra else ""
        more += " --all-packages" * bool(_at(project, "tool", "uv", "workspace"))
        return _run_by("uv run --frozen", f"uv sync --frozen{more}", folder.text("uv.lock"))
    if "poetry.lock" in folder:
        groups = _at(project, "tool", "poetry", "group")
        group = _holding_pytest(groups)
        more = (
            f" --with {group}"
            if _at(groups, group).get("optional")
            else ""
            if group or not extra
            else f" --extras {extra}"
        )
        return _run_by("poetry run", f"poetry install{more}", folder.text("poetry.lock"))
    if "tox.ini" in folder or "tox.toml" in folder or _at(project, "tool", "tox"):
        return Commands(f"{_VENV} tox && .venv/bin/tox -e py --notest", ".venv/bin/tox -e py")
    return _with_pip(folder, project, extra, group)


def _run_by(runner: str, setup: str, lock: str) -> Commands:
    program = next((name for name in ("pytest", "tox") if f'name = "{name}"' in lock), "")
    return Commands(setup, program and f"{runner} {program}{' -e py' * (program == 'tox')}", runner)


def _with_pip(folder: _Folder, project: Mapping[str, Any], extra: str, group: str) -> Commands:
    lists = sorted(filter(_TEST_REQUIREMENTS.fullmatch, folder.files))
    if "pytest.ini" not in folder and not any(
        "pytest" in folder.text(name) for name in ("pyproject.toml", "setup.cfg", *lists)
    ):
        return Commands()
    wanted = [f"-r {name}" for name in lists]
    listed = (one for one in _at(project, "dependency-groups").get(group, ()) if isinstance(one, str))
    wanted += map(shlex.quote, listed)
    in_src = any(name.startswith("src/") for name in folder.files) and ("project" in project or "setup.py" in folder)
    if extra or in_src or _at(project, "project").get("dependencies"):
        wanted.append(f"-e {shlex.quote(f'.[{extra}]') if extra else '.'}")
    if not wanted:
        return Commands("", "python3 -m pytest")
    return Commands(f"{_VENV} {' '.join(wanted)} pytest", ".venv/bin/python -m pytest", 'PATH="$PWD/.venv/bin:$PATH"')


def _holding_pytest(lists: Mapping[str, Any]) -> str:
    """The name of the list of requirements that has it: `dev` before any other, since uv installs that unasked."""
    names = [
        name
        for name, wanted in lists.items()
        if re.search(r"'pytest\b", repr(wanted)) and re.fullmatch(r"[\w.-]+", name)
    ]
    return min(names, key=lambda name: (name != "dev", "test" not in name), default="")


def _at(table: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        table = found if isinstance(found := table.get(key), dict) else {}
    return table


def _compiled(folder: _Folder) -> Commands:
    tests = {
        "Cargo.toml": "cargo test",
        "go.mod": "go test ./...",
        "gradlew": "./gradlew test",
        "mvnw": "./mvnw test",
        "pom.xml": "mvn test",
    }
    return Commands("", next((test for name, test in tests.items() if name in folder), ""))


_ECOSYSTEMS: tuple[Callable[[_Folder], Commands], ...] = (_node, _python, _compiled)


def _inside(folder: str, command: str) -> str:
    return command and f"(cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command})"


def _chain(lines: Collection[str]) -> str:
    return " && ".join(filter(None, lines))
