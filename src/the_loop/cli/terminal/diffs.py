"""An item's diff in the terminal. Every file is named, and no two different lines look the same."""

from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from the_loop.cli.terminal.screen import Screen
from the_loop.core.model.diff import FileDiff, Section
from the_loop.core.text import about_diffs
from the_loop.core.text.diff_lines import Line, lines_of, pieces, spelt

_LONG_LINE, _QUOTED = 100, 60
_LOOKS = {
    "added": ("+", "green"),
    "removed": ("-", "red"),
    "same": (" ", ""),
    "hunk": ("", "cyan"),
    "note": ("\\", "dim"),
}


def show(
    screen: Screen, ref: str, sections: Sequence[Section], named_only: Callable[[FileDiff], bool], lead: str = ""
) -> None:
    for section in sections:
        screen.say()
        screen.styled([Text(spelt(section.title), "bold")], lead)
        if section.problem:
            screen.say(section.problem, "red", lead)
            continue
        screen.say(f"{about_diffs.totals(section.files)}. {section.caption}", "dim", lead)
        left_out = [file for file in section.files if section.seen or named_only(file) or file.omitted]
        numbers = {file.number for file in left_out}
        for file in (file for file in section.files if file.number not in numbers):
            screen.say()
            screen.styled([*_heading(file), *_lines(file, bool(section.since))], lead)
        if left_out:
            screen.say()
            screen.styled([row for file in left_out for row in _heading(file)], lead)
            command = f"the-loop diff {ref}" + " PATH" * (not section.seen)
            pictures = f", and `the-loop ui {ref}` shows pictures" * any(file.pictures for file in left_out)
            screen.say(
                f"Not printed here. `{command}` prints {'them' if section.seen else 'one'}{pictures}.", "dim", lead
            )


def _heading(file: FileDiff) -> Iterator[Text]:
    labels = [*about_diffs.labels(file), *[file.omitted.replace("-", " ")] * file.omitted.endswith("large")]
    counts = [f"+{file.added:,} −{file.removed:,}"] * bool(file.added or file.removed)
    yield Text.assemble((spelt(file.path), "bold"), (spelt(f"  {', '.join(labels + counts)}").rstrip(), "dim"))
    yield from (Text(f"  {note}", "yellow") for note in file.notes)


def _lines(file: FileDiff, since: bool) -> Iterator[Text]:
    yield from (Text(spelt(row), "dim") for row in about_diffs.sides(file))
    for line in lines_of(about_diffs.with_conflicts_named(file.patch) if since else file.patch):
        sign, colour = _LOOKS[line.kind]
        row = Text(sign, colour)
        for piece, marked, style in pieces(line.text, line.marks):
            row.append(piece, "black on yellow" if style else "reverse" if marked else "")
        yield row
        if line.kind == "added" and (other := line.counterpart) and _hard_to_spot(other, line):
            yield Text(f"~ {_marked(other)} → {_marked(line)}", "dim")


def _hard_to_spot(before: Line, after: Line) -> bool:
    """Without colour, that is: a word in a long line, or spaces that become others."""
    old, new = before.text.removesuffix("\r"), after.text.removesuffix("\r")
    tabs = old.split() == new.split() and old.count("\t") != new.count("\t")
    return old != new and (len(new) > _LONG_LINE or old.rstrip() == new.rstrip() or tabs)


def _marked(line: Line) -> str:
    words = [spelt(line.text[start:end]).replace("\t", "‹tab›") for start, end in line.marks]
    quoted = [f'"{word[:_QUOTED]}{"…" * (len(word) > _QUOTED)}"' for word in words[:5]]
    return " ".join(quoted + ["…"] * (len(words) > 5)) or "nothing"
