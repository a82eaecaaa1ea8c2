"""The commit that a local base branch moves to, for each merge method. Its tree is always what a merge would give."""

from dataclasses import replace
from typing import NamedTuple

from the_loop.core.model.effects import Merge
from the_loop.gitcli import Git
from the_loop.gitconfig import UserConfig
from the_loop.integrations.shared import commit_message


class _Commit(NamedTuple):
    sha: str
    parents: str
    name: str
    email: str
    date: str
    message: str

    def author(self) -> dict[str, str]:
        return {"GIT_AUTHOR_NAME": self.name, "GIT_AUTHOR_EMAIL": self.email, "GIT_AUTHOR_DATE": self.date}


async def result(git: Git, user: UserConfig, effect: Merge, base: str, tree: str) -> str:
    git, head = git.signing(user), effect.branch.head
    if effect.method in (None, "merge"):
        return await git.commit(tree, [base, head], f"Merge {effect.branch.remote}: {effect.title}")
    commits = await _commits(git, base, head)
    own = [commit for commit in commits if " " not in commit.parents]
    if effect.method == "rebase":
        if own == commits and await git.contains(head, base):
            return head
        if (rebased := await _replay(git, base, own)) and await git("rev-parse", f"{rebased}^{{tree}}") == tree:
            return rebased
    # Also for a rebase that would lose what a merge commit resolved.
    squashing = git.using(GIT_AUTHOR_DATE=commits[-1].date)
    return await squashing.commit(tree, [base], _squash_message(effect.title, own, git.env["GIT_AUTHOR_EMAIL"]))


async def went_through(git: Git, base: str, head: str) -> bool:
    """Whether `head` was squashed or rebased onto the base, even if its lines have changed there since."""
    dates = {commit.date for commit in await _commits(git, base, head)}
    for commit in reversed(await _commits(git, head, base)):
        if commit.date in dates and await git.has_merged(commit.sha, head):
            return True
    return await git.has_merged(base, head)


async def _commits(git: Git, beyond: str, tip: str) -> list[_Commit]:
    """Oldest first."""
    options = ("-z", "--reverse", "--topo-order", "--no-show-signature", "--encoding=UTF-8")
    fields = await git.records(
        "log", *options, "--format=%H%x00%P%x00%an%x00%ae%x00%aI%x00%B", f"{beyond}..{tip}", "--"
    )
    size = len(_Commit._fields)
    return [_Commit(*fields[start : start + size]) for start in range(0, len(fields), size)]


async def _replay(git: Git, onto: str, commits: list[_Commit]) -> str | None:
    """A rebase that touches no file. None if a commit does not apply."""
    for commit in commits:
        # As a sibling of the commit, the tree so far takes only that commit's own changes.
        sibling = await replace(git, signs="never").commit(f"{onto}^{{tree}}", commit.parents.split(), "Rebasing")
        tree, conflicts = await git.merged_tree(sibling, commit.sha)
        if conflicts:
            return None
        onto = await git.using(**commit.author()).commit(tree, [onto], commit.message.rstrip("\n"))
    return onto


def _squash_message(title: str, commits: list[_Commit], author: str) -> str:
    """The squashed commit's own author needs no further credit."""
    said = [commit_message.Commit(one.message, one.name, "" if one.email == author else one.email) for one in commits]
    parts = commit_message.squashed(commit_message.Parts(commit_message.listed(said, title)), said)
    return f"{title}\n\n{commit_message.written(parts, '')}".rstrip()
