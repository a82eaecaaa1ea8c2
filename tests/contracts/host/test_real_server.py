"""What needs a server: private repositories on the real Gitea, which only the daemon's token opens."""

import os

import msgspec
import pytest

from the_loop.core.model.effects import FetchRemote
from the_loop.core.model.ports import Refused
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Checkout, Repo, Site
from the_loop.host.local import LocalHost

pytestmark = pytest.mark.gitea


@pytest.fixture(autouse=True)
def no_ssh(user):
    user.environ["GIT_SSH_COMMAND"] = "false"


@pytest.fixture
def keys(keys, gitea):
    async def git_token(_repo):
        return gitea.token

    keys.git_token = git_token
    return keys


@pytest.fixture
def app(gitea, unprepared):
    repo = gitea.create_repo("octo/hello")
    unprepared.repo = Repo("octo/hello", repo.clone_url, "main")
    unprepared.site = Site(unprepared.site.item, (Checkout(unprepared.repo, unprepared.name),))
    return repo


def a_colleague(user, repo, line):
    return user.run(f"rm -rf theirs && git clone -q {repo.remote()} theirs && cd theirs && {line}")


def only_ssh(user, gitea):
    user.configure(f'[url "ssh://git@127.0.0.1:1/"]\ninsteadOf = {gitea.url}/\npushInsteadOf = {gitea.url}/\n')


def holds_no_token(host_root, gitea):
    return not any(gitea.token.encode() in path.read_bytes() for path in host_root.rglob("*") if path.is_file())


async def test_large_files_travel_with_the_token_though_the_user_rewrites_to_ssh(
    app, unprepared, user, gitea, host_root
):
    work = unprepared
    user.run("git lfs install --skip-repo")
    a_colleague(user, app, "git lfs track '*.png' && echo old > a.png && git add . && git commit -m Draw && git push")
    only_ssh(user, gitea)
    await work.prepare()
    assert await work.as_agent("cat a.png; echo new > a.png; git commit -qam Draw") == "old"
    await work.push()
    assert "oid sha256:" in app.file("a.png", at=work.name) and holds_no_token(host_root, gitea)
    assert a_colleague(user, app, f"git switch -q {work.name} && cat a.png") == "new"


@pytest.mark.parametrize("url", ["../lib.git", "git@127.0.0.1:octo/lib.git", "{site}/octo/lib"])
async def test_a_private_submodule_is_checked_out_without_a_credential(app, unprepared, user, gitea, host_root, url):
    lib = gitea.create_repo("octo/lib", {"lib.txt": "private\n"})
    user.run("git lfs install --skip-repo")
    a_colleague(user, lib, "git lfs track '*.png' && echo big > a.png && git add . && git commit -m Draw && git push")
    naming = f"git config -f .gitmodules submodule.lib.url {url.format(site=gitea.url)}"
    a_colleague(user, app, f"git submodule add {lib.remote()} lib && {naming} && git commit -am Lib && git push")
    await unprepared.prepare()
    assert await unprepared.as_agent("cat lib/lib.txt lib/a.png; git status --porcelain") == "private\nbig"
    assert (await unprepared.state()).dirty == () and holds_no_token(host_root, gitea)


async def test_a_rule_that_requires_signatures_is_met_with_the_users_key(app, unprepared, user, gitea, request):
    work, signer = unprepared, f"signer-{os.urandom(4).hex()}"
    user.configure(f"[user]\nemail = {gitea.call('GET', '/user', by=signer)['email']}\n")
    request.getfixturevalue("gpg_key")
    user.configure("[commit]\ngpgSign = false\n")
    await work.prepare()
    app.protect("loop/**", require_signed_commits=True, enable_push_whitelist=False)
    work.commit({"a.txt": "a"})
    with pytest.raises(Refused, match=r"set user\.signingKey"):
        await work.push()
    user.configure("[commit]\ngpgSign = true\n")
    gitea.call("POST", "/user/gpg_keys", {"armored_public_key": user.run("gpg --armor --export")}, by=signer)
    head = (await work.push()).head
    assert app.call("GET", f"/git/commits/{head}")["commit"]["verification"]["verified"]


async def test_a_renamed_repository_and_a_branch_named_loop_are_followed(app, unprepared):
    await unprepared.prepare()
    app.rename("octo/renamed")
    app.push("loop", {"theirs.txt": "t"})
    unprepared.commit({"a.txt": "a"})
    assert (await unprepared.push()).remote == "loop--7" and app.file("a.txt", at="loop--7") == "a"
    await unprepared.do(FetchRemote)


async def test_a_submodule_on_another_configured_service_gets_that_services_token(unprepared, user, gitea, keys):
    async def git_token(repo):
        return gitea.token if repo.startswith("gitea:") else "made-up"

    work, lib = unprepared, gitea.create_repo("octo/lib", {"lib.txt": "private\n"})
    naming = "git config -f .gitmodules submodule.lib.url git@127.0.0.1:octo/lib.git"
    user.run(f"git submodule add {lib.remote()} lib && {naming} && git commit -am Lib && rm -rf lib", work.remote)
    settings = msgspec.convert({"gitea": {"url": gitea.url}, "repositories": ["gitea:octo/app"]}, Settings)
    keys.git_token = git_token
    work.host = LocalHost(lambda: settings, work.layout.root, keys, user.environ)
    await work.prepare()
    await work.host.aclose()
    assert (work.path / "lib/lib.txt").read_text() == "private\n"
