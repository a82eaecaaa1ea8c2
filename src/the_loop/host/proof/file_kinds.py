"""What a file is for, by each ecosystem's conventions."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from the_loop.host.workspace.inputs import is_manifest

_SOURCE = (
    r"(py|[cm]?[jt]sx?|coffee|go|rs|rb|java|kts?|scala|groovy|clj[sc]?|cs|fs|php|swift|dart|exs?|erl|hs|ml|lua|pl"
    r"|[rR]|jl|zig|nim|c|cc|cpp|cxx|mm?|sh|bash|ps1|vue|svelte)"
)
_TEST_FOLDER = re.compile(
    r"(^|/)([Tt]ests?|__(tests?|snapshots|mocks|fixtures)__|test[-_]?(data|suite|cases)|e2e|cypress|step_definitions"
    r"|(unit|integration|functional|acceptance)[-_]?tests?|tests?[-_](unit|integration|e2e)|[^/]+\.?Tests"
    r"|src/[a-z]+Test|src/testFixtures|spec/(fixtures|support))/"
    rf"|(^|/)specs?/.*\.{_SOURCE}$|^t/.*\.t$"
)
_TEST_NAME = re.compile(
    rf"(tests?|conftest|test[-_.].+|.+[-_.](tests?|unittest|spec|cy|e2e|SUITE|test-d)|.+Tests?|.*[a-z]IT)\.{_SOURCE}"
    r"|.+Spec\.(scala|groovy|kt|hs|swift)|.+\.(bats|feature|snap|tftest\.hcl)"
)
_DOCUMENT = re.compile(
    r"(?i)\.(md|mdx|rst|adoc)$|^docs?/|(^|/)(readme|licen[cs]e|changelog|changes|news|authors|notice)(\.txt)?$"
)
_README = re.compile(r"(?i)readme(\.\w+)?")
_CI = re.compile(
    r"^\.(github|gitea|forgejo)/(workflows|actions)/|^\.(circleci|buildkite|woodpecker|semaphore|teamcity|gitlab/ci|ci)/"
    r"|(^|/)(Jenkinsfile[^/]*|[^/]*\.gitlab-ci\.ya?ml|CODEOWNERS)$"
    r"|^\.?(travis|drone|woodpecker|cirrus|appveyor|azure-pipelines[^/]*|bitbucket-pipelines|cloudbuild|codecov"
    r"|pre-commit-config)\.ya?ml$"
)
_AGENT = re.compile(
    r"(^|/)(\.(claude|codex|gemini|opencode|cursor|agents|the-loop)/|(CLAUDE|AGENTS|GEMINI)(\.\w+)?\.md$"
    r"|(\.mcp\.json|opencode\.jsonc?|\.cursorrules)$)|^\.github/(copilot-instructions\.md$|instructions/)"
)
_TEST_CONFIG = re.compile(
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|conftest\.py|setup\.cfg|\.coveragerc|\.rspec|phpunit\.xml(\.dist)?"
    r"|(jest|vitest|ava|playwright|cypress|karma|wdio)\.(config|conf|workspace|setup)\.\w+|\.(mocha|nyc|c8|tap)rc(\.\w+)?"
    r"|mocha\.opts|nextest\.toml|.*\.runsettings|testng\.xml|junit-platform\.properties"
)
# By a program in the test command, the files that tell it what to run.
_READ_BY = {
    "make": r"(GNU)?[Mm]akefile|.*\.mk",
    "just": r"\.?[Jj]ustfile",
    "task": r"Taskfile\.ya?ml",
    "rake": r"Rakefile",
    "mvnw?": r"pom\.xml|mvnw",
    "gradlew?": r".*\.gradle(\.kts)?|gradlew",
    "c(make|test)": r"CMakeLists\.txt",
    "meson": r"meson\.build",
    "bazel(isk)?": r"BUILD(\.bazel)?|\.bazelrc",
    "deno": r"deno\.jsonc?",
}
_MORE_MANIFESTS = re.compile(
    r"(^|/)(\.gitmodules|requirements/[^/]+\.(txt|in)|constraints[^/]*\.txt|environment\.ya?ml|[^/]+\.gemspec"
    r"|Package\.(swift|resolved)|Podfile|pubspec\.yaml|libs\.versions\.toml|build\.sbt|Directory\.Packages\.props)$"
)
# Files that hold much besides: how each is read, and which of its keys are dependencies and which configure tests.
_SECTIONS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "package.json": (
        json.loads,
        r"\w*[dD]ependencies|overrides|resolutions|pnpm|workspaces|packageManager",
        r"scripts|jest|mocha|ava|vitest|tap|c8|nyc",
    ),
    "pyproject.toml": (
        tomllib.loads,
        r"([\w-]+\.)*[\w-]*dependencies|dependency-groups|build-system\.requires|tool\.(uv|pdm\.source|poetry\.source)",
        r"tool\.(pytest|coverage|tox|nox|poe|hatch\.envs|pdm\.scripts)",
    ),
    "Cargo.toml": (tomllib.loads, r"(.+\.)?[\w-]*dependencies|patch|replace", r"test|profile\.test|\w+\.\w*tests?"),
}


def is_test(path: str, patterns: Sequence[str] = ()) -> bool:
    """Patterns take the place of the conventions. The last one that matches decides."""
    if patterns:
        matching = (pattern for pattern in reversed(patterns) if _glob(pattern.removeprefix("!")).fullmatch(path))
        return not next(matching, "!").startswith("!")
    name = PurePosixPath(path).name
    if _README.fullmatch(name) or is_ci(path) or is_agent_setting(path):
        return False
    return bool(_TEST_FOLDER.search(path) or _TEST_NAME.fullmatch(name))


@cache
def _glob(pattern: str) -> re.Pattern[str]:
    """As in `.gitignore`: without a slash it matches at any depth, and a folder stands for all in it."""
    pattern = pattern.strip().removeprefix("./").rstrip("/")
    wildcards = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/?|[*?])", pattern.lstrip("/"))
    anywhere = "" if "/" in pattern else "(.*/)?"
    return re.compile(
        anywhere + "".join(wildcards.get(part) or re.escape(part) for part in parts) + "(/.*)?", re.DOTALL
    )


def is_source(path: str) -> bool:
    return bool(re.search(rf"\.{_SOURCE}$", path))


def is_document(path: str) -> bool:
    return bool(_DOCUMENT.search(path)) and not is_source(path)


def is_ci(path: str) -> bool:
    return bool(_CI.search(path))


def is_agent_setting(path: str) -> bool:
    return bool(_AGENT.search(path))


def has_sections(path: str) -> bool:
    return PurePosixPath(path).name in _SECTIONS


def changes_dependencies(path: str, old: str, new: str) -> bool:
    if sections := _SECTIONS.get(PurePosixPath(path).name):
        return _differ(sections[0], sections[1], old, new)
    return is_manifest(path) or bool(_MORE_MANIFESTS.search(path))


def changes_test_config(path: str, old: str, new: str, command: str) -> bool:
    name = PurePosixPath(path).name
    if sections := _SECTIONS.get(name):
        return _differ(sections[0], sections[2], old, new)
    programs = [PurePosixPath(word).name for word in _words(command)]
    used = (files for program, files in _READ_BY.items() if any(re.fullmatch(program, word) for word in programs))
    return bool(_TEST_CONFIG.fullmatch(name)) or any(re.fullmatch(files, name) for files in used)


def is_named_by(command: str, path: str) -> bool:
    """As a file, or as a Python module."""
    return not {path, path.removesuffix(".py").replace("/", ".")}.isdisjoint(_words(command))


def _words(command: str) -> list[str]:
    return [word.removeprefix("./") for word in re.split(r"""[\s;&|()<>"'=:]+""", command) if word]


def _differ(parse: Callable[[str], Any], keys: str, old: str, new: str) -> bool:
    """A file that cannot be read may have changed anything."""

    def chosen(value: Any, above: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, inner in value.items() if isinstance(value, dict) else ():
            key = f"{above}{name}"
            found |= {key: inner} if re.fullmatch(keys, key) else chosen(inner, f"{key}.")
        return {key: inner for key, inner in found.items() if inner not in ({}, [])}

    try:
        before, after = (chosen(parse(text.removeprefix("\ufeff")) if text else {}, "") for text in (old, new))
    except (ValueError, RecursionError):
        return True
    return before != after
