"""Reads a repository's spec folders: the only I/O behind `check`."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from the_loop.errors import UsageError
from the_loop.process.artifacts import MAX_CHARACTERS
from the_loop.process.graph import COMPLETE, Graph
from the_loop.process.state import FORMAT_VERSION, STATE_FILE, WorkItemState

SPECS = "docs/specs"
MAX_STATE_CHARACTERS = 4_000_000

DEEPEST_SPECS = 3
_NO_SPECS = (".git", ".venv", "node_modules", "fixtures", "testdata")
_ITEM_ID = re.compile(r"(issue|local|pull|[a-z]+-[A-Z][A-Z0-9_]*)-([0-9]{1,12})")
_STATE = msgspec.json.Decoder(WorkItemState)


def item_ids(root: Path) -> list[str]:
    """The work items that have a spec folder, in order of their numbers."""
    names = {folder.name for folder in (*(root / SPECS).glob("*/"), *_elsewhere(root, "*"))}
    found = filter(None, map(_ITEM_ID.fullmatch, names))
    return [match[0] for match in sorted(found, key=lambda match: (match[1], int(match[2])))]


def folder_of(root: Path, item_id: str) -> Path:
    """Where it would be by default, if it is nowhere."""
    usual = root / SPECS / item_id
    return next(_elsewhere(root, item_id), usual) if _ITEM_ID.fullmatch(item_id) and not usual.is_dir() else usual


def _elsewhere(root: Path, name: str) -> Iterator[Path]:
    """`check` reads no config, so under another `specFolder` an item is known by its record."""
    level = [root] if (root / ".git").exists() else []
    for _ in range(DEEPEST_SPECS):
        inside = (one for folder in level for one in folder.glob("*/") if not one.is_symlink())
        level = [one for one in inside if one.name not in _NO_SPECS]
        yield from (state.parent for folder in level for state in folder.glob(f"{name}/{STATE_FILE}"))


def spec_folder(root: Path, item_id: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,99}", item_id) or not (folder := folder_of(root, item_id)).is_dir():
        raise UsageError(
            f"There is no work item {item_id[:100]!r} in {root / SPECS}. Run this in the repository that holds it, "
            "or name an ended item by its full ref, such as owner/repo#7."
        )
    return folder


def read_state(folder: Path) -> WorkItemState | None:
    path = folder / STATE_FILE
    text = _read(folder, STATE_FILE, MAX_STATE_CHARACTERS)
    if text is None:
        return None
    if len(text) > MAX_STATE_CHARACTERS:
        raise UsageError(f"{path} is longer than {MAX_STATE_CHARACTERS:,} characters. Restore it from git.")
    try:
        state = _STATE.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        fault = str(error)
    else:
        fault = _fault(state)
    if fault:
        raise UsageError(
            f"{path} is corrupt: {fault[:200]!r}. Restore it from git; the daemon rewrites it at each claim."
        )
    if state.version > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer the-loop. Upgrade to read it.")
    return state


def read_documents(folder: Path, graph: Graph) -> dict[str, str]:
    paths = {path for node in graph.nodes for document in node.documents for path in document.paths}
    texts = {path: _read(folder, path, MAX_CHARACTERS) for path in paths}
    return {path: text for path, text in texts.items() if text is not None}


def _read(folder: Path, name: str, limit: int) -> str | None:
    """One character past the limit is read, so that a longer file can be told. Nothing outside the folder is read."""
    path = folder / name
    try:
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            return None
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{str(path)[:300]!r} cannot be read: {error.strerror}.") from None


def _fault(state: WorkItemState) -> str:
    graph = state.graph
    names = [
        name for node in graph.nodes for name in (node.id, *(path for doc in node.documents for path in doc.paths))
    ]
    if not all(name.isprintable() for name in names):
        return "its graph has a name that cannot be printed"
    if not graph.nodes or graph.chain()[-1].id != COMPLETE or graph.node(COMPLETE).kind != "terminal":
        return "its graph never reaches complete"
    return "" if graph.find(state.current_node) else "currentNode is not in its graph"
