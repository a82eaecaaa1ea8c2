"""What the other tests take for granted of the people whom they play on the real server."""

import pytest

from tests.scratch import free_port

pytestmark = pytest.mark.gitea


async def test_people_take_a_ticket_to_a_merge_and_gitea_tells_of_it(gitea):
    repo = gitea.create_repo("octo/hello")
    gitea.webhooks.connect(f"http://127.0.0.1:{free_port()}/", "made-up")
    gitea.webhooks.hold()
    issue = repo.open_issue()
    issue.comment("first", by="stranger").edit("second", by="hubot")
    pull = repo.open_pull("greet", body="Closes #1", by="hubot")
    pushed = pull.push({"README.md": "hello, world\n"})
    pull.comment_on_line("Why?").reply("Because.", by="hubot").edit("Just because.")
    pull.review("approved", "Fine.").edit("Good.")
    assert [comment.text for comment in issue.comments] == ["second"]
    assert [comment.text for comment in pull.inline_comments] == ["Why?", "Just because."]
    timeline = repo.call("GET", f"{pull.api}/timeline")
    assert [entry["body"] for entry in timeline if entry["type"] == "review"] == ["", "Good."]

    repo.required_checks = ["test"]
    pull.set_check()
    pull.merge()
    assert pull.merged and pull.head == pushed and issue.closed and repo.file("README.md") == "hello, world\n"
    await gitea.webhooks.flush()
    told = {delivery.event for delivery in gitea.webhooks.held}
    assert told >= {"issues", "issue_comment", "pull_request", "pull_request_approved", "push", "status"}


async def test_a_repository_is_new_in_each_test(gitea):
    repo = gitea.create_repo("octo/hello", {"a.txt": "a\n"})
    assert not repo.issues and repo.file("a.txt") == "a\n" and repo.file("README.md") is None
    assert repo.open_pull("idea", by="stranger", fork=repo.fork("stranger")).source.name == "stranger/hello"
