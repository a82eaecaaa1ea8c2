"""Each repository's template: made once from its base branch, and copied for each item and each test run.

No agent can see a template, and no copy shares a file with it, so nothing that an agent writes reaches another item.
"""

import asyncio
import hashlib
import logging
import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Command, Site
from the_loop.host import leftovers, safe_fs
from the_loop.host.layout import Layout
from the_loop.host.workspace import copying, inputs, template
from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.copies import clone_in, made_up_item
from the_loop.host.workspace.mirror import HEADS
from the_loop.host.workspace.template import CACHES, FILES, RECORD, Template

log = logging.getLogger("the_loop")

LIFE_SECONDS = 7 * 86_400  # Versions that no lock file pins move on, and old downloads pile up.
_FAILURE_SECONDS = 300
_SPARE, _SPARE_AFTER_SECONDS = "spare", 1
_TOOLS = ("node", "python3", "python", "ruby", "java", "go", "rustc", "php", "dotnet")


class Stored(NamedTuple):
    folder: Path
    template: Template


class Warmth(NamedTuple):
    installed: Template | None  # Set if set-up need not run.
    per_item: bool


class Templates:
    def __init__(self, layout: Layout, settings: Callable[[], Settings], environ: Mapping[str, str]) -> None:
        self._layout, self._settings, self._environ = layout, settings, environ
        self._choosing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # By repository.
        self._users: Counter[Path] = Counter()
        self._failed: dict[str, tuple[str, float]] = {}  # By series: at which commit, and when.
        self._sparing: dict[Path, asyncio.Task[None]] = {}

    async def warm(self, clone: Clone, commands: Sequence[Command], commit: str) -> Warmth:
        """Give a new checkout of the commit what its set-up would make, or else the caches for making that.

        No commit means that its files are not known to be any commit's.
        """
        async with self._current(clone, commands, commit) as stored:
            if not stored:
                return Warmth(None, template.differs_by_item(clone, commands))
            made = stored.template
            fits = made.whole and bool(commit) and not await made.inputs.changed_by(clone.mirror.git, commit)
            draft = clone.private_git_dir / "installing"
            await self._take(stored, draft, clone.item_dir, whole=fits)
        for top in draft.iterdir():
            (clone.item_dir / top.name).mkdir(exist_ok=True, mode=0o700)
        await asyncio.to_thread(copying.graft, draft, clone.item_dir)
        leftovers.discard(self._layout, draft)
        added = made.git_config.replace(os.fsencode(stored.folder), os.fsencode(clone.item_dir))
        if fits and added not in (config := clone.read(".git/config")):
            safe_fs.write(clone.path, ".git/config", config + b"\n" + added)
        return Warmth(made if fits else None, made.per_item)

    def droppable(self, older_than: float = LIFE_SECONDS) -> list[Path]:
        """Those that are this old, were replaced or were never finished, and are not in use."""
        young = (one for one in reversed(_stored(self._layout)) if time.time() - one.template.began < older_than)
        newest = {one.folder.name.rpartition("-")[0]: one.folder for one in young}
        return [one for one in self._layout.templates.glob("*") if one not in newest.values() and not self._users[one]]

    async def aclose(self) -> None:
        tasks = list(self._sparing.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @asynccontextmanager
    async def _current(self, clone: Clone, commands: Sequence[Command], commit: str) -> AsyncIterator[Stored | None]:
        """Those who come while one is being made wait for it."""
        try:
            async with self._choosing[clone.repo.name]:
                stored = await self._choose(clone, commands, commit)
            with self._using(stored.folder if stored else self._layout.templates):
                yield stored
        finally:
            leftovers.discard(self._layout, *self.droppable())

    async def _choose(self, clone: Clone, commands: Sequence[Command], commit: str) -> Stored | None:
        repo, git = clone.repo, clone.mirror.git
        family = _digest(repo.name)
        series = f"{family}-{_digest(repo.base, *(command.line for command in commands))}"
        conditions, relatives = self._conditions(repo.name), _stored(self._layout, family)
        ours = (one for one in relatives if one.folder.name.startswith(series))
        stored = next((one for one in ours if one.template.conditions == conditions), None)
        with self._using(*(one.folder for one in relatives)):
            base = (await git.refs("--heads")).get(HEADS + repo.base, "")
            if not base or (stored and not await _needs_renewing(stored.template, clone, base, commit)):
                return stored
            failed_commit, failed_at = self._failed.get(series, ("", 0))
            if failed_commit == base and time.monotonic() - failed_at < _FAILURE_SECONDS:
                return stored
            # As long as any item's path, for `relocate`. The time in it puts the newest last.
            folder = self._layout.templates / f"{series}-{time.time_ns():024d}"
            with self._using(folder):
                made = await self._build(clone, commands, base, folder, stored or next(iter(relatives), None))
            if not made:
                self._failed[series] = base, time.monotonic()
            return Stored(folder, made) if made else stored

    async def _build(
        self, clone: Clone, commands: Sequence[Command], base: str, folder: Path, seed: Stored | None
    ) -> Template | None:
        """It runs as an item of its own, so that nothing of the item that asked is in it."""
        try:
            if seed:
                await self._take(seed, folder / "seed", folder, whole=False)
            caches = (folder / "seed", seed.template.began) if seed else None
            with made_up_item(self._layout) as ref:
                site = Site(ref, (clone.checkout,), listed_hosts=clone.site.listed_hosts)
                builder = clone_in(folder, clone, site)
                made = await template.build(builder, base, commands, self._conditions(clone.repo.name), caches)
        except (OSError, Refused):
            log.exception("The set-up of %s could not be kept for other items.", clone.repo.name)
            return None
        finally:
            leftovers.unlink_short_tmp(self._layout.within(folder), "")
        if made:
            safe_fs.write(folder, RECORD, msgspec.msgpack.encode(made))
        return made

    async def _take(self, stored: Stored, draft: Path, destination: Path, *, whole: bool) -> None:
        """Make `draft` a copy whose paths are right for `destination`."""
        leftovers.discard(self._layout, draft)
        files = stored.folder / FILES
        if whole and (stored.folder / _SPARE).exists():
            (stored.folder / _SPARE).rename(draft)
        else:
            await copying.copy(list(files.iterdir()) if whole else [files / top for top in CACHES], draft)
        old, new = (str(folder.relative_to(self._layout.root)) for folder in (stored.folder, destination))
        await asyncio.to_thread(copying.relocate, draft, stored.template.with_own_path, old, new)
        if whole and stored.folder not in self._sparing:
            self._sparing[stored.folder] = asyncio.create_task(self._make_spare(stored.folder))

    async def _make_spare(self, folder: Path) -> None:
        """A copy made ahead, so that the next checkout has only to move it."""
        draft = folder / f"{_SPARE}.new"
        try:
            await asyncio.sleep(_SPARE_AFTER_SECONDS)  # The agent that is starting comes first.
            if (folder / RECORD).exists() and not (folder / _SPARE).exists():
                with self._using(folder), suppress(OSError, Refused, Retry):
                    leftovers.discard(self._layout, draft)
                    await copying.copy(list((folder / FILES).iterdir()), draft)
                    draft.rename(folder / _SPARE)
        finally:
            del self._sparing[folder]
            leftovers.discard(self._layout, draft)

    @contextmanager
    def _using(self, *folders: Path) -> Iterator[None]:
        self._users += Counter(folders)
        try:
            yield
        finally:
            self._users -= Counter(folders)

    def _conditions(self, repo_name: str) -> str:
        settings, search = self._settings(), self._environ.get("PATH")
        passed = [self._environ.get(name, "") for name in settings.agent.pass_env]
        tools = [Path(found).resolve() for name in _TOOLS if (found := shutil.which(name, path=search))]
        ours = msgspec.json.encode([settings.repository(repo_name), settings.agent.sandbox], order="sorted").decode()
        brought = settings.repository(repo_name).copy_files  # A set-up may bake one into what it makes.
        files = [*tools, *map(Path, brought.values() if isinstance(brought, dict) else ())]
        stamps = (f"{file} {file.stat().st_mtime}" for file in files if file.exists())
        return _digest(str(self._layout.root), ours, *passed, *stamps)


async def _needs_renewing(made: Template, clone: Clone, base: str, commit: str) -> bool:
    """For new packages, so that each is downloaded once. For all else, only if that spares this checkout a set-up."""
    changed = await made.inputs.changed_by(clone.mirror.git, base)
    return any(map(inputs.is_manifest, changed)) or (bool(changed) and made.whole and commit == base)


def _stored(layout: Layout, prefix: str = "") -> list[Stored]:
    """Those that are whole and not too old, the newest first."""
    found = []
    for record in layout.templates.glob(f"{prefix}*/{RECORD}"):
        with suppress(OSError, msgspec.DecodeError):
            found.append(Stored(record.parent, msgspec.msgpack.decode(record.read_bytes(), type=Template)))
    young = (one for one in found if time.time() - one.template.began < LIFE_SECONDS)
    return sorted(young, key=lambda one: one.folder.name.rpartition("-")[2], reverse=True)


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:12]
