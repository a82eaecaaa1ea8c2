"""The dashboard's own words."""

import ast

import pytest

from tests.scratch import PROJECT
from the_loop.dashboard import markup, sentences, timeline


def logged_events():
    for path in (PROJECT / "src/the_loop").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            match call:
                case ast.Call(func=ast.Attribute(attr="log"), args=[ast.Constant(value=name), *_]):
                    yield name
                case ast.Call(func=ast.Attribute(attr="log"), args=[ast.IfExp(body=one, orelse=other), *_]):
                    yield from (name.value for name in (one, other) if isinstance(name, ast.Constant))


def test_every_event_of_the_log_has_a_sentence():
    events = {*logged_events()} - {"comment.posted", *timeline.ECHOES}
    assert len(events) > 60 and [event for event in events if not sentences.told(event, {})] == []


@pytest.mark.parametrize(
    ("event", "fields", "said"),
    [
        ("claim.passed", {"node": "self-review"}, "The agent finished the phase “Self review”"),
        ("gate.approved", {"by": "operator"}, "The operator approved it"),
        ("gate.approved", {"by": "octocat", "by_merging": True}, "octocat approved it by merging"),
        ("permission.answered", {"by": "hubot", "allowed": False}, "hubot denied the request"),
        ("pr.linked", {"pull_request": "local:1@loop/local-1"}, "Linked the branch `loop/local-1`"),
        ("item.ended", {"outcome": "completed", "reason": "issue-closed"}, "It is complete"),
        ("item.ended", {"outcome": "cancelled", "reason": "issue-closed"}, "It ended: the ticket was closed"),
        ("effect.failed", {"effect": "PostComment", "reason": "No."}, "A step failed (post comment): No."),
    ],
)
def test_an_event_is_told_in_words(event, fields, said):
    assert sentences.told(event, fields)[1] == said


@pytest.mark.parametrize("clause", ["octo/hello#4 has conflicts", "main fails", "the-loop met", "king paused it", ""])
def test_a_name_keeps_its_case_at_the_start_of_a_sentence(clause):
    assert sentences.sentence(clause) == clause and sentences.sentence(f"the {clause}") == f"The {clause}"


def test_code_is_drawn_even_where_a_sentence_was_cut_short():
    assert markup.with_code("Run `a` or `the-lo…") == "Run <code>a</code> or <code>the-lo…</code>"
    assert markup.with_code("`a` <` b") == "<code>a</code> &lt;` b"
