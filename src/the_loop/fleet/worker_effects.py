"""What a worker does for the coordinator: the local host's own effects, with saved work carried to and fro."""

import asyncio
import logging
import time
from collections.abc import Sequence
from weakref import WeakValueDictionary

from msgspec import Raw
from msgspec.structs import replace

from the_loop.core.model import codec, refs
from the_loop.core.model.effects import (
    Checkpoint,
    Evict,
    HostEffect,
    Prepare,
    QueueEffect,
    Retire,
    StopAgent,
    Sweep,
    View,
)
from the_loop.core.model.events import Checkpointed, Event, Evicted, Probed, Retired
from the_loop.core.model.ports import Attempt, Refused, Retry
from the_loop.core.model.values import Saved, Site
from the_loop.engine.lanes import SURPRISES
from the_loop.engine.redaction import Redactor
from the_loop.fleet.protocol import BUNDLE_BYTES, Job, Outcome, Report, Round
from the_loop.fleet.uplink import Uplink
from the_loop.host import item_files, leftovers, safe_fs
from the_loop.host.local import LocalHost

log = logging.getLogger("the_loop")

_SHOWN_TROUBLES, _TROUBLE_SECONDS = 3, 120


class WorkerEffects:
    def __init__(self, host: LocalHost, uplink: Uplink, redactor: Redactor) -> None:
        self._host, self._uplink, self._redactor = host, uplink, redactor
        self._lanes: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._sent: dict[str, tuple[Saved, ...]] = {}  # By item: what the coordinator is known to have.
        self._troubles: dict[tuple[str, str], tuple[float, str]] = {}  # By item and kind of effect.
        self._unheard: tuple[str, dict[str, Probed]] = ("", {})

    async def perform(self, job: Job, tries: int) -> Outcome:
        """Raises `Retry` for Temporal to try again."""
        effect, attempt = codec.decode_effect(job.effect), job.attempt
        assert isinstance(effect, HostEffect)
        try:
            events = await self._in_turn(effect, replace(attempt, repeated=attempt.repeated or tries > 1))
        except Retry as error:
            self._note(effect, str(error))
            raise
        except Refused as error:
            # Nobody waits for a checkpoint, so its failure has to be shown.
            self._note(effect, f"It has no fresh checkpoint. {error}" if isinstance(effect, Checkpoint) else "")
            return Outcome(refusal=self._redactor.everything(str(error)))
        except Exception as error:
            log.exception("An effect of %s failed", attempt.item)
            reason = self._redactor.everything(f"{type(error).__name__}: {error}. The worker's log has the details.")
            if tries < SURPRISES:
                raise Retry(reason) from None
            return Outcome(refusal=reason)
        self._note(effect, "")
        if events is None:
            return Outcome(refusal="It was called off.")
        return Outcome([Raw(self._redactor.known(codec.encode(event).decode())) for event in events])

    async def round(self, key: str, asked: Round) -> Report:
        """The host hands each missed signal over once, so those of a report that was lost go again."""
        await self._uplink.wants(key, "")  # A worker whose agents cannot reach the API is not in working order.
        earlier, unheard = self._unheard
        found = dict(await self._host.survey(asked.expected))
        for ref, lost in unheard.items() if earlier != asked.heard else ():
            now = found.get(ref, Probed(lost.generation, "unknown"))
            found[ref] = replace(now, missed=tuple(dict.fromkeys(lost.missed + now.missed)))
        self._unheard = key, found
        hide = self._redactor.known
        self._troubles = {key: noted for key, noted in self._troubles.items() if noted[0] > time.monotonic()}
        return Report(
            {ref: replace(probed, screen_tail=hide(probed.screen_tail)) for ref, probed in found.items()},
            [hide(text) for _, text in sorted(self._troubles.values())[-_SHOWN_TROUBLES:]],
        )

    async def _in_turn(self, effect: HostEffect, attempt: Attempt) -> Sequence[Event] | None:
        """An attempt that Temporal gave up on may still be running. One that was called off gives None."""
        item = effect.site.item
        checkouts = tuple(replace(one, repo=self._uplink.relayed(item, one.repo)) for one in effect.site.checkouts)
        effect = replace(effect, site=replace(effect.site, checkouts=checkouts))
        if isinstance(effect, QueueEffect):
            effect = replace(effect, repo=self._uplink.relayed(item, effect.repo))
        if isinstance(effect, View):
            return await self._host.perform(effect, attempt)
        async with self._lane(item, "agent" if isinstance(effect, Evict) else effect.lane):
            if not await self._uplink.wants(attempt.key, item):
                return None
            if isinstance(effect, Evict):
                return [await self._evict(effect, attempt)]
            return await self._perform(effect, attempt)

    async def _perform(self, effect: HostEffect, attempt: Attempt) -> Sequence[Event]:
        host, site = self._host, effect.site
        if isinstance(effect, Prepare):
            for saved in effect.restore:
                if not host.layout.checkout(site.item, saved.repo).exists():
                    await host.adopt(site, saved, await self._uplink.fetch_work(site.item, saved))
        elif isinstance(effect, Retire) and effect.remove:  # The coordinator has the work before the checkout goes.
            await self._perform(replace(effect, remove=False), attempt)
        elif isinstance(effect, Sweep):
            leftovers.discard(host.layout, host.layout.files(site.item))
        elif item_files.naming_files(effect):
            await self._bring_files(site.item)
        events = await host.perform(effect, attempt)
        for event in events:
            if isinstance(event, Checkpointed | Retired):
                await self._send(site, event.saved)
        if isinstance(effect, Retire) and effect.remove:
            self._sent.pop(site.item, None)
        return events

    async def _bring_files(self, item: str) -> None:
        """A name is never used for two files, so one that is here is right."""
        folder = self._host.layout.files(item)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for name in await self._uplink.files(item):
            if not (folder / name).exists():
                await asyncio.to_thread(safe_fs.write, folder, name, await self._uplink.fetch_file(item, name))

    async def _send(self, site: Site, work: tuple[Saved, ...]) -> None:
        for saved in work:
            if saved not in self._sent.get(site.item, ()):
                await self._uplink.send_work(site.item, saved, await self._bundle(site, saved))
        self._sent[site.item] = work

    async def _bundle(self, site: Site, saved: Saved) -> bytes:
        try:
            return await self._host.bundle(site, saved)
        except Refused as error:
            raise Refused(
                f"{error} At most {BUNDLE_BYTES >> 20} MB of work can leave a worker, "
                "so keep large files out of commits, and name them in .gitignore."
            ) from None

    async def _evict(self, effect: Evict, attempt: Attempt) -> Evicted:
        """The private git directory stays, so that a repeat still finds what was saved."""
        host, site = self._host, effect.site
        if effect.launch:
            await host.perform(StopAgent(site, effect.launch), attempt)
        async with self._lane(site.item, "workspace"):
            (retired,) = await self._perform(Retire(site, effect.spec_dir, remove=True), attempt)
        assert isinstance(retired, Retired)
        if effect.launch:
            await self._perform(Sweep(site, effect.launch), attempt)
        # Its usage was counted, and would be again if the item came back to these transcripts.
        if host.layout.home(site.item).exists():
            await asyncio.to_thread(safe_fs.remove_tree, host.layout.home(site.item))
        return Evicted(site.worker, retired.saved)

    def _lane(self, item: str, lane: str) -> asyncio.Lock:
        return self._lanes.setdefault((item, lane), asyncio.Lock())

    def _note(self, effect: HostEffect, trouble: str) -> None:
        """For `status` on the coordinator. Nothing says that a retry was called off, so a trouble also expires."""
        key = effect.site.item, type(effect).__name__
        self._troubles.pop(key, None)
        if trouble:
            self._troubles[key] = time.monotonic() + _TROUBLE_SECONDS, f"{refs.short(key[0])}: {trouble}"
