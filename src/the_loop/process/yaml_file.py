"""YAML as people type it, read into msgspec structs.

The wanted type decides what a scalar means, so a login such as `007` or `no` stays the text that was typed.
"""

import math
import re
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

import msgspec
import yaml
from msgspec import inspect as types

from the_loop.errors import UsageError

T = TypeVar("T")

MAX_CHARACTERS = 256_000
MAX_DEPTH = 20
MAX_ALIASES = 200
MAX_VALUES = 50_000  # With every alias expanded.

_TOO_DEEP = f"nested more than {MAX_DEPTH} deep. Flatten it"
_UNQUOTED_HASH = re.compile(r" +#[a-z0-9][\w-]*(?:\n|$)")  # As in `channel: #loop`.
_PLAIN_TAG = re.compile(r"(?:tag:yaml\.org,2002:\w+)?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LISTS = (types.VarTupleType, types.ListType)
_MAPPINGS = (types.StructType, types.DictType)


def parse(text: str, type: type[T], where: str) -> T:
    """`where` names the file in messages."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{where} is longer than {MAX_CHARACTERS:,} characters. Shorten it.")
    text = text.lstrip("\ufeff").replace("\r\n", "\n").encode(errors="replace").decode()
    text = text.replace("\u00a0", " ")  # Text that is pasted from a web page is often indented with these.
    try:
        _check_events(text, where)
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        raise UsageError(_syntax_message(error, text, where)) from None
    except yaml.YAMLError:
        raise UsageError(f"{where} holds a control character. Save it as plain UTF-8 text.") from None
    if root is None or _is_empty(root):
        root = yaml.MappingNode("tag:yaml.org,2002:map", [])
    try:
        return msgspec.convert(_Reader(text, where).value(root, types.type_info(type), ""), type)
    except msgspec.ValidationError as error:
        raise UsageError(f"{where}: {error}") from None


def nearest(word: str, valid: Iterable[str]) -> str:
    """The sentence that follows "there is no such thing"."""
    import difflib

    by_lower = {name.lower(): name for name in valid}
    if close := difflib.get_close_matches(word[:80].lower(), by_lower, n=1):
        return f"Did you mean `{by_lower[close[0]]}`?"
    return f"Choose from: {', '.join(by_lower.values())}."


def _check_events(text: str, where: str) -> None:
    """Done on the event stream, because building the tree recurses, and loses the `!` of `! grep x`."""
    open_anchors: list[str | None] = []
    aliases = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        problem = ""
        if not _PLAIN_TAG.fullmatch(getattr(event, "tag", None) or ""):
            problem = "a value starts with a YAML tag. Quote a value that starts with `!`"
        elif isinstance(event, yaml.CollectionStartEvent):
            open_anchors.append(event.anchor)
            if len(open_anchors) > MAX_DEPTH:
                problem = _TOO_DEEP
        elif isinstance(event, yaml.CollectionEndEvent):
            open_anchors.pop()
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
            if event.anchor in open_anchors:
                problem = "an alias refers to the value that holds it. Write the value out"
            elif aliases > MAX_ALIASES:
                problem = f"more than {MAX_ALIASES} aliases. Write the values out"
        if problem:
            raise UsageError(f"{where}, line {_line(event)}: {problem}.")


def _syntax_message(error: yaml.MarkedYAMLError, text: str, where: str) -> str:
    index = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[index : index + 1])
    indent = line[: len(line) - len(line.lstrip())]
    if "\t" in indent:
        cause = "it is indented with a tab. Use spaces"
    elif line.startswith("```"):
        cause = "this is a Markdown fence. Remove it"
    elif re.search("any token|alias", f"{error.context} {error.problem}"):
        cause = "a value that starts with @, `, % or * needs quotes"
    elif "nesting depth" in (error.problem or ""):
        cause = _TOO_DEEP
    elif "another document" in (error.problem or ""):
        cause = "a second `---` starts another document. Keep one to a file"
    else:
        cause = f"this is not valid YAML ({error.problem}). Check the indentation, and quote values that hold `: `"
    return f"{where}, line {index + 1}: {cause}."


def _line(part: yaml.Event | yaml.Node) -> int:
    return part.start_mark.line + 1 if part.start_mark else 1


def _is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null")


def _shown(text: str) -> str:
    return f"`{repr(text[:60])[1:-1]}`"


class _Reader:
    def __init__(self, text: str, where: str) -> None:
        self.text = text
        self.where = where
        self.values = self.characters = 0

    def fail(self, node: yaml.Node, problem: str) -> NoReturn:
        raise UsageError(f"{self.where}, line {_line(node)}: {problem}")

    def count(self, node: yaml.Node) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            self.fail(node, f"more than {MAX_VALUES:,} values once aliases are expanded. Use fewer.")
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self.characters > MAX_CHARACTERS:
            self.fail(node, f"more than {MAX_CHARACTERS:,} characters once aliases are expanded. Use fewer.")

    def value(self, node: yaml.Node, wanted: types.Type, place: str) -> Any:
        self.count(node)
        name = f"`{place}`" if place else "the file"
        wanted = _member(wanted, node)
        if isinstance(wanted, types.StructType):
            return self.struct(node, wanted, place, name)
        if isinstance(wanted, types.DictType):
            pairs = self.pairs(node, name).items()
            entries = ((key, value) for key, (_, value) in pairs if not _is_empty(value))
            return {key: self.value(value, wanted.value_type, f"{place}.{key}") for key, value in entries}
        if isinstance(wanted, _LISTS):
            if not isinstance(node, yaml.SequenceNode):
                self.fail(node, f"{name} must be a list. Write it as [a, b], or one `- item` a line.")
            items = (item for item in node.value if not _is_empty(item))
            return [self.value(item, wanted.item_type, f"{place}[{index}]") for index, item in enumerate(items)]
        if not isinstance(node, yaml.ScalarNode):
            self.fail(node, f"{name} must be a single value. Quote it if it holds `: ` or starts with a bracket.")
        return self.scalar(node, wanted, name)

    def struct(self, node: yaml.Node, wanted: types.StructType, place: str, name: str) -> dict[str, Any]:
        fields = {field.encode_name: field for field in wanted.fields}
        required = [key for key, field in fields.items() if field.required]
        if isinstance(node, yaml.ScalarNode) and len(required) == 1:
            return {required[0]: self.value(node, fields[required[0]].type, place)}
        result = {}
        for key, (key_node, value) in self.pairs(node, name).items():
            if key not in fields:
                self.fail(key_node, f"unknown key {_shown(key)} in {name}. {nearest(key, fields)}")
            if not _is_empty(value):
                result[key] = self.value(value, fields[key].type, f"{place}.{key}".lstrip("."))
            elif isinstance(_member(fields[key].type, value), types.StrType) and self.commented_out(value):
                self.fail(key_node, f"`#` starts a comment, so `{key}` is empty. Put the value in quotes.")
        if missing := [key for key in required if key not in result]:
            self.fail(node, f"{name} needs `{missing[0]}`. Add it.")
        return result

    def commented_out(self, node: yaml.Node) -> bool:
        return bool(node.end_mark and _UNQUOTED_HASH.match(self.text, node.end_mark.index))

    def pairs(self, node: yaml.Node, name: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            self.fail(node, f"{name} must hold `key: value` lines, with a space after each colon.")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self.count(key)
            if not isinstance(key, yaml.ScalarNode):
                self.fail(key, f"a key in {name} is not a plain word. Quote values that start with a bracket.")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.pairs(source, name) | merged
            elif key.value in own:
                first = _line(own[key.value][0])
                self.fail(key, f"{_shown(key.value)} is already set on line {first}. Keep one of the two.")
            else:
                own[key.value] = (key, value)
        return merged | own

    def scalar(self, node: yaml.ScalarNode, wanted: types.Type, name: str) -> Any:
        text: str = node.value
        word = text.strip().lower()
        if isinstance(wanted, types.BoolType):
            if word not in _BOOLEANS:
                self.fail(node, f"{name} must be true or false, not {_shown(text)}.")
            return _BOOLEANS[word]
        if isinstance(wanted, types.LiteralType):
            choices = {str(choice).lower(): choice for choice in wanted.values}
            if word not in choices:
                self.fail(node, f"{name} cannot be {_shown(text)}. {nearest(word, filter(None, choices))}")
            return choices[word]
        if isinstance(wanted, types.IntType | types.FloatType):
            return self.number(node, wanted, name)
        if "\0" in text:
            self.fail(node, f"{name} holds `\\0`. Put a value with backslashes in single quotes.")
        if not node.style and text.startswith(("“", "‘")):
            self.fail(node, f"{name} is in curly quotes. Use straight ones.")
        return text if node.style else text.strip()

    def number(self, node: yaml.ScalarNode, wanted: types.IntType | types.FloatType, name: str) -> float:
        whole = isinstance(wanted, types.IntType)
        try:
            number = float(node.value)
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or (whole and not number.is_integer()):
            self.fail(node, f"{name} must be a {'whole ' if whole else ''}number, not {_shown(node.value)}.")
        if wanted.ge is not None and number < wanted.ge:
            self.fail(node, f"{name} must be at least {wanted.ge}.")
        if wanted.gt is not None and number <= wanted.gt:
            self.fail(node, f"{name} must be more than {wanted.gt}.")
        if wanted.le is not None and number > wanted.le:
            self.fail(node, f"{name} must be at most {wanted.le}.")
        return int(number) if number.is_integer() else number


def _member(wanted: types.Type, node: yaml.Node) -> types.Type:
    """The type itself, or the member of a union that fits the node's shape."""
    if isinstance(wanted, types.Metadata):
        return _member(wanted.type, node)
    if not isinstance(wanted, types.UnionType):
        return wanted
    members = [_member(member, node) for member in wanted.types if not isinstance(member, types.NoneType)]
    shape = (isinstance(node, yaml.MappingNode), isinstance(node, yaml.SequenceNode))
    fitting = (member for member in members if (isinstance(member, _MAPPINGS), isinstance(member, _LISTS)) == shape)
    return next(fitting, members[0])
