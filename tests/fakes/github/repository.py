"""A repository: its issues, its checks and the switches that an admin has."""

from types import SimpleNamespace

from tests.fakes.github import shapes
from tests.fakes.github.bare import Bare
from tests.fakes.github.model import PERSON, Issue, Pull


class Repository:
    def __init__(self, github, name, default_branch):
        self.github = github
        self.id = github.next_id()
        self.name = self.first_name = name
        self.default_branch = default_branch
        self.git = Bare(github.root / f"{self.id}.git", default_branch)
        self.path = self.git.path
        self.version = 0  # Grows with every change to an issue or a comment.
        self.issues, self.comments, self.inline_comments = {}, {}, {}
        self.check_runs, self.statuses = [], []

        self.merge_methods = {"merge", "squash", "rebase"}
        self.required_checks = []
        self.rulesets = False  # Whether required checks and the merge queue come from a ruleset, or branch protection.
        self.more_rules = []
        self.access = {PERSON: "admin"}  # By login: admin, write or read. Everyone else has none.
        self.commit_settings = {}  # Such as `squash_merge_commit_message`.
        self.require_up_to_date = False
        self.merge_queue = False
        self.merge_refusal = ""  # Stands for any other rule, such as a required review.
        self.may_bypass = False  # Whether the token's owner is exempt from the branch's rules, as admins often are.
        self.sums_checks_up = False  # Whether `mergeable_state` can be `unstable`.
        self.suites = {}
        self.auto_close = True
        self.drafts = True
        self.visible = True  # To the token, as is `writable`.
        self.writable = True

    @property
    def web(self):
        return f"https://github.example/{self.name}"

    @property
    def api(self):
        return f"{self.github.url}/repos/{self.name}"

    @property
    def clone_url(self):
        return f"{self.github.origin}/git/{self.path.name}" if self.github.git_over_http else str(self.path)

    @property
    def pulls(self):
        return [topic for topic in self.issues.values() if isinstance(topic, Pull)]

    def open_issue(self, title="Fix the greeting", body="It should say hello.", by=PERSON):
        return Issue(self, title, body, by).announce("opened", by)

    def open_pull(self, branch, title="A change", body="", by=PERSON, base=None, draft=False, fork=None):
        """The branch is made, with one commit, if it does not exist."""
        if not (fork or self).git.tip(branch):
            (fork or self).push(branch, {f"{branch.replace('/', '-')}.txt": f"{title}\n"})
        return Pull(self, title, body, by, branch, base or self.default_branch, draft, fork).announce("opened", by)

    def push(self, branch, files, message="Change files", **more):
        commit = self.git.commit(
            branch, self.git.tip(branch) or self.git.tip(self.default_branch), files, message, **more
        )
        self.sync()
        return commit

    def file(self, name, at=None):
        """The file's text on the default branch or at a revision, or None."""
        done = self.git.attempt("show", f"{at or self.default_branch}:{name}")
        return done.stdout if done.returncode == 0 else None

    def fork(self, owner):
        fork = self.github.create_repo(f"{owner}/{self.name.partition('/')[2]}", {}, self.default_branch)
        fork.git.adopt(self.git, self.git.tip(self.default_branch), f"refs/heads/{self.default_branch}")
        return fork

    def rename(self, name, by=PERSON):
        former, self.name = self.name, name
        self.github.names[name.lower()] = self
        self.version += 1
        self.emit("repository", "renamed", by, lambda: {"changes": {"repository": {"name": {"from": former}}}})

    def set_check(
        self,
        sha,
        name="test",
        conclusion="success",
        log="",
        summary="",
        workflow="CI",
        app="github-actions",
        event="pull_request",
    ):
        """A conclusion of None or `waiting` leaves it open. A later call finishes that run, or else is a rerun."""
        suite = self.suite(sha, workflow, event, app)
        same = (run for run in self.check_runs if (run.suite, run.name) == (suite, name))
        if not (run := next((run for run in same if run.conclusion in (None, "waiting")), None)):
            run = SimpleNamespace(id=self.github.next_id(), repo=self, sha=sha, name=name, app=app, suite=suite)
            self.check_runs.append(run)
        run.conclusion, run.log, run.summary, run.at = conclusion, log, summary, self.github.second()
        action = "completed" if conclusion else "created"
        self.emit("check_run", action, f"{app}[bot]", lambda: {"check_run": shapes.check_run(run)})
        return run

    def set_workflow(self, sha, conclusion, workflow="CI", event="pull_request"):
        """The state of a workflow run that its check runs do not show, as between two jobs."""
        self.suite(sha, workflow, event, "github-actions").stated = [conclusion]

    def suite(self, sha, workflow, event, app):
        """A workflow has one run, and one suite, for each event on a commit. Its reruns stay in them."""
        if (key := (sha, workflow, event, app)) not in self.suites:
            facts = {"sha": sha, "name": workflow, "event": event, "app": app, "at": self.github.second()}
            self.suites[key] = SimpleNamespace(id=self.github.next_id(), repo=self, stated=[], **facts)
        return self.suites[key]

    def jobs(self, suite):
        return list({run.name: run for run in self.check_runs if run.suite is suite}.values())

    def workflow_runs(self):
        for suite in (suite for suite in self.suites.values() if suite.app == "github-actions"):
            results = suite.stated or [job.conclusion for job in self.jobs(suite)]
            worst = [result for result in ("waiting", None) if result in results]
            worst += [result for result in results if result not in ("success", "neutral", "skipped")]
            yield SimpleNamespace(**vars(suite), conclusion=[*worst, "success"][0])

    def set_status(self, sha, context="ci", state="success", description="", by=PERSON):
        status = SimpleNamespace(repo=self, sha=sha, context=context, state=state, description=description, by=by)
        status.id, status.at = self.github.next_id(), self.github.second()
        self.statuses.append(status)
        self.emit("status", None, by, lambda: {**shapes.status(status), "sha": sha})
        return status

    def result_of(self, sha, name):
        """Of the latest status or check run with this name; None if there is none."""
        results = [run.conclusion or "pending" for run in self.check_runs if (run.sha, run.name) == (sha, name)]
        results += [status.state for status in self.statuses if (status.sha, status.context) == (sha, name)]
        return results[-1] if results else None

    def summary_of(self, sha):
        """The `mergeable_state` of a commit that nothing blocks."""
        names = [run.name for run in self.check_runs] + [status.context for status in self.statuses]
        results = {self.result_of(sha, name) for name in names} if self.sums_checks_up else set()
        return "unstable" if results - {None, "success", "neutral", "skipped"} else "clean"

    def sync(self):
        for pull in self.pulls:
            pull.sync()

    def emit(self, event, action, by, payload):
        if self.github.webhooks.url:
            common = {"repository": shapes.repository(self), "sender": shapes.user(by)}
            self.github.webhooks.emit(event, {**({"action": action} if action else {}), **payload(), **common})
