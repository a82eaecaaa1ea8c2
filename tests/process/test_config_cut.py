from pathlib import Path

import pytest

from the_loop import config, last_good_config
from the_loop.errors import UsageError

PATH = Path("/nowhere/config.yaml")
WHOLE = """\
# Our config.
agent: {harness: claude}
repositories:
  - octo/hello
  - name: octo/app
    setupCommand: |
      npm ci
      npm run build
    testCommand: npm test -- --all
routing:
  authorizedUsers:
    - octocat
    - github: hubot
      slack: U012AB3CD
  gates:
    review: {required: 2}
  mergeOnApproval: false
state:
  root: /srv/loop
"""
WITHOUT_ROUTING = WHOLE[: WHOLE.index("routing:")]


def standing(text, last_good):
    return last_good_config.standing_of(text, PATH, {"HOME": "/nowhere"}, last_good)


@pytest.mark.parametrize(
    ("last_good", "edit"),
    [
        (WHOLE, ""),
        (WITHOUT_ROUTING, "budgets: {tokensPerDay: 5}\r\n"),
        ("service: {port: 1}\nrouting: {mergeOnApproval: false}\n", ""),
        ('{"repositories": ["octo/hello"]}', ""),
    ],
    ids=["as it was", "edited", "in brackets", "JSON"],
)
def test_no_cut_of_a_config_is_ever_taken_even_while_it_is_being_edited(last_good, edit):
    meant = [standing(text, "").settings for text in (last_good, edit + last_good)]
    for length in range(len(last_good)):
        try:
            assert standing(edit + last_good[:length], last_good).settings in meant, last_good[:length]
        except UsageError:
            continue


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (WHOLE, WHOLE.replace("    - octocat\n", "")),
        (WHOLE, WHOLE.replace("  mergeOnApproval: false\n", "")),
        (WHOLE, WHOLE.replace("/srv/loop", "/srv")),
        (WHOLE, WITHOUT_ROUTING + "...\n"),
        (WHOLE, "{}"),
        (WHOLE + "polling:\n  intervalSeconds: 9\n", WHOLE),
        ("routing:\n  authorizedUsers:\n  - a\n  - b\n", "routing:\n  authorizedUsers:\n  - a\n  - c\n"),
        ("routing:\n  authorizedUsers:\n  - a\n  - b\n", "routing:\n  authorizedUsers:\n  - b\n"),
        ("routing:\n  authorizedUsers:\n  - a\n  - b\n", "routing:\n  authorizedUsers: [a]\n"),
        ("routing:\n  authorizedUsers: [a, b]\n", "routing:\n  authorizedUsers: [a]"),
        ("routing: {authorizedUsers: [a, b]}\n", "routing:\n  authorizedUsers:\n  - a\n"),
    ],
)
def test_an_edit_that_no_cut_explains_is_taken(before, after):
    assert standing(after, before) == standing(after, "")


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    with (path := tmp_path / "config.yaml").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(UsageError, match="longer than 256,000 characters"):
        config.load(path, {})
    assert config.running_on(path, {"HOME": str(tmp_path)}, "") is None
