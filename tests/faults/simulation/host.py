"""Git and tmux in memory, keeping the contracts of `core.effects`."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from tests.faults.simulation.agents import Agent
from tests.faults.simulation.history import ROOT, tree_of
from the_loop.core.model import events as e
from the_loop.core.model import refs
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Branch, CheckoutState, CommandRun, Finding, Repo, Saved, Usage


@dataclass
class Clone:
    repo: str
    home: str
    branch: str
    branches: dict
    dirty: set = field(default_factory=set)

    @property
    def head(self):
        return self.branches[self.branch]

    def copy(self):
        return Clone(self.repo, self.home, self.branch, dict(self.branches), set(self.dirty))

    def work(self):
        return self.dirty.union(*(commit.work for commit in self.branches.values()))


class Host:
    def __init__(self, sim):
        self.sim, self.history, self.remote, self.merged = sim, sim.history, {}, set()
        self.commits, self.commit, self.mirrors = sim.history.commits, sim.history.commit, {}
        self.clones, self.saves, self.last_save = {}, {}, {}
        self.agents, self.spools, self.tokens = {}, {}, {}
        self.base_merges, self.exports = {}, {}

    def lineage(self, head):
        """The commit, and those that the daemon made it from by merging the base in."""
        return [head, *self.lineage(self.base_merges[head])] if head in self.base_merges else [head]

    def fetched(self, repo, name="main"):
        return self.mirrors.get((repo, name)) or self.history.base(repo, name)

    def _fetch(self, repo):
        self.history.base(repo.name, repo.base)
        self.mirrors |= {key: commits[-1] for key, commits in self.history.bases.items() if key[0] == repo.name}
        return self.mirrors[repo.name, repo.base]

    def move_remote(self, repo, branch, commit):
        if self.remote.get((repo, branch)) is not commit:
            self.remote[repo, branch] = commit
            self.sim.tracker.pushed(repo, branch)

    def _send(self, repo, branch, commit):
        if not self.remote.get((repo, branch), ROOT).foreign <= commit.history:
            raise Refused(f"{branch} has commits from someone else that this branch lacks.")
        self.move_remote(repo, branch, commit)

    def _clone(self, site, repo=""):
        if not (clone := self.clones.get((site.item, repo or site.checkouts[0].repo.name))):
            raise Refused("The checkout is gone.")
        return clone

    # The workspace.

    def on_ReadGraphs(self, effect, attempt):
        return [e.GraphsRead({})]

    def on_Prepare(self, effect, attempt):
        for checkout in effect.site.checkouts:
            repo, branch = checkout.repo.name, checkout.branch
            if (key := (effect.site.item, repo)) in self.clones:
                continue
            saved = next((saved for saved in effect.restore if saved.repo == repo), None)
            self.sim.invariants.restoring(effect.site.item, saved, self.last_save.pop(key, None))
            start = self.remote.get((repo, branch), self._fetch(checkout.repo))
            fresh = Clone(repo, branch, branch, {branch: start})
            self.clones[key] = self.saves[saved.commit].copy() if saved else fresh
        failed = CommandRun(effect.setup[0], "", 1, "no") if effect.setup and self.sim.chance(0.05) else None
        return [e.Prepared(tuple(f"/{one.repo.name}" for one in effect.site.checkouts), failed_setup=failed)]

    def on_Inspect(self, effect, attempt):
        clones = [self._clone(effect.site, checkout.repo.name) for checkout in effect.site.checkouts]
        if effect.catch_up:
            self.on_FetchRemote(effect, attempt)
        states = tuple(self._judge(clone, effect.catch_up) for clone in clones)
        skipped = any(state.dirty for state in states) or all(state.head in effect.settled for state in states)
        heads = {state.repo: state.head for state in states}
        runs = [] if skipped else [self._run(one, self.commits[heads[one.repo]]) for one in effect.commands]
        files = clones[0].head.documents if effect.spec_dir else {}
        code = any(state.changed for state in states)
        lines = (
            10 * len(clones[0].head.work ^ self.commits[effect.since[clones[0].repo]].work) if effect.since else None
        )
        return [e.Inspected(effect.round, states, files, tuple(runs), changes_code=code, lines_since=lines)]

    def _run(self, command, commit, steps=(), changes=()):
        """`steps` are the trees that the changes make of the commit, one after another."""
        trees = steps or [commit.work]
        fails = bool(self.history.fixes_for(trees[-1]))
        if not fails:
            self.sim.merges.tested(list(map(tree_of, trees)), [change.head for change in changes])
        return CommandRun(command, commit.sha, int(fails), "", tree_of(trees[-1]))

    def on_FetchRemote(self, effect, attempt):
        for checkout in effect.site.checkouts:
            self._fetch(checkout.repo)

    def _judge(self, clone, catch_up):
        diverged = []
        for branch in (branch for branch in catch_up if branch.repo == clone.repo):
            ours, theirs = clone.branches.get(branch.local), self.remote.get((clone.repo, branch.remote))
            if ours and theirs and ours.sha in theirs.history:
                clone.branches[branch.local] = theirs
            elif ours and theirs and not theirs.foreign <= ours.history:
                diverged.append(branch.local)
        branches = {name: commit.sha for name, commit in clone.branches.items()}
        changed, dirty = not clone.head.work <= self.merged, tuple(sorted(clone.dirty))
        state = CheckoutState(clone.repo, clone.branch, clone.head.sha, branches, changed, dirty, tuple(diverged))
        base = self.fetched(clone.repo)
        return replace(state, base=base.sha, up_to_date=base.sha in clone.head.history)

    def _merge_all(self, base, changes):
        """The edits after each change, or None for one that conflicts and is left out."""
        work, steps = base.work, []
        for theirs in (self.commits[change.head].work for change in changes):
            steps.append(None if self.history.conflicts(work, theirs) else (work := work | theirs))
        return steps

    def on_CombineChanges(self, effect, attempt):
        base, first = self._fetch(effect.repo), self.commits[effect.changes[0].head]
        trees = tuple("" if work is None else tree_of(work) for work in self._merge_all(base, effect.changes))
        dropped = self.commits[effect.shown_base].history - base.history if effect.shown_base else frozenset()
        if effect.shown_head:
            dropped |= first.history - self.commits[effect.shown_head].history - base.history - set(self.base_merges)
        conflicts, restored = self.history.conflicts(base.work, first.work), tuple(sorted(dropped & first.history))
        self.sim.merges.planned[effect.changes[0].head] = trees
        return [e.Combined(base.sha, tree_of(base.work), effect.changes, trees, conflicts, restored)]

    def on_TestCombined(self, effect, attempt):
        base = self.commits[effect.base] if effect.base else self._fetch(effect.repo)
        if None in (steps := self._merge_all(base, effect.changes)):
            raise Refused("A change conflicts, so it cannot be tested.")
        return [e.CombinedTested(effect.repo, effect.changes, self._run(effect.command, base, steps, effect.changes))]

    def on_Publish(self, effect, attempt):
        ready = []
        for branch in effect.branches:
            clone, commit = self._clone(effect.site, branch.repo), self.commits[branch.head]
            if effect.exports and not ready:
                key = (branch.head, *effect.exports.values())
                commit = self.exports[key] = self.exports.get(key) or self.commit(commit, work={self.sim.key("export")})
            if clone.branches[branch.local].sha not in (branch.head, commit.sha):
                return [e.Published(effect.round, moved=True)]
            ready.append((clone, branch, commit))
        for clone, branch, commit in ready:
            clone.branches[branch.local] = commit
            self._send(branch.repo, branch.remote, commit)
        return [e.Published(effect.round, tuple(replace(branch, head=commit.sha) for _, branch, commit in ready))]

    def on_Push(self, effect, attempt):
        clone = self._clone(effect.site, effect.verb.repo)
        local = effect.verb.branch or clone.branch
        if local not in clone.branches or clone.branches[local].work <= self.merged:
            raise Refused(f"{local} has no commits beyond the base.")
        remote = refs.remote_branch(clone.home, local)
        self._send(clone.repo, remote, clone.branches[local])
        return [e.Pushed(effect.verb, Branch(clone.repo, local, remote, clone.branches[local].sha))]

    def on_UpdateBranch(self, effect, attempt):
        branch = effect.branch
        current = self.remote[branch.repo, branch.remote]
        if self.base_merges.get(current.sha) == branch.head:
            return [e.BranchUpdated(effect.ref, branch.head, current.sha)]
        if current.sha != branch.head:
            raise Refused(f"{branch.remote} has moved.")
        pull = self.sim.tracker.topics[effect.ref]
        base = self._fetch(Repo(pull.repo, "", pull.base))
        if base.sha in current.history:
            return [e.BranchUpdated(effect.ref, branch.head, branch.head)]
        if self.history.conflicts(base.work, current.work):
            return [e.BranchUpdated(effect.ref, branch.head, "")]
        merge = self.commit(current, base)
        self.base_merges[merge.sha] = current.sha
        self.move_remote(branch.repo, branch.remote, merge)
        return [e.BranchUpdated(effect.ref, branch.head, merge.sha)]

    def on_RunCritic(self, effect, attempt):
        findings = (Finding(True, "It is wrong."),) if self.sim.chance(0.5) else ()
        return [e.CriticReported(effect.node, findings, Usage(100))]

    def on_Retire(self, effect, attempt):
        keys = [(effect.site.item, checkout.repo.name) for checkout in effect.site.checkouts]
        for key in filter(self.clones.get, keys):
            self._save(key)
            if effect.remove:
                self.sim.invariants.removing(effect.site.item, self.clones.pop(key), self.last_save.get(key))
        saved = tuple(self.last_save[key] for key in keys if key in self.last_save)
        return [e.Retired(saved, (), not any(key in self.clones for key in keys))]

    def _save(self, key):
        clone, sha = self.clones[key], self.commit(ROOT).sha
        pushed = self.merged.union(*(commit.work for commit in self.remote.values()))
        self.saves[sha] = clone.copy()
        self.last_save[key] = Saved(clone.repo, f"refs/saved/{sha}", sha, not clone.work() <= pushed)

    # Agents.

    def living(self, item):
        return agent if (agent := self.agents.get(item)) and agent.alive else None

    def on_StartAgent(self, effect, attempt):
        item, launch = effect.site.item, effect.launch
        agent = self.agents.get(item)
        if not agent or agent.launch.generation != launch.generation:
            self.sim.invariants.starting(item)
            self._clone(effect.site)
            self.on_StopAgent(effect)
            agent = self.agents[item] = Agent(self.sim, item, launch)
            agent.paste(effect)
        return [e.AgentStarted(launch.generation, effect.through, agent.hooks)]

    def on_Deliver(self, effect, attempt):
        agent, generation = self.living(effect.site.item), effect.launch.generation
        if not agent or agent.launch.generation != generation:
            return [e.Delivered(generation, effect.through, "dead")]
        if (effect.through, effect.again) != agent.last_paste:
            if agent.at_dialog or self.sim.chance(0.03):
                return [e.Delivered(generation, effect.through, "held", "someone is typing")]
            agent.paste(effect)
        return [e.Delivered(generation, effect.through, "sent")]

    def on_StopAgent(self, effect, attempt=None):
        if agent := self.living(effect.site.item):
            agent.die()
        return [e.AgentStopped(effect.launch.generation)]

    def on_Probe(self, effect, attempt=None):
        item, generation = effect.site.item, effect.launch.generation
        if self.sim.chance(0.02):
            return [e.Probed(generation, "unknown")]
        agent, usage, missed = self.living(item), Usage(self.tokens.get(item, 0)), tuple(self.spools.pop(item, ()))
        if not agent or agent.launch.generation != generation:
            return [e.Probed(generation, "dead", usage, missed=missed)]
        return [e.Probed(generation, "alive", usage, self.sim.now - agent.progressed, missed)]
