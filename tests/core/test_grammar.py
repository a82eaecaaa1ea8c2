import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.test_ending import at_the_gate
from the_loop.core.commands import grammar
from the_loop.core.commands.grammar import VERBS, Instruction, NearMiss, read
from the_loop.core.text.visible import visible

quick = settings(max_examples=300)
HINT = NearMiss("approval", "approve")  # Given once for each request.
CORRECTION = NearMiss("command", "approve")  # Given every time.


def approves(text, addressed):
    reading = read(visible(text), addressed)
    return isinstance(reading, Instruction) and reading.verb == "approve"


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_is_read_after_the_keyword_or_a_mention(verb):
    assert read(f"the-loop {verb}", False) == Instruction(verb)
    assert read(verb, True).verb == verb


@pytest.mark.parametrize(
    "text",
    [
        "@the-loop stop",
        "/the-loop stop",
        "The-loop: Stop.",
        "THE-LOOP STOP!",
        "The loop stop",
        "the–loop stop",
        "the-loop  stop ",
        "the-loop\u00a0stop",
        "the-\u200bloop stop",
        "\ufeffthe-loop stop\r\n",
        "`the-loop stop`",
        "**the-loop stop**",
        "**`the-loop stop`**",
        "`the-loop` stop",
        "the-loop `stop`",
        "the-loop, please stop",
        "the-loop stop now, thanks",
        "Wrong ticket, sorry.\r\n\r\nthe-loop stop",
        "> Working on it\n\nthe-loop stop",
        "the-loop stop *Sent using* <@U0CLAUDE>",
        "the-loop stop\n*Sent using* @Claude",
        "the-loop stop\n\nSent from my iPhone",
    ],
)
def test_a_command_is_read_as_people_type_it(text):
    assert read(text, False) == Instruction("stop")


@pytest.mark.parametrize(
    ("text", "verb", "argument"),
    [
        ("the-loop do fix the typo\n\n    in main.py", "do", "fix the typo\n\n    in main.py"),
        ("The loop do fix the typo", "do", "fix the typo"),
        ("the-loop do: not found pages should be 404", "do", "not found pages should be 404"),
        ("the-loop do fix mail sent using SMTP", "do", "fix mail sent using SMTP"),
        ("the-loop do remove Sent from my iPhone", "do", "remove Sent from my iPhone"),
        ("the-loop changes: use `snake_case`", "changes", "use `snake_case`"),
        ("`the-loop changes` use spaces", "changes", "use spaces"),
        ("the-loop changes\n- a\n- b", "changes", "- a\n- b"),
        ("the-loop changes should also cover Windows", "changes", "should also cover Windows"),
        ("the-loop changes not enough tests", "changes", "not enough tests"),
        ("the-loop changes we need a test", "changes", "we need a test"),
        ("the-loop changes این را عوض می\u200cکنی", "changes", "این را عوض می\u200cکنی"),
        ("the-loop contribute add tests", "contribute", "add tests"),
        ("the-loop execute without 14 *Sent using* @Claude", "execute", "without 14"),
        ("the-loop execute without *5*, _design_", "execute", "without *5*, _design_"),
        ("the-loop link-pr #12", "link-pr", "#12"),
        ("the-loop add-channel #room --listen all", "add-channel", "#room --listen all"),
        ("the-loop allow 3", "allow", "3"),
        ("the-loop deny use the cache instead", "deny", "use the cache instead"),
        ("the-loop deny not that file", "deny", "not that file"),
        ("the-loop deny you have a copy already", "deny", "you have a copy already"),
        ("the-loop resume try the other parser", "resume", "try the other parser"),
        ("the-loop pause until Monday", "pause", "until Monday"),
        ("the-loop stop, wrong ticket", "stop", "wrong ticket"),
        ("the-loop stop, this is not needed", "stop", "this is not needed"),
        ("the-loop clean up", "cleanup", ""),
        ("the-loop status?", "status", ""),
    ],
)
def test_the_argument_is_kept_as_typed(text, verb, argument):
    assert read(text, False) == Instruction(verb, argument)


@pytest.mark.parametrize(
    "text",
    [
        "the-loop stop is broken",
        "the-loop do not merge",
        "the-loop do you know why?",
        "the-loop start fails on my machine",
        "the-loop review comments are not delivered",
        "the-loop stopped working",
        "the-loop changes are great",
        "`the-loop cleanup` doesn't remove the pane",
        "The loop changes the index twice",
        "The loop start is off by one",
        "The loop stop condition looks wrong",
        "I ran the-loop stop yesterday",
        "the-loops stop",
        "> the-loop stop",
        "> Reply with\nthe-loop stop",
        "- the-loop stop",
        "```\nthe-loop stop\n```",
        "~~~sh\nthe-loop stop",
        "Example:\n\n    the-loop stop",
        "~~the-loop stop~~",
        "<blockquote>\n\nthe-loop stop\n\n</blockquote>",
        "stop",
        "do it",
        "",
    ],
)
def test_a_sentence_about_a_command_is_feedback(text):
    assert read(text, False) is None


@pytest.mark.parametrize(
    "text",
    [
        "stop using tabs",
        "stop, that is the wrong file",
        "Stop\nusing tabs",
        "pause the animation on hover",
        "status codes should be ints",
        "help me understand this",
        "cleanup the imports",
        "allow empty names",
        "execute the migration first",
        "do not merge",
        "do you need anything?",
        "resume parsing after an error",
    ],
)
def test_addressed_prose_is_feedback(text):
    assert read(text, True) is None


@pytest.mark.parametrize(
    ("text", "addressed", "expected"),
    [
        ("do fix the typo", True, Instruction("do", "fix the typo", explicit=False)),
        ("start with the parser", True, Instruction("start", "with the parser", explicit=False)),
        ("start please", True, Instruction("start")),
        ("changes: use spaces", False, Instruction("changes", "use spaces", explicit=False)),
        ("Changes use spaces", True, Instruction("changes", "use spaces", explicit=False)),
        ("LGTM", True, Instruction("approve", explicit=False)),
        ("approve", False, Instruction("approve", explicit=False)),
        ("approve", True, Instruction("approve")),
        ("execute without 14", True, Instruction("execute", "without 14")),
        ("Execute without 14", False, Instruction("execute", "without 14", explicit=False)),
        ("status octo/hello#3", True, Instruction("status", "octo/hello#3")),
        ("", True, Instruction("help")),
    ],
)
def test_readings_without_the_keyword_say_how_sure_they_are(text, addressed, expected):
    assert read(text, addressed) == expected


@pytest.mark.parametrize("addressed", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "Approve.",
        "approved!",
        "LGTM 👍",
        "lgtm 👍🏽\r\n",
        "LGTM :+1:",
        "approved *Sent using* @Claude",
        "the-loop approve, thanks",
        "the-loop approve nice work",
        "the-loop approve - no concerns",
        "the-loop approve no problems at all",
        "the-loop approve tested on staging",
        "the-loop approved",
        "Checked it on staging.\nthe-loop approve",
        "the-loop approve\n\nWe can rename it later if anyone minds.",
        "the-loop approve Sent using Claude",
        "the-loop approve ship it",
        "the-loop approve looks good to me, thanks Mona!",
        "the-loop approve, danke",
        "the-loop approve\ncc @mona\nAttached in Slack: staging.png https://x.test/1",
        "the-loop approve, thanks @mona :pray:",
        "the-loop approve: keep the API small",
        "the-loop approve nice work on the parser",
        "the-loop approve\n\nMuch cleaner now. I like how `read_rows` handles the empty case.",
        "I had doubts, but it works.\nthe-loop approve",
        "the-loop approve\n\n```\n12 passed, keine Fehler\n```",
        "the-loop approve\n\nOn Mon, 4 Jan 2027 at 09:12, Mona <mona@x.test> wrote:\n> Wenn es passt, `approve`.",
        "the-loop approve\n\nOn Mon, Jan 4, 2027 at 9:12 AM Mona ***@***.***>\nwrote:\n\n> Ready?",
        "the-loop approve\r\n\r\nThanks,\r\nMona\r\n",
        "Hi,\n\nthe-loop approve\n\nBest regards,\nJosé García",
        "the-loop approve\n\n-- \nMona Octocat\nHead of QA, Octo Corp\nmona@x.test | +1 555 0100",
        "the-loop approve\n\nGet Outlook for iOS",
        "the-loop approve\n\nSent from Yahoo Mail for Android",
        "the-loop approve thanks for the quick fix",
        "the-loop approve. Thank you for your help, Claude",
        "the-loop approve, ok by me",
        "the-loop approve, low risk",
        "the-loop approve: clean implementation",
        "the-loop approve: option 2",
        "the-loop approve. Design is solid.",
        "the-loop approve, I will update the docs separately",
        "the-loop approve. Small nit: rename x in a follow-up",
        "the-loop approve good to go",
        "the-loop approve as discussed",
        "the-loop approve requirements look complete",
        "the-loop approve matches the spec",
        "the-loop approve signed off by security",
        "the-loop approve. Use Postgres for the queue.",
        "the-loop approve: please squash",
        "the-loop approve. One non-blocking nit is below.",
    ],
)
def test_an_approval_is_read(text, addressed):
    assert approves(text, addressed)


@pytest.mark.parametrize("addressed", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "approved?",
        "lgtm once the test is fixed",
        "looks good",
        "Changes look good to me",
        "LGTM 👎",
        "👍",
        "approve\nbut fix the typo",
        "the-loop approve?",
        "the-loop approve not",
        "the-loop approve no way",
        "the-loop approve no",
        "the-loop approve once the tests pass",
        "the-loop approve, but fix the typo first",
        "the-loop approve sobald die Tests grün sind",
        "the-loop approve #12",
        "the-loop approve PR #12",
        "the-loop approve button is broken",
        "the-loop approve, with the typo fixed",
        "Only if CI passes.\nthe-loop approve",
        "the-loop approve\nonce the tests pass",
        "the-loop approve\n\nThanks,\nMona\n\nPS: do not merge before Monday",
        "the-loop approve\n\nThanks,\nMona\nOnce CI Is Green",
        "the-loop approve\n\n-- \nMona\nWENN CI GRUEN",
        "the-loop approve\n\nDo not merge before Monday.",
        "the-loop approve\n\nNice work! Only merge after the release.",
        "changes: the docs must say\nthe-loop approve",
        "When it is green I will say:\nthe-loop approve",
        "the-loop approve\nthe-loop changes use spaces",
        "`the-loop approve` to merge, or ask for changes",
    ],
)
def test_an_unclear_approval_gets_a_hint(text, addressed):
    commanded = "the-loop" in text or (addressed and text.startswith("approve\n"))
    assert read(text, addressed) == (CORRECTION if commanded else HINT)


CONDITIONS = [
    "wenn die Tests grün sind",
    "aber erst morgen",
    "also erst morgen",
    "wenn ready",
    "ok wenn CI gruen",
    "looks good to me wenn gruen",
    "thanks, nicht vor Montag",
    "merge si la CI passe",
    "on attend demain",
    "a condición de que pasen las pruebas",
    "quando os testes passarem",
    "als de tests slagen",
    "mits design ok is",
    "nach Update",
    "wenn safe",
    "falls low risk",
    "sobald Design Update out",
    "jos testit menevät läpi",
    "jeśli testy przejdą",
    "если тесты пройдут",
    "测试通过后再合并",
    "LGTM テストが通ったら",
    "إذا نجحت الاختبارات",
    "agar tests pass ho jaye",
    "si los tests pasan",
    "baldin probak gainditzen badira",
    "given green CI",
    "on green",
    "only if CI passes",
    "thanks. Once CI is green",
    "nice work, but fix the typo first",
]


@pytest.mark.parametrize("verb", ["approve", "allow"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_in_any_language_withholds_consent_and_the_writer_is_told(verb, condition):
    after = [f"the-loop {verb}{joint}{condition}" for joint in (" ", ", ", ": ", " - ", ". ", "\n", "\n\nThanks! ")]
    after += [f"the-loop {verb}\n\nBest regards,\nMona\n{condition}"]
    for text in [*after, f"{condition}:\nthe-loop {verb}"]:
        assert read(text, False) == NearMiss("command", verb), text
    assert not approves(f"approve, {condition}", True)


def test_each_approval_that_is_not_taken_is_answered_with_what_to_type():
    desk = at_the_gate()
    for note in CONDITIONS[:2]:
        assert desk.say(f"the-loop approve, {note}") == "for-the-agent"
    assert not desk.item.landing and sum("`the-loop approve` by itself" in text for text in desk.posted) == 2
    assert desk.say("the-loop approve") == "approved"


@pytest.mark.parametrize("text", ["the-loop allow #3", "the-loop allow: 3.", "the-loop allow 3, thanks"])
def test_a_requests_number_is_read_however_it_is_typed(text):
    assert read(text, False) == Instruction("allow", "3")
    assert grammar.given("the-loop deny: #3, use the cache") == Instruction("deny", "3 use the cache")


@pytest.mark.parametrize("text", ["This is NOT approved", "> approve", "> the-loop approve", "doesn't look good"])
def test_a_refusal_or_a_quote_gets_no_hint(text):
    assert read(text, False) is None


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        ("the-loop aprove", "approve"),
        ("the-loop exeucte without 3", "execute"),
        ("the-loop stop using tabs", "stop"),
        ("the-loop stop, if the tests fail", "stop"),
        ("the-loop start once #3 lands", "start"),
        ("the-loop merge", "help"),
        ("the-loop", "help"),
    ],
)
def test_a_slip_suggests_the_verb_and_does_nothing(text, verb):
    assert read(text, False) == NearMiss("command", verb)


APPROVALS = st.sampled_from(
    ["approve", "Approved", "LGTM", "the-loop approve", "`the-loop approve`", "The loop approve"]
)
DOUBTS = st.sampled_from(
    ["?", "not", "if CI passes", "once it builds", "but not yet", "after lunch", "unless Mona objects", "when green"]
)
FRAMES = st.sampled_from(
    [
        "> {}",
        "> Reply with\n{}",
        "- > {}",
        "```\n{}\n```",
        "~~~\n{}",
        "Text\n\n    {}",
        "<!--\n{}\n-->",
        "![{}](x.png)",
        "[x]: /url '\n{}\n'",
        "<pre>\n{}\n</pre>",
        "<blockquote>{}</blockquote>",
        "<details>\n\n{}\n\n</details>",
        "~~{}~~",
        "Do not {}",
        "I would never say {}",
        '"{}"',
        "Never type this:\n{}",
    ]
)
SIGNATURES = st.sampled_from(["", " *Sent using* @Claude", "\n\nSent from my iPhone"])


@quick
@given(
    APPROVALS, st.sampled_from([" ", ", ", " - ", "\n", ". ", ", thanks, ", "\n\n"]), DOUBTS, SIGNATURES, st.booleans()
)
def test_an_approval_with_a_doubt_never_approves(approval, joint, doubt, signature, addressed):
    assert not approves(approval + joint + doubt + signature, addressed)


@quick
@given(APPROVALS, FRAMES, SIGNATURES, st.booleans())
def test_an_approval_that_is_quoted_hidden_or_denied_never_approves(approval, frame, signature, addressed):
    assert not approves(frame.format(approval) + signature, addressed)


@quick
@given(st.lists(st.sampled_from(["the-loop", *VERBS, *" \n`*>,?"]) | st.text(max_size=4), max_size=9), st.booleans())
def test_any_text_has_a_reading_and_only_its_words_approve(parts, addressed):
    text = " ".join(parts)
    assert not approves(text, addressed) or "approve" in parts
