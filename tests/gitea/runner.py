"""Plays an Actions runner, in the runner's own protocol, so that Gitea itself makes the job's status and log."""

from datetime import UTC, datetime

from tests.scratch import until

WORKFLOW = """\
name: CI
on: {events}
jobs:
  test:
    runs-on: anything
    steps: [run: make test]
"""

ANNOUNCED_JOBS = """
SELECT job.id FROM action_run_job job JOIN commit_status posted ON posted.sha = job.commit_sha
WHERE job.repo_id = ? AND posted.repo_id = job.repo_id AND job.task_id = 0 AND posted.description = 'Waiting to run'
"""


class Runner:
    def __init__(self, repo):
        self._server, self._repo_id, self._identity = repo.gitea.server, repo.id, {}
        token = repo.call("POST", "/actions/runners/registration-token")["token"]
        runner = self._call("Register", name="runner", token=token, labels=["anything"])["runner"]
        self._identity = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    async def run_job(self, result, log=""):
        """Take the next job, and end it with `success` or `failure`."""
        # Gitea offers a job before it posts that the job waits, and that status would bury a quicker result.
        await until(lambda: self._server.query(ANNOUNCED_JOBS, self._repo_id))
        task = (await until(lambda: self._call("FetchTask").get("task")))["id"]
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in log.splitlines() or [""]]
        self._call("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        self._call("UpdateTask", state={"id": task, "result": f"RESULT_{result.upper()}", "stoppedAt": now})

    def _call(self, method, **request):
        address = f"{self._server.url}/api/actions/runner.v1.RunnerService/{method}"
        return self._server.http.post(address, json=request, headers=self._identity).raise_for_status().json()
