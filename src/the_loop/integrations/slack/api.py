"""Slack's Web API: one way to call it, and its failures in words that say what to do."""

import logging
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from the_loop.core.model.ports import Inbox, Retry
from the_loop.errors import LoopError, UsageError
from the_loop.integrations.shared.downloads import Source
from the_loop.integrations.slack.manifest import FILES_SCOPE
from the_loop.integrations.slack.wire import Message
from the_loop.store.lenient import decoded

log = logging.getLogger(__name__)

# The SDK logs a traceback for each failure that we report in a sentence, and the socket's URL, which is a secret.
SDK_LOG = logging.Logger("slack_sdk", logging.CRITICAL)

BOT_TOKEN, APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
_WHERE_TO_FIND = {
    BOT_TOKEN: "the Bot User OAuth Token (xoxb-…), under OAuth & Permissions",
    APP_TOKEN: "an app-level token (xapp-…) with connections:write, under Basic Information",
}
_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
LOST_CHANNEL = {"channel_not_found", "is_archived", "not_in_channel", "restricted_action"}
LOST_MESSAGE = {"cannot_reply_to_message", "message_not_found", "restricted_action_thread_locked", "thread_not_found"}
# Slack's reference lists bot scopes for conversations.replies, and yet says that bots may not read a channel's threads.
NO_THREADS = "threads_refused"
_OUTAGE = {
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_BARRED = {"accesslimited", "ekm_access_denied", "team_access_not_granted"}  # By an admin, or on this network.
_RATE_LIMITED = {"ratelimited", "rate_limited", "message_limit_exceeded"}
_PAUSED, _LONGEST_PAUSE = "slack/paused/", 3600  # By method, until when. A clock set back must not prolong one.
_CHANNEL_ID = re.compile(r"[CG][A-Z0-9]{2,20}")


class Failure(LoopError):
    """A call that did not succeed. `hopeless` means that Slack objects to the request itself."""

    def __init__(self, code: str, advice: str, *, after: float | None = None, hopeless: bool = False) -> None:
        super().__init__(advice)
        self.code = code
        self.after = after
        self.hopeless = hopeless

    @property
    def passing(self) -> bool:
        """Whether it ends without anyone's help."""
        return self.code in ("unreachable", "ratelimited")


class Identity(msgspec.Struct):
    user_id: str
    user: str = "the-loop"
    bot_id: str = ""
    team: str = ""
    url: str = ""
    scopes: tuple[str, ...] = ()

    def permalink(self, channel: str, ts: str, root: str) -> str:
        link = f"{self.url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={root}&cid={channel}" if root else link


class Channel(msgspec.Struct):
    id: str
    name: str = ""
    is_member: bool = False
    is_archived: bool = False


def token_advice(variable: str) -> str:
    return f"Set {variable} to {_WHERE_TO_FIND[variable]} at api.slack.com/apps, and run `the-loop daemon restart`."


def scope_advice(scopes: str) -> str:
    return f"The Slack app lacks the scope {scopes}. Apply `the-loop slack manifest` to the app and reinstall it."


def unreachable(cause: str) -> Failure:
    return Failure("unreachable", f"Slack cannot be reached ({cause}). Messages wait until it is back.")


def _token(environ: Mapping[str, str], variable: str) -> str:
    token = environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"Slack is configured, but {variable} holds no token. {token_advice(variable)}")
    return token


class Api:
    def __init__(self, url: str, environ: Mapping[str, str], inbox: Inbox | None = None) -> None:
        self._inbox = inbox
        self._tokens = {variable: _token(environ, variable) for variable in (BOT_TOKEN, APP_TOKEN)}
        # The SDK's own retries would repeat a post whose reply was lost.
        self.client = AsyncWebClient(base_url=url, retry_handlers=[], logger=SDK_LOG)
        self._allowed_at: dict[str, float] = {}
        for key, until in (inbox.notes(_PAUSED) if inbox else {}).items():
            self._rate_limited(
                key.removeprefix(_PAUSED), min((decoded(key, until, float) or 0) - time.time(), _LONGEST_PAUSE)
            )
        self._identity: Identity | None = None

    async def aclose(self) -> None:
        if self.client.session:
            await self.client.session.close()

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        if (wait := self._allowed_at.get(method, 0) - time.monotonic()) > 0:
            raise self._rate_limited(method, wait)
        if self.client.session is None:
            self.client.session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30, connect=10))
        variable = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        headers = {"Authorization": f"Bearer {self._tokens[variable]}"}
        given = {name: value for name, value in arguments.items() if value != ""}
        try:
            if method.startswith(("chat.", "views.")):
                return await self.client.api_call(method, json=given, headers=headers)
            return await self.client.api_call(method, data=given, headers=headers)  # Reading methods take no JSON.
        except SlackApiError as error:
            failure = self._explained(error.response, method, variable, arguments.get("channel", ""))
            if self._inbox and failure.after:
                with suppress(Retry):  # A full disk must not hide Slack's answer.
                    await self._inbox.submit([], {_PAUSED + method: str(time.time() + failure.after)})
            raise failure from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(str(error) or "no answer") from None

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[list[dict[str, Any]]]:
        cursor = ""
        while True:
            reply = await self.call(method, cursor=cursor, limit=999, **arguments)
            yield reply.get(field, [])
            if not (cursor := (reply.get("response_metadata") or {}).get("next_cursor", "")):
                return

    async def messages(self, channel: str, root: str = "", after: float = 0) -> AsyncIterator[list[Message]]:
        """Pages of a channel's history, newest first, or of one thread, oldest first."""
        method = "conversations.replies" if root else "conversations.history"
        oldest = f"{after:.6f}" if after > 0 else ""
        async for page in self.pages(
            method, "messages", channel=channel, ts=root, oldest=oldest, include_all_metadata=1
        ):
            readable = []
            for raw in page:
                try:
                    readable.append(msgspec.convert(raw, Message))
                except msgspec.ValidationError as error:
                    log.warning("Skipped an unreadable Slack message in %s: %s", channel, error)
            yield readable

    async def sources(self, url: str) -> AsyncIterator[Source]:
        """A shared file may be another company's, such as a Google document."""
        link, api = urlsplit(url), urlsplit(self.client.base_url)
        if link[:2] in (api[:2], ("https", f"files.{api.netloc.removeprefix('www.')}")):
            advice = f". Check that the Slack app has the scope {FILES_SCOPE}, as `the-loop slack manifest` does"
            yield Source(url, {"authorization": f"Bearer {self._tokens[BOT_TOKEN]}"}, advice)

    async def identity(self) -> Identity:
        if self._identity is None:
            reply = await self.call("auth.test")
            me = msgspec.convert(reply.data, Identity)
            if not (me.bot_id or self._tokens[BOT_TOKEN].startswith("xoxb-")):
                raise Failure("user_token", f"{BOT_TOKEN} is not a bot's token. {token_advice(BOT_TOKEN)}")
            me.scopes = tuple(re.findall(r"[^,\s]+", reply.headers.get("x-oauth-scopes", "")))
            self._identity = me
        return self._identity

    async def joined(self, wanted: str) -> Channel:
        """The channel with this id or name, provided that the bot can work in it."""
        wanted = wanted.strip()
        if _CHANNEL_ID.fullmatch(wanted):
            found: dict[str, Any] = (await self.call("conversations.info", channel=wanted)).get("channel", {})
            channel = msgspec.convert({"id": wanted, "is_member": True, **found}, Channel)  # Unless it says otherwise.
        else:
            channel = await self._named(wanted.removeprefix("#").lower())
        if channel.is_archived or not channel.is_member:
            raise self._lost("is_archived" if channel.is_archived else "not_in_channel", f"#{channel.name}")
        return channel

    async def _named(self, name: str) -> Channel:
        kinds = "public_channel,private_channel"
        # The bot's own channels fit one page. A large workspace's do not, and only tell which advice to give.
        for method in ("users.conversations", "conversations.list"):
            async for page in self.pages(method, "channels", types=kinds):
                if found := next((channel for channel in page if channel.get("name") == name), None):
                    return msgspec.convert({"is_member": method == "users.conversations", **found}, Channel)
                if method == "conversations.list":
                    break
        raise self._lost("channel_not_found", f"#{name[:80]}")

    def _explained(self, response: object, method: str, variable: str, channel: str) -> Failure:
        if not isinstance(response, AsyncSlackResponse):
            return unreachable("an answer that is not JSON")
        body = response.data if isinstance(response.data, dict) else {}
        code = str(body.get("error", ""))
        if response.status_code == 429 or code in _RATE_LIMITED:
            asked = response.headers.get("Retry-After", "")
            return self._rate_limited(method, float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else 30)
        if response.status_code >= 500 or not code or code in _OUTAGE:
            return unreachable(code or f"HTTP {response.status_code}")
        if method == "conversations.replies" and code in ("missing_scope", "no_permission", "not_allowed_token_type"):
            advice = f"Slack does not let the bot read threads ({code}). Repeat replies made while it was disconnected."
            return Failure(NO_THREADS, advice, hopeless=True)
        if code in _BAD_TOKEN or (code == "missing_scope" and variable == APP_TOKEN):
            return Failure(code, f"Slack rejects {variable} ({code}). {token_advice(variable)}")
        if code == "missing_scope":
            return Failure(code, scope_advice(body.get("needed", f"for {method}")))
        if code in _BARRED:
            return Failure(code, f"Slack bars the app ({code}). Messages wait; ask an admin of the workspace.")
        if code in LOST_CHANNEL:
            return self._lost(code, channel)
        if code.startswith("restricted_action_") and code.endswith("_channel"):  # Read-only, or strict about threads.
            return self._lost("restricted_action", channel)
        return Failure(code, f"Slack refused {method}: {code}.", hopeless=True)

    def _rate_limited(self, method: str, wait: float) -> Failure:
        self._allowed_at[method] = max(self._allowed_at.get(method, 0), time.monotonic() + wait)
        return Failure("ratelimited", f"Slack limits the rate of {method}.", after=wait)

    def _lost(self, code: str, channel: str) -> Failure:
        invite = f"`/invite @{self._identity.user if self._identity else 'the-loop'}`"
        advice = {
            "channel_not_found": f"The bot sees no Slack channel {channel}. Check the name, and type {invite} there.",
            "is_archived": f"The Slack channel {channel} is archived. Unarchive it, or choose another.",
            "not_in_channel": f"The bot is not in the Slack channel {channel}. Type {invite} there.",
            "restricted_action": f"The bot may not post in the Slack channel {channel}. Ask an admin to allow it.",
        }
        return Failure(code, advice[code])
