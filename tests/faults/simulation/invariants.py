"""The first eight invariants, checked against what the models saw happen and not against what the daemon believes."""

import re
from collections import Counter, defaultdict

from tests.faults.simulation.daemon import TOKEN
from the_loop.core.model import codec, refs
from the_loop.core.model import effects as f
from the_loop.core.model import events as e

ONCE, DELIVERY, AUTHORITY, APPROVAL, WORK, FATE, TEXT, TOKENS = (f"invariant {n}" for n in range(1, 9))
AUTHORISED = ("octocat", "hubot")
MARKER = re.compile(r"marker-\d+")
HEADER = re.compile(r"^\[message (\d+) from .*\]$", re.MULTILINE)


class Invariants:
    def __init__(self, sim):
        self.sim, self.require = sim, sim.require
        self.acknowledged, self.requests, self.performed = {}, {}, set()
        self.decided, self.unanswered = Counter(), {}
        self.markers, self.strangers = {}, set()
        self.messages, self.read = defaultdict(dict), defaultdict(dict)
        self.approvals, self.gates, self.shown = defaultdict(list), defaultdict(dict), {}
        self.dismissed, self.called_off, self.acknowledged_at = set(), set(), {}

    # What people do.

    def _items_of(self, ref):
        topic = self.sim.tracker.topics.get(ref)
        return {(topic and topic.ticket) or ref, *(item.ref for item in self.sim.items.values() if item.linked(ref))}

    def _done_with(self, ref):
        """A ticket that was started again has nothing to do with the closed pull requests of its earlier run."""
        topic = self.sim.tracker.topics.get(ref)
        item = topic and topic.closed and topic.ticket != ref and self.sim.items.get(topic.ticket)
        return {item.ref} if item and not item.linked(ref) else set()

    def marker(self, ref):
        marker = self.sim.key("marker")
        self.markers[marker] = {ref, *self._items_of(ref)}
        return marker

    def said(self, ref, said, by, kind):
        """`kind` is what its author means by it, if it bears on a merge."""
        authorised, items = by in AUTHORISED, self._items_of(ref)
        if by in ("mallory", "wanda"):
            self.strangers.update(MARKER.findall(said.text))
        if authorised and kind in ("approve", "anyway"):
            for item in items:
                self.approvals[item].append((self.sim.now, said))
        if kind and (authorised or (by != "mallory" and kind == "words")):
            self.sim.merges.said(items - self._done_with(ref), said, by, kind)
        if authorised and (said.addressed or said.text.startswith("the-loop")):
            self.unanswered[said.origin.id] = ref

    def acknowledge(self, one):
        self.acknowledged[one.key] = one.subject
        self.acknowledged_at.setdefault(one.key, self.sim.now)
        self.sim.unread.pop(one.key, None)

    def posted(self, item, tag, surface):
        return self.shown.setdefault((item, tag, surface), self.sim.now)

    # What the daemon decides.

    def decision(self, before, event, decision):
        item = decision.item
        if isinstance(event, e.CommentReceived) and event.verdict == "dismissed":
            self.dismissed.add((item and item.ref, event.origin.url))
        elif isinstance(event, e.CommentReceived) and event.origin.id and (before or item):
            self.decided[event.origin.id, item.ref] += 1
            self.require(self.decided[event.origin.id, item.ref] == 1, ONCE, item.ref, f"{event.text!r} ran twice")
        self._note_replies(decision)
        self.called_off.update(effect.ref for effect in decision.effects if isinstance(effect, f.LeaveQueue))
        self.called_off -= {effect.ref for effect in decision.effects if isinstance(effect, f.Merge)}
        if item is None:
            return
        self.messages[item.ref].update((message.number, message.text) for message in decision.messages)
        if item.gate:
            self.gates[item.ref].setdefault(item.gate.version, item.gate)
        for number in range(before.agent.read + 1 if before else 1, item.agent.read + 1):
            truthful = number in self.read[item.ref] or item.fate_of(number) not in ("read", "sent")
            self.require(truthful, DELIVERY, item.ref, f"message {number} counts as read, but no agent got it")
        if before and before.node and item.node and before.node != item.node and not isinstance(event, e.Forced):
            self._check_move(before, item)

    def _note_replies(self, decision):
        effects = decision.effects
        told = [one.origin.id for one in effects if isinstance(one, f.React | f.ChatReply)]
        told += [one.origin.id for one in effects if isinstance(one, f.ChatReact) and one.mark == "done"]
        if any(isinstance(one, f.PostComment) for one in effects):
            told += [fields["url"].partition("#")[2] for name, fields in decision.records if name == "channel.dropped"]
        for key in (*told, *decision.answers):
            self.unanswered.pop(key, None)

    def _check_move(self, before, item):
        """The pointer passes no gate without a person, and no chosen phase at all."""
        graph = self.sim.graph_of(item)
        order = [node.id for node in graph.path(item.run.selections.skipped, item.run.selections.opted_in)]
        if before.ended or before.node not in order or item.node not in order:
            return
        passed = order[order.index(before.node) : order.index(item.node)]
        if before.node not in before.run.return_to and not item.ended:
            self.require(len(passed) <= 1, AUTHORITY, item.ref, f"it went from {before.node} to {item.node}")
        if passed and graph.node(before.node).kind == "gate":
            merged = any(self.sim.tracker.topics[linked.pull.ref].merged for linked in item.pulls)
            approved = before.gate and self._is_approved(item.ref, before.gate)
            self.require(approved or merged, AUTHORITY, item.ref, f"nobody approved {before.node}")

    def _is_approved(self, item, gate):
        return any(self.fits(item, gate, at, said) for at, said in self.approvals[item])

    def fits(self, item, gate, at, said):
        """Whether an approval was for this request, given at a time when its author could have seen it."""
        if said.gate is not None:
            return said.gate == gate.version
        if said.commit:
            named = next(sha for sha in self.sim.host.commits if sha.startswith(said.commit))
            return not set(self.sim.host.lineage(named)).isdisjoint(gate.commits.values())
        if gate.first or said.origin.surface == "operator":
            return at > gate.opened - 1  # GitHub's times are in whole seconds.
        return at >= self.shown.get((item, gate.tag, said.origin.surface), float("inf"))

    # What the daemon does.

    def beginning(self, effect, attempt):
        item = self.sim.items.get(attempt.item)
        if isinstance(effect, f.Merge) and item.linked(effect.ref) in item.open_pulls:
            self.require(item.approved and not item.paused, APPROVAL, item.ref, "a merge began after someone said no")
            votes = item.gate.votes if item.gate else []
            standing = any((item.ref, vote.url) not in self.dismissed for vote in votes)
            self.require(standing, APPROVAL, item.ref, "a merge began on a dismissed review")

    def performing(self, effect, attempt):
        item = attempt.item
        self.require(attempt.repeated or attempt.key not in self.performed, ONCE, item, "a repeat was not marked so")
        self.performed.add(attempt.key)
        self.require(TOKEN.encode() not in codec.encode(effect), TOKENS, item, f"the token is in {effect}")
        if isinstance(effect, f.HostEffect):
            self.require(effect.site.item == item, TOKENS, item, f"it acted on {effect.site.item}")
        if isinstance(effect, f.Merge | f.CloseTicket | f.OpenPull) and (
            topic := self.sim.tracker.topics.get(effect.ref)
        ):
            self.require(
                item in (topic.ref, topic.ticket) or self.sim.items[item].linked(topic.ref), TOKENS, item, effect
            )

    def merging(self, item, pull, head):
        lineage = self.sim.host.lineage(head)
        asked = [gate for gate in self.gates[item].values() if gate.commits.get(pull) in lineage]
        approved = any(self._is_approved(item, gate) for gate in asked)
        self.require(approved, APPROVAL, item, f"{pull} was merged at {head[:7]}, which nobody approved")

    def merging_from_queue(self, ref, pull):
        item = self.sim.items[ref]
        wanted = item.approved and not item.paused
        self.require(wanted or pull in self.called_off, APPROVAL, ref, f"{pull} was left in the merge queue")

    def starting(self, item):
        host, routing = self.sim.host, self.sim.settings.routing
        if routing.tmux.kill_harness_on_close:
            self.require(not host.living(item), DELIVERY, item, "a second agent was started in its checkout")
            living = sum(agent.alive for agent in host.agents.values())
            self.require(living < routing.max_sessions, "maxSessions", item, f"{living} agents run already")

    def heard(self, agent, handover):
        ref, text, read = agent.ref, handover.text, self.read[agent.ref]
        numbers = [int(number) for number in HEADER.findall(text)]
        self.sim.note(ref, f"agent {agent.launch.generation} heard {numbers}")
        framed = numbers == list(range(handover.first, handover.through + 1)) and text.count("[the-loop end ") == 1
        self.require(framed and not re.search(r"[\x00-\x08\x0b-\x1f]", text), TEXT, ref, f"the agent got {text!r}")
        for marker in MARKER.findall(text):
            self.require(ref in self.markers[marker], DELIVERY, ref, f"it got {marker}, which was for another item")
            self.require(marker not in self.strangers, DELIVERY, ref, f"it got a stranger's {marker}")
        first = numbers[0] if numbers else 1
        in_order = first == 1 or first - 1 in read or self.sim.items[ref].fate_of(first - 1).startswith("not delivered")
        self.require(in_order, DELIVERY, ref, f"message {first} overtook the one before")
        for number in numbers:
            whole = all(marker in text for marker in MARKER.findall(self.messages[ref].get(number, "")))
            self.require(whole, DELIVERY, ref, f"message {number} is not whole")
            excused = read.get(number) is not agent or getattr(handover, "again", 0) or agent.hooks
            self.require(excused, ONCE, ref, f"one agent got message {number} twice")
            read[number] = agent

    def removing(self, item, clone, saved):
        host = self.sim.host
        self.require(saved and clone.work() <= host.saves[saved.commit].work(), WORK, item, "unsaved work was removed")
        if self.sim.settings.routing.tmux.kill_harness_on_close:
            self.require(not host.living(item), WORK, item, "the checkout was removed under a running agent")

    def restoring(self, item, asked, newest):
        """A run on a pull request may start at its head, if `restore --from` still finds what it leaves."""
        held = self.sim.items[item]
        set_aside = held.is_pull and any(newest in work for work in held.workspace.assignment.late.values())
        unpushed = newest and newest.unpushed
        self.require(asked == newest or set_aside or not unpushed, WORK, item, f"{newest} was not restored")

    # When all is over.

    def at_the_end(self, store):
        sim = self.sim
        for key, ref in self.acknowledged.items():
            row = store.db.execute("SELECT fate, answer FROM inbox WHERE key = ?", (key,)).fetchone()
            self.require(row, ONCE, ref, f"{key} was acknowledged and is lost")
            self.require(row and row[0] not in (None, "", "failed"), FATE, ref, f"{key} has no fate")
            self.require(key not in self.requests or (row and row[1]), "answers", ref, f"{self.requests.get(key)}")
        for key, ref in self.unanswered.items():
            self.require(False, FATE, ref, f"{key} was neither obeyed nor refused where it was typed")
        self.require(TOKEN not in "".join(store.db.iterdump()), TOKENS, "", "the token is in the store")
        for ref, item in sim.items.items():
            self.require(store.item(ref) == item, AUTHORITY, ref, "the store does not hold what was decided")
            kept = sim.settings.routing.workspace.keep_checkout_on_close
            self.require(kept or all(owner != ref for owner, _ in sim.host.clones), "leak", ref, "a checkout is left")
            killed = sim.settings.routing.tmux.kill_harness_on_close
            self.require(not (killed and sim.host.living(ref)), "leak", ref, "its agent still runs")
            if refs.can(ref).hosted and item.ended.reason == "issue-closed":
                self.require(sim.tracker.topics[ref].closed, "ending", ref, "a close ended it, but the ticket is open")
