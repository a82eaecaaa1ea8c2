"""Where in a diff an inline comment is."""

from the_loop.core.model import refs
from the_loop.core.model.values import Inline
from the_loop.core.text.quoting import fenced, one_line
from the_loop.core.text.visible import printable

FEWEST_ROWS, MOST_ROWS = 12, 200  # Of the hunk, which ends at the last line that was chosen.
_SIDES = {"old": "left side, the old text", "new": "right side, the new text"}


def on_lines(inline: Inline, pull: str) -> str:
    first, last, side = inline.first_line or inline.line, inline.line, _SIDES.get(inline.side, "")
    if first and last and inline.first_side and inline.first_side != inline.side:
        lines, side = f":{last}", f"from line {first} of the {_SIDES[inline.first_side]}, to line {last} of the {side}"
    else:
        lines = f":{first}-{last}" if first != last and last else f":{last}" if last else ""
    notes = "; ".join(filter(None, [side if last else "", "outdated: the lines have changed since" * inline.outdated]))
    # Removed lines stand between the chosen ones, so a range takes more rows than it has lines.
    rows = min(MOST_ROWS, max(FEWEST_ROWS, 2 * ((last or 0) - (first or 0) + 1)))
    hunk = "\n".join(row for row in printable(inline.hunk).splitlines()[-rows:] if not row.startswith("@@"))
    where = f"On {one_line(inline.path, 500)}{lines} of {refs.short(pull)}{notes and f' ({notes})'}:"
    return f"{where}\n{fenced(hunk)}".rstrip()
