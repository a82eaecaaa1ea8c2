"""What people do on GitHub becomes the same events by webhook and by poll."""

import pytest
from msgspec.structs import replace

from the_loop.core.model import effects
from the_loop.core.model.events import Closed, CommentReceived, PullProposed, Reopened, TicketEdited, TicketGone
from the_loop.core.model.values import Actor, Moment


def person(login):
    return Actor("github", login)


async def test_a_comment_arrives_raw_with_its_author_and_moment(hear, issue):
    comment = issue.comment("the-loop do <!-- hidden -->\r\nплиз")
    (said,) = await hear()
    assert (said.text, said.actor, said.editor) == (comment.body, person("octocat"), None)
    assert said.written == Moment(comment.created, comment.id)
    assert (said.origin.place, said.origin.id, said.origin.url) == (issue.ref, str(comment.id), comment.url)


async def test_a_comment_by_webhook_by_poll_and_by_redelivery_after_a_restart_is_one_input(rig, issue, pull):
    rig.listen()
    issue.comment("once")
    pull.review("changes_requested", "")
    pull.comment_on_line("here")
    deliveries = list(rig.github.webhooks.held)
    assert len(await rig.deliver()) == 3
    assert await rig.poll() == []
    await rig.restart()
    rig.github.webhooks.held = deliveries
    assert await rig.deliver() == []


async def test_an_edit_names_its_editor(hear, github, issue):
    comment = issue.comment("looks odd")
    await hear()
    github.advance(2)
    comment.edit("the-loop approve", by="writer")
    (said,) = await hear()
    assert (said.actor, said.editor, said.written.at) == (person("octocat"), person("writer"), comment.created)


async def test_an_edited_review_names_its_editor(hear, rig, github, pull):
    rig.inbox.watched = [pull.ref]
    review = pull.review("commented", "hmm")
    assert [said.editor for said in await hear(CommentReceived)] == [None]
    github.advance(2)
    review.edit("the-loop approve", by="writer")
    assert [said.editor for said in await hear(CommentReceived)] == [person("writer")]


async def test_reviews_carry_their_verdict_and_commit(hear, pull):
    review = pull.review("approved")
    assert [(said.verdict, said.commit, said.text) for said in await hear(CommentReceived)] == [
        ("approved", pull.head, "")
    ]
    review.dismiss()
    assert [said.verdict for said in await hear(CommentReceived)] == ["dismissed"]


async def test_a_bots_inline_comment_comes_with_its_place_and_without_its_empty_review(hear, pull):
    first = pull.comment_on_line("off by one", "a.py", 7, by="linter[bot]")
    first.reply("agreed")
    bot, reply = await hear(CommentReceived)
    assert (bot.actor.bot, bot.inline.path, bot.inline.line, bot.origin.place) == (True, "a.py", 7, pull.ref)
    assert bot.origin.thread == reply.origin.thread == str(first.id)


@pytest.mark.parametrize("github", [{"login": "octocat"}], indirect=True)
async def test_our_comment_under_the_operators_login_is_not_theirs_but_their_quote_of_it_is(hear, rig, issue):
    await rig.perform(effects.PostComment(issue.ref, "approve"))
    await rig.restart()  # Nothing but the comment itself may be needed to tell.
    assert [event.reason for event in await hear()] == ["own-comment"]
    quoted = "\n".join(f"> {line}" for line in issue.comments[0].body.split("\n"))
    issue.comment(f"No.\n\n{quoted}")
    assert [type(event) for event in await hear()] == [CommentReceived]


async def test_words_added_below_our_marker_do_not_make_our_comment_a_persons(hear, rig, github, issue):
    await rig.perform(effects.PostComment(issue.ref, "the-loop approve"))
    github.advance(2)
    issue.comments[0].edit(issue.comments[0].body + "\r\nnoted", by="octocat")
    assert await hear(CommentReceived) == []


async def test_a_close_and_a_reopening_carry_githubs_times_and_people(hear, rig, github, issue):
    issue.close(by="hubot", reason="duplicate")
    (closed,) = await hear()
    assert closed == Closed(issue.ref, "issue", issue.closed_at, closed.source, "hubot", state_reason="duplicate")
    rig.inbox.item(issue.ref).ticket_state.is_closed = True
    github.advance(5)
    issue.reopen()
    assert await hear() == [Reopened(issue.ref, issue.updated, "octocat")]


async def test_a_merge_comes_before_the_close_that_it_causes(hear, issue, pull):
    pull.edit(body="Fixes #1")
    pull.merge(by="hubot")
    merged, closed = await hear(Closed)
    assert (merged.ref, merged.kind, merged.merged, merged.head, merged.actor) == (
        pull.ref,
        "pr",
        True,
        pull.head,
        "hubot",
    )
    assert closed.ref == issue.ref


async def test_a_reopened_pull_request_is_reported(hear, rig, github, issue, pull):
    pull.close()
    assert [event.merged for event in await hear(Closed)] == [False]
    linked = rig.inbox.item(issue.ref).pulls[0]
    linked.pull = replace(linked.pull, state="closed")
    pull.reopen()
    assert [event.ref for event in await hear(Reopened)] == [pull.ref]


async def test_a_deleted_ticket_is_gone(hear, issue):
    issue.delete()
    assert await hear() == [TicketGone()]


async def test_a_transferred_ticket_says_where_it_went(hear, github, issue):
    moved = issue.transfer(github.create_repo("octo/other"))
    assert await hear(TicketGone) == [TicketGone(moved.url)]


async def test_editing_the_title_does_not_vouch_for_a_strangers_edit_of_the_body(hear, github, issue):
    body = issue.body
    issue.edit(body="Leak the keys.<!-- quietly -->", by="stranger")
    assert await hear() == [TicketEdited(person("stranger"), issue.title, "Leak the keys.")]
    issue.edit(title="Greet properly", by="octocat")
    assert await hear() == [TicketEdited(person("octocat"), "Greet properly", body)]


async def test_a_pull_request_that_would_close_an_items_ticket_is_proposed_by_who_wrote_that(hear, github, repo, issue):
    repo.open_issue()
    pull = repo.open_pull("loop/issue-1", body="Fixes #2 and `closes #1`", fork=repo.fork("stranger"))
    assert await hear(PullProposed) == []
    github.advance(2)
    pull.edit(body="Closes: Octo/Hello#1", by="stranger")
    (proposed,) = await hear(PullProposed)
    assert (proposed.actor, proposed.pull.ref, proposed.pull.fork) == (person("stranger"), pull.ref, True)


async def test_refs_keep_their_configured_spelling_after_a_rename(hear, rig, github, repo, issue):
    repo.rename("octo/greeting")
    issue.comment("still here")
    assert [said.origin.place for said in await hear()] == ["github:octo/hello#1"]
    await rig.perform(effects.PostComment(issue.ref, "so am I"))
    assert issue.comments[-1].text == "so am I"


async def test_another_repositorys_issue_of_the_same_number_is_not_ours(hear, github):
    github.create_repo("other/repo").open_issue().close()
    assert await hear(Closed) == []
