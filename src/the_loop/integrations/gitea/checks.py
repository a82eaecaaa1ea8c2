"""A commit's statuses, among which are its Actions jobs, and what the base branch expects of them."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import quote, urljoin, urlsplit

from msgspec.structs import replace

from the_loop.core.model.ports import Retry
from the_loop.core.model.values import FailedCheck, Pull
from the_loop.core.text.visible import without_invisible
from the_loop.integrations.gitea import wire
from the_loop.integrations.gitea.api import NEEDS_NEWER, PAGE, Api
from the_loop.integrations.gitea.reviews import Reviews
from the_loop.integrations.shared.checks import GATES, Check, Expected, State, judged, usual
from the_loop.integrations.shared.logs import tail
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.service import Missing

LOGS_READ = 5  # For one commit. A broken build can fail a hundred jobs in the same way.
LOG_WINDOW = 256 << 10
SAMPLES = 5
HABITS_SECONDS = 600
MEMORY_BYTES = 1 << 20

_STATES: dict[str, State] = {"success": "passed", "warning": "passed", "skipped": "passed", "pending": "running"}
_JOB_PAGE = re.compile(r"/actions/runs/(\d+)/jobs/(\d+)\Z")


class Checks:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._habits: dict[tuple[str, str], tuple[str, float, Expected]] = {}
        self._logs, self._jobs = Recent(MEMORY_BYTES), Recent(MEMORY_BYTES)

    def hear_of(self, project: Project, job: wire.Job) -> None:
        """A status names its job's page. The API wants the job's id, and lists ids only to the repository's owner."""
        if page := _JOB_PAGE.search(job.html_url):
            self._jobs.put(project.name + page[0], str(job.id).encode())

    async def judge(self, project: Project, pull: Pull) -> Pull:
        statuses, base = await self._statuses(project, pull.head), await self.branch(project, pull.base)
        failed = [status for status in statuses if status.status not in _STATES]
        logs = {status.id: await self._log(project, pull.head, status) for status in failed[:LOGS_READ]}
        checks = [
            Check(
                without_invisible(status.context),
                _STATES.get(status.status, "failed"),
                urljoin(pull.url, status.target_url) if status.target_url else "",
                logs.get(status.id) or tail(status.description),
            )
            for status in statuses
        ]
        # A refusal for want of approvals is tried again when this changes, whoever gives them.
        if pull.mergeable == "clean" and 0 < base.required_approvals > await Reviews(self._api, pull.ref).approvals():
            pull = replace(pull, mergeable="blocked")
        habits = await self._usual(project, pull.base, base.commit.id)
        return judged(pull, checks, replace(habits, required=_required(base, {check.name for check in checks})))

    async def rerun(self, project: Project, commit: str, checks: Sequence[FailedCheck]) -> dict[FailedCheck, str]:
        """Any status can name any job's page, and before 1.26 its numbers are no ids. So the job is looked up."""
        outcomes: dict[FailedCheck, str] = {}
        by_run: dict[int, str] = {}
        for check in checks:
            if not (page := _JOB_PAGE.search(urlsplit(check.url).path)):
                continue
            reply = await self._api.call(project, "GET", f"/actions/jobs/{page[2]}", allow=(400, 403, 404, 500))
            job = reply.read(wire.Job) if reply.ok else wire.Job()
            if job.head_sha == commit and job.run_id == int(page[1]) and job.run_id not in by_run:
                path = f"/actions/runs/{job.run_id}/rerun-failed-jobs"
                reply = await self._api.call(project, "POST", path, allow=(400, 403, 404, 405, 409, 422))
                lacking = reply.status in (404, 405)
                by_run[job.run_id] = "" if reply.ok else NEEDS_NEWER if lacking else f'Gitea says "{reply.message}"'
            outcomes[check] = by_run.get(job.run_id, NEEDS_NEWER)
        return outcomes

    async def branch(self, project: Project, name: str) -> wire.Branch:
        """All that a writer may read of its protection."""
        return await self._api.read(project, f"/branches/{quote(name)}", wire.Branch)

    async def _statuses(self, project: Project, commit: str) -> list[wire.Status]:
        """The latest of each name. The combined status will not do: it sums up only its own page."""
        listed = await self._api.entries(project, f"/statuses/{commit}?sort=leastindex", list[wire.Status])
        return list({status.context: status for status in sorted(listed, key=lambda status: status.id)}.values())

    async def _usual(self, project: Project, base: str, tip: str) -> Expected:
        read_at, until, habits = self._habits.get((project.name, base), ("", 0, Expected()))
        if read_at != tip or time.monotonic() > until:
            path = f"/pulls?state=closed&sort=recentupdate&page=1&limit={2 * SAMPLES}"
            closed = await self._api.read(project, path, list[wire.Pull])
            merged = [pull.head.sha for pull in closed if pull.merged and pull.base.ref == base][:SAMPLES]
            names = []
            for commit in merged or [tip]:
                with suppress(Missing):
                    names.append({without_invisible(one.context) for one in await self._statuses(project, commit)})
            # A base's own checks, such as a deployment, need not be those that its pull requests get.
            habits = usual(names) if merged else Expected(some=usual(names).some)
            self._habits[project.name, base] = tip, time.monotonic() + HABITS_SECONDS, habits
        return habits

    async def _log(self, project: Project, commit: str, status: wire.Status) -> str:
        if not (page := _JOB_PAGE.search(urlsplit(status.target_url).path)):
            return ""
        key = f"{commit} {status.id} {page[0]}"
        if (log := self._logs.get(key)) is None:
            try:
                whole = await self._download(project, page[0])
            except Retry:
                return ""  # That the check failed matters more than why.
            self._logs.put(key, log := tail(whole[-LOG_WINDOW:].decode(errors="replace")).encode())
        return log.decode()

    async def _download(self, project: Project, page: str) -> bytes:
        api = self._api
        if not self._jobs.get(project.name + page):
            path = f"/actions/jobs?status=failure&limit={PAGE}"
            if (reply := await api.call(project, "GET", path, allow=(400, 403, 404))).ok:
                for failed in reply.read(wire.Jobs).jobs or ():
                    self.hear_of(project, failed)
        if job := self._jobs.get(project.name + page):
            reply = await api.call(project, "GET", f"/actions/jobs/{job.decode()}/logs", allow=(403, 404, 500))
            if reply.ok:
                return reply.body
        # The page's own download takes no token, so it serves only where the repository is public.
        return await api.download_tail(f"{api.context.url}/{project.path}{page}/logs", LOG_WINDOW)


def _required(base: wire.Branch, names: set[str]) -> frozenset[str]:
    """Protection lists patterns. One that nothing fits stands for a check that has yet to report."""
    required: set[str] = set()
    for pattern in (base.status_check_contexts or ["*"]) if base.enable_status_check else ():
        fitting = {name for name in (*names, GATES) if name == pattern or fnmatchcase(name, pattern)}
        required |= fitting or (set() if "{" in pattern else {pattern})  # Alternatives are left to Gitea.
    return frozenset(required)
