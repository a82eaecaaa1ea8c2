"""Checks a repository's conventions in the config."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from the_loop.core.model.settings import Repository
from the_loop.errors import UsageError

_BRANCH = re.compile(r"(?!.*(?:\.\.|--|//|/\.|\.lock\b))\w[\w./-]{0,150}(?<![./])", re.ASCII)
_OURS = re.compile(r"HOME|PATH|TMPDIR|THE_LOOP_\w*|GIT_\w*|\w*_PROXY", re.IGNORECASE)


def checked(entry: Repository, source: Callable[[str], Path]) -> Repository:
    """`source` finds a file to copy. `copy_files` comes back as each file's absolute source, by its name."""
    branch = re.sub(r"\{(?:id|number|title)\}", "x", template := entry.branch_name.strip())
    if not (_BRANCH.fullmatch(branch) and re.search(r"\{(?:id|number)\}", template)):
        raise UsageError(
            f"branchName {template!r} must be a branch's name with {{id}} or {{number}}, as in fix/{{number}}."
        )
    if not entry.record_message.strip():
        raise UsageError("recordMessage is empty. Write one such as `docs: record the work on {id}`.")
    for name in entry.env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or _OURS.fullmatch(name):
            raise UsageError(f"env cannot set {name!r}: it is not a variable's name, or the-loop sets it itself.")
    if len(PurePosixPath(entry.spec_folder).parts) > 3:
        raise UsageError("specFolder may be at most three folders deep, so that `the-loop check` finds it.")
    reviewers = tuple(name.strip().removeprefix("@") for name in entry.reviewers)
    for name in reviewers:
        if not re.fullmatch(r"[^\s,;@]+", name):
            raise UsageError(f"{name!r} in reviewers is not one login or team. List each by itself.")
    files = entry.copy_files
    named = (
        files
        if isinstance(files, dict)
        else {(Path(text).name if re.match(r"[/~$]|\.\.", text) else text): text for text in files}
    )
    return replace(
        entry,
        branch_name=template,
        reviewers=reviewers,
        spec_folder=_inside(entry.spec_folder, "specFolder"),
        copy_files={_inside(name, "copyFiles"): str(source(text)) for name, text in named.items()} or (),
    )


def _inside(text: str, key: str) -> str:
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if (
        path.is_absolute()
        or not path.parts
        or not text.isprintable()
        or {"..", ".git", "~"} & {part.lower() for part in path.parts}
    ):
        raise UsageError(f"{key} has {text!r}, which is not a path inside the repository.")
    return str(path)
