"""Carrying a checkout's work to another host, as a git bundle."""

import asyncio
import re
import tempfile
from pathlib import Path

from the_loop.core.model import refs
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Saved
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.mirror import HEADS
from the_loop.host.workspace.snapshot import snapshot


async def checkpoint(clone: Clone) -> Saved:
    """Each replaces the last under one ref. The mirror prunes nothing, so the earlier commits stay."""
    commit, unpushed = await snapshot(clone, clone.site.spec_dir, light=True)
    await clone.mirror.git("update-ref", _checkpoint_ref(clone), commit)
    return Saved(clone.repo.name, _checkpoint_ref(clone), commit, unpushed)


async def bundle(clone: Clone, saved: Saved) -> bytes:
    """It needs only the base branch, since the item's own may be rewritten or deleted. Empty if the base has it all."""
    _vet(clone, saved)
    git, base, ref = clone.mirror.git, HEADS + clone.repo.base, f"refs/the-loop/outgoing/{clone.owner}"
    if await git.contains(base, saved.commit):
        return b""
    await git("update-ref", ref, saved.commit)
    return await git.read("bundle", "create", "--quiet", "-", ref, f"^{base}")


async def adopt(clone: Clone, saved: Saved, content: bytes) -> None:
    """Returns once this host's mirror is confirmed to hold the work under the same ref."""
    _vet(clone, saved)
    git = clone.mirror.git
    with tempfile.NamedTemporaryFile(dir=clone.mirror.path.parent, suffix=".bundle") as file:
        await asyncio.to_thread(Path(file.name).write_bytes, content)
        if not content or (await git.attempt("bundle", "unbundle", file.name)).code:
            await clone.mirror.fetch(clone.repo)
            if content:
                await git("bundle", "unbundle", file.name)
    await git("rev-list", "--quiet", "--objects", saved.commit, "--not", "--branches", "--")
    await git("update-ref", saved.git_ref, saved.commit)


def _checkpoint_ref(clone: Clone) -> str:
    return f"refs/the-loop/checkpoints/{clone.owner}"


def _vet(clone: Clone, saved: Saved) -> None:
    """Another machine names the ref and the commit."""
    own = (_checkpoint_ref(clone), f"refs/the-loop/saved/{clone.owner}/{saved.commit[:12]}")
    if saved.git_ref not in own or not re.fullmatch(r"[0-9a-f]{40}", saved.commit):
        raise Refused(f"{saved.git_ref[:200]} is not saved work of {refs.short(clone.site.item)}.")
