import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.process.samples import GRAPH
from the_loop.process import selection
from the_loop.process.selection import Options, Refusal

ONE = Options(("claude",), ("",), ("",), ("octo/hello",))
MANY = Options(("claude", "codex"), ("", "opus[1m]"), ("low", "high"), ("octo/hello", "octo/api", "octo/Web"))


def freeze(clause, ticks=None, options=ONE):
    return selection.freeze(GRAPH, options, ticks or {}, clause)


def skipped(clause, ticks=None):
    return set(freeze(clause, ticks).skipped) - {"brainstorming"}


def test_phases_have_their_published_numbers():
    phases = [row for row in selection.rows(GRAPH, ONE) if row.number]
    assert [row.number for row in phases] == list(range(1, 18))
    assert " ".join(row.key for row in phases) == (
        "brainstorming requirements-definition requirements-approval design test-planning design-approval "
        "tasks-breakdown implementation verification self-review critic-review security-review evidence "
        "capability-docs reviewer-briefing human-approval design-critic-review"
    )
    assert [row.number for row in phases if row.locked] == [8, 12, 16]
    assert [row.number for row in phases if not row.ticked] == [1, 17]


def test_choices_are_offered_only_where_there_are_several():
    def groups(options):
        return {row.group for row in selection.rows(GRAPH, options)} - {""}

    assert groups(ONE) == {"surface", "sessionPerPr"}
    assert groups(Options(("claude",), pulls=False)) == set()
    assert groups(MANY) == set(selection.GROUP_TITLES)


@pytest.mark.parametrize(
    "clause",
    [
        "without capability-docs",
        "without 14",
        "Without Capability-Docs.",
        "without 14 *Sent using* @Claude",
        "without 14 *Sent using* <@U0A1B2C3D>",
        "without 14 _Sent using_ <@U0A1B2C3D|Claude>",
        "without 14 **Sent using** @Claude Code",
        "without 14 Sent using Claude",
        "without 14\n\n-- \nMona Octocat\n+1 555 0100",
        "without 14 sent using Claude",
        "without 14*Sent using* @Claude",
        "without 14 *Sent\u200b using*\u00a0@Claude",
        "without 14\n*Sent using* @Claude",
        "without 14\r\n\r\nThe docs can wait.",
        "without *14*",
        "without _capability-docs_",
        "without ~14~",
        "without `capability-docs`",
        'without "capability-docs"',
        "without “14”",
        "without [14],",
        "without (14)!",
        "without #14",
        "without capa\u200bbility-docs\u2060",
        "with\u200bout \u200b14",
        "without capability–docs",
        "without phase 14, please",
        "without 14. `capability-docs`",
        "without: 14",
        "\nwithout 14",
        "without\n- 14",
        "without 14\nCheers, Mona",
        "without 14\n\nMona",
        "without 14\n\n#9",
        "without 14\n\n> without 9\n> - [ ] `surface=pr` on a draft pull request",
    ],
)
def test_the_clause_reads_the_phase_and_nothing_else(clause):
    assert skipped(clause) == {"capability-docs"}


@pytest.mark.parametrize(
    "clause",
    [
        "without 13, 14 and 15",
        "without 13,14,15",
        "without 13-15",
        "without 13,\n14\n15",
        "without 13 - 15",
        "without 13 – 15",
        "without 14, 15\nEvidence",
        "without 13\nand 14, 15",
        "without 15\nevidence, capability-docs",
        "without\n1. evidence\n2. capability-docs\n3. 15",
        "without\n13. `evidence`\n14. `capability-docs`\n15. `reviewer-briefing`",
    ],
)
def test_several_phases_can_be_named(clause):
    assert skipped(clause) == {"evidence", "capability-docs", "reviewer-briefing"}


@pytest.mark.parametrize("clause", ["", "please", "thanks!", "now 🚀", "*Sent using* @Claude", "\nMind the parser."])
def test_no_clause_freezes_the_defaults(clause):
    frozen = freeze(clause)
    assert (frozen.skipped, frozen.opted_in, frozen.harness, frozen.model) == (("brainstorming",), (), "claude", "")
    assert (frozen.surface, frozen.session_per_pr, frozen.repos) == ("ticket", "never", ())


def test_sets_skip_together_and_spare_what_is_protected():
    frozen = freeze("without spec-chain review-chain")
    walked = [node.id for node in GRAPH.path(frozen.skipped, frozen.opted_in)][1:-1]
    assert walked == ["implementation", "verification", "security-review", "human-approval"]


def test_a_skipped_document_takes_its_approval_with_it():
    assert skipped("without 2") == {"requirements-definition", "requirements-approval"}
    assert skipped("without 4") == {"design"}
    assert skipped("without 4 5") == {"design", "test-planning", "design-approval"}


def test_with_adds_phases_and_the_clause_wins_over_ticks():
    frozen = freeze("with 1, design-critic-review, 13 without 14", {"evidence": False, "verification": False})
    assert (frozen.skipped, frozen.opted_in) == (("verification", "capability-docs"), ("design-critic-review",))
    assert freeze("without 14\nwith 1, 17") == freeze("\nwith 1, 17\nwithout 14") == freeze("with 1 17 without 14")


@pytest.mark.parametrize(
    ("clause", "reason", "read"),
    [
        ("without 12", "unskippable-phase", ("12",)),
        ("without 14 implementation", "unskippable-phase", ("14", "implementation")),
        ("without 10-15", "unskippable-phase", ("10-15",)),
        ("without 4 with 17", "unskippable-phase", ("4", "17")),
        ("without desing", "unknown-phase", ("desing",)),
        ("without 0", "unknown-phase", ("0",)),
        ("without 18", "unknown-phase", ("18",)),
        ("without complete", "unknown-phase", ("complete",)),
        ("without 14 <!channel>", "unknown-phase", ("14", 8)),
        ("skip 14", "unknown-phase", ("skip", "14")),
        ("14", "unknown-phase", ("14",)),
        ("without", "empty-clause", ()),
        ("without *Sent using* @Claude", "empty-clause", ()),
        ("without with 1", "empty-clause", ("1",)),
        ("harness=gemini", "unknown-choice", (14,)),
        ("colour=red", "unknown-choice", (10,)),
    ],
)
def test_each_refusal_has_its_own_reason(clause, reason, read):
    refusal = freeze(clause)
    assert (refusal.reason, refusal.read) == (reason, read)


@pytest.mark.parametrize(
    ("item", "reads_as"),
    [("<!channel>", "a mention"), ("@here", "a mention"), ("x" * 60, "prose"), ("it's", "prose"), ("a*b*c", "markup")],
)
def test_an_item_that_is_no_token_is_refused_by_position_and_never_echoed(item, reads_as):
    refusal = freeze(f"without 14 {item}")
    assert f"Item 2 after `without` reads as {reads_as}" in refusal.message
    assert "only phase names or numbers on the `without` line" in refusal.message
    assert item.strip("<>") not in refusal.message
    assert isinstance(refusal.read[1], int)


def test_choices_are_typed_or_ticked():
    frozen = freeze("Model=Opus[1m] sessionPerPr = always repos=octo/web, octo/api", {"harness=codex": True}, MANY)
    assert (frozen.harness, frozen.model, frozen.effort, frozen.session_per_pr) == (
        "codex",
        "opus[1m]",
        "low",
        "always",
    )
    assert frozen.repos == ("octo/hello", "octo/api", "octo/Web")
    assert "`harness=codex`" in selection.describe(GRAPH, frozen)
    assert freeze("effort=low effort=high", options=MANY).reason == "unknown-choice"


def test_ticks_survive_the_round_trip_through_a_comment():
    rows = selection.rows(GRAPH, MANY)
    edited = selection.render(rows).replace("[x] **14.", "[ ] **14.").replace("[ ] `surface=pr", "[X] `surface=pr")
    frozen = freeze("", selection.read_ticks(edited.replace("\n", "\r\n"), rows), MANY)
    assert (frozen.skipped, frozen.surface) == (("brainstorming", "capability-docs"), "pr")


def test_a_checklist_that_lost_or_doubled_a_row_is_unreadable():
    rows = selection.rows(GRAPH, ONE)
    text = selection.render(rows)
    assert selection.read_ticks(text.replace("`design`", "design"), rows) is None
    assert selection.read_ticks(text + "\n\n- [ ] `design`", rows) is None


WORDS = st.sampled_from(["with", "without", "spec-chain", "review-chain", "1-17", "<!here>", "repos=", "\n", "*"])
TICKS = st.dictionaries(st.sampled_from([row.key for row in selection.rows(GRAPH, MANY)]), st.booleans())


@settings(max_examples=200)
@given(st.lists(WORDS | st.integers(0, 18).map(str) | st.text(max_size=4), max_size=6), TICKS)
def test_nothing_skips_a_protected_phase_or_echoes_a_mention(words, ticks):
    frozen = freeze("without " + " ".join(words), ticks, MANY)
    if isinstance(frozen, Refusal):
        assert not set("<@") & set(frozen.message + repr(frozen.read))
    else:
        assert not {"implementation", "security-review", "human-approval"} & set(frozen.skipped)


def test_the_checklist_says_what_each_phase_gives_and_that_do_suits_small_work():
    text = selection.render(selection.rows(GRAPH, selection.Options()))
    assert all(node.gives and f"`{node.id}` {node.gives}\n" in text for node in GRAPH.phases())
    assert "For small work, `the-loop do`" in text


def test_a_phase_that_was_ticked_and_cannot_run_is_refused_as_one_that_was_typed():
    refusal = freeze("", {"design": False, "design-critic-review": True})
    assert "`design-critic-review` needs `design`" in refusal.message
