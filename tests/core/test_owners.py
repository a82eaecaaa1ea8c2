"""Each part of an item is written by its owner alone. The check follows local names, and reads no types."""

import ast

import pytest

from tests.scratch import PROJECT

CORE = PROJECT / "src/the_loop/core"
OWNERS = {
    "life": ["rules/lifecycle/states.py"],
    "pause": ["rules/lifecycle/states.py"],
    "workspace": ["rules/workspace/"],
    "agent": ["rules/agent/", "builder.py:tell", "builder.py:__init__"],
    "merge": ["rules/merge/"],
}
# The item's properties and the builder's attributes that lead into a part, and the types of what is in one.
INTO = {part: part for part in OWNERS} | {"closing": "life", "starting": "life", "session": "agent"}
TYPES = {"Item": "item", "Closing": "life", "Starting": "life", "Over": "life", "Pause": "pause", "MergeWork": "merge"}
TYPES |= {"AgentSession": "agent", "Prompt": "agent", "Workspace": "workspace", "WorkerAssignment": "workspace"}
MUTATORS = {"append", "extend", "insert", "remove", "pop", "clear", "sort", "update", "setdefault", "add", "discard"}


def part_of(node, names):
    """The part that an expression lies in, `item` for the item itself, or None."""
    match node:
        case ast.Name(id=name):
            return names.get(name)
        case ast.Attribute(value=owner, attr=name):
            outer = part_of(owner, names)
            if outer == "item" or (outer is None and name == "session"):
                return INTO.get(name)
            return outer or ("item" if name == "item" else None)
        case ast.Call(func=ast.Attribute(value=inner, attr="get" | "values" | "items")):
            return part_of(inner, names)
        case ast.Subscript(value=inner) | ast.NamedExpr(value=inner) | ast.IfExp(body=inner):
            return part_of(inner, names)
        case ast.BoolOp(values=values):
            return part_of(values[-1], names)


def bind(target, value, names):
    if isinstance(target, ast.Tuple):
        values = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
        for pair in zip(target.elts, values, strict=False):
            bind(*pair, names)
    elif isinstance(target, ast.Name) and (part := part_of(value, names)):
        names[target.id] = part


def writes(function):
    """The parts that a function changes."""
    names, nodes = {"item": "item"}, list(ast.walk(function))
    for node in nodes * 2:  # Twice, since the walk is not in the order of the lines.
        match node:
            case ast.arg(arg=name, annotation=kind) if kind and ast.unparse(kind).split()[0] in TYPES:
                names[name] = TYPES[ast.unparse(kind).split()[0]]
            case ast.Assign(targets=[target, *_], value=value) | ast.NamedExpr(target=target, value=value):
                bind(target, value, names)
            case ast.For(target=target, iter=value):
                bind(target, value, names)
    changed = [one for one in nodes if isinstance(one, ast.Attribute | ast.Subscript) and type(one.ctx) is not ast.Load]
    changed += [one.value for one in nodes if isinstance(one, ast.Attribute) and one.attr in MUTATORS]
    return {part_of(one, names) for one in changed} & OWNERS.keys()


def test_each_part_is_written_only_by_its_owner():
    found = {
        (part, f"{path.relative_to(CORE)}:{function.name}")
        for path in (*CORE.glob("*.py"), *CORE.glob("rules/**/*.py"), *CORE.glob("text/*.py"))
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        for part in writes(function)
    }
    assert {part for part, _ in found} == OWNERS.keys()
    assert not [(part, place) for part, place in found if not place.startswith(tuple(OWNERS[part]))]


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        ("draft.item.pause = None", {"pause"}),
        ("item, work = draft.item, draft.item.merge; work.request = None", {"merge"}),
        ("draft.session.read += 1", {"agent"}),
        ("if closing := item.closing: closing.asking.remove(ref)", {"life"}),
        ("for prompt in item.agent.prompts.values(): prompt.request = ''", {"agent"}),
        ("del item.workspace.assignment.fenced[name]", {"workspace"}),
        ("item.run.spending.agent = item.agent.launch", set()),
    ],
)
def test_the_check_sees_a_write_however_it_is_spelled(code, parts):
    assert writes(ast.parse(code)) == parts
