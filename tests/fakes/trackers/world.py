"""The scenarios' world with its tickets on the fake Jira or Linear, and its code on the fake GitHub.

Settings are written as for GitHub. The tracker is polled, whatever `ingress` says of GitHub.
"""

import yaml

from tests.gitea.world import QUICKEST_POLL
from tests.scenarios.world import Ticket, World, merged


class TrackerTicket(Ticket):
    @property
    def said(self):
        ours = (comment.text for comment in self.issue.comments if comment.author == self.issue.site.login)
        return [text for text in ours if not text.replace("*", "").startswith("the-loop ·")]


class TrackerWorld(World):
    def __init__(self, kind, *arguments, **options):
        super().__init__(*arguments, **options)
        self.tracker = kind(lambda: self.clock.now())
        self.environ |= self.tracker.environ

    async def __aenter__(self):
        await self.tracker.__aenter__()
        return await super().__aenter__()

    async def __aexit__(self, *why):
        try:
            await super().__aexit__(*why)
        finally:
            await self.tracker.__aexit__(*why)

    async def start(self):
        name, (first, *others) = self.tracker.name, self.settings["repositories"]
        first = first if isinstance(first, dict) else {"name": first}
        people = self.settings["routing"]["authorizedUsers"]
        patch = {
            name: {"url": self.tracker.url},
            "repositories": [{**first, "tickets": [f"{name}:{self.tracker.key}"]}, *others],
            "routing": {"authorizedUsers": [{"github": login, name: login} for login in people]},
            "polling": {"intervalSeconds": QUICKEST_POLL},
        }
        self.config.write_text(yaml.safe_dump(merged(self.settings, patch)))
        await super().start()

    def mention(self, number):
        return f"{self.tracker.key}-{number}"

    def issue(self, *arguments, **options):
        return TrackerTicket(self, self.tracker.open_issue(*arguments, **options))
