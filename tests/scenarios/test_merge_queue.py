"""What lands was tested: approved changes meet each other, and their base, before any of them merges."""

import pytest

from tests.scratch import commit, git, repository, runs, until

# Fails where a file under calls/ names a function that functions.txt lacks, and logs each tree that it is run on.
CHECK = """git rev-parse HEAD^{tree} >> "$1"
while [ -e "$1.hold" ]; do echo $$ > "$1.pid"; sleep 0.05; done
for call in calls/*; do grep -qxf "$call" functions.txt || { echo "undefined in $call"; exit 1; }; done
"""
FILES = {"check.sh": CHECK, "functions.txt": "greet\n", "calls/first": "greet\n"}
RENAME = {"functions.txt": "welcome\n", "calls/first": "welcome\n"}
NEW_CALLER = {"calls/second": "greet\n"}


class Project:
    """A repository with local tickets, or on the forge."""

    async def start(self, make_world, tmp_path, hosted):
        self.log, self.hosted = tmp_path / "tested", hosted
        self.folder = repository(tmp_path / "project", FILES)
        entry = {"name": "octo/hello" if hosted else str(self.folder), "testCommand": f"sh check.sh {self.log}"}
        self.world = await make_world({"repositories": [entry]})
        if hosted:
            self.push(FILES)
        return self

    def push(self, files):
        return self.world.repo.push("main", files) if self.hosted else commit(self.folder, files)

    @property
    def tested(self):
        return self.log.read_text().split()

    def hold_tests(self, held=True):
        hold = self.log.with_suffix(".hold")
        hold.touch() if held else hold.unlink()

    async def is_testing(self):
        pid = self.log.with_suffix(".pid")
        number = int(await until(lambda: pid.exists() and pid.read_text().strip()))
        pid.unlink()
        return number

    async def at_review(self, files):
        ticket = await (self.world.ticket() if self.hosted else self.world.local_ticket(self.folder))
        await ticket.agent.hears("graph complete")
        ticket.agent.commit(files)
        if self.hosted:
            await ticket.agent.open_pull()
            ticket.pull.set_check()
        answer = await ticket.agent.claim()
        assert answer.ok, answer.text
        return ticket

    async def approve(self, *tickets):
        """All in one commit of the store, and with no wait for what follows."""
        await self.world.daemon.engine.submit([self.world.typed(ticket.ref, "approve") for ticket in tickets])


@pytest.fixture
async def project(make_world, tmp_path):
    return await Project().start(make_world, tmp_path, hosted=False)


@pytest.fixture
async def hosted(make_world, tmp_path):
    return await Project().start(make_world, tmp_path, hosted=True)


async def test_a_lone_change_on_an_unmoved_base_is_not_tested_again(project):
    ticket = await project.at_review(NEW_CALLER)
    await ticket.approve()
    assert ticket.item.merged and project.tested == [git(project.folder, "rev-parse", "main^{tree}")]


@pytest.mark.parametrize("on_forge", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_of_two_changes_that_break_together_one_goes_back_with_the_output(make_world, tmp_path, on_forge):
    project = await Project().start(make_world, tmp_path, on_forge)
    rename, caller, other = [await project.at_review(files) for files in (RENAME, NEW_CALLER, {"notes.txt": "x\n"})]
    await project.approve(rename, caller, other)
    await caller.agent.hears("undefined in calls/second")
    await until(lambda: other.item.merged)
    assert rename.item.merged and caller.item.node == "work" and not caller.item.run.approvals
    assert len(project.tested) == len(set(project.tested))
    assert "Merge that into" in (await caller.agent.claim()).text

    git(caller.agent.checkout, "merge", "-q", "--no-edit", "origin/main")
    caller.agent.commit({"calls/second": "welcome\n"})
    assert (await caller.agent.claim()).ok and not caller.item.merged
    if on_forge:
        caller.pull.set_check()
    await project.approve(caller)
    await until(lambda: caller.item.merged)


async def test_changes_that_are_approved_together_share_one_test_run(project):
    tickets = [await project.at_review({f"file-{number}": "x\n"}) for number in range(4)]
    project.push({"moved": "x\n"})
    await project.approve(*tickets)
    await until(lambda: all(ticket.item.merged for ticket in tickets))
    assert project.tested[4:] == [git(project.folder, "rev-parse", "main^{tree}")]


async def test_a_test_run_ends_when_a_change_in_it_is_called_off_and_anyway_waives_no_test(project):
    ticket = await project.at_review(NEW_CALLER)
    project.push(RENAME)
    project.hold_tests()
    await project.approve(ticket)
    pid = await project.is_testing()
    assert "testing it with main" in ticket.item.status.reason
    await ticket.comment("pause")
    await until(lambda: not runs(pid, "check.sh"))
    project.hold_tests(False)
    await ticket.comment("approve anyway")
    await ticket.comment("resume")
    await ticket.reaches("work")
    assert not ticket.item.merged


async def test_a_base_that_is_red_by_itself_blames_nobody_and_can_be_mended(project):
    ticket = await project.at_review({"notes.txt": "x\n"})
    project.push({"calls/broken": "missing\n"})
    await project.approve(ticket)
    await until(lambda: "main fails" in ticket.item.status.reason)
    assert ticket.item.approved and ticket.item.status.waits_for == "person"
    project.push({"calls/broken": "greet\n"})
    await project.world.advance(5)
    await until(lambda: ticket.item.merged)


async def test_where_others_keep_moving_the_base_it_merges_after_two_rounds_and_says_if_the_result_is_red(project):
    ticket = await project.at_review(NEW_CALLER)
    project.push({"moved": "0\n"})
    project.hold_tests()
    await project.approve(ticket)
    first = await project.is_testing()
    project.push({"moved": "1\n"})
    project.hold_tests(False)
    await until(lambda: not runs(first, "check.sh"))
    project.hold_tests()
    await until(lambda: len(project.tested) == 3)
    project.push(RENAME)
    project.hold_tests(False)
    [told] = await until(lambda: [post for post in ticket.events("comment.posted") if "🔴" in post["text"]])
    assert ticket.item.merged and "undefined in calls/second" in told["text"] and len(project.tested) == 4


async def test_a_commit_that_would_bring_back_what_was_removed_from_the_base_is_shown_again(project):
    commit(project.folder, {"secret.txt": "oops\n"}, "Add a secret")
    ticket = await project.at_review(NEW_CALLER)
    git(project.folder, "reset", "-q", "--hard", "HEAD~")
    await project.approve(ticket)
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    assert not ticket.item.merged and "Add a secret" in ticket.item.gate.text and "2 files" in ticket.item.gate.text
    await ticket.approve()
    await until(lambda: ticket.item.merged)


async def test_where_branches_must_be_up_to_date_only_the_front_of_the_queue_is_updated(hosted):
    hosted.world.repo.require_up_to_date = True
    tickets = [await hosted.at_review({f"file-{number}": "x\n"}) for number in range(3)]
    await hosted.approve(*tickets)

    def run_checks():
        for pull in (ticket.pull for ticket in tickets):
            if not pull.closed and hosted.world.repo.result_of(pull.head, "test") != "success":
                pull.set_check()
        return all(ticket.pull.merged for ticket in tickets)

    await until(run_checks, 60)
    assert len(hosted.world.events("pr.updated")) == 2 and len(hosted.world.events("gate.opened")) == 3


@pytest.mark.parametrize("count", [3, pytest.param(10, marks=pytest.mark.slow)])
async def test_changes_to_the_same_lines_take_turns_so_that_each_is_approved_at_most_twice(project, count):
    tickets = [await project.at_review({"same.txt": f"{number}\n"}) for number in range(count)]
    await project.approve(*tickets)
    for _ in range(count - 1):
        [ticket] = await until(lambda: [one for one in tickets if one.events("pr.conflicts") and not one.item.merged])
        await ticket.agent.hears("git merge origin/main")
        git(ticket.agent.checkout, "merge", "-q", "-X", "ours", "--no-edit", "origin/main")
        await ticket.agent.push()
        await until(lambda ticket=ticket: len(ticket.events("gate.opened")) == 2)
        await project.approve(ticket)
        await until(lambda ticket=ticket: ticket.item.merged)
        await ticket.agent.hears("finish-tasks")
        await ticket.agent.finish()
    assert len(project.world.events("gate.approved")) == 2 * count - 1
