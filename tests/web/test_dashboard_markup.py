"""Markdown and diffs, as the dashboard draws them."""

from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    *(
        "![a](",
        "[a](",
        "[a]: ",
        "[a]",
        ")",
        "<",
        ">",
        "javascript:",
        "data:",
        "//other.test",
        "a.md",
        "#",
        "https://example.test/",
    ),
    *("# ", "- ", "1. ", "[x] ", "```", "`", "**", "\n|a|b|\n|:-:|-:|\n", "|"),
]


class Inspector(HTMLParser):
    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert tag in TAGS | TABLES
        assert attributes.keys() <= {"href", "title", "rel", "target", "class", "start", "id"}
        assert attributes.get("href", "https://").startswith(("https://", "#document-"))
        assert attributes.get("id", "document-").startswith("document-")


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_markdown_yields_a_script_an_image_a_style_or_a_strange_link(text):
    drawn = markup.document(text, "a.md", "specs", ["a.md"]) + markup.comment(text)
    Inspector().feed(drawn)
    assert "\u202e" not in drawn


@pytest.mark.parametrize(
    "hiding",
    [
        *("<!-- secret -->", "[//]: https://example.test (secret)", "[a]: /x\n[a]: /secret", "> [a]: <#> 'secret'"),
        *("![secret](x.png)", "![](x.png 'secret')", "![a](secret.png)", "[](secret)", "[a](b 'secret')"),
        *('<img src="https://a.test/" title="secret">', '<img alt="secret" alt="a" src="https://a.test/">'),
    ],
)
def test_nothing_in_a_document_is_hidden_from_its_approver(hiding):
    assert "secret" in markup.document(f"Plan\n\n{hiding}\n")


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        ("[x](../Design.MD#The%20End)", '<a href="#document-design.md--the-end">x</a>'),
        ("[x](/specs/1/design.md)", '<a href="#document-design.md">x</a>'),
        ("[x](#top)", '<a href="#document-sub/notes.md--top">x</a>'),
        ("[x](../../../src/a.py)", "x (<code>../../../src/a.py</code>)"),
        ("# A `b`!\n# A b", '<h3 id="document-sub/notes.md--a-b-1">'),
        ("See https://a.test/x_(y).", 'target="_blank">https://a.test/x_(y)</a>.'),
        ("[![ci](https://a.test/b.svg)](https://b.test)", 'target="_blank">Picture: ci</a>'),
    ],
)
def test_a_link_leads_to_its_target_or_names_it(text, drawn):
    assert drawn in markup.document(text, "sub/notes.md", "specs/1", ["design.md", "sub/notes.md"])


def test_a_document_saved_on_windows_reads_the_same():
    text = "# Tasks\n\n- [x] one\n- [ ] two\n\n|a|\n|-:|\n|1|\n"
    drawn = markup.document(text)
    assert "<li>☑ one</li>\n<li>☐ two</li>" in drawn and '<td class="right">' in drawn
    assert markup.document("\ufeff" + text.replace("\n", "\r\n")) == drawn


def test_text_that_is_too_long_to_parse_is_shown_whole():
    drawn = markup.comment("<" * markup.LONGEST_COMMENT + "**end**")
    assert drawn.endswith("&lt;**end**</pre>")


@given(st.integers(0, 10**12))
def test_a_chart_holds_its_highest_bar(highest):
    assert highest <= figures.axis_top(highest) <= max(10, 2 * highest)
