"""Following a local ticket in the terminal: what happens is told, and what needs a person is asked."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from the_loop import wire
from the_loop.cli.terminal import diffs
from the_loop.cli.terminal.screen import TICK, Moot, Screen
from the_loop.client import Client
from the_loop.core.model.diff import FileDiff
from the_loop.core.model.item import Item
from the_loop.core.text import about_diffs, about_proof
from the_loop.errors import LoopError
from the_loop.paths import StateDir
from the_loop.process import selection
from the_loop.store.reader import Reader
from the_loop.store.views import Views

RESTART_SECONDS = 10
INDENT = "    "
_ASKED = ("approve", "execute", "allow", "say", "resume")
_NEWS = {
    "session.spawned": "The agent is running in tmux, in a checkout of its own.",
    "session.died": "The agent exited.",
    "session.stalled": "The agent has stalled.",
    "critic.started": "A critic is reviewing the work.",
    "critic.spared": "The change is small, so the critic is not run again.",
    "gate.voided": "The work has changed, so it needs a new approval.",
    "item.resumed": "Resumed by {by}.",
    "pr.conflicts": "The branch has conflicts, which go to the agent.",
}


class Need(NamedTuple):
    """What a person is wanted for. An answer carries `version`, so that it counts only for what was shown."""

    verb: str  # The command that moves the item on, if there is one.
    version: int | None = None
    text: str = ""


# Gives the words that answer a need, or None to leave the item. It may raise `Moot` once its last argument is false.
Person = Callable[[Item, Need, Callable[[], bool]], str | None]


def verb_of(command: str) -> str:
    """`approve`, for `the-loop approve local:1`."""
    return command.removeprefix("the-loop ").partition(" ")[0]


def need_of(item: Item) -> Need | None:
    if item.ended or item.status.waits_for != "person":
        return None
    verb = verb_of(item.status.next_command)
    if verb == "approve" and item.gate:
        return Need(verb, item.gate.version, item.status.reason if item.approved else "")
    if verb == "execute" and item.run.selecting:
        return Need(verb, item.run.selecting.version)
    if verb == "allow":
        number = item.needed_host or next(iter(item.requests))
        return Need(verb, number, f"{item.requests[number].tool}: {item.requests[number].detail}")
    if verb == "say":
        return Need(verb, item.run.question_version if item.run.question else None, item.run.question)
    return Need(verb, None, item.status.reason)


class Follower:
    """Reads the store itself, so that it sees everything across a restart of the daemon."""

    def __init__(self, state: StateDir, ref: str, screen: Screen) -> None:
        self._state, self._ref, self._screen = state, ref, screen
        self._opened = state.database.stat()
        self._views, self._client = Views(Reader.open(state.database)), Client.for_state(state)
        # An earlier run's phases and approvals belong to another graph, and to other work.
        self._last: wire.LogEvent = [{"id": 0, "event": ""}, *self._views.events(ref, "item.started", 1)][-1]
        self._shown: Need | None = None
        self._request = ""  # All that has been shown of the latest request.

    def follow(self, person: Person) -> Item:
        """The item, once it has ended and been cleaned up, or has been left."""
        began = alive = time.monotonic()
        with closing(self._views.reader.db):
            while True:
                self._require_same_store()
                item = self._views.stored(self._ref)
                for event in self._news():
                    self._tell(event, item)
                    self._last = event
                if item.ended and not item.workspace.teardown:
                    return item
                if self._state.daemon_pid():
                    alive = time.monotonic()
                elif time.monotonic() - alive > RESTART_SECONDS:
                    raise LoopError(f"The daemon has stopped. Nothing is lost: `the-loop run {self._ref}` goes on.")
                need = need_of(item)
                if need and (need.verb in _ASKED or not self._screen.interactive):
                    if not self._settle(item, need, person):
                        return item
                    began = alive = time.monotonic()
                    continue
                if item.run.backlog and item.run.backlog.waits_for and not self._screen.interactive:
                    return item
                self._shown, standing = None, item.status
                hint = f" · {standing.next_command}" if standing.next_command else ""
                doing = next(iter(self._views.reader.retries(self._ref)), standing.reason)
                self._screen.spin(f"{doing} · {time.monotonic() - began:.0f}s{hint}")
                time.sleep(2 * TICK)

    def _require_same_store(self) -> None:
        """What was shown came from the store that is open, and a restored one numbers its requests anew."""
        if not os.path.samestat(self._opened, self._state.database.stat()):
            raise LoopError(
                f"A backup was restored, so this view is out of date. Run `the-loop run {self._ref}` again."
            )

    def _news(self) -> list[wire.LogEvent]:
        return self._views.events(self._ref, limit=10**9, after=self._last["id"])

    def _settle(self, item: Item, need: Need, person: Person) -> bool:
        """False if the person leaves."""
        if need != self._shown:
            self._show(item, need)
            self._shown = need

        def stands() -> bool:
            if need_of(now := self._views.stored(self._ref)) != need:
                return False
            self._tell_facts(now)
            return True

        self._tell_facts(item)
        try:
            words = person(item, need, stands)
        except Moot:
            self._screen.say("That was settled elsewhere.", "dim", INDENT)
            return True
        if words is None:
            return False
        self._require_same_store()
        answer = self._client.command(self._ref, words, literal=need.verb == "say", gate=need.version)
        if not answer.ok and not self._screen.interactive:
            raise LoopError(answer.text)
        if not answer.ok:
            self._screen.say(answer.text, lead="  ✗ ", lead_style="red")
        return True

    def _tell_facts(self, item: Item) -> None:
        """Those that have come in since the request was shown, as the comparison of tests does."""
        if new := [fact for fact in (item.gate.facts if item.gate else ()) if fact.text not in self._request]:
            self._request += about_proof.markdown(new)
            self._screen.quote(about_proof.markdown(new), INDENT)
            self._screen.say()

    def _show(self, item: Item, need: Need) -> None:
        screen = self._screen
        if need.verb == "approve" and item.approved:
            screen.say(f"The merge waits: {need.text}", lead=INDENT)
        elif need.verb == "approve" and item.gate:
            if item.review.answers and not item.gate.commits:
                self._show_diff(item)
            if item.gate.documents:
                texts = self._client.view(self._ref, "documents")
                for path in item.gate.documents:
                    screen.say(f"\n**{item.site.spec_dir}/{path}**", lead=INDENT)
                    screen.verbatim(texts.get(path, "(It could not be read.)"), f"{INDENT}│ ")
            if item.gate.commits:
                self._show_diff(item)
        elif need.verb == "execute" and item.run.selecting:
            for row in selection.rows(self._views.graph(self._ref), item.run.selecting.options):
                note = " (always)" if row.locked else "" if row.ticked else " (off)"
                name = f"{row.number:>2}  {row.label:<24} {row.gives}".rstrip() if row.number else f"    {row.key}"
                screen.say(f"{name}{note}", "" if row.ticked else "dim", INDENT)
            screen.say("For small work, `do`, or `run` without `--full`, suits better.", "dim", INDENT)
        elif need.verb == "allow":
            screen.say("**The agent asks for permission**", lead=INDENT)
            screen.verbatim(need.text, f"{INDENT}│ ")
        screen.say()

    def _show_diff(self, item: Item) -> None:
        """Beside code, the process's own new documents are only named, since they would bury it."""
        sections, folder = self._client.diff(self._ref, since=True).sections, item.site.spec_dir
        if not (item.gate and item.gate.commits):
            news = about_diffs.only_documents([section for section in sections if section.since], folder)
            return diffs.show(self._screen, self._ref, news, lambda file: False, INDENT)

        def named_only(file: FileDiff) -> bool:
            plain_and_new = (file.old_mode, file.new_mode) == ("", "100644")
            return file.generated or (plain_and_new and about_diffs.is_document(file, folder))

        diffs.show(self._screen, self._ref, sections, named_only, INDENT)
        if about_diffs.unshown(sections):
            elsewhere = about_diffs.APPROVE_ELSEWHERE.format(ref=self._ref)
            raise LoopError(f"{about_diffs.UNSHOWN}. `the-loop run {self._ref}` tries again. {elsewhere}")

    def _tell(self, event: wire.LogEvent, item: Item) -> None:
        screen, kind = self._screen, event["event"]
        if kind == "phase.entered":
            self._tell_phase(event["node"], item)
        elif kind == "comment.posted" and not self._is_shown_when_asked(event):
            repeats_title = self._last["event"] == "gate.opened"
            self._request = event["text"] if repeats_title else self._request
            screen.quote(event["text"].partition("\n\n")[2] if repeats_title else event["text"], INDENT)
        elif kind == "selection.frozen":
            screen.say(f"Skipping {', '.join(event['skipped']) or 'nothing'}.", lead="  ✓ ", lead_style="green")
        elif kind == "claim.blocked":
            screen.say("The agent says it is done, but the daemon finds:", lead="  ✗ ", lead_style="red")
            for unmet in event["unmet"]:
                lines = unmet.splitlines()
                screen.quote("\n".join([lines[0], *(["```", *_telling(lines[1:])] if lines[1:] else [])]), INDENT)
        elif kind == "critic.reported":
            for finding in event["findings"]:
                weight = "Blocking" if finding["blocking"] else "Advice"
                screen.quote(f"**{weight}:** {finding['title']}", INDENT)
        elif kind == "gate.approved":
            screen.say("Approved.", lead="  ✓ ", lead_style="green")
        elif kind == "pr.merged":
            base = item.workspace.checkouts[0].repo.base
            screen.say(f"Merged `{event['commit'][:7]}` into `{base}`.", lead="  ✓ ", lead_style="green")
        elif kind in _NEWS:
            screen.say(_NEWS[kind].format_map(event), "dim", INDENT)

    def _is_shown_when_asked(self, comment: wire.LogEvent) -> bool:
        """Checklists, permissions and documents have a form of their own here."""
        before = self._last
        if before["event"] == "phase.entered":
            return comment["by"] != "agent" and self._views.graph(self._ref).node(before["node"]).kind == "selection"
        if before["event"] == "gate.opened":
            return bool(before["documents"]) and not before["commits"]
        return before["event"] in ("permission.asked", "selection.frozen")

    def _tell_phase(self, node_id: str, item: Item) -> None:
        graph = self._views.graph(self._ref)
        node = next((node for node in graph.nodes if node.id == node_id), None)
        title = node.title if node and node.title else node_id.capitalize()
        asks = node is not None and node.kind in ("gate", "selection")
        if asks and node != graph.nodes[0]:
            self._screen.say()
        self._screen.say(title, "bold", "  ◆ " if asks else "  ● ", "yellow" if asks else "cyan")


def _telling(lines: list[str]) -> list[str]:
    """The end of a command's output, without its rulers and blank lines."""
    return [line for line in lines if any(map(str.isalnum, line))][-4:]
