"""Running git. Needs git 2.38 or later, for `merge-tree --write-tree`."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from the_loop import programs
from the_loop.core.model.ports import Refused, Retry

_TIMEOUT = 3600
# These would point git at another repository, or change what it prints, even to a token.
_MISLEADING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_", "GIT_OBJECT_", "GIT_ALTERNATE_", "GIT_COMMON_DIR")
_REWORDING = ("GIT_TRACE", "GIT_CURL_VERBOSE", "GIT_EXTERNAL_DIFF")
_UNATTENDED = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
# What each of these in a git directory says is unfinished.
UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


@dataclass(frozen=True)
class Git:
    """git in one place, with no hooks and no prompts. `prefix` goes before it on the command line."""

    folder: Path
    env: Mapping[str, str]
    prefix: Sequence[str] = ()

    @classmethod
    def at(cls, folder: Path, environ: Mapping[str, str]) -> "Git":
        env = {name: value for name, value in environ.items() if not name.startswith(_MISLEADING + _REWORDING)}
        quiet = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "maintenance.auto": "false"}
        return cls(folder, env | _UNATTENDED).configured(quiet)

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def configured(self, settings: Mapping[str, str]) -> "Git":
        """Settings travel in the environment, where other users cannot read them."""
        count = int(self.env.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(count + len(settings))}
        for number, (key, value) in enumerate(settings.items(), count):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.using(**variables)

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> programs.Finished:
        argv = [*self.prefix, "git", *arguments]
        try:
            done = await programs.run(argv, env=self.env, cwd=self.folder, stdin=stdin, timeout=_TIMEOUT)
        except FileNotFoundError as error:
            raise Refused(f"git cannot run, because {error.filename} was not found. Put it back.") from error
        if done.timed_out:
            raise Retry(f"git {arguments[0]} did not finish in {_TIMEOUT // 60} minutes.")
        if done.truncated:
            raise Refused(
                f"git {arguments[0]} printed over {programs.OUTPUT_LIMIT >> 20} MB, which is too much to read."
            )
        return done

    async def read(self, *arguments: str, stdin: bytes = b"") -> bytes:
        done = await self.attempt(*arguments, stdin=stdin)
        if done.code:
            raise failure(f"git {arguments[0]} failed", done)
        return done.stdout

    async def __call__(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.read(*arguments, stdin=stdin)).strip()

    async def records(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(await self.read(*arguments)).split("\0")[:-1]

    async def refs(self, *options: str) -> dict[str, str]:
        """Objects by the full name of their ref."""
        done = await self.attempt("show-ref", *options)
        if done.code and done.stderr:  # It also fails, silently, where there is no ref.
            raise failure("git cannot list the branches", done)
        return {name: sha for sha, name in (line.split(" ", 1) for line in os.fsdecode(done.stdout).split("\n")[:-1])}

    async def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or (await self.attempt("merge-base", "--is-ancestor", ancestor, commit)).code == 0

    async def has_merged(self, base: str, commit: str) -> bool:
        """Also true after a squash or a rebase, which leave the base with the changes but not the commits."""
        if await self.contains(base, commit):
            return True
        tree, conflicts = await self.merged_tree(base, commit)
        return not conflicts and tree == await self("rev-parse", f"{base}^{{tree}}")

    async def merged_tree(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The tree that a merge would give, and the paths that conflict. No file or ref is touched."""
        done = await self.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        if done.code == 129:
            raise Refused("Merging needs git 2.38 or later. Upgrade git.")
        if not done.stdout:
            raise failure("git cannot merge the branches", done)
        tree, *conflicts = done.stdout.decode(errors="replace").split("\0")[:-1]
        return tree, conflicts or ["(folders)"] * done.code

    async def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        options = [f"-p{parent}" for parent in dict.fromkeys(parents)]
        return await self("commit-tree", "--no-gpg-sign", *options, tree, stdin=os.fsencode(f"{message}\n"))


def complaint(done: programs.Finished) -> str:
    """What git said, on one line and without its hints."""
    lines = (line.strip().removeprefix("fatal: ").removeprefix("error: ") for line in done.err.splitlines())
    return " ".join(line for line in lines if line and not line.startswith("hint:"))[:600]


def failure(what: str, done: programs.Finished) -> Refused | Retry:
    passing = done.code < 0 or ".lock': File exists" in done.err or "No space left" in done.err
    return (Retry if passing else Refused)(f"{what}: {complaint(done)}")


def nul_separated(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))


def quoted(text: str) -> str:
    """As git reads a path or a setting."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def identity(environ: Mapping[str, str], repository: str) -> dict[str, str]:
    """The variables that make commits the user's, or the-loop's where git knows no user."""
    folder = repository if repository.startswith("/") else "/"
    known = _configured(folder, tuple(sorted(environ.items())))
    name = environ.get("GIT_AUTHOR_NAME") or known.get("user.name") or "the-loop"
    email = environ.get("GIT_AUTHOR_EMAIL") or known.get("user.email") or "the-loop@localhost"
    return {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", name), ("EMAIL", email))
    }


@cache
def _configured(folder: str, environ: tuple[tuple[str, str], ...]) -> dict[str, str]:
    argv = ["git", "-C", folder, "config", "--get-regexp", r"^user\.(name|email)$"]
    try:
        lines = subprocess.run(argv, env=dict(environ), capture_output=True).stdout.splitlines()
    except FileNotFoundError as error:
        raise Refused("git was not found on PATH. Install git 2.38 or later.") from error
    return dict(os.fsdecode(line).partition(" ")[::2] for line in lines)
