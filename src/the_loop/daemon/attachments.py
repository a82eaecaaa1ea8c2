"""Keeps each item's files on the daemon's machine: what people attached, and a long discussion."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from the_loop.core.model import refs
from the_loop.core.model.background import Attachment, Download
from the_loop.core.model.effects import DropFiles, FetchFiles
from the_loop.core.model.events import Event, FilesFetched
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.text.links import file_name
from the_loop.host import leftovers, safe_fs
from the_loop.host.layout import Layout
from the_loop.integrations.registry import Trackers
from the_loop.integrations.shared.downloads import Source, download

AT_ONCE = 4  # For each request. Every one of them is held in memory.


class Attachments:
    def __init__(
        self,
        layout: Layout,
        trackers: Trackers,
        from_chat: Callable[[str], AsyncIterator[Source]] | None,
        environ: Mapping[str, str],
    ) -> None:
        self._layout, self._trackers, self._from_chat, self._environ = layout, trackers, from_chat, environ

    async def perform(self, effect: FetchFiles | DropFiles, attempt: Attempt) -> Sequence[Event]:
        folder = self._layout.files(attempt.item)
        if isinstance(effect, DropFiles):
            leftovers.discard(self._layout, *folder.glob("*"))  # A sandbox may have the folder itself mounted.
            return []
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        for name, text in effect.texts.items():
            safe_fs.write(folder, name, text.encode())
        turns = asyncio.Semaphore(AT_ONCE)

        async def keep(number: int, attachment: Attachment) -> Download:
            async with turns:
                return await self._keep(attempt.item, f"{number}-{file_name(attachment)}", attachment)

        kept = await asyncio.gather(*(keep(*numbered) for numbered in enumerate(effect.wanted, effect.first)))
        return [FilesFetched(effect.first, (*kept, *effect.beyond), effect.origin)]

    async def _keep(self, item: str, name: str, attachment: Attachment) -> Download:
        """Its number leads its name, so that no agent takes it for a file of instructions, such as AGENTS.md."""
        title = "Slack" if attachment.page == "slack" else refs.kind_of(attachment.page).title
        try:
            if not attachment.url:
                raise Refused(f"{title} gives no address for it")
            if not (found := await download(self._sources(attachment), name, self._environ)):
                return Download(attachment, problem=f"it is not among {title}'s own files" * attachment.certain)
            await asyncio.to_thread(safe_fs.write, self._layout.files(item), *found)
        except Refused as error:
            return Download(attachment, problem=str(error))
        except OSError as error:
            return Download(attachment, problem=f"it could not be saved ({error.strerror})")
        return Download(attachment, found[0])

    def _sources(self, attachment: Attachment) -> AsyncIterator[Source]:
        if attachment.page != "slack":
            return self._trackers.of(refs.service_of(attachment.page)).to.sources(attachment)
        if not self._from_chat:
            raise Refused("Slack is no longer configured")
        return self._from_chat(attachment.url)
