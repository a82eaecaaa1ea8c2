"""What an idle hour costs on GitLab. Polls run back to back, while the fake's clock moves by their interval."""

import tempfile
from pathlib import Path

from benchmarks.figures import at_most
from tests.contracts.services.site import Site
from tests.fakes.gitlab import FakeGitLab
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.values import Pull
from the_loop.integrations.shared.poller import POLLS_PER_DELETION_CHECK

# Requests a minute and an hour: gitlab.com's, and those proposed for its Free tier.
LIMITS = ((2000, 120_000), (100, 5000))


async def gitlab(bench):
    figures = []
    for a_minute, an_hour in LIMITS:
        for count in (10, 1000):
            measure = f"GitLab requests in an idle hour, {count:,} open merge requests, {an_hour:,} allowed"
            with tempfile.TemporaryDirectory() as folder:
                figures.append(at_most(an_hour / 2, measure, "", await idle_hour(Path(folder), count, a_minute)))
    return figures


async def idle_hour(folder, count, a_minute):
    """Every item has a merge request whose pipeline runs, which is the dearest way to be idle."""
    async with FakeGitLab(folder, limits=False) as fake:
        repo, fake.quota = fake.create_repo(), a_minute
        site = Site(f"gitlab:{repo.name}", repo, {"GITLAB_TOKEN": fake.token}, gitlab={"url": fake.url})
        tracker = site.trackers.of("gitlab")
        await site.poll()
        for _ in range(count):
            issue, page = site.ticket(), repo.open_pull("work")
            item = site.inbox.items[page.ref] = site.inbox.items[issue.ref]
            item.pulls.append(LinkedPull(Pull(page.ref, page.url, page.branch, page.head), "created"))
            site.inbox.watched.append(page.ref)
            await tracker.poller.track(issue.ref)
        page.set_check(conclusion=None)
        fake.advance(600)
        for is_idle in (False, True):  # The first round still finds news.
            fake.limits = is_idle
            fake.requests.clear()
            seconds = 0
            for _ in range(POLLS_PER_DELETION_CHECK):
                await site.poll()
                await tracker.poller.poll_pulls()
                seconds += (interval := tracker.to.pace.poll_interval(site.settings.polling.interval_seconds))
                fake.advance(interval)
            await tracker.poller.find_deleted()
        await site.trackers.aclose()
        assert not site.inbox.problems and all(request.status < 400 for request in fake.requests)
        return round(len(fake.requests) / seconds * 3600)
