"""The real git repository behind a fake one."""

import os
import re
import subprocess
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
        self.described = cache(self._described)
        path.mkdir(parents=True)
        self.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={branch}")

    def attempt(self, *arguments, stdin=None):
        command = ["git", "--git-dir", self.path, "-c", "core.fsync=none", *arguments]
        return subprocess.run(command, env=ENV, input=stdin, encoding="utf-8", capture_output=True)

    def run(self, *arguments, **more):
        done = self.attempt(*arguments, **more)
        assert done.returncode == 0, f"git {arguments}: {done.stderr}"
        return done.stdout.strip()

    def patches(self, base, head):
        """The hunks of each file that a pull request changes, by its path."""
        both = f"refs/heads/{base}...{head}"
        names = filter(None, self.run("diff", "--name-only", "-z", both).split("\0"))
        return {name: "".join(self.run("diff", both, "--", name).partition("@@")[1:]) for name in names}

    def shown_lines(self, base, head, path):
        """For each line of the new text that the diff shows: its hunk, and whether it was added."""
        hunks = re.split(r"(?m)^@@ -\S+ \+(\d+).*\n", self.patches(base, head).get(path, ""))[1:]
        return {
            number: (start, row.startswith("+"))
            for start, rows in zip(hunks[::2], hunks[1::2], strict=True)
            for number, row in enumerate(re.findall(r"(?m)^[ +].*", rows), int(start))
        }

    def tip(self, branch):
        """The branch's commit, or None. Most are loose refs, which need no process."""
        loose = self.path / "refs/heads" / branch
        if loose.is_file():
            return loose.read_text().strip()
        return self.attempt("rev-parse", "--quiet", "--verify", f"refs/heads/{branch}").stdout.strip() or None

    def commit(self, branch, parent, files, message, author="Test <test@example.test>"):
        """A file whose text is None is removed."""

        def data(text):
            return f"data {len(text.encode())}\n{text}\n"

        script = f"commit refs/heads/{branch}\ncommitter {author} now\n{data(message)}"
        script += f"from {parent}\n" if parent else ""
        for name, text in files.items():
            mode = "100755" if text and text.startswith("#!") else "100644"
            script += f"D {name}\n" if text is None else f"M {mode} inline {name}\n{data(text)}"
        self.run("fast-import", "--quiet", "--date-format=now", stdin=script)
        return self.tip(branch)

    def merge(self, branch, head, method, message):
        """A rebase is modelled as one commit with the merged tree, as a squash is."""
        base = self.tip(branch)
        tree = self.merged_tree(base, head)
        assert tree, "the merge has conflicts"
        commit = self.run("commit-tree", tree, "-p", base, *(["-p", head] if method == "merge" else []), stdin=message)
        self.run("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def adopt(self, source, commit, ref):
        if source is self:
            self.run("update-ref", ref, commit)
        else:
            self.run("fetch", "--quiet", source.path, f"+{commit}:{ref}")

    def contains(self, commit, ancestor):
        return self.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def messages(self, base, head):
        return self.run("log", "--format=%B", f"refs/heads/{base}..{head}")

    def _described(self, commit):
        """Its parents, its author's name and address, and its message."""
        return self.run("log", "-1", "--format=%P%x00%an%x00%ae%x00%B", commit).split("\0")

    def _merged_tree(self, base, head):
        done = self.attempt("merge-tree", "--write-tree", base, head)
        return done.stdout.strip() if done.returncode == 0 else None
