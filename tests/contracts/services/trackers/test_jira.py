"""Jira's own traps."""

import json

import pytest
from msgspec.structs import replace

from the_loop.core.model import effects
from the_loop.core.model.events import Closed, CommentReceived
from the_loop.core.model.ports import Refused, Retry
from the_loop.integrations.diagnose import diagnose

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("says_why", [True, False])
async def test_an_expired_token_that_gets_200_and_no_issues_is_reported(jira_site, says_why):
    jira_site.people.expired, jira_site.people.says_why = True, says_why
    for _ in range(20):
        await jira_site.trackers.of("jira").poller.poll_projects()
    assert "Jira rejects JIRA_EMAIL and JIRA_TOKEN" in jira_site.inbox.problems["jira"]


async def test_what_the_search_shows_late_is_not_lost_behind_the_cursor(jira_site):
    jira, late, prompt = jira_site.people, jira_site.ticket(), jira_site.ticket()
    late.comment("Late")
    indexed, late.updated = late.updated, 0
    jira.offset += 100
    prompt.comment("Prompt")
    assert [said.text for said in await jira_site.poll(CommentReceived)] == ["Prompt"]
    jira.offset += 100
    assert await jira_site.poll() == []
    late.updated = indexed
    assert [said.text for said in await jira_site.poll(CommentReceived)] == ["Late"]


async def test_neither_a_webhook_nor_a_merge_waits_for_the_search(jira_site):
    jira, issue = jira_site.people, jira_site.ticket()
    jira.lag = 60
    await jira_site.trackers.of("jira").receive({}, json.dumps(jira.payload(issue, issue.comment("Hinted"))).encode())
    assert [said.text for said in await jira_site.poll(CommentReceived)] == ["Hinted"]
    issue.comment("wait")
    assert await jira_site.poll() == []
    await jira_site.trackers.readers([issue.ref])["jira"](issue.ref)
    assert [said.text for said in jira_site.news(CommentReceived)] == ["wait"]


async def test_a_resolution_can_mean_cancelled(jira_site):
    for resolution in ("Won’t do", "Duplicate", "Fixed"):
        issue = jira_site.ticket()
        issue.resolution = resolution
        issue.close()
    assert [one.state_reason for one in await jira_site.poll(Closed)] == ["not_planned", "duplicate", "completed"]


async def test_a_screen_gets_its_resolution_and_a_conflict_is_tried_again(jira_site):
    jira, issue = jira_site.people, jira_site.ticket()
    jira.screens["Done"] = {"resolution": {"allowedValues": [{"name": "Won't Do"}, {"name": "Fixed"}]}, "cost": {}}
    with pytest.raises(Refused, match="asks for Cost"):
        await jira_site.perform(effects.CloseTicket(issue.ref))
    del jira.screens["Done"]["cost"]
    jira.conflicts = 1
    with pytest.raises(Retry):
        await jira_site.perform(effects.CloseTicket(issue.ref))
    await jira_site.perform(effects.CloseTicket(issue.ref))
    assert (issue.state, issue.resolution) == ("Done", "Fixed")


async def test_a_sites_own_priorities_go_by_their_order(jira_site):
    jira_site.people.priorities = ["Fire", "Soon", "Someday"]
    reads = [effects.ReadTicket(jira_site.ticket(priority=name).ref, 0, "octo/hello") for name in ("Someday", "Fire")]
    assert [(await jira_site.perform(read))[0].ticket.priority for read in reads] == [5, 1]


async def test_a_text_whose_formatting_would_pass_the_limit_arrives_whole(jira_site):
    issue, text = jira_site.ticket(), "\n".join(f'- **"{n}"** `a\\b`' for n in range(3000))
    await jira_site.perform(effects.PostComment(issue.ref, text))
    plain = str.maketrans("", "", "-*` ")  # The last part is short enough to be formatted.
    assert "\n".join(comment.text for comment in issue.comments).translate(plain) == text.translate(plain)


async def test_a_token_with_scopes_goes_through_the_gateway_and_links_lead_to_the_site(jira_site):
    gateway, issue = f"{jira_site.people.url}/ex/jira/cloud-id", jira_site.ticket()
    jira_site.settings = replace(jira_site.settings, jira=replace(jira_site.settings.jira, url=gateway))
    (read,) = await jira_site.perform(effects.ReadTicket(issue.ref, 0, "octo/hello"))
    assert read.ticket.url == issue.url


async def test_doctor_names_the_permissions_that_are_lacking(jira_site):
    jira_site.people.lacking = {"ADD_COMMENTS"}
    (failed,) = [text for _, ok, text in await diagnose("jira", jira_site.settings, jira_site.environ) if not ok]
    assert failed.endswith(": Add comments.")


async def test_our_comments_are_kept_from_a_service_desks_customers(jira_site):
    issue = jira_site.ticket()
    await jira_site.perform(effects.PostComment(issue.ref, "The diff"))
    assert {"key": "sd.public.comment", "value": {"internal": True}} in issue.comments[0].properties
