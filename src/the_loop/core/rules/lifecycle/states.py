"""The only writer of an item's `life` and `pause`. docs/architecture.md draws these moves."""

from typing import Literal

from msgspec.structs import replace

from the_loop.core.model.events import Closed, CommentReceived
from the_loop.core.model.item import Closing, Item, Over, Pause, Run, Running, Spending, Starting
from the_loop.process.state import Ended


def start(item: Item, run: Run, said: CommentReceived | None) -> None:
    previous = (item.run, item.life) if isinstance(item.life, Over) else None
    spent = item.run.spending  # What was spent stays spent, and the new run gets the whole allowance again.
    run.spending = Spending(spent.agent, dict(spent.by_node), spent.read_at, forgiven=spent.total.tokens)
    item.life, item.run = Starting(said, previous), run


def enter_graph(item: Item) -> None:
    item.life = replace(item.life, starting=None) if isinstance(item.life, Closing) else Running()


def answer_start(item: Item) -> CommentReceived | None:
    """The command that started the run, for whoever is first to answer it."""
    if (starting := item.starting) is None:
        return None
    said, starting.said = starting.said, None
    return said


def undo_start(item: Item) -> bool:
    """A run that never entered its graph leaves the last one's record as it was. False if there is none."""
    if not (item.starting and (previous := item.starting.previous)):
        return False
    spent = item.run.spending
    (item.run, item.life), item.pause = previous, None
    item.run.spending = replace(item.run.spending, agent=spent.agent, by_node=spent.by_node)
    return True


def forget_previous_run(item: Item) -> None:
    if item.starting:
        item.starting.previous = None


def close(item: Item, event: Closed, now: float, asking: list[str]) -> None:
    item.life = Closing(event, now, asking, starting=item.starting)


def hold_close(item: Item, now: float) -> None:
    if closing := item.closing:
        closing.held, closing.since = True, now


def stop_asking(item: Item, about: str = "") -> None:
    """The close no longer waits for news of this pull request, or of any."""
    if closing := item.closing:
        closing.asking = [ref for ref in closing.asking if about and ref != about]


def reopen(item: Item) -> None:
    item.life = item.starting or Running()


def end(item: Item, record: Ended, now: float) -> None:
    item.life, item.pause = Over(record, now), None


def amend(item: Item, record: Ended) -> None:
    if isinstance(item.life, Over):
        item.life = replace(item.life, record=record)


def amend_archive(item: Item, **facts: object) -> None:
    """Add what was learnt after the ending."""
    if (ended := item.ended) and ended.terminal:
        amend(item, replace(ended, terminal=replace(ended.terminal, **facts)))


def pause(item: Item, kind: Literal["person", "budget", "trouble", "reopened", "all"], cause: str) -> None:
    """The first cause stands."""
    item.pause = item.pause or Pause(kind, cause)


def pause_for_fault(item: Item, cause: str) -> None:
    earlier = item.pause.deadlines if item.pause else {}
    item.pause, item.deadlines = Pause("fault", cause, earlier | item.deadlines), {}


def resume(item: Item) -> None:
    if item.pause:
        item.deadlines, item.pause = item.pause.deadlines | item.deadlines, None
