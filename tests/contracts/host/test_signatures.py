"""Whose commits they are, and signatures by real SSH and GPG keys."""

import pytest

from tests.scratch import commit, git
from the_loop.core.model.effects import Merge, Publish, UpdateBranch
from the_loop.core.model.ports import Attempt, Refused
from the_loop.gitcli import identity
from the_loop.integrations.local.tracker import LocalTracker


@pytest.fixture(params=["ssh", "gpg"])
def key(request, user):
    user.sign_with_ssh() if request.param == "ssh" else request.getfixturevalue("gpg_key")


@pytest.mark.slow
async def test_every_commit_that_leaves_is_signed_and_the_checkout_follows(key, work, user):
    first = work.commit({"a.txt": "a"})
    pushed = (await work.push()).head
    assert pushed == work.git("rev-parse", "HEAD") != first and work.git("diff", first) == ""
    assert (await work.push()).head == pushed
    theirs = work.someone_commits(work.name, {"theirs.txt": "t"})
    await work.state(catch_up=(work.branch(),))

    await work.as_agent(
        "echo b > b.txt; git add .; git commit -qm 'Second' -m 'Why.' --author='Ada <ada@example.test>'"
    )
    publish = (Publish, 1, (work.branch(work.git("rev-parse", "HEAD")),), {f"{work.spec}/execution-log.md": "log"})
    published = await work.do(*publish)
    assert await work.do(*publish) == published and work.git("status", "--porcelain") == ""
    assert git(work.remote, "log", "-1", "--format=%an %B", f"{work.name}^") == "Ada Second\n\nWhy."

    commit(work.remote, {"c.txt": "c"})
    updated = await work.do(UpdateBranch, "pull", published.branches[0])
    base = commit(work.remote, {"d.txt": "d"})
    merge = Merge("pull", work.repo, work.branch(updated.head), "Fix", "", False)
    assert (await LocalTracker(user.environ).perform(merge, Attempt("key", "")))[0].outcome == "merged"
    marks = dict(line.split() for line in user.run(f"git log --format='%H %G?' {base}..main", work.remote).splitlines())
    assert marks.pop(theirs) == "N" and list(marks.values()) == ["G"] * 5


async def test_commits_that_were_pushed_unsigned_are_signed_once_there_is_a_key(work, user):
    work.commit({"a.txt": "a"})
    await work.push()
    user.sign_with_ssh()
    await work.push()
    assert user.run(f"git log --format=%G? main..{work.name}", work.remote) == "G"


@pytest.mark.slow
async def test_a_key_that_cannot_sign_holds_the_push_only_where_signing_is_demanded(work, user):
    head = work.commit({"a.txt": "a"})
    user.configure("[gpg]\nformat = ssh\n[user]\nsigningKey = ~/missing\n")
    assert (await work.push()).head == head
    user.configure("[commit]\ngpgSign = true\n")
    with pytest.raises(Refused, match="could not sign"):
        await work.push()


@pytest.mark.parametrize(
    "condition",
    [
        "hasconfig:remote.*.url:https://git.example.test/acme/**",
        "hasconfig:remote.*.url:git@git.example.test:acme/**",
        "gitdir:~/work/",
    ],
)
def test_the_address_is_the_one_that_the_users_clone_has(user, condition):
    user.write({"work.config": "[user]\nemail = test@acme.example.test\n"})
    user.configure(f'[includeIf "{condition}"]\npath = ~/work.config\n')
    user.run("git init -q work/team/app && git -C work/team/app remote add origin git@git.example.test:acme/app.git")
    addresses = [identity(user.environ, f"https://git.example.test/{name}/app.git") for name in ("acme", "own")]
    assert [one["GIT_AUTHOR_EMAIL"] for one in addresses] == ["test@acme.example.test", "test@example.test"]
