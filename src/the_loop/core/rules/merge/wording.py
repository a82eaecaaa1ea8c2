"""A pull request's title and description. They go into the commit, so they never change under an approval."""

import hashlib

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import Reword
from the_loop.core.model.events import CreatePull, EditPull, Reworded, Verb
from the_loop.core.model.item import LinkedPull
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import heads, own_pulls
from the_loop.core.text import about_reviews as say
from the_loop.core.text import for_people
from the_loop.core.text.visible import printable

LONGEST_TITLE, LONGEST_BODY = 256, 60_000


def on_edit_asked(draft: DecisionBuilder, verb: EditPull) -> None:
    if not (linked := own_pulls.worked_on(draft, verb, verb.pull)):
        return
    title = None if verb.title is None else " ".join(printable(verb.title).split())
    body, pull = verb.body and printable(verb.body), linked.pull.ref
    if (
        title == ""
        or (title, body) == (None, None)
        or len(title or "") > LONGEST_TITLE
        or len(body or "") > LONGEST_BODY
    ):
        draft.answer(verb, say.EDIT_LIMITS.format(title=LONGEST_TITLE, body=LONGEST_BODY), ok=False)
    elif linked.linked_by != "created":
        draft.answer(verb, say.NOT_OPENED_HERE.format(pull=refs.short(pull)), ok=False)
    elif may_change(draft, verb, linked, f"{heads.repo_name(draft, linked)} {linked.local_branch}"):
        item, branch = draft.item, linked.pull.branch
        last = linked is item.open_pulls[-1]
        draft.do(Reword(pull, verb.request, item.ref, branch, title, body, last, linked.own_title))


def may_change(draft: DecisionBuilder, verb: CreatePull | EditPull, linked: LinkedPull | None, branch: str) -> bool:
    """If not, the agent has its answer. A request that stands is made again, since an answer may be on its way."""
    gate, wordings = draft.item.gate, draft.item.run.wordings
    wording = hashlib.sha256(ascii((verb.title, verb.body)).encode()).hexdigest()[:16]
    if gate and linked and linked.pull.ref in gate.commits:
        name = refs.short(linked.pull.ref)
        if wording == wordings.get(branch):
            draft.answer(verb, say.UNCHANGED.format(pull=name))
            return False
        if own_pulls.is_approved(draft, linked):
            draft.answer(verb, say.EDIT_AFTER_APPROVAL.format(pull=name), ok=False)
            return False
        transitions.close_gate(draft, for_people.GATE_REPLACED)
    wordings[branch] = wording
    return True


def on_reworded(draft: DecisionBuilder, done: Reworded) -> None:
    if linked := draft.item.linked(done.ref):
        linked.pull = replace(linked.pull, title=done.title or linked.pull.title)
        linked.own_title = done.own_title
        if own_pulls.is_approved(draft, linked):  # The forge was slower than the ticket's service.
            transitions.close_gate(draft, for_people.GATE_REPLACED)
    draft.log("pr.edited", pull_request=done.ref)
    notes = [say.TITLE_KEPT] * done.retitled + [say.ASKED_AGAIN] * (not draft.item.ended and draft.kind == "gate")
    draft.answer(Verb(done.request), " ".join([say.EDITED.format(pull=refs.short(done.ref)), *notes]))


def on_refused(draft: DecisionBuilder, request: str, reason: str) -> None:
    draft.item.run.wordings = {}
    draft.answer(Verb(request), reason, ok=False)
