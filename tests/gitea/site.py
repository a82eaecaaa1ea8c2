"""One test's use of the server. Its repositories are deleted afterwards, so the next test can have the same names."""

import time

from tests.gitea.repository import Repository
from tests.gitea.server import DAEMON, OWNER
from tests.gitea.webhooks import Webhooks


class Gitea:
    """`login` owns `token`, and is a plain writer. `url` is what `gitea.url` is set to."""

    def __init__(self, server, root, login=DAEMON, private=True):
        self.server, self.root, self.login, self.private = server, root, login, private
        self.url, self.call, self.token = server.url, server.call, server.token(login)
        self.repos = []
        self.webhooks = Webhooks(self)

    async def start(self):
        await self.webhooks.start()
        return self

    async def stop(self):
        for repo in reversed(self.repos):
            self.call("DELETE", repo.api, allow=(404,))
        if not self.server.drain():  # The next test needs the workers, and only a restart frees one that hangs.
            self.server.kill()
            self.server.serve()
        await self.webhooks.stop()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.stop()

    def advance(self, seconds):
        """A real server's clock cannot be moved. A short step waits for its next second, so that an edit shows."""
        if seconds <= 5:
            time.sleep(1.01 - time.time() % 1)

    def create_repo(self, name="octo/hello", files=None, default_branch="main"):
        owner, short = name.split("/")
        self.server.organisation(owner)
        wanted = {"name": short, "private": self.private, "default_branch": default_branch}
        wanted |= {"auto_init": True, "readme": "Hello"} if files is None else {}
        repo = self.adopt(self.call("POST", f"/orgs/{owner}/repos", wanted, OWNER))
        if files:
            repo.push(default_branch, files, "Begin")
        return repo

    def adopt(self, described):
        self.repos.append(repo := Repository(self, described))
        self.webhooks.watch(repo)
        return repo

    def find_repo(self, name):
        name = name.lower().removeprefix("gitea:")
        return next((repo for repo in self.repos if name in (repo.name.lower(), repo.first_name.lower())), None)
