"""Carries out the host's effects on checkouts."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from weakref import WeakValueDictionary

from msgspec.structs import replace

from the_loop.core.model import effects
from the_loop.core.model.events import Checkpointed, Combined, Event, GraphsRead, Prepared, Shown, TestsCompared
from the_loop.core.model.ports import Attempt, Keys, Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Checkout, Saved, Site
from the_loop.host.layout import Layout
from the_loop.host.proof import comparison, scope
from the_loop.host.sandbox.confinement import Sandbox
from the_loop.host.workspace import (
    bundles,
    combining,
    critics_copy,
    documents,
    inspecting,
    preparing,
    pushing,
    queue_tests,
    renames,
    retiring,
    setting_up,
    viewing,
)
from the_loop.host.workspace.clone import Clone, clone_of
from the_loop.host.workspace.mirror import Mirror, base_of
from the_loop.host.workspace.templates import Templates

_GRAPHS = ".the-loop/graphs"
_FRESH_SECONDS = 30


class Workspaces:
    def __init__(
        self,
        layout: Layout,
        sandbox: Sandbox,
        templates: Templates,
        keys: Keys,
        environ: Mapping[str, str],
        settings: Callable[[], Settings],
    ) -> None:
        self._templates, self._settings = templates, settings
        self._layout, self._sandbox, self._keys, self._environ = layout, sandbox, keys, environ
        self._mirrors: dict[str, Mirror] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._fresh_until: dict[str, float] = {}  # By item: the fetch for its graphs serves its checkout too.

    async def perform(self, effect: effects.HostEffect, attempt: Attempt) -> Sequence[Event]:
        try:
            return await self._dispatch(effect, attempt)
        except Refused:
            if isinstance(effect, effects.View) or not (found := await renames.find(self._clones(effect.site))):
                raise
        return [*found, *await self._dispatch(renames.applied(effect, found), attempt)]

    async def _dispatch(self, effect: effects.HostEffect, attempt: Attempt) -> Sequence[Event]:
        if isinstance(effect, effects.CombineChanges):
            return [await self._combine(effect)]
        if isinstance(effect, effects.TestCombined):
            siblings = [one for one in effect.site.checkouts if one.repo.name != effect.repo.name]
            clone, *others = self._clones(replace(effect.site, checkouts=(Checkout(effect.repo, ""), *siblings)))
            return [await queue_tests.run(clone, others, effect, self._templates)]
        clones = self._clones(effect.site)
        self.follow_move(effect.site)
        if isinstance(effect, effects.View):  # A viewer never waits for a test run.
            if effect.query and all(effect.query.repo.name.lower() != one.repo.name.lower() for one in clones):
                clones = self._clones(replace(effect.site, checkouts=(Checkout(effect.query.repo, ""),)))
            return [Shown(await viewing.view(clones, effect))]
        if isinstance(effect, effects.CompareTests):  # It only reads the checkouts, so no claim waits for it.
            return [TestsCompared(effect.scope.key, await comparison.compare(clones, effect, self._templates))]
        async with self._lock(effect.site):
            event = await self._perform(clones, effect, attempt.key)
        return [event] if event else []

    async def _perform(self, clones: list[Clone], effect: effects.HostEffect, key: str) -> Event | None:
        match effect:
            case effects.ReadGraphs():
                return await self._read_graphs(clones[0])
            case effects.Prepare():
                return await self._prepare(clones, effect, key)
            case effects.Inspect():
                seen = await inspecting.inspect(clones, effect, self._templates, key)
                return await scope.of_inspected(clones, effect, seen)
            case effects.ReadScope():
                return await scope.of_pull(clone_of(clones, effect.query.repo), effect)
            case effects.Push():
                return await pushing.push(clone_of(clones, effect.verb.repo), effect)
            case effects.Publish():
                published = await pushing.publish([clone_of(clones, one.repo) for one in effect.branches], effect)
                return await scope.of_published(clones, effect, published)
            case effects.UpdateBranch():
                return await pushing.update_branch(clone_of(clones, effect.branch.repo), effect)
            case effects.Retire():
                return await retiring.retire(clones, effect)
            case effects.Checkpoint():
                saved = [await bundles.checkpoint(clone) for clone in clones if clone.path.exists()]
                return Checkpointed(effect.site.worker, effect.through, tuple(saved))
            case effects.Export():
                if clones and clones[0].path.exists():
                    clones[0].write_exports(clones[0].placeable(effect.files))
            case effects.FetchRemote():
                for clone in clones:
                    await _fetch_remote(clone)
            case _:
                raise TypeError(f"{type(effect).__name__} is not an effect on checkouts")
        return None

    def follow_move(self, site: Site) -> bool:
        """Mend the item's checkouts. True if the state folder has moved since they were last prepared."""
        clones = self._clones(site)
        for clone in clones:
            clone.follow_move()
        return any(clone.notes.read().moved for clone in clones)

    def for_critic(self, effect: effects.RunCritic) -> AbstractAsyncContextManager[critics_copy.Copy]:
        self.follow_move(effect.site)
        return critics_copy.made(self._clones(effect.site), effect.tests, self._templates)

    async def bundle(self, site: Site, saved: Saved) -> bytes:
        async with self._lock(site):
            return await bundles.bundle(clone_of(self._clones(site), saved.repo), saved)

    async def adopt(self, site: Site, saved: Saved, bundle: bytes) -> None:
        async with self._lock(site):
            await bundles.adopt(clone_of(self._clones(site), saved.repo), saved, bundle)

    def _lock(self, site: Site) -> asyncio.Lock:
        return self._locks.setdefault(site.item, asyncio.Lock())

    def _clones(self, site: Site) -> list[Clone]:
        for repo in (checkout.repo for checkout in site.checkouts):
            if repo.name not in self._mirrors:
                self._mirrors[repo.name] = Mirror(
                    self._layout.mirror(repo.name), repo, self._keys, self._environ, self._settings
                )
        return [Clone(site, one, self._mirrors[one.repo.name], self._layout, self._sandbox) for one in site.checkouts]

    async def _combine(self, effect: effects.CombineChanges) -> Combined:
        (clone,) = self._clones(Site(effect.site.item, (Checkout(effect.repo, ""),)))
        combined = await combining.combine(clone.mirror, effect, clone.owner)
        with suppress(Refused):  # The queue needs no checkout.
            await clone.receive(f"refs/remotes/origin/{effect.repo.base}", combined.base)
        return combined

    async def _read_graphs(self, clone: Clone) -> GraphsRead:
        mirror = clone.mirror
        await mirror.fetch(clone.repo)
        now = time.monotonic()
        self._fresh_until = {item: until for item, until in self._fresh_until.items() if until > now}
        self._fresh_until[clone.site.item] = now + _FRESH_SECONDS
        base = base_of(clone.repo, await mirror.git.refs("--heads"))
        files, problems = await documents.committed(mirror.git, base, _GRAPHS, (".yaml", ".yml"))
        if problems:
            raise Refused(f"A graph in {clone.repo.name} cannot be read: {problems[0]}")
        return GraphsRead(files)

    async def _prepare(self, clones: list[Clone], effect: effects.Prepare, key: str) -> Prepared:
        fetched = self._fresh_until.pop(effect.site.item, 0) > time.monotonic()
        for clone in (clone for clone in clones if not clone.path.exists()):
            if not (fetched and clone is clones[0]):
                await clone.mirror.fetch(clone.repo)
            await preparing.make(clone, next((s for s in reversed(effect.restore) if s.repo == clone.repo.name), None))
        paths = tuple(str(clone.path) for clone in clones)
        missing = tuple(line for clone in clones for line in clone.notes.read().missing)
        for clone in clones:
            if clone.notes.read().moved:
                clone.notes.update(moved=False)
            commands = [command for command in effect.setup if clone_of(clones, command.repo) is clone]
            if failed := await setting_up.set_up(clone, commands, self._templates, key):
                return Prepared(paths, effect.site.worker, failed, missing)
        return Prepared(paths, effect.site.worker, missing=missing)


async def _fetch_remote(clone: Clone) -> None:
    if clone.path.exists():
        await clone.mirror.fetch(clone.repo)
        await clone.refresh_origin()
        if source := clone.checkout.source:
            await clone.receive(preparing.PULL_HEAD, await clone.mirror.fetch_ref(clone.repo, source, clone.owner))
