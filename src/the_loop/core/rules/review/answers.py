"""What each person last answered on, so that the next request can show them only what is new."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.item import Gate
from the_loop.core.model.proof import AnswerKind, LastAnswer
from the_loop.core.rules.merge import holds

REMEMBERED = 20


def note(draft: DecisionBuilder, gate: Gate, said: CommentReceived, by: str, kind: AnswerKind) -> None:
    """Plain words may be "I will look tomorrow", so they never take the place of a real answer."""
    history = draft.item.review
    last = next((one for one in history.answers if (one.by, one.node) == (by, gate.node)), None)
    if last and kind == "words" and last.kind != "words" and not said.commit:
        return
    seen = {ref: gate.commits[ref] for ref in holds.covered(gate, said)}
    if gate.commits and not seen:
        return
    commits = (last.commits if last else {}) | seen
    branches = []
    for branch in gate.branches:
        ref = next((ref for ref, commit in gate.commits.items() if commit == branch.head), "")
        branches += [replace(branch, head=commits.get(ref, branch.head))] if not ref or ref in commits else []
    answer = LastAnswer(by, gate.node, draft.now, kind, tuple(branches), commits)
    history.answers = [*(one for one in history.answers if one is not last), answer][-REMEMBERED:]
