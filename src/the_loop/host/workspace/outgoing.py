"""What must hold of commits before they are pushed: each filter ran, and what they point to is on a server."""

import io
import os
import re
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from the_loop.core.model.ports import Refused
from the_loop.gitcli import Git, nul_separated
from the_loop.host.workspace import lending, lfs, pre_push, submodules
from the_loop.host.workspace.clone import USERS_ATTRIBUTES, Clone
from the_loop.host.workspace.documents import shown
from the_loop.host.workspace.mirror import HEADS

_REWRITE = "Take it out of every commit that has it, with `git commit --amend` or `git rebase`"


class _File(NamedTuple):
    path: str
    blob: str


async def problems(clone: Clone, commit: str) -> list[str]:
    """For the agent, before it is too late to mend them quietly."""
    try:
        await _vet(clone, commit)
        await pre_push.run(clone, "", commit)
    except Refused as error:
        return [str(error)]
    return []


async def clear_the_way(clone: Clone, commit: str) -> None:
    """Refuses what may not be pushed, and sends ahead the large files of what may."""
    if large := await _vet(clone, commit):
        mirror, base = clone.mirror, HEADS + clone.repo.base
        await lfs.upload(
            mirror.private, mirror.remote(clone.repo), base, large, clone.path, mirror.published.large_files
        )


async def _vet(clone: Clone, commit: str) -> dict[str, str]:
    """Returns the paths of the new large files, by their ids."""
    git, base, users = clone.mirror.git, HEADS + clone.repo.base, clone.private_git_dir / USERS_ATTRIBUTES
    sought = ("-q", "-e", "filter=", "-e", "submodule", commit, base, "--", ":(glob)**/.gitattributes", ".gitmodules")
    if not (users.exists() and users.stat().st_size) and (await git.attempt("grep", *sought)).code == 1:
        return {}
    await _vet_submodules(clone, commit)
    # A filter that only the agent's own attributes name protects nothing of the repository's, unless it is well known.
    guarded = _named(
        [users.read_bytes() if users.exists() else b"", *(line for _, line in await git.attribute_lines(base))]
    )
    added = _named(line for _, line in await git.attribute_lines(commit))
    guarded |= {name for name in added if name == "lfs" or "crypt" in name}
    if not (guarded and (files := await _new_files(git, commit))):
        return {}
    git = git.configured({"core.attributesFile": str(users)})
    listed = (record.split(maxsplit=3) for record in await git.records("ls-tree", "-r", "-z", base))
    blobs = {file.blob for file in files}
    older = [_File(path, blob) for _, _, blob, path in listed if blob in blobs]
    before, now = [await _filters(git, one, {file.path for file in (*files, *older)}) for one in (base, commit)]
    moved = {(file.blob, before[file.path]) for file in older}
    suspects = [file for file in files if {before[file.path], now[file.path]} & guarded]
    small, large = await _small_blobs(git, {file.blob for file in suspects}), {}
    for file in suspects:
        for name in sorted({before[file.path], now[file.path]} & guarded):
            if (file.blob, name) in moved or small.get(file.blob) == b"":
                continue
            if name != "lfs":
                await _vet_filtered(clone, file, name)
            elif oid := lfs.pointed_at(small.get(file.blob)):
                large[oid] = shown(file.path)
            elif now[file.path] == name:
                step = "add it again" if lfs.installed(git.env) else "ask a person to install git-lfs"
                raise Refused(
                    f"{shown(file.path)} belongs in Git LFS, but was committed whole. {_REWRITE}, and {step}."
                )
    return large


def _named(lines: Iterable[bytes]) -> set[str]:
    return {os.fsdecode(name) for line in lines for name in re.findall(rb"\sfilter=(\S+)", line)}


async def _new_files(git: Git, commit: str) -> list[_File]:
    """Every version of every plain file in the commits that the remote lacks, not only in the last."""
    commits = await git.read("rev-list", commit, "--not", "--branches", "--")
    output = await git.read("diff-tree", "--stdin", "-r", "-c", "-z", "--root", "--no-commit-id", stdin=commits)
    records, found = os.fsdecode(output).split("\0")[:-1], []
    for details, path in zip(records[::2], records[1::2], strict=True):
        fields = details.split()
        if fields[details.count(":")].startswith("100"):
            found.append(_File(path, fields[-2]))
    return list(dict.fromkeys(found))


async def _small_blobs(git: Git, blobs: Collection[str]) -> dict[str, bytes]:
    """The contents of those that could be pointers."""
    listed = await git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin="\n".join(blobs).encode())
    sizes = {blob: int(size) for blob, size in map(str.split, listed.splitlines()) if int(size) < lfs.POINTER_BYTES}
    output = io.BytesIO(await git.read("cat-file", "--batch=", stdin="\n".join(sizes).encode()))
    return {blob: output.read(size + 2)[1:-1] for blob, size in sizes.items()}  # Each lies between two newlines.


async def _filters(git: Git, commit: str, paths: Collection[str]) -> dict[str, str]:
    """By the attributes of that commit."""
    with tempfile.TemporaryDirectory() as folder:
        git = git.using(GIT_INDEX_FILE=str(Path(folder, "index")))
        await git("read-tree", commit)
        output = await git.read("check-attr", "--cached", "--stdin", "-z", "filter", stdin=nul_separated(paths))
    fields = os.fsdecode(output).split("\0")
    return dict(zip(fields[::3], fields[2::3], strict=False))


async def _vet_filtered(clone: Clone, file: _File, name: str) -> None:
    """What a filter has made comes out of it unchanged."""
    if name not in clone.notes.read().filters:
        raise Refused(
            f"{shown(file.path)} must go through the git filter `{shown(name)}`, which cannot run here, so it is not "
            f"pushed. {_REWRITE}, and leave that file to a person. (If the filter needs no key, `setupCommand` can "
            "install it.)"
        )
    content = await clone.mirror.git.read("cat-file", "blob", file.blob)
    git = clone.as_agent().configured({f"filter.{name}.required": "true"})
    named = await git.attempt("check-attr", "-z", "filter", "--", file.path)
    again = await git.attempt("hash-object", "--stdin", f"--path={file.path}", stdin=content)
    if again.out != file.blob or not named.stdout.endswith(os.fsencode(f"\0{name}\0")):
        raise Refused(
            f"{shown(file.path)} was committed without its git filter `{name}`. {_REWRITE}, and add it again."
        )


async def _vet_submodules(clone: Clone, commit: str) -> None:
    for module in await submodules.declared(clone.mirror, lending.project(clone.mirror, clone.repo, commit)):
        pinned = module.project.commit
        if pinned == module.project.trusted:
            continue
        moves = await clone.mirror.git(
            "rev-list", "-1", commit, "--not", "--branches", "--", f":(literal){module.path}"
        )
        try:
            if moves:
                await submodules.obtain(module, pinned)
        except Refused as error:
            raise Refused(
                f"The submodule {shown(module.path)} is at {pinned[:12]}, which {module.project.remote.name} does not "
                "have or will not show, so nobody could check it out. the-loop does not push to submodules. Put it "
                "back at a published commit, and describe the change that it needs in a comment."
            ) from error
