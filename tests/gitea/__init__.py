"""A real Gitea on loopback, with the face of the fake GitHub, so that one test can run on both.

async def test_something(gitea):
    repo = gitea.create_repo("octo/hello")
    issue = repo.open_issue("The parser drops a line")
    issue.comment("the-loop do", by="octocat")
"""

from tests.gitea.server import Server
from tests.gitea.site import Gitea

__all__ = ["Gitea", "Server"]
