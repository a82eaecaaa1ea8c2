"""The answers of the reading commands. The API gives the same ones, and `Client` has the same methods."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from the_loop import wire
from the_loop.core.model import refs
from the_loop.core.text.outcomes import OUTCOMES
from the_loop.errors import LoopError, NotFound
from the_loop.store import search
from the_loop.store.reader import ALL_PAUSED, COMMENT_IN_QUERY, Card, LogRow, Reader

if TYPE_CHECKING:
    from the_loop.core.model.item import Gate, Item
    from the_loop.process.graph import Graph
    from the_loop.process.report import Report

RECENT = 10


class Views:
    def __init__(self, reader: Reader, projects: Collection[str] = (), sites: refs.Sites = refs.DEFAULT_SITES) -> None:
        self.reader, self._projects, self._sites = reader, projects, sites

    def sites(self) -> refs.Sites:
        return refs.with_named(self._sites, self.reader.notes(refs.SITE_NOTE))

    def resolve(self, text: str) -> str:
        """A bare number means an open item before an ended one. The item need not exist."""
        number = refs.bare_number(text) or 0
        known = self.reader.refs_numbered(number, only_open=True) or self.reader.refs_numbered(number)
        return refs.resolve(text, self._projects, known, self.sites())

    def card(self, text: str) -> Card:
        """The item that a ref names, or that has it as a pull request."""
        ref = self.resolve(text)
        card = next(map(self.reader.card, self.reader.owners(ref)), None)
        if card is None:
            raise NotFound(f"There is no work item {refs.short(ref)}. `the-loop status` lists the open ones.")
        return card

    def stored(self, text: str) -> "Item":
        item = self.reader.whole_item(self.card(text).ref)
        assert item is not None
        return item

    def board(self, state: wire.ItemState = "open", limit: int = 50, offset: int = 0) -> wire.Board:
        reader = self.reader
        problems = reader.problems() | ({"paused": _ALL_PAUSED} if reader.note(ALL_PAUSED) else {})
        if state == "ended":
            return wire.Board(reader.ended_cards(limit, offset), reader.count_ended(), problems)
        return wire.Board(reader.open_cards(limit, offset), reader.count_open(), problems)

    def search(self, text: str, limit: int = 50, offset: int = 0) -> wire.Board:
        """Open and ended items. One that the text names, by its ref or URL or by a pull request's, comes first."""
        reader, named = self.reader, []
        if ref := refs.qualified(text, self._projects, self.sites()):
            named = reader.owners(ref)
        elif number := refs.bare_number(text):
            pulls = (refs.pull(project, number) for project in self._projects if refs.can(project).code)
            named = reader.refs_numbered(number) or [owner for pull in pulls for owner in reader.owners(pull)]
        return wire.Board(*search.find(reader, text, named, limit, offset), {})

    def item(self, ref: str) -> wire.ItemDetail:
        item = self.stored(ref)
        return wire.ItemDetail(
            card=self.card(item.ref),
            gate=_gate(item, item.gate) if item.gate else None,
            question=item.run.question,
            question_version=item.run.question_version,
            paused=item.paused,
            summary=item.summary,
            pulls=[
                wire.PullView(pull.ref, pull.url, pull.title, pull.branch, pull.head, pull.state, pull.checks, how)
                for pull, how in ((linked.pull, linked.linked_by) for linked in item.pulls)
            ],
            usage={
                node: wire.Spent(used.tokens, used.cached, used.cost_usd)
                for node, used in item.run.spending.by_node.items()
            },
            unread=item.agent.queued - item.agent.read,
            retries=self.reader.retries(item.ref),
            checkouts=list(item.workspace.paths) if item.workspace.state != "none" else [],
            saved=[
                wire.SavedView(saved.repo, saved.git_ref, saved.commit, saved.unpushed, saved.size)
                for saved in item.workspace.saved
            ],
            unsaved=item.workspace.unsaved,
        )

    def graph(self, ref: str) -> "Graph":
        item = self.stored(ref)
        if not item.run.graph:
            raise LoopError(f"{refs.short(item.ref)} has not entered a graph. `the-loop status` says what it awaits.")
        return self.reader.graph(item.run.graph)

    def report(
        self, item: "Item", documents: "Callable[[Graph], Mapping[str, str]]", recompute: bool = False
    ) -> "Report":
        """The check report as the store knows the item, whether or not it has an export."""
        from the_loop.process import report
        from the_loop.process.state import STATE_FILE

        state_path = f"{item.site.spec_dir}/{STATE_FILE}"
        if item.ended:
            return report.archived(item.ref, item.ended, state_path)
        from the_loop.core.model.record import state_of

        graph = self.graph(item.ref)
        return report.report(
            state_of(item, graph), documents(graph), state_path, False, recompute, item.site.spec_dir.rpartition("/")[0]
        )

    def events(
        self, ref: str = "", type: str = "", limit: int = 50, after: int | None = None, before: int | None = None
    ) -> list[wire.LogEvent]:
        return [_flat(row) for row in self.reader.events(limit, ref and self._owner(ref), type, after, before)]

    def usage(self, limit: int = 30, offset: int = 0) -> wire.UsageReport:
        days = [
            wire.Day(time.strftime("%Y-%m-%d", time.gmtime(day * 86_400)), tokens, cached, cost)
            for day, tokens, cached, cost in self.reader.usage_by_day(limit, offset)
        ]
        return wire.UsageReport(days, [wire.PhaseTime(*row) for row in self.reader.time_by_node()])

    def why(self, subject: str) -> wire.Why:
        """What became of a comment, by its URL, or how an item stands."""
        subject = subject.strip()
        fragment = subject.partition("#")[2]
        of_comment = (fragment and not fragment.startswith("issue-")) or COMMENT_IN_QUERY.search(subject)
        if "://" in subject and (of_comment or not refs.qualified(subject, (), self.sites())):
            fates = self._fates_of_comment(subject)
            return wire.Why(fates[-1].text if fates else _NEVER_SEEN, fates)
        ref = self._owner(subject)
        fates = [
            wire.Verdict(row.at, ref, row.fields["reason"], _dropped(row))
            for row in self.reader.events(RECENT, ref, "channel.dropped")
            if "reason" in row.fields
        ]
        item = self.reader.whole_item(ref)
        if item is None:
            return wire.Why(f"{refs.short(ref)} is not a work item. Start it with `the-loop do`.", fates[-RECENT:])
        for letter in self.reader.messages(ref, item.agent.queued - RECENT + 1, RECENT):
            text = f"Message {letter.number} from {letter.sender}: {item.fate_of(letter.number)}."
            fates.append(wire.Verdict(letter.at, ref, "message", text))
        fates.sort(key=lambda verdict: verdict.at)
        standing = f"{refs.short(ref)}: {item.ended.outcome if item.ended else item.status.reason}"
        retries = [f"Retrying: {error}" for error in self.reader.retries(ref)]
        return wire.Why("\n".join([standing, *retries]), fates[-RECENT:])

    def unfinished_on(self, worker: str) -> list[str]:
        """A worker's open items, and those that have ended but left something there."""
        query = "SELECT ref FROM board WHERE worker = ? AND (ended_at IS NULL OR leftovers)"
        return [ref for (ref,) in self.reader.db.execute(query, (worker,))]

    def placed_on(self, worker: str) -> list[str]:
        query = "SELECT ref FROM board WHERE place IN ('held', 'spare') AND worker = ?"
        return [ref for (ref,) in self.reader.db.execute(query, (worker,))]

    def load_by_worker(self) -> dict[str, tuple[int, int]]:
        """How many items each has, and how many agents."""
        query = """SELECT worker, count(*), count(*) FILTER (WHERE place != 'wanted') FROM board
                   WHERE urgency < 2 GROUP BY worker"""
        return {worker: (items, agents) for worker, items, agents in self.reader.db.execute(query)}

    def claims_on_slots(self) -> list[tuple[str, str, str, str]]:
        """First in line first: the item, its worker, its kind of claim and its agent's state."""
        query = "SELECT ref, worker, place, agent FROM board WHERE place IS NOT NULL ORDER BY place, place_rank"
        return self.reader.db.execute(query).fetchall()

    def is_queued(self, item: str, key: str) -> bool:
        query = "SELECT 1 FROM outbox WHERE item = ? AND key = ?"
        return self.reader.db.execute(query, (item, key)).fetchone() is not None

    def _fates_of_comment(self, url: str) -> list[wire.Verdict]:
        verdicts = []
        for fate in self.reader.fates(url):
            text = _in_words(fate.reason) if fate.reason else "It is stored, and has not been decided yet."
            if fate.message and fate.work_item and (item := self.reader.item(fate.work_item)):
                text += f" It is message {fate.message} to the agent: {item.fate_of(fate.message)}."
            verdicts.append(wire.Verdict(fate.at, fate.work_item or "", fate.reason or "", text))
        return verdicts

    def _owner(self, text: str) -> str:
        """What was refused before any item existed is logged under the ticket's ref all the same."""
        ref = self.resolve(text)
        return next(iter(self.reader.owners(ref)), ref)


_ALL_PAUSED = "All work is paused, and so is whatever starts. `the-loop resume --all` goes on."
_NEVER_SEEN = (
    "the-loop has no record of this. It may not have arrived yet, be older than the first poll of its repository, "
    "or be in a repository or channel that is not configured. `the-loop status` shows any standing problem."
)


def _gate(item: "Item", gate: "Gate") -> wire.GateView:
    voters = [vote.by for vote in gate.votes]
    answers = [answer for answer in item.review.answers if answer.node == gate.node]
    asked = (gate.node, gate.version, gate.text, gate.commits, gate.documents)
    return wire.GateView(*asked, voters, gate.verdict, gate.facts, gate.proofs, answers)


def _in_words(reason: str) -> str:
    return OUTCOMES.get(reason, f"{reason}.")


def _dropped(row: LogRow) -> str:
    return f"Dropped {row.fields.get('url') or 'a command'}: {_in_words(row.fields['reason'])}"


def _flat(row: LogRow) -> wire.LogEvent:
    stamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(row.at))}.{int(row.at % 1 * 1000):03}Z"
    own = {"id": row.id, "ts": stamp, "event": row.event, "work_item": row.work_item}
    return own | row.fields | own
