"""A host, a remote and one item. The contract itself runs again through Temporal, in the fleet tier."""

import itertools
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.scratch import commit, environment, git, repository
from the_loop import programs
from the_loop.core.model import effects
from the_loop.core.model.events import PushPull
from the_loop.core.model.ports import Attempt
from the_loop.core.model.settings import Agent, Settings, State
from the_loop.core.model.values import Branch, Checkout, Command, Repo, Site
from the_loop.host.layout import Layout
from the_loop.host.local import LocalHost

CONTRACT = {"test_agents", *(f"test_workspace_{part}" for part in ("inspect", "prepare", "push", "queue", "retire"))}


def pytest_generate_tests(metafunc):
    if "reach" in metafunc.fixturenames and metafunc.module.__name__.rpartition(".")[2] in CONTRACT:
        far = pytest.param("temporal", marks=[pytest.mark.fleet, pytest.mark.timeout(400)])
        metafunc.parametrize("reach", [pytest.param("", id=pytest.HIDDEN_PARAM), far], indirect=True)


@pytest.fixture
async def far_side(temporal):
    from tests.fleet.remote import through

    async with through(temporal) as remote:
        yield remote


@pytest.fixture
def reach(request):
    """Turns a host into what the test talks to."""
    return request.getfixturevalue("far_side").serve if getattr(request, "param", "") else lambda host: host


class MadeUpKeys:
    async def api_url(self):
        return "http://127.0.0.1:1"

    async def agent_token(self, item, epoch):
        return "made-up-agent-token"

    async def git_token(self, repo):
        return "made-up-git-token"


@pytest.fixture
def confinement():
    return "bubblewrap"


@pytest.fixture
def host_root(tmp_path):
    return tmp_path / "state/host"


class User:
    """Whoever runs the daemon, with their own git config."""

    def __init__(self, home):
        self.home, self.environ = home, environment(home)

    def write(self, files):
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)

    def configure(self, text):
        self.write({".gitconfig": (self.home / ".gitconfig").read_text() + text})

    def run(self, line, folder=None):
        done = subprocess.run(
            line, shell=True, cwd=folder or self.home, env=self.environ, text=True, capture_output=True
        )
        assert done.returncode == 0, f"{line}: {done.stderr}"
        return done.stdout.strip()

    def sign_with_ssh(self):
        self.run("ssh-keygen -q -t ed25519 -N '' -f key && echo test@example.test $(cat key.pub) > signers")
        self.configure("[commit]\ngpgSign = true\n[user]\nsigningKey = ~/key\n[gpg]\nformat = ssh\n")
        self.configure('[gpg "ssh"]\nallowedSignersFile = ~/signers\n')


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "home")


@pytest.fixture
def gpg_key(user):
    with tempfile.TemporaryDirectory() as folder:  # Short enough for gpg-agent's socket.
        user.environ["GNUPGHOME"] = folder
        user.run('gpg --batch --passphrase "" --quick-generate-key "Test <$(git config user.email)>" rsa2048')
        user.configure("[commit]\ngpgSign = true\n")
        yield
        user.run("gpgconf --kill gpg-agent")


@pytest.fixture
def keys():
    return MadeUpKeys()


@pytest.fixture
async def host(user, keys, host_root, confinement, reach):
    settings = Settings(agent=Agent(sandbox=confinement), state=State(root=str(host_root.parent)))
    host = LocalHost(lambda: settings, host_root, keys, user.environ)
    yield reach(host)
    await host.aclose()


class Work:
    """Item 7 of a repository. The test plays the agent in `path`, and other people in `remote`."""

    spec = "docs/specs/issue-7"
    name = "loop/7"

    def __init__(self, host, layout, remote):
        self.host, self.layout, self.remote = host, layout, remote
        self.repo = Repo("octo/hello", str(remote), "main")
        self.site = Site("github:octo/hello#7", (Checkout(self.repo, self.name),))
        self.mirror = layout.mirror(self.repo.name)
        self._keys = itertools.count()

    async def do(self, kind, *arguments, key=None, **fields):
        attempt = Attempt(key or f"effect-{next(self._keys)}", self.site.item)
        events = await self.host.perform(kind(self.site, *arguments, **fields), attempt)
        return events[0] if events else None

    async def prepare(self, *setup, **fields):
        prepared = await self.do(effects.Prepare, setup=self.commands(*setup), **fields)
        self.path = Path(prepared.paths[0])
        return prepared

    async def inspect(self, *lines, **fields):
        return await self.do(effects.Inspect, 1, self.spec, self.commands(*lines), **fields)

    async def state(self, **fields):
        return (await self.inspect(**fields)).checkouts[0]

    async def push(self, branch=""):
        return (await self.do(effects.Push, PushPull("request", branch=branch))).branch

    async def retire(self, remove=True):
        return await self.do(effects.Retire, self.spec, remove)

    async def as_agent(self, line):
        """Runs a shell line where the agent would, and gives its output."""
        sandbox = self.host.sandbox
        argv, env = sandbox.wrap(self.site, ["/bin/sh", "-c", line]), sandbox.environment(self.site)
        done = await programs.run(argv, env=env, cwd=self.path)
        assert done.code == 0, f"{line}: {done.out} {done.err}"
        return done.out

    def commands(self, *lines):
        return tuple(Command(self.repo.name, line) for line in lines)

    def branch(self, head=""):
        return Branch(self.repo.name, self.name, self.name, head)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def commit(self, files):
        return commit(self.path, files)

    def write(self, files):
        for name, data in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(data.encode() if isinstance(data, str) else data)

    def someone_commits(self, branch, files):
        git(self.remote, "switch", "-q", branch)
        made = commit(self.remote, files, "Someone's change")
        git(self.remote, "switch", "-q", "main")
        return made

    def on_remote(self, revision=name):
        return git(self.remote, "rev-parse", revision)


@pytest.fixture
def unprepared(host, host_root, tmp_path):
    return Work(host, Layout(host_root), repository(tmp_path / "remote"))


@pytest.fixture
async def work(unprepared):
    await unprepared.prepare()
    return unprepared
