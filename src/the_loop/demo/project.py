"""A small library with real faults, the tickets that report them, and what the scripted agent writes."""

from typing import NamedTuple


class Ticket(NamedTuple):
    title: str
    function: str
    parameters: str
    bodies: tuple[str, ...]  # The faulty one, then each of the agent's attempts. Only the last passes.
    usual: str  # Arguments that work already, which is all that the project tests.
    examples: tuple[tuple[str, str], ...]  # A call's arguments, and its right result. The first shows the fault.
    summary: str
    question: str = ""

    @property
    def file(self) -> str:
        return f"{self.function}.py"

    @property
    def test_command(self) -> str:
        return f"python3 -m unittest test_{self.function}"

    @property
    def criteria(self) -> list[str]:
        return [f"`{self.function}({arguments})` returns `{result}`" for arguments, result in self.examples]

    @property
    def body(self) -> str:
        return "It should hold, and be tested, that:\n\n" + "\n".join(f"- {c}" for c in self.criteria)

    def source(self, attempt: int) -> str:
        body = self.bodies[attempt]
        imports = "import re\n\n\n" if "re." in body else ""
        return f"{imports}def {self.function}({self.parameters}):\n    " + body.replace("\n", "\n    ") + "\n"

    def tests(self, with_examples: bool) -> str:
        cases = [f"    def test_text(self):\n        self.assertIsInstance({self.function}({self.usual}), str)\n"]
        cases += [
            f"    def test_{number}(self):\n        self.assertEqual({self.function}({arguments}), {result})\n"
            for number, (arguments, result) in enumerate(self.examples if with_examples else (), 1)
        ]
        imports = f"import unittest\n\nfrom {self.function} import {self.function}\n"
        return f"{imports}\n\nclass Test(unittest.TestCase):\n" + "\n".join(cases)


TICKETS = (
    Ticket(
        "Keep punctuation out of slugs",
        "slugify",
        "title",
        (
            'return title.lower().replace(" ", "-")',
            'return re.sub(r"\\W+", "-", title.lower())',
            'words = re.findall(r"\\w+", title.lower())\nreturn "-".join(words)',
        ),
        '"Hello"',
        (('"Rock & Roll"', '"rock-roll"'), ('"Hello, World!"', '"hello-world"')),
        "`slugify` now joins the title's words, so no punctuation reaches a slug.",
    ),
    Ticket(
        "Say “1 file”, not “1 files”",
        "plural",
        "count, noun",
        ('return f"{count} {noun}s"', 'return f"{count} {noun}" + ("" if count == 1 else "s")'),
        '2, "file"',
        (('1, "file"', '"1 file"'), ('0, "file"', '"0 files"')),
        "`plural` leaves the noun alone when there is exactly one.",
    ),
    Ticket(
        "Truncated text runs past its limit",
        "truncate",
        "text, limit",
        ('return text[:limit] + "..."', 'return text if len(text) <= limit else text[: limit - 3] + "..."'),
        '"words", 4',
        (('"a long sentence", 9', '"a long..."'), ('"short", 9', '"short"')),
        "`truncate` counts the dots against the limit, and leaves short text alone.",
        "Should `truncate` cut in the middle of a word? I recommend yes: it keeps the most text.",
    ),
    Ticket(
        "Initials crash on a double space",
        "initials",
        "name",
        ('return "".join(part[0] for part in name.split(" "))', 'return "".join(part[0] for part in name.split())'),
        '"Mona"',
        (('"Mona  Lisa"', '"ML"'), ('""', '""')),
        "`initials` splits on any run of spaces, so no part is empty.",
    ),
    Ticket(
        "11th, 12th and 13th get the wrong suffix",
        "ordinal",
        "number",
        (
            'return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")',
            "last = 0 if 11 <= number % 100 <= 13 else number % 10\n"
            'return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(last, "th")',
        ),
        "1",
        (("11", '"11th"'), ("21", '"21st"')),
        "`ordinal` treats 11 to 13 as the exceptions that they are.",
    ),
)


def files(tickets: tuple[Ticket, ...]) -> dict[str, str]:
    written = {"README.md": "# textkit\n\nSmall helpers for text.\n", ".gitignore": "__pycache__/\n"}
    for ticket in tickets:
        written |= {ticket.file: ticket.source(0), f"test_{ticket.file}": ticket.tests(with_examples=False)}
    return written


def documents(ticket: Ticket) -> dict[str, tuple[str, str]]:
    """The path and text of the document that each phase of the full process asks for."""
    name, numbered = f"`{ticket.function}`", list(enumerate(ticket.criteria, 1))
    criteria = "\n".join(f"- AC{number}: {criterion}." for number, criterion in numbered)
    proofs = "| Criterion | Test |\n|---|---|\n" + "\n".join(f"| AC{n} | test_{n} |" for n, _ in numbered)
    scripted = "Written by the demo's script, which reviews nothing."
    return {
        "brainstorming": (
            "brainstorm.md",
            f"## Problem\n{ticket.title}.\n\n## Options\n- Fix {name}.\n- Fix each caller.\n\n## Open questions\nNone.",
        ),
        "requirements-definition": (
            "requirements.md",
            f"## Requirements\n{ticket.title}.\n\n{criteria}\n\n## Security considerations\nNone: {name} does no I/O.",
        ),
        "design": (
            "design.md",
            f"## Architecture\nOnly {name} in `{ticket.file}` changes, and it keeps its signature.\n\n"
            "## Security design\nNo trust boundary moves.\n\n## Testing strategy\nUnit tests, with nothing faked.",
        ),
        "design-critic-review": ("evidence/design-critic-review.md", scripted),
        "test-planning": ("testing-plan.md", f"## Checks\n{proofs}"),
        "tasks-breakdown": ("tasks.md", f"- [ ] Fix {name} (AC1, AC2)"),
        "self-review": ("evidence/self-review.md", scripted),
        "critic-review": ("evidence/critic-review.md", scripted),
        "security-review": ("evidence/security-review.md", scripted),
        "evidence": ("evidence/acceptance.md", proofs),
        "capability-docs": ("evidence/capability-docs.md", "The README describes no single function."),
    }
