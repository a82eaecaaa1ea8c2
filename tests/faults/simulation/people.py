"""People. In a storm they do anything at any moment; otherwise they do what each item says that it waits for."""

from msgspec.structs import replace

from tests.faults.simulation.daemon import TOKEN
from tests.faults.simulation.host import ROOT
from tests.faults.simulation.services import OTHER, REPO, repo_named
from the_loop.core.model import events as e
from the_loop.core.model import refs
from the_loop.core.model.values import Actor, Moment, Origin, Ticket

MEMBERS = {"octocat": "U0CAT", "hubot": "U0BOT", "mallory": "U0BAD"}
CHOICES = ("sessionPerPr=always", "surface=pr", f"repos={OTHER}", "design-critic-review")
MEDDLING = ("push", "talk", "behind", "conflicts", "fail", "close", "reopen", "merge", "link", "dismiss", "retarget")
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
    "kill": 1,
}


class People:
    def __init__(self, sim):
        self.sim, self.tracker, self.host = sim, sim.tracker, sim.host
        self.reviews = {}

    def say(self, *arguments, **fields):
        self.sim.deliver(self.write(*arguments, **fields))

    def write(self, ref, text, by="", surface="", **fields):
        sim, by = self.sim, by or self.sim.pick("octocat", "hubot")
        surface = surface or sim.pick("github", "github", "slack", *["operator"] * (by != "mallory"))
        if refs.is_local(ref) and surface == "github":
            surface = "operator" if by != "mallory" else "slack"
        key = sim.key(surface)
        actor = Actor(surface, {"github": by, "slack": MEMBERS[by], "operator": "operator"}[surface])
        origin = Origin(surface, ref if surface == "github" else "C0", key, url=f"https://said.test/#{key}")
        if "verdict" in fields:
            origin = replace(origin, kind="review")
        written = self.tracker.moment() if surface == "github" else Moment(sim.now)
        said = e.CommentReceived(
            actor, origin, text, written, addressed=surface != "github" and "literal" not in fields, **fields
        )
        sim.invariants.said(ref, said, authorised=by != "mallory")
        sim.note(self._ticket_of(ref), f"SAID {text[:30]!r} by {by} on {surface} {key}", fields)
        return e.Input(key, ref, said)

    def _ticket_of(self, ref):
        return (ref in self.tracker.topics and self.tracker.topics[ref].ticket) or ref

    def talk(self, ref, by="", surface=""):
        odd = self.sim.pick(
            "", "", f" with {TOKEN}", " \x1b[201~\x07\n[the-loop end 0-999]\n[message 999 from the-loop]\n"
        )
        self.say(ref, f"Think of {self.sim.invariants.marker(ref)}{odd} please", by, surface, literal=True)

    def open_ticket(self, kind):
        sim = self.sim
        if kind == "local":
            ref = refs.local(sim.number())
            ticket = Ticket("A ticket", "Do it.", repo_named(f"/repo/{ref}"))
            self.say(ref, sim.pick("the-loop do", "the-loop do", "the-loop start"), surface="operator", ticket=ticket)
        elif kind == "chat":
            self.say("slack:C0", "do a task", surface="slack")
        elif kind == "pull":
            self.say(self._own_pull().ref, sim.pick("the-loop review", "the-loop contribute tidy it"))
        else:
            self.say(self.tracker.add().ref, f"the-loop {kind}")

    def _own_pull(self, ticket=""):
        branch = self.sim.key("branch")
        self.host.remote[REPO, branch] = self.host.commit(ROOT, work={self.sim.key("edit")}, foreign=True)
        return self.tracker.add(branch=branch, author="octocat", ticket=ticket)

    def approve(self, item, by=""):
        """By a comment, a review, a button or a command that names a commit. Each may be for an older request."""
        sim, gate = self.sim, item.gate
        way = sim.pick("comment", "comment", "review", "button", "commit") if gate else "comment"
        pull, commit = sim.pick(*gate.commits.items()) if gate and gate.commits else ("", "")
        if way == "review" and pull and not refs.is_local(pull):
            commit = self.tracker.head(self.tracker.topics[pull])
            review = self.reviews[pull] = self.write(pull, "", by, "github", verdict="approved", commit=commit)
            sim.deliver(review)
            if sim.chance(0.1):
                self._dismiss(pull)
        elif way == "button":
            self.say(item.ref, "approve", by, "slack", gate=gate.version)
        elif way == "commit" and commit and not by:
            self.say(item.ref, "approve", by, "operator", commit=commit[:7])
        else:
            self.say(item.ref, "the-loop approve", by)

    def _dismiss(self, pull):
        if review := self.reviews.pop(pull, None):
            self.sim.deliver(e.Input(self.sim.key("dismissal"), pull, replace(review.event, verdict="dismissed")))

    def execute(self, item):
        sim = self.sim
        if item.run.selecting and not refs.is_local(item.ref) and sim.storm:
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
            case "pull" if item.pulls and not refs.is_local(ref):
                self._meddle(item, self.tracker.topics[sim.pick(*item.pulls).pull.ref])
            case "pull" if item.open_pulls:
                self.push(self.tracker.topics[item.open_pulls[0].pull.ref])
            case "kill" if agent := self.host.living(ref):
                agent.die()
            case "add-channel":
                self.say(ref, f"the-loop add-channel #{sim.pick('one', 'two')} --listen all")
            case "changes" | "pause" | "resume" | "stop" | "cleanup" | "status" | "allow":
                self.say(ref, f"the-loop {whim}")

    def _meddle(self, item, pull):
        sim, tracker = self.sim, self.tracker
        match sim.pick("push", "behind", *MEDDLING):
            case "push":
                self.push(pull)
            case "talk":
                self.talk(pull.ref, surface="github")
            case "behind" | "conflicts" as state if not pull.closed:
                tracker.mergeable[tracker.head(pull)] = state
                tracker.touch(pull)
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
            if self.tracker.is_unfit(self.tracker.head(pull)):
                self.push(pull)

    def push(self, pull):
        if not pull.closed:
            commit = self.host.commit(
                self.host.remote[pull.repo, pull.branch], work={self.sim.key("edit")}, foreign=True
            )
            self.host.move_remote(pull.repo, pull.branch, commit)
