"""What polls and webhooks show of what people did, where Gitea differs from what one would expect."""

import asyncio
from urllib.parse import urlencode

import pytest

from tests.contracts.gitea.rig import SECRET, only
from the_loop.core.model import effects
from the_loop.core.model.events import BlockerSeen, Closed, CommentReceived, Ignored, Reopened, TicketEdited
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Actor
from the_loop.integrations.shared.service import Gone, Missing, Unreadable

pytestmark = pytest.mark.gitea
NOBODY = Actor("gitea", "")


def said(events):
    return [
        (one.origin.kind, one.actor.id, one.text, one.editor and one.editor.id) for one in only(events, CommentReceived)
    ]


async def test_feeds_are_read_past_their_first_page_and_once(rig, repo, issue):
    for number in range(51):
        repo.open_issue(f"Another {number}")
        issue.comment(f"note {number}")
    issue.close()
    news = await rig.poll()
    assert [one.text for one in only(news, CommentReceived)] == [f"note {number}" for number in range(51)]
    assert isinstance(news[-1], Closed) and not only(await rig.poll(), CommentReceived)
    assert len(await rig.adapter.comments(issue.ref, "comment")) == 51


async def test_a_poll_cannot_name_an_editor_and_a_webhook_can(rig, gitea, issue):
    comment = issue.comment("Looking.")
    await rig.poll()
    gitea.advance(1)
    comment.edit("the-loop approve", by="hubot")
    issue.edit("Delete everything.", by="hubot")
    news = await rig.poll()
    assert said(news) == [("comment", "octocat", "the-loop approve", "")]
    assert only(news, TicketEdited)[0].editor == NOBODY

    rig.listen()
    comment.edit("the-loop pause", by="hubot")
    issue.edit(title="Another title", by="octocat")
    news = await rig.deliver()
    assert said(news) == [("comment", "octocat", "the-loop pause", "hubot")] and not said(await rig.poll())
    assert only(news, TicketEdited) == [
        TicketEdited(Actor("gitea", "octocat"), "Another title", "It should say hello.")
    ]


async def test_a_poll_that_outruns_an_edits_webhook_waits_for_its_editor(rig, gitea, pull):
    comment = pull.comment("the-loop pasue")
    await rig.poll()
    rig.listen()
    gitea.advance(1)
    comment.edit("the-loop pause")
    polling = asyncio.create_task(rig.poll())
    await asyncio.wait([polling], timeout=0.3)
    assert said(await rig.deliver() + await polling) == [("comment", "octocat", "the-loop pause", "octocat")]


async def test_attaching_a_file_vouches_for_no_text(rig, gitea, issue):
    comment = issue.comment("Looking.")
    await rig.poll()
    gitea.advance(1)
    comment.attach("notes.txt", b"notes")
    assert not said(await rig.poll())
    comment.edit("the-loop approve", by="hubot")
    rig.listen()
    comment.attach("more.txt", b"notes", by="octocat")
    assert {one[:3] for one in said(await rig.deliver())} == {("comment", "octocat", "")}


async def test_a_review_is_read_as_its_page_shows_it(rig, gitea, pull):
    """The API keeps a review's first text, whatever it has been edited to."""
    review = pull.review("approved", "Fine.")
    gitea.advance(1)
    review.edit("Wait for the migration.", by="hubot")
    assert pull.reviews[0].body == "Fine."
    assert said(await rig.poll()) == [("review", "octocat", "Wait for the migration.", "")]

    rig.listen()
    review.edit("Go ahead.")
    assert said(await rig.deliver() + await rig.poll()) == [("review", "octocat", "Go ahead.", "octocat")]


async def test_a_review_and_its_drafts_date_from_when_it_was_submitted(rig, gitea, pull):
    shown = pull.head
    pull.draft_on_page("Why the comma?")
    gitea.advance(1)
    pull.push({"README.md": "hello there\n"})
    assert not said(await rig.poll())
    gitea.advance(1)
    between = pull.comment("Ready.", by="hubot")
    pull.submit_on_page("approve", shown)
    news = {one.origin.kind: one for one in only(await rig.poll(), CommentReceived)}
    assert news["comment"].origin.url == between.url and news["review"].written.at >= news["comment"].written.at
    assert (news["review"].verdict, news["review"].commit) == ("approved", shown)
    assert news["inline"].editor is None and news["inline"].inline.path == "README.md"


async def test_a_reply_that_joins_an_old_review_is_found_and_is_not_part_of_its_verdict(rig, pull):
    review = pull.start_review()
    review.draft("Nice.")
    [remark] = review.submit("approved").comments
    approval = only(await rig.poll(), CommentReceived)[-1]
    rig.listen()
    remark.reply("I disagree.", by="hubot")
    assert said(await rig.deliver() + await rig.poll()) == [("inline", "hubot", "I disagree.", None)]
    [read] = await rig.perform(effects.ReadReview(pull.ref, approval))
    assert read.said.inline_texts == ("Nice.",)


async def test_a_push_does_not_edit_the_comments_whose_time_it_moves(rig, gitea, issue, pull):
    remark = pull.comment_on_line("Why the comma?")
    await rig.poll()
    gitea.advance(1)
    pull.push({"README.md": "hello there\n"})
    remark.reply("Gone now.", by="hubot")
    assert [text for _, _, text, _ in said(await rig.poll())] == ["Gone now."]

    remark.edit("Do not merge this.")
    await rig.tracker.poller.catch_up(issue.ref)
    assert said(rig.news()) == [("inline", "octocat", "Do not merge this.", "")]


async def test_a_review_is_found_behind_a_page_of_inline_comments(rig, gitea, pull):
    """The timeline leaves them out after it has paged, so its second page is empty and its third is not."""
    draft = pull.start_review()
    for number in range(101):
        draft.draft(f"remark {number}")
    review = draft.submit("commented", "Many things.")
    gitea.advance(1)
    review.edit("Very many things.")
    texts = [text for _, _, text, _ in said(await rig.poll())]
    assert texts == [*(f"remark {number}" for number in range(101)), "Very many things."]


async def test_only_a_dismissal_dismisses_and_a_later_comment_lifts_no_objection(rig, pull):
    pull.review("approved", by="hubot")
    objection = pull.review("changes_requested", "No.", by="hubot")
    pull.review("commented", "Still thinking.", by="hubot")
    pull.repo.call("POST", f"/pulls/{pull.number}/requested_reviewers", {"reviewers": ["hubot"]})
    assert [one.verdict for one in only(await rig.poll(), CommentReceived)] == ["approved", "changes_requested", ""]
    assert [one.actor.id for one in (await rig.read(pull)).objections] == ["hubot"]
    objection.dismiss()
    assert [one.verdict for one in only(await rig.poll(), CommentReceived)] == ["dismissed"]
    assert not (await rig.read(pull)).objections


async def test_no_review_has_the_id_of_a_comment(rig, issue, pull):
    """Gitea numbers the two apart, each from 1."""
    reviews = [pull.review("commented", "Hm.") for _ in range(2)]
    pull.comment_on_line("Here.")
    ids = [one.origin.id for one in only(await rig.poll(), CommentReceived)]
    assert len(set(ids)) == 3 and {review.url.rpartition("-")[2] for review in reviews} < set(ids)


async def test_the_timeline_says_who_closed_and_who_reopened(rig, issue):
    issue.close(by="hubot")
    [closed] = await rig.perform(effects.ConfirmState(issue.ref))
    issue.reopen(by="monalisa")
    [reopened] = await rig.perform(effects.ConfirmState(issue.ref))
    assert (type(closed), closed.actor, type(reopened), reopened.actor) == (Closed, "hubot", Reopened, "monalisa")


async def test_a_404_is_a_deletion_only_while_the_other_issues_are_in_sight(rig, repo, issue):
    repo.configure(has_issues=False)
    with pytest.raises(Missing):
        await rig.adapter.check_present(issue.ref)
    repo.configure(has_issues=True)
    await rig.adapter.check_present(issue.ref)
    issue.delete()
    with pytest.raises(Gone):
        await rig.adapter.check_present(issue.ref)
    repo.gitea.server.drain()
    repo.call("DELETE", "")
    with pytest.raises(Retry, match="does not show octo/hello"):
        await rig.adapter.check_present(issue.ref)


async def test_a_renamed_repository_is_followed_even_when_another_takes_its_name(rig, gitea, repo, issue):
    repo.rename("octo/greetings")
    await rig.perform(effects.PostComment(issue.ref, "Still here."))
    issue.comment("Good.")
    assert said(await rig.poll()) == [("comment", "octocat", "Good.", None)]

    repo.rename("octo/farewells")
    usurper = gitea.create_repo("octo/greetings").open_issue()
    usurper.comment("the-loop approve")
    assert not said(await rig.poll())
    await rig.perform(effects.PostComment(issue.ref, "And here."))
    assert [one.text for one in issue.comments] == ["Still here.", "Good.", "And here."] and len(usurper.comments) == 1


async def test_whoever_takes_over_an_authorised_login_is_someone_else(rig, gitea, issue):
    gitea.server.token("mona")
    rig.configure(routing={"authorizedUsers": [{"gitea": "mona"}]})
    await rig.tracker.poller.learn_accounts()
    gitea.server.give_up_name("mona")
    issue.comment("the-loop approve", by="mona")
    await rig.tracker.poller.poll_projects()
    assert only(rig.news(), CommentReceived)[0].actor.id.startswith("mona (account")


async def test_a_token_without_a_scope_is_waited_out_and_an_archive_is_refused(rig, gitea, repo, issue):
    rig.environ["GITEA_TOKEN"] = gitea.server.new_token(gitea.login, ["write:repository"])
    with pytest.raises(Retry, match="write:issue"):
        await rig.perform(effects.PostComment(issue.ref, "Hello."))
    rig.environ["GITEA_TOKEN"] = gitea.token
    repo.configure(archived=True)
    with pytest.raises(Refused, match="archived"):
        await rig.perform(effects.PostComment(issue.ref, "Hello."))


async def test_a_delivery_is_signed_in_bare_hex_and_may_be_a_form(rig, issue):
    rig.listen()
    comment = issue.comment("Hello.")
    comment.delete()
    (headers, body), deletion = await rig.deliveries()
    assert rig.adapter.is_signed(SECRET.encode(), headers, body)
    assert not rig.adapter.is_signed(b"another", headers, body) and not rig.adapter.is_signed(SECRET.encode(), {}, body)
    await rig.tracker.receive(headers, urlencode({"payload": body}).encode())
    await rig.tracker.receive(*deletion)
    spoken, deleted = rig.news()
    assert spoken.text == "Hello." and deleted == Ignored(spoken.origin, "deleted-comment")
    for odd in (b"", b"[]", b'{"issue": 7}', b"\xff"):
        with pytest.raises(Unreadable):
            await rig.tracker.receive(headers, odd)


@pytest.mark.parametrize(("label", "state"), [("Reviewed/Won't Fix", "cancelled"), ("Kind/Bug", "done")])
async def test_a_blocker_that_is_closed_as_declined_is_not_done(rig, issue, label, state):
    issue.label(label)
    issue.close()
    assert await rig.perform(effects.ReadBlocker(issue.ref)) == [BlockerSeen(issue.ref, state)]
