"""A merge request's pipeline, its commit's statuses, and what the project expects of them."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from the_loop.core.model.ports import Retry
from the_loop.core.model.values import FailedCheck, Pull
from the_loop.core.text.visible import without_invisible
from the_loop.integrations.gitlab import wire
from the_loop.integrations.gitlab.api import Api, encoded
from the_loop.integrations.shared.checks import Check, Expected, State, judged
from the_loop.integrations.shared.logs import tail
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.recent import Recent
from the_loop.integrations.shared.service import Missing

LOGS_READ = 5  # For one commit. A broken build can fail a hundred jobs in the same way.
LOG_WINDOW = 256 << 10
SAMPLES = 3
RULES_SECONDS, HABITS_SECONDS = 60, 600
MEMORY_BYTES = 2 << 20

_ENDED: dict[str, State] = {
    "success": "passed",
    "skipped": "passed",
    "failed": "failed",
    "canceled": "failed",
    "manual": "needs-person",
}
_SECTION = re.compile(r"section_(?:start|end):\d+:[\w.-]+(?:\[[^\]\n]*\])?\r?")
_CLEANING_UP = re.compile(r"section_start:\d+:(?:after_script|upload_artifacts_on_failure|cleanup_file_variables)")


class _Known(Struct):
    rules: wire.Project | None = None
    rules_until: float = 0
    has_checks: bool = False
    habits_until: float = 0


class Checks:
    def __init__(self, api: Api) -> None:
        self._api, self._kept = api, Recent(MEMORY_BYTES)
        self._known: dict[tuple[str, str], _Known] = {}

    async def judge(self, pull: Pull, shown: wire.Pipeline | None, fresh: bool) -> Pull:
        """`shown` is the merge request's `head_pipeline`."""
        project = self._api.context.projects.of(pull.ref)
        known = self._known.setdefault((project.name, pull.base), _Known())
        if fresh or not known.rules or time.monotonic() > known.rules_until:
            known.rules, known.rules_until = await self._api.identify(project), time.monotonic() + RULES_SECONDS
        rules, key = known.rules, f"{pull.ref} {pull.head} {shown}"
        pull = replace(pull, merge_queue=rules.has_trains)
        try:
            if not fresh and shown and shown.status in _ENDED and (kept := self._kept.get(key)):
                checks = msgspec.json.decode(kept, type=list[Check])
            else:
                checks = await self._read(project, pull, shown)
                self._kept.put(key, msgspec.json.encode(checks))
            if not checks and time.monotonic() > known.habits_until:
                known.has_checks = await self._usually_checked(project, pull.base)
                known.habits_until = time.monotonic() + HABITS_SECONDS
        except Missing:
            return judged(pull, (), Expected(), complete=not (rules.jobs_enabled or shown))
        must_pass = bool(rules.only_allow_merge_if_pipeline_succeeds)
        required = frozenset(check.name for check in checks if must_pass)
        had_checks = shown is not None and _is_own(shown) and shown.status != "skipped"  # Perhaps on an earlier head.
        return judged(pull, checks, Expected(required, some=must_pass or had_checks or known.has_checks))

    async def rerun(
        self, pull: Pull, shown: wire.Pipeline | None, checks: Sequence[FailedCheck]
    ) -> dict[FailedCheck, str]:
        project, outcomes = self._api.context.projects.of(pull.ref), {}
        pipeline = await self._pipeline(project, pull, shown)
        wanted = {(check.name, check.url): check for check in checks}
        for job in await self._jobs(project, pipeline) if pipeline else ():
            if check := wanted.get((without_invisible(job.name), job.web_url or "")):
                reply = await self._api.call(project, "POST", f"/jobs/{job.id}/retry", allow=(400, 403, 404, 405))
                outcomes[check] = "" if reply.ok else f'GitLab says "{reply.message}"'
        return outcomes

    async def _read(self, project: Project, pull: Pull, shown: wire.Pipeline | None) -> list[Check]:
        pipeline = await self._pipeline(project, pull, shown)
        home = pipeline.project_id if pipeline else 0
        jobs = await self._jobs(project, pipeline) if pipeline else []
        path = f"/repository/commits/{pull.head}/statuses"
        statuses = sorted(await self._api.entries(project, path, list[wire.Job]), key=lambda status: status.id)
        latest = {job.name: job for job in (*statuses, *jobs)}.values()
        checks: list[Check] = []
        for job in latest:
            state = "passed" if job.allow_failure else _ENDED.get(job.status, "running")
            wants_log = state == "failed" and sum(check.state == "failed" for check in checks) < LOGS_READ
            log = await self._log(project, home, job) if wants_log else ""
            detail = log or tail(job.description or job.failure_reason or "")
            checks.append(Check(without_invisible(job.name), state, job.web_url or job.target_url or "", detail))
        # A pipeline can fail without a job, as on a broken .gitlab-ci.yml, and can have jobs yet to come.
        state = _ENDED.get(pipeline.status, "running") if pipeline else "passed"
        if pipeline and state != "passed" and all(check.state == "passed" for check in checks):
            checks.append(Check("pipeline", state, pipeline.web_url, tail(pipeline.yaml_errors or "")))
        return checks

    async def _pipeline(self, project: Project, pull: Pull, shown: wire.Pipeline | None) -> wire.Pipeline | None:
        """The latest that tests the head. Any status can make a pipeline of its own, and take this one's place."""
        if shown and not _is_own(shown):
            listed = await self._api.read(project, f"{self._api.where(pull.ref)[1]}/pipelines", list[wire.Pipeline])
            shown = max(filter(_is_own, listed), key=lambda pipeline: pipeline.id, default=None)
        if not shown or shown.sha == pull.head:
            return shown
        if shown.ref.endswith("/merge"):  # A merged-results pipeline runs on a merge of the head into the base.
            merge = await self._api.read(project, f"/repository/commits/{shown.sha}", wire.Commit)
            return shown if pull.head in (merge.parent_ids or ()) else None
        return None

    async def _jobs(self, project: Project, pipeline: wire.Pipeline) -> list[wire.Job]:
        """Of one that ran in a fork or downstream, the first page, if we may see it."""
        paths = [f"/pipelines/{pipeline.id}/{listing}" for listing in ("jobs", "bridges")]
        if pipeline.project_id in (0, project.identity.id):
            return [job for path in paths for job in await self._api.entries(project, path, list[wire.Job])]
        replies = [await self._api.get(f"/projects/{pipeline.project_id}{path}?per_page=100") for path in paths]
        return [job for reply in replies if reply.ok for job in reply.read(list[wire.Job])]

    async def _log(self, project: Project, home: int, job: wire.Job) -> str:
        """`home` is the id of the project that it ran in."""
        if (log := self._kept.get(f"log {job.id}")) is None:
            with suppress(Retry, Missing):  # That the job failed matters more than why.
                culprit = job
                if below := job.downstream_pipeline:
                    failed = (one for one in await self._jobs(project, below) if one.status == "failed")
                    home, culprit = below.project_id, next((one for one in failed if not one.allow_failure), job)
                reply = await self._api.get(f"/projects/{home or project.identity.id}/jobs/{culprit.id}/trace")
                trace = reply.body[-LOG_WINDOW:].decode(errors="replace") if reply.ok else ""
                log = tail(_SECTION.sub("", _CLEANING_UP.split(trace)[0])).encode()
                self._kept.put(f"log {job.id}", log)
        return (log or b"").decode()

    async def _usually_checked(self, project: Project, base: str) -> bool:
        """Rules choose a pipeline's jobs by what changed, so no job is expected by name."""
        api, branch = self._api, encoded(base)
        path = f"/merge_requests?state=merged&target_branch={branch}&order_by=updated_at&per_page={SAMPLES}"
        merged = await api.read(project, path, list[wire.MergeRequest])
        paths = [f"/merge_requests/{one.iid}/pipelines?" for one in merged] or [f"/pipelines?ref={branch}&"]
        checked = [bool(await api.read(project, f"{path}per_page=1", list[wire.Pipeline])) for path in paths]
        return 2 * sum(checked) >= len(checked)


def _is_own(pipeline: wire.Pipeline) -> bool:
    """A train's pipeline is the train's to judge."""
    return pipeline.source != "external" and not re.fullmatch(r"refs/merge-requests/\d+/train", pipeline.ref)
