"""Holds the adapters and the fakes to the services' own descriptions, and to replies recorded from Jira."""

import gzip
import json

import msgspec
import pytest
from graphql import build_schema, is_required_argument, is_required_input_field, parse, validate
from jsonschema import Draft4Validator

from tests.fakes.trackers import jira, linear
from tests.scratch import PROJECT
from the_loop.core.model import effects
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.values import Actor, Moment, Origin, Pull
from the_loop.integrations.diagnose import diagnose
from the_loop.integrations.jira import translate, wire

PAYLOADS = PROJECT.parent / "shared/tracker-payloads"

pytestmark = pytest.mark.skipif(not PAYLOADS.exists(), reason="The descriptions are not here")


async def tour(site, **fields):
    """Make every kind of request."""
    issue, tracker = site.ticket(**fields), site.trackers.of(site.service)
    issue.blockers.append(site.ticket())
    issue.label("the-loop")
    issue.comment("Hello")
    said = (await site.poll(CommentReceived))[-1]
    for effect in (
        effects.ReadTicket(issue.ref, 0, site.repo.name),
        effects.React(issue.ref, said.origin, "seen"),
        effects.ShowStatus(issue.ref, "**One**", "loop:work", (), "working"),
        effects.ShowStatus(issue.ref, "**Two**", "loop:work", (), "working"),
        effects.OpenTicket(
            site.project, "Greet", "Hi.", CommentReceived(Actor("slack", "U"), Origin("slack"), "", Moment(1))
        ),
        effects.CloseTicket(issue.ref),
    ):
        await site.perform(effect, repeated=True)
    await tracker.to.tickets.link_pull(issue.ref, Pull("github:octo/hello#2", "https://a.test/2", "b", "c"))
    await diagnose(site.service, site.settings, site.environ)
    return site.people.requests


async def test_jiras_requests_and_the_fakes_replies_fit_the_description(jira_site):
    described = json.loads((PAYLOADS / "jira-cloud-v3-subset.json").read_text())

    def check(part, value):
        if schema := part.get("content", {}).get("application/json", {}).get("schema"):
            Draft4Validator({**schema, "components": described["components"]}).validate(value)

    jira_site.people.priorities.append("Someday")
    jira_site.people.screens["Done"] = {"resolution": {"allowedValues": [{"name": "Fixed"}]}}
    used = set()
    for method, path, query, body, status, answer in await tour(jira_site, priority="Someday"):
        used.add((method, template := jira.route(method, path)[0]))
        operation = described["paths"][f"/rest/api/3{template}"][method.lower()]
        assert query.keys() <= {parameter["name"] for parameter in operation.get("parameters", ())}
        check(operation.get("requestBody", {}), body)
        check(operation["responses"][str(status)], answer)
    assert used == jira.ROUTES.keys() - {("GET", "/serverInfo")}


async def test_jiras_recorded_replies_are_read(jira_site):
    server, _, issue, comment, *_ = (
        reply.get("body") for reply in json.loads((PAYLOADS / "jira-cloud-recorded.json").read_text())
    )
    context, site = jira_site.trackers.of("jira").to.context, msgspec.convert(server, wire.Server).base_url
    topic = translate.topic(context, site, msgspec.convert(issue, wire.Issue), 0)
    assert (topic.ref, topic.open, topic.created) == ("jira:NTEST-3187", True, 1768597198.927)
    assert topic.author.id == issue["fields"]["creator"]["accountId"] and topic.url.startswith("https://")
    said = translate.comment(context, topic.ref, topic.url, msgspec.convert(comment, wire.Comment))
    assert (said.id, said.editor, said.created) == (comment["id"], None, 1753470397.263)
    assert set(wire.Fields.__struct_fields__) <= issue["fields"].keys()


async def test_linears_queries_and_the_fakes_schema_fit_the_whole_schema(linear_site):
    source = gzip.decompress((PAYLOADS / "linear-schema.graphql.gz").read_bytes()).decode()
    whole = build_schema(source, assume_valid=True, no_location=True)
    for name, kind in linear.schema().type_map.items():
        ours, theirs = getattr(kind, "fields", {}), getattr(whole.type_map[name], "fields", {})
        for field, described in ours.items():
            assert str(described.type) == str(theirs[field].type), f"{name}.{field}"
            arguments, all_arguments = getattr(described, "args", {}), getattr(theirs[field], "args", {})
            assert all(str(one.type) == str(all_arguments[key].type) for key, one in arguments.items())
            assert {key for key, one in all_arguments.items() if is_required_argument(one)} <= arguments.keys()
        if name.endswith("Input"):
            assert {key for key, one in theirs.items() if is_required_input_field(one)} <= ours.keys()
    for query in {body["query"] for _, _, _, body, _, _ in await tour(linear_site)}:
        assert not validate(whole, parse(query))

    issue = linear_site.ticket()
    for kind, comment in ("Issue", None), ("Comment", issue.comment("Hello")):
        payload = linear_site.people.payload(issue, comment)
        assert payload.keys() <= whole.type_map["EntityWebhookPayload"].fields.keys()
        assert payload["data"].keys() <= whole.type_map[f"{kind}WebhookPayload"].fields.keys()
