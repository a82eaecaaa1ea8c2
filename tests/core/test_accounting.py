"""Tokens and time are each counted once, for the phase that they belong to."""

from tests.core.desk import REF, Desk, at_the_gate
from the_loop.core.decision import PhaseVisit
from the_loop.core.model import events
from the_loop.core.model.values import Repo, Ticket, Usage


class Books:
    """What the store would add up of a desk's decisions."""

    def __init__(self, desk):
        self.tokens, self.visits, give = 0, [], desk.give

        def noting(event):
            decision = give(event)
            self.tokens += sum(usage.tokens for usage in decision.spent)
            self.visits += decision.visits
            return decision

        desk.give = noting


def stopped_after(tokens, **settings):
    desk = Desk(**settings)
    books = Books(desk)
    desk.probed(usage=Usage(tokens))
    desk.say("the-loop stop")
    desk.stopped()
    desk.give(events.Retired((), None, removed=True))
    return desk, books


def start_again(desk):
    desk.give(events.TicketRead(Ticket("Greet", "", Repo("octo/hello", "/remote", "main"))))
    for event in (events.GraphsRead({}), events.SlotOffered(), events.Prepared(("/checkout",))):
        desk.give(event)
    desk.launch()


def test_a_new_run_counts_only_its_own_tokens_and_has_the_whole_allowance():
    desk, books = stopped_after(100_000, budgets={"tokensPerItem": 100_500})
    desk.say("the-loop do")
    start_again(desk)
    desk.probed(usage=Usage(101_000))
    assert books.tokens == desk.item.run.spending.total.tokens == 101_000 and not desk.item.paused
    desk.probed(usage=Usage(200_500))
    assert desk.item.pause.kind == "budget"


def test_a_last_reading_that_meets_a_start_which_fails_is_counted_once():
    desk, books = stopped_after(100)
    desk.say("the-loop do")
    desk.probed("dead", usage=Usage(150))
    desk.give(events.TicketRead(Ticket("Greet", "", Repo("octo/hello", "/remote", "main"), open=False)))
    assert desk.item.ended
    desk.say("the-loop do")
    start_again(desk)
    desk.probed(usage=Usage(160))
    assert books.tokens == 160 and desk.item.run.spending.by_node == {"work": Usage(160)}


def test_the_turn_that_opens_a_gate_belongs_to_the_work_and_a_later_one_to_the_gate():
    desk = at_the_gate()
    for total in (900, 1000):
        desk.wait(1)
        desk.probed(usage=Usage(total))
    assert desk.item.run.spending.by_node == {"work": Usage(900), "review": Usage(100)}


def test_a_reopened_ticket_goes_on_with_its_visit_and_the_time_closed_is_not_counted():
    desk = Desk()
    books = Books(desk)
    desk.wait(30)
    desk.give(events.Closed(REF, "issue", desk.now, "webhook", state_reason="not_planned"))
    desk.wait(46)
    desk.give(events.Reopened(REF, at=desk.now))
    desk.wait(5)
    desk.say("the-loop stop")
    assert books.visits == [PhaseVisit("work", 30), PhaseVisit("work", 5, for_people=5, visits=0)]


def test_a_question_and_a_pause_are_waits_for_people_and_a_full_house_is_a_queue():
    desk = Desk()
    books = Books(desk)
    desk.wait(10)
    desk.give(events.Question("ask", "Which way?"))
    desk.signal("idle")
    desk.wait(2000)
    desk.stopped()
    desk.say("Left.")
    assert desk.session.state == "queued"
    desk.wait(7)
    desk.launch()
    desk.wait(3)
    desk.say("the-loop pause")
    desk.wait(100)
    desk.say("the-loop stop")
    assert books.visits == [PhaseVisit("work", 2120, for_people=2100, queued=7)]
