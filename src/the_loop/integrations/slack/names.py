"""People's and channels' names. Asking never waits: what is unknown is looked up for next time."""

import asyncio
import logging
import re
from typing import Any

from the_loop.integrations.slack.api import Api, Failure

log = logging.getLogger(__name__)

MAX_WANTED = 200
MAX_KNOWN = 5000


class Names:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, str] = {}
        self._wanted: dict[str, None] = {}
        self._asked = asyncio.Event()

    def get(self, slack_id: str) -> str:
        if slack_id not in self._known and len(self._wanted) < MAX_WANTED:
            self._wanted[slack_id] = None
            self._asked.set()
        return self._known.get(slack_id, "")

    async def learn(self) -> None:
        """Read the first page of members, which is all of them in most workspaces, and then whatever is asked for."""
        try:
            for member in await anext(self._api.pages("users.list", "members")):
                self._remember(member)
        except Failure as failure:
            log.info("Could not list Slack's members: %s", failure)
        while await self._asked.wait():
            self._asked.clear()
            while self._wanted:
                slack_id = next(iter(self._wanted))
                if slack_id not in self._known:
                    await self._look_up(slack_id)
                del self._wanted[slack_id]

    async def _look_up(self, slack_id: str) -> None:
        method, field = ("conversations.info", "channel") if slack_id[0] in "CG" else ("users.info", "user")
        try:
            self._remember((await self._api.call(method, **{field: slack_id})).get(field, {"id": slack_id}))
        except Failure as failure:
            log.info("Could not look up %s in Slack: %s", slack_id, failure)

    def _remember(self, entry: dict[str, Any]) -> None:
        name = entry.get("profile", {}).get("display_name") or entry.get("real_name") or entry.get("name") or ""
        self._known[entry["id"]] = plain_name(name)
        if len(self._known) > MAX_KNOWN:
            del self._known[next(iter(self._known))]


def plain_name(name: str) -> str:
    """People choose their own names, so one must not be able to carry markup, a new line or a second id."""
    return " ".join(re.sub(r"[\x00-\x1f()\[\]<>`*~@#|]", " ", name).split())[:80]
