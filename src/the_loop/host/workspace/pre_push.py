"""The repository's `pre-push` hook. The daemon pushes from its mirror, so it runs the hook first, in the sandbox."""

import re
import shlex

from the_loop.core.model import refs
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Command
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.commands import run_line
from the_loop.host.workspace.mirror import HEADS

# The arguments and the input are those of git. The daemon uploads large files itself.
_SCRIPT = """\
hook=$(git rev-parse --path-format=absolute --git-path hooks/pre-push) && [ -f "$hook" ] && [ -x "$hook" ] || exit 0
theirs=$(git rev-parse -q --verify "refs/remotes/origin/$3") || theirs=0000000000000000000000000000000000000000
echo "$1 $2 refs/heads/$3 $theirs" | GIT_LFS_SKIP_PUSH=1 "$hook" origin "$(git config remote.origin.url)"
"""
_SECONDS = 3600


async def run(clone: Clone, branch: str, commit: str) -> None:
    """Raises if the hook objects to commits that the remote lacks. No branch means the current one."""
    hook = clone.read(".git/hooks/pre-push")
    only_lfs = re.fullmatch(rb'#!/bin/sh\ncommand -v git-lfs [^\n]*\ngit lfs pre-push "\$@"\n', hook)
    linked = (clone.path / ".git/hooks/pre-push").is_symlink()
    if not ((hook and not only_lfs) or linked or re.search(rb"(?i)hooksPath", clone.read(".git/config"))):
        return
    if clone.checkout.untrusted or commit == clone.notes.read().pre_push_passed:
        return
    if not await clone.mirror.git("rev-list", "-1", commit, "--not", "--branches", "--"):
        return
    branch = branch or (await clone.tips()).branch or clone.checkout.branch
    arguments = shlex.join([HEADS + branch, commit, refs.remote_branch(clone.checkout.branch, branch)])
    done = await run_line(
        clone, Command(clone.repo.name, "", timeout=_SECONDS), commit, f"set -- {arguments}\n{_SCRIPT}"
    )
    if done.exit_code:
        raise Refused(f"The repository's pre-push hook refuses {branch}. Mend that and commit.\n\n{done.tail[-3000:]}")
    clone.notes.update(pre_push_passed=commit)
