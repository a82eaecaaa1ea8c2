"""What the host finds out itself: a renamed base, checkouts that have moved, or a remote that keeps failing."""

from msgspec.structs import replace

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model.events import BaseRenamed, CheckoutsMoved, EffectStalled
from the_loop.core.model.values import Repo
from the_loop.core.rules.merge import heads
from the_loop.core.rules.workspace import checkouts
from the_loop.core.text import about_remotes


def on_base_renamed(draft: DecisionBuilder, news: BaseRenamed) -> None:
    item, workspace = draft.item, draft.item.workspace

    def renamed(repo: Repo) -> Repo:
        return replace(repo, base=news.new) if (repo.name, repo.base) == (news.repo, news.old) else repo

    followed = tuple(replace(one, repo=renamed(one.repo)) for one in workspace.checkouts)
    if followed == workspace.checkouts:
        return draft.because("nothing-new")
    workspace.checkouts = followed
    if item.ticket:
        item.ticket = replace(item.ticket, repo=renamed(item.ticket.repo))
    for linked in item.open_pulls if not draft.can.hosted else ():  # A forge says for itself where its own now go.
        if (heads.repo_name(draft, linked), linked.pull.base) == (news.repo, news.old):
            linked.pull = replace(linked.pull, base=news.new)
    draft.log("base.renamed", repo=news.repo, old=news.old, new=news.new)
    if draft.session.live and draft.kind == "work" and not item.ended:
        draft.tell(about_remotes.RENAMED.format(old=news.old, new=news.new))


def on_checkouts_moved(draft: DecisionBuilder, _: CheckoutsMoved) -> None:
    if draft.item.workspace.state == "ready" and not draft.item.ended:
        checkouts.doubt(draft)
        checkouts.ensure(draft)


def on_stalled(draft: DecisionBuilder, stalled: EffectStalled) -> None:
    draft.log("effect.stalled", reason=stalled.reason)
    draft.announce(about_remotes.STALLED.format(minutes=round(stalled.seconds / 60), reason=stalled.reason))
