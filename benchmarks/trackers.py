"""What an idle hour costs on Jira and Linear. The poller runs fast, and is scaled to the usual interval."""

import asyncio

from benchmarks.figures import Figure, at_most
from tests.contracts.services.site import Site
from tests.fakes.trackers.jira import FakeJira
from tests.fakes.trackers.linear import REQUESTS_AN_HOUR, FakeLinear
from tests.scratch import until
from the_loop.core.model.settings import Polling

POLLS = 120


async def trackers(bench):
    figures = []
    for count in (10, 1000):
        measure = f"requests in an idle hour, {count:,} open items"
        # Jira limits an API token by the second, and not by the hour.
        figures.append(Figure(f"Jira {measure}", "", await _idle_hour(FakeJira, count, _is_search)))
        linear = await _idle_hour(FakeLinear, count, _is_feed)
        figures.append(at_most(REQUESTS_AN_HOUR / 2, f"Linear {measure}", "", linear))
    return figures


def _is_search(path, body):
    return path.endswith("/search/jql")


def _is_feed(path, body):
    return "comments" in body["variables"]


async def _idle_hour(kind, count, is_poll):
    async with kind() as fake:
        config = {fake.name: {"url": fake.url}, "polling": {"intervalSeconds": 0.05}}
        site = Site(f"{fake.name}:{fake.key}", fake, fake.environ, "octo/hello", **config)
        poller = site.trackers.of(fake.name).poller
        await site.poll()
        for _ in range(count):
            await poller.track(site.ticket().ref)
        await site.poll()
        fake.offset += 600
        for _ in range(4):
            await site.poll()
        await poller.learn_accounts()
        fake.requests.clear()
        polling = asyncio.create_task(poller.run())

        def polls():
            return sum(is_poll(path, body) for _, path, _, body, *_ in fake.requests)

        await until(lambda: polls() >= POLLS, 120)
        polling.cancel()
        await asyncio.wait([polling])
        await site.trackers.aclose()
        return round(len(fake.requests) / polls() * 3600 / Polling().interval_seconds)
