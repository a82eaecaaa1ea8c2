"""Markdown to Jira's documents and back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.trackers.jira import typed
from the_loop.core.text.visible import visible
from the_loop.integrations.jira.from_adf import markdown
from the_loop.integrations.jira.to_adf import document

INLINE = {"text", "hardBreak", "mention"}
NESTED = {"paragraph", "bulletList", "orderedList", "codeBlock"}
# What the format allows within each node, of those that are written.
WITHIN = {
    "doc": NESTED | {"heading", "blockquote", "rule", "table", "taskList"},
    **dict.fromkeys(["paragraph", "heading", "taskItem"], INLINE),
    **dict.fromkeys(["listItem", "blockquote", "tableCell", "tableHeader"], NESTED),
    **dict.fromkeys(["bulletList", "orderedList"], frozenset({"listItem"})),
    "codeBlock": {"text"},
    "taskList": {"taskItem"},
    "table": {"tableRow"},
    "tableRow": {"tableCell", "tableHeader"},
}
PIECES = ["- ", "1. ", "> ", "# ", "- [ ] ", "\n", "\n\n", "  ", "```", "`", "**", "~~", "a", "---", "<b>", "![](u)"]
PIECES += ["[a](https://a.test)", "| a | |\n|-|-|\n| | b |\n", "<!-- a -->", "@id:1"]


def check(node):
    assert node.get("text") != ""
    children = node.get("content", [])
    assert children or node["type"] in {*INLINE, "rule", "paragraph", "heading", "codeBlock", "taskItem"}
    for child in children:
        assert child["type"] in WITHIN[node["type"]]
        check(child)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_becomes_a_document_that_jira_takes(text):
    check(document(text, ["id:1"]))


def nodes(kinds, children):
    content = st.lists(children, min_size=1, max_size=3)
    return st.fixed_dictionaries({"type": st.sampled_from(kinds), "content": content})


MARKS = st.lists(st.sampled_from(["em", "strong", "code", "link", "unknown"]).map(lambda kind: {"type": kind}))
WORD = st.fixed_dictionaries({"type": st.just("text"), "text": st.just("word"), "marks": MARKS})


def around(blocks):
    lists = nodes(["bulletList", "orderedList"], nodes(["listItem"], blocks))
    tables = nodes(["table"], nodes(["tableRow"], nodes(["tableCell"], blocks)))
    return lists | tables | nodes(["blockquote", "panel", "expand", "unknown"], blocks)


@settings(max_examples=40)
@given(nodes(["doc"], st.recursive(nodes(["paragraph", "heading", "codeBlock"], WORD), around, max_leaves=4)))
def test_no_word_of_any_document_is_lost(written):
    assert markdown(written).count("word") == str(written).count("word")


@pytest.mark.parametrize(
    "text",
    [
        "## Plan\n\n**Bold**, *slanted*, ~~struck~~, `code` and [a link](https://a.test/b).\nNext: https://a.test/c",
        "- one\n  1. two\n  2. three\n- four\n\n> Quoted\n\n---",
        "- [x] design\n- [ ] `self-review`",
        "````py\n```\nx < y\n````",
        "| A | B |\n| --- | --- |\n|  | a \\| b |",
    ],
)
def test_formatting_survives_both_ways(text):
    assert markdown(document(text)) == text
    assert document(text)["content"][0]["type"] != "paragraph"


def test_emphasis_that_nests_without_end_is_posted_as_it_is():
    text = "*" * 900 + "a" + "*" * 900
    assert markdown(document(text)) == f"```\n{text}\n```"


def test_an_authorised_account_is_mentioned():
    (paragraph,) = document("Approved by @5B10:ac8d, not `5b10:ac8d`.", ["5b10:ac8d"])["content"]
    assert [node["attrs"] for node in paragraph["content"] if node["type"] == "mention"] == [{"id": "5b10:ac8d"}]


def test_what_only_jira_has_is_read_and_so_is_what_it_adds_later():
    inline = [
        {"type": "mention", "attrs": {"id": "1", "text": "@Ada"}},
        {"type": "emoji", "attrs": {"shortName": ":+1:", "text": "👍"}},
        {"type": "inlineCard", "attrs": {"url": "https://a.test/browse/PROJ-2"}},
    ]
    content = [{"type": "novelty", "content": [{"type": "paragraph", "content": [one]}]} for one in inline]
    assert markdown({"type": "doc", "content": content}) == "@Ada\n\n👍\n\nhttps://a.test/browse/PROJ-2"


@pytest.mark.parametrize("text", ["a <b hidden>c</b> d", "`a` List<int>", "<!-- a -->", "a \\<b> c", "<?php a ?>"])
def test_nothing_that_jira_shows_is_taken_for_hidden(text):
    def letters(text):
        return [character for character in text if character not in "`\\"]

    assert letters(visible(markdown(typed(text)))) == letters(text)
