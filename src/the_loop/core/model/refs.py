"""References to tickets and pull requests: `github:owner/repo#N` and `local:N`."""

import re
from collections.abc import Collection, Iterable

from the_loop.errors import UsageError

_REPO = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}/[A-Za-z0-9._-]{1,100}"
_NUMBER = r"(?P<number>[1-9][0-9]{0,11})"
_QUALIFIED = re.compile(rf"(?:github:)?(?P<repo>{_REPO})#{_NUMBER}", re.IGNORECASE | re.ASCII)
_URL = re.compile(rf"(?:https?://)?[^/\s]+/(?P<repo>{_REPO})/(?:issues|pull)/{_NUMBER}(?:[/?#]\S*)?", re.I | re.ASCII)
_LOCAL = re.compile(rf"local[:-]{_NUMBER}", re.IGNORECASE | re.ASCII)
_BARE = re.compile(rf"(?:#|issue-)?{_NUMBER}", re.IGNORECASE | re.ASCII)


def github(repo: str, number: int) -> str:
    return f"github:{repo}#{number}"


def local(number: int) -> str:
    return f"local:{number}"


def local_pull(ticket: str, branch: str) -> str:
    return f"{ticket}@{branch}"


def is_local(ref: str) -> bool:
    return ref.startswith("local:")


def repo_of(ref: str) -> str:
    """`owner/repo`, or nothing for a ref that is not on GitHub."""
    return ref.removeprefix("github:").partition("#")[0] if ref.startswith("github:") else ""


def number_of(ref: str) -> int:
    return int(ref.partition("@")[0].replace("#", ":").rpartition(":")[2])


def item_id(ref: str) -> str:
    """The name of the item's folder under docs/specs."""
    return f"{'local' if is_local(ref) else 'issue'}-{number_of(ref)}"


def spec_dir(ref: str) -> str:
    return f"docs/specs/{item_id(ref)}"


def short(ref: str) -> str:
    """The form that GitHub links and that people type."""
    return ref.removeprefix("github:")


def remote_branch(item_branch: str, local_branch: str) -> str:
    """Where a branch of the checkout is pushed: always under the item's own name, so no other can be moved."""
    if local_branch == item_branch or local_branch.startswith(f"{item_branch}--"):
        return local_branch
    return f"{item_branch}--{re.sub(r'[^A-Za-z0-9_-]+', '-', local_branch)}"


def qualified(text: str, repositories: Iterable[str] = ()) -> str | None:
    """The ref, if the text names its repository. A configured repository keeps its configured spelling."""
    text = _trimmed(text)
    if found := _LOCAL.fullmatch(text):
        return local(int(found["number"]))
    if found := _QUALIFIED.fullmatch(text) or _URL.fullmatch(text):
        repo = next((name for name in repositories if name.lower() == found["repo"].lower()), found["repo"])
        return github(repo, int(found["number"]))
    return None


def bare_number(text: str) -> int | None:
    """N, for `#N`, `issue-N` or `N`."""
    found = _BARE.fullmatch(_trimmed(text))
    return int(found["number"]) if found else None


def resolve(text: str, repositories: Collection[str], known: Iterable[str] = ()) -> str:
    """Read a ref as people type it. A bare number must fit one `known` item, or else one repository."""
    if ref := qualified(text, repositories):
        return ref
    number = bare_number(text)
    if number is None:
        raise UsageError(f"{text[:80]!r} is not a work item. Use owner/repo#N, #N, local:N or the ticket's URL.")
    may_be_local = not _trimmed(text).lower().startswith("issue-")
    candidates = [ref for ref in known if number_of(ref) == number and (may_be_local or not is_local(ref))]
    candidates = candidates or [github(repo, number) for repo in repositories]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise UsageError(f"No work item is numbered {number}. `the-loop status` lists the open ones.")
    raise UsageError(f"{text.strip()} could be {' or '.join(map(short, candidates[:5]))}. Name the one you mean.")


def _trimmed(text: str) -> str:
    """Without what comes along when a ref is copied from a sentence or a chat."""
    return text.strip().lstrip("<(`'\"").rstrip(">)`'\".,;")
