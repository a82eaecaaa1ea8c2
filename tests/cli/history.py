"""Items as the daemon would have stored them."""

from the_loop.core.model import refs
from the_loop.core.model.item import Item, Over, Run, Running, Status
from the_loop.core.model.values import Repo, Ticket
from the_loop.process.state import Ended, PullRecord, Selections, Terminal

AT = "2026-10-02T22:30:00Z"
REPO = Repo("octo/hello", "https://github.com/octo/hello.git", "main")


def item(number, title="Fix the parser", waits_for="agent", since=1000.0, repo="octo/hello", run=(), **fields):
    ref = refs.issue(repo, number)
    status = Status(waits_for, "approve the commits" if waits_for == "person" else "working", "", since)
    if waits_for == "person":
        status.next_command = f"the-loop approve {refs.short(ref)}"
    run = Run("do", **{"loop": "pdlc-adhoc-loop", "node": "work", **dict(run)})
    fields = {"life": Running()} | fields
    return Item(ref, since, Ticket(title, "", REPO), run=run, status=status, **fields)


def ended(number, outcome="completed", recorded=True, **fields):
    pull = PullRecord("github:octo/hello#40", "https://github.com/octo/hello/pull/40", "merged")
    terminal = Terminal(
        work_item=f"issue-{number}",
        loop="pdlc-work-item-loop",
        node="complete",
        phase="complete",
        completed=outcome == "completed",
        completed_at=AT,
        selections=Selections(harness="codex"),
        pull_requests=(pull,),
        spec_dir=f"docs/specs/issue-{number}",
        evidence=("verification.md",),
        recorded_at=AT,
    )
    stamp = Ended("closed", "issue", "issue-closed", "webhook", "octocat", AT, outcome, terminal if recorded else None)
    return item(number, waits_for="nobody", life=Over(stamp, 2000.0 + number), **fields)


def keep(machine, *items):
    with machine.store() as store:
        for one in items:
            store.save(one, None)
