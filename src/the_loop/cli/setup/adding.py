"""Another repository for a config that exists, with its comments and layout as they were."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec
import yaml
from msgspec.structs import replace

from the_loop.core.model.settings import Repository, Settings
from the_loop.errors import UsageError
from the_loop.process.yaml_file import parse


def with_repository(text: str, entry: Mapping[str, str]) -> str | None:
    """None if it cannot be edited safely."""
    with suppress(UsageError, yaml.YAMLError):
        before, fields = parse(text, Settings, ""), {key: value for key, value in entry.items() if value}
        wanted = replace(before, repositories=(*before.repositories, msgspec.convert(fields, Repository)))
        for edited in _edits(text, fields):
            with suppress(UsageError):
                if parse(edited, Settings, "") == wanted:
                    return edited
    return None


def _edits(text: str, fields: dict[str, str]) -> Iterator[str]:
    top = yaml.compose(text)
    pairs = top.value if isinstance(top, yaml.MappingNode) else []
    listed = next((value for name, value in pairs if name.value == "repositories"), None)
    block = yaml.safe_dump([fields], sort_keys=False, allow_unicode=True, width=1000).splitlines()
    if not isinstance(listed, yaml.SequenceNode):
        yield "\n".join([text.rstrip(), "repositories:", *(f"  {line}" for line in block), ""]).lstrip()
    elif listed.flow_style:
        at = listed.end_mark.index - 1
        yield from (f"{text[:at]}{comma}{json.dumps(fields, ensure_ascii=False)}{text[at:]}" for comma in (", ", ""))
    else:
        head, tail = text[: listed.end_mark.index], text[listed.end_mark.index :]
        lines = "".join(f"\n{' ' * listed.start_mark.column}{line}" for line in block)
        yield f"{head.rstrip()}{lines}{head[len(head.rstrip()) :] or chr(10)}{tail}"
