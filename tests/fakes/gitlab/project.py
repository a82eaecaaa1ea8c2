"""A project: its issues, its merge requests and its pipelines."""

from types import SimpleNamespace

from tests.fakes.github.model import PERSON
from tests.fakes.github.repository import Repository
from tests.fakes.gitlab import shapes
from tests.fakes.gitlab.model import Issue, MergeRequest

STATUSES = {None: "running", "failure": "failed", "error": "failed", "cancelled": "canceled", "waiting": "manual"}


class Project(Repository):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.merge_requests, self.commented, self.pipelines, self.quick_actions = {}, [], [], []
        self.access = {PERSON: "admin", self.github.login: "admin"}
        self.settings, self.hooks = {}, []

    @property
    def web(self):
        return f"{self.github.url}/{self.name}"

    @property
    def pulls(self):
        return list(self.merge_requests.values())

    def open_issue(self, title="Fix the greeting", body="It should say hello.", by=PERSON):
        return Issue(self, title, body, by).announce("open", by)

    def open_pull(self, branch, title="A change", body="", by=PERSON, base=None, draft=False, fork=None):
        if not (fork or self).git.tip(branch):
            (fork or self).push(branch, {f"{branch.replace('/', '-')}.txt": f"{title}\n"})
        return MergeRequest(self, title, body, by, branch, base or self.default_branch, draft, fork).announce(
            "open", by
        )

    def start_pipeline(self, sha, ref="branch", source="push", errors=None):
        facts = {"sha": sha, "ref": ref, "source": source, "errors": errors, "at": self.github.second()}
        self.pipelines.append(SimpleNamespace(id=self.github.next_id(), repo=self, jobs={}, **facts))
        return self.pipelines[-1]

    def set_job(self, sha, name, status, log="", allow_failure=False, external=False, downstream=None):
        """It joins the commit's pipeline, or makes one."""
        pipeline = next((one for one in self.pipelines[::-1] if one.sha == sha), None)
        pipeline = pipeline or self.start_pipeline(sha, source="external" if external else "push")
        facts = {"log": log, "allow_failure": allow_failure, "external": external, "downstream": downstream}
        job = SimpleNamespace(id=self.github.next_id(), pipeline=pipeline, name=name, status=status, **facts)
        pipeline.jobs[name], pipeline.at = job, self.github.second()
        self.send(lambda: shapes.pipeline_hook(pipeline))
        return job

    def set_check(self, sha, name="test", conclusion="success", log="", summary="", **more):
        return self.set_job(sha, name, STATUSES.get(conclusion, conclusion), log or summary, **more)

    def set_status(self, sha, context="ci", state="success", description="", by=PERSON):
        return self.set_job(sha, context, STATUSES.get(state, state), description, external=True)

    def result_of(self, sha, name):
        return next(
            (one.jobs[name].status for one in self.pipelines[::-1] if one.sha == sha and name in one.jobs), None
        )

    def send(self, payload):
        if self.github.webhooks.url:
            body = payload()
            self.github.webhooks.emit(body["object_kind"], {**body, "project": shapes.project(self)})

    def emit(self, *_):
        """GitLab has no webhook for it."""
