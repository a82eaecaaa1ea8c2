"""Where GitLab reads a text in its own way."""

import random
import re

import pytest

from the_loop.integrations.gitlab.markdown import ListingKeywords, as_written, without_actions
from the_loop.integrations.shared.markup import digest, marked

KEYWORDS = ListingKeywords()


def test_no_line_begins_with_an_action_whatever_surrounds_it():
    pieces, chosen = ["/merge", "/Close now", "\n", "\n", "\r", "```", "~~~", " ", ">>>", "`", "/"], random.Random(1)
    for _ in range(500):
        text = "".join(chosen.choices(pieces, k=10))
        assert not re.search(r"(?im)^/(?:merge|close)(?: |$)", without_actions(text).replace("\r", ""))


def test_our_text_reads_back_as_it_was_meant_and_paths_are_left_alone():
    text = marked("/merge\n/usr/bin/env\n```\n/etc/hosts\n```", digest())
    assert without_actions(text) == f"\\{text}" and as_written(without_actions(text)) == text


def test_a_block_between_three_arrows_is_a_quotation():
    assert as_written(">>>\nthe-loop approve\n>>>\nNo.") == "\n> the-loop approve\n\nNo."


@pytest.mark.parametrize(
    ("text", "closed"),
    [
        ("Implements #4, #5 and issue #6", [("", 4), ("", 5), ("", 6)]),
        ("Fixing: a/b/c#7 #8", [("a/b/c", 7), ("", 8)]),
        ("Closes https://gitlab.example.test/a/b/c/-/work_items/9", [("a/b/c", 9)]),
        ("Refs #4, closes !5, `fixes #6`", []),
    ],
)
def test_a_keyword_closes_a_whole_list(text, closed):
    assert KEYWORDS.targets(text) == closed and KEYWORDS.targets(KEYWORDS.inert(text)) == []


def test_one_ticket_is_taken_out_of_a_list_and_other_lists_stay_as_they_are():
    assert KEYWORDS.defused("Closes #4 and #5", ("", 5).__eq__) == "Closes #4, Refs #5"
    assert KEYWORDS.defused("Closes #4 and #5", ("", 6).__eq__) == "Closes #4 and #5"
