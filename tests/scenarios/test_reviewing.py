"""An agent takes its part in a review, through the installed command."""

import re

from tests.scenarios.world import Ticket
from tests.scratch import until


async def agent_runs(ticket, *words, code=0):
    world = ticket.world
    token = world.daemon.tokens.for_agent(ticket.ref, ticket.item.agent.epoch)
    env = {"THE_LOOP_URL": world.daemon.url, "THE_LOOP_TOKEN": token, "THE_LOOP_WORK_ITEM": ticket.ref}
    done = await world.cli(*words, env=env)
    print("$", *words, "\n", done.stdout, done.stderr)
    assert done.returncode == code
    await world.settle()
    return done.stdout + done.stderr


async def test_an_agent_answers_resolves_edits_and_reruns_and_only_a_person_approves(make_world):
    world = await make_world(login="octocat", validate=True)
    ticket = await world.ticket_at("review")
    await ticket.fate(ticket.pull.review("commented", "Say why in the description.", by="hubot"))
    await ticket.agent.hears(f"the-loop comment --pr {ticket.pull.ref} TEXT")
    await ticket.fate(first := ticket.pull.comment_on_line("Why this word?", "greeting.txt"))
    await ticket.agent.hears("Why this word?")
    thread = re.search(r"--reply-to (\d+)", ticket.agent.heard)[1]

    assert "Answer it first" in await agent_runs(ticket, "pr", "resolve", thread, code=1)
    await agent_runs(ticket, "pr", "resolve", thread, "the-loop approve")
    assert first.resolved and len(ticket.events("message.queued")) == 2 and not ticket.item.gate.votes

    await agent_runs(ticket, "pr", "edit", "--body", "Because people like it.")
    await until(lambda: len(ticket.events("gate.opened")) == 2)
    assert ticket.pull.text == "Because people like it.\n\nCloses #1"

    ticket.pull.set_check("test", "failure")
    await ticket.agent.hears("If it looks flaky")
    assert "Running again: `test`" in await agent_runs(ticket, "pr", "rerun")
    await world.advance(2)
    await ticket.comment("approve")
    assert "was approved with" in await agent_runs(ticket, "pr", "edit", "--title", "Another", code=1)
    assert not ticket.pull.merged
    ticket.pull.set_check("test", "success")
    await until(lambda: ticket.issue.closed)


async def test_a_review_is_one_review_with_findings_on_their_lines_and_takes_follow_ups(make_world):
    world = await make_world(login="octocat", validate=True)
    world.repo.push("idea", {"idea.txt": "one\ntwo\n"})
    ticket = Ticket(world, pull := world.repo.open_pull("idea", by="hubot"))
    await ticket.comment("the-loop review")
    await ticket.agent.hears("PATH:LINE")
    summary = "approve\n\n### `idea.txt:1-2` Too short\nSay more.\n\n### `README.md:1` Stale\nMention it."
    await agent_runs(ticket, "graph", "complete", "--summary", summary)
    (review,), (finding,) = pull.reviews, pull.inline_comments
    assert (review.state, finding.first_line, finding.line) == ("COMMENTED", 1, 2)
    assert "Mention it." in review.text and "Say more." in finding.text and not ticket.events("message.queued")

    await ticket.fate(finding.reply("How much more?", by="hubot"))
    await ticket.agent.hears(f"--reply-to {finding.id} ")
    await agent_runs(ticket, "comment", "--reply-to", finding.id, "A line.")
    assert pull.inline_comments[-1].parent is finding
    assert "whose branch you work on" in await agent_runs(ticket, "pr", "resolve", finding.id, code=1)
