from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.desk import at_the_gate
from the_loop.core.commands import assent, grammar
from the_loop.core.commands.grammar import VERBS, Instruction, NearMiss, read
from the_loop.core.commands.reading import meaning_of, text_of
from the_loop.core.model.events import CommentReceived
from the_loop.core.model.values import Actor, Moment, Origin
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
        ("the-loop resume I pushed a fix", "resume", "I pushed a fix"),
        ("the-loop do I think it is in parser.py", "do", "I think it is in parser.py"),
        ("the-loop do no-op commits should be skipped", "do", "no-op commits should be skipped"),
        ("the-loop do fix this\nthe-loop crashes on start", "do", "fix this\nthe-loop crashes on start"),
        ("the-loop pause until Monday", "pause", "until Monday"),
        ("the-loop pause we found a problem in staging", "pause", "we found a problem in staging"),
        ("The loop pause will need more time", "pause", "will need more time"),
        ("the-loop pause, I will say the-loop resume", "pause", "I will say the-loop resume"),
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
        "The loop changes the index twice",
        "The loop start is off by one",
        "The loop stop condition looks wrong",
        "I ran the-loop stop yesterday",
        "the-loops stop",
        "> the-loop stop",
        "~~the-loop stop~~",
        "See .the-loop/config.yaml",
        "- the-loop is slow today",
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
        ("pause we found a problem", True, Instruction("pause", "we found a problem")),
        ("pause the merge", True, Instruction("pause", "the merge")),
        ("resume I pushed a fix", True, Instruction("resume", "I pushed a fix")),
        ("stop I will take over", True, NearMiss("command", "stop")),
        ("cancel", True, NearMiss("command", "stop")),
        ("cancel", False, None),
        ("pause", False, None),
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
        "the-loop approved",
        "the-loop approve this please",
        "Looks good to me, approved. Thanks!",
        "Great work :)\nthe-loop approve",
        "> Approve this?\n\napprove",
        "the-loop approve Sent using Claude",
        "approve\n\nSent from my Samsung Galaxy smartphone.",
        "the-loop approve ship it :pray:",
        "the-loop approve\n\nOn Mon, 4 Jan 2027 at 09:12, Mona <mona@x.test> wrote:\n> Wenn es passt, `approve`.",
        "the-loop approve\n\nOn Mon, Jan 4, 2027 at 9:12 AM Mona ***@***.***>\nwrote:\n\n> Ready?",
        "LGTM\n\nSent from my iPhone\n\nOn Jan 4, 2027, at 9:12\u202fAM, the-loop[bot] ***@***.***> wrote:\n\n> Ready?",
        "the-loop approve\r\n\r\nThanks,\r\nMona\r\n",
        "Hi,\n\nthe-loop approve\n\nBest regards,\nJosé García",
        "the-loop approve\n\n-- \nMona Octocat\nHead of QA, Octo Corp\nmona@x.test | +1 555 0100",
        "the-loop approve\n\n--\nMona Octocat\nSenior Engineer at Acme",
        "the-loop approve\n\nGet Outlook for iOS",
        "the-loop approve\n\nSent from Yahoo Mail for Android",
    ],
)
def test_an_approval_is_read(text, addressed):
    assert approves(text, addressed) and read(visible(text), addressed).argument == ""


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
        "When it is green I will say:\nthe-loop approve",
        "LGTM, never merge on a Friday though",
        "Nice.\nLGTM\nBob should look too",
        "the-loop approve, espera",
        "the-loop approve: keep the API small",
        "the-loop approve. Note: Bob has to look first",
        "the-loop approve\nNote: Bob has to look first",
        "Wait for Bob.\nthe-loop approve note: thanks",
        "the-loop approve anyway, if Bob agrees",
        "the-loop approve...",
        "`the-loop approve` to merge, or ask for changes",
    ],
)
def test_an_unclear_approval_gets_a_hint(text, addressed):
    commanded = "the-loop" in text or (addressed and text.startswith("approve\n"))
    assert read(text, addressed) == (CORRECTION if commanded else HINT)


REMARKS = [
    "Please wait for Bob's review",
    "wenn grün",
    "测试通过后再合并",
    "?",
    "👎",
    ":-1:",
    "-1",
    ":(",
    "@bob",
    "PR #12",
    "https://x.test/read-this-first",
    "[thanks](https://x.test/1)",
    "![](https://x.test/1.png)",
    "~~thanks~~",
    "`wait`",
    "\n```\nmigrate first\n```",
    "\n    > migrate first",
    "\n>90% coverage first",
    "\n> [!WARNING]\n> Migrate first",
    "\n> Ready?\nnot quite",
    "Thanks Mona",
    "Attached in Slack: broken.png https://x.test/1",
    # Each of these only looks like a signature.
    "Sent from my iPhone so unread",
    "\nSent from my Do Not Merge",
    "*Sent using* @Claude hold off",
    "Sent using Not Yet",
    "\n-- \nask Bob",
    "\n-- \nMona\nWENN CI GRUEN",
    "\nThanks,\nWait",
    "\nThanks,\nMona\nErst Am Montag",
    "\nBest regards,\nMona\n\nPS: Bob goes next",
    "\nOn Monday we migrate, as Bob wrote:\n> Migration plan",
    "\nOn Mon, 4 Jan 2027 at 09:12, Mona <mona@x.test> wrote:\nhold it",
]


@pytest.mark.parametrize("remark", REMARKS)
def test_any_other_text_withholds_consent_and_the_writer_is_told(remark):
    assert not assent.is_courtesy(remark) and not assent.is_courtesy(f"Thanks! {remark}")
    for joint in (" ", ", ", ": ", " - ", ". ", "\n", "\n\nThanks! "):
        assert read(f"LGTM{joint}{remark}", False) == HINT
        for verb in ("approve", "allow"):
            assert read(f"the-loop {verb}{joint}{remark}", False) == NearMiss("command", verb)
    assert read(f"{remark}\n\nthe-loop approve", False) == CORRECTION == read(f"approve, {remark}", True)


@pytest.mark.parametrize("note", ["do not merge before Monday", "why? 👎", "anyway", "say the-loop stop\n\nto end it"])
def test_a_note_that_is_marked_as_one_always_counts(note):
    assert read(f"the-loop approve note: {note}", False) == Instruction("approve", note)
    assert read(f"Approve Note: {note}", False) == Instruction("approve", note, explicit=False)
    assert read(f"approve anyway note: {note}", True) == Instruction("approve", note, anyway=True)
    assert read(f"the-loop allow 3 note: {note}", False) == Instruction("allow", f"3 {note}")


def test_a_note_is_not_taken_for_a_requests_number():
    assert read("the-loop allow note: 3 times", False) == Instruction("allow", "note: 3 times")


@pytest.mark.parametrize("text", ["approve anyway", "Approve anyway, thanks!", "`approve anyway` *Sent using* @Claude"])
def test_approve_anyway_is_read_with_or_without_the_keyword(text):
    assert read(f"the-loop {text}", False) == read(text, True) == Instruction("approve", anyway=True)
    assert read(text, False) == Instruction("approve", explicit=False, anyway=True)


@pytest.mark.parametrize("text", ["please approve", "Please approve anyway", "@bob approve", "!approve", "thanks"])
def test_asking_for_an_approval_gives_none(text):
    assert not approves(text, False)


@pytest.mark.parametrize("text", ["", "thanks!", "LGTM", "👍", "+1", "the-loop approve", "> Merged soon\n\nThank you"])
def test_a_courtesy_is_known(text):
    assert assent.is_courtesy(text)


@pytest.mark.parametrize("text", ["wait", "oops wrong ticket", "no thanks", "> Do not merge", "> Do not merge\n\n+1"])
def test_all_else_is_no_courtesy(text):
    assert not assent.is_courtesy(text)


def meaning(text, surface="github", kind="comment", **fields):
    said = CommentReceived(Actor(surface, "mona"), Origin(surface, kind=kind), text, Moment(0), **fields)
    return meaning_of(said, text_of(said))


def test_an_approving_review_counts_only_among_courtesies():
    review = partial(meaning, kind="review", verdict="approved")
    assert review("") == review("Nice work!", inline_texts=("👍", "<!-- x -->")) == Instruction("approve")
    assert review("approve anyway note: flaky") == Instruction("approve", "flaky", anyway=True)
    assert review("Do NOT merge until the migration has run") == review("the-loop pause") == CORRECTION
    assert review("", inline_texts=("nice", "this leaks")) == review("> wait") == CORRECTION


def test_the_keyword_is_heard_in_a_review_and_on_a_line():
    assert meaning("Wrong.\nthe-loop stop", kind="review", verdict="changes_requested") == NearMiss("command", "stop")
    assert meaning("the-loop pause", kind="inline") == Instruction("pause")
    assert meaning("the-loop cancel", kind="inline") == NearMiss("command", "stop")
    assert meaning("lgtm", kind="inline") is meaning("lgtm, but why?", kind="inline") is None


def test_the_api_is_read_as_a_comment_but_for_a_marked_note():
    said = partial(meaning, surface="operator", addressed=True)
    assert said("the-loop approve note: x\nthe-loop stop") == Instruction("approve", "x\nthe-loop stop")
    assert said("the-loop approve: wait for Bob") == said("approve, espera") == CORRECTION


def test_each_approval_that_is_not_taken_is_answered_with_what_to_type():
    desk = at_the_gate()
    for remark in REMARKS[:2]:
        assert desk.say(f"the-loop approve, {remark}") == "for-the-agent"
    assert not desk.item.approved and sum("Say just `the-loop approve`" in text for text in desk.posted) == 2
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
        ("the-loop merge", "approve"),
        ("the-loop stop is broken", "stop"),
        ("the-loop stop I will take over", "stop"),
        ("The loop stop I will take over", "stop"),
        ("the-loop cancel", "stop"),
        ("the-loop do not merge", "pause"),
        ("the-loop do, **NOT** merge", "pause"),
        ("the-loop don’t merge", "pause"),
        ("the-loop do please not merge", "pause"),
        ("the-loop can you pause?", "pause"),
        ("the-loop do nothing", "pause"),
        ("the-loop wait!", "pause"),
        ("the-loop do you know why?", "help"),
        ("the-loop start fails on my machine", "start"),
        ("the-loop review comments are not delivered", "review"),
        ("the-loop stopped working", "help"),
        ("the-loop changes are great", "changes"),
        ("`the-loop cleanup` doesn't remove the pane", "cleanup"),
        ("Wait! the-loop pause", "pause"),
        ("hold on the-loop pause", "pause"),
        ("please the-loop stop for now", "stop"),
        ("- the-loop pause", "pause"),
        ("1. [x] the-loop pause", "pause"),
        ("## the-loop pause", "pause"),
        ("“the-loop pause”", "pause"),
        ("the-loop “pause”", "pause"),
        ("the-loop - pause", "pause"),
        ("the-loop-pause", "pause"),
        ("ｔｈｅ－ｌｏｏｐ　ｐａｕｓｅ", "pause"),
        ("the-loop ｐａｕｓｅ", "pause"),
        ("@mona the-loop pause we have a problem", "pause"),
        ("🛑 the-loop pause", "pause"),
        ("> Reply with\nthe-loop stop", "stop"),
        ("```\nthe-loop stop\n```", "stop"),
        ("~~~sh\nthe-loop stop", "stop"),
        ("Example:\n\n    the-loop stop", "stop"),
        ("<blockquote>\n\nthe-loop stop\n\n</blockquote>", "stop"),
        # Of several commands none runs, and the hint names the one that matters most.
        ("the-loop status\nthe-loop pause", "pause"),
        ("the-loop status; the-loop pause", "pause"),
        ("the-loop approve\nthe-loop pause", "pause"),
        ("the-loop approve note: fine\nthe-loop cancel", "stop"),
        ("the-loop changes use spaces\n- the-loop pause", "pause"),
        ("the-loop add-collaborator a\nthe-loop add-collaborator b", "add-collaborator"),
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


COURTEOUS = st.lists(st.sampled_from(["thanks", "LGTM", "👍", "nice work", "Sent from my iPhone", "--"]), max_size=3)
WORDS = st.text("bdfgjqvwzñя待", min_size=1, max_size=6)
DRESSES = st.sampled_from(["{}", "`{}`", "~~{}~~", "@{}", ":{}:", "({})", "[ok]({})", "<b>{}</b>", "\n```\n{}\n```\n"])


@quick
@given(APPROVALS, COURTEOUS, WORDS, DRESSES, st.sampled_from([" ", "\n", "\n\n"]), st.data(), st.booleans())
def test_no_text_with_another_word_anywhere_approves(approval, courtesies, word, dress, joint, data, addressed):
    words = joint.join([approval, *courtesies]).replace("\n", " \n ").split(" ")
    words.insert(data.draw(st.integers(0, len(words))), dress.format(word))
    text = " ".join(words).replace(" \n ", "\n")
    assert not approves(text, addressed) and not assent.is_courtesy(visible(text))


PARTS = st.lists(st.sampled_from([*VERBS, "not", "is", "I", *"\n`*>,?"]) | st.text(max_size=4), max_size=5).map(
    " ".join
)


@quick
@given(PARTS, st.sampled_from(["the-loop ", "@the-loop, ", "  The-Loop: ", "`the-loop` "]), PARTS, st.booleans())
def test_a_line_that_begins_with_the_keyword_is_never_met_with_silence(above, keyword, rest, addressed):
    reading = read(f"{above}\n{keyword}{rest}", addressed)
    assert reading is not None and reading != HINT
