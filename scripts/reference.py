"""Writes docs/reference.md and docs/config.schema.json from the code."""

import inspect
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

A REF is `owner/repo#N`, `local:N` or the ticket's URL, and `N` or `issue-N` where that is unambiguous. Every command
takes `--config FILE` and `--help`. Exit codes: 0 done, 1 refused or unmet, 2 bad usage or config.
"""
CONFIG = """\
## Config

The config is `--config`, else `$THE_LOOP_CONFIG`, else `~/.the-loop/config.yaml`. Every key is optional, and a
relative path starts at the config's folder. [config.schema.json](config.schema.json) describes it to an editor.

| Key | Type | Default | Meaning |
|---|---|---|---|"""
SCALARS = {types.StrType: "text", types.IntType: "integer", types.FloatType: "number", types.BoolType: "boolean"}


def pages() -> dict[Path, str]:
    lines = [INTRODUCTION]
    root = click.Context(cli, info_name="the-loop")
    for heading, section in COMMANDS.items():
        lines.append(f"## {heading}\n")
        for name in section:
            lines += command(cli.get_command(root, name), name, root)
    lines += [CONFIG, *keys(types.type_info(Settings), "")]
    return {DOCS / "reference.md": "\n".join(lines) + "\n", DOCS / "config.schema.json": json_schema() + "\n"}


def command(found: click.Command, name: str, parent: click.Context) -> Iterator[str]:
    context = click.Context(found, parent, name)
    if isinstance(found, click.Group):
        for child, subcommand in found.commands.items():
            yield from command(subcommand, child, context)
        return
    arguments = [piece for piece in found.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"### `{' '.join([context.command_path, *arguments])}`\n\n{inspect.cleandoc(found.help or '')}\n"
    own = (one for one in found.params if isinstance(one, click.Option) and one.name != "config")
    options = [record for option in own if (record := option.get_help_record(context))]
    if options:
        yield "| Option | Meaning |\n|---|---|"
        yield "".join(row(f"`{option}`", meaning) + "\n" for option, meaning in options)


def keys(struct: types.StructType, prefix: str) -> Iterator[str]:
    for field in struct.fields:
        key, kind = prefix + field.encode_name, field.type
        meaning = (kind.extra_json_schema or {}).get("description", "") if isinstance(kind, types.Metadata) else ""
        if meaning:
            yield row(f"`{key}`", described(kind), default(field), meaning)
        for suffix, inner in sections(kind):
            yield from keys(inner, f"{key}{suffix}.")


def sections(kind: types.Type, suffix: str = "") -> Iterator[tuple[str, types.StructType]]:
    match kind:
        case types.StructType():
            yield suffix, kind
        case types.Metadata():
            yield from sections(kind.type, suffix)
        case types.VarTupleType():
            yield from sections(kind.item_type, "[]")
        case types.DictType():
            yield from sections(kind.value_type, ".ID")
        case types.UnionType():
            for member in kind.types:
                yield from sections(member, suffix)


def described(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return described(kind.type)
        case types.VarTupleType():
            return f"list of {described(kind.item_type)}"
        case types.UnionType():
            return " or ".join(described(member) for member in kind.types if not isinstance(member, types.NoneType))
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values)
        case types.StructType() | types.DictType():
            return "mapping"
    return SCALARS[type(kind)]


def default(field: types.Field) -> str:
    if field.required:
        return "required"
    if field.default in ("", (), None, msgspec.NODEFAULT):
        return ""
    return f"`{json.dumps(msgspec.to_builtins(field.default)).strip(chr(34))}`"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
