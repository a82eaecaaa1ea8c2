"""The daemon's own commits, which hold an item's documents and record: one before the agent's work, and one after."""

from typing import NamedTuple

from the_loop.host.workspace.clone import Clone
from the_loop.host.workspace.mirror import HEADS

MOST_RECORDS = 2


class Placement(NamedTuple):
    """A commit that is yet to be given its files."""

    parents: list[str]
    message: str
    identity: dict[str, str]  # git's variables. With the dates fixed, the same files make the same commit.


async def place(clone: Clone, head: str) -> Placement:
    """A record at the tip is amended. Once there are two, so is the agent's own last commit."""
    git, conventions = clone.mirror.git, clone.checkout.conventions
    message = with_trailers(clone, conventions.record_message, conventions.trailers)
    fields = await git("log", "-1", "--format=%P%x00%cI%x00%an%x00%ae%x00%aI%x00%B", head, "--")
    parents, date, name, email, written, its_message = fields.split("\0")
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    subjects = await git.records("log", "-z", "--first-parent", "--format=%s", head, f"^{HEADS}{clone.repo.base}", "--")
    records = [subject == message.partition("\n")[0] for subject in subjects]
    notes = clone.notes.read()
    is_ours = head not in (await clone.mirror.branches()).values() or head in notes.pushed
    if conventions.amends_record and records and is_ours and head not in notes.foreign.values():
        if records[0]:
            return Placement(parents.split(), message, dates)
        if sum(records) >= MOST_RECORDS and " " not in parents and email == git.env["GIT_AUTHOR_EMAIL"]:
            return Placement([parents], its_message, dates | {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_DATE": written})
    return Placement([head], message, dates)


def with_trailers(clone: Clone, message: str, trailers: tuple[str, ...] = ()) -> str:
    """And with the sign-off, where the repository wants one."""
    missing = [line for line in (*trailers, *sign_off(clone)) if line not in message.splitlines()]
    body, _, last = message.rstrip().rpartition("\n\n")
    has_block = body and all(": " in line and " " not in line.partition(": ")[0] for line in last.splitlines())
    return "\n".join([message.rstrip() + ("" if has_block else "\n"), *missing]) if missing else message


def sign_off(clone: Clone) -> tuple[str, ...]:
    who = clone.mirror.git.env
    line = f"Signed-off-by: {who['GIT_COMMITTER_NAME']} <{who['GIT_COMMITTER_EMAIL']}>"
    return (line,) if clone.checkout.conventions.sign_off else ()
