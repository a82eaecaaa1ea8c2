"""Lines of a patch, and the differences between them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from the_loop.core.text.diff_lines import lines_of, pieces, spelt

LINE = st.text("ab 1(\t\r\u200b\u202eé", max_size=20)


def marked(patch):
    return [[line.text[start:end] for start, end in line.marks] for line in lines_of(f"@@ -1 +1 @@\n{patch}")[1:]]


def test_lines_are_numbered_on_their_own_sides_whatever_they_look_like():
    lines = lines_of("@@ -4,2 +7,2 @@ def f():\n same\x0c\n--- two\n\\ No newline at end of file\n+@@ -1 +1 @@\n")
    expected = [("hunk", 0, 0), ("same", 4, 7), ("removed", 5, 0), ("note", 0, 0), ("added", 0, 8)]
    assert [(line.kind, line.old, line.new) for line in lines] == expected


def test_a_line_is_compared_with_the_one_that_it_became():
    patch = "-total = add(a, b)\n+# Something else entirely.\n+total = add(a, c) + 1\n"
    assert marked(patch) == [["b"], [], ["c", " + 1"]]


def test_a_carriage_return_shows_only_where_it_tells_something():
    assert marked("-a\n+a\r\n") == [[], ["\r"]]
    assert [line.text for line in lines_of("@@ -1 +1 @@\n-a\r\n+b\r\n")[1:]] == ["a", "b"]


@pytest.mark.parametrize("text", ["Привет, κόσμε", '"\\nсорок"', "naïve\t日本語 🙂", "5 µs, Δt"])
def test_ordinary_text_in_any_script_is_left_alone(text):
    assert spelt(text) == text


@pytest.mark.parametrize("code", [0x1B, 0xA0, 0xAD, 0x301, 0x430, 0x200D, 0x2066, 0x3164, 0xFE0F, 0xFEFF, 0xE0041])
def test_what_cannot_be_seen_or_passes_for_another_letter_is_spelt_out(code):
    assert spelt(f"a{chr(code)}b") == f"a‹U+{code:04X}›b"


@given(LINE, LINE)
def test_two_different_lines_never_look_alike_and_differ_only_where_marked(old, new):
    _, before, after = lines_of(f"@@ -1 +1 @@\n-{old}\n+{new}\n")
    drawn = [list(pieces(line.text, line.marks)) for line in (before, after)]
    whole, unmarked = (
        ["".join(text for text, mark, _ in row if every or not mark) for row in drawn] for every in (1, 0)
    )
    assert (whole[0] == whole[1]) == (old == new) and unmarked[0] == unmarked[1]
    assert "".join(whole).replace("\t", "").isprintable()
