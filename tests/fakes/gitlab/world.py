"""The scenarios' world with the fake GitLab in the fake GitHub's place. Settings are written as for GitHub."""

import yaml

from tests.fakes.gitlab import FakeGitLab
from tests.gitea.world import for_gitea
from tests.scenarios.world import SECRET, World
from tests.scratch import until


class GitLabWorld(World):
    def __init__(self, root, settings=None, environ=None, ingress="webhook", **options):
        super().__init__(root, settings, environ, ingress)
        self.github = self.gitlab = FakeGitLab(root / "gitlab", **{"limits": False, **options})
        del self.environ["GH_TOKEN"]
        self.environ |= {"GITLAB_TOKEN": self.gitlab.token, "THE_LOOP_GITLAB_WEBHOOK_SECRET": SECRET}

    def named(self, repository):
        return f"gitlab:{repository}"

    async def start(self):
        written = yaml.safe_dump(for_gitea(self.settings, self.gitlab.url))
        self.config.write_text(written.replace("gitea:", "gitlab:").replace("giteaWebhook", "gitlabWebhook"))
        if url := self.gitlab.webhooks.url:
            self.gitlab.webhooks.url = url.replace("/gh-", "/gitlab-")
        await super().start()

    async def settle(self):
        """Most of GitLab's webhooks only set off a poll."""
        await super().settle()
        await until(lambda: not self.daemon.trackers.of("gitlab").poller.is_nudged)
        await super().settle()
