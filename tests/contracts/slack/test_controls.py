"""Buttons, forms and checkboxes."""

from tests.scratch import until
from the_loop.core.model.effects import Button, ChatPost
from the_loop.core.model.values import Actor
from the_loop.process.selection import Row

ROWS = (
    *(Row(f"phase-{n}", f"phase-{n} " + "🙂" * 60, ticked=n != 3, number=n, locked=n == 12) for n in range(1, 16)),
    Row("harness=claude", "claude", ticked=True, group="harness"),
    Row("harness=codex", "codex", ticked=False, group="harness"),
    Row("repos=octo/api", "octo/api", ticked=False, group="repos"),
    Row("repos=octo/web", "octo/web", ticked=False, group="repos"),
)


async def gate(live, version):
    buttons = (Button("Approve", "approve", version), Button("Request changes", "changes", version, "What to change"))
    await live.once(ChatPost(live.ref, "Approve the design?", tag="gate", buttons=buttons))
    return live.home.posts[-1]


async def checklist(live):
    await live.once(ChatPost(live.ref, "Choose the phases", tag="checklist", checklist=ROWS))
    return live.home.posts[-1]


async def ticks(live):
    return [new.event.ticks for new in await live.settled()]


async def test_a_press_says_the_buttons_words_once_for_the_version_on_the_screen(live, slack):
    stale = (await gate(live, 4)).snapshot()
    fresh = await gate(live, 5)
    slack.resend(slack.press(live.mona, stale, "Approve"))
    slack.press(live.mona, fresh, "Approve")

    first, second = await live.settled()
    assert (first.subject, first.event.text, first.event.addressed) == (live.ref, "approve", True)
    assert (first.event.origin.kind, first.event.origin.id) == ("button", fresh.ts)
    assert (first.event.gate, second.event.gate) == (4, 5)


async def test_a_button_that_asks_says_nothing_until_its_form_is_sent(live, slack):
    slack.resend(slack.press(live.mona, await gate(live, 4), "Request changes"))
    await until(lambda: slack.forms)
    assert await live.heard() == []

    slack.resend(slack.submit_form(live.mona, "Keep a<b & &amp;\nas typed"))
    [new] = await live.settled()
    assert (new.subject, new.event.actor, new.event.gate) == (live.ref, Actor("slack", live.mona), 4)
    assert new.event.text == "changes Keep a<b & &amp;\nas typed"
    assert not live.home.find("did not open")


async def test_a_form_that_does_not_open_says_what_to_type(live, slack):
    slack.fail("views.open", "expired_trigger_id")
    slack.press(live.mona, await gate(live, 4), "Request changes")
    assert "`changes`" in (await until(lambda: live.home.find("did not open"))).text


async def test_a_long_checklist_fits_and_a_locked_phase_has_no_box(live):
    message = await checklist(live)
    assert message.boxes == {row.key: row.ticked for row in ROWS if not row.locked}
    assert "Always: 12. phase-12" in str(message.data["blocks"])


async def test_a_tick_carries_only_what_that_press_changed(live, slack):
    message = await checklist(live)
    first = slack.tick(live.mona, message, "phase-14")
    slack.tick(live.mona, message, "phase-13")
    slack.resend(first)
    slack.tick(live.mona, message, "phase-14")
    slack.tick(slack.user("Hubot"), message, "phase-3")
    slack.tick(live.mona, message, "harness=codex")
    slack.tick(live.mona, message, "repos=octo/api")
    slack.tick(live.mona, message, "repos=octo/web")

    assert await ticks(live) == [
        {"phase-14": False},
        {"phase-13": False},
        {"phase-14": True},
        {"phase-3": True},
        {"harness=claude": False, "harness=codex": True},
        {"repos=octo/api": True},
        {"repos=octo/web": True},
    ]
    assert {new.subject for new in live.inbox.inputs} == {live.ref}


async def test_ticks_follow_the_screen_across_a_restart_and_a_redrawn_list(live, slack):
    message = await checklist(live)
    slack.tick(live.mona, message, "phase-1")
    await live.settled()
    await live.stop()
    await live.start()
    slack.tick(live.mona, message, "phase-2")
    await checklist(live)
    slack.tick(live.mona, message, "phase-1")
    assert await ticks(live) == [{"phase-1": False}, {"phase-2": False}, {"phase-1": False}]
