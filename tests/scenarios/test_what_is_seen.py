"""By every route, the agent gets all that a reader of the page can see and nothing else."""

from the_loop.core.model import events

HIDDEN = "<!-- hidden words --> ![hidden alt](x.png) \U000e0068\U000e0069\u200b"


async def test_a_failed_checks_report_hides_nothing_from_people_that_the_agent_gets(world):
    ticket = await world.ticket_at("review")
    world.github.webhooks.hold()
    ticket.pull.set_check("coverage", "failure", summary=f"Down 3%. {HIDDEN}", app="codecov")
    ticket.pull.set_check("test", "failure", log="Vec<T>\U000e0068 <!-- a log is plain -->")
    await world.github.webhooks.release()
    await ticket.agent.hears("Down 3%.")
    assert "hidden" not in ticket.agent.heard and "Vec<T> <!-- a log is plain -->" in ticket.agent.heard


async def test_hidden_text_reaches_the_agent_by_no_route(either_world):
    world = either_world
    ticket = await world.ticket(f"the-loop do the goal {HIDDEN}", body=f"The body. {HIDDEN}")
    await ticket.walk_to("review")
    world.github.advance(2)
    ticket.issue.edit(f"The edit. {HIDDEN}")
    await ticket.fate(ticket.pull.comment(f"The remark. {HIDDEN}"))
    await ticket.fate(ticket.pull.comment_on_line(f"The line. {HIDDEN}", "greeting.txt"))
    await ticket.fate(ticket.pull.review("commented", f"The review. {HIDDEN}"))
    await ticket.comment(f"the-loop changes the note {HIDDEN}")
    for seen in ("the goal", "The body.", "The edit.", "The remark.", "The line.", "The review.", "the note"):
        await ticket.agent.hears(seen)
    everything = ticket.agent.heard + (await ticket.agent.verb(events.ShowTicket)).text
    assert "hidden" not in everything and not set(everything) & set("\U000e0068\u200b")


async def test_a_title_is_plain_text_so_none_of_it_is_taken_for_markup(either_world):
    world = either_world
    ticket = await world.ticket(title="Vec<T>\u200b panics")
    assert "# Vec<T> panics" in ticket.agent.heard
    world.github.advance(2)
    ticket.issue.edit(title="[bug]: panic")
    await ticket.agent.hears("# [bug]: panic")

    ticket.agent.commit()
    await ticket.agent.open_pull("Mend Vec<T>")
    await ticket.agent.claim()
    await ticket.walk_to("complete")
    assert world.repo.git.run("log", "-1", "--format=%s", "main") == "Mend Vec<T> (#2)"
