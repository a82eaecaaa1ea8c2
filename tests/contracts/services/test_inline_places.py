"""An inline comment reaches the agent with its lines, its side of the diff, and an id to answer."""

from types import SimpleNamespace

import msgspec
import pytest

from the_loop.core.commands import people
from the_loop.core.model.settings import Routing, Settings
from the_loop.core.model.values import Actor
from the_loop.core.text import for_agents
from the_loop.integrations.github import translate as github
from the_loop.integrations.github import wire as github_wire
from the_loop.integrations.gitlab import translate as gitlab
from the_loop.integrations.gitlab import wire as gitlab_wire
from the_loop.integrations.shared import inputs

NEW, OLD = "right side, the new text", "left side, the old text"


def context(service):
    return SimpleNamespace(nobody=Actor(service, ""), actor=lambda login, id=0, bot=False: Actor(service, login, bot))


def heard(comment):
    return for_agents.feedback(inputs.spoken(comment, None).event, comment.text, comment.ref)


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"start_line": 4, "line": 6, "side": "RIGHT", "start_side": "RIGHT"}, f":4-6 of o/r#2 ({NEW}):"),
        ({"start_line": None, "line": 6, "side": "LEFT", "start_side": None}, f":6 of o/r#2 ({OLD}):"),
        ({"original_start_line": 4, "original_line": 6, "side": "RIGHT"}, f":4-6 of o/r#2 ({NEW}; outdated"),
        (
            {"start_line": 9, "line": 6, "side": "RIGHT", "start_side": "LEFT"},
            f":6 of o/r#2 (from line 9 of the {OLD}, to line 6 of the {NEW}):",
        ),
        ({"line": 1, "side": "RIGHT", "subject_type": "file"}, " of o/r#2:"),
        ({"line": 6}, ":6 of o/r#2:"),
    ],
)
def test_on_github(fields, place):
    entry = msgspec.convert({"id": 8, "in_reply_to_id": 7, "path": "list.txt", **fields}, github_wire.Comment)
    text = heard(github.comment(context("github"), "github:o/r#2", "inline", entry))
    assert text.startswith(f"On list.txt{place}") and "--reply-to 7 " in text


def test_a_long_range_comes_with_all_of_its_lines():
    hunk = "@@ -0,0 +1,50 @@\n" + "\n".join(f"+row {number}" for number in range(1, 51))
    entry = github_wire.Comment(id=8, path="list.txt", start_line=21, line=50, diff_hunk=hunk)
    assert "+row 21\n" in heard(github.comment(context("github"), "github:o/r#2", "inline", entry))


@pytest.mark.parametrize(
    ("position", "body", "place"),
    [
        ({"new_line": 5}, "```suggestion:-1+1\r\nx\r\n```", f":4-6 of gitlab:o/r!2 ({NEW}):"),
        ({"new_line": 6, "line_range": {"start": {"type": "new", "new_line": 4, "old_line": 3}}}, "x", ":4-6 of"),
        ({"old_line": 6, "line_range": {"start": {"new_line": 9, "old_line": 4}}}, "x", f":4-6 of gitlab:o/r!2 ({OLD}"),
        ({"new_line": 6, "old_line": 5, "line_range": None}, "x", f":6 of gitlab:o/r!2 ({NEW}):"),
        ({}, "x", " of gitlab:o/r!2:"),
    ],
)
def test_on_gitlab(position, body, place):
    note = {"id": 8, "type": "DiffNote", "body": body, "position": {"new_path": "list.txt", **position}}
    text = heard(gitlab.comment(context("gitlab"), "gitlab:o/r!2", "", msgspec.convert(note, gitlab_wire.Note)))
    assert text.startswith(f"On list.txt{place}") and "--reply-to 8 " in text


@pytest.mark.parametrize(
    ("allowed", "login", "app", "role"),
    [
        ("copilot-pull-request-reviewer[bot]", "Copilot", "copilot-pull-request-reviewer", "bot"),
        ("copilot-pull-request-reviewer", "Copilot", "", "bot"),
        ("Copilot", "copilot-pull-request-reviewer[bot]", "copilot-pull-request-reviewer", "bot"),
        ("Copilot", "Copilot", "copilot-swe-agent", "bot"),
        ("copilot-pull-request-reviewer[bot]", "Copilot", "copilot-swe-agent", "stranger"),
        ("renovate[bot]", "Copilot", "copilot-pull-request-reviewer", "stranger"),
    ],
)
def test_copilots_reviewer_is_allowed_under_both_of_its_names(allowed, login, app, role):
    actor = github.actor(context("github"), github_wire.User(login, "Bot", 1, f"https://github.com/apps/{app}"))
    assert people.identify(Settings(routing=Routing(allowed_bots=(allowed,))), actor).role == role
