"""An agent may have each failed check run again, once for each commit. People are told, since a flake is news too."""

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import refs
from the_loop.core.model.effects import ReadPull, RequestRerun
from the_loop.core.model.events import RerunChecks, RerunRequested, Verb
from the_loop.core.model.item import LinkedPull, Reruns
from the_loop.core.model.values import FailedCheck
from the_loop.core.rules.merge import own_pulls
from the_loop.core.text import about_reviews as say

LONGEST_LAG = 30  # For this long after a rerun began, a read may still show the failure that it replaces.


def on_asked(draft: DecisionBuilder, verb: RerunChecks) -> None:
    if not (linked := own_pulls.worked_on(draft, verb, verb.pull)):
        return
    pull = linked.pull
    if not pull.failed:
        draft.answer(verb, say.NOTHING_FAILED.format(pull=refs.short(pull.ref), commit=pull.head[:7]), ok=False)
    elif not unspent(linked):
        draft.answer(verb, say.RERUN_SPENT.format(commit=pull.head[:7]), ok=False)
    elif _others_run(linked):  # Forges rerun nothing of a workflow that has not ended.
        _begun(linked).wanted = True
        draft.answer(verb, say.RERUN_LATER)
    else:
        _request(draft, linked, verb.request)


def on_seen(draft: DecisionBuilder, linked: LinkedPull) -> None:
    if (reruns := _current(linked)) and reruns.wanted and not _others_run(linked) and unspent(linked):
        _request(draft, linked, "")


def unspent(linked: LinkedPull) -> tuple[FailedCheck, ...]:
    spent = {check.name for check in reruns.checks} if (reruns := _current(linked)) else set()
    return tuple(check for check in linked.pull.failed if check.name not in spent)


def is_old_failure(draft: DecisionBuilder, linked: LinkedPull) -> bool:
    reruns = _current(linked)
    return bool(reruns and "rerun" in draft.item.deadlines and {*linked.pull.failed} <= {*reruns.checks})


def on_requested(draft: DecisionBuilder, done: RerunRequested) -> None:
    linked, words = draft.item.linked(done.ref), []
    if linked and (reruns := linked.reruns):
        reruns.checks = [check for check in reruns.checks if check.name not in done.refused]
    if linked and done.started and not draft.item.ended:
        names = say.checks(done.started)
        draft.log("pr.checks_rerun", pull_request=done.ref, commit=done.commit, checks=list(done.started))
        draft.announce(say.RERAN.format(names=names, commit=done.commit[:7]), place=done.ref)
        if linked.reported == f"failed {done.commit}":  # So that the next failure is passed on, and counts once.
            linked.reported, linked.failed_commits = "", max(0, linked.failed_commits - 1)
        draft.set_deadline("rerun", LONGEST_LAG)
        draft.do(ReadPull(done.ref))
        words.append(say.RERUNNING.format(names=names))
    words += [
        say.NOT_RERUN.format(reason=f"{say.checks([name])}: {why.rstrip('.')}.") for name, why in done.refused.items()
    ][:5]
    if done.request:
        draft.answer(Verb(done.request), "\n".join(words), ok=bool(done.started))
    elif done.refused and not draft.item.ended:
        draft.tell("\n".join(words))


def on_refused(draft: DecisionBuilder, effect: RequestRerun, reason: str) -> None:
    refused = {check.name: reason for check in effect.checks}
    on_requested(draft, RerunRequested(effect.request, effect.ref, effect.commit, (), refused))


def read_again(draft: DecisionBuilder) -> None:
    draft.do(*(ReadPull(linked.pull.ref) for linked in draft.item.open_pulls if _current(linked)))


def _request(draft: DecisionBuilder, linked: LinkedPull, request: str) -> None:
    checks, reruns = unspent(linked), _begun(linked)
    reruns.checks, reruns.wanted = [*reruns.checks, *checks], False
    draft.do(RequestRerun(linked.pull.ref, request, linked.pull.head, checks))


def _others_run(linked: LinkedPull) -> bool:
    return any(check.state == "running" for check in linked.pull.unfinished)


def _current(linked: LinkedPull) -> Reruns | None:
    return linked.reruns if linked.reruns and linked.reruns.commit == linked.pull.head else None


def _begun(linked: LinkedPull) -> Reruns:
    linked.reruns = _current(linked) or Reruns(linked.pull.head)
    return linked.reruns
