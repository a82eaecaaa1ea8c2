"""Running git. Needs git 2.38 or later, for `merge-tree --write-tree`."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from the_loop import programs
from the_loop.core.model.ports import Refused, Retry
from the_loop.gitconfig import MISLEADING, UserConfig

_SIGNING_SECONDS = 60  # A prompt for a passphrase may wait for ever.
_IDENTITY_SECONDS = 30
_MERGE_DRIVER = re.compile(rb"(?<=\s)merge=(?!(text|binary|union)(\s|$))\S+")
# These would change what git prints, even to a token.
_REWORDING = ("GIT_TRACE", "GIT_CURL_VERBOSE", "GIT_EXTERNAL_DIFF")
_UNATTENDED = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_NO_LAZY_FETCH": "1"}
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
# With it, the same contents always make the same commit.
FIXED_DATE = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "@1000000000 +0000")
EVERY_SUBMODULE = "--ignore-submodules=none"  # Or a `.gitmodules` can keep one out of a diff.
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
    timeout: int = 3600
    signs: Literal["never", "if-possible", "always"] = "never"

    @classmethod
    def at(cls, folder: Path, environ: Mapping[str, str]) -> "Git":
        env = {name: value for name, value in environ.items() if not name.startswith(MISLEADING + _REWORDING)}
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

    def signing(self, user: UserConfig) -> "Git":
        """Signs as the user does. A key alone is enough, since a forge may demand signatures without saying so."""
        wanted = user.flag("commit.gpgsign")
        if wanted is False or not (wanted or user.get("user.signingkey")):
            return self
        git = self.configured(user.matching(r"gpg\..*|user\.signingkey", own=True))
        return replace(git, signs="always" if wanted else "if-possible")

    async def attempt(self, *arguments: str, stdin: bytes = b"") -> programs.Finished:
        argv = [*self.prefix, "git", *arguments]
        try:
            done = await programs.run(argv, env=self.env, cwd=self.folder, stdin=stdin, timeout=self.timeout)
        except FileNotFoundError as error:
            raise Refused(f"git cannot run, because {error.filename} was not found. Put it back.") from error
        if done.timed_out:
            raise Retry(f"git {arguments[0]} did not finish in {self.timeout // 60} minutes.")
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

    async def settings(self, *source: str, stdin: bytes = b"") -> dict[str, str]:
        """Those of one config file, without what it includes. None if it is missing or malformed."""
        done = await self.attempt("config", *source, "--no-includes", "--list", "-z", stdin=stdin)
        entries = (record.partition("\n") for record in os.fsdecode(done.stdout).split("\0")[:-1])
        return {key: value if given else "true" for key, given, value in entries}

    async def refs(self, *options: str) -> dict[str, str]:
        """Objects by the full name of their ref."""
        done = await self.attempt("show-ref", *options)
        if done.code and done.stderr:  # It also fails, silently, where there is no ref.
            raise failure("git cannot list the branches", done)
        return {name: sha for sha, name in (line.split(" ", 1) for line in os.fsdecode(done.stdout).split("\n")[:-1])}

    async def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or (await self.attempt("merge-base", "--is-ancestor", ancestor, commit)).code == 0

    async def fork_point(self, commit: str, base: str) -> str:
        """Where the commit left the base, or the base itself if they share no history.

        Several such places are merged, as git does. A diff from one would not show that another's work is undone.
        """
        found = (await self.attempt("merge-base", "--all", commit, base)).out or await self(
            "rev-parse", "--verify", base
        )
        fork, *others = found.split()
        for other in others:
            tree, _ = await self.merged_tree(fork, other)
            fork = await self.using(**FIXED_DATE).commit(tree, [fork, other], "Merge the merge bases")
        return fork

    async def renamed_to(self, branch: str) -> str:
        """What `git branch -m` has made of a branch that is gone, or nothing."""
        said = f"--grep-reflog=Branch: renamed refs/heads/{branch} to "
        done = await self.attempt("log", "-g", "-1", "--fixed-strings", said, "--format=%gD", "--branches", "--")
        return done.out.partition("@{")[0].removeprefix("refs/heads/")

    async def has_merged(self, base: str, commit: str) -> bool:
        """Also true after a squash or a rebase, which leave the base with the changes but not the commits."""
        if await self.contains(base, commit):
            return True
        tree, conflicts = await self.merged_tree(base, commit)
        return not conflicts and tree == await self("rev-parse", f"{base}^{{tree}}")

    async def merged_tree(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The tree that a merge would give, and the paths that conflict. No file or ref is touched.

        It is the same in every repository: the attributes are those of `ours`, and no setting or driver applies.
        """
        places = ("--path-format=absolute", "--git-path", "objects", "--git-path", "shallow")
        objects, shallow, ours, theirs = (await self("rev-parse", *places, ours, theirs)).split("\n")
        with tempfile.TemporaryDirectory() as folder:
            make_git_dir(Path(folder, ".git"), f"[core]\nattributesFile = {os.devnull}\n")
            for path, line in await self.attribute_lines(ours):
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                with Path(folder, path).open("ab") as file:
                    file.write(_MERGE_DRIVER.sub(b"merge", line) + b"\n")
            git = Git.at(Path(folder), {"PATH": self.env.get("PATH", os.defpath), **NO_USER_CONFIG})
            git = git.using(GIT_OBJECT_DIRECTORY=objects, GIT_SHALLOW_FILE=shallow, GIT_DIR=f"{folder}/.git")
            done = await git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        if done.code == 129:
            raise Refused("Merging needs git 2.38 or later. Upgrade git.")
        if not done.stdout:
            raise failure("git cannot merge the branches", done)
        tree, *conflicts = done.stdout.decode(errors="replace").split("\0")[:-1]
        return tree, conflicts or ["(folders)"] * done.code

    async def attribute_lines(self, commit: str) -> list[tuple[str, bytes]]:
        """Every line of the commit's `.gitattributes` files, with its file's path."""
        options = ("-z", "--text", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
        done = await self.attempt("grep", *options, "-e", "", commit, "--", ":(glob)**/.gitattributes")
        found = re.findall(rb"[^:]*:([^\0]*)\0([^\n]*)\n", done.stdout)
        lines = [(os.fsdecode(path), line) for path, line in found]
        return [(path, line) for path, line in lines if not {"", "..", ".git"} & set(path.lower().split("/"))]

    async def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        if signed := await self.signed_commit(tree, parents := list(parents), message):
            return signed
        return await self(*_commit_tree("--no-gpg-sign", tree, parents), stdin=os.fsencode(f"{message}\n"))

    async def signed_commit(self, tree: str, parents: Iterable[str], message: str) -> str | None:
        """None if there is no signature to be had, and none is demanded."""
        if self.signs == "never":
            return None
        try:
            git = replace(self, timeout=_SIGNING_SECONDS)
            done = await git.attempt(*_commit_tree("--gpg-sign", tree, parents), stdin=os.fsencode(f"{message}\n"))
            if not done.code:
                return done.out
            cause = complaint(done)
        except Retry:
            cause = "it waited for a passphrase or a touch"
        if self.signs == "always":
            raise Refused(
                f"commit.gpgSign is set, but git could not sign a commit: {cause.rstrip('.')}. Unlock the key in "
                "ssh-agent or gpg-agent, and see that the daemon has SSH_AUTH_SOCK or GNUPGHOME as your shell does."
            )
        return None


def _commit_tree(signing: str, tree: str, parents: Iterable[str]) -> list[str]:
    return ["commit-tree", signing, *(f"-p{parent}" for parent in dict.fromkeys(parents)), tree]


def make_git_dir(path: Path, config: str, head: str = "ref: refs/heads/main") -> None:
    """What `git init` makes, without the process or the user's templates. HEAD comes last and marks it whole."""
    for folder in ("objects/info", "refs/heads", "info"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    (path / "config").write_bytes(os.fsencode(config))
    (path / "HEAD.new").write_text(f"{head}\n")
    (path / "HEAD.new").replace(path / "HEAD")


def add_config(git_dir: Path, settings: Mapping[str, str]) -> None:
    with (git_dir / "config").open("ab") as config:
        config.write(os.fsencode(config_text(settings)))


def config_text(settings: Mapping[str, str]) -> str:
    lines = []
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        heading = f"{section} {quoted(subsection)}" if subsection else section
        lines.append(f"[{heading}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)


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
    return _identity(tuple(sorted(environ.items())), repository, time.monotonic() // _IDENTITY_SECONDS)


@lru_cache(maxsize=256)
def _identity(variables: tuple[tuple[str, str], ...], repository: str, _period: float) -> dict[str, str]:
    environ = dict(variables)
    user, found = UserConfig(environ, repository), {}
    for part, default in (("name", "the-loop"), ("email", environ.get("EMAIL") or "the-loop@localhost")):
        usual = environ.get(f"GIT_AUTHOR_{part.upper()}") or user.get(f"user.{part}")
        for role in ("author", "committer"):
            variable = f"GIT_{role}_{part}".upper()
            found[variable] = environ.get(variable) or user.get(f"{role}.{part}") or usual or default
    return found
