"""Local tickets. Their comments live in the event log, and their pull requests are branches."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from the_loop.core.model import effects, refs
from the_loop.core.model.events import ChecklistRead, Closed, Event, Posted, PullOpened, Reworded
from the_loop.core.model.ports import Attempt, Refused
from the_loop.core.model.values import Moment, Pull
from the_loop.integrations.local.merging import find, merge, renamed


class LocalTracker:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._merging: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def perform(self, effect: effects.TrackerEffect, attempt: Attempt) -> Sequence[Event]:
        if isinstance(effect, effects.Merge | effects.FindMerge) and (
            news := await renamed(effect.repo, self._environ)
        ):
            return [*news, *await self.perform(replace(effect, repo=replace(effect.repo, base=news[0].new)), attempt)]
        match effect:
            case effects.PostComment(tag=tag) if tag:
                return [Posted(tag, "operator", Moment(time.time()))]
            case effects.PostComment() | effects.ShowStatus() | effects.React():
                return []
            case effects.SetGateStatus() | effects.SetClosing():
                return []
            case effects.ReadChecklist():
                return [ChecklistRead(())]
            case effects.OpenPull(branch=branch):
                ref = refs.local_pull(effect.ref, branch.remote)
                pull = Pull(
                    ref,
                    "",
                    branch.remote,
                    branch.head,
                    effect.repo.base,
                    effect.title,
                    checks="none",
                    mergeable="clean",
                )
                return [PullOpened(effect.request, pull, branch.local)]
            case effects.Reword(title=title):
                if title is None:
                    raise Refused("A local branch has no description. Change its `--title`, or use `the-loop comment`.")
                return [Reworded(effect.request, effect.ref, title, title)]
            case effects.Merge():
                async with self._merging[effect.repo.url]:
                    answer = await merge(effect, self._environ)
                return [answer, _closed(effect.ticket)] if effect.closes and answer.outcome == "merged" else [answer]
            case effects.FindMerge():
                return await find(effect, self._environ)
            case effects.CloseTicket():
                return [_closed(effect.ref)]
        raise Refused(f"{effect.ref} is a local ticket, and that needs a ticket on GitHub.")


def _closed(ticket: str) -> Closed:
    return Closed(ticket, "issue", time.time(), "daemon", state_reason="completed")
