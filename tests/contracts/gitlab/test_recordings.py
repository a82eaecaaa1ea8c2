"""The adapter and the fake, against replies that were recorded from gitlab.com."""

import json
import re
from urllib.parse import urlsplit

import msgspec
import pytest

from tests.fakes.gitlab import shapes
from tests.scratch import PROJECT
from the_loop.integrations.gitlab import translate, wire

FILE = PROJECT.parent / "shared/tracker-payloads/gitlab-recorded.json"
# Fields that are newer than the recordings, or that they never happen to show.
UNRECORDED = {"closed_as_duplicate_of", "detailed_merge_status"}
PATHS = {
    "issue": r"/issues(/\d+)?",
    "merge request": r"/merge_requests(/\d+(/merge)?)?",
    "note": r"/\w+/\d+/notes(/\d+)?",
    "status": r"(/repository/commits/\w+)?/statuses(/\w+)?",
    "commit": r"/merge_requests/\d+/commits",
}

pytestmark = pytest.mark.skipif(not FILE.exists(), reason="The recordings are not here")


def recorded(kind):
    replies = (reply for reply in json.loads(FILE.read_text()) if reply["status"] < 300)
    bodies = [
        reply["body"]
        for reply in replies
        if re.fullmatch(rf"/api/v4/projects/\d+{PATHS[kind]}", urlsplit(reply["url"]).path)
    ]
    assert bodies
    return [one for body in bodies for one in (body if isinstance(body, list) else [body])]


def departures(ours, real, path):
    """Fields that no real object has, or has with such a type."""
    for key, value in ours.items():
        seen = [one[key] for one in real if key in one]
        types = {type(one) for one in seen if one is not None}
        if not (seen or key in UNRECORDED) or (types and value is not None and type(value) not in types):
            yield f"{path}.{key}"
        elif isinstance(value, dict) and types:
            yield from departures(value, list(filter(None, seen)), f"{path}.{key}")


async def test_the_fake_invents_no_field_and_no_type(repo, proposal):
    issue, pull, page = proposal
    made = [
        ("note", shapes.note(issue.comment("Hello"))),
        ("commit", shapes.commit(repo, pull.head)),
        ("merge request", shapes.whole(page)),
        ("status", shapes.status(page.set_status())),
    ]
    page.merge()
    made += [("issue", shapes.whole(issue)), ("merge request", {**shapes.whole(page), "head_pipeline": None})]
    assert [one for kind, ours in made for one in departures(ours, recorded(kind), kind)] == []
    assert list(departures({"iid": "1", "made_up": 1}, recorded("issue"), "")) == [".iid", ".made_up"]


async def test_real_replies_are_read(site):
    context, project = site.tracker.to.context, site.tracker.to.projects.named(site.project)
    for kind, shape in (("issue", wire.Issue), ("merge request", wire.MergeRequest)):
        for real in recorded(kind):
            topic = translate.topic(context, project, msgspec.convert(real, shape))
            assert (topic.open, topic.author.id) == (real["state"] == "opened", real["author"]["username"])
            assert topic.created > 0 and (kind == "issue" or topic.pull.draft == real["work_in_progress"])
    for real in recorded("note"):
        note = translate.comment(context, project.issue(1), "", msgspec.convert(real, wire.Note))
        assert (note.text, note.author.id) == (real["body"], real["author"]["username"])
        assert note.updated == note.created or real["updated_at"] != real["created_at"]
    assert all(job.status for job in msgspec.convert(recorded("status"), list[wire.Job]))
    assert all(commit.message for commit in msgspec.convert(recorded("commit"), list[wire.Commit]))


async def test_real_refusals_are_put_into_words(site):
    refusals = [json.dumps(reply["body"]) for reply in json.loads(FILE.read_text()) if reply["status"] >= 400]
    words = [site.adapter._api.explain(body.encode()) for body in refusals]
    assert all(words) and "Another open merge request already exists for this source branch: !59" in words
