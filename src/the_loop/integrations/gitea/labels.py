"""The `loop:` label. Gitea ignores a name that it does not know, and allows two labels of one name."""

import asyncio

from the_loop.core.model import refs
from the_loop.integrations.gitea import wire
from the_loop.integrations.gitea.api import Api
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.pace import Priority

COLOUR = "#d4c5f9"
DESCRIPTION = "The phase that the-loop is in"
_NOT_OURS_TO_SET = (403, 404, 422, 423)


class Labels:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._adding = asyncio.Lock()  # Two tickets in a new phase must not each make its label.

    async def set(self, ref: str, label: str) -> None:
        project, path = self._api.context.projects.of(ref), f"/issues/{refs.key_of(ref)}/labels"

        async def write(method: str, path: str, body: object = None) -> list[wire.Label]:
            reply = await self._api.call(project, method, path, body, _NOT_OURS_TO_SET, Priority.STATUS)
            return reply.read(list[wire.Label]) if reply.status == 200 else []

        listed = await self._api.call(project, "GET", path, allow=(403, 404))
        present = listed.read(list[wire.Label]) if listed.ok else []
        stale, wanted = markup.relabel([one.name for one in present], label)
        for one in (one for one in present if one.name in stale):
            await write("DELETE", f"{path}/{one.id}")
        if listed.ok and wanted:
            async with self._adding:
                if all(one.name != label for one in await write("POST", path, {"labels": wanted})):
                    known = await self._api.entries(project, "/labels", list[wire.Label])
                    if all(one.name != label for one in known):
                        await write("POST", "/labels", {"name": label, "color": COLOUR, "description": DESCRIPTION})
                        await write("POST", path, {"labels": wanted})
