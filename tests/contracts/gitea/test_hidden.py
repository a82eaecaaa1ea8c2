"""What the agent gets of a text, beside what the real server makes of it."""

import re

import pytest

from the_loop.core.text.visible import visible
from the_loop.integrations.gitea.hidden import as_shown
from the_loop.integrations.shared import markup

DROPPED = [
    "seen <iframe>secret</iframe>",
    "seen <TITLE>secret</title>",
    "seen <iframe>\n\nsecret",
    "seen <noscript>secret</noscript>",
    '# seen {title="secret"}',
    "seen <!-- secret -->",
]
KEPT = ["`<iframe>seen</iframe>`", "```sh\n# seen {a=b}\n```", '<span style="color:red">seen</span>', "# seen {braces}"]


@pytest.mark.gitea
def test_the_agent_gets_the_words_that_the_page_has(gitea):
    for text in DROPPED + KEPT:
        request = {"Text": text, "Mode": "comment"}
        page = gitea.server.http.post("/markup", json=request, headers={"authorization": f"token {gitea.token}"}).text
        assert "seen" in page and "secret" not in re.sub("<[^>]*>", "", page), page
        assert "seen" in visible(as_shown(text)) and "secret" not in visible(as_shown(text)), text


@pytest.mark.parametrize(
    "colour", ["#ffffff00", "rgba(0,0,0,0)", "white", "red; color: #fff", "red;background-color:red"]
)
def test_text_in_a_colour_that_may_not_show_is_left_out(colour):
    assert as_shown(f'seen <span title=">" STYLE="color:{colour}">secret</span>') == "seen"


def test_code_and_our_marker_stay_as_they_are():
    assert [as_shown(text) for text in KEPT[:2]] == KEPT[:2]
    marker = markup.digest()
    assert as_shown(markup.marked(DROPPED[0], marker)) == markup.marked("seen", marker)
