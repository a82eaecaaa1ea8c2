"""Finds and prints an item's check report, from its spec folder, the store or the archive."""

from pathlib import Path

from msgspec.structs import replace

from the_loop.cli.context import Context
from the_loop.core.model import refs
from the_loop.errors import NotFound, UsageError
from the_loop.process import files
from the_loop.process.report import Archived, NodeReport, Report, check
from the_loop.process.state import STATE_FILE

_MARKS = {"pass": "✓", "block": "✗", "wait": "…", "skip": "-", "pending": "·"}


def repository_root() -> Path:
    here = Path.cwd()
    roots = (folder for folder in (here, *here.parents) if any((folder / x).exists() for x in (files.SPECS, ".git")))
    return next(roots, here)


def find(context: Context, text: str, recompute: bool) -> Report:
    """An id with a folder here is judged from that alone, with no config. Only a full ref reads the archive."""
    root = repository_root()
    text = text.strip() or context.work_item or _only_item(root)
    if (
        len(text) < 250
        and Path(text).is_dir()
        and Path(text).resolve() == files.folder_of(root, Path(text).resolve().name)
    ):
        text = Path(text).resolve().name
    ref = context.qualified(text)
    item_id = refs.item_id(ref) if ref else _folder_name(root, text)
    folder = files.folder_of(root, item_id)
    present = len(item_id) < 250 and folder.is_dir()
    here = present and _is_folder_of(folder, ref)
    exported = here and (folder / STATE_FILE).exists()
    by_id = ref is None or text.lower() == item_id
    own = item_id == _own_id(context)
    if (own and exported) or (not own and here and by_id):
        return check(root, item_id, recompute)

    known = _known(context, text, bool(ref), recompute) if ref or own or refs.bare_number(text) else None
    if known and known.archived and not (here and recompute):
        return replace(known, state_path=str(folder / STATE_FILE))
    if known and not known.archived and not exported:
        return known
    if present and not here:
        raise NotFound(f"There is no work item {text}, and {folder} belongs to another repository's ticket.")
    return check(root, item_id, recompute)


def _known(context: Context, text: str, archive: bool, recompute: bool) -> Report | None:
    """The item as the daemon has it."""
    try:
        card = context.client.item(text).card if context.remote else context.views.card(text)
    except NotFound:
        return None
    except UsageError:
        if archive or context.remote or context.reader.refs_numbered(refs.bare_number(text) or 0, only_open=True):
            raise
        return None
    if card.ended_at is not None and not archive:
        return None
    if context.remote or (card.worker and card.ended_at is None):
        return context.client.check(card.ref, recompute)
    item = context.views.stored(card.ref)
    folders = [Path(path, item.site.spec_dir) for path in item.workspace.paths[:1]]
    return context.views.report(
        item, lambda graph: files.read_documents(folders[0], graph) if folders else {}, recompute
    )


def _own_id(context: Context) -> str:
    own = refs.qualified(context.work_item)
    return refs.item_id(own) if own else ""


def _folder_name(root: Path, text: str) -> str:
    number = refs.bare_number(text)
    if number is None:
        return text
    names = [f"issue-{number}"] if text.lower().startswith("issue") else [f"issue-{number}", f"local-{number}"]
    present = [name for name in names if files.folder_of(root, name).is_dir()]
    if len(present) > 1:
        raise UsageError(f"{text} could be {' or '.join(present)}. Name the one you mean.")
    return (present or names)[0]


def _is_folder_of(folder: Path, ref: str | None) -> bool:
    """Numbers repeat across repositories. An export that cannot be read is no reason to hide the archive."""
    try:
        state = files.read_state(folder)
    except UsageError:
        return True
    return not (ref and state and state.ref) or state.ref.lower() == ref.lower()


def _only_item(root: Path) -> str:
    found = files.item_ids(root)
    if len(found) != 1:
        count = f"are {len(found)} work items" if found else "is no work item"
        raise UsageError(f"There {count} in {root / files.SPECS}. Name one, or use `the-loop check --all`.")
    return found[0]


def in_brief(report: Report) -> str:
    if report.archived:
        return _archived(report.archived)
    faults = [line for node in report.nodes if node.status in ("block", "wait") for line in _node(node)]
    return "\n".join([_headline(report), *faults])


def in_full(report: Report) -> str:
    if report.archived:
        return _archived(report.archived)
    source = [f"State: {report.state_path}"] if report.state_found else []
    return "\n".join([_headline(report), *(line for node in report.nodes for line in _node(node)), *source])


def _headline(report: Report) -> str:
    verdict = "OK" if report.ok else "BLOCKED" if any(node.status == "block" for node in report.nodes) else "WAITING"
    recorded = f" (recorded at {report.pointer})" if report.pointer not in ("", report.current_node) else ""
    parked = f": {report.parked}" if report.parked else ""
    return f"{report.work_item}: {verdict} at {report.current_node}{recorded}{parked}"


def _node(node: NodeReport) -> list[str]:
    return [
        f"  {_MARKS[node.status]} {node.status:<7} {node.node}",
        *(f"      approved by {approval.by} at {approval.at}" for approval in node.approvals),
        *(f"      {problem.message}" for problem in node.problems),
    ]


def _archived(record: Archived) -> str:
    rows = {"ended": f"{record.state} ({record.reason}) at {record.at}", "by": record.actor}
    if terminal := record.terminal:
        chosen = terminal.selections
        rows |= {
            "graph": f"{terminal.loop}, at {terminal.node}",
            "completed": terminal.completed_at,
            "skipped": ", ".join(chosen.skipped),
            "opted in": ", ".join(chosen.opted_in),
            "agent": " ".join(filter(None, (chosen.harness, chosen.model, chosen.effort))),
            "PRs": ", ".join(f"{pull.url or pull.ref} ({pull.state})" for pull in terminal.pull_requests),
            "spec": terminal.spec_dir,
            "evidence": ", ".join(terminal.evidence),
        }
    else:
        rows["detail"] = "unavailable: it ended before it entered a graph"
    lines = (f"  {name:<10} {value}" for name, value in rows.items() if value)
    return "\n".join([f"{record.ref}: ARCHIVED — {record.outcome}", *lines])
