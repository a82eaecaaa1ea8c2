"""How pull requests come to be the item's: its agent opens them, or an authorised person links them."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.effects import OpenPull, Push, ReadPull, SetClosing
from the_loop.core.model.events import CreatePull, PullOpened, PullProposed, Pushed, PushPull, Verb
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.values import Pull
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.merge import delegates, heads, wording
from the_loop.core.rules.merge.wording import LONGEST_BODY, LONGEST_TITLE
from the_loop.core.rules.review import claims
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import for_agents, for_people
from the_loop.core.text.outcomes import OUTCOMES
from the_loop.process.graph import COMPLETE

MOST_PULLS = 20


def on_push_asked(draft: DecisionBuilder, verb: CreatePull | PushPull) -> None:
    item, creating = draft.item, isinstance(verb, CreatePull)
    names = [checkout.repo.name for checkout in item.workspace.checkouts]
    if not draft.graph.pushes or item.node == COMPLETE or (creating and item.is_pull):
        draft.answer(
            verb, for_agents.NO_NEW_PULL if creating and draft.graph.pushes else for_agents.NO_PUSHING, ok=False
        )
    elif item.paused or item.workspace.state != "ready":
        draft.answer(verb, for_agents.ESCALATED.format(cause=item.paused or item.status.reason), ok=False)
    elif verb.repo and not heads.checkout_of(draft, verb.repo):
        draft.answer(verb, for_agents.UNKNOWN_REPO.format(names=", ".join(names)), ok=False)
    elif isinstance(verb, CreatePull) and not _fits(verb, len(item.open_pulls)):
        draft.answer(
            verb, for_agents.PULL_LIMITS.format(title=LONGEST_TITLE, body=LONGEST_BODY, most=MOST_PULLS), ok=False
        )
    else:
        checkouts.await_push(draft, verb.request)
        draft.do(Push(item.site, verb))
        draft.because("pushing")


def _fits(verb: CreatePull, already: int) -> bool:
    return 0 < len(verb.title.strip()) <= LONGEST_TITLE and len(verb.body) <= LONGEST_BODY and already < MOST_PULLS


def on_pushed(draft: DecisionBuilder, pushed: Pushed) -> None:
    item, verb, branch = draft.item, pushed.verb, pushed.branch
    checkouts.end_push(draft, verb.request)
    draft.log("pr.pushed", repo=branch.repo, branch=branch.remote, commit=branch.head)
    heads.note_push(draft, branch)
    checkout, linked = heads.checkout_of(draft, branch.repo), heads.pull_of(draft, branch)
    if isinstance(verb, CreatePull) and checkout:
        if not wording.may_change(draft, verb, linked, f"{branch.repo} {branch.local}"):
            return
        last = linked is None or linked is item.open_pulls[-1]
        as_draft = draft.settings.repository(branch.repo).draft_pull_requests and not (linked and linked.offered)
        title, last_title = verb.title.strip(), linked.own_title if linked else ""
        draft.do(OpenPull(item.ref, verb.request, checkout.repo, branch, title, verb.body, last, as_draft, last_title))
    else:
        draft.answer(verb, for_agents.pushed(branch, linked.pull if linked else None))


def on_opened(draft: DecisionBuilder, opened: PullOpened) -> None:
    item, pull = draft.item, opened.pull
    if linked := item.linked(pull.ref):
        linked.local_branch = opened.local_branch
        linked.pull = replace(linked.pull, title=pull.title, draft=pull.draft, state="open")
    else:
        linked = _adopt(draft, LinkedPull(pull, "created", opened.local_branch, pushed=pull.head))
    linked.own_title = linked.own_title if opened.retitled else pull.title
    linked.held_as_draft = bool(opened.request) and pull.draft
    if not opened.request:
        return claims.arrive(draft)
    delegated = not item.ended and delegates.hand_over(draft, linked)
    draft.answer(Verb(opened.request), for_agents.opened(pull, delegated))


def link(draft: DecisionBuilder, order: UserCommand) -> None:
    repositories, ticket = draft.settings.hosted_repositories(), draft.item.ticket
    typed = "".join(order.argument.split()[:1]).strip("<>`.,")
    ref = refs.qualified(typed, repositories, draft.facts.sites()) or ""
    if not ref and ticket and (number := refs.bare_number(typed.removeprefix("!"))):
        ref = refs.pull(ticket.repo.name, number)
    if not draft.can.hosted or not draft.item.node or refs.repo_of(ref) not in repositories:
        return draft.refuse(order.origin, "bad-argument", for_people.HOW_TO_LINK)
    draft.do(ReadPull(ref, proposed_by=order.said))
    draft.because("linking")


def on_proposed(draft: DecisionBuilder, proposed: PullProposed) -> None:
    """A keyword proves nothing: the pull request, and the words that link it, must both be an authorised person's."""
    item, pull, said = draft.item, proposed.pull, proposed.said
    vouched = people.identify(draft.settings, proposed.actor).role == "authorised"
    own_branch = any(pull.branch.partition("--")[0] == one.branch for one in item.workspace.checkouts) and not pull.fork
    taken = any(owner != item.ref and owner != pull.ref for owner in draft.facts.owners(pull.ref))
    if item.linked(pull.ref) or (own_branch and not said):
        reason = "nothing-new"
    elif not (vouched and people.is_authorised(draft.settings, pull.author, pull.ref)):
        reason = "strangers-pull"
    elif pull.state != "open" and not (said or taken) and draft.kind and draft.graph.merges:
        _record_closed(draft, pull)
        reason = "linked"
    elif pull.state != "open" or taken or not item.node or item.node == COMPLETE or not draft.graph.merges:
        reason = "unlinkable-pull"
    else:
        _adopt(draft, LinkedPull(pull, "link-pr" if said else "keyword"))
        reason = "linked"
    draft.because(reason)
    if said and reason in ("linked", "nothing-new"):
        by = people.identify(draft.settings, proposed.actor).name
        draft.decided(said.origin, reason, by, for_people.LINKED.format(pull=refs.short(pull.ref)))
    elif said:
        draft.refuse(said.origin, reason, OUTCOMES[reason])
    elif reason not in ("linked", "nothing-new"):
        draft.log("pr.not_adopted", pull_request=pull.ref, reason=reason, by=proposed.actor.id)
        unattributed = not (proposed.actor.id or refs.can(pull.ref).edit_history)
        if unattributed and pull.state == "open" and people.is_authorised(draft.settings, pull.author, pull.ref):
            draft.post(for_people.LINK_BY_HAND.format(url=pull.url, service=refs.kind_of(pull.ref).title))


def _record_closed(draft: DecisionBuilder, pull: Pull) -> None:
    """One that was opened and closed unseen, as between two polls, still belongs in the record."""
    draft.item.pulls.insert(0, LinkedPull(pull, "keyword"))
    draft.log("pr.linked", pull_request=pull.ref, url=pull.url, linked_by="keyword")
    draft.log("session.kept_open", closed=pull.ref, reason=f"pr-{pull.state}")


def _adopt(draft: DecisionBuilder, linked: LinkedPull) -> LinkedPull:
    """Pull requests merge in the order that they were linked, so only the newest may close the ticket."""
    item, pull = draft.item, linked.pull
    previous = item.open_pulls[-1:]
    linked.head_since = draft.now
    item.pulls.append(linked)
    draft.log("pr.linked", pull_request=pull.ref, url=pull.url, linked_by=linked.linked_by)
    transitions.mark_commits(draft, {pull.ref: pull.head}, passed=False)
    if draft.can.hosted:
        draft.do(*(SetClosing(one.pull.ref, item.ref, closes=False) for one in previous))
        if linked.linked_by == "link-pr":
            draft.do(SetClosing(pull.ref, item.ref, closes=True))
    if item.gate and draft.node.approves_commits:
        transitions.close_gate(draft, for_people.GATE_REPLACED)
    return linked
