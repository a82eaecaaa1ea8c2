"""Text on its way in and out."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.slack.limits import message_faults
from the_loop.core.commands import grammar
from the_loop.integrations.slack import blocks
from the_loop.integrations.slack.mrkdwn import escape, sections
from the_loop.integrations.slack.readable import readable
from the_loop.integrations.slack.wire import Message


def read(text):
    return readable(Message("1.0", text=text), "UBOT", lambda slack_id: {"U1": "Mona", "C1": "ops"}.get(slack_id, ""))


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ("<@UBOT> approve", "approve"),
        ("<@UBOT|the-loop>:\u00a0approve", "approve"),
        ("approve <@UBOT>", "approve"),
        ("~<@UBOT> approve~", "~approve~"),
        ("&gt; <@UBOT> approve", "> approve"),
        ("run ```make\ntest``` first", "run \n```\nmake\ntest\n```\n first"),
        ("a &lt;b&gt; &amp;lt; &lt;@UBOT&gt; &quot;", "a <b> &lt; <@UBOT> &quot;"),
        ("ask <@U1>, <@U2> and <!here> in <#C1|> or <#C2|dev>", "ask @Mona, @U2 and @here in #ops or #dev"),
        ("<!subteam^S1|@team> by <!date^1392734382^{date}|Feb 18>", "@team by Feb 18"),
        ("<https://example.test/?a=1&amp;b=2>", "https://example.test/?a=1&b=2"),
        ("<https://example.test|approve>", "approve (https://example.test)"),
        ("<http://setup.py|setup.py> <mailto:a@example.test|a@example.test>", "setup.py a@example.test"),
        ("<@UBOT> add-collaborator <@U1>", "add-collaborator @Mona (U1)"),
        ("<@UBOT> Remove-collaborator <@U2>", "Remove-collaborator U2"),
        ("<@UBOT> add-channel <#C1> --listen all", "add-channel #ops (C1) --listen all"),
    ],
)
def test_incoming_markup_becomes_readable(sent, expected):
    assert read(sent) == expected


@pytest.mark.parametrize(
    ("sent", "approves"),
    [
        ("<@UBOT> Approve.", True),
        ("<@UBOT> *approve* :+1::skin-tone-3:", True),
        ("<@UBOT> approve *Sent using* <@U1>", True),
        ("LGTM\n*Sent using* <@U2|Claude Code>", True),
        ("<@UBOT> ~approve~", False),
        ("~<@UBOT> approve~", False),
        ("<@UBOT> ~the-loop approve~", False),
        ("&gt; <@UBOT> approve", False),
        ("&gt;&gt;&gt; they said\nthe-loop approve", False),
        ("```<@UBOT> approve```", False),
        ("type\n```the-loop approve```", False),
        ("<@UBOT> <https://example.test|approve>", False),
        ("should <@UBOT> approve", False),
        ("approve <@UBOT>?", False),
    ],
)
def test_only_a_persons_own_plain_word_approves(sent, approves):
    reading = grammar.read(read(sent), addressed="UBOT" in sent)
    assert (isinstance(reading, grammar.Instruction) and reading.verb == "approve") == approves


@given(st.text("ab <>&;@#!|ltgmp\n"))
def test_what_a_person_typed_comes_back_as_typed(typed):
    assert read(escape(typed)) == typed.strip()


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# A **bold** title\n\n*it* ~~gone~~ `a<b`", "*A bold title*\n\n_it_ ~gone~ `a&lt;b`"),
        ("**two\r\nlines**", "*two*\n*lines*"),
        ("- a\n  - b\n- [x] c\n- [ ] d\n\n9. e\n10. f", "• a\n    • b\n☑ c\n☐ d\n\n9. e\n10. f"),
        ("> quoted\n> twice\n\nplain", "> quoted\n> twice\n\nplain"),
        ("| a | b |\n|---|---|\n| 1 | `2` |", "*a* | *b*\n1 | `2`"),
        ("See https://example.test/a_b?c&d.", "See <https://example.test/a_b?c&amp;d>."),
        ("[`x` > y](https://example.test/a|b)", "<https://example.test/a%7Cb|x &gt; y>"),
        ("[all](!channel) [you](@U1) [spec](docs/a.md)", "all (!channel) you (@U1) spec (docs/a.md)"),
        ("![chart](https://example.test/c.png)", "<https://example.test/c.png|chart>"),
        ("&lt;!here&gt; <@U1>", "&lt;!here&gt; &lt;@U1&gt;"),
        ("[spec][1]\n\n[1]: https://example.test/a|b", "<https://example.test/a%7Cb|spec>"),
        ("<details>\n**More**\n\n- a\n</details>", "&lt;details&gt;\n*More*\n\n• a\n\n&lt;/details&gt;"),
        ("````\n```\n````", "```\n`\u200b``\n```"),
        ("```sh\nnever closed", "```\nnever closed\n```"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, expected):
    assert list(sections(markdown)) == [expected]


@pytest.mark.parametrize(
    "markdown",
    [
        "![" * 20_000,
        ">" * 19 + "a\n" + "b\n" * 20_000,
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "x\n" * 250 + "\n") * 4,
        f"[a]: https://example.test/{'x' * 20_000}\n\n" + "[a]" * 1000,
    ],
    ids=["brackets", "quotes", "table cells", "references"],
)
def test_markdown_that_would_take_long_to_render_is_shown_whole_as_typed(markdown):
    markdown = f"**<!here>**\n\n{markdown}"
    shown = list(sections(markdown))
    assert all(section.startswith("```\n") and section.endswith("\n```") for section in shown)
    assert re.sub("```|\n", "", "".join(shown)) == escape(markdown).replace("\n", "")


def test_brackets_in_code_do_not_count_against_a_post():
    assert next(sections("**Log**\n```\n" + "[1]\n" * 5000)).startswith("*Log*\n")


FRAGMENTS = ["<!channel>", "<@U1>", "\n", "\n\n", "\n```\n", "**", "[", "](", ")", "!here", "> ", "- ", "&", " ", "|"]
LONG_FRAGMENTS = ["🙂" * 1700, "<" * 900, "word " * 700, "https://example.test/" + "x" * 2950, "https://example.test"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(FRAGMENTS + LONG_FRAGMENTS), max_size=20).map("".join))
def test_any_markdown_fits_and_holds_no_markup_but_whole_links(markdown):
    for part in blocks.parts(markdown):
        assert message_faults(part.text, part.blocks) == []
        for text in (part.text, *(block["text"]["text"] for block in part.blocks)):
            assert not re.search("<|&(?!amp;|lt;|gt;)", re.sub(r"<https://[^<>]*>", "", text))


def test_a_long_line_is_broken_without_losing_a_character():
    assert "".join(sections("x&" * 5000)).replace("\n", "") == "x&amp;" * 5000


def test_an_endless_post_is_cut_and_says_so():
    parts = blocks.parts("word " * 40_000)
    assert len(parts) == blocks.MAX_MESSAGES
    assert "too long" in parts[-1].blocks[-1]["text"]["text"]


def test_a_post_says_that_it_was_cut_even_if_little_of_its_start_shows():
    [part] = blocks.parts("first" + "\n" * blocks.MAX_CHARACTERS + "last")
    assert [block["text"]["text"] for block in part.blocks] == ["first", "_The rest is too long for Slack._"]
