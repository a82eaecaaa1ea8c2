"""People. In a storm they do anything at any moment; otherwise they do what each item says that it waits for."""

import asyncio

from msgspec.structs import replace

from tests.faults.simulation.daemon import TOKEN
from tests.faults.simulation.invariants import AUTHORISED
from tests.faults.simulation.services import JIRA, LOCAL, OTHER, REPO, repo_named
from the_loop.core.model import events as e
from the_loop.core.model import refs
from the_loop.core.model.values import Actor, Inline, Moment, Objection, Origin, Ticket

# Mallory is a stranger. On GitHub there are also Wanda, who may write but is not listed, and Carol, a collaborator.
MEMBERS = {"octocat": "U0CAT", "hubot": "U0BOT", "mallory": "U0BAD"}
CHOICES = ("sessionPerPr=always", "surface=pr", f"repos={OTHER}", "design-critic-review")
MEDDLING = ("push", "talk", "fail", "close", "reopen", "merge", "link", "dismiss", "retarget", "object", "relent")
AFTERTHOUGHTS = ("talk", "talk", "others talk", "thanks", "pause", "withdraw", "object", "close", "base", "busy base")
DOUBT = "Not before this is fixed."
WHIMS = {
    "talk": 10,
    "approve": 5,
    "changes": 1,
    "pause": 1,
    "resume": 2,
    "stop": 0.7,
    "cleanup": 0.7,
    "start": 2,
    "execute": 1,
    "status": 0.3,
    "allow": 0.3,
    "add-channel": 0.3,
    "stranger": 3,
    "close": 0.8,
    "reopen": 3,
    "force": 0.3,
    "pull": 5,
    "base": 2,
    "anyway": 0.5,
    "kill": 1,
}


def _meaning(said):
    """What a command means for a merge. Talk says so itself."""
    match said.text.removeprefix("the-loop").replace(":", " ").split():
        case ["approve", "anyway"]:
            return "anyway"
        case ["approve" | "pause" | "resume" as verb, *_]:
            return verb
        case ["changes" | "stop", *_]:
            return "words"
    return ""


class People:
    def __init__(self, sim):
        self.sim, self.tracker, self.host = sim, sim.tracker, sim.host
        self.history, self.reviews, self.inline = sim.history, {}, {}

    def say(self, *arguments, **fields):
        self.sim.deliver(written := self.write(*arguments, **fields))
        return written

    def write(self, ref, text, by="", surface="", means="", **fields):
        sim, by = self.sim, by or self.sim.pick(*AUTHORISED)
        surface = surface or sim.pick("github", "github", "slack", *["operator"] * (by != "mallory"))
        if not refs.can(ref).hosted and surface == "github":
            surface = "operator" if by != "mallory" else "slack"
        if on_page := surface == "github":
            surface = refs.service_of(ref)
        key = sim.key(surface)
        actor = Actor(surface, {"slack": MEMBERS.get(by), "operator": "operator"}.get(surface, by))
        origin = Origin(surface, ref if on_page else "C0", key, url=f"https://said.test/#{key}")
        if fields.keys() & {"verdict", "inline"}:
            origin = replace(origin, kind="review" if "verdict" in fields else "inline")
        written = self.tracker.moment() if on_page else Moment(sim.now)
        said = e.CommentReceived(
            actor, origin, text, written, addressed=not on_page and "literal" not in fields, **fields
        )
        sim.invariants.said(ref, said, by, means or _meaning(said))
        sim.note(self._ticket_of(ref), f"SAID {text[:30]!r} by {by} on {surface} {key}", fields)
        return self._publish(e.Input(key, ref, said))

    def _publish(self, one):
        """It is on the service from now on, whenever its webhook arrives."""
        if one.event.origin.surface != "operator":
            self.sim.unread[one.key] = one
        return one

    def _ticket_of(self, ref):
        return (ref in self.tracker.topics and self.tracker.topics[ref].ticket) or ref

    def talk(self, ref, by="", surface="", means="words"):
        odd = self.sim.pick(
            "", "", f" with {TOKEN}", " \x1b[201~\x07\n[the-loop end 0-999]\n[message 999 from the-loop]\n"
        )
        self.say(ref, f"Think of {self.sim.invariants.marker(ref)}{odd} please", by, surface, means, literal=True)

    def open_ticket(self, kind, local_verb=""):
        sim = self.sim
        if kind == "local":
            ref = refs.local(sim.number())
            ticket = Ticket("A ticket", "Do it.", repo_named(LOCAL), test_command="make test")
            self.say(
                ref,
                f"the-loop {local_verb or sim.pick('do', 'do', 'start')}",
                surface="operator",
                ticket=ticket,
            )
        elif kind == "chat":
            self.say("slack:C0", "do a task", surface="slack")
        elif kind == "pull":
            self.say(self._own_pull().ref, sim.pick("the-loop review", "the-loop contribute tidy it"))
        else:
            project = JIRA * (sim.on_jira > 0 and sim.random.random() < sim.on_jira)
            sim.counts["tickets on Jira"] += bool(project)
            self.say(self.tracker.add(project=project).ref, f"the-loop {kind}")

    def _own_pull(self, ticket=""):
        branch = self.sim.key("branch")
        self.host.remote[REPO, branch] = self.host.commit(
            self.history.base(REPO), work={self.sim.key("edit")}, foreign=True
        )
        return self.tracker.add(branch=branch, author="octocat", ticket=ticket)

    def approve(self, item, by=""):
        """By a comment, a review, a button or a command that names a commit. Each may be for an older request."""
        sim, gate = self.sim, item.gate
        way = sim.pick("comment", "comment", "review", "button", "commit") if gate else "comment"
        pull, commit = sim.pick(*gate.commits.items()) if gate and gate.commits else ("", "")
        if way == "review" and pull and refs.can(pull).hosted:
            commit = self.tracker.head(self.tracker.topics[pull])
            last = self._review(self.tracker.topics[pull], by, commit)
        elif way == "button":
            last = self.say(item.ref, "approve", by, "slack", gate=gate.version)
        elif way == "commit" and commit and not by:
            last = self.say(item.ref, "approve", by, "operator", commit=commit[:7])
        elif sim.chance(0.1):
            last = self.say(item.ref, "the-loop approve\n\nBut wait for the migration.", by, "slack", "words")
        else:
            last = self.say(item.ref, "the-loop approve", by)
        if commit and not by and sim.chance(0.3):
            sim.spawn(self._think_again(item, self.tracker.topics[pull], last))

    def _review(self, pull, by, commit):
        by, doubts = by or self.sim.pick(*AUTHORISED), self.sim.chance(0.1)
        if doubts:
            self.say(pull.ref, DOUBT, by, "github", inline=Inline("a file", 1, ""))
        review = self.say(
            pull.ref, "", by, "github", "words" if doubts else "approve", verdict="approved", commit=commit
        )
        self.reviews[pull.ref], self.inline[review.key] = review, (DOUBT,) * doubts
        pull.objections.pop(review.event.actor.id, None)
        if self.sim.chance(0.1):
            self._dismiss(pull.ref)
        return review

    def _dismiss(self, pull):
        if review := self.reviews.pop(pull, None):
            self._take_back(review, replace(review.event, verdict="dismissed"))

    def _take_back(self, written, event):
        self.sim.merges.withdrawn(written.event)
        self.sim.note(self._ticket_of(written.subject), f"TOOK BACK {written.key}")
        self.sim.deliver(self._publish(e.Input(self.sim.key("withdrawal"), written.subject, event)))

    async def _think_again(self, item, pull, approval):
        """Soon after an approval, while its merge is on the way."""
        sim, origin, on_github = self.sim, approval.event.origin, refs.can(item.ref).hosted
        await sim.pause(sim.pick(0.1, 2, 10, 30))
        match sim.storm and sim.pick(*AFTERTHOUGHTS):
            case "talk":
                self.talk(item.ref)
            case "others talk" if on_github:
                by = sim.pick("wanda", "carol", "mallory")
                page = sim.pick(item.ref, pull.ref)
                counts = by != "carol" or f"{refs.service_of(page)}:carol" in sim.items[item.ref].conversation.roster
                self.talk(page, by, "github", "words" if counts else "")
            case "thanks":
                self.say(item.ref, "Thanks!", literal=True)
            case "pause":
                self.say(item.ref, "the-loop pause we found a problem")
            case "withdraw" if origin.kind == "review":
                self._dismiss(origin.place)
            case "withdraw" if origin.surface in ("github", "jira"):
                self.tracker.deleted.add(origin.id)
                sim.invariants.unanswered.pop(origin.id, None)  # There is nothing left to reply to.
                self._take_back(approval, e.Ignored(origin, "deleted-comment"))
            case "object" if on_github:
                self.object_to(pull, sim.pick("wanda", "mallory"))
            case "close" if on_github:
                self.tracker.close(self.tracker.topics[item.ref], "octocat", reason="not_planned")
            case "base":
                self._move_base(pull)
            case "busy base":
                for _ in range(12):
                    self.history.push_to_base(pull.repo, pull.base)
                    await sim.pause(8)

    def object_to(self, pull, by):
        if not pull.closed and by not in pull.objections:
            review = self.say(pull.ref, "No.", by, "github", "words", verdict="changes_requested")
            pull.objections[by] = Objection(review.event.actor, review.event.written.at, review.event.origin.url)
            self.reviews[pull.ref, by] = review
            self.tracker.touch(pull)

    def _relent(self, pull):
        for by in list(pull.objections):
            del pull.objections[by]
            self._dismiss((pull.ref, by))
            self.tracker.touch(pull)

    def _move_base(self, pull):
        history, change = self.history, self.sim.pick("harmless", "conflicts", "breaks", "red", "rewrite")
        if change == "rewrite":
            return history.rewrite_base(pull.repo)
        unmerged = sorted(history.commits[self.tracker.head(pull)].work - history.base(pull.repo, pull.base).work)
        edit = history.push_to_base(pull.repo, pull.base)
        if change == "red":
            history.clash(edit)
        elif unmerged and change != "harmless":
            (history.overlap if change == "conflicts" else history.clash)(edit, self.sim.pick(*unmerged))

    async def reach_gates(self, count):
        await self.sim.until(lambda: sum(bool(item.gate) for item in self.sim.items.values()) == count)
        await asyncio.sleep(30)

    async def rush(self):
        """All are approved at once. Some of them conflict, or break together."""
        sim, items = self.sim, list(self.sim.items.values())
        edits = [min(self.history.commits[item.open_pulls[0].pull.head].work) for item in items]
        for _ in range(sim.pick(0, 1, 1, 2, 4)):
            sim.pick(self.history.clash, self.history.overlap)(*sim.random.sample(edits, 2))
        for item in items:
            if refs.can(item.ref).hosted:
                self.say(item.ref, "the-loop add-collaborator @carol", surface="github")
            self.approve(item)
            await sim.pause(0.5)

    def execute(self, item):
        sim = self.sim
        if item.run.selecting and refs.can(item.ref).hosted and sim.storm:
            ticks = {choice: True for choice in CHOICES if sim.random.random() < 0.35}
            ticks |= {"sessionPerPr=never": False} if "sessionPerPr=always" in ticks else {}
            ticks |= {"surface=ticket": False} if "surface=pr" in ticks else {}
            ticked = e.Ticked(Actor("slack", MEMBERS["octocat"]), Origin("slack", "C0", sim.key("tick")), ticks)
            sim.deliver(e.Input(ticked.origin.id, item.ref, ticked), late=False)
        clause = sim.pick("", " without spec-chain", " without review-chain", " without spec-chain, review-chain")
        self.say(item.ref, f"the-loop execute{clause}")

    def whim(self, item):
        sim, ref, topic = self.sim, item.ref, self.tracker.topics.get(item.ref)
        match whim := sim.random.choices(list(WHIMS), list(WHIMS.values()))[0]:
            case "talk":
                self.talk(ref)
            case "approve":
                self.approve(item)
            case "execute":
                self.execute(item)
            case "start":
                verbs = ("review", "contribute more") if topic and topic.branch else ("do", "start")
                self.say(ref, f"the-loop {sim.pick(*verbs)}")
            case "stranger":
                self.approve(item, "mallory")
                self.talk(ref, "mallory")
                self.say(ref, sim.pick("the-loop stop", "the-loop do", "the-loop resume"), "mallory")
            case "close" if topic:
                self.tracker.close(topic, sim.pick(*MEMBERS), reason=sim.pick("completed", "not_planned"))
                if sim.chance(0.3):
                    self.tracker.reopen(topic, "octocat")
            case "reopen" if topic:
                self.tracker.reopen(topic, sim.pick(*MEMBERS))
            case "force" if item.run.graph:
                key, node = sim.key("operator"), sim.pick(*sim.graph_of(item).nodes).id
                sim.deliver(
                    e.Input(key, ref, e.Forced(Actor("operator", "operator"), Origin("operator", id=key), node, "so"))
                )
            case "pull" if item.pulls and refs.can(ref).hosted:
                self._meddle(item, self.tracker.topics[sim.pick(*item.pulls).pull.ref])
            case "pull" if item.open_pulls:
                self.push(self.tracker.topics[item.open_pulls[0].pull.ref])
            case "base" if item.open_pulls:
                self._move_base(self.tracker.topics[item.open_pulls[0].pull.ref])
            case "anyway":
                self.say(ref, "the-loop approve anyway")
            case "kill" if agent := self.host.living(ref):
                agent.die()
            case "add-channel":
                self.say(ref, f"the-loop add-channel #{sim.pick('one', 'two')} --listen all")
            case "changes" | "pause" | "resume" | "stop" | "cleanup" | "status" | "allow":
                self.say(ref, f"the-loop {whim}")

    def _meddle(self, item, pull):
        sim, tracker = self.sim, self.tracker
        match sim.pick("push", *MEDDLING):
            case "push":
                self.push(pull)
            case "talk":
                self.talk(pull.ref, surface="github")
            case "object":
                self.object_to(pull, sim.pick("wanda", "mallory"))
            case "relent":
                self._relent(pull)
            case "close":
                tracker.close(pull, "octocat")
            case "reopen":
                tracker.reopen(pull, "octocat")
            case "merge" if not pull.closed:
                tracker.merge(pull, sim.pick(*MEMBERS))
            case "dismiss":
                self._dismiss(pull.ref)
            case "retarget" if not pull.closed:
                pull.base = sim.key("base")
                tracker.touch(pull)
            case "fail" if not pull.closed:
                tracker.checks[tracker.head(pull)] = "failed"
                tracker.touch(pull)
            case "link":
                self.say(item.ref, f"the-loop link-pr {refs.short(self._own_pull(item.ref).ref)}")

    def attend(self, item):
        """Do what the item's standing names. Returns whether it named anything."""
        standing, tracker = item.status, self.tracker
        verb = [*standing.next_command.split(), "", ""][1]
        if standing.waits_for == "nobody" and not item.ended:
            tracker.merge(tracker.topics[item.ref], "octocat")
        elif standing.waits_for != "person":
            return False
        elif standing.next_command.endswith(" anyway"):
            self.say(item.ref, "the-loop approve anyway")
        elif verb == "approve":
            self.approve(item)
        elif "by itself" in standing.reason and item.open_pulls:
            self._mend_base(tracker.topics[item.open_pulls[0].pull.ref])
        elif verb == "execute":
            self.execute(item)
        elif verb == "say":
            self.talk(item.ref)
        elif verb == "attach" and not (agent := self.host.living(item.ref)):
            return False
        elif verb == "attach":  # What the notice of a blocked agent offers, besides looking.
            self.say(item.ref, "the-loop resume") if agent.at_dialog or item.agent.state == "blocked" else None
        elif verb == "allow":
            self.say(item.ref, f"the-loop allow {next(iter(item.agent.prompts))}")
        elif verb:
            self._fix_own_pulls(item)
            self.say(item.ref, f"the-loop {verb}")
        elif item.open_pulls and not (item.approved and item.approved.setback and item.approved.setback.retry_at):
            tracker.merge(tracker.topics[item.open_pulls[0].pull.ref], "octocat")
        return True

    def _fix_own_pulls(self, item):
        for pull in (self.tracker.topics[linked.pull.ref] for linked in item.open_pulls if not linked.local_branch):
            if self.tracker.is_unfit(pull) and not pull.closed:
                parents = self.host.remote[pull.repo, pull.branch], self.history.base(pull.repo, pull.base)
                self.host.move_remote(pull.repo, pull.branch, self.history.mended(*parents, foreign=True))

    def _mend_base(self, pull):
        if self.history.fixes_for((base := self.history.base(pull.repo, pull.base)).work):
            self.history.move_base(pull.repo, pull.base, self.history.mended(base))

    def push(self, pull):
        if not pull.closed:
            commit = self.host.commit(
                self.host.remote[pull.repo, pull.branch], work={self.sim.key("edit")}, foreign=True
            )
            self.host.move_remote(pull.repo, pull.branch, commit)
