"""GitHub, Jira, local tickets and Slack in memory, keeping the contracts of `core.effects`."""

import asyncio
import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from the_loop.core.model import events as e
from the_loop.core.model import refs
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import FailedCheck, Moment, OpenCheck, Pull, Repo, Revision, Ticket

REPO, OTHER, LOCAL = "octo/hello", "octo/other", "/repo"
JIRA = "jira:PROJ"  # Its tickets are worked in REPO, and it has outages of its own.
WRITERS = ("octocat", "hubot", "wanda")


@dataclass
class Topic:
    """An issue or, with a branch, a pull request."""

    ref: str
    repo: str
    branch: str = ""
    ticket: str = ""
    closes: bool = False
    draft: bool = False
    author: str = "loop-bot"
    base: str = "main"
    closed: e.Closed | None = None
    reopened: e.Reopened | None = None
    objections: dict = field(default_factory=dict)  # By who asked for changes.

    @property
    def merged(self):
        return bool(self.closed and self.closed.merged)


def repo_named(name):
    return Repo(name, name, "main")


class Tracker:
    def __init__(self, sim):
        self.sim, self.topics, self.stirred, self.comments = sim, {}, {}, {}
        self.checks, self.opened, self.queued, self.deleted = {}, {}, {}, set()
        self.webhooks, self.has_checks = sim.random.random() < 0.7, sim.random.random() < 0.6
        # Whether branches must be up to date, and whether the forge has a merge queue of its own.
        self.strict, self.has_queue = (not sim.script and sim.random.random() < share for share in (0.2, 0.1))

    def add(self, repo=REPO, project="", **fields):
        ref = refs.issue(project or repo, len(self.topics) + 1)
        self.topics[ref] = Topic(ref, repo, **fields)
        return self.topics[ref]

    def head(self, pull):
        return pull.closed.head if pull.closed else self.sim.host.remote[pull.repo, pull.branch].sha

    def moment(self):
        return Moment(math.floor(self.sim.now), self.sim.number())

    def mergeable(self, pull):
        history = self.sim.history
        base, head = history.base(pull.repo, pull.base), history.commits[self.head(pull)]
        if history.conflicts(base.work, head.work):
            return "conflicts"
        behind = self.strict and not (self.has_queue or not refs.can(pull.ref).hosted) and base.sha not in head.history
        return "behind" if behind else "clean"

    def is_unfit(self, pull):
        history, head = self.sim.history, self.head(pull)
        breaks = history.fixes_for(history.base(pull.repo, pull.base).work | history.commits[head].work)
        return breaks or self.checks.get(head) == "failed" or self.mergeable(pull) != "clean"

    def shown(self, pull, read=True):
        head, state = self.head(pull), "merged" if pull.merged else "closed" if pull.closed else "open"
        seen = Pull(pull.ref, f"https://github.test/{pull.ref}", pull.branch, head, pull.base, "A change", pull.author)
        checks = self.checks.get(head, "none") if read else "unread"
        failed = (FailedCheck("tests"),) * (checks == "failed")
        mergeable = self.mergeable(pull)
        if read:
            seen = replace(seen, unfinished=(OpenCheck("tests"),) * (checks == "pending"))
            seen = replace(seen, objections=tuple(pull.objections.values()), merge_queue=self.has_queue)
        return replace(seen, state=state, draft=pull.draft, checks=checks, failed=failed, mergeable=mergeable)

    # What happens there.

    def announce(self, key, topic, event):
        if refs.can(topic.ref).hosted:
            self.sim.note(topic.ticket or topic.ref, "GITHUB", topic.ref, event)
            self.stirred[topic.ref] = topic
            if self.webhooks and not self.sim.chance(0.1):
                self.sim.deliver(e.Input(key, topic.ref, event))

    def touch(self, pull):
        self.announce(self.sim.key("touched"), pull, e.PullTouched())

    def pushed(self, repo, branch):
        for pull in self.topics.values():
            if (pull.repo, pull.branch) == (repo, branch) and not refs.can(pull.ref).hosted:
                pull.closed = None  # A local pull request is its branch.
            if (pull.repo, pull.branch, pull.closed) == (repo, branch, None) and refs.can(pull.ref).hosted:
                self.touch(pull)
                if self.has_checks and self.head(pull) not in self.checks:
                    self.sim.spawn(self._run_checks(pull, self.head(pull)))

    async def _run_checks(self, pull, sha):
        self.checks[sha] = "pending"
        await self.sim.pause(20)
        self.checks[sha] = "failed" if self.sim.chance(0.15) else "green"
        self.touch(pull)

    def close(self, topic, by, merged=False, reason="completed"):
        if not topic.closed:
            kind, at = "pr" if topic.branch else "issue", math.floor(self.sim.now)
            head, reason = (self.head(topic), "") if topic.branch else ("", reason)
            self.queued.pop(topic.ref, None)
            topic.closed = e.Closed(topic.ref, kind, at, "webhook", by, merged, head, reason)
            self.announce(f"closed:{topic.ref}:{at}:{merged}", topic, topic.closed)

    def reopen(self, topic, by):
        if topic.closed and not topic.merged and not (topic.branch and self.open_on(topic.repo, topic.branch)):
            topic.closed, topic.reopened = None, e.Reopened(topic.ref, math.floor(self.sim.now), by)
            self.announce(f"reopened:{topic.ref}:{topic.reopened.at}", topic, topic.reopened)
            if topic.branch:
                self.pushed(topic.repo, topic.branch)

    def merge(self, pull, by, closes=False):
        if pull.closed:
            return
        history, head = self.sim.history, self.sim.history.commits[self.head(pull)]
        history.move_base(pull.repo, pull.base, history.commit(history.base(pull.repo, pull.base), head))
        self.sim.host.merged |= head.work
        self.close(pull, by, merged=True)
        if (closes or pull.closes) and pull.ticket in self.topics and refs.service_of(pull.ticket) != "jira":
            self.close(self.topics[pull.ticket], by)

    def open_on(self, repo, branch):
        return next(
            (one for one in self.topics.values() if (one.repo, one.branch, one.closed) == (repo, branch, None)), None
        )

    async def poll(self):
        """As the poller does: it compares what has changed, and the watched pull requests, with what is held."""
        told = {}
        while True:
            await asyncio.sleep(10)
            life = self.sim.life
            if life.over.is_set():
                continue
            stirred = {ref: self.stirred.pop(ref) for ref in list(self.stirred) if self._answers(ref)}
            watched = {ref: self.topics[ref] for ref in life.engine.watched_pulls() if self._answers(ref)}
            for topic in (stirred | watched).values():
                if not life.over.is_set() and (item := life.engine.item(topic.ref)):
                    for found in self._compare(item, topic):
                        self.sim.deliver(found, late=False)
                    linked = item.linked(topic.ref)
                    if topic.ref in watched and linked and not topic.closed and not item.closing:
                        seen = self.shown(topic), linked.pull
                        if seen[0] != seen[1] and seen != told.get(topic.ref):
                            self.sim.deliver(e.Input(self.sim.key("pull"), topic.ref, e.PullSeen(seen[0])), late=False)
                        told[topic.ref] = seen

    def _answers(self, ref):
        return not self.sim.is_down(self.sim.service(refs.service_of(ref)))

    def _compare(self, item, topic):
        linked = item.linked(topic.ref)
        if topic.ref == item.ref:
            held_open = not item.ticket_state.is_closed
        elif linked and linked.pull.state != "merged" and not item.closing:
            held_open = linked.pull.state == "open"
        else:
            return
        if held_open and topic.closed:
            key = f"closed:poll:{topic.ref}:{topic.closed.at}:{item.ticket_state.reopened_at}:{topic.merged}"
            yield e.Input(key, topic.ref, replace(topic.closed, source="poll"))
        elif not held_open and not topic.closed and topic.reopened:
            key = f"reopened:poll:{topic.ref}:{topic.reopened.at}:{item.ticket_state.closed_at}"
            yield e.Input(key, topic.ref, topic.reopened)

    async def catch_up(self, surface, ref):
        """As the reader does before a merge: the feeds, the ticket, its pull requests, and deleted approvals."""
        sim, engine = self.sim, self.sim.life.engine
        await _catch_up(sim, sim.service(surface), surface, lambda one: True)
        if not (item := engine.item(ref)):
            return
        pulls = {self.topics[linked.pull.ref].ref: linked.pull for linked in item.open_pulls}
        pulls = {name: pull for name, pull in pulls.items() if refs.service_of(name) == surface}
        pages = (name for name in dict.fromkeys([ref, *pulls]) if refs.service_of(name) == surface)
        found = [one for name in pages for one in self._compare(item, self.topics[name])]
        for name, held in pulls.items():
            if not self.topics[name].closed and (seen := self.shown(self.topics[name])) != held:
                found.append(e.Input(sim.key("pull"), name, e.PullSeen(seen)))
        gone = (said.origin for said in item.approving(surface) if said.origin.id in self.deleted)
        found += [e.Input(f"missing:{origin.id}", ref, e.Ignored(origin, "deleted-comment")) for origin in gone]
        await engine.submit(found)

    # What the daemon asks for.

    def on_ReadTicket(self, effect, attempt):
        topic = self.topics[effect.ref]
        pull = self.shown(topic, read=False) if topic.branch else None
        return [e.TicketRead(Ticket("A ticket", "Do it.", repo_named(topic.repo), open=not topic.closed, pull=pull))]

    def on_ReadRepos(self, effect, attempt):
        return [e.ReposRead(tuple(map(repo_named, effect.names)))]

    def on_OpenTicket(self, effect, attempt):
        if attempt.key not in self.opened:
            self.opened[attempt.key] = self.add()
        return [e.TicketOpened(self.opened[attempt.key].ref, "", effect.said)]

    def on_PostComment(self, effect, attempt):
        if not effect.tag:
            return []
        moment, _ = self.comments.get((effect.ref, effect.tag)) or (self.moment(), "")
        self.comments[effect.ref, effect.tag] = moment, effect.text
        local, surface = not refs.can(effect.ref).hosted, refs.service_of(effect.ref)
        self.sim.invariants.posted(attempt.item, effect.tag, surface)
        return [e.Posted(effect.tag, "operator" if local else surface, Moment(self.sim.now) if local else moment)]

    def on_ShowStatus(self, effect, attempt):
        self.stirred[effect.ref] = self.topics[effect.ref]  # A new label puts it into the poller's feed.

    def on_ReadChecklist(self, effect, attempt):
        posted = self.comments.get((effect.ref, effect.tag))
        return [e.ChecklistRead((Revision("loop-bot", posted[1]),) if posted else ())]

    def on_OpenPull(self, effect, attempt):
        repo, branch = effect.repo.name, effect.branch
        if not refs.can(effect.ref).hosted:
            ref = refs.local_pull(effect.ref, branch.remote)
            self.topics[ref] = Topic(ref, repo, branch.remote, effect.ref)
            pull = Pull(ref, "", branch.remote, branch.head, "main", effect.title, checks="none", mergeable="clean")
            return [e.PullOpened(effect.request, pull, branch.local)]
        pull = self.open_on(repo, branch.remote)
        if not pull:
            pull = self.add(repo, branch=branch.remote, ticket=effect.ref, draft=effect.draft)
            self.pushed(repo, branch.remote)
        pull.closes, pull.draft = effect.closes, pull.draft and effect.draft
        return [e.PullOpened(effect.request, self.shown(pull, read=False), branch.local)]

    def on_Reword(self, effect, attempt):
        return [e.Reworded(effect.request, effect.ref, "", effect.last_title)]

    def on_PostReview(self, effect, attempt):
        pass

    def on_SetClosing(self, effect, attempt):
        self.topics[effect.ref].closes = effect.closes

    def on_ReadPull(self, effect, attempt):
        pull = self.topics.get(effect.ref)
        if not (pull and pull.branch):
            raise Refused(f"{effect.ref} is not a pull request.")
        said = effect.proposed_by
        if effect.enqueued and not pull.closed and pull.ref not in self.queued:
            return [e.PullSeen(self.shown(pull)), e.MergeAnswered(pull.ref, "dequeued", "It left the queue.")]
        return [e.PullProposed(said.actor, self.shown(pull), said) if said else e.PullSeen(self.shown(pull))]

    def on_ReadReview(self, effect, attempt):
        return [e.ReviewRead(replace(effect.said, inline_texts=self.sim.people.inline.get(effect.said.origin.id, ())))]

    def on_ReadAccess(self, effect, attempt):
        return [e.AccessRead(effect.actor, can_write=effect.actor.id in WRITERS)]

    def on_Merge(self, effect, attempt):
        pull, local = self.topics[effect.ref], not refs.can(effect.ref).hosted
        outcome = self._obstacle(pull, effect)
        self.queued.pop(pull.ref, None)
        if outcome in (None, "enqueued"):
            self.sim.invariants.merging(attempt.item, pull.ref, effect.branch.head)
            self.sim.merges.merging(attempt.item, pull, effect, by_queue=outcome == "enqueued")
        self.sim.merges.overtaken[pull.repo, pull.base] += outcome == "base-moved"
        if outcome == "enqueued":
            self.queued[pull.ref] = effect
            self.sim.spawn(self._merge_from_queue(attempt.item, pull, effect))
        elif outcome is None:
            before = self.sim.history.base(pull.repo, pull.base)
            self.merge(pull, "loop-bot", effect.closes)
            self.sim.merges.merged(attempt.item, pull, before)
        answer = e.MergeAnswered(effect.ref, outcome or "merged", outcome or "")
        ticket = self.topics.get(effect.ticket)
        closed_by_it = local or (refs.service_of(effect.ticket) != "jira" and ticket.closed)
        if answer.outcome == "merged" and effect.closes and closed_by_it:
            return [answer, *self.on_CloseTicket(replace(effect, ref=effect.ticket), attempt)]
        return [answer]

    def _obstacle(self, pull, effect):
        if self.head(pull) != effect.branch.head:
            return "head-moved"
        if pull.closed:
            return "merged" if pull.merged else "refused"
        if effect.base not in ("", self.sim.history.base(pull.repo, pull.base).sha):
            return "base-moved"
        if (state := self.mergeable(pull)) != "clean":
            return state
        if self.has_queue and refs.can(pull.ref).hosted:
            return "enqueued"
        if self.sim.chance(0.2):
            return self.sim.pick("wait", "refused", *(() if not refs.can(pull.ref).hosted else ("enqueued",)))
        return None

    async def _merge_from_queue(self, item, pull, effect):
        await self.sim.pause(60)
        if self.queued.get(pull.ref) is effect and not pull.closed and self.head(pull) == effect.branch.head:
            del self.queued[pull.ref]
            if self.mergeable(pull) != "conflicts":
                self.sim.invariants.merging_from_queue(item, pull.ref)
                self.merge(pull, "loop-bot", effect.closes)

    def on_LeaveQueue(self, effect, attempt):
        self.queued.pop(effect.ref, None)

    def on_FindMerge(self, effect, attempt):
        return [closed] if (closed := self.topics[effect.ref].closed) else []

    def on_CloseTicket(self, effect, attempt):
        if not refs.can(effect.ref).hosted:
            return [e.Closed(effect.ref, "issue", self.sim.now, "daemon", state_reason="completed")]
        self.close(self.topics[effect.ref], "loop-bot")
        return [replace(self.topics[effect.ref].closed, source="daemon")]

    def on_ConfirmState(self, effect, attempt):
        topic = self.topics[effect.ref]
        return [replace(topic.closed or topic.reopened or e.Reopened(topic.ref, 0), confirmed=True)]


async def _catch_up(sim, service, surface, wanted):
    await sim.pause(0.3, rarely=10)
    if sim.is_down(service):
        raise Retry(f"{surface} is out of reach.")
    await sim.submit_all([one for one in sim.unread.values() if one.event.origin.surface == surface and wanted(one)])


class Chat:
    def __init__(self, sim):
        self.sim, self.tags = sim, set()

    async def catch_up(self, ref):
        await _catch_up(self.sim, self, "slack", lambda one: one.subject == ref)

    def on_ChatPost(self, effect, attempt):
        if not effect.tag:
            return []
        return [e.Posted(effect.tag, "slack", Moment(self.sim.invariants.posted(effect.item, effect.tag, "slack")))]

    def on_JoinRoom(self, effect, attempt):
        return [e.RoomJoined(effect.room.channel, effect.said, effect.room.listen)]
