"""The facts that open a request for approval, and what the agent hears of them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.item import Gate, Item
from the_loop.core.model.proof import Comparison, Fact, LastAnswer, Names, Proof, Scope
from the_loop.core.model.values import Pull
from the_loop.core.text.for_people import person
from the_loop.core.text.quoting import as_code, fenced

_SHOWN_NAMES = 5
_MARKS = {"warning": "⚠️ "}
_UNPROVEN = {
    "base-fails": "the base fails by itself",
    "installed-copy": "the changed code is installed among the dependencies. A `setupCommand` would avoid that",
    "setup-fails": "the base could not be set up",
    "not-run": "the comparison could not run",
    "overtaken": "this request ended before the comparison did",
}
_ONLY_BECAUSE = {
    "import-error": "but only with an import error, so no assertion was seen to fail",
    "build-error": "but only because they do not build, so no assertion was seen to fail",
    "timeout": "by running out of time",
}
_PASS_ANYWAY = (
    "Your tests prove nothing yet: `{command}` passes on the base with only your test files ({tests}), so they pass "
    "without your change too. {advice}"
)
_NONE_CHANGED = "You changed no test, so nothing shows that your change is needed. {advice}"
_ADVICE = (
    "Reviewers are told so, and it blocks nothing. If the change alters behaviour, commit a test that fails without "
    "it{again}. If it does not, leave it as it is."
)


def for_agent(proof: Proof, at_gate: bool) -> str:
    """What to tell an agent whose tests prove nothing of its code."""
    advice = _ADVICE.format(again=" and run `the-loop graph complete` again" * at_gate)
    text = _PASS_ANYWAY if proof.scope.tests else _NONE_CHANGED
    return text.format(command=proof.command, tests=_names(proof.scope.tests), advice=advice)


def facts(item: Item, gate: Gate) -> list[Fact]:
    if not gate.commits:
        return list(_documents_since(item, gate))
    found = []
    for linked in filter(None, map(item.linked, gate.commits)):
        pull = linked.pull
        name = f"{refs.pull_name(pull.ref)}: " * (len(gate.commits) > 1)
        found += [replace(fact, text=name + fact.text, pull=pull.ref) for fact in _of_pull(pull, gate)]
    return found


def markdown(shown: Sequence[Fact]) -> str:
    """Output goes below the list, since few surfaces can nest a code block in one."""
    lines = "\n".join(f"- {_MARKS.get(fact.tone, '')}{fact.text}" for fact in shown)
    outputs = (f"Without the change:\n\n{fenced(fact.lines)}" for fact in shown if fact.lines)
    return "\n\n".join([lines, *outputs])


def request(prose: str, shown: Sequence[Fact]) -> str:
    """They follow the title and the line that asks, and come before any word of the agent's."""
    title, asking, *rest = [*prose.split("\n\n", 2), ""]
    return "\n\n".join(filter(None, [title, asking, markdown(shown), *rest]))


def cut_short(item: Item, gate: Gate) -> str:
    """The last text of a request that ends before its comparison does."""
    ended = Comparison("unknown", "overtaken")
    proofs = {ref: replace(one, comparison=ended) if one.pending else one for ref, one in gate.proofs.items()}
    return request(gate.prose, facts(item, replace(gate, proofs=proofs)))


def _of_pull(pull: Pull, gate: Gate) -> Iterator[Fact]:
    proof = gate.proofs.get(pull.ref)
    if proof:
        yield from _tests(proof)
        yield from _touches(proof.scope)
        yield Fact("size", "plain", _size(proof.scope))
    else:
        yield Fact("size", "pending", "The daemon has not read this change, and has run no tests on it.")
    if refs.can(pull.ref).hosted:
        yield _checks(pull)
    commit = proof.scope.commit if proof else gate.commits[pull.ref]
    for earlier, who in _by_commit([(answer.commits.get(pull.ref, ""), answer) for answer in gate.answers]):
        files = proof.scope.since.get(earlier) if proof else None
        yield _since(pull.ref, pull.url.rsplit("/", 2)[0].removesuffix("/-"), earlier, commit, who, files)


def _tests(proof: Proof) -> Iterator[Fact]:
    scope, comparison = proof.scope, proof.comparison
    if not proof.command:
        changed = f"It changes tests in {_names(scope.tests)}" if scope.tests else "No test file was changed"
        yield Fact("tests", "plain", f"The daemon ran no tests at this commit. {changed}.")
        return
    passed = f"{as_code(proof.command)} passed at `{scope.commit[:7]}`."
    if comparison is None:
        yield Fact("tests", "pending", f"{passed} Its tests are now being run without the change.")
    else:
        fact = _compared(scope, comparison)
        yield replace(fact, text=f"{passed} {fact.text}", lines=comparison.lines)


def _compared(scope: Scope, comparison: Comparison) -> Fact:
    cause, tests = comparison.cause, _names(scope.tests)
    if comparison.verdict == "fails-without":
        because = f", {_ONLY_BECAUSE[cause]}" if cause else ""
        return Fact("tests", "plain" if cause else "good", f"The tests **fail without the change**{because} ({tests}).")
    if cause == "no-code":
        what = f"The tests pass without the change too ({tests})" if scope.tests else "No tests were changed"
        return Fact("tests", "plain", f"{what}, and no code was changed.")
    if comparison.verdict == "passes-without":
        config = " That run had the base's test config." * bool(scope.config)
        return Fact(
            "tests", "warning", f"The tests **pass without the change too**, so they prove nothing ({tests}).{config}"
        )
    if comparison.verdict == "no-tests":
        return Fact("tests", "warning", "**No tests were changed**, so nothing shows that the change is needed.")
    if cause == "tests-in-source":
        others = f" Its test files pass without the change ({tests})." * bool(scope.tests)
        inside = f"Its tests are inside source files ({_names(scope.inline)})"
        return Fact("tests", "plain", f"{inside}, so it is unknown whether they fail without the change.{others}")
    return Fact("tests", "plain", f"Whether the tests fail without the change is unknown: {_UNPROVEN[cause]}.")


def _touches(scope: Scope) -> Iterator[Fact]:
    found = (
        (Fact("deleted", "warning", "Deletes tests"), scope.deleted),
        (Fact("skipped", "warning", "Skips tests"), scope.skipped),
        (Fact("ci", "warning", "Changes CI"), scope.ci),
        (Fact("config", "warning", "Changes the test command's config"), scope.config),
        (Fact("dependencies", "warning", "Changes dependencies"), scope.dependencies),
        (Fact("agent", "warning", "Changes agent settings"), scope.agent),
    )
    return (replace(fact, text=f"**{fact.text}:** {_names(names)}") for fact, names in found if names)


def _size(scope: Scope) -> str:
    binary = f" ({scope.binary:,} binary)" * bool(scope.binary)
    lines = f"{_count(scope.added, 'line')} added, {scope.removed:,} removed"
    return f"{_count(scope.files, 'file')} changed{binary}: {lines}."


def _checks(pull: Pull) -> Fact:
    """One that has yet to be read says the same as one with none, which spares most requests an edit."""
    if pull.checks == "green":
        return Fact("checks", "good", "Checks passed.")
    if pull.checks == "failed":
        names = tuple(check.name for check in pull.failed)
        return Fact("checks", "warning", f"**Checks failed:** {_names(Names(names, len(names)))}".rstrip())
    if pull.checks == "pending":
        return Fact("checks", "pending", "Checks have not finished.")
    return Fact("checks", "plain", "No checks have reported.")


def _documents_since(item: Item, gate: Gate) -> Iterator[Fact]:
    repo = item.workspace.checkouts[0].repo
    for branch in gate.branches[:1]:
        for earlier, who in _by_commit([(one.branches[0].head, one) for one in gate.answers if one.branches]):
            yield _since(repo.name, repo.web, earlier, branch.head, who, None)


def _by_commit(answers: Sequence[tuple[str, LastAnswer]]) -> Iterator[tuple[str, str]]:
    for earlier in dict.fromkeys(commit for commit, _ in answers if commit):
        yield earlier, ", ".join(person(answer.by) for commit, answer in answers if commit == earlier)


def _since(on: str, web: str, earlier: str, commit: str, who: str, files: Names | None) -> Fact:
    when = f"when {who} last answered"
    if earlier == commit:
        return Fact("since", "plain", f"This is the same commit as {when}.")
    changed = f"changed since `{earlier[:7]}`"
    if web:
        changed = f"[{changed}]({refs.kind_of(on).compare_page.format(web=web, base=earlier, commit=commit)})"
    what = "." if files is None else f": {_names(files)}" if files else ", though the change itself is the same."
    return Fact("since", "plain", f"This has {changed}, {when}{what}")


def _names(names: Names) -> str:
    shown = ", ".join(map(as_code, names.first[:_SHOWN_NAMES]))
    return f"{shown} and {names.count - _SHOWN_NAMES:,} more" if names.count > _SHOWN_NAMES else shown


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
