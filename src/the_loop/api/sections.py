"""The parts of an item's diff. At a gate they are all that an approval would cover, and nothing else."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from the_loop.api.commands import OPERATOR
from the_loop.core.model import refs
from the_loop.core.model.diff import Diff, DiffQuery, Section
from the_loop.core.model.item import Item, LinkedPull
from the_loop.core.model.proof import LastAnswer
from the_loop.core.model.values import Repo


class Planned(NamedTuple):
    section: Section
    query: DiffQuery


def whole(item: Item) -> list[Planned]:
    gate, parts = item.gate, list[Planned]()
    for linked in item.pulls if item.workspace.checkouts else ():
        if not (gate and gate.commits) or linked.pull.ref in gate.commits:
            parts.append(_of_pull(item, linked, parts))
    for branch in gate.branches if gate and not gate.commits else ():
        if all(part.query.head != branch.head for part in parts):
            query = DiffQuery(repo_named(item, branch.repo), "commit", branch.head, f"refs/heads/{branch.remote}")
            parts.append(Planned(Section(f"Branch {branch.remote}", branch.repo, "commit", branch.remote), query))
    return parts if gate and (gate.commits or gate.branches) else [*parts, *_of_checkouts(item, parts)]


def since_review(item: Item) -> Iterator[Planned]:
    """What is new to the operator. Before their first answer, what is new to whoever answered last."""
    answers = [one for one in item.review.answers if item.gate and one.node == item.gate.node]
    if not answers or item.approved:
        return
    last = next((one for one in answers if one.by == OPERATOR.id), answers[-1])
    parts = whole(item)
    whose = "your" if last.by == OPERATOR.id else f"{last.by}’s"
    for section, query in parts:
        if (earlier := _reviewed(last, section)) not in ("", query.head):
            linked = item.linked(section.pull)
            base = linked.shown_bases.get(earlier, "") if linked else ""
            title = f"Since {whose} last review" + f" of {_name(section)}" * (len(parts) > 1)
            seen = bool(base) and last.by == OPERATOR.id and last.kind != "words"
            yield Planned(
                replace(section, title=title, since=earlier, seen=seen), replace(query, since=earlier, since_base=base)
            )


def repo_named(item: Item, name: str) -> Repo:
    """It has no address if the item has no checkout of it."""
    known = [*(one.repo for one in item.workspace.checkouts), *(one.repo for one in item.pulls if one.repo)]
    return next((repo for repo in known if repo.name.lower() == name.lower()), Repo(name, "", ""))


def caption(item: Item, part: Planned, diff: Diff) -> str:
    section, query = part
    new, base = f"`{diff.new[:7]}`", f"`{query.repo.base}`"
    if query.source == "uncommitted":
        return "These files were saved as they stood. No commit or pull request holds them."
    if query.since and diff.conflicts:
        return f"From `{query.since[:7]}` to {new}: how the conflicts with {base} were resolved, and any other edits."
    if query.since:
        return f"From `{query.since[:7]}` to {new}{f', without what came from {base}' * diff.base_moved}."
    if diff.on_top_of:
        below = next((_name(one.section) for one in whole(item) if one.query.head == diff.on_top_of), "another")
        return f"At {new}, on top of {below}."
    return f"At {new}, {'merged into' if section.state == 'merged' else 'against'} {base}."


def _of_pull(item: Item, linked: LinkedPull, earlier: list[Planned]) -> Planned:
    pull, hosted = linked.pull, refs.can(item.ref).hosted
    repo = repo_named(item, refs.repo_of(pull.ref) or item.workspace.checkouts[0].repo.name)
    repo = replace(repo, base=pull.base or repo.base)
    head = item.gate.commits.get(pull.ref, pull.head) if item.gate else pull.head
    base = linked.shown_bases.get(head) or next(reversed(linked.shown_bases.values()), "")
    source = refs.pull_source(pull.ref) if hosted else ""
    title = f"{refs.short(pull.ref)}: {pull.title}" if hosted else f"Branch {pull.branch}"
    section = Section(title, repo.name, "commit", pull.branch, pull.ref, pull.url, pull.state)
    return Planned(section, DiffQuery(repo, "commit", head, source, base, _heads(earlier, repo)))


def _of_checkouts(item: Item, pulls: list[Planned]) -> Iterator[Planned]:
    for repo in (checkout.repo for checkout in item.workspace.checkouts):
        where = f" in {repo.name}" * (len(item.workspace.checkouts) > 1)
        title = "Committed, not pushed" if pulls else "Committed" if item.ended else "Committed so far"
        yield Planned(Section(title + where, repo.name, "checkout"), DiffQuery(repo, after=_heads(pulls, repo)))
        if item.workspace.state != "ready":
            yield Planned(Section(f"Not committed{where}", repo.name, "uncommitted"), DiffQuery(repo, "uncommitted"))


def _heads(parts: list[Planned], repo: Repo) -> tuple[str, ...]:
    """Of those that go into the same branch. What a closed one holds merges only with whatever is built on it."""
    return tuple(query.head for section, query in parts if query.repo == repo and section.state != "closed")


def _reviewed(answer: LastAnswer, section: Section) -> str:
    if section.pull in answer.commits:
        return answer.commits[section.pull]
    return next((one.head for one in answer.branches if (one.repo, one.remote) == (section.repo, section.branch)), "")


def _name(section: Section) -> str:
    return refs.short(section.pull) if section.url else section.branch
