"""A backlog: labels start tickets, blockers hold them, and priority orders them."""

import pytest

from tests.scratch import repository, until
from the_loop.core.model.refs import short


async def labelled(world, *labels, **options):
    ticket = world.issue(**options)
    for label in (*labels, "the-loop"):
        ticket.issue.label(label)
    await until(lambda: ticket.item and ticket.item.node)
    return ticket


async def merge(ticket, files=None):
    await ticket.agent.hears("graph complete")
    ticket.agent.commit(files or {f"{ticket.issue.number}.txt": "done\n"})
    await ticket.agent.open_pull()
    ticket.pull.set_check()
    assert (await ticket.agent.claim()).ok
    await ticket.comment("approve")
    await ticket.agent.hears("finish-tasks")
    await ticket.agent.finish()


async def test_a_label_an_assignment_or_an_opening_command_starts_a_ticket_if_it_is_an_authorised_persons(either_world):
    world = either_world
    ignored = [world.issue(), world.issue(), world.issue(body="the-loop do", by="stranger"), world.issue()]
    ignored[0].issue.label("the-loop", by="stranger")
    ignored[1].issue.assign(world.github.login, by="stranger")
    ignored[3].issue.assign("hubot")
    started = [
        world.issue(by="stranger"),
        world.issue(),
        world.issue(),
        world.issue(body="Greet.\r\n\r\nThe-loop start"),
    ]
    started[0].issue.label("The-Loop")
    started[1].issue.label("the-loop:start")
    started[2].issue.assign(world.github.login)
    started[3].issue.announce("opened", "octocat")
    await until(lambda: all(ticket.item and ticket.item.node for ticket in started))
    await world.settle()
    assert [ticket.item.run.verb for ticket in started] == ["do", "start", "do", "start"]
    assert not any(ticket.item for ticket in ignored)


async def test_a_label_starts_one_run_and_only_a_new_one_starts_another(either_world):
    ticket = await labelled(either_world)
    await ticket.comment("the-loop stop")
    await either_world.advance(5)
    ticket.issue.label("bug")
    await ticket.comment("Just a remark.")
    assert ticket.item.ended and len(ticket.events("item.started")) == 1
    ticket.issue.unlabel("the-loop")
    ticket.issue.label("the-loop")
    await until(lambda: len(ticket.events("item.started")) == 2)


async def test_a_label_from_before_the_project_was_first_seen_starts_nothing(world):
    old = world.issue()
    world.github.advance(-3600)
    old.issue.label("the-loop")
    world.github.advance(3600)
    old.issue.label("bug")
    await labelled(world)
    assert old.item is None


async def test_slots_go_by_priority_and_then_by_age_and_taking_the_label_off_takes_a_ticket_out(make_world):
    world = await make_world({"routing": {"maxSessions": 1}})
    running = await world.ticket()
    low, old, dropped, new, urgent = [
        await labelled(world, *labels) for labels in (["priority: low"], [], [], [], ["P0"])
    ]
    dropped.issue.unlabel("the-loop")
    running.issue.label("the-loop")
    running.issue.unlabel("the-loop")
    assert (await dropped.ends()).outcome == "cancelled"
    await world.advance(3)
    cards = world.store.open_cards(10)
    assert [card.ref for card in cards] == [one.ref for one in (running, urgent, old, new, low)]
    assert cards[1].reason.startswith("1. in line; urgent") and cards[4].reason.startswith("4. in line; low")
    await running.comment("the-loop stop")
    await urgent.agent.hears("graph complete")


async def test_a_ticket_waits_for_its_blockers_and_starts_from_their_work(either_world):
    world = either_world
    first, by_hand = await world.ticket(), world.issue()
    second = world.issue(body=f"Blocked by {world.mention(1)}")
    second.issue.block_by(by_hand.issue)
    await second.comment("the-loop do")
    await until(lambda: second.item.status.reason == f"blocked by {short(by_hand.ref)}, {short(first.ref)}")
    await merge(first)
    await until(lambda: second.item.status.reason == f"blocked by {short(by_hand.ref)}")
    assert not second.agent.starts
    by_hand.issue.close()
    await second.agent.hears("graph complete")
    assert (second.agent.checkout / "1.txt").exists()


async def test_a_cancelled_blocker_or_a_circle_asks_a_person_who_can_start_it_anyway(world):
    one, two = [await labelled(world, body=f"Depends on {world.mention(number)}") for number in (2, 1)]
    await until(lambda: any("circle" in text for text in (*one.said, *two.said)))
    gone, waiting = world.issue(), await labelled(world, body=f"Blocked by {world.mention(3)}")
    gone.issue.close(reason="not_planned")
    await until(lambda: waiting.item.status.waits_for == "person")
    await world.advance(3)
    assert sum("does not start" in text for text in waiting.said) == 1
    assert not any(ticket.agent.starts for ticket in (one, two, waiting))
    await waiting.comment("the-loop resume")
    await waiting.agent.hears("graph complete")


async def test_a_local_ticket_can_run_after_another(world, tmp_path):
    project = repository(tmp_path / "project")
    first = await world.local_ticket(project)
    second = await world.local_ticket(project, after=("local:1",))
    await first.agent.hears("graph complete")
    first.agent.commit({"first.txt": "1\n"})
    assert (await first.agent.claim()).ok and second.item.status.reason == "blocked by local:1"
    await first.approve()
    await second.agent.hears("graph complete")
    assert (second.agent.checkout / "first.txt").exists()


async def test_pausing_all_stops_every_agent_and_holds_new_work_through_a_restart(world):
    working, paused = await world.ticket(), await world.ticket()
    await paused.comment("the-loop pause")
    assert (await world.cli("pause", "--all")).returncode == 0
    await until(lambda: not working.agent.alive)
    await world.restart()
    new = world.issue()
    await new.comment("the-loop do")
    assert new.item.paused and not new.agent.starts and "resume --all" in (await world.cli("status")).stdout
    await world.cli("resume", "--all")
    await until(lambda: working.agent.alive and new.agent.alive)
    assert paused.item.paused


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_thirty_labelled_tickets_merge_in_a_valid_order_with_no_command_but_the_approvals(world):
    blockers = {number: [one for one in (number // 2, number - 7) if one > 0] for number in range(1, 31)}
    tickets = {
        n: world.issue(body="".join(f"Blocked by {world.mention(one)}\n" for one in blockers[n]) or "Do it.")
        for n in blockers
    }
    for ticket in reversed(tickets.values()):
        ticket.issue.label("the-loop")
    waiting = dict(tickets)
    while waiting:
        number = await until(lambda: next((n for n, one in waiting.items() if one.item and one.agent.starts), None), 90)
        ticket = waiting.pop(number)
        assert all((ticket.agent.checkout / f"{one}.txt").exists() for one in blockers[number])
        await merge(ticket)
    assert all(ticket.pull.merged for ticket in tickets.values())
