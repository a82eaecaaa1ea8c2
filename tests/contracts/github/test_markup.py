"""Markers, splitting and closing keywords."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from the_loop.core.model.services import DEFAULT
from the_loop.core.model.settings import Settings
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.closing import KEYWORDS, TicketLink
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.notes import Forgetful

MARKER = "a" * 20
PIECES = [
    "```",
    "~~~",
    "`",
    "\n",
    "\r\n",
    " ",
    "x",
    "> ",
    "Fixes",
    "close:",
    "#1",
    "#12",
    f"<!-- the-loop:{'b' * 20} -->",
]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def first():
    projects = Context(DEFAULT, Settings, {}, Forgetful()).projects
    return TicketLink(KEYWORDS, projects, projects.named("octo/hello"), "github:octo/hello#1")


@given(texts)
def test_whatever_we_post_has_exactly_our_marker(text):
    body = markup.marked(text, MARKER)
    assert markup.marker_of(body) == markup.marker_of(body.replace("\n", "\r\n") + "\r\n") == MARKER
    assert not markup.is_ours(markup.unmarked(body), edited=True)


@given(st.text("ab\n", max_size=300))
def test_splitting_loses_nothing_but_the_line_breaks_that_it_cuts_at(text):
    parts = markup.split(text, 20)
    assert "".join(parts).replace("\n", "") == text.replace("\n", "") and max(map(len, parts)) <= 20


@given(texts)
def test_a_body_that_must_not_close_the_ticket_does_not(text):
    assert ("", 1) not in KEYWORDS.targets(first().body(text, closes=False))


@pytest.mark.parametrize(
    ("body", "targets"),
    [
        ("Closes #7", [("", 7)]),
        ("FIXED: octo/hello#7, resolves #8 and #9", [("octo/hello", 7), ("", 8)]),
        ("- **Fixes** https://github.com/octo/hello/issues/7\r\n", [("octo/hello", 7)]),
        ("`closes #7` <!-- fixes #7 -->\n\n```\nfixes #7\n```", []),
        ("_Fixes #7_, __closes__ <https://github.com/octo/hello/issues/8>", [("", 7), ("octo/hello", 8)]),
        ("``a ` fixes #7`` and ` fixes\n#8, auto_fix #9", [("", 8)]),
        ("prefixes #7, closes #7a, see #7", []),
    ],
)
def test_closing_keywords_are_read_as_github_reads_them(body, targets):
    assert KEYWORDS.targets(body) == targets


def test_emphasis_and_angle_brackets_do_not_save_a_keyword_from_being_defused():
    text = "_Fixes #1_ and closes <https://github.com/octo/hello/issues/1>"
    assert KEYWORDS.defused(text, lambda target: True) == "_Refs #1_ and Refs <https://github.com/octo/hello/issues/1>"


def test_a_body_that_would_take_long_to_parse_proposes_nothing():
    assert KEYWORDS.targets("Fixes #7\n\n" + ">" * 19 + "a\n" + "b\n" * 30_000) == []
