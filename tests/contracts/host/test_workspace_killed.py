"""Each effect is cancelled at random moments, which kills its processes, and a new host repeats it."""

import asyncio
import os
import random

import pytest

from tests.contracts.host.conftest import MadeUpKeys
from tests.scratch import commit, environment, git
from the_loop.core.model import effects
from the_loop.core.model.events import PushPull
from the_loop.core.model.ports import Retry
from the_loop.core.model.settings import Settings
from the_loop.host.local import LocalHost
from the_loop.host.workspace.bare import locks_in


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
async def test_effects_that_are_cut_short_can_be_repeated(unprepared, host_root, tmp_path, seed):
    work, chance = unprepared, random.Random(seed)

    async def survive(kind, *arguments, **fields):
        patience = 0.01
        while True:
            patience *= chance.uniform(1, 1.6)
            work.host = LocalHost(Settings, host_root, MadeUpKeys(), environment(tmp_path / "home"))
            try:
                return await asyncio.wait_for(work.do(kind, *arguments, key=kind.__name__, **fields), patience)
            except (TimeoutError, Retry):
                assert patience < 60
                for lock in [
                    *locks_in(work.mirror),
                    *locks_in(work.mirror / "published"),
                    *locks_in(work.layout.checkout(work.site.item, "octo/hello") / ".git"),
                ]:
                    os.utime(lock, (0, 0))  # As if a minute had passed.
                for lock in locks_in(work.remote / ".git"):
                    lock.unlink()  # A real remote would not die with us.
            finally:
                await work.host.aclose()

    await survive(effects.Prepare, setup=work.commands("touch built"))
    await work.prepare()
    work.commit({"a.txt": "a"})
    await survive(effects.Push, PushPull("request"))
    work.write({f"{work.spec}/design.md": "design"})
    seen = await survive(effects.Inspect, 1, work.spec, work.commands("touch report"))
    assert (seen.files, seen.checkouts[0].dirty, seen.problems) == ({"design.md": "design"}, (), ())
    exports = {f"{work.spec}/execution-log.md": "log"}
    (branch,) = (await survive(effects.Publish, 1, (work.branch(seen.checkouts[0].head),), exports)).branches
    assert branch.head == work.on_remote() == work.git("rev-parse", "HEAD")
    commit(work.remote, {"b.txt": "b"})
    updated = await survive(effects.UpdateBranch, "pull", branch)
    (state,) = (await survive(effects.Inspect, 2, catch_up=(branch,))).checkouts
    assert (state.head, state.dirty, work.git("status", "--porcelain")) == (updated.head, (), "")
    work.write({"a.txt": "unsaved"})
    (saved,) = (await survive(effects.Retire, work.spec, True)).saved
    assert git(work.mirror, "show", f"{saved.git_ref}:a.txt") == "unsaved" and not work.path.exists()
