"""Which of a review's findings go on lines of the diff."""

import random
import re

import pytest

from the_loop.integrations.shared.entries import FileDiff
from the_loop.integrations.shared.review_text import MOST_NOTES, divide

DIFFS = [FileDiff("src/a.py", "@@ -1,3 +1,4 @@\n one\n-two\n+2\n+2.5\n three\n\\ No newline\n@@ -20 +21 @@\n-x\n+y")]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("### `src/a.py:2` Wrong\nWhy.", [(2, 2, None)]),
        ("1. **Must:** ./src/a.py:2-4: wrong\r\n   Why.", [(2, 4, 3)]),
        ("- src/a.py#L1-L2 wrong\n- wrong at `src/a.py:21:7`", [(1, 2, None), (21, 21, None)]),
        ("- src/a.py:3-21 spans two hunks", [(3, 3, None)]),
        ("- src/a.py:3-9 is half shown\n  ```suggestion\n  x\n  ```", []),
        ("- src/a.py:10 is not shown\n- other/src/a.py:2 is another\n- src/a.py:4-2 is backwards", []),
        ("```\n- src/a.py:2 is code\n```\n> - src/a.py:2 is quoted\n\nsrc/a.py:2 is prose", []),
        ("## Must change\n### src/a.py:1 One\n- src/a.py:2 belongs to it\n## Might", [(1, 1, 1)]),
    ],
)
def test_a_heading_or_a_list_item_that_names_shown_lines_goes_on_them(text, places):
    assert [(note.first_line, note.line, note.old_line) for note in divide(text, DIFFS)[1]] == places


def test_the_review_keeps_each_findings_first_line_and_a_note_stands_alone():
    body, (note,) = divide(
        "Fix it.\n\n- `src/a.py:2` Wrong\n  ```suggestion\n    two\n  ```\n\nI ran the tests.", DIFFS
    )
    assert body == "Fix it.\n\n- `src/a.py:2` Wrong\n\nI ran the tests."
    assert note.text == "`src/a.py:2` Wrong\n```suggestion\n  two\n```"


def test_findings_past_the_limit_stay_in_the_review():
    body, notes = divide("- src/a.py:2 wrong\n  why\n" * (MOST_NOTES + 2), DIFFS)
    assert (len(notes), body.count("why")) == (MOST_NOTES, 2)


def test_no_word_is_ever_lost():
    chance = random.Random(17)
    leads = ["", "- ", "  - ", "1. ", "## ", "### ", "> ", "    ", "```\n", "\n", "===\n"]
    for _ in range(300):
        rows = (f"{chance.choice(leads)}src/a.py:{chance.randint(0, 6)} word{n}" for n in range(12))
        body, notes = divide("\n".join(rows), DIFFS)
        assert len({*re.findall(r"word\d+", " ".join([body, *(note.text for note in notes)]))}) == 12
