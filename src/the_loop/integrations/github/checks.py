"""A commit's check runs and statuses, judged together."""

import re
import time

from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model.ports import Retry
from the_loop.core.model.values import FailedCheck, Pull
from the_loop.core.text.visible import visible, without_invisible
from the_loop.integrations.github import wire
from the_loop.integrations.github.api import REDIRECTS
from the_loop.integrations.github.recent import Recent
from the_loop.integrations.github.repos import UNAVAILABLE, Repository
from the_loop.integrations.github.response import BadResponse

GATES = "the-loop/gates"
PASSING = ("success", "neutral", "skipped")
LOGS_READ = 5  # For one commit. A broken build can fail a hundred jobs in the same way.
LOGS_BYTES = 1 << 20
LOG_WINDOW = 256 << 10
TAIL_LINES, TAIL_CHARACTERS = 60, 4000
ASK_AGAIN_AFTER = 3600  # A refusal costs quota, so a listing that was refused is left alone this long.

_LOG_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]|[\0-\x08\x0b-\x1f\x7f]", re.M)


class Check(Struct):
    name: str
    result: str  # `pending`, one of `PASSING`, or a way of failing.
    url: str = ""
    summary: str = ""
    job: int = 0  # The Actions job that has its log.
    workflow_run: int = 0


class Checks:
    def __init__(self) -> None:
        self._refused: dict[tuple[str, str], tuple[int, float]] = {}
        self._logs = Recent(LOGS_BYTES)

    async def judge(self, repo: Repository, pull: Pull) -> Pull:
        if not pull.head:
            raise BadResponse(f"GitHub does not say which commit {pull.ref} is at. Check github.apiUrl.")
        runs = await self._runs(repo, pull.head)
        statuses = await self._statuses(repo, pull.head)
        checks = [check for check in [*(runs or ()), *(statuses or ())] if check.name != GATES]
        failed = [check for check in checks if check.result not in ("pending", *PASSING)]
        hidden = runs is None or statuses is None
        fix = "Nothing is merged until the token can read its commit statuses, and its checks or Actions."
        repo.api.report(f"github {repo.name} checks", f"{repo.name} hides its checks. {fix}" if hidden else None)
        if failed:
            told = [await self._explain(repo, check, read_log=n < LOGS_READ) for n, check in enumerate(failed)]
            return replace(pull, checks="failed", failed=tuple(told))
        if hidden or any(check.result == "pending" for check in checks):
            return replace(pull, checks="pending")
        return replace(pull, checks="green" if checks else "none")

    async def _statuses(self, repo: Repository, sha: str) -> list[Check] | None:
        """The combined state is left unread, since it says `pending` when there are no statuses at all."""
        pages = await self._listing(repo, "statuses", f"/commits/{sha}/status")
        if isinstance(pages, int):
            return None if pages == 403 else []
        latest = {s.context: s for s in sorted((s for page in pages for s in page.statuses), key=lambda s: s.id)}
        return [Check(s.context, s.state, s.target_url or "", s.description or "") for s in latest.values()]

    async def _runs(self, repo: Repository, sha: str) -> list[Check] | None:
        """None if the token may see neither check runs nor workflow runs."""
        pages = await self._listing(repo, "checks", f"/commits/{sha}/check-runs")
        if isinstance(pages, int):
            workflows = await self._workflows(repo, sha)
            return workflows if pages == 403 else workflows or []
        runs = sorted((run for page in pages for run in page.check_runs), key=lambda run: run.id)
        workflow_of: dict[int, int] = {}
        if len({(run.name, _suite(run)) for run in runs}) > len({run.name for run in runs}):
            # One name in two suites is either a rerun or two workflows that each have a job of that name.
            workflow_of = {run.check_suite_id: run.workflow_id for run in await self._workflow_runs(repo, sha) or ()}
        attempts = {(run.app.id if run.app else 0, workflow_of.get(_suite(run)), run.name): run for run in runs}
        checks = [_check(run) for run in attempts.values()]
        if all(check.result in PASSING for check in checks):
            # A job has no check run until those that it needs are done, and a workflow that cannot start has none.
            checks += await self._workflows(repo, sha) or ()
        return checks

    async def _workflows(self, repo: Repository, sha: str) -> list[Check] | None:
        if (runs := await self._workflow_runs(repo, sha)) is None:
            return None
        latest = {run.workflow_id or run.name: run for run in runs}
        return [replace(_check(run), workflow_run=run.id) for run in latest.values()]

    async def _workflow_runs(self, repo: Repository, sha: str) -> list[wire.Run] | None:
        pages = await self._listing(repo, "actions", f"/actions/runs?head_sha={sha}")
        if isinstance(pages, int):
            return None
        return sorted((run for page in pages for run in page.workflow_runs), key=lambda run: run.id)

    async def _listing(self, repo: Repository, feature: str, path: str) -> list[wire.Checks] | int:
        status, until = self._refused.get((repo.name, feature), (0, 0))
        if time.monotonic() < until:
            return status
        pages = await repo.pages(path, wire.Checks, UNAVAILABLE)
        if pages == 403:
            self._refused[repo.name, feature] = 403, time.monotonic() + (ASK_AGAIN_AFTER if feature == "checks" else 60)
        elif isinstance(pages, int):
            await repo.identify()  # Lost access must not read as a commit without checks.
        return pages

    async def _explain(self, repo: Repository, check: Check, read_log: bool) -> FailedCheck:
        try:
            log = await self._log(repo, check) if read_log else ""
        except Retry:
            log = ""  # That the check failed matters more than why.
        return FailedCheck(without_invisible(check.name), check.url, log or _tail(check.summary))

    async def _log(self, repo: Repository, check: Check) -> str:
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
            tail = _tail(log.decode(errors="replace")).encode()
            self._logs.put(str(job), tail)
        return tail.decode()


def _suite(run: wire.Run) -> int:
    return run.check_suite.id if run.check_suite else 0


def _check(run: wire.Run) -> Check:
    output = run.output or wire.Output()
    result = run.conclusion if run.conclusion and run.status in ("completed", None) else "pending"
    failed = result not in ("pending", *PASSING)
    summary = "\n".join(filter(None, [output.title, visible(output.summary or "")])) if failed else ""
    from_actions = not run.app or run.app.slug == "github-actions"
    return Check(run.name or "check", result, run.html_url or "", summary, run.id if from_actions else 0)


def _tail(log: str) -> str:
    """Up to the last error, because what follows it in an Actions log is the runner cleaning up."""
    before, error, after = log.rpartition("##[error]")
    text = before + error + after.partition("\n")[0] if error else log
    lines = _LOG_NOISE.sub("", text).rstrip().split("\n")
    return without_invisible("\n".join(lines[-TAIL_LINES:])[-TAIL_CHARACTERS:])
