"""Linear's own traps."""

import hmac
import json
from uuid import uuid4

import pytest
from msgspec.structs import replace

from tests.fakes.trackers.linear import id_of
from the_loop.core.model import effects
from the_loop.core.model.events import Closed, CommentReceived
from the_loop.core.model.settings import Person
from the_loop.integrations.linear import markers
from the_loop.integrations.linear.text import for_linear, from_linear
from the_loop.integrations.shared.markup import digest

slow = pytest.mark.slow


def test_only_our_own_ids_hold_a_marker():
    assert markers.marker_in(markers.id_for(digest("a"))) == digest("a")
    assert not any(map(markers.marker_in, [str(uuid4()), "", "comment-1"]))


def test_html_that_would_show_is_left_out_but_code_is_kept():
    code = "`<!-- a -->`\n\n```\n<!-- b --> a\\_b\n```"
    assert for_linear(f"Hi<!-- note --> {code}") == f"Hi {code}"
    assert from_linear(f"repo=octo/my\\_app <https://a.test> {code}") == f"repo=octo/my_app <https://a.test> {code}"


@slow
async def test_our_comment_is_known_by_its_id_whatever_becomes_of_its_body(linear_site):
    issue = linear_site.ticket()
    await linear_site.perform(effects.PostComment(issue.ref, "- the-loop approve"), "key")
    issue.comments[0].text = "* the-loop approve"
    await linear_site.perform(effects.PostComment(issue.ref, "- the-loop approve"), "key")
    assert len(issue.comments) == 1 and await linear_site.poll(CommentReceived) == []


@slow
async def test_a_reaction_is_made_once_and_is_no_edit(linear_site):
    issue = linear_site.ticket()
    comment = issue.comment("the-loop do")
    (said,) = await linear_site.poll(CommentReceived)
    for _ in range(2):
        await linear_site.perform(effects.React(issue.ref, said.origin, "seen"))
    assert list(comment.reactions.values()) == ["eyes"] and await linear_site.poll() == []


@slow
async def test_a_person_is_known_by_name_or_id_and_nobody_else_can_take_either(linear_site):
    site, issue = linear_site, linear_site.ticket()
    people = Person(linear="OctoCat"), Person(linear=id_of("hubot"))
    site.settings = replace(site.settings, routing=replace(site.settings.routing, authorized_users=people))
    poller = site.trackers.of("linear").poller
    await poller.learn_accounts()
    site.people.names |= {"thief": "octocat", "mimic": id_of("hubot")}
    for who in ("octocat", "hubot", "thief", "mimic", None):
        issue.comment("approve", by=who)
    await poller.poll_projects()
    names = ["octocat", id_of("hubot"), f"octocat (account {id_of('thief')})", id_of("mimic"), ""]
    assert [said.actor.id for said in site.news(CommentReceived)] == names


@slow
async def test_a_duplicate_is_closed_and_not_done(linear_site):
    linear_site.ticket().move("Duplicate")
    assert [closed.state_reason for closed in await linear_site.poll(Closed)] == ["duplicate"]


@slow
async def test_a_delivery_that_is_over_a_minute_old_is_refused(linear_site):
    linear, adapter = linear_site.people, linear_site.trackers.of("linear").to.service
    body = json.dumps({**linear.payload(linear_site.ticket()), "webhookTimestamp": (linear.now() - 90) * 1000}).encode()
    assert not adapter.is_signed(b"s", {b"linear-signature": hmac.new(b"s", body, "sha256").hexdigest().encode()}, body)


@slow
async def test_more_teams_are_polled_less_often_since_they_share_a_quota(linear_site):
    site = linear_site
    (entry,) = site.settings.repositories
    site.settings = replace(site.settings, repositories=(replace(entry, tickets=("linear:ENG", "linear:OPS")),))
    tracker = site.trackers.of("linear")
    await tracker.poller.poll_projects()
    assert tracker.to.pace.poll_interval(5) == 10


@slow
async def test_a_label_that_the_history_shows_late_is_not_taken_for_the_creators(linear_site):
    issue = linear_site.people.open_issue(by="octocat")
    linear_site.people.offset += 600
    issue.label("the-loop", by="stranger")
    entry = issue.log.pop()
    assert await linear_site.poll(CommentReceived) == []
    issue.log.append(entry)
    assert [said.actor.id for said in await linear_site.poll(CommentReceived)] == ["stranger"]


@pytest.mark.parametrize("change", ["label", "text"])
@pytest.mark.parametrize("seconds", [2, 60])
async def test_what_the_history_leaves_out_is_not_vouched_for_by_the_creator(linear_site, change, seconds):
    issue = linear_site.people.open_issue(by="octocat")
    linear_site.people.offset += seconds
    issue.label("the-loop", by="stranger") if change == "label" else issue.edit("the-loop do", by="stranger")
    issue.log.clear()
    (said,) = await linear_site.poll(CommentReceived)
    assert said.editor is not None and not said.editor.id
