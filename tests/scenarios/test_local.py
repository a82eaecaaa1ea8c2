"""Local tickets: the same graph and rules, with a branch for a pull request."""

from tests.scratch import commit, git, repository, until


async def at_review(world, tmp_path, **options):
    project = repository(tmp_path / "project")
    ticket = await world.local_ticket(project, **options)
    await ticket.agent.hears("graph complete")
    ticket.agent.commit({"README.md": "hello, world\n"})
    assert (await ticket.agent.claim()).ok
    return project, ticket


async def test_a_local_ticket_is_merged_without_github(world, tmp_path):
    project, ticket = await at_review(world, tmp_path, test_command="grep -q world README.md")
    assert git(project, "show", "loop/local-1:README.md") == "hello, world"
    (project / "notes.txt").write_text("mine\n")
    await ticket.approve()
    assert (project / "README.md").read_text() == "hello, world\n" and (project / "notes.txt").exists()
    await ticket.agent.finish()
    assert (await ticket.ends()).outcome == "completed"
    assert not world.github.calls("POST|PUT|PATCH")


async def test_the_merge_waits_for_uncommitted_work_and_says_why(world, tmp_path):
    project, ticket = await at_review(world, tmp_path)
    (project / "README.md").write_text("half a thought\n")
    await ticket.approve()
    await world.advance(10)
    assert "README.md" in ticket.item.status.reason and ticket.item.status.waits_for == "person"
    assert (project / "README.md").read_text() == "half a thought\n"
    git(project, "checkout", "README.md")
    await world.advance(10)
    await ticket.reaches("complete")


async def test_a_conflict_goes_to_the_agent_and_its_resolution_is_approved_anew(world, tmp_path):
    project, ticket = await at_review(world, tmp_path)
    commit(project, {"README.md": "goodbye\n"})
    await ticket.approve()
    await ticket.agent.hears("git merge origin/main")
    git(ticket.agent.checkout, "merge", "-q", "-X", "ours", "--no-edit", "origin/main")
    await ticket.agent.push()
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    assert (project / "README.md").read_text() == "goodbye\n"
    await ticket.approve()
    assert (project / "README.md").read_text() == "hello, world\n"


async def test_a_base_that_is_renamed_during_review_is_followed(world, tmp_path):
    project, ticket = await at_review(world, tmp_path)
    git(project, "branch", "-m", "main", "trunk")
    await ticket.approve()
    await ticket.reaches("complete")
    assert git(project, "show", "trunk:README.md") == "hello, world"
