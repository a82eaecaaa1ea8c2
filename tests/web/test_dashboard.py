"""The dashboard over HTTP: who gets in, what the pages hold, and what the buttons do."""

import asyncio
import html
import re
import subprocess
import sys
from urllib.parse import quote

import httpx
import pytest

from tests.cli.history import ended, item
from tests.scenarios.world import World
from tests.scratch import until
from the_loop.cli.commands.ui import sign_in_url
from the_loop.client import Client, new_key
from the_loop.core.decision import Decision, PhaseVisit
from the_loop.core.model import events
from the_loop.core.model.effects import View
from the_loop.core.model.item import AgentSession, Escalation, Status, Workspace
from the_loop.core.model.ports import Retry
from the_loop.core.model.values import Message, RefusedHost, Usage
from the_loop.dashboard.auth import LINK_SECONDS

HOSTILE = '<script>alert(1)</script> <img src=x onerror="alert(2)">'


@pytest.fixture
async def world(tmp_path):
    async with World(tmp_path) as world:
        yield world


async def link(world, ref=""):
    return await asyncio.to_thread(sign_in_url, Client(world.daemon.url, world.daemon.tokens.operator), ref)


def stranger(**options):
    # Nothing here speaks TLS, and reading the certificates takes longer than most of these tests.
    return httpx.AsyncClient(follow_redirects=True, trust_env=False, verify=False, timeout=60, **options)


@pytest.fixture
async def browser(world):
    async with stranger(headers={"Origin": world.daemon.url}) as browser:
        browser.base_url = (await browser.get(await link(world))).url
        yield browser


def page_of(ref):
    return f"items/{quote(ref, safe='')}"


async def read(browser, path, status=200):
    response = await browser.get(path)
    assert response.status_code == status, response.text
    return response.text


async def press(browser, ticket, verb, **fields):
    answer = (await browser.post(page_of(ticket.ref), json={"verb": verb, "key": new_key(), **fields})).json()
    await ticket.world.settle()
    return answer


def keep(world, *items):
    with world.store.transaction():
        for one in items:
            world.store.save(one, None)


def archived(number):
    over = ended(number)
    return item(number, f"Item {number}", "nobody", life=over.life)


def titles(page):
    return re.findall(r"<strong>(Item \d+)</strong>", page)


async def test_ui_prints_a_link_that_signs_one_browser_in_and_holds_no_token(world):
    keep(world, item(7))
    url = (await world.cli("ui", "7")).stdout.strip()
    assert world.daemon.tokens.operator not in url
    async with stranger() as first, stranger() as second:
        page = await first.get(url)
        assert "Fix the parser" in page.text and page.url.path.endswith("/items/github:octo/hello#7")
        cookie = page.history[0].headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite" in cookie and world.daemon.tokens.operator not in cookie
        assert "used up" in await read(second, url, 401)
    missing = await world.cli("ui", "8")
    assert missing.returncode == 2 and "no work item" in missing.stderr


async def test_a_link_expires_and_only_the_operator_gets_one(world):
    keep(world, item(7))
    url = await link(world)
    world.clock.advance(LINK_SECONDS + 1)
    agent = {"Authorization": f"Bearer {world.daemon.tokens.for_agent(item(7).ref, 1)}"}
    async with stranger(base_url=world.daemon.url) as other:
        await read(other, url, 401)
        assert (await other.post("/ui/links", json={})).status_code == 401
        assert (await other.post("/ui/links", json={}, headers=agent)).status_code == 403


async def test_neither_the_path_nor_the_cookie_is_enough_alone(world, browser):
    keep(world, item(7))
    async with stranger(base_url=browser.base_url, headers=browser.headers) as with_path:
        for path in ("", "archive", "changes", page_of("7"), "views/screen/7"):
            assert "Fix the parser" not in await read(with_path, path, 401)
        assert (await with_path.post(page_of("7"), json={"verb": "stop", "key": new_key()})).status_code == 401
    cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
    async with stranger(base_url=world.daemon.url, headers=cookie) as with_cookie:
        for path in ("/", "/ui/", "/ui/guess/", "/api/v1/items"):
            assert browser.base_url.path not in await read(with_cookie, path, 401)


async def test_a_press_from_elsewhere_is_refused_and_signing_out_ends_the_session(world, browser):
    keep(world, item(7))
    stop = {"verb": "stop", "key": new_key()}
    assert (await browser.post(page_of("7"), json=stop, headers={"Origin": "http://127.0.0.1:3000"})).status_code == 403
    unsigned = browser.build_request("POST", page_of("7"), json=stop)
    del unsigned.headers["origin"]
    assert (await browser.send(unsigned)).status_code == 403
    assert not world.store.item(item(7).ref).ended
    await browser.post("leave")
    await read(browser, "", 401)


async def test_a_page_from_before_a_restart_presses_nothing(world, browser):
    """A restore needs a restart, and the restored store uses the versions on that page again."""
    keep(world, item(7))
    await world.restart()
    page = f"{world.daemon.url}{browser.base_url.path}{page_of('7')}"
    approve = {"verb": "approve", "key": new_key(), "version": 1}
    assert (await browser.post(page, json=approve, headers={"Origin": world.daemon.url})).status_code == 401


async def test_an_empty_dashboard_says_what_to_do_and_a_bad_address_says_what_is_wrong(browser):
    assert "the-loop run" in await read(browser, "")
    assert "Nothing has ended yet" in await read(browser, "archive")
    assert "No phase has finished yet" in await read(browser, "insights")
    assert "no work item" in await read(browser, "items/9", 404)
    assert "not a work item" in await read(browser, "items/%00", 400)
    assert "must be at most" in await read(browser, "archive?page=99999999999999999999", 400)
    assert "no such page" in await read(browser, "nowhere", 404)
    policy = (await browser.get("")).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


async def test_problems_and_the_longest_wait_come_first(world, browser):
    waits = {1: ("agent", 100), 2: ("person", 300), 3: ("person", 200)}
    keep(world, *(item(number, f"Item {number}", *wait) for number, wait in waits.items()))
    world.daemon.engine.report("slack", "The token was revoked.")
    await until(world.store.problems)
    needs, board = (await read(browser, "")).split('id="board"')
    assert titles(needs) == ["Item 3", "Item 2"] and "The token was revoked." in needs and "<title>(2) " in needs
    assert titles(board) == ["Item 1", "Item 3", "Item 2"]


async def test_long_lists_are_paged_and_the_archive_is_searched(world, browser):
    keep(world, *(archived(number) for number in range(1, 61)))
    keep(world, *(item(number, f"Item {number}", "person", number) for number in range(101, 161)))
    waiting = range(101, 161)
    for path, numbers in {"archive": range(60, 0, -1), "waiting": waiting, "phases/work": waiting}.items():
        pages = await read(browser, path) + await read(browser, f"{path}?page=2")
        assert titles(pages) == [f"Item {number}" for number in numbers] and pages.count('rel="next"') == 1
    assert titles(await read(browser, "archive?q=+ITEM+42")) == ["Item 42"]
    assert "Nothing matches" in await read(browser, "archive?q=%25")


async def test_the_timeline_gives_each_message_once_with_its_fate(world, browser):
    busy = item(7, agent=AgentSession(queued=100, sent=99, read=98, held="someone is typing"))
    keep(world, busy)
    with world.store.transaction():
        for number in range(1, 101):
            decision = Decision(None, records=[("some.novelty", {"n": number})])
            decision.messages.append(Message(number, "octocat", f"letter {number}", ""))
            world.store.record(busy.ref, decision, 1000 + number // 7)
    pages, query = "", ["?tab=timeline"]
    while query:
        pages += (page := await read(browser, page_of("7") + html.unescape(query[0])))
        query = re.findall(r'rel="next" href="([^"]+)"', page)
    newest_first = [str(number) for number in range(100, 0, -1)]
    assert re.findall(r">letter (\d+)<", pages) == re.findall(r">n: (\d+)<", pages) == newest_first
    fates = re.findall(r'class="pill fate \w+">([^<]+)', pages)
    assert fates == ["waiting: someone is typing", "sent, not yet confirmed", *["read"] * 98]


async def test_text_from_tickets_and_agents_stays_text(world, browser):
    ticket = await world.ticket(title=HOSTILE, body=f"`{HOSTILE}`")
    await ticket.agent.say(f"{HOSTILE} [here](javascript:alert(3))")
    assert (await press(browser, ticket, "say", text=HOSTILE))["ok"]
    ticket.agent.write({"notes.md": HOSTILE})
    ticket.agent.commit({"<img src=x>.txt": HOSTILE})
    await ticket.agent.open_pull(HOSTILE)
    await ticket.agent.verb(events.Question, HOSTILE)
    views = [f"views/{what}/{quote(ticket.ref, safe='')}" for what in ("diff", "documents")]
    for path in ("", "waiting", page_of(ticket.ref), f"{page_of(ticket.ref)}?tab=ticket", *views):
        page = await read(browser, path)
        assert "&lt;script&gt;alert(1)" in page, path
        assert not re.search(r'<script>|<img src=x|href="javascript| style=', page), path


async def test_approve_counts_only_for_the_gate_that_was_shown(world, browser):
    ticket = await world.ticket_at("review")
    first, diff = ticket.item.gate.version, f"views/diff/{quote(ticket.ref, safe='')}"
    assert f'name="version" value="{first}"' in await read(browser, page_of(ticket.ref))
    assert "what should change" in (await press(browser, ticket, "changes", version=first, text=" "))["error"]
    assert (await press(browser, ticket, "changes", version=first, text="Be polite.\r\nTwice."))["ok"]
    await ticket.agent.hears("Be polite.")
    ticket.agent.commit({"greeting.txt": "good morning\n"})
    await ticket.agent.push()
    await ticket.agent.claim("work")
    second = ticket.item.gate.version
    ticket.agent.commit({"greeting.txt": "never judged\n"})

    assert "has changed" in await read(browser, f"{diff}?gate={first}")
    shown = await read(browser, f"{diff}?gate={second}")
    assert "+good morning" in re.sub("<[^>]*>", "", shown) and "never judged" not in shown
    assert not (await press(browser, ticket, "approve", version=first))["ok"]
    assert "must name" in (await press(browser, ticket, "approve"))["error"]
    assert not ticket.events("gate.approved")
    assert (await press(browser, ticket, "approve", version=second))["ok"]
    assert len(ticket.events("gate.approved")) == 1


async def test_a_reply_is_never_a_command_and_a_repeated_press_acts_once(world, browser):
    ticket, key = await world.ticket(), new_key()
    for _ in range(2):
        assert (await press(browser, ticket, "say", text="the-loop stop", key=key))["ok"]
    assert len(ticket.events("message.queued")) == 1 and not ticket.item.ended
    assert (await press(browser, ticket, "pause"))["ok"] and 'value="resume"' in await read(browser, page_of("1"))
    assert (await press(browser, ticket, "resume"))["ok"] and not ticket.item.paused
    assert (await press(browser, ticket, "stop"))["ok"]
    await ticket.ends()
    assert 'value="stop"' not in await read(browser, page_of("1"))


async def test_execute_runs_the_phases_that_were_ticked(world, browser):
    ticket = await world.ticket_at("phase-selection")
    version, page = ticket.item.run.selecting.version, await read(browser, page_of(ticket.ref))
    ticked = [key for key in re.findall(r'value="([^"]+)" checked', page) if key != "self-review"] + ["brainstorming"]
    assert not (await press(browser, ticket, "execute", version=version + 1, ticked=[]))["ok"]
    assert not ticket.item.run.selecting.ticks
    assert (await press(browser, ticket, "execute", version=version, ticked=ticked))["ok"]
    assert (ticket.item.node, ticket.item.run.selections.skipped) == ("brainstorming", ("self-review",))
    assert "Phase selection" in await read(browser, "insights")


@pytest.mark.parametrize("verb", ["allow", "deny"])
async def test_a_permission_prompt_is_shown_whole_and_answered(world, browser, verb):
    ticket = await world.ticket()
    asked = asyncio.create_task(ticket.agent.verb(events.PermissionAsked, "Bash", "make \u202eclean"))
    (number,) = await until(lambda: ticket.item.agent.prompts)
    assert "make ‹U+202E›clean" in await read(browser, page_of(ticket.ref))
    assert not (await press(browser, ticket, verb, version=number + 1))["ok"]
    assert (await press(browser, ticket, verb, version=number))["ok"]
    assert (await asked).ok == (verb == "allow")


async def test_a_refused_host_is_shown_and_allowed_for_the_repository(world, browser):
    ticket = await world.ticket()
    refused = events.HostsRefused((RefusedHost("docs.test"),))
    await world.daemon.engine.submit([events.Input("refusal", ticket.ref, refused)])
    (number,) = await until(lambda: ticket.item.requests)
    assert "Always in this repository" in await read(browser, page_of(ticket.ref))
    assert not (await press(browser, ticket, "allow always", version=number + 1))["ok"]
    assert "`docs.test` for all of octo/hello" in (await press(browser, ticket, "allow always", version=number))["text"]
    await ticket.agent.hears("allowed docs.test")


async def test_an_item_in_trouble_says_why_and_offers_the_way_on(world, browser):
    troubles = {
        "Go on without the critic": ("resume", {"run": {"escalation": Escalation("work", "the cause 1", True)}}),
        "Restart the agent": ("attach", {}),
        "Try to save and clean up": (
            "cleanup",
            {"life": ended(1).life, "workspace": Workspace(unsaved="the disk is full")},
        ),
    }
    for number, (offer, (verb, fields)) in enumerate(troubles.items(), 1):
        stuck = item(number, **fields)
        stuck.status = Status("person", f"the cause {number}", f"the-loop {verb} {number}", 1000)
        keep(world, stuck)
        page = await read(browser, page_of(stuck.ref))
        assert f"The cause {number}." in page and [known for known in troubles if known in page] == [offer]


async def test_the_charts_draw_what_was_spent(world, browser):
    with world.store.transaction():
        for days_ago, tokens, seconds in ((40, 9000, 60), (2, 1000, 120), (0, 4000, 360)):
            spent = Decision(None, spent=[Usage(tokens)], visits=[PhaseVisit("design", seconds)])
            world.store.record("local:1", spent, world.clock.now() - days_ago * 86_400)
    page = await read(browser, "insights")
    assert [float(height) for height in re.findall(r'height="([\d.]+)" rx="2"', page)] == [*[0] * 27, 50, 0, 200]
    assert "<b>5k</b> in 30 days" in page and "<td>3m</td>" in page


async def test_a_silent_machine_holds_up_only_its_own_view(world, browser, monkeypatch):
    ticket, gives_up, perform = await world.ticket(), asyncio.Event(), world.daemon.host.perform

    async def silent(effect, attempt):
        if not isinstance(effect, View):
            return await perform(effect, attempt)
        await gives_up.wait()
        raise Retry("The machine cannot be reached.")

    monkeypatch.setattr(world.daemon.host, "perform", silent)
    view = asyncio.create_task(read(browser, "views/screen/1", 503))
    assert "data-view" in await read(browser, f"{page_of(ticket.ref)}?tab=screen") and not view.done()
    gives_up.set()
    assert "cannot be reached" in await view


def test_the_daemon_does_not_import_jinja_until_a_page_is_asked_for():
    code = "import sys, the_loop.daemon.assembly, the_loop.daemon.app; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_an_item_that_a_person_stopped_is_shown_as_stopped(world, browser):
    ticket = await world.ticket()
    await press(browser, ticket, "stop")
    await ticket.ends()
    for path in ("", "archive", page_of(ticket.ref)):
        assert ">Stopped</span>" in await read(browser, path)
