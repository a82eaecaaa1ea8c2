"""What an agent is shown of a failed job's log."""

import re

from the_loop.core.text import ansi
from the_loop.core.text.visible import without_invisible

TAIL_LINES, TAIL_CHARACTERS = 60, 4000

_NOISE = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|[\0-\x08\x0b-\x1f\x7f]", re.M)


def tail(log: str) -> str:
    """Up to the last error, because what follows it in an Actions log is the runner cleaning up."""
    before, error, after = log.rpartition("##[error]")
    text = before + error + after.partition("\n")[0] if error else log
    lines = _NOISE.sub("", ansi.plain(text)).rstrip().split("\n")
    return without_invisible("\n".join(lines[-TAIL_LINES:])[-TAIL_CHARACTERS:])
