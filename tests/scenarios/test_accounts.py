"""A login is its account's, and not the next person's who registers it."""

from tests.fakes.github import shapes
from tests.scratch import until


async def test_whoever_takes_over_an_authorised_login_is_a_stranger(either_world, monkeypatch):
    world = either_world
    ticket = await world.ticket_at("review")
    await until(lambda: world.store.note("github/account/octocat"))
    usual = shapes.user
    monkeypatch.setattr(shapes, "user", lambda login: {**usual(login), "id": 7} if login == "octocat" else usual(login))

    assert await ticket.comment("the-loop approve") == "not-authorised"
    assert await ticket.fate(ticket.pull.review("approved")) == "not-authorised"
    assert "another account" in world.store.problems()["github account octocat"]

    await world.configure({"routing": {"authorizedUsers": ["hubot"]}})
    await until(lambda: not world.store.note("github/account/octocat"))
    await world.configure({"routing": {"authorizedUsers": ["hubot", "octocat"]}})
    assert await ticket.comment("the-loop approve") == "approved"
