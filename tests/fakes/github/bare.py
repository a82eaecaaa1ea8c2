"""The real git repository behind a fake one."""

import os
import subprocess
import tempfile
from functools import cache

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "GitHub" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "noreply@example.test" for who in ("AUTHOR", "COMMITTER")},
}


class Bare:
    def __init__(self, path, branch):
        self.path = path
        self.merged_tree = cache(self._merged_tree)
        path.mkdir(parents=True)
        self.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={branch}")

    def attempt(self, *arguments, stdin=None, **env):
        command = ["git", "--git-dir", self.path, *arguments]
        return subprocess.run(command, env=ENV | env, input=stdin, text=True, capture_output=True)

    def run(self, *arguments, **more):
        done = self.attempt(*arguments, **more)
        assert done.returncode == 0, f"git {arguments}: {done.stderr}"
        return done.stdout.strip()

    def tip(self, branch):
        """The branch's commit, or None. Most are loose refs, which need no process."""
        loose = self.path / "refs/heads" / branch
        if loose.is_file():
            return loose.read_text().strip()
        return self.attempt("rev-parse", "--quiet", "--verify", f"refs/heads/{branch}").stdout.strip() or None

    def commit(self, branch, parent, files, message):
        """A file whose text is None is removed."""
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            if parent:
                self.run("read-tree", parent, **index)
            lines = [
                f"0 {'0' * 40}\t{name}\n"
                if text is None
                else f"{'100755' if text.startswith('#!') else '100644'} {self._blob(text)}\t{name}\n"
                for name, text in files.items()
            ]
            self.run("update-index", "--index-info", stdin="".join(lines), **index)
            tree = self.run("write-tree", **index)
        return self._advance(branch, tree, [parent] if parent else [], message)

    def merge(self, branch, head, method, message):
        """A rebase is modelled as one commit with the merged tree, as a squash is."""
        base = self.tip(branch)
        tree = self.merged_tree(base, head)
        assert tree, "the merge has conflicts"
        return self._advance(branch, tree, [base, head] if method == "merge" else [base], message)

    def adopt(self, source, commit, ref):
        if source is self:
            self.run("update-ref", ref, commit)
        else:
            self.run("fetch", "--quiet", source.path, f"+{commit}:{ref}")

    def contains(self, commit, ancestor):
        return self.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def messages(self, base, head):
        return self.run("log", "--format=%B", f"refs/heads/{base}..{head}")

    def _blob(self, text):
        return self.run("hash-object", "-w", "--stdin", stdin=text)

    def _merged_tree(self, base, head):
        done = self.attempt("merge-tree", "--write-tree", base, head)
        return done.stdout.strip() if done.returncode == 0 else None

    def _advance(self, branch, tree, parents, message):
        commit = self.run("commit-tree", tree, *(word for parent in parents for word in ("-p", parent)), stdin=message)
        self.run("update-ref", f"refs/heads/{branch}", commit)
        return commit
