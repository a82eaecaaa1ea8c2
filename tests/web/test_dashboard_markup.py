"""Markdown and diffs, as the dashboard draws them."""

from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import scratch
from the_loop.dashboard import figures, markup

TAGS = {
    "p",
    "h3",
    "h4",
    "h5",
    "h6",
    "ul",
    "ol",
    "li",
    "a",
    "em",
    "strong",
    "s",
    "code",
    "pre",
    "blockquote",
    "hr",
    "br",
}
TABLES = {"table", "thead", "tbody", "tr", "th", "td"}
PIECES = [
    *("<script>", "<img src=x onerror=y>", "<!-- ", "-->", '"', "&#106;", "\u202e", "\n", "\r\n", " ", "x"),
    *("![a](", "[a](", "[a]: ", "[a]", ")", "<", ">", "javascript:", "data:", "//other.test", "https://example.test/"),
    *("# ", "- ", "1. ", "[x] ", "```", "`", "**", "\n|a|b|\n|:-:|-:|\n", "|"),
]


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert tag in TAGS | TABLES
        assert attributes.keys() <= {"href", "title", "rel", "target", "class", "start"}
        assert attributes.get("href", "https://").startswith("https://") or attributes["href"] == ""


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_markdown_yields_a_script_an_image_a_style_or_a_strange_link(text):
    drawn = markup.document(text)
    Inspector().feed(drawn)
    assert "\u202e" not in drawn


@pytest.mark.parametrize("hiding", ["<!-- secret -->", "[//]: https://example.test (secret)", "![secret](x.png)"])
def test_nothing_in_a_document_is_hidden_from_its_approver(hiding):
    assert "secret" in markup.document(f"Plan\n\n{hiding}\n")


def test_a_document_saved_on_windows_reads_the_same():
    text = "# Tasks\n\n- [x] one\n- [ ] two\n\n|a|\n|-:|\n|1|\n"
    drawn = markup.document(text)
    assert "<li>☑ one</li>\n<li>☐ two</li>" in drawn and '<td class="right">' in drawn
    assert markup.document("\ufeff" + text.replace("\n", "\r\n")) == drawn


def test_text_that_is_too_long_to_parse_is_shown_whole():
    drawn = markup.comment("<" * markup.LONGEST_COMMENT + "**end**")
    assert drawn.endswith("&lt;**end**</pre>")


def test_a_diff_is_split_by_file_whatever_its_lines_look_like(tmp_path):
    repository = scratch.repository(tmp_path / "r", {"a b/c.txt": "one\n-- two\nthree\n", "old.txt": "same\n"})
    scratch.git(repository, "mv", "old.txt", "renamed.txt")
    scratch.commit(repository, {"a b/c.txt": "one\n++ two\ndiff --git a/x b/x\nthree\n", "blob": "\0"})
    edited, binary, moved = markup.changed_files(scratch.git(repository, "diff", "HEAD~"))
    assert (edited.name, edited.added, edited.removed) == ("a b/c.txt", 2, 1)
    assert edited.lines[2:4] == [("removed", 2, "", "--- two"), ("added", "", 2, "+++ two")]
    assert binary.name == "blob" and "Binary files" in binary.notes[-1]
    assert moved.name == "renamed.txt" and "rename from old.txt" in moved.notes


@given(st.integers(0, 10**12))
def test_a_chart_holds_its_highest_bar(highest):
    assert highest <= figures.axis_top(highest) <= max(10, 2 * highest)
