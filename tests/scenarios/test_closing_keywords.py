"""A commit message that would close the ticket while later pull requests are still open."""

from tests.scratch import git, until


def warnings(pull):
    return [comment.text for comment in pull.comments if "would close the ticket" in comment.text]


async def test_the_agent_and_people_hear_once_of_each_commit_that_would_close_the_ticket_early(either_world):
    ticket = await either_world.ticket()
    agent = ticket.agent
    early = agent.commit({"one.txt": "1\n"}, "Greet. Fixes #1")
    await agent.open_pull("First")
    git(agent.checkout, "switch", "-qc", "second", "origin/main")
    allowed = agent.commit({"two.txt": "2\n"}, "Greet again. Fixes #1")
    await agent.open_pull("Second")
    first, second = ticket.pulls
    await agent.hears(f"commit {early[:7]} would close")
    await until(lambda: warnings(first) and ticket.item.pulls[0].pull.checks != "unread")

    git(agent.checkout, "switch", "-q", "loop/issue-1")
    git(agent.checkout, "commit", "-q", "--amend", "-m", "Greet")
    pushed = agent.commit({"three.txt": "3\n"}, "Resolves octo/hello#1")
    assert (await agent.push()).ok
    await agent.hears(f"commit {pushed[:7]} would close")
    await either_world.settle()
    assert len(warnings(first)) == 2 and pushed[:7] in warnings(first)[1]
    assert not warnings(second) and f"commit {allowed[:7]}" not in agent.heard
