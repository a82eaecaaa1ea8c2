"""A user's machine, on which a test runs commands as an item would."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.scratch import environment, repository, with_srt
from the_loop.core.model.settings import Agent, GitHub, GitHubApp, Settings, State
from the_loop.core.model.values import Checkout, Repo, Site
from the_loop.host.layout import Layout
from the_loop.host.sandbox.confinement import Sandbox

ITEM, OTHER, REPO = "github:octo/hello#2", "github:octo/hello#20", "octo/hello"
BACKENDS = ["bubblewrap", pytest.param("srt", marks=pytest.mark.agents)]


def put(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


class Machine:
    """A user's home, with the-loop's state inside it."""

    def __init__(self, root, backend="bubblewrap"):
        self.root, self.home, self.backend = root, root / "home", backend
        self._sandboxes = {}
        self.state = self.home / "state"
        self.layout = Layout(self.state / "host")
        self.environ = environment(self.home, THE_LOOP_CONFIG=str(put(root / "shared/config.yaml")))
        if backend == "srt":
            self.environ["PATH"] = with_srt(self.environ["PATH"])
        self.key = put(root / "shared/app.pem")
        self.repository = repository(root / "project")
        self.site = Site(ITEM, (Checkout(Repo(REPO, str(self.repository), "main"), "loop/2"),))
        self.checkout = put(self.layout.checkout(ITEM, REPO) / "code.py", "code").parent

    def sandbox(self, **agent):
        github = GitHub(app=GitHubApp(id=1, private_key_path=str(self.key)))
        settings = Settings(
            agent=Agent(**{"sandbox": self.backend} | agent), state=State(root=str(self.state)), github=github
        )
        if (key := (settings.agent, *self.environ.items())) not in self._sandboxes:
            self._sandboxes[key] = Sandbox(lambda: settings, self.layout, self.environ)
        return self._sandboxes[key]

    def start(self, line, *, critic=False, reach=None, **agent):
        sandbox = self.sandbox(**agent)
        argv = sandbox.wrap(self.site, ["sh", "-c", line], critic=critic, reach=reach)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = sandbox.environment(self.site)
        return subprocess.Popen(argv, env=env, cwd=self.checkout, text=True, start_new_session=True, **pipes)

    def shell(self, line, **options):
        printed, complaints = self.start(line, **options).communicate()
        print(complaints)
        assert "bwrap:" not in complaints
        return printed.strip()

    def refusals(self):
        return {(one.host, one.private) for one in self.sandbox().network.take_refusals(ITEM) if not one.unneeded}

    def readable(self, paths, **options):
        listed = shlex.join(map(str, paths))
        return {Path(line) for line in self.shell(f"grep -l secret {listed}", **options).splitlines()}

    def writable(self, paths, **options):
        self.shell("; ".join(f"echo changed > {shlex.quote(str(path))}" for path in paths), **options)
        return {path for path in paths if path.exists() and path.read_text() == "changed\n"}
