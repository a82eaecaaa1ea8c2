"""Commits and base branches. A tree is a set of edits, some of which conflict, and some of which break together."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    sha: str
    history: frozenset  # Itself and its ancestors.
    work: frozenset  # A token for each edit that it holds.
    documents: dict
    foreign: frozenset  # The commits in its history that a person pushed.


ROOT = Commit("0" * 40, frozenset({"0" * 40}), frozenset(), {}, frozenset())


def tree_of(work):
    return hashlib.sha1(" ".join(sorted(work)).encode()).hexdigest()


class History:
    def __init__(self, sim):
        self.sim, self.commits, self.bases = sim, {ROOT.sha: ROOT}, {}
        self.overlaps = {}  # Two edits of the same lines, and their path.
        self.clashes = {}  # By the edit that mends it: edits that fail the tests when a tree has them all.

    def commit(self, *parents, work=(), documents=None, foreign=False):
        sha = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[sha] = Commit(
            sha,
            frozenset({sha}).union(*(parent.history for parent in parents)),
            frozenset(work).union(*(parent.work for parent in parents)),
            {**parents[0].documents, **(documents or {})},
            frozenset({sha} if foreign else ()).union(*(parent.foreign for parent in parents)),
        )
        return self.commits[sha]

    def clash(self, *edits):
        self.clashes[self.sim.key("fix")] = frozenset(edits)

    def overlap(self, one, other, path="a file"):
        self.overlaps[one, other] = self.overlaps[other, one] = path

    def fixes_for(self, work):
        """Empty if the tests pass."""
        return {fix for fix, edits in self.clashes.items() if edits <= work and fix not in work}

    def conflicts(self, ours, theirs):
        only_ours, only_theirs = ours - theirs, theirs - ours
        found = (path for (one, other), path in self.overlaps.items() if one in only_ours and other in only_theirs)
        return tuple(sorted(set(found)))

    def mended(self, *parents, foreign=False):
        """Their merge, with conflicts resolved and the tests passing."""
        work = frozenset().union(*(parent.work for parent in parents))
        return self.commit(*parents, work={self.sim.key("edit"), *self.fixes_for(work)}, foreign=foreign)

    def base(self, repo, name="main"):
        """Any other base branch is cut from `main` when it is first named."""
        if (repo, name) not in self.bases:
            self.bases[repo, name] = [ROOT if name == "main" else self.base(repo)]
        return self.bases[repo, name][-1]

    def move_base(self, repo, name, commit):
        self.base(repo, name)
        self.bases[repo, name].append(commit)
        self.sim.note("", f"BASE {name} of {repo} is at {commit.sha[:7]}, tree {tree_of(commit.work)[:7]}")

    def push_to_base(self, repo, name="main"):
        """Someone commits directly. Returns the edit."""
        edit = self.sim.key("edit")
        self.move_base(repo, name, self.commit(self.base(repo, name), work={edit}))
        return edit

    def rewrite_base(self, repo):
        """Someone forces `main` back by a commit, and commits there."""
        tip = self.base(repo)
        earlier = [one for one in self.bases[repo, "main"] if one.sha in tip.history and one is not tip] or [ROOT]
        self.move_base(repo, "main", self.commit(earlier[-1], work={self.sim.key("edit")}))
