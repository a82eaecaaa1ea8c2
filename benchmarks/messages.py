"""From a comment to the agent's pane."""

import asyncio
import statistics
import time

from benchmarks import load, stores
from benchmarks.figures import Figure, at_most, together, versus
from benchmarks.rig import REMARK, Ours, merged
from tests.fakes.github.model import PERSON
from tests.fakes.slack import FakeSlack
from tests.scratch import until

AGENTS, SAMPLES, BURST, FLOOD, CLIENTS = 20, 60, 400, 5000, 32
GAP = 0.2  # Between single comments, so that each finds its side at rest.
DRAIN = 15  # How long a backlog is watched.
PEERS_INTERVAL, POLLED = 60, 23  # A prime number of comments, spread evenly, meets every phase of both sides' polls.


async def acks(bench):
    async def flood(side):
        issues = await side.agents(AGENTS)
        notes = [side.note(issues[i % AGENTS]) for i in range(FLOOD)]
        offered = await load.ceiling([note.request for note in notes], CLIENTS)
        began = time.monotonic()
        seconds, accepted = await load.send_all(side.webhook_port, [note.request for note in notes], CLIENTS)
        decided = await _decided(side) - began if isinstance(side, Ours) else None
        times = await _own_arrivals(side, notes, DRAIN)
        return accepted / seconds, FLOOD - accepted, decided, len(times), len(times) / (max(times) - began), offered

    rate, refused, decided, arrived, passed_on, offered = await bench.each(flood)
    async with Ours() as side:
        await stores.fill(side, items=10_000, events=200_000)
        crowded = (await flood(side))[0]
    kept = crowded / rate[0]
    return [
        versus(f"Durable acknowledgements, {CLIENTS} clients", "/s", *rate, times=5),
        Figure("The same with 10,000 items", "/s", crowded, target="within 20%", met=kept >= 0.8),
        at_most(0, f"Of {FLOOD:,} webhooks, not acknowledged", "", *refused),
        Figure(f"From the first webhook until all {FLOOD:,} are decided", "s", decided[0]),
        Figure(f"In their panes {DRAIN} s after the last acknowledgement", "", *arrived),
        versus("That backlog, into panes", "/s", *passed_on),
        Figure("The load generator, against a server that does nothing", "/s", offered[0]),
    ]


async def _decided(side):
    with side.reader() as reader:
        waiting = "SELECT 1 FROM inbox WHERE fate IS NULL AND key LIKE 'github:%'"
        await until(lambda: not reader.db.execute(waiting).fetchone(), 300)
    return time.monotonic()


async def _own_arrivals(side, notes, patience):
    """When each note reached its own ticket's pane, for those that did."""
    deadline = time.monotonic() + patience
    while True:
        heard = side.heard()
        own = ([at for number, at in heard.get(note.mark, ()) if number == note.number] for note in notes)
        times = [found[0] for found in own if found]
        if len(times) == len(notes) or time.monotonic() > deadline:
            return times
        await asyncio.sleep(0.25)


async def _by_webhook(side, issue):
    note, began = side.note(issue), time.monotonic()
    await side.send(note.request)
    return await _ms_until(side, note.mark, began)


async def _ms_until(side, mark, began):
    await asyncio.sleep(GAP)
    return (await side.arrival(mark) - began) * 1000


async def latency(bench):
    async def measure(side):
        issues = await side.agents(AGENTS)
        delays = [await _by_webhook(side, issues[i % AGENTS]) for i in range(SAMPLES)]
        if isinstance(side, Ours):
            with side.reader() as reader:
                await until(lambda: len(reader.events(10_000, event="message.read")) >= SAMPLES + 2 * AGENTS)
        return statistics.median(delays), statistics.quantiles(delays, n=20)[-1]

    median, p95 = await bench.each(measure)
    return [
        versus("Comment to pane, median", "ms", *median, times=8),
        versus("Comment to pane, p95", "ms", *p95, times=8),
    ]


async def burst(bench):
    async def measure(side):
        issues = await side.agents(AGENTS)
        notes = [side.note(issues[i % AGENTS]) for i in range(BURST)]
        began = time.monotonic()
        await load.send_all(side.webhook_port, [note.request for note in notes], clients=1)
        times = await _own_arrivals(side, notes, 120)
        await asyncio.sleep(1)
        extra = sum(len(side.heard()[note.mark]) for note in notes) - len(times)
        return len(times) / (max(times) - began), BURST - len(times), extra

    rate, lost, extra = await bench.each(measure)
    return [
        versus(f"{BURST} comments over {AGENTS} agents", "/s", *rate, times=15),
        at_most(0, "Of those, lost", "", *lost),
        at_most(0, "Of those, repeated or in another pane", "", *extra),
    ]


async def slack(bench):
    async with FakeSlack() as chat:
        channel, person = chat.channel("builds"), chat.user("Octocat")
        people = [{"github": PERSON, "slack": person}]
        settings = {"slack": {"channel": "#builds", "apiUrl": chat.url}, "routing": {"authorizedUsers": people}}
        async with Ours(settings, chat.environ) as side:
            await side.start()
            issues = await side.agents(4)
            await until(lambda: chat.sockets and len(channel.top) >= len(issues), 60)
            by_slack, by_webhook = [], []
            for i in range(SAMPLES // 2):
                began = time.monotonic()
                chat.say(person, channel.top[i % len(issues)], f"{chat.mention} MARK-0{i} {REMARK}")
                by_slack.append(await _ms_until(side, f"MARK-0{i}", began))
                by_webhook.append(await _by_webhook(side, issues[i % len(issues)]))
    ours, base = statistics.median(by_slack), statistics.median(by_webhook)
    return [
        Figure("Slack message to pane, median", "ms", ours, target="within 1.5× of a webhook", met=ours <= 1.5 * base),
        Figure("Webhook to pane, in turns with those", "ms", base),
    ]


async def polling(bench):
    """Both sides wait at once: the minute is nearly all sleep."""
    no_webhooks = {"webhooks": {"ghWebhook": {"enabled": False}}}
    async with together(bench.sides(no_webhooks, {"polling": {"enabled": True}}, gateway=False)) as sides:
        tickets = [await _polled_agents(side) for side in sides]
        median, requests, quota = zip(*await asyncio.gather(*map(_polled, sides, tickets)), strict=True)
    return [
        versus("Comment to pane by polling alone, median", "s", *median, times=10),
        Figure("GitHub requests in an idle poll, 10 agents", "", *requests),
        at_most(0, "Of those, counted against the quota", "", *quota),
    ]


async def _polled_agents(side):
    """Webhooks start the agents. Then the side restarts, to poll at once."""
    side.settings, polled = {}, side.settings
    side.configure()
    await side.start()
    issues = await side.agents(10)
    await side.kill()
    side.settings = polled
    side.configure()
    await side.start()
    await asyncio.sleep(3)
    return issues


async def _polled(side, issues):
    written = {}
    for i in range(POLLED):
        written[f"MARK-0{i}"] = time.monotonic()
        issues[i % len(issues)].comment(f"MARK-0{i} {REMARK}")
        await asyncio.sleep(PEERS_INTERVAL / POLLED)
    delays = [await side.arrival(mark) - began for mark, began in written.items()]
    await asyncio.sleep(3)
    await side.kill()
    side.settings = merged(side.settings, {"polling": {"intervalSeconds": 1}})
    side.configure()
    await side.start()
    return statistics.median(delays), *await _idle_poll(side, 3)


async def _idle_poll(side, polls):
    """The requests of a poll that finds nothing, and how many of them GitHub would count."""

    def beginnings():
        requests = side.github.requests
        return [i for i, one in enumerate(requests) if one.path.endswith("/issues") or "issues(states" in str(one.body)]

    first = len(beginnings()) + 2
    await until(lambda: len(beginnings()) > first + polls, 120)
    made = side.github.requests[beginnings()[first] : beginnings()[first + polls]]
    return len(made) / polls, sum(request.status != 304 for request in made) / polls


async def quiet(bench):
    found = []
    for items in (10, 1000):
        async with Ours({"polling": {"intervalSeconds": 0.1}}) as side:
            await stores.fill(side, items=items, events=0, still_open=1)
            await asyncio.sleep(3)
            found.append(await _idle_poll(side, 48))
    (few, _), (many, quota) = found
    # One request in twelve polls asks after a single ticket, and may fall on either side of the count's edge.
    flat = many <= few + 1 / 48 + 1e-9
    return [
        Figure("GitHub requests in an idle poll, 10 quiet items", "", few),
        Figure("The same with 1,000", "", many, target="no more", met=flat),
        at_most(0, "Of those, counted against the quota", "", quota),
    ]
