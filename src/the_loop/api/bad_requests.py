"""Says in words why a request does not fit its type."""

import re

from msgspec import ValidationError, inspect

_KINDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a JSON object",
}
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}


def explain(error: Exception, kind: object) -> str:
    if not isinstance(error, ValidationError):
        place = re.search(r"\(byte (\d+)\)", str(error))
        return f"The body is not valid JSON in UTF-8{f', at byte {place[1]}' if place else ''}. Send one JSON object."
    found = re.fullmatch(r"(.*?)(?: - at `(?:key` in `)?\$\.?([^`]*)`)?", str(error), re.DOTALL)
    assert found is not None
    fault, path = found[1][:200], found[2] or ""
    name, wanted = f"`{path}`" if path else "The request", _type_at(inspect.type_info(kind), path)
    if bound := re.match(r"Expected `(\w+)` (of length )?([<>]=?) (-?[\d.]+)", fault):
        limit = f"{_BOUNDS[bound[3]]} {float(bound[4]):,.16g}"
        if not bound[2]:
            return f"{name} must be {limit}."
        unit = "characters" if bound[1] == "str" else "entries"
        return f"{name} must not be empty." if limit == "at least 1" else f"{name} must have {limit} {unit}."
    if fault.startswith("Expected `str` matching"):
        return f"{name} holds characters that it may not, or too few. /api/v1/openapi.json gives its form."
    if expected := re.match(r"Expected `(\w+)", fault):
        return f"{name} must be {_KINDS.get(expected[1], 'of another type')}."
    if field := re.match(r"Object missing required field (`.*)", fault):
        return f"{name} needs {field[1]}."
    if field := re.match(r"Object contains unknown field (`.*)", fault, re.DOTALL):
        return f"{name} cannot have {field[1]}.{_choices('Its fields are', wanted)}"
    if value := re.match(r"Invalid (?:enum )?value (.*)", fault, re.DOTALL):
        return f"{name} cannot be {value[1]}.{_choices('Choose from', wanted)}"
    return f"{name} is out of range." if "out of range" in fault else f"{name} is not valid: {fault}."


def _type_at(wanted: inspect.Type | None, path: str) -> inspect.Type | None:
    for step in filter(None, path.split(".")):
        if isinstance(wanted, inspect.UnionType) and step == "type":
            return inspect.LiteralType(tuple(str(getattr(member, "tag", "")) for member in wanted.types))
        fields = wanted.fields if isinstance(wanted, inspect.StructType) else ()
        wanted = next((field.type for field in fields if field.encode_name == step), None)
    return wanted


def _choices(lead: str, wanted: inspect.Type | None) -> str:
    names = [field.encode_name for field in wanted.fields] if isinstance(wanted, inspect.StructType) else []
    names += [str(value) for value in wanted.values if value] if isinstance(wanted, inspect.LiteralType) else []
    return f" {lead}: {', '.join(names)}." if names else ""
