"""Getting a commit of the mirror's into a checkout, which can borrow only what is published."""

import asyncio
import os
import tempfile
from dataclasses import replace
from pathlib import Path, PurePath

from the_loop.core.model.values import Repo
from the_loop.gitconfig import address
from the_loop.host import safe_fs
from the_loop.host.workspace import lfs, submodules
from the_loop.host.workspace.mirror import HEADS, Mirror


async def published_base(mirror: Mirror, repo: Repo) -> str:
    return (await mirror.published.git.refs("--heads")).get(HEADS + repo.base, "")


async def lend_objects(mirror: Mirror, commit: str, base: str, checkout: Path) -> None:
    """`base` is a commit that the checkout can read already, or nothing."""
    if commit == base:
        return
    with tempfile.TemporaryDirectory(prefix="tmp_lent_", dir=mirror.path) as folder:
        wanted = f"{commit}\n" + f"^{base}\n" * bool(base)
        await mirror.git(
            "pack-objects", "-q", "--revs", "--local", "--non-empty", f"{folder}/pack", stdin=wanted.encode()
        )
        with safe_fs.folder(checkout, PurePath(".git/objects/pack"), make=True) as packs:
            for file in sorted(Path(folder).iterdir(), reverse=True):  # git finds a pack by its index, so that is last.
                os.rename(file, file.name, dst_dir_fd=packs)


async def lend_large_files(mirror: Mirror, repo: Repo, commit: str, base: str, checkout: Path) -> None:
    remote, published = mirror.remote(repo), mirror.published.large_files
    if base:
        await lfs.download(mirror.published, remote, base, base)
    if commit != base:
        wanted = await lfs.download(mirror.private, remote, commit, base, known=[published])
        unpublished = [oid for oid in wanted if not lfs.holder(oid, [published])]
        await asyncio.to_thread(lfs.hand_over, unpublished, mirror.private.large_files, checkout)


def project(mirror: Mirror, repo: Repo, commit: str) -> submodules.Project:
    remote = mirror.remote(repo)
    if (
        repo.web and repo.url.endswith(f"/{repo.name}") and address(repo.web) != address(repo.url)
    ):  # A worker's relay serves only this one repository.
        remote = replace(remote, url=repo.web, credentials_of="")
    return submodules.Project(mirror.private, remote, commit, HEADS + repo.base)


async def lend(mirror: Mirror, repo: Repo, commit: str, checkout: Path) -> None:
    """All that it takes to check the commit out, or to merge it, with no network."""
    base = await published_base(mirror, repo)
    await lend_objects(mirror, commit, base, checkout)
    if lfs.installed(mirror.environ) and any(
        b"filter=lfs" in line for _, line in await mirror.git.attribute_lines(commit)
    ):
        await lend_large_files(mirror, repo, commit, base, checkout)
    async for _ in submodules.fetch(mirror, project(mirror, repo, commit), []):
        pass
