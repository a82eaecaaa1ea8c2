"""The real Claude Code CLI, the installed daemon and the real Gitea, together. Only the model is scripted."""

import re

import pytest

from tests.agents.colleague import SUMMARY
from tests.agents.office import Office, until
from tests.gitea.world import OnGitea

pytestmark = [pytest.mark.agents, pytest.mark.timeout(900)]


class GiteaOffice(OnGitea, Office):
    pass


async def test_claude_code_takes_a_ticket_through_start_to_a_merge_under_branch_protection(gitea_server, tmp_path):
    settings = {"repositories": [{"name": "octo/hello", "testCommand": "grep hello greeting.txt"}]}
    async with GiteaOffice(gitea_server, tmp_path, "claude", settings, private=True) as office:
        rules = {"required_approvals": 1, "dismiss_stale_approvals": True, "block_on_outdated_branch": True}
        office.repo.protect(enable_status_check=True, status_check_contexts=["test", "the-loop/gates"], **rules)
        ticket = office.issue("Greet people", "It should say hello.")

        async def asked_at(gate):
            await until(lambda: ticket.item.node == gate and ticket.item.gate and ticket.item.gate.shown)
            await until(lambda: ticket.item.agent.state in ("idle", "off") and not ticket.item.agent.has_unread)

        ticket.issue.comment("the-loop start")
        [checklist] = await until(lambda: [one for one in ticket.issue.comments if "- [ ]" in one.body])
        checklist.edit(re.sub(r"- \[x\] (?=.*(self-review|capability-docs))", "- [ ] ", checklist.body), by="octocat")
        ticket.issue.comment("the-loop execute")
        for gate in ("requirements-approval", "design-approval"):
            await asked_at(gate)
            ticket.issue.comment("approve")
        await asked_at("human-approval")
        assert {"self-review", "capability-docs"} <= set(ticket.item.run.selections.skipped)

        pull = ticket.pull
        pull.comment_on_line("Why lower case?", "greeting.txt")
        await until(lambda: "Heard: Why lower case?" in [one.text for one in pull.inline_comments])
        approved, checkout = pull.head, ticket.agent.checkout
        office.repo.push("main", {"other.txt": "meanwhile\n"})
        pull.set_check()
        assert pull.obstacle()
        pull.review("approved")
        await until(lambda: pull.head != approved)
        assert not pull.merged
        pull.set_check()

        await until(lambda: ticket.item.ended and not ticket.item.workspace.teardown and SUMMARY in ticket.said)
        assert pull.merged and ticket.issue.closed and ticket.item.ended.outcome == "completed"
        assert office.repo.file("greeting.txt").startswith("hello\n") and office.repo.file("other.txt")
        assert not checkout.exists() and not office.cli_process(ticket)
        assert all(office.gitea.token not in str(turn.request) for turn in office.model.turns)
