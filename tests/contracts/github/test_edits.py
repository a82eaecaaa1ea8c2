"""Every revision of a text takes effect once, and the last one is the last heard."""

import itertools

import pytest
from msgspec.structs import replace

from the_loop.core.model.events import CommentReceived, PullProposed, TicketEdited
from the_loop.core.model.item import Gate
from the_loop.integrations.shared import markup
from the_loop.process.state import Approval


@pytest.fixture(params=[0, 2], ids=["in one second", "seconds apart"])
async def tick(request, rig, github, pull, monkeypatch):
    github.validate, rig.inbox.watched = False, [pull.ref]
    await rig.poll()
    rig.listen()
    clock = [github.second()]
    monkeypatch.setattr(github, "second", lambda: clock[0])
    return lambda: clock.append(clock.pop() + request.param)


@pytest.fixture(params=["comment", "inline", "review"])
def write(request, issue, pull):
    writers = {"comment": issue.comment, "inline": pull.comment_on_line}
    return writers.get(request.param, lambda body: pull.review("commented", body))


def texts(events):
    return [event.text for event in events if isinstance(event, CommentReceived)]


async def test_words_that_return_are_heard_once_by_any_route(rig, github, tick, write):
    for first, second in [(rig.deliver, rig.poll), (rig.poll, rig.deliver)]:
        said, sent = write("Not yet"), []
        for n, text in enumerate(["Not yet", "approve", "Not yet", "approve", "Not yet"]):
            if n:
                tick()
                said.edit(text)
            sent += github.webhooks.held
            (heard,) = [event for event in await first() if isinstance(event, CommentReceived)]
            assert (heard.text, bool(heard.editor), bool(heard.edited_at)) == (text, n > 0, n > 0)
            assert texts(await second()) == []
        await rig.restart()
        github.webhooks.held = sent
        assert texts(await rig.deliver() + await rig.poll()) == []


async def test_webhooks_that_follow_the_polls_repeat_nothing(rig, tick, write):
    said = write("Not yet")
    heard = texts(await rig.poll())
    for text in ("approve", "Not yet"):
        tick()
        said.edit(text)
        heard += texts(await rig.poll())
    assert heard + texts(await rig.deliver()) == ["Not yet", "approve", "Not yet"]


async def test_webhooks_in_any_order_end_in_the_last_words(rig, github, tick, write):
    for order in itertools.permutations(range(3)):
        said = write("Not yet")
        for text in ("approve", "Not yet"):
            tick()
            said.edit(text)
        sent = [one for one in github.webhooks.held if one.action != "submitted" or one.payload["review"]["body"]]
        github.webhooks.held = [sent[n] for n in order]
        heard = await rig.deliver()
        # With the first one late, one second's edits could have gone either way round.
        assert texts(heard + (await rig.poll() if order[0] else []))[-1] == "Not yet"


async def test_an_approval_whose_undoing_no_feed_shows_is_found_before_the_merge(rig, github, issue, tick):
    comment = issue.comment("Not yet")
    await rig.poll()
    comment.edit("approve")
    (said,) = await rig.deliver()
    vote = Approval("review", "octocat", "", url=said.origin.url)
    rig.inbox.item(issue.ref).gate = Gate("review", 1, 0, votes=[vote], ballots={"octocat": said})
    comment.edit("Not yet")
    await rig.tracker.poller.catch_up(issue.ref)
    assert texts(rig.news()) == ["Not yet"]


async def test_keys_of_the_released_version_still_hold_back_what_has_run(rig, issue, tick):
    plain, edited = issue.comment("the-loop do"), issue.comment("the-loop d")
    tick()
    edited.edit("the-loop stop")
    for comment, text in [(plain, plain.body), (edited, "the-loop d"), (edited, edited.body)]:
        rig.inbox.inputs[f"github:comment:{comment.id}:{markup.digest(text, '')}"] = None
    rig._told = len(rig.inbox.inputs)
    assert texts(await rig.poll() + await rig.deliver()) == []


@pytest.mark.parametrize("part", ["title", "body"])
@pytest.mark.parametrize("routes", [("deliver", "poll"), ("poll", "deliver")])
async def test_a_ticket_that_is_edited_back_and_forth_loses_no_edit(rig, issue, tick, part, routes):
    item = rig.inbox.item(issue.ref)
    for text in ["B", getattr(issue, part), "B", getattr(issue, part), "B"]:
        tick()
        issue.edit(**{part: text})
        (edit,) = [event for route in routes for event in await getattr(rig, route)()]
        assert isinstance(edit, TicketEdited) and getattr(edit, part) == text
        item.ticket = replace(item.ticket, title=edit.title, body=edit.body)


@pytest.mark.parametrize("routes", [("deliver", "poll"), ("poll", "deliver")])
async def test_a_description_that_returns_is_proposed_by_who_brought_it_back(rig, repo, tick, routes):
    pull, heard = repo.open_pull("theirs", body="Fixes #1", by="stranger"), []
    for body in ("Fixes #1", "Nothing", "Fixes #1"):
        tick()
        pull.edit(body=body, by="octocat")
        heard += [event for route in routes for event in await getattr(rig, route)()]
    assert [event.actor.id for event in heard if isinstance(event, PullProposed)] == ["stranger", "octocat"]
