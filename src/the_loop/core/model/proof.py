"""What the daemon saw for itself of a change, which every request for approval opens with."""

from typing import Literal

from msgspec import field

from the_loop.core.model.values import Branch, Value

Verdict = Literal["fails-without", "passes-without", "no-tests", "unknown"]
Cause = Literal[
    "",
    # With `fails-without`, where no assertion was seen to fail.
    "import-error",
    "build-error",
    "timeout",
    # With `passes-without` or `no-tests`, where there was no code to prove.
    "no-code",
    # With `unknown`.
    "base-fails",
    "tests-in-source",
    "installed-copy",
    "setup-fails",
    "not-run",
    "overtaken",
]
AnswerKind = Literal["approved", "changes", "words"]
NAMED = 20  # How many names a `Names` keeps.


class Names(Value, frozen=True):
    """The first of some files or tests, and how many there are."""

    first: tuple[str, ...] = ()
    count: int = 0

    def __bool__(self) -> bool:
        return self.count > 0


class ScopeQuery(Value, frozen=True):
    """Which change to read, and what is needed to sort its files."""

    repo: str
    branch: str = ""  # A local branch. The checkout's HEAD if empty.
    base: str = ""  # The branch that it would be merged into.
    test_command: str = ""
    test_files: tuple[str, ...] = ()  # The configured patterns.
    since: tuple[str, ...] = ()  # Commits that people have answered on.


class Scope(Value, frozen=True):
    """What a commit changes since it left its base, as git shows it. Nothing is run for this."""

    repo: str
    branch: str
    commit: str
    base: str  # The commit at which it left.
    key: str = ""  # The same for every commit that would give the same comparison.
    files: int = 0
    added: int = 0
    removed: int = 0
    binary: int = 0  # Files that have no lines to count.
    code: bool = False  # It changes something besides tests and documents.
    tests: Names = Names()  # Test files that it adds or changes.
    inline: Names = Names()  # Source files in which it adds tests.
    deleted: Names = Names()  # Test files, and single tests.
    skipped: Names = Names()
    ci: Names = Names()
    config: Names = Names()  # Of the test command.
    dependencies: Names = Names()
    agent: Names = Names()  # Agents' settings and instructions.
    since: dict[str, Names] = field(default_factory=dict)  # By earlier commit: the files that changed again.


class Comparison(Value, frozen=True):
    """How the test command fared on the base with only the change's test files."""

    verdict: Verdict
    cause: Cause = ""
    lines: str = ""  # The telling lines of the failure.


class Proof(Value, frozen=True):
    scope: Scope
    command: str = ""  # The test command, if it passed on the change.
    comparison: Comparison | None = None  # None without a command, and while it runs.

    @property
    def pending(self) -> bool:
        return bool(self.command) and self.comparison is None


class Fact(Value, frozen=True):
    """One ready-made line of a request."""

    kind: Literal["tests", "deleted", "skipped", "ci", "config", "dependencies", "agent", "size", "checks", "since"]
    tone: Literal["good", "plain", "pending", "warning"]
    text: str  # One line of Markdown.
    lines: str = ""  # A command's output that goes with it, as plain text.
    pull: str = ""


class LastAnswer(Value, frozen=True):
    """What a request showed when one person last answered it at this gate."""

    by: str
    node: str
    at: float
    kind: AnswerKind
    branches: tuple[Branch, ...] = ()  # With their commits. The first holds the documents.
    commits: dict[str, str] = field(default_factory=dict)  # By pull request.
