"""How pull requests come to be the item's: its agent opens them, or an authorised person links them."""

from msgspec.structs import replace

from the_loop.core import briefs, people, refs, words
from the_loop.core.effects import OpenPull, Push, ReadPull, SetClosing
from the_loop.core.events import CreatePull, PullOpened, PullProposed, Pushed, PushPull, Verb
from the_loop.core.fates import FATES
from the_loop.core.item import LinkedPull
from the_loop.core.rules import claims, delegates, heads, walk
from the_loop.core.rules.order import Order
from the_loop.core.turn import Turn
from the_loop.core.values import Pull
from the_loop.errors import UsageError
from the_loop.process.graph import COMPLETE

MOST_PULLS = 20
LONGEST_TITLE, LONGEST_BODY = 256, 60_000


def on_push_asked(turn: Turn, verb: CreatePull | PushPull) -> None:
    item, creating = turn.item, isinstance(verb, CreatePull)
    names = [checkout.repo.name for checkout in item.checkouts]
    if not turn.graph.pushes or item.node == COMPLETE or (creating and item.is_pull):
        turn.answer(verb, briefs.NO_NEW_PULL if creating and turn.graph.pushes else briefs.NO_PUSHING, ok=False)
    elif item.paused or item.workspace != "ready":
        turn.answer(verb, briefs.ESCALATED.format(cause=item.paused or item.standing.reason), ok=False)
    elif verb.repo and not heads.checkout_of(turn, verb.repo):
        turn.answer(verb, briefs.UNKNOWN_REPO.format(names=", ".join(names)), ok=False)
    elif isinstance(verb, CreatePull) and not _fits(verb, len(item.open_pulls)):
        turn.answer(verb, briefs.PULL_LIMITS.format(title=LONGEST_TITLE, body=LONGEST_BODY, most=MOST_PULLS), ok=False)
    else:
        item.pushes.append(verb.request)
        turn.do(Push(item.site, verb))
        turn.because("pushing")


def _fits(verb: CreatePull, already: int) -> bool:
    return 0 < len(verb.title.strip()) <= LONGEST_TITLE and len(verb.body) <= LONGEST_BODY and already < MOST_PULLS


def on_pushed(turn: Turn, pushed: Pushed) -> None:
    item, verb, branch = turn.item, pushed.verb, pushed.branch
    item.pushes = [request for request in item.pushes if request != verb.request]
    turn.log("pr.pushed", repo=branch.repo, branch=branch.remote, commit=branch.head)
    heads.note_push(turn, branch)
    checkout, linked = heads.checkout_of(turn, branch.repo), heads.pull_of(turn, branch)
    if isinstance(verb, CreatePull) and checkout:
        last = linked is None or linked is item.open_pulls[-1]
        turn.do(OpenPull(item.ref, verb.request, checkout.repo, branch, verb.title.strip(), verb.body, closes=last))
    else:
        turn.answer(verb, briefs.pushed(branch, linked.pull if linked else None))


def on_opened(turn: Turn, opened: PullOpened) -> None:
    item, pull = turn.item, opened.pull
    if linked := item.linked(pull.ref):
        linked.local_branch = opened.local_branch
        linked.pull = replace(linked.pull, title=pull.title, draft=pull.draft, state="open")
    else:
        linked = _adopt(turn, LinkedPull(pull, "created", opened.local_branch, pushed=pull.head))
    if not opened.request:
        return claims.arrive(turn)
    delegated = not item.ended and delegates.hand_over(turn, linked)
    turn.answer(Verb(opened.request), briefs.opened(pull, delegated))


def link(turn: Turn, order: Order) -> None:
    repositories = turn.settings.github_repositories()
    own = refs.repo_of(turn.item.ref)
    typed = "".join(order.argument.split()[:1]).strip("<>`.,")
    try:
        ref = refs.qualified(typed, repositories) or refs.resolve(typed, [own] if own else [])
    except UsageError:
        ref = ""
    if turn.local or not turn.item.node or refs.repo_of(ref) not in repositories:
        return turn.refuse(order.origin, "bad-argument", words.HOW_TO_LINK)
    turn.do(ReadPull(ref, proposed_by=order.said))
    turn.because("linking")


def on_proposed(turn: Turn, proposed: PullProposed) -> None:
    """A keyword proves nothing: the pull request, and the words that link it, must both be an authorised person's."""
    item, pull, said = turn.item, proposed.pull, proposed.said
    vouched = people.identify(turn.settings, proposed.actor).role == "authorised"
    own_branch = any(pull.branch.partition("--")[0] == one.branch for one in item.checkouts) and not pull.fork
    taken = any(owner != item.ref and owner != pull.ref for owner in turn.facts.owners(pull.ref))
    if item.linked(pull.ref) or (own_branch and not said):
        reason = "nothing-new"
    elif not (vouched and people.is_authorised(turn.settings, pull.author)):
        reason = "strangers-pull"
    elif pull.state != "open" and not (said or taken) and turn.kind and turn.graph.merges:
        _record_closed(turn, pull)
        reason = "linked"
    elif pull.state != "open" or taken or not item.node or item.node == COMPLETE or not turn.graph.merges:
        reason = "unlinkable-pull"
    else:
        _adopt(turn, LinkedPull(pull, "link-pr" if said else "keyword"))
        reason = "linked"
    turn.because(reason)
    if said and reason in ("linked", "nothing-new"):
        by = people.identify(turn.settings, proposed.actor).name
        turn.decided(said.origin, reason, by, words.LINKED.format(pull=refs.short(pull.ref)))
    elif said:
        turn.refuse(said.origin, reason, FATES[reason])
    elif reason not in ("linked", "nothing-new"):
        turn.log("pr.not_adopted", pull_request=pull.ref, reason=reason, by=proposed.actor.id)


def _record_closed(turn: Turn, pull: Pull) -> None:
    """One that was opened and closed unseen, as between two polls, still belongs in the record."""
    turn.item.pulls.insert(0, LinkedPull(pull, "keyword"))
    turn.log("pr.linked", pull_request=pull.ref, url=pull.url, linked_by="keyword")
    turn.log("session.kept_open", closed=pull.ref, reason=f"pr-{pull.state}")


def _adopt(turn: Turn, linked: LinkedPull) -> LinkedPull:
    """Pull requests merge in the order that they were linked, so only the newest may close the ticket."""
    item, pull = turn.item, linked.pull
    previous = item.open_pulls[-1:]
    linked.head_since = turn.now
    item.pulls.append(linked)
    turn.log("pr.linked", pull_request=pull.ref, url=pull.url, linked_by=linked.linked_by)
    walk.mark_commits(turn, {pull.ref: pull.head}, passed=False)
    if not turn.local:
        turn.do(*(SetClosing(one.pull.ref, item.ref, closes=False) for one in previous))
        if linked.linked_by == "link-pr":
            turn.do(SetClosing(pull.ref, item.ref, closes=True))
    if item.gate and turn.node.approves_commits:
        walk.close_gate(turn, words.GATE_REPLACED)
    return linked
