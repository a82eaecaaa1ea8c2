"""The fault campaign on a real Gitea, whose server is killed too, with a merge queue that has work to do.

`python -m tests.faults.gitea_campaign [SEED]` runs the full size and prints what it counted.
"""

import asyncio
import contextlib
import math
import re
import subprocess
import sys
from collections import Counter
from itertools import cycle

from benchmarks.rig import SECRET
from tests.fakes.slack import FakeSlack
from tests.faults import campaign as on_fakes
from tests.faults.campaign import Campaign, Installation, report
from tests.gitea import Gitea, Server
from tests.gitea.server import OWNER
from tests.gitea.world import for_gitea
from tests.scratch import until

APPROVE = "the-loop approve"
FAULTS = ("server", "agent", "server", "tmux", "agent", "disk", "slack")
HARM = (*on_fakes.HARM, "merges against a last word", "red bases", "changes missing", "started before a blocker")
# Tickets take these parts in turn. Two that follow each other make a pair.
PARTS = ("conflicts", "conflicts", "breaks", "breaks", "withdrawn", "blocked", "withdrawn", "plain", "blocked", "plain")
WITHDRAWALS = ("says no", "asks for changes", "deletes", "edits")
TESTS = 'for one in *.first; do [ ! -e "${one%.first}.second" ] || exit 1; done'
MEND = """\
git merge --abort
git merge --no-edit origin/main || sed -i '/^[<=>]\\{{7\\}}/d' *.shared
sh -c '{tests}' || rm {own}
git commit -qam 'Catch up with main'; true
"""
# Gitea runs a repository's hooks in the order of their names, and its own, which records the merge, is `gitea`.
MOMENTS = {
    "after the base moved, before Gitea noted it": "post-receive.d/a-latch",
    "before the base moved": "pre-receive.d/latch",
    "after a merge, before its reply": "post-receive.d/latch",
}
LATCH = """\
#!/bin/sh
grep -q ' refs/heads/main$' && mv "$0.armed" "$0.waiting" 2>/dev/null && while [ -e "$0.waiting" ]; do sleep .05; done
exit 0
"""
SAID, MERGED = (0, 22), 28  # Kinds of row in Gitea's table of comments: a comment or a review, and a merge.


class OnGitea(Installation):
    webhook_path = "/gitea-webhook"

    def __init__(self, server, slack, places):
        super().__init__(slack, places)
        self.server, self.serving = server, asyncio.Lock()
        self.parts, self.blockers, self.approved_heads, self.withheld = {}, {}, {}, set()

    def GitHub(self, root, limits):
        return Gitea(self.server, root)

    def configure(self):
        super().configure()
        self.config["repositories"] = [{"name": self.repo.name, "testCommand": TESTS}]
        self.write_config("config.yaml", for_gitea(self.config, self.server.url))
        self.environ |= {"GITEA_TOKEN": self.environ.pop("GH_TOKEN"), "THE_LOOP_GITEA_WEBHOOK_SECRET": SECRET}
        for name in MOMENTS.values():
            (hook := self.repo.path / "hooks" / name).write_text(LATCH)
            hook.chmod(0o755)

    def open_ticket(self):
        place = len(self.issues)
        part, pair = PARTS[place % len(PARTS)], f"pair-{place // 2}"
        blocker = self.issues[place - 5] if part == "blocked" else None
        in_text = blocker and place % 2
        issue = self.open_issue(f"Blocked by #{blocker.number}") if in_text else self.open_issue()
        if blocker:
            self.blockers[issue] = blocker
            in_text or issue.block_by(blocker)
        self.parts[issue], number = part, issue.number
        own = {"conflicts": f"{pair}.shared", "breaks": f"{pair}.{('first', 'second')[place % 2]}"}.get(part, "")
        work = f"[ -e {number}.txt ] || {{ echo {number} >> {own or '/dev/null'}; ls > {number}.txt; }}"
        (self.root / f"panes/work-{number}").write_text(work)
        (self.root / f"panes/mend-{number}").write_text(MEND.format(tests=TESTS, own=own))
        self.withheld |= {issue} if part == "withdrawn" else set()
        self.issues.append(issue)
        self.order(issue, "the-loop do")

    def pull_of(self, issue):
        return next(pull for pull in self.repo.pulls if pull.branch.endswith(f"-{issue.number}"))

    def would_approve(self, issue):
        return issue not in self.withheld

    def order(self, issue, text):
        if text == APPROVE:
            pull = self.pull_of(issue)
            pull.set_status()
            if any(review.state == "REQUEST_CHANGES" for review in pull.reviews[-1:]):
                pull.reviews[-1].dismiss()
        super().order(issue, text)
        if text == APPROVE:
            self.approved_heads[self.commands[-1].id] = pull.head

    def attend(self, approvals=0):
        return [None] if self.serving.locked() else super().attend(approvals)

    def backlog(self):
        """What is said to a blocked ticket waits with it."""
        arrived, blocked = {line[0] for line in self.arrivals()}, {issue.number for issue in self.blockers}
        return sum(mark not in arrived and ticket not in blocked for mark, (ticket, _) in list(self.sent.items()))


class GiteaCampaign(Campaign):
    kinds_of_fault = FAULTS

    async def run(self, items, messages):
        side, first = self.side, self.kills * 7 // 10
        side.begin()
        await side.ready()
        await until(self._has_polled, 120)
        for _ in range(items):
            side.open_ticket()
        free = items - len(side.blockers)
        await side.wait_for(lambda open_items: sum(bool(item and item.gate) for item in open_items) == free, 600)
        for life in range(first):
            await self._live_and_die(messages * (life + 1) // first - len(side.sent), approvals=0)
            print(f"Kill {life + 1}: {len(side.sent)} messages, {side.backlog()} on their way", flush=True)
        await side.wait_for(side.has_heard_all, 600)
        doubters = list(zip(sorted(side.withheld, key=lambda issue: issue.number), cycle(WITHDRAWALS)))
        aims = cycle((victim, moment) for moment in MOMENTS for victim in ("Gitea", "the daemon"))
        while self.counts["kills"] < self.kills or doubters:
            if doubters:
                await self._withdraw(*doubters.pop(0))
            await self._kill_at_a_merge(*next(aims))
            print(f"Kill {self.counts['kills']}: {len(side.attend())} items open", flush=True)
        await side.wait_for(lambda open_items: len(open_items) <= len(side.withheld), 600, approvals=math.inf)
        side.withheld.clear()
        await side.wait_for(lambda open_items: not open_items, 600, approvals=math.inf)
        return self.counts + self._count() + self._count_merges()

    def _has_polled(self):
        with self.side.reader() as reader:
            return reader.db.execute("SELECT 1 FROM notes WHERE key LIKE 'gitea%'").fetchone()

    async def _write(self, count):
        side = self.side
        for _ in range(count):
            issue = self.random.choice(side.issues)
            async with side.serving:
                if self.random.random() < 0.05 and issue not in side.blockers:
                    side.write_to(issue, in_slack=True)
                else:
                    await asyncio.to_thread(side.write_to, issue)

    async def server(self, meanwhile=lambda: None):
        """Between two of people's calls, so that they know what they have said, but at any point of the daemon's."""
        async with self.side.serving:
            self.side.server.kill()
            meanwhile()
            await asyncio.to_thread(self.side.server.serve)
        self.counts["kills of Gitea"] += 1

    async def _withdraw(self, issue, how):
        """Only a running check holds the merge, so the withdrawal is surely before it. No webhook tells of it."""
        side, pull = self.side, self.side.pull_of(issue)
        await side.ready()
        pull.set_status(state="pending")
        side.commands.append(approval := issue.comment(APPROVE))
        await until(lambda: side.items()[issue].approved, 120)
        url, side.github.webhooks.url = side.github.webhooks.url, None
        side.github.advance(1)  # Gitea's times are in seconds.
        {
            "says no": lambda: issue.comment("Wait, this drops the header row."),
            "asks for changes": lambda: pull.review("changes_requested"),
            "deletes": approval.delete,
            "edits": lambda: approval.edit("I spoke too soon."),
        }[how]()
        await asyncio.sleep(0.1)
        side.github.webhooks.url = url
        pull.set_status()
        self.counts[f"withdrawals: {how}"] += 1
        if self.counts["kills"] < self.kills:
            await asyncio.sleep(self.random.uniform(0, 1))
            self._kill_daemon()

    async def _kill_at_a_merge(self, victim, moment):
        side = self.side
        await side.ready()
        armed, waiting = (side.repo.path / f"hooks/{MOMENTS[moment]}.{state}" for state in ("armed", "waiting"))
        armed.touch()
        side.attend(approvals=2)
        await side.wait_for(lambda _: waiting.exists() or not self._is_merging(), 300)
        with contextlib.suppress(FileNotFoundError):
            armed.unlink()
        if waiting.exists():
            self.counts[f"kills of {victim} {moment}"] += 1
            if victim == "Gitea":
                return await self.server(waiting.unlink)
        if self.counts["kills"] < self.kills or waiting.exists():
            self._kill_daemon()
        waiting.unlink(missing_ok=True)

    def _is_merging(self):
        side = self.side
        with side.reader() as reader:
            obeyed = {row.fields["url"] for row in reader.events(10**6, event="command.received")}
        items = (item for issue, item in side.items().items() if issue not in side.withheld)
        approved = any(item.approved and item.next_pull and not item.next_pull.conflict for item in items)
        return approved or any(order.url not in obeyed for order in side.commands)

    def _count_merges(self):
        """From Gitea's own tables and repository, with nothing that the daemon says."""
        side, repo, counts = self.side, self.side.repo, Counter()
        history = [line.split(" ", 1) for line in repo.git.run("log", "--format=%H %s", "main").splitlines()]
        for commit, _ in history:
            (tree := side.root / "trees" / commit).mkdir(parents=True)
            for name in repo.git.run("ls-tree", "--name-only", commit).split():
                (tree / name).touch()
            counts["red bases"] += bool(subprocess.run(TESTS, shell=True, cwd=tree).returncode)
        landed = Counter(int(number) for _, subject in history for number in re.findall(r"\(#(\d+)\)$", subject))
        counts["merges"], counts["merges repeated"] = len(landed), landed.total() - len(landed)
        for place, issue in enumerate(side.issues):
            seen = repo.file(f"{issue.number}.txt")
            shared = repo.file(f"pair-{place // 2}.shared") if side.parts[issue] == "conflicts" else str(issue.number)
            counts["changes missing"] += not (seen and str(issue.number) in (shared or "").split())
            if seen:
                counts["merges against a last word"] += not self._was_last_word(issue)
            if seen and (blocker := side.blockers.get(issue)):
                counts[
                    "started after a blocker" if f"{blocker.number}.txt" in seen else "started before a blocker"
                ] += 1
        with side.reader() as reader:
            for name, event in {"sent back by the queue": "queue.failed", "conflicts": "pr.conflicts"}.items():
                counts[name] = len(reader.events(10**6, event=event))
        return counts

    def _was_last_word(self, issue):
        side, pull = self.side, self.side.pull_of(issue)
        query = """SELECT comment.id, comment.type, comment.content, user.name FROM comment
            JOIN user ON user.id = comment.poster_id JOIN issue ON issue.id = comment.issue_id
            WHERE issue.repo_id = ? AND issue.`index` IN (?, ?) ORDER BY comment.id"""
        last = None
        for key, kind, text, author in side.server.query(query, side.repo.id, issue.number, pull.number):
            if kind == MERGED:
                break
            if kind in SAID and author == OWNER and text != "the-loop resume":
                last = key
        return side.approved_heads.get(last) == pull.head


async def campaign(server, seed, items, messages, kills):
    async with FakeSlack() as slack, OnGitea(server, slack, places=items) as side:
        try:
            return await GiteaCampaign(side, seed, kills).run(items, messages)
        finally:
            print(f"Seed {seed}. The daemons logged these errors:", side.errors())


if __name__ == "__main__":
    with contextlib.closing(Server()) as gitea:
        report(campaign(gitea.start("level"), int([*sys.argv, 1][1]), items=50, messages=10_000, kills=100), HARM)
