"""The scenarios' world with the real Gitea in the fake GitHub's place. Settings are written as for GitHub."""

import yaml

from tests.gitea.server import DAEMON
from tests.gitea.site import Gitea
from tests.scenarios.world import SECRET, World
from tests.scratch import until

QUICKEST_POLL = 0.3  # A real server's answers cost far more than the fake's.


def for_gitea(settings, url):
    def named(entry):
        return {**entry, "name": named(entry["name"])} if isinstance(entry, dict) else f"gitea:{entry}"

    def person(entry):
        accounts = entry if isinstance(entry, dict) else {"github": entry}
        return {"gitea" if service == "github" else service: login for service, login in accounts.items()}

    routing, interval = settings["routing"], settings["polling"]["intervalSeconds"]
    return {
        **{key: value for key, value in settings.items() if key != "github"},
        "gitea": {"url": url},
        "repositories": list(map(named, settings["repositories"])),
        "routing": {**routing, "authorizedUsers": list(map(person, routing["authorizedUsers"]))},
        "polling": {"intervalSeconds": max(interval, QUICKEST_POLL)},
        "webhooks": {"giteaWebhook": settings["webhooks"]["ghWebhook"]},
    }


class OnGitea:
    """Goes before `World`, or before one of its subclasses."""

    def __init__(self, server, *arguments, login=DAEMON, private=False, **options):
        super().__init__(*arguments, **options)
        self.github = self.gitea = Gitea(server, self.root / "gitea", login, private)
        del self.environ["GH_TOKEN"]
        self.environ |= {"GITEA_TOKEN": self.gitea.token, "THE_LOOP_GITEA_WEBHOOK_SECRET": SECRET}

    def named(self, repository):
        return f"gitea:{repository}"

    async def start(self):
        self.config.write_text(yaml.safe_dump(for_gitea(self.settings, self.gitea.url)))
        if url := self.gitea.webhooks.url:
            self.gitea.webhooks.url = url.replace("/gh-", "/gitea-")
        await super().start()


class GiteaWorld(OnGitea, World):
    async def settle(self):
        """Some of Gitea's webhooks only set off a poll."""
        await super().settle()
        await until(lambda: not self.daemon.trackers.of("gitea").poller.is_nudged)
        await super().settle()
