"""What agents and people are told of phases that are passed together."""

from collections.abc import Sequence

from the_loop.core.model import refs
from the_loop.core.model.item import Item

# To the agent.
UNKNOWN_TESTS = (
    "{path} names tests that are not in the repository: {names}. Write and commit each, or correct its name. "
    "If its name is made at run time, give the command that runs it, with its output in a code block."
)
NO_CODE = "Nothing has changed outside the spec folder."

# In a request for review.
UNSEEN_BY_CRITIC = "The critic has not seen {lines} that changed after `{node}`."
NO_RESULTS = "`{path}` records no results."


def checkout(item: Item, repo: str) -> str:
    """A local repository is named by the person's own folder, which is not where the agent works."""
    return f"your checkout of {repo}" if refs.can(item.ref).hosted else "your checkout"


def progress(passed: Sequence[str], stopped_at: str, missing: Sequence[str], brief: str) -> str:
    """The answer to a claim that passed something."""
    parts = [f"Passed: {', '.join(passed)}."] if missing or passed[1:] else []
    if missing:
        parts.append(f"`{stopped_at}` is still to do:\n\n" + "\n".join(f"- {line}" for line in missing))
    return "\n\n".join([*parts, brief])


def briefings(item: Item) -> list[str]:
    """The pull request stands in for a briefing whose post has not been answered yet."""
    briefed = [linked for linked in item.open_pulls if linked.briefed]
    links = [
        f"[briefing{f' for {refs.short(one.pull.ref)}' * bool(briefed[1:])}]({url})"
        for one in briefed
        if (url := one.briefing_url or one.pull.url)
    ]
    if links:
        return [f"Start with the agent's {' and '.join(links)}."]
    return ["The agent's briefing is among this ticket's comments."] * bool(briefed)
