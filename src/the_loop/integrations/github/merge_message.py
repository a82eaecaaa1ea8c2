"""The title and body of the commit that a merge makes, as the repository's settings ask for them."""

from msgspec.structs import replace

from the_loop.core.model.effects import Merge
from the_loop.core.text.visible import visible
from the_loop.integrations.github import wire
from the_loop.integrations.shared import commit_message
from the_loop.integrations.shared.closing import KEYWORDS, TicketLink
from the_loop.integrations.shared.commit_message import Commit, Parts

LONGEST_MESSAGE = 60_000


def fields(
    effect: Merge, method: str, settings: wire.Repo, pull: wire.Pull, listed: list[wire.Commit], link: TicketLink
) -> dict[str, str]:
    # Title and description can change after the approval, so unlike the commits they close nothing from here.
    title = KEYWORDS.inert(link.title(effect.title))
    described = commit_message.parts(link.unmentioned(KEYWORDS.inert(visible((pull.body or "")[:LONGEST_MESSAGE]))))
    heading = f"{title} (#{pull.number})"
    if method == "squash":
        commits = [_commit(one, link.unmentioned(one.commit.message)) for one in listed if len(one.parents) < 2]
        if settings.squash_merge_commit_title == "COMMIT_OR_PR_TITLE" and len(commits) == 1 and commits[0].subject:
            title = link.title(commits[0].subject)
            heading = f"{title} (#{pull.number})"
        source = settings.squash_merge_commit_message
        prose = "" if source == "BLANK" else commit_message.listed(commits, title)
        message = commit_message.squashed(
            described if source == "PR_BODY" else Parts(prose, described.breaking), commits
        )
    else:
        if settings.merge_commit_title == "MERGE_MESSAGE":
            heading = f"Merge pull request #{pull.number} from {_source(pull)}"
        source = settings.merge_commit_message
        message = described if source == "PR_BODY" else Parts(title if source == "PR_TITLE" else "", described.breaking)
    message = commit_message.within(message, LONGEST_MESSAGE)
    message = replace(message, prose=link.defused(message.prose))  # Joining can make a keyword.
    return {"commit_title": heading, "commit_message": commit_message.written(message, link.body("", effect.closes))}


def _commit(entry: wire.Commit, message: str) -> Commit:
    author = entry.commit.author or wire.Author()
    return Commit(message, KEYWORDS.inert(author.name or ""), KEYWORDS.inert(author.email or ""))


def _source(pull: wire.Pull) -> str:
    head = pull.head or wire.End()
    return f"{head.repo.full_name.partition('/')[0]}/{head.ref}" if head.repo else head.ref
