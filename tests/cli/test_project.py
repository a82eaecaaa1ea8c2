"""The set-up and test commands that `init` and `run` find."""

import pytest

from tests.scratch import repository
from the_loop.host import project

JEST = '{"scripts": {"test": "jest"}}'
UV = {"uv.lock": 'name = "pytest"', "pyproject.toml": '[dependency-groups]\ndev = ["pytest>=8"]\n'}
VENV = "python3 -m venv .venv && .venv/bin/pip install --quiet"


@pytest.mark.parametrize(
    ("files", "setup", "test"),
    [
        ({"package.json": JEST, "package-lock.json": ""}, "npm ci", "npm test"),
        ({"package.json": r'{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}'}, "", ""),
        ({"package.json": "{", "pyproject.toml": "[", "go.mod": ""}, "npm install --no-package-lock", "go test ./..."),
        ({"Makefile": "test := 1\n", "go.mod": ""}, "", "go test ./..."),
        ({"Makefile": "\ufefftest: build\r\n", "go.mod": ""}, "", "make test"),
        ({"Makefile": "test:\n", **UV}, "uv sync --frozen", "uv run --frozen make test"),
        ({"Makefile": "test:\n", "package.json": "{}", "package-lock.json": ""}, "npm ci", "make test"),
        (
            {**UV, "pyproject.toml": '[project.optional-dependencies]\ntests = ["pytest"]\n'},
            "uv sync --frozen --extra tests",
            "uv run --frozen pytest",
        ),
        (
            {
                "poetry.lock": 'name = "pytest"',
                "pyproject.toml": "[tool.poetry.group.ci]\noptional = true\ndependencies = {pytest = '*'}",
            },
            "poetry install --with ci",
            "poetry run pytest",
        ),
        ({"tox.ini": ""}, f"{VENV} tox && .venv/bin/tox -e py --notest", ".venv/bin/tox -e py"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\n"}, "", "python3 -m pytest"),
        ({"requirements-dev.txt": "pytest\n"}, f"{VENV} -r requirements-dev.txt pytest", ".venv/bin/python -m pytest"),
        (
            {"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "", "packages/a/package.json": JEST},
            "pnpm install --frozen-lockfile",
            "pnpm --recursive --if-present test",
        ),
        (
            {
                "api/uv.lock": UV["uv.lock"],
                "my web/package.json": JEST,
                "my web/yarn.lock": "",
                "examples/a/go.mod": "",
            },
            "(cd api && uv sync --frozen) && (cd 'my web' && yarn install --frozen-lockfile)",
            "(cd api && uv run --frozen pytest) && (cd 'my web' && yarn test)",
        ),
    ],
)
def test_the_commands_come_from_the_projects_files(tmp_path, files, setup, test):
    assert project.commands(repository(tmp_path / "project", files))[:2] == (setup, test)


def test_a_lock_file_that_is_not_committed_is_not_counted_on(tmp_path):
    folder = repository(tmp_path / "project", {"package.json": JEST})
    (folder / "package-lock.json").touch()
    assert project.commands(folder).setup == "npm install --no-package-lock"
