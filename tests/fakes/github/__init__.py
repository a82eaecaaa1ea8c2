"""A stateful GitHub on loopback, with real git repositories behind it.

async with FakeGitHub(tmp_path / "github") as github:
    repo = github.create_repo("octo/hello")
    issue = repo.open_issue("The parser drops a line")
    issue.comment("the-loop do", by="octocat")
"""

from tests.fakes.github.server import FakeGitHub

__all__ = ["FakeGitHub"]
