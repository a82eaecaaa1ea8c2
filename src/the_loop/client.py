"""The SDK: a client of the daemon's API."""

import http.client
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from the_loop import wire
from the_loop.core.model import refs
from the_loop.core.model.events import Answer, Verb
from the_loop.errors import LoopError, NotFound, UsageError
from the_loop.paths import StateDir

if TYPE_CHECKING:
    from the_loop.process.graph import Graph
    from the_loop.process.report import Report

T = TypeVar("T")

ANSWER_SECONDS = 90.0
_SOCKET_SECONDS = 60.0
_PAUSE = 0.2


class Unreachable(LoopError):
    """The daemon did not take the request."""


class Interrupted(Unreachable):
    """The daemon may have taken the request, but its reply was lost."""


class Unanswered(LoopError):
    """The request is stored and will take effect, but its answer did not come in time."""


def new_key() -> str:
    return os.urandom(16).hex()


class Client:
    def __init__(self, url: str | Callable[[], str], token: str | Callable[[], str], patient: bool = False) -> None:
        """A callable is asked at each attempt. A `patient` client's commands wait for a daemon that is down."""
        self._url, self._token, self._patient = url, token, patient

    @staticmethod
    def for_state(state: StateDir) -> "Client":
        """The operator's client. Its token is never sent to the address of a daemon that has stopped."""

        def url() -> str:
            if not (state.daemon_pid() and (address := _read(state.address))):
                raise Unreachable("The daemon is not running. Start it with `the-loop daemon start`.")
            return address

        return Client(url, lambda: _read(state.operator_token))

    @staticmethod
    def discover(environ: Mapping[str, str] = os.environ) -> "Client":
        """With `THE_LOOP_TOKEN` and its URL, as agents have them, or else as the operator of the configured daemon."""
        file, url, token = (environ.get(f"THE_LOOP_{name}", "").strip() for name in ("URL_FILE", "URL", "TOKEN"))
        if not (file or url or token):
            from the_loop import config, last_good_config

            settings = last_good_config.standing(config.locate(None, environ), environ).settings
            return Client.for_state(StateDir(settings.state.root))
        if not (token and (file or url)):
            raise UsageError("THE_LOOP_URL and THE_LOOP_TOKEN go together. Set both, or neither.")
        return Client(lambda: (file and _read(Path(file))) or url, token, patient="THE_LOOP_WORK_ITEM" in environ)

    # Reading.

    def health(self) -> wire.Health:
        return self._get("/health", wire.Health)

    def board(self, state: wire.ItemState = "open", limit: int = 50, offset: int = 0) -> wire.Board:
        return self._get("/items", wire.Board, state=state, limit=limit, offset=offset)

    def item(self, ref: str) -> wire.ItemDetail:
        return self._get(_item(ref), wire.ItemDetail)

    def check(self, ref: str, recompute: bool = False) -> "Report":
        from the_loop.process.report import Report

        return self._get(f"{_item(ref)}/check", Report, recompute=str(recompute).lower())

    def graph(self, ref: str) -> "Graph":
        from the_loop.process.graph import Graph

        return self._get(f"{_item(ref)}/graph", Graph)

    def view(self, ref: str, what: wire.Viewable) -> dict[str, str]:
        return self._get(f"{_item(ref)}/{what}", wire.Texts).texts

    def diff(self, ref: str, path: str = "", since: bool = False) -> wire.Diff:
        """Every file, with the changes of the small ones; or the file at `path`, however large."""
        return self._get(f"{_item(ref)}/diff", wire.Diff, path=path, since=str(since).lower())

    def events(
        self, ref: str = "", type: str = "", limit: int = 50, after: int | None = None, before: int | None = None
    ) -> list[wire.LogEvent]:
        """Oldest first: the newest `limit`, or with `after`, the next ones."""
        return self._get("/events", wire.EventPage, ref=ref, type=type, limit=limit, after=after, before=before).events

    def stream(self, ref: str = "", type: str = "", after: int | None = None) -> Iterator[wire.LogEvent]:
        """Events as they happen, or from `after`. Once connected, it resumes across restarts and never ends."""
        connected = False
        while True:
            try:
                with self._open("GET", _path("/events/stream", ref=ref, type=type, after=after)) as response:
                    connected = True
                    for line in response:
                        if line.startswith(b"id:") and after is None:
                            after = int(line[3:])
                        elif line.startswith(b"data:") and line.endswith(b"\n"):
                            event = msgspec.json.decode(line[5:], type=wire.LogEvent)
                            after = event["id"]
                            yield event
            except Unreachable:
                if not connected:
                    raise
            time.sleep(_PAUSE)

    def why(self, subject: str) -> wire.Why:
        return self._get("/why", wire.Why, subject=subject)

    def usage(self, limit: int = 30, offset: int = 0) -> wire.UsageReport:
        return self._get("/usage", wire.UsageReport, limit=limit, offset=offset)

    # Acting. A refusal is an `Answer` that is not `ok`.

    def command(
        self, ref: str, text: str, *, literal: bool = False, gate: int | None = None, commit: str = "", key: str = ""
    ) -> Answer:
        """Say something to an item, such as `approve` or `changes: use the parser`."""
        return self._ask(f"{_item(ref)}/commands", wire.Command(text, literal, gate, commit), key)

    def force(self, ref: str, node: str, reason: str, key: str = "") -> Answer:
        return self._ask(f"{_item(ref)}/force", wire.Force(node, reason), key)

    def move(self, ref: str, key: str = "") -> Answer:
        """Send an item to another of a fleet's workers."""
        return self._ask(f"{_item(ref)}/move", None, key)

    def open_local(self, ticket: wire.LocalTicket, key: str = "") -> Answer:
        return self._ask("/items", ticket, key)

    def verb(self, verb: Verb, ref: str = "", seconds: float = ANSWER_SECONDS) -> Answer:
        """Send an agent's verb, whose `request` is a `new_key()`. Only an operator needs to name the item."""
        return self._ask("/agent/verbs", verb, verb.request, seconds, ref)

    def pause_all(self, paused: bool = True) -> Answer:
        return self.request("POST", f"{wire.PREFIX}/pause-all", wire.PauseAll(paused), Answer)

    def discard(self, ref: str, commit: str = "", set_aside: bool = False) -> Answer:
        """Delete the item's saved work, or the one save. With `set_aside`, give up an item that cannot be read."""
        return self.request("POST", f"{wire.PREFIX}{_item(ref)}/discard", wire.Discard(commit, set_aside), Answer)

    def gc(self, older_than_days: float, dry_run: bool = False) -> wire.Collected:
        return self.request("POST", f"{wire.PREFIX}/gc", wire.Collect(older_than_days, dry_run), wire.Collected)

    def request(self, method: str, path: str, body: object, type: type[T]) -> T:
        """Any endpoint, by its whole path."""
        with self._open(method, path, body) as response:
            return _decoded(response.read(), type)

    def _get(self, path: str, reply: type[T], /, **query: object) -> T:
        return self.request("GET", _path(path, **query), None, reply)

    def _ask(self, path: str, body: object, key: str, seconds: float = ANSWER_SECONDS, ref: str = "") -> Answer:
        """Repeat one request, under one key, until it is answered."""
        key, deadline = key or new_key(), time.monotonic() + seconds
        sent = stored = False
        while True:
            wait = round(max(0.0, min(wire.LONGEST_WAIT, deadline - time.monotonic())), 2)
            try:
                with self._open("POST", _path(path, wait=wait, ref=ref), body, key, wait + 10) as response:
                    if response.status == 200:
                        return _decoded(response.read(), Answer)
                    stored = True
            except Unreachable as error:
                sent |= isinstance(error, Interrupted)
                if not stored and (time.monotonic() >= deadline or not (sent or self._patient)):
                    doubt = " The request may have been stored: check `the-loop events` before repeating it."
                    raise Unreachable(f"{error}{doubt if sent else ''}") from None
                time.sleep(_PAUSE)
            if stored and time.monotonic() >= deadline:
                raise Unanswered("The request is stored and still being worked on. Do not repeat it.")

    @contextmanager
    def _open(
        self, method: str, path: str, body: object = None, key: str = "", timeout: float = _SOCKET_SECONDS
    ) -> Iterator[http.client.HTTPResponse]:
        content = None if body is None else msgspec.json.encode(body)
        if content and len(content) > wire.MAX_BODY_BYTES:
            raise UsageError(f"The text is over {wire.MAX_BODY_BYTES:,} bytes. Shorten it.")
        url = self._url() if callable(self._url) else self._url
        token = self._token() if callable(self._token) else self._token
        if not all(text.isascii() and text.isprintable() for text in (token, key)):
            raise UsageError("The token and the request's key must be plain ASCII. Copy them again.")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Idempotency-Key": key}
        with closing(_connect(url, timeout)) as connection:
            try:
                connection.request(method, urlsplit(url).path.rstrip("/") + path, content, headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise _refusal(response.status, response.read())
                yield response
            except (OSError, http.client.HTTPException) as error:
                raise Interrupted(f"The daemon at {url} stopped answering ({error}).") from None


def _connect(url: str, timeout: float) -> http.client.HTTPConnection:
    if not url:
        raise Unreachable("The daemon's address is not known yet. Try again in a moment.")
    kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
    try:
        address = urlsplit(url)
        connection: http.client.HTTPConnection = kinds[address.scheme](address.netloc, timeout=timeout)
        connection.connect()
    except (KeyError, ValueError, http.client.InvalidURL):
        raise UsageError(f"{url[:200]!r} is not the daemon's URL. Use one like http://127.0.0.1:4114.") from None
    except OSError as error:
        raise Unreachable(f"The daemon at {url} cannot be reached ({error}). Check that it is running.") from None
    return connection


def _refusal(status: int, content: bytes) -> LoopError:
    try:
        message = msgspec.json.decode(content, type=wire.Failure).error
    except msgspec.DecodeError:
        message = f"The daemon answered {status}. `the-loop daemon logs` may say why."
    kinds = {400: UsageError, 404: NotFound, 413: UsageError, 502: Interrupted, 503: Unreachable, 504: Interrupted}
    return kinds.get(status, LoopError)(message)


def _decoded(content: bytes, type: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=type)
    except msgspec.DecodeError as error:
        raise LoopError(f"The daemon's reply cannot be read ({error}). After an upgrade, restart it.") from None


def _path(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{wire.PREFIX}{path}?{urlencode(given)}".rstrip("?")


def _item(ref: str) -> str:
    """A URL becomes its ref first, so that a tab such as `/pull/7/checks` is not taken for an endpoint."""
    return f"/items/{quote(refs.qualified(ref) or ref.strip(), safe='')}"


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""
