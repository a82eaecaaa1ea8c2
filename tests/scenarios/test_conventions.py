"""An item's branch, commits, pull request and files follow its repository's conventions."""

import json
import subprocess

import pytest

from tests import scratch
from tests.scratch import git, until
from the_loop import config
from the_loop.errors import UsageError


def as_agent(ticket, line):
    """Runs a line of shell with the environment that the agent was given."""
    launch = ticket.world.layout.launch(ticket.ref)
    env = ticket.world.daemon.host.sandbox.environment(ticket.item.site)
    env["PATH"] = f"{launch / 'bin'}:{env['PATH']}"
    return subprocess.run(
        line, shell=True, cwd=ticket.agent.checkout, env=env, capture_output=True, text=True, check=True
    ).stdout


def messages(ticket):
    log = git(ticket.agent.checkout, "log", "--format=%B%x00", f"origin/main..{ticket.pull.head}")
    return [message.strip() for message in log.split("\0") if message.strip()]


async def test_branch_drafts_reviewers_and_sign_off_are_the_repositorys(make_world):
    conventions = {"branchName": "fix/{number}-{title}", "signOff": True, "draftPullRequests": True}
    reviewers = ["@hubot", "octo/core", "loop-bot"]
    world = await make_world({"repositories": [{"name": "octo/hello", "reviewers": reviewers, **conventions}]})
    ticket = await world.ticket(title="Überweisung -- fails!")
    ticket.agent.commit(message="fix: greet")
    await ticket.agent.open_pull()
    assert ticket.pull.branch == "fix/1-uberweisung-fails" and ticket.pull.draft and not ticket.pull.requested
    assert (await ticket.agent.claim()).ok
    assert not ticket.pull.draft and ticket.pull.requested == ["hubot", "core"]
    assert messages(ticket) == ["fix: greet\n\nSigned-off-by: Test <test@example.test>"]
    await ticket.approve()
    await until(lambda: ticket.pull.merged)


async def test_the_agents_commits_credit_who_asked_whatever_hooks_the_project_has(world, tmp_path):
    ticket = await world.ticket()
    as_agent(ticket, "git config core.hooksPath .husky; touch a; git add a; git -c a.b=commit commit -qm 'fix: a'")
    as_agent(ticket, "cd .. && git -C */ commit -q --amend --no-edit --no-verify")
    other = f"git init -q {tmp_path}/other && git -C {tmp_path}/other commit -q --allow-empty -m commit"
    assert as_agent(ticket, f"{other} && git -C {tmp_path}/other log --format=%B").strip() == "commit"
    subject, _, credit, agent = git(ticket.agent.checkout, "log", "-1", "--format=%B").splitlines()
    assert subject == "fix: a" and credit.startswith("Co-authored-by: octocat <octocat@users.noreply.")
    assert agent == "Assisted-by: a coding agent, run by the-loop"


async def test_a_title_that_a_person_edited_stays(world):
    ticket = await world.ticket()
    ticket.agent.commit()
    await ticket.agent.open_pull("First")
    await ticket.agent.open_pull("Second")
    assert ticket.pull.title == "Second"
    ticket.pull.edit(title="fix: mine", by="octocat")
    for title in ("Third", "Fourth"):
        await ticket.agent.open_pull(title, "A better description.")
    assert ticket.pull.title == "fix: mine" and "A better description." in ticket.pull.body


async def test_files_and_variables_reach_the_checkout_and_the_tests_and_no_commit(make_world, tmp_path):
    (tmp_path / "hello.env").write_text("KEY=made-up\n")
    entry = {"copyFiles": {"api/.env": "hello.env"}, "env": {"DB": "test_${THE_LOOP_ITEM_ID}", "PORT": 81}}
    test = 'grep -q KEY api/.env && [ "$DB $PORT" = "test_$THE_LOOP_ITEM_ID 81" ]'
    world = await make_world({"repositories": [{"name": "octo/hello", "testCommand": test, **entry}]})
    one, other = await world.ticket(), await world.ticket()
    assert len({as_agent(ticket, "echo $DB") for ticket in (one, other)}) == 2
    as_agent(one, "grep KEY api/.env; touch a; git add -A; git commit -qm a")
    await one.agent.open_pull()
    assert (await one.agent.claim()).ok and "api/.env" not in git(one.agent.checkout, "ls-files")
    await one.comment("the-loop stop")
    await one.ends()
    assert not any(saved.unpushed for saved in one.item.workspace.saved)


@pytest.mark.slow
async def test_a_set_up_runs_again_once_a_copied_file_is_edited(make_world, tmp_path):
    entry = {"copyFiles": {".env": "hello.env"}, "setupCommand": "cp .env baked"}
    (tmp_path / "hello.env").write_text("first")
    world = await make_world({"repositories": [{"name": "octo/hello", **entry}]})
    one = await world.ticket()
    (tmp_path / "hello.env").write_text("second")
    other = await world.ticket()
    assert [(ticket.agent.checkout / "baked").read_text() for ticket in (one, other)] == ["first", "second"]


async def walked_and_reworked(make_world, **conventions):
    world = await make_world({"repositories": [{"name": "octo/hello", **conventions}]})
    ticket = await world.ticket_at("human-approval", "the-loop execute without critic-review")
    await ticket.comment("the-loop changes say it twice")
    await ticket.walk_to("human-approval")
    return ticket


async def test_the_daemon_makes_two_conventional_commits_in_a_folder_that_check_finds(make_world):
    ticket = await walked_and_reworked(make_world, specFolder=".specs")
    subjects = [message.splitlines()[0] for message in messages(ticket)]
    record = "docs: record the work on issue-1"
    assert subjects == ["Change files", record, "Change files", record]
    checked = await ticket.world.cli("check", "--all", "--format", "json", cwd=ticket.agent.checkout)
    assert json.loads(checked.stdout)[0]["statePath"].endswith(".specs/issue-1/work-item-state.json")
    assert not (ticket.agent.checkout / "docs").exists()


@pytest.mark.slow
async def test_the_exports_are_clean_under_prettier_and_nothing_is_force_pushed_if_so_configured(make_world):
    ticket = await walked_and_reworked(make_world, amendRecord=False, recordMessage="chore(loop): {id}")
    exports = [f"docs/specs/issue-1/{name}" for name in ("work-item-state.json", "execution-log.md")]
    as_agent(ticket, f"{scratch.NODE_MODULES}/.bin/prettier --check {' '.join(exports)}")
    for earlier in ticket.item.pulls[0].former_heads:
        git(ticket.agent.checkout, "merge-base", "--is-ancestor", earlier, ticket.pull.head)
    assert messages(ticket)[0].startswith("chore(loop): issue-1\n")


async def test_doctor_says_which_of_the_bases_rules_would_block_a_merge(world):
    review = {"required_approving_review_count": 1, "required_review_thread_resolution": False}
    world.repo.rulesets, world.repo.more_rules = True, [{"type": "pull_request", "parameters": review}]
    assert "1 approving review" in " ".join((await world.cli("doctor")).stdout.split())
    world.repo.more_rules = [{"type": "required_signatures"}]
    done = await world.cli("doctor")
    assert done.returncode and "only signed commits" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    "wrong",
    [
        "branchName: fix",
        "branchName: 'a b/{id}'",
        "branchName: '{user}/{id}'",
        "specFolder: ../x",
        "copyFiles: {.git/config: x}",
        "env: {PATH: /x}",
    ],
)
def test_a_convention_that_cannot_work_is_refused_by_its_key(tmp_path, wrong):
    (path := tmp_path / "config.yaml").write_text(f"repositories:\n  - name: octo/hello\n    {wrong}\n")
    with pytest.raises(UsageError, match=wrong.partition(":")[0]):
        config.load(path, {"HOME": str(tmp_path)})
