"""Writes docs/reference.md and docs/config.schema.json from the code."""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
from msgspec import inspect as types

from the_loop.cli.commands.config import json_schema
from the_loop.cli.main import COMMANDS, cli
from the_loop.core.model.settings import Settings

DOCS = Path(__file__).parent.parent / "docs"
INTRODUCTION = """\
# Reference

`make docs` writes this page from the code.

## Words

- **Item:** a ticket that the-loop works on. **Daemon:** the background process that does so.
- **Graph:** a process. Its **nodes** are phases, and a **gate** is one that only a person can pass.
- **Claim:** an agent's word that a phase is done, which the daemon checks.
- **Harness:** an agent CLI. **Place:** room for one running agent. **Parked:** stopped while it only waits.
- **Forge:** a code host, such as GitHub.

## Commands

`the-loop COMMAND --help` explains each one. A REF is a [ticket's name](services.md) or URL, `local:N`, or `N` or
`issue-N` where that is unambiguous. Exit codes: 0 done, 1 refused or unmet, 2 bad usage or config.
"""
CONFIG = """\
## Config

The config is `--config FILE`, else `$THE_LOOP_CONFIG`, else `~/.the-loop/config.yaml`. Every section is optional, and a
relative path starts at the config's folder. These are all the keys, with their defaults. `the-loop config schema` and
[config.schema.json](config.schema.json) give each one's type and meaning.
"""


def pages() -> dict[Path, str]:
    lines = [INTRODUCTION]
    root = click.Context(cli, info_name="the-loop")
    for heading, section in COMMANDS.items():
        usages = [usage for name in section for usage in synopses(cli.get_command(root, name), name, root)]
        lines += [f"### {heading}\n", "```text", *usages, "```\n"]
    lines += [CONFIG, "```yaml", *keys(types.type_info(Settings)), "```"]
    return {DOCS / "reference.md": "\n".join(lines) + "\n", DOCS / "config.schema.json": json_schema() + "\n"}


def synopses(found: click.Command, name: str, parent: click.Context) -> Iterator[str]:
    context = click.Context(found, parent, name)
    if isinstance(found, click.Group):
        for child, subcommand in found.commands.items():
            yield from synopses(subcommand, child, context)
        return
    arguments = [piece for piece in found.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    options = [one for one in found.params if isinstance(one, click.Option) and one.name != "config" and not one.hidden]
    yield " ".join([context.command_path.removeprefix("the-loop "), *arguments, *map(spelled, options)])


def spelled(option: click.Option) -> str:
    text = max(option.opts, key=len)
    if isinstance(option.type, click.Choice):
        text += "=" + "|".join(option.type.choices)
    elif not option.is_flag:
        text += "=" + (option.metavar or ("N" if isinstance(option.type, click.IntRange) else "TEXT"))
    return text if option.required else f"[{text}]"


def keys(struct: types.StructType) -> Iterator[str]:
    """As YAML. A section that has the shape of an earlier one refers to it."""
    first: dict[type, str] = {}
    for field in struct.fields:
        name, found = field.encode_name, section(field.type)
        if not found:
            yield f"{name}: {default(field)}".rstrip()
        elif (earlier := first.setdefault(found[1].cls, name)) != name:
            yield f"{name}:  # As {earlier}."
        else:
            holder, (top, *rest) = found[0], keys(found[1])
            yield f"{name}:"
            if holder is types.VarTupleType:
                yield from [f"  - {top}", *(f"    {line}" for line in rest)]
            elif holder is types.DictType:
                yield from ["  ID:", *(f"    {line}" for line in [top, *rest])]
            else:
                yield from (f"  {line}" for line in [top, *rest])


def section(kind: types.Type, holder: type | None = None) -> tuple[type | None, types.StructType] | None:
    """The keys below a key, and the kind of collection that holds them."""
    match kind:
        case types.StructType():
            return holder, kind
        case types.Metadata():
            return section(kind.type, holder)
        case types.VarTupleType():
            return section(kind.item_type, type(kind))
        case types.DictType():
            return section(kind.value_type, type(kind))
        case types.UnionType():
            return next(filter(None, (section(member, holder) for member in kind.types)), None)
    return None


def default(field: types.Field) -> str:
    value = None if field.default is msgspec.NODEFAULT else field.default
    text = "" if value in ("", None) else json.dumps(msgspec.to_builtins(value))
    note = "Required." if field.required else "|".join(choices(field.type))
    return f"{text}  # {note}".lstrip() if note else text


def choices(kind: types.Type) -> list[str]:
    match kind:
        case types.Metadata():
            return choices(kind.type)
        case types.UnionType():
            return [value for member in kind.types for value in choices(member)]
        case types.LiteralType():
            return list(kind.values)
    return []


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
