"""Invariants 9 to 11, checked at each merge against what people did and what the base branch holds."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.faults.simulation.history import tree_of
from the_loop.core.model import effects as f
from the_loop.core.model import refs

LAST_WORD, TESTED, SHOWN = (f"invariant {n}" for n in (9, 10, 11))


@dataclass
class Utterance:
    items: set
    said: object
    by: str
    kind: str  # `words`, `approve`, `anyway`, `pause` or `resume`.
    at: float
    withdrawn: float = math.inf


@dataclass
class Request:
    gate: object
    text: str
    work: dict  # By pull request: the edits that it showed.


class MergeInvariants:
    def __init__(self, sim):
        self.sim, self.require, self.history = sim, sim.require, sim.history
        self.utterances, self.requests, self.began = {}, defaultdict(dict), {}
        self.passed, self.batches, self.planned = set(), [], {}
        self.overtaken, self.left_at, self.said_red = Counter(), {}, set()

    # What happens.

    def said(self, items, said, by, kind):
        self.utterances[said.origin.id] = Utterance(items, said, by, kind, self.sim.now)

    def withdrawn(self, said):
        if utterance := self.utterances.get(said.origin.id):
            utterance.withdrawn = self.sim.now

    def decision(self, decision):
        item = decision.item
        for posted in (effect for effect in decision.effects if isinstance(effect, f.PostComment)):
            if item and item.gate and posted.tag == item.gate.tag and posted.tag not in self.requests[item.ref]:
                work = {ref: self._shown(ref, head) for ref, head in item.gate.commits.items()}
                self.requests[item.ref][posted.tag] = Request(item.gate, posted.text, work)
            self.said_red.update(tip.sha for _, tip in self.left_at.values() if f"at `{tip.sha[:7]}`" in posted.text)

    def _shown(self, ref, head):
        """The forge shows a change against the base as it is, and the daemon against the one that it last fetched."""
        pull = self.sim.tracker.topics[ref]
        bases = self.history.base(pull.repo, pull.base), self.sim.host.fetched(pull.repo, pull.base)
        return self.history.commits[head].work - (bases[0].work & bases[1].work)

    def tested(self, trees, heads=()):
        """The tests have passed on the last of these trees, each of which adds one change to the one before."""
        self.passed.add(trees[-1])
        self.batches.append((trees, heads))

    def gave_up(self, effect):
        """A host that refuses to run the tests leaves nothing to say of the base."""
        if isinstance(effect, f.TestCombined) and not effect.changes:
            self.left_at.pop((effect.repo.name, effect.repo.base), None)

    # At a merge.

    def merging(self, item, pull, effect, by_queue):
        """`by_queue`: the pull request only enters the forge's own queue, which does the testing."""
        lineage = self.sim.host.lineage(effect.branch.head)
        asked = [one for one in self.requests[item].values() if one.gate.commits.get(pull.ref) in lineage]
        self.sim.counts["merges judged"] += 1
        self._last_word(item, pull, self._covering(item, pull, asked, by_queue))
        if not by_queue and self.sim.has_tests(pull.repo):
            self._was_tested(item, pull, effect.branch.head)

    def _covering(self, item, pull, asked, by_queue):
        """The approvals of a request that named this commit, and showed all that now lands."""
        head, base = self.history.commits[self.sim.tracker.head(pull)], self.history.base(pull.repo, pull.base)
        named = [one for one in asked if f"`{one.gate.commits[pull.ref][:7]}`" in one.text]
        whole = [one for one in named if by_queue or head.work - base.work <= one.work[pull.ref]]
        covering = [
            one
            for one in self._of(item, "approve", "anyway")
            if (not one.said.verdict or one.said.origin.place == pull.ref)
            and any(self.sim.invariants.fits(item, request.gate, one.at, one.said) for request in whole)
        ]
        self.require(covering, SHOWN, item, f"nobody approved a request that showed all that {pull.ref} brings")
        return covering

    def _last_word(self, item, pull, covering):
        """What is said once an attempt has begun may come too late. Nothing before it may be missed."""
        began, topics = self.began[item], self.sim.tracker.topics
        approvals = [one for one in covering if one.withdrawn >= began]
        self.require(approvals, LAST_WORD, item, f"the approval of {pull.ref} had been taken back")
        waived = any(one.kind == "anyway" for one in covering)
        blind = waived and self.sim.was_down(self.sim.chat, began)
        for words in self._of(item, "words", "pause"):
            origin = words.said.origin
            stored = self.sim.invariants.acknowledged_at.get(origin.id, math.inf)
            unreadable = origin.surface == "operator" or (origin.surface == "slack" and blind)
            if (stored if unreadable else words.at) < began <= words.withdrawn:
                answers = [*approvals, *(self._of(item, "resume") if words.kind == "pause" else ())]
                answered = any(self._follows(answer, words) for answer in answers)
                self.require(answered, LAST_WORD, item, f"{pull.ref} merged over {words.by}'s {origin.id}")
        for who, review in pull.objections.items():
            since = any(one.by == who and one.at >= review.written for one in approvals)
            counts = who != "mallory" and review.written + 1 < began
            self.require(waived or since or not counts, LAST_WORD, item, f"{who}'s review stood on {pull.ref}")
        closed = item in topics and topics[item].closed
        self.require(not closed or closed.at + 1 > began, LAST_WORD, item, "its ticket was closed")

    def _of(self, item, *kinds):
        return [one for one in self.utterances.values() if item in one.items and one.kind in kinds]

    def _follows(self, answer, words):
        """A command at the terminal is given when it arrives. Two surfaces' times compare only to the second."""
        origin = answer.said.origin
        if origin.surface == "operator":
            return self.sim.invariants.acknowledged_at.get(origin.id, self.sim.now) >= words.at
        return answer.at + (origin.surface != words.said.origin.surface) >= words.at

    def _was_tested(self, item, pull, head):
        base = self.history.base(pull.repo, pull.base)
        before, after = tree_of(base.work), tree_of(base.work | self.history.commits[head].work)
        # Changes that passed together make the same tree in another order.
        plan = self.planned.get(head, ("",))
        reordered = plan[0] == after and not self.passed.isdisjoint(plan)
        on_the_way = reordered or any(after in trees for trees, _ in self.batches)
        # Others have moved the base twice under it, so the result is tested afterwards.
        excused = self.overtaken[pull.repo, pull.base] >= 2 and any(head in heads for _, heads in self.batches)
        self.sim.counts["merges within a batch"] += on_the_way and after not in self.passed
        self.sim.counts["merges tested afterwards"] += excused and not on_the_way
        self.require(on_the_way or after == before or excused, TESTED, item, f"{pull.ref} made an untested tree")

    def merged(self, item, pull, before):
        tip = self.history.base(pull.repo, pull.base)
        was_ours = self.left_at.get((pull.repo, pull.base), ("", None))[1] is before
        if self.sim.has_tests(pull.repo) and (was_ours or tip.work != before.work):
            self.left_at[pull.repo, pull.base] = item, tip

    def at_the_end(self):
        """A batch that was left half done has been tested as it stands, and people know if it is red."""
        for (repo, name), (item, tip) in self.left_at.items():
            if tip is self.history.base(repo, name):
                known = tree_of(tip.work) in self.passed or tip.sha in self.said_red
                self.require(known, TESTED, item, f"{name} of {refs.short(repo)} was left untested, or red in silence")
