"""A commit's check runs, workflow runs and statuses, as GitHub lists them."""

import time
from collections.abc import Mapping

from msgspec.structs import replace

from the_loop.core.text.visible import visible, without_invisible
from the_loop.integrations.github import wire
from the_loop.integrations.github.repos import UNAVAILABLE, Repository
from the_loop.integrations.shared.checks import Check, State

PASSING = ("success", "neutral", "skipped")
ASK_AGAIN_AFTER = 3600  # A refusal costs quota, so a listing that was refused is left alone this long.
_STATUS_STATES: dict[str, State] = {"success": "passed", "pending": "running"}


class Run(Check, frozen=True):
    job: int = 0  # The Actions job that has its log.
    workflow_run: int = 0
    started: float = 0


class Runs:
    def __init__(self) -> None:
        self._refused: dict[tuple[str, str], float] = {}

    def shows_jobs(self, repo: Repository) -> bool:
        """A token without the Checks API sees only workflows, whose names are not those of their checks."""
        return (repo.name, "checks") not in self._refused

    async def statuses(self, repo: Repository, sha: str) -> list[Run] | None:
        """The combined state is left unread, since it says `pending` when there are no statuses at all."""
        pages = await self._listing(repo, "statuses", f"/commits/{sha}/status")
        if isinstance(pages, int):
            return None if pages == 403 else []
        latest = {s.context: s for s in sorted((s for page in pages for s in page.statuses), key=lambda s: s.id)}
        return [
            Run(without_invisible(name), _STATUS_STATES.get(s.state, "failed"), s.target_url or "", s.description or "")
            for name, s in latest.items()
        ]

    async def current(self, repo: Repository, sha: str) -> list[Run] | None:
        """Those that no rerun has replaced. None if the token may see neither check runs nor workflow runs."""
        pages = await self._listing(repo, "checks", f"/commits/{sha}/check-runs")
        workflows = await self._workflow_runs(repo, sha)
        if pages == 403 and workflows is None:
            return None
        by_suite = {run.suite: run for run in workflows or () if run.suite}
        jobs = [] if isinstance(pages, int) else _unreplaced([run for p in pages for run in p.check_runs], by_suite)
        # A job has no check run until those that it needs are done, and a workflow that cannot start has none.
        explained = {job.suite for job in jobs if _state(job) != "passed"}
        unexplained = [
            replace(_run(run), workflow_run=run.id)
            for run in _unreplaced(workflows or [], by_suite)
            if run.suite not in explained and not (jobs and _state(run) == "passed")
        ]
        return [*map(_run, jobs), *unexplained]

    async def names(self, repo: Repository, sha: str, merged_at: float = 0) -> frozenset[str]:
        """Jobs that the merge itself set off never run on an open pull request."""
        pages = await self._listing(repo, "checks", f"/commits/{sha}/check-runs")
        if isinstance(pages, int):
            listed = await self._workflow_runs(repo, sha) or []
        else:
            listed = [run for page in pages for run in page.check_runs]
        runs = [*map(_run, listed), *(await self.statuses(repo, sha) or ())]
        return frozenset(run.name for run in runs if not (run.job and 0 < merged_at < run.started))

    async def _workflow_runs(self, repo: Repository, sha: str) -> list[wire.Run] | None:
        pages = await self._listing(repo, "actions", f"/actions/runs?head_sha={sha}")
        return None if isinstance(pages, int) else [run for page in pages for run in page.workflow_runs]

    async def _listing(self, repo: Repository, feature: str, path: str) -> list[wire.Checks] | int:
        if time.monotonic() < self._refused.get((repo.name, feature), 0):
            return 403
        pages = await repo.pages(path, wire.Checks, UNAVAILABLE)
        self._refused.pop((repo.name, feature), None)
        if pages == 403:
            self._refused[repo.name, feature] = time.monotonic() + (ASK_AGAIN_AFTER if feature == "checks" else 60)
        elif isinstance(pages, int):
            await repo.identify()  # Lost access must not read as a commit without checks.
        return pages


def _unreplaced(runs: list[wire.Run], workflows: Mapping[int, wire.Run]) -> list[wire.Run]:
    """A rerun stays in its suite, or has the same workflow and trigger. The twin from another trigger is no rerun."""

    def trigger(run: wire.Run) -> object:
        workflow = workflows.get(run.suite, run)
        return workflow.event and (workflow.workflow_id or workflow.name, workflow.event, workflow.head_branch)

    def replaces(later: wire.Run, run: wire.Run) -> bool:
        if trigger(run) and trigger(later):
            same_suite = run.suite and run.suite == later.suite
            return trigger(run) == trigger(later) and bool(same_suite or run.conclusion)
        return run.suite == later.suite or run.conclusion in ("cancelled", "stale")

    by_name: dict[object, list[wire.Run]] = {}
    for run in sorted(runs, key=lambda run: run.id):
        namesakes = by_name.setdefault((run.app.id if run.app else 0, run.workflow_id or run.name), [])
        namesakes[:] = [*(earlier for earlier in namesakes if not replaces(run, earlier)), run]
    return [run for namesakes in by_name.values() for run in namesakes]


def _state(run: wire.Run) -> State:
    result = run.conclusion if run.conclusion and run.status in ("completed", None) else None
    if result == "action_required" or run.status in ("waiting", "action_required"):
        return "needs-person"
    return "running" if not result else "passed" if result in PASSING else "failed"


def _run(run: wire.Run) -> Run:
    output, state = run.output or wire.Output(), _state(run)
    summary = "\n".join(filter(None, [output.title, visible(output.summary or "")])) if state == "failed" else ""
    job = run.id if not run.app or run.app.slug == "github-actions" else 0
    started = wire.seconds(run.started_at, run.run_started_at)
    return Run(without_invisible(run.name or "check"), state, run.html_url or "", summary, job, started=started)
