"""Real daemons, tmux, git and sandboxed agents, with faults at random moments. Only GitHub and Slack are fakes.

`python -m tests.faults.campaign [SEED | soak]` runs the full size and prints what it counted.
"""

import asyncio
import contextlib
import math
import random
import resource
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import psutil

from benchmarks import load
from benchmarks.rig import SECRET, Ours
from tests.fakes.github.model import PERSON
from tests.fakes.slack import FakeSlack
from tests.scratch import until

HERE = Path(__file__).parent
FAULTS = ("agent", "agent", "agent", "tmux", "github", "github_limit", "lost_reply", "slack", "slack_limit", "disk")
MERGE = "PUT .*/merge"
MERGE_KILLS = ("before a merge took effect", "after a merge, before its reply", "just after a merge's reply")
HARM = ("lost", "misrouted", "out of order", "repeated without cause", "commands repeated", "commands lost")
HARM += ("comments repeated", "pull requests repeated", "merges repeated", "not completed", "left behind")


class Installation(Ours):
    """A daemon that is this process's own child, and a person who does what each item asks of them."""

    webhook_path = "/gh-webhook"

    def __init__(self, slack, places):
        self.slack, self.channel, self.member = slack, slack.channel("builds"), slack.user("Octocat")
        routing = {"authorizedUsers": [{"github": PERSON, "slack": self.member}], "maxSessions": places}
        settings = {"routing": routing, "slack": {"channel": "#builds", "apiUrl": slack.url}}
        super().__init__(settings | {"polling": {"intervalSeconds": 1}}, slack.environ)
        self.issues, self.commands, self.sent, self.answered, self.lines = [], [], {}, {}, []

    def configure(self):
        super().configure()
        (self.root / "bin/claude").write_text(f"#!{sys.executable} -IS\n{(HERE / 'agent.py').read_text()}")
        self.offset, self.log = self.root / "offset", self.root / "daemon.log"
        self.offset.write_text("0")
        self.github.webhooks.connect(f"http://127.0.0.1:{self.webhook_port}{self.webhook_path}", SECRET)

    def begin(self):
        command = [sys.executable, "-P", HERE / "sleeper.py", self.offset, "daemon", "run"]
        with self.log.open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.daemon = subprocess.Popen(command, env=self.environ, cwd=self.root, **streams)

    async def ready(self):
        async def answers():
            self.assert_running()
            health = await load.exchange(self.port, load.request("GET", "/api/v1/health"))
            return load.status(health) and self.state.address.exists()

        await until(answers, 120)

    def assert_running(self):
        assert self.daemon.poll() is None, f"Exit code {self.daemon.returncode}. {self.log.read_text()[-3000:]}"

    def errors(self):
        errors = (line.partition(" ERROR ")[2][:90] for line in self.log.read_text().splitlines())
        return Counter(filter(None, errors)).most_common(10)

    def open_ticket(self):
        self.issues.append(issue := self.open_issue())
        self.order(issue, "the-loop do")
        return issue

    def order(self, issue, text):
        self.commands.append(issue.comment(text))

    def write_to(self, issue, in_slack=False):
        mark = f"MARK-{len(self.sent)}"
        text = f"{mark} Please also think of the header row. END"
        root = in_slack and next((top for top in self.channel.top if f"#{issue.number}>" in top.text), None)
        self.slack.say(self.member, root, text) if root else issue.comment(text)
        self.sent[mark] = issue.number, "slack" if root else "github"

    def arrivals(self):
        """Each mark with its ticket, the agent's generation and the message's number, in the order of arrival."""
        self.lines += [(mark, *map(int, rest)) for mark, *rest in map(str.split, self._journal.readlines())]
        return self.lines

    def items(self):
        with self.reader() as reader:
            return {issue: reader.item(issue.ref) for issue in self.issues}

    def attend(self, approvals=0):
        """Answer each wait once, with at most so many approvals. Returns the items that are not yet over."""
        items = self.items()
        for issue, item in items.items():
            verb = [*item.status.next_command.split(), "", ""][1] if item else ""
            if verb == "attach" and item.agent.state == "blocked":
                verb = "resume"
            is_asked = item and item.gate and item.gate.shown.keys() - {"slack"}  # An answer to no request is refused.
            approves = verb == "approve" and is_asked and approvals > 0 and self.would_approve(issue)
            wanted = verb in ("resume", "cleanup") or approves
            if wanted and item.status.waits_for == "person" and self.answered.get(issue) != item.status:
                self.answered[issue] = item.status
                approvals -= verb == "approve"
                self.order(issue, f"the-loop {verb}")
        return [
            item
            for item in items.values()
            if not (item and item.ended) or item.workspace.teardown or item.workspace.unsaved
        ]

    def would_approve(self, issue):
        return True

    async def wait_for(self, condition, patience, approvals=0):
        deadline = time.monotonic() + patience
        while not condition(self.attend(approvals)) and time.monotonic() < deadline:
            await asyncio.sleep(0.5)

    def backlog(self):
        return len(self.sent) - len({line[0] for line in self.arrivals()})

    def has_heard_all(self, _):
        return not self.backlog()


class Campaign:
    kinds_of_fault = FAULTS

    def __init__(self, side, seed, kills):
        self.side, self.random, self.kills, self.counts = side, random.Random(seed), kills, Counter()
        self.faults = []

    async def run(self, items, messages):
        side, first = self.side, self.kills * 7 // 10
        side.begin()
        await side.ready()
        await until(lambda: side.github.calls("GET .*/issues/comments"))
        for _ in range(items):
            side.open_ticket()
        await side.wait_for(lambda open_items: all(item and item.node for item in open_items), 300)
        for life in range(first):
            await self._live_and_die(messages * (life + 1) // first - len(side.sent), approvals=0)
            if life == first // 2:
                await self.clock()
        self.counts["messages that arrived before the last kill among them"] = len(side.sent) - side.backlog()
        await side.wait_for(side.has_heard_all, 600)
        for life in range(self.kills - first):
            await (self._live_and_die(0, approvals=1) if life % 2 else self._die_at_a_merge(MERGE_KILLS[life % 3]))
        self.counts["merges before the last kill"] = sum(pull.merged for pull in side.repo.pulls)
        await side.wait_for(lambda open_items: not open_items, 600, approvals=math.inf)
        return self.counts + self._count() + self._count_merges()

    async def _live_and_die(self, messages, approvals):
        """One life of the daemon, with one other fault in it. One in five ends before it is even ready."""
        side, chosen = self.side, self.random
        if lives := chosen.random() < 0.8:
            await side.ready()
            # A daemon that never catches up would be killed only while it reads its backlog.
            await side.wait_for(lambda _: side.backlog() <= messages, 5)
        writing = asyncio.create_task(self._write(messages))
        if lives:
            self.faults = self.faults or chosen.sample(self.kinds_of_fault, len(self.kinds_of_fault))
            self.counts[f"faults: {self.faults[-1]}"] += 1
            await asyncio.sleep(chosen.uniform(0, 0.5))
            await getattr(self, self.faults.pop())()
            side.attend(approvals)
        await asyncio.sleep(chosen.uniform(0, 1.5))
        self._kill_daemon()
        await writing

    async def _die_at_a_merge(self, moment):
        """Chance would seldom put a kill in these few milliseconds."""
        side, github = self.side, self.side.github
        await side.ready()
        earlier, status = len(github.calls(MERGE)), 503 if moment == MERGE_KILLS[0] else 200
        fault = github.fail(MERGE, status) if status == 503 else github.hold_reply(MERGE, math.inf)
        given = len(side.commands)
        await side.wait_for(lambda _: "the-loop approve" in [one.body for one in side.commands[given:]], 300, 1)
        await until(lambda: status in [call.status for call in github.calls(MERGE)[earlier:]], 300, "a merge")
        if moment == MERGE_KILLS[2]:
            fault.end()
            await asyncio.sleep(self.random.uniform(0, 0.1))
        self._kill_daemon()
        fault.end()
        self.counts[f"kills {moment}"] += 1

    def _kill_daemon(self):
        side = self.side
        side.assert_running()
        side.daemon.kill()
        side.daemon.wait()
        self.counts["kills"] += 1
        side.begin()

    async def _write(self, count):
        for _ in range(count):
            self.side.write_to(self.random.choice(self.side.issues), in_slack=self.random.random() < 0.05)
            await asyncio.sleep(2 / count)

    def _kill(self, fits, most):
        found = []
        for process in self.side.processes():
            with contextlib.suppress(psutil.Error):
                found += [process] * fits(process)
        for process in self.random.sample(found, min(most, len(found))):
            with contextlib.suppress(psutil.Error):
                process.kill()
                self.counts["agents and tmux servers killed"] += 1

    async def agent(self):
        self._kill(lambda process: process.name() == "claude", most=3)

    async def tmux(self):
        self._kill(lambda process: process.name() == "tmux: server", most=1)

    async def github(self):
        asyncio.get_running_loop().call_later(3, self.side.github.fail("", 503).end)

    async def github_limit(self):
        self.side.github.fail("", 403, times=3, retry_after=2)

    async def lost_reply(self):
        self.side.github.lose_reply("POST|PUT", times=3)

    async def slack(self):
        async with self.side.slack.outage():
            await asyncio.sleep(1)

    async def slack_limit(self):
        self.side.slack.rate_limit("chat.postMessage", 3)

    async def disk(self):
        """No write of the daemon's succeeds for a while, nor any of the programs that it starts meanwhile."""
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(self.side.daemon.pid, resource.RLIMIT_FSIZE, (0, hard))
        await asyncio.sleep(1.5)
        for process in self.side.processes():
            with contextlib.suppress(ProcessLookupError):
                _, own = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)  # An agent's has a ceiling.
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (own, own))

    async def clock(self):
        await self.side.ready()
        self.side.offset.write_text("28800")
        self.side.github.advance(28800)
        self.side.daemon.send_signal(signal.SIGUSR1)
        self.counts["faults: clock"] += 1

    def _count(self):
        side, counts, seen = self.side, Counter(), defaultdict(list)
        counts["items"], counts["messages"] = len(side.issues), len(side.sent)
        counts["messages by Slack"] = sum(surface == "slack" for _, surface in side.sent.values())
        with side.reader() as reader:
            resent = [(row.work_item, row.fields) for row in reader.events(10**6, event="message.unconfirmed")]
            obeyed = Counter(row.fields["url"] for row in reader.events(10**6, event="command.received"))
        newest = Counter()
        for mark, ticket, generation, number in side.arrivals():
            counts["misrouted"] += ticket != side.sent[mark][0]
            if not seen[mark]:
                counts["out of order"] += number < newest[ticket]
                newest[ticket] = max(newest[ticket], number)
            else:
                earlier, first_number = seen[mark][-1]
                unconfirmed = any(
                    ref.endswith(f"#{ticket}") and x["first"] <= number <= x["through"] for ref, x in resent
                )
                excused = number == first_number and (generation > earlier or unconfirmed)
                counts["repeated under the same number" if excused else "repeated without cause"] += 1
            seen[mark].append((generation, number))
        lost = [(mark, *side.sent[mark]) for mark in side.sent if not seen[mark]]
        counts["lost"], counts["commands"] = len(lost), len(side.commands)
        counts["commands repeated"] = sum(times > 1 for times in obeyed.values())
        counts["commands lost"] = sum(command.url not in obeyed for command in side.commands)
        counts["pull requests repeated"] = len(side.repo.pulls) - len({pull.branch for pull in side.repo.pulls})
        for issue, item in side.items().items():
            ours = [comment.body for comment in issue.comments if comment.author != PERSON]
            counts["comments repeated"] += len(ours) - len(set(ours))
            if not (issue.closed and item and item.merged and item.ended and item.ended.outcome == "completed"):
                counts["not completed"] += 1
                print(issue.ref, item and (item.node, item.status, item.agent, item.ended))
            counts["left behind"] += any(Path(path).exists() for path in (item.workspace.paths if item else ()))
        counts["left behind"] += sum(process.name() == "claude" for process in side.processes())
        print("lost:", lost[:20]) if lost else None
        return counts

    def _count_merges(self):
        side, counts = self.side, Counter()
        merged = set()
        for call in side.github.calls(MERGE):
            counts["merges repeated"] += call.path in merged  # Asking again counts, though GitHub would refuse.
            merged |= {call.path} if call.status == 200 else set()
        counts["merges"] = len(merged)
        return counts


async def campaign(seed, items, messages, kills):
    async with FakeSlack() as slack, Installation(slack, places=items - 2) as side:
        try:
            return await Campaign(side, seed, kills).run(items, messages)
        finally:
            print(f"Seed {seed}. The daemons logged these errors:", side.errors())


async def soak(waves, items, messages):
    """One daemon takes wave after wave of tickets to a merge. Returns what it holds after each."""
    async with FakeSlack() as slack, Installation(slack, places=items) as side:
        side.begin()
        await side.ready()
        daemon, held = psutil.Process(side.daemon.pid), []
        for _ in range(waves):
            issues = [side.open_ticket() for _ in range(items)]
            await side.wait_for(lambda open_items: all(item and item.gate for item in open_items), 120)
            for pull in side.repo.pulls[-items:]:
                pull.set_check()
            for count in range(messages):
                side.write_to(issues[count % items])
                await asyncio.sleep(0.005)
            await side.wait_for(side.has_heard_all, 120)
            await side.wait_for(lambda open_items: not open_items, 120, approvals=math.inf)
            assert side.has_heard_all(None) and not side.attend()
            with side.reader() as reader:
                await until(lambda: not reader.db.execute("SELECT 1 FROM outbox WHERE lane != 'chat'").fetchone(), 120)
            held.append((daemon.memory_info().rss / 2**20, daemon.num_fds(), len(side.processes())))
        return held


def report(run, harm):
    began, counted = time.monotonic(), asyncio.run(run)
    print(*(f"{name}: {counted[name]:,}" for name in dict.fromkeys([*sorted(counted), *harm])), sep="\n")
    print(f"{time.monotonic() - began:.0f} seconds")
    sys.exit(any(counted[name] for name in harm))


if __name__ == "__main__" and sys.argv[1:] == ["soak"]:
    for wave, (mib, descriptors, processes) in enumerate(asyncio.run(soak(waves=40, items=6, messages=600)), start=1):
        print(f"Wave {wave}: {mib:.1f} MiB, {descriptors} descriptors, {processes} processes")
elif __name__ == "__main__":
    report(campaign(int([*sys.argv, 1][1]), items=50, messages=10_000, kills=100), HARM)
