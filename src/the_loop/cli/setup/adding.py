"""Another repository for a config that exists, with its comments and layout as they were."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import yaml

from the_loop.core.model.settings import Settings
from the_loop.errors import UsageError
from the_loop.process.yaml_file import parse


def with_repository(text: str, entry: Mapping[str, str]) -> str | None:
    """None, as for the others here, if it cannot be edited safely."""
    return _with(text, ["repositories"], [{key: value for key, value in entry.items() if value}])


def with_person(text: str, accounts: Mapping[str, str]) -> str | None:
    return _with(text, ["routing", "authorizedUsers"], [dict(accounts)])


def with_setting(text: str, section: str, key: str, value: str) -> str | None:
    return _with(text, [section, key], value)


def _with(text: str, keys: Sequence[str], value: Any) -> str | None:
    """A list is added to the one that is there. An edit is taken only if it changes nothing else."""
    with suppress(yaml.YAMLError, TypeError, AttributeError):
        wanted = inner = yaml.safe_load(text) or {}
        for key in keys[:-1]:
            inner = inner.setdefault(key, {})
        inner[keys[-1]] = inner.get(keys[-1], []) + value if isinstance(value, list) else value
        for edited in _edits(text, yaml.compose(text), keys, value):
            with suppress(UsageError, yaml.YAMLError):
                if yaml.safe_load(edited) == wanted and parse(edited, Settings, ""):
                    return edited
    return None


def _edits(text: str, node: yaml.Node | None, keys: Sequence[str], value: Any) -> Iterator[str]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    if found := next((inner for name, inner in pairs if keys and name.value == keys[0]), None):
        yield from _edits(text, found, keys[1:], value)
        return
    for key in reversed(keys):
        value = {key: value}
    block = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1000).splitlines()
    if node is None:
        yield "\n".join([text.rstrip(), *block, ""]).lstrip()
    elif isinstance(node, yaml.CollectionNode) and node.flow_style:
        at, more = node.end_mark.index - 1, json.dumps(value, ensure_ascii=False)[1:-1]
        yield from (f"{text[:at]}{comma}{more}{text[at:]}" for comma in (", ", ""))
    else:
        head, tail = text[: node.end_mark.index], text[node.end_mark.index :]
        lines = "".join(f"\n{' ' * node.start_mark.column}{line}" for line in block)
        yield f"{head.rstrip()}{lines}{head[len(head.rstrip()) :] or chr(10)}{tail}"
