"""Phase selection: the checklist, and what an `execute` freezes."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Literal

from msgspec import Struct

from the_loop.process.clause import MAX_ITEMS, Item, items_read, read_clause
from the_loop.process.graph import Graph, Node
from the_loop.process.outline import outline
from the_loop.process.state import Selections

Reason = Literal["unknown-phase", "unskippable-phase", "empty-clause", "unknown-choice"]

GROUP_TITLES = {
    "harness": "Agent",
    "model": "Model",
    "effort": "Effort",
    "surface": "Review documents",
    "sessionPerPr": "Pull requests",
    "repos": "Repositories",
}
_LABELS = {
    "surface=ticket": "on this ticket",
    "surface=pr": "on a draft pull request",
    "sessionPerPr=never": "one agent for all",
    "sessionPerPr=always": "an agent for each",
}
SMALL_WORK = (
    "For small work, `the-loop do` suits better: one phase and one review. To switch, say `the-loop stop` first."
)
_LONGEST_GIVES = 75  # Slack's limit for a checkbox's description.
_DEFAULT = "default"  # Stands for a model or effort that is left to the agent's CLI.
_KEY = re.compile(r"`([^`]+)`")


class Row(Struct, frozen=True):
    """One line of the checklist: a phase, or one option of a choice such as `harness=codex`."""

    key: str
    label: str
    ticked: bool
    number: int = 0  # Phases only.
    locked: bool = False
    group: str = ""  # Empty for phases; otherwise the choice that it belongs to.
    gives: str = ""  # Phases only.


class Options(Struct, frozen=True):
    """What can be chosen. The first of each is the default, and `repos[0]` is the ticket's own."""

    harnesses: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    efforts: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    pulls: bool = True  # False for local tickets.


class Refusal(Struct, frozen=True):
    reason: Reason
    message: str
    read: tuple[str | int, ...] = ()


class _RefusedError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        self.reason: Reason = reason
        self.message = message


def rows(graph: Graph, options: Options) -> tuple[Row, ...]:
    listed = [
        Row(node.id, node.id, not (node.unticked or node.opt_in), number, node.protected, gives=_gives(node))
        for number, node in enumerate(graph.phases(), 1)
    ]
    for group, values in _choices(options).items():
        for index, value in enumerate(values if len(values) > 1 else ()):
            key, first = f"{group}={value}", index == 0
            listed.append(Row(key, _LABELS.get(key, value), first, locked=first and group == "repos", group=group))
    return tuple(listed)


def render(rows: Sequence[Row], tickable: bool = True) -> str:
    """The checklist as a task list. A locked row has no box, so it cannot be unticked."""
    parts = ["**Choose the phases.** Tick what you want, then reply `the-loop execute`."]
    if not tickable:
        parts = ["**Choose the phases.** Reply `the-loop execute` for those that are ticked. The boxes only show that."]
    for group, members in groupby(rows, key=lambda row: row.group):
        title = [f"**{GROUP_TITLES[group]}**", ""] if group else []
        parts.append("\n".join([*title, *map(_line, members)]))
    examples = [str(row.number) for row in rows if row.number and row.ticked and not row.locked][-2:]
    lead = "Or type it" if tickable else "To leave some out"
    hints = [f"{lead}: `the-loop execute without {', '.join(examples)}`."] if examples else []
    hints += ["🔒 always runs."] if any(row.locked for row in rows) else []
    return "\n\n".join(filter(None, [*parts, " ".join(hints), SMALL_WORK]))


def read_ticks(markdown: str, rows: Sequence[Row]) -> dict[str, bool] | None:
    """Each box as it stands, or None if a row is gone or is there twice with different ticks."""
    keys = {row.key for row in rows if not row.locked}
    ticks: dict[str, bool] = {}
    for block in outline(markdown).blocks:
        found = _KEY.search(block.source)
        if block.ticked is not None and found and found[1] in keys:
            ticked = ticks.setdefault(found[1], block.ticked)
            if ticked != block.ticked:
                return None
    return ticks if len(ticks) == len(keys) else None


def as_clause(rows: Sequence[Row], ticks: Mapping[str, bool]) -> str:
    """What to type after `execute` to the same effect."""
    changed = [row for row in rows if ticks.get(row.key, row.ticked) != row.ticked]
    leads = {"without": True, "with": False}
    phases = {lead: [row.key for row in changed if row.ticked == was and not row.group] for lead, was in leads.items()}
    choices = [row.key for row in changed if row.group and not row.ticked]
    return " ".join([*(f"{lead} {', '.join(keys)}" for lead, keys in phases.items() if keys), *choices])


def freeze(graph: Graph, options: Options, ticks: Mapping[str, bool], clause: str) -> Selections | Refusal:
    """`ticks` change the defaults, and `clause`, the text after `execute`, changes both."""
    try:
        return _freeze(graph, options, ticks, clause)
    except _RefusedError as refused:
        return Refusal(refused.reason, f"{refused.message} Nothing was frozen.", items_read(clause))


def describe(graph: Graph, selections: Selections) -> str:
    running = [node.id for node in graph.path(selections.skipped, selections.opted_in) if node in graph.phases()]
    lines = [f"**Runs:** {' → '.join(running) or 'nothing'}"]
    if selections.skipped:
        lines.append(f"**Skipped:** {', '.join(selections.skipped)}")
    chosen = {
        "harness": selections.harness,
        "model": selections.model,
        "effort": selections.effort,
        "surface": selections.surface,
        "sessionPerPr": selections.session_per_pr,
        "repos": ",".join(selections.repos),
    }
    if choices := [f"`{group}={value}`" for group, value in chosen.items() if value]:
        lines.append(f"**With:** {' '.join(choices)}")
    return "\n\n".join(lines)


def _line(row: Row) -> str:
    box = "🔒" if row.locked else "[x]" if row.ticked else "[ ]"
    number = f"**{row.number}.** " if row.number else ""
    return f"- {box} {number}`{row.key}` {_LABELS.get(row.key, row.gives)}".rstrip()


def _gives(node: Node) -> str:
    return " ".join((node.gives or node.title).split())[:_LONGEST_GIVES]


def _choices(options: Options) -> dict[str, list[str]]:
    offered = {
        "harness": options.harnesses,
        "model": options.models,
        "effort": options.efforts,
        "surface": ("ticket", "pr") if options.pulls else (),
        "sessionPerPr": ("never", "always") if options.pulls else (),
        "repos": options.repos,
    }
    return {group: list(dict.fromkeys(value or _DEFAULT for value in values)) for group, values in offered.items()}


def _freeze(graph: Graph, options: Options, ticks: Mapping[str, bool], text: str) -> Selections:
    clause, listed, choices = read_clause(text), rows(graph, options), _choices(options)
    if len(clause.items) > MAX_ITEMS:
        raise _RefusedError("unknown-phase", f"That is more than {MAX_ITEMS} items. Name each phase once.")
    ticked = {row.key: row.locked or ticks.get(row.key, row.ticked) for row in listed}
    typed: dict[str, list[str]] = {}
    added = [graph.node(row.key) for row in listed if not (row.group or row.ticked) and ticked[row.key]]
    for item in clause.items:
        if item.shape == "choice":
            group, value = _typed_choice(item, choices)
            typed.setdefault(group, []).append(value)
        else:
            named = _phases_named(item, graph)
            ticked |= {node.id: item.lead == "with" for node in named}
            added += named if item.lead == "with" else []
    if clause.empty:
        raise _RefusedError("empty-clause", f"Name a phase after `{clause.empty}`. {_offer(graph, clause.empty)}")
    phases = graph.phases()
    on = [node.id for node in phases if ticked[node.id]]
    running = graph.path([node.id for node in phases if node.id not in on], on)
    if orphan := next((node for node in added if node.id in on and node not in running), None):
        needed = " or ".join(f"`{name}`" for name in orphan.depends_on)
        raise _RefusedError("unskippable-phase", f"`{orphan.id}` needs {needed}, which would be skipped.")
    picked = {
        group: typed.get(group) or [value for value in values[1:] if ticked[f"{group}={value}"]]
        for group, values in choices.items()
    }
    repos = tuple(repo for index, repo in enumerate(choices["repos"]) if not index or repo in picked["repos"])
    one = {group: _one(group, picked[group] or choices[group][:1]) for group in choices if group != "repos"}
    return Selections(
        skipped=tuple(node.id for node in phases if node not in running and not node.opt_in),
        opted_in=tuple(node.id for node in running if node.opt_in),
        surface=one["surface"],
        harness=one["harness"],
        model=one["model"],
        effort=one["effort"],
        session_per_pr=one["sessionPerPr"],
        repos=repos if len(repos) > 1 else (),
    )


def _one(group: str, values: list[str]) -> str:
    """Ticking another option is enough: the default need not be unticked."""
    if len(set(values)) > 1:
        raise _RefusedError("unknown-choice", f"More than one `{group}` is chosen. Choose one.")
    return values[0] if values and values[0] != _DEFAULT else ""


def _typed_choice(item: Item, choices: Mapping[str, list[str]]) -> tuple[str, str]:
    key, _, value = item.text.lower().partition("=")
    offered = [group for group, values in choices.items() if values]
    group = next((group for group in offered if group.lower() == re.sub("[-_]", "", key)), "")
    if not group:
        raise _RefusedError(
            "unknown-choice", f"`{key}` cannot be chosen here. Choices: {', '.join(offered) or 'none'}."
        )
    for option in choices[group]:
        if option.lower() == value:
            return group, option
    # A repository may go without its service, where only one has that name.
    fits = [option for option in choices[group] if group == "repos" and option.lower().endswith(f":{value}")]
    if len(fits) == 1:
        return group, fits[0]
    raise _RefusedError("unknown-choice", f"That `{group}` is not offered. Choose from: {', '.join(choices[group])}.")


def _phases_named(item: Item, graph: Graph) -> list[Node]:
    if not item.lead:
        raise _RefusedError(
            "unknown-phase",
            f"Item {item.position} after `execute` is not `without`, `with` or a choice. "
            "Reply `the-loop execute` alone, or `the-loop execute without` and phase names or numbers.",
        )
    only = f"Put only phase names or numbers on the `{item.lead}` line."
    if item.shape != "token":
        raise _RefusedError("unknown-phase", f"Item {item.position} after `{item.lead}` reads as {item.shape}. {only}")
    name, phases = item.text.lower(), graph.phases()
    named = [node for node in phases if name.replace("_", "-") in (node.id.replace("_", "-"), *node.sets)]
    if numbers := re.fullmatch(r"(\d+)(?:-(\d+))?", name):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        named = phases[first - 1 : last] if 1 <= first <= last <= len(phases) else []
    if not named:
        offer = _offer(graph, item.lead)
        raise _RefusedError("unknown-phase", f"`{item.text}` is not a phase on this checklist. {only} {offer}")
    if item.lead == "without" and (protected := next((node for node in named if node.protected), None)):
        number = phases.index(protected) + 1
        raise _RefusedError("unskippable-phase", f"`{protected.id}` ({number}) always runs and cannot be skipped.")
    return named


def _offer(graph: Graph, lead: str) -> str:
    numbered = [(number, node) for number, node in enumerate(graph.phases(), 1) if not node.protected]
    if lead == "with":
        numbered = [(number, node) for number, node in numbered if node.unticked or node.opt_in]
    names = [f"{number} `{node.id}`" for number, node in numbered]
    names += [
        f"`{name}`" for name in dict.fromkeys(name for _, node in numbered for name in node.sets) if lead != "with"
    ]
    return f"You can {'add' if lead == 'with' else 'skip'}: {', '.join(names) or 'nothing'}."
