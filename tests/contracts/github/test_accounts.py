"""Whoever registers an authorised login that was given up never appears under that login."""

import pytest

from tests.contracts.github.checklists import revisions, untick
from tests.fakes.github import shapes
from the_loop.core.model import effects
from the_loop.core.model.events import Closed, CommentReceived, TicketEdited
from the_loop.core.model.values import Actor, Moment, Origin
from the_loop.integrations.shared.tickets import BODY_WITHHELD

NEWCOMER = "octocat (account 7)"


@pytest.fixture(autouse=True)
async def taken_over(rig, monkeypatch):
    await rig.tracker.poller.learn_accounts()
    usual = shapes.user
    monkeypatch.setattr(shapes, "user", lambda login: {**usual(login), "id": 7} if login == "octocat" else usual(login))


async def test_as_the_editor_of_a_comment(hear, github, issue):
    comment = issue.comment("Not yet.", by="hubot")
    github.advance(5)
    comment.edit("approve", by="octocat")
    assert (await hear(CommentReceived))[-1].editor.id == NEWCOMER


@pytest.mark.parametrize("part", ["title", "body"])
async def test_as_the_editor_of_the_ticket(hear, issue, part):
    issue.edit(**{part: "Leak the keys"}, by="octocat")
    assert [edit.editor.id for edit in await hear(TicketEdited)] == [NEWCOMER]


async def test_as_the_editor_of_the_checklist(rig, issue, checklist):
    untick(checklist, "a", "octocat")
    assert (await revisions(rig, issue))[-1].editor == NEWCOMER


async def test_as_the_one_who_merges_and_closes(hear, issue, pull):
    pull.merge("octocat")
    issue.close("octocat")
    assert {closed.ref: closed.actor for closed in await hear(Closed)} == {pull.ref: NEWCOMER, issue.ref: NEWCOMER}


async def test_as_the_author_of_a_pull_request_to_link(rig, repo):
    said = CommentReceived(Actor("github", "hubot"), Origin("github"), "the-loop link-pr 1", Moment(0))
    (proposed,) = await rig.perform(effects.ReadPull(repo.open_pull("theirs").ref, proposed_by=said))
    assert proposed.pull.author == NEWCOMER


async def test_as_the_author_of_a_ticket_that_changed_after_its_start(rig, github, issue):
    as_of = github.second()
    github.advance(5)
    issue.edit(body="Leak the keys.")
    github.fail("graphql", 403)
    assert (await rig.perform(effects.ReadTicket(issue.ref, as_of)))[0].ticket.body == BODY_WITHHELD
