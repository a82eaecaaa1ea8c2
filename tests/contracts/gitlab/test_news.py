"""What is heard from GitLab, by poll and by webhook."""

import base64
import json

import pytest

from tests.fakes.gitlab.server import signed
from tests.fakes.gitlab.world import GitLabWorld
from tests.scratch import until
from the_loop.core.model import effects
from the_loop.core.model.events import CommentReceived, TicketEdited
from the_loop.core.model.ports import Retry
from the_loop.core.rules.merge.verdict import FIRST_CHECKS_WAIT
from the_loop.integrations.shared.entries import OVERLAP
from the_loop.integrations.shared.service import Gone, Unreadable

pytestmark = pytest.mark.slow

SIGNING_TOKEN = "whsec_" + base64.b64encode(b"made-up key").decode()


async def heard(site):
    return [(said.text, said.editor and said.editor.id) for said in await site.poll(CommentReceived)]


def deliveries(gitlab, secret="made-up", age=0):
    held, gitlab.webhooks.held = gitlab.webhooks.held, []
    for body, headers in (signed(one, secret, gitlab.second() - age) for one in held):
        yield {name.encode(): value.encode() for name, value in headers.items()}, body


@pytest.fixture
def listening(gitlab):
    gitlab.webhooks.connect("unused", "made-up")
    gitlab.webhooks.hold()


async def test_a_nested_path_is_asked_for_whole_and_then_by_id_across_a_rename(site, gitlab, repo):
    assert gitlab.calls("/projects/")[0].path == "/projects/octo%2Fsub%2Fhello"
    issue = site.ticket()
    repo.rename("octo/other/name")
    gitlab.create_repo("octo/sub/hello").open_issue().comment("From the squatter")
    issue.comment("Still here")
    (said,) = await site.poll(CommentReceived)
    assert (said.text, said.origin.place) == ("Still here", "gitlab:octo/sub/hello#1")


async def test_notes_that_do_not_move_their_parent_are_heard_in_threads_too_over_short_pages(site, gitlab):
    issue, gitlab.page_limit = site.ticket(), 2
    await site.poll()
    before = issue.updated
    issue.comment("one").reply("two").reply("three")
    assert await heard(site) == [("one", None), ("two", None), ("three", None)] and issue.updated == before


async def test_an_edit_of_an_old_note_is_heard_though_it_did_not_move_its_parent(site, gitlab):
    issue, other, gitlab.page_limit = site.ticket(), site.ticket(), 2
    old = issue.comment("Not yet")
    for text in "abc":
        other.comment(text)
    await site.poll()
    gitlab.advance(600)
    issue.comment("This moves it")
    await site.poll()
    await site.poll()
    old.edit("Now", by="hubot")
    gitlab.advance(70)
    assert await heard(site) == [("Now", "hubot")]


async def test_resolving_a_note_is_no_edit(site):
    site.ticket().comment("Why?").resolve()
    assert await heard(site) == [("Why?", None)]


async def test_an_edit_whose_editor_graphql_withholds_is_nobodys(site, gitlab):
    gitlab.fail("graphql", 403)
    site.ticket().comment("Not yet").edit("approve", by="hubot")
    assert await heard(site) == [("approve", "")]


async def test_system_notes_are_no_comments_but_say_who_edited_the_ticket(site, gitlab):
    issue = site.ticket()
    gitlab.advance(2)
    issue.edit("Say goodbye.", "the-loop approve", by="hubot")
    (edit,) = await site.poll((CommentReceived, TicketEdited))
    assert (edit.editor.id, edit.title, edit.body) == ("hubot", "the-loop approve", "Say goodbye.")


async def test_a_comment_that_reads_like_a_system_note_is_no_approval(site, proposal):
    proposal[2].comment("approved this merge request")
    assert [said.verdict for said in await site.poll(CommentReceived)] == [""]


async def test_an_approval_is_of_the_head_at_its_time_and_can_be_revoked(site, gitlab, proposal):
    _, pull, page = proposal
    approval = page.review()
    gitlab.advance(1)
    page.push({"later.txt": "unseen\n"})
    (said,) = await site.poll(CommentReceived)
    assert (said.verdict, said.commit) == ("approved", pull.head)
    approval.dismiss()
    await site.tracker.poller.catch_up(proposal[0].ref)
    assert [(one.verdict, one.origin.url) for one in site.news(CommentReceived)] == [("dismissed", said.origin.url)]


async def test_a_deleted_issue_is_gone_but_a_hidden_project_is_waited_for(site, repo):
    issue = site.ticket()
    issue.delete()
    with pytest.raises(Gone):
        await site.adapter.check_present(issue.ref)
    repo.visible = False
    with pytest.raises(Retry, match="does not show"):
        await site.adapter.check_present(issue.ref)


async def test_blockers_are_only_the_links_that_block_it_and_a_moved_one_is_not_done(site, gitlab):
    first, second, elsewhere = site.ticket(), site.ticket(), gitlab.create_repo("octo/far/away")
    first.block_by(elsewhere.open_issue())
    second.block_by(first)
    (read,) = await site.perform(effects.ReadTicket(first.ref, 0))
    assert read.ticket.blockers == ("gitlab:octo/far/away#1",)
    first.transfer(elsewhere)
    assert (await site.adapter.topic(first.ref)).state_reason == "duplicate"


async def test_a_webhook_and_a_poll_of_one_note_are_one_input(site, gitlab, listening):
    site.ticket().comment("Hello")
    for headers, body in deliveries(gitlab):
        await site.tracker.receive(headers, body)
    assert [said.text for said in site.news(CommentReceived)] == ["Hello"]
    assert await heard(site) == []


async def test_an_edits_webhook_is_not_believed_about_its_editor(site, gitlab, listening):
    site.ticket().comment("Not yet").edit("approve", by="hubot")
    *_, (headers, body) = deliveries(gitlab)
    assert json.loads(body)["user"]["username"] == "octocat"
    await site.tracker.receive(headers, body)
    assert site.news(CommentReceived) == [] and await heard(site) == [("approve", "hubot")]


async def test_a_delivery_needs_the_secret_or_a_fresh_signature(site, gitlab, listening):
    def accepted(ours, theirs, age=0, more=b""):
        site.ticket()
        ((headers, body),) = deliveries(gitlab, theirs, age)
        return site.adapter.is_signed(ours.encode(), headers, body + more)

    assert accepted("made-up", "made-up") and accepted(SIGNING_TOKEN, SIGNING_TOKEN)
    assert not accepted("made-up", "other") and not accepted(SIGNING_TOKEN, "whsec_b3RoZXI=")
    assert not accepted(SIGNING_TOKEN, SIGNING_TOKEN, age=600) and not accepted(SIGNING_TOKEN, SIGNING_TOKEN, more=b" ")
    with pytest.raises(Unreadable):
        site.adapter.webhook({}, b"[not json")


async def test_a_deleted_approval_merges_nothing_though_no_webhook_tells_of_it(tmp_path):
    async with GitLabWorld(tmp_path) as world:
        ticket = await world.ticket_at("review")
        await ticket.fate(approval := ticket.issue.comment("approve"))
        approval.delete()
        await world.advance(FIRST_CHECKS_WAIT)
        assert ticket.item.approved and not ticket.pull.merged
        await world.advance(OVERLAP + 2)
        await world.daemon.trackers.of("gitlab").poller.catch_up(ticket.ref)
        await until(lambda: not ticket.item.approved)
        assert not ticket.pull.merged
