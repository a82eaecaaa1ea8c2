"""What a base branch demands of a pull request, as a token without admin rights can read it."""

import time
from urllib.parse import quote

from msgspec import Struct, field

from the_loop.integrations.github import history, wire
from the_loop.integrations.github.repos import UNAVAILABLE, Repository
from the_loop.integrations.github.runs import ASK_AGAIN_AFTER, Runs
from the_loop.integrations.shared.checks import Expected, usual

RULES_SECONDS = 60  # How long a poll goes by the rules as they were last read.
HABITS_SECONDS = 600
SAMPLES = 5
LISTED = 20  # Closed pull requests, among which the merged ones are looked for.


class Context(wire.Wire):
    context: str = ""


class RequiredChecks(wire.Wire):
    enforcement_level: str = ""
    contexts: tuple[str, ...] = ()
    checks: tuple[Context, ...] = ()


class Protection(wire.Wire):
    required_status_checks: RequiredChecks | None = None


class Branch(wire.Wire):
    commit: wire.End = field(default_factory=wire.End)
    protected: bool = False
    protection: Protection | None = None


class Parameters(wire.Wire):
    required_status_checks: tuple[Context, ...] = ()


class Rule(wire.Wire):
    type: str = ""
    parameters: Parameters | None = None


class ClosedPull(wire.Wire):
    head: wire.End = field(default_factory=wire.End)
    merged_at: wire.Time = None


class Rules(Struct, frozen=True):
    tip: str
    required: frozenset[str]
    merge_queue: bool


class Known(Struct):
    """Of one branch. Each `until` is by the monotonic clock."""

    rules: Rules = Rules("", frozenset(), False)
    rules_until: float = 0
    no_rulesets_until: float = 0
    queue: bool = False
    queue_until: float = 0
    habits: Expected = Expected()
    habits_tip: str = ""
    habits_until: float = 0
    names: dict[str, frozenset[str]] = {}  # Of the checks on each commit that `habits` were learnt from.


async def read_branch(repo: Repository, name: str, allow: tuple[int, ...] = UNAVAILABLE) -> Branch | None:
    return await repo.find(f"/branches/{quote(name)}", Branch, allow)


class Branches:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._known: dict[tuple[str, str], Known] = {}

    async def rules(self, repo: Repository, node_id: str, base: str, fresh: bool) -> Rules:
        known, now = self._known.setdefault((repo.name, base), Known()), time.monotonic()
        if not base or (now < known.rules_until and not fresh):
            return known.rules
        branch, rulesets = await read_branch(repo, base) or Branch(), await self._rulesets(repo, base, known)
        classic = (branch.protection or Protection()).required_status_checks or RequiredChecks()
        required = {
            check.context for rule in rulesets for check in (rule.parameters or Parameters()).required_status_checks
        }
        if classic.enforcement_level != "off":
            required |= {*classic.contexts, *(check.context for check in classic.checks)}
        queue = any(rule.type == "merge_queue" for rule in rulesets)
        if branch.protected and not queue:
            # Only GraphQL, which always costs quota, tells of a queue that branch protection sets up.
            if not known.queue_until or (fresh and now > known.queue_until):
                found = await history.read(repo, node_id, history.HAS_QUEUE)
                known.queue, known.queue_until = bool(found and found.is_merge_queue_enabled), now + HABITS_SECONDS
            queue = known.queue
        known.rules, known.rules_until = Rules(branch.commit.sha, frozenset(required), queue), now + RULES_SECONDS
        return known.rules

    async def habits(self, repo: Repository, base: str) -> Expected:
        """The checks that usually come. Learnt again when the branch moves, and now and then."""
        known, now = self._known.setdefault((repo.name, base), Known()), time.monotonic()
        tip, expired = known.rules.tip, now > known.habits_until
        if not base or (tip == known.habits_tip and not expired):
            return known.habits
        closed = f"/pulls?state=closed&base={quote(base, safe='')}&sort=updated&direction=desc&per_page={LISTED}"
        listed = await repo.find(closed, list[ClosedPull], UNAVAILABLE) or []
        merged = [(pull.head.sha, wire.seconds(pull.merged_at)) for pull in listed if pull.merged_at]
        commits = merged[:SAMPLES] or await _recent_commits(repo, base)
        names = {}
        for sha, merged_at in commits:
            held = None if expired else known.names.get(sha)
            names[sha] = held or await self._runs.names(repo, sha, merged_at)
        habits = usual(list(names.values()))
        # A base's own checks, such as a deployment, need not be those that its pull requests get.
        known.habits = habits if merged else Expected(some=habits.some)
        known.names, known.habits_tip = names, tip
        if expired:
            known.habits_until = now + HABITS_SECONDS
        return known.habits

    async def _rulesets(self, repo: Repository, base: str, known: Known) -> list[Rule]:
        if time.monotonic() < known.no_rulesets_until:
            return []
        pages = await repo.pages(f"/rules/branches/{quote(base)}", list[Rule], UNAVAILABLE)
        if isinstance(pages, int):  # As on a private repository of a free plan.
            known.no_rulesets_until = time.monotonic() + ASK_AGAIN_AFTER
            return []
        return [rule for page in pages for rule in page]


async def _recent_commits(repo: Repository, base: str) -> list[tuple[str, float]]:
    path = f"/commits?sha={quote(base, safe='')}&per_page={SAMPLES}"
    return [(commit.sha, 0) for commit in (await repo.find(path, list[wire.End], UNAVAILABLE) or [])[:SAMPLES]]
