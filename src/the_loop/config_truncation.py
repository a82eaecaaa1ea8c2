"""Whether a config looks like the start of an earlier one, as a save that was cut short leaves it."""

from collections.abc import Container, Iterator
from itertools import takewhile
from typing import NamedTuple

import yaml

from the_loop.core.model.services import HOSTED

# Without these, words would go unheard or a merge unguarded. Any other key may simply fall back to its default.
_SECTIONS = ("repositories", "graphs", "state", "slack", *(kind.name for kind in HOSTED), "fleet")
_ROUTING = ("authorizedUsers", "allowedBots", "gates", "mergeOnApproval")
_ITEM = "- "


class _Value(NamedTuple):
    path: tuple[str, ...]  # A list's item is known by its first value, so that it can move.
    text: str

    @property
    def list_path(self) -> tuple[str, ...]:
        return tuple(takewhile(lambda part: not part.startswith(_ITEM), self.path))

    @property
    def guarded_key(self) -> str:
        first, second = (*self.path, "", "")[:2]
        return first if first in _SECTIONS else f"{first}.{second}" if first == "routing" and second in _ROUTING else ""


def lost_key(before: str, after: str) -> str:
    """A key that matters, and that `after` lacks along with all that followed it. Both texts are valid configs."""
    if after.rstrip().rpartition("\n")[2].strip() == "...":  # YAML's own mark for the end of a document.
        return ""
    old, new = _values(before), _values(after)
    kept = dict(new)
    if new and (before.startswith(after) or not after.endswith("\n")):
        last = new[-1]
        if any(path == last.path and text != last.text and text.startswith(last.text) for path, text in old):
            del kept[last.path]  # It stops in the middle of a value.
    inside = {path[:length] for path in kept for length in range(len(path) + 1)}
    lost = list(takewhile(lambda value: not _is_kept(value.path, kept, inside), reversed(old)))
    if new and after.endswith("\n") and new[-1].path not in dict(old) and new[-1].list_path != new[-1].path:
        lost = [value for value in lost if value.list_path != new[-1].list_path]  # An item took their place.
    return next((value.guarded_key for value in reversed(lost) if value.guarded_key), "")


def is_blank(text: str) -> bool:
    return not _values(text)


def _is_kept(path: tuple[str, ...], kept: Container[tuple[str, ...]], inside: Container[tuple[str, ...]]) -> bool:
    """A value may have gone into brackets, or come out of them."""
    return path in inside or any(path[:length] in kept for length in range(len(path)))


def _values(text: str) -> list[_Value]:
    root = yaml.compose(text.lstrip("\ufeff").replace("\u00a0", " "), yaml.CSafeLoader)
    return list(_walk(root, ())) if root else []


def _walk(node: yaml.Node, path: tuple[str, ...]) -> Iterator[_Value]:
    if isinstance(node, yaml.ScalarNode):
        yield from [] if node.tag.endswith(":null") else [_Value(path, node.value)]
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _walk(value, (*path, str(key.value)))
    else:
        for item in node.value:
            yield from _walk(item, (*path, _ITEM + next(_walk(item, ()), _Value((), "")).text))
    if isinstance(node, yaml.CollectionNode) and node.flow_style:
        yield _Value(path, "")  # Its closing bracket shows that it is whole.
