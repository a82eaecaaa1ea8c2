"""Following a base branch that has been renamed under an item."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from the_loop.core.model.effects import HostEffect, QueueEffect
from the_loop.core.model.events import BaseRenamed
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Repo
from the_loop.gitcli import Git
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.mirror import HEADS, is_local


async def find(clones: Sequence[Clone]) -> list[BaseRenamed]:
    found = []
    for clone in clones:
        with suppress(Refused):
            branches = await clone.mirror.branches()
            if clone.repo.base not in branches and (name := await _successor(clone)) in branches:
                found.append(BaseRenamed(clone.repo.name, clone.repo.base, name))
    return found


async def _successor(clone: Clone) -> str:
    """The default branch, if it holds what the base did. Any other base that is gone is for a person to replace."""
    repo, mirror = clone.repo, clone.mirror
    if is_local(repo):
        return await Git.at(Path(repo.url), mirror.environ).renamed_to(repo.base)
    listed = await mirror.private.talk(mirror.remote(repo), "ls-remote", "--symref", "origin", "HEAD")
    name = listed.out.partition("\t")[0].removeprefix(f"ref: {HEADS}")
    before = clone.notes.read().base_at
    return name if not before or await mirror.git.contains(HEADS + name, before) else ""


def applied(effect: HostEffect, renames: Sequence[BaseRenamed]) -> HostEffect:
    def renamed(repo: Repo) -> Repo:
        return next((replace(repo, base=r.new) for r in renames if (r.repo, r.old) == (repo.name, repo.base)), repo)

    checkouts = tuple(replace(one, repo=renamed(one.repo)) for one in effect.site.checkouts)
    effect = replace(effect, site=replace(effect.site, checkouts=checkouts))
    return replace(effect, repo=renamed(effect.repo)) if isinstance(effect, QueueEffect) else effect
