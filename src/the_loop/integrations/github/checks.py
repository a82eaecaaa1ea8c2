"""A pull request with all that bears on its merge: checks and the base branch's rules."""

from msgspec.structs import replace

from the_loop.core.model.ports import Retry
from the_loop.core.model.values import Pull
from the_loop.integrations.github import wire
from the_loop.integrations.github.branches import Branches
from the_loop.integrations.github.repos import UNAVAILABLE, Repository
from the_loop.integrations.github.runs import PASSING, Run, Runs
from the_loop.integrations.shared import logs
from the_loop.integrations.shared.checks import judged
from the_loop.integrations.shared.entries import Topic
from the_loop.integrations.shared.http import REDIRECTS
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.response import BadResponse

LOGS_READ = 5  # For one commit. A broken build can fail a hundred jobs in the same way.
LOGS_BYTES = 1 << 20
LOG_WINDOW = 256 << 10
UNREADABLE = "(hidden from this token)"


class Checks:
    def __init__(self) -> None:
        self._runs = Runs()
        self._branches = Branches(self._runs)
        self._logs = Recent(LOGS_BYTES)

    async def judge(self, repo: Repository, found: Topic, fresh: bool) -> Pull:
        """Unless `fresh`, the base branch's rules may be a minute old."""
        pull = found.as_pull
        if not pull.head:
            raise BadResponse(f"GitHub does not say which commit {pull.ref} is at. Check github.apiUrl.")
        runs = await self._runs.current(repo, pull.head)
        statuses = await self._runs.statuses(repo, pull.head)
        hidden = runs is None or statuses is None
        fix = "Nothing is merged until the token can read its commit statuses, and its checks or Actions."
        repo.context.report(f"github {repo.name} checks", f"{repo.name} hides its checks. {fix}" if hidden else None)
        checks = [*(runs or ()), *(statuses or ())]
        failed = [n for n, check in enumerate(checks) if check.state == "failed"]
        for n in failed:
            checks[n] = await self._explain(repo, checks[n], read_log=n in failed[:LOGS_READ])
        rules = await self._branches.rules(repo, found.handle, pull.base, fresh)
        # A required job that the token cannot see would be missing for ever. GitHub still holds the merge for it.
        required = rules.required if self._runs.shows_jobs(repo) else rules.required & {one.name for one in checks}
        expected = replace(await self._branches.habits(repo, pull.base), required=required)
        if found.has_unpassed_check and not self._runs.shows_jobs(repo) and all(c.state == "passed" for c in checks):
            expected = replace(expected, usual=expected.usual | {UNREADABLE})
        pull = replace(pull, merge_queue=rules.merge_queue)
        return judged(pull, checks, expected, complete=not hidden)

    async def _explain(self, repo: Repository, check: Run, read_log: bool) -> Run:
        try:
            log = await self._log(repo, check) if read_log else ""
        except Retry:
            log = ""  # That the check failed matters more than why.
        return replace(check, detail=log or logs.tail(check.detail))

    async def _log(self, repo: Repository, check: Run) -> str:
        job = check.job
        if check.workflow_run:
            pages = await repo.pages(f"/actions/runs/{check.workflow_run}/jobs", wire.Checks, UNAVAILABLE)
            jobs = () if isinstance(pages, int) else (job for page in pages for job in page.jobs)
            job = next((job.id for job in jobs if job.conclusion not in (None, *PASSING)), 0)
        if not job:
            return ""
        if (tail := self._logs.get(str(job))) is None:
            reply = await repo.call("GET", f"/actions/jobs/{job}/logs", allow=(*REDIRECTS, *UNAVAILABLE, 410))
            log = reply.body[-LOG_WINDOW:] if reply.ok else b""
            if reply.status in REDIRECTS:
                log = await repo.api.download_tail(reply.location, LOG_WINDOW)
            tail = logs.tail(log.decode(errors="replace")).encode()
            self._logs.put(str(job), tail)
        return tail.decode()
