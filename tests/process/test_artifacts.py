import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.process.samples import DEFAULTS, DOCUMENTS, GRAPH
from the_loop.process import artifacts, catalog
from the_loop.process.state import Selections

WRITERS = [node for node in GRAPH.nodes if node.documents and node.documents[0].template]
SECURITY = "\n\n## Security considerations\nNone: it reads no input.\n"


def unmet(node_id, changes=None, selections=DEFAULTS):
    files = {path: text for path, text in (DOCUMENTS | (changes or {})).items() if text is not None}
    return artifacts.unmet(GRAPH, GRAPH.node(node_id), files, selections)


def design(old, new):
    return unmet("design", {"design.md": DOCUMENTS["design.md"].replace(old, new)})


def fingerprints(changes=None, selections=DEFAULTS):
    return artifacts.fingerprints(GRAPH, GRAPH.node("design-approval"), DOCUMENTS | (changes or {}), selections)


@pytest.mark.parametrize("node", WRITERS, ids=lambda node: node.id)
def test_a_document_passes_when_filled_in_and_not_when_missing_or_untouched(node):
    [document] = node.documents
    assert unmet(node.id) == []
    assert unmet(node.id, {document.path: "\ufeff" + DOCUMENTS[document.path].replace("\n", "\r\n")}) == []
    assert "is missing" in unmet(node.id, {document.path: None})[0]
    assert "still the template" in unmet(node.id, {document.path: document.template})[0]


@pytest.mark.parametrize(
    "heading",
    [
        "### SECURITY DESIGN",
        "# Security design",
        "## 2. Security Design:",
        "## **Security design** ##",
        "## 🔒 Security\u00a0design",
        "## Privacy & security design",
        "## Security-design (threats)",
        "Security design\n---",
    ],
)
def test_headings_match_as_people_write_them(heading):
    assert design("## Security design", heading) == []


@pytest.mark.parametrize(
    "body",
    [
        "",
        "TBD",
        "_TODO_",
        "TODO: write this",
        "...",
        "- [ ]",
        "<!-- a\n\nb -->",
        "<describe it>",
        "### Sub",
        "a|b\n-|-",
    ],
)
def test_a_section_needs_content(body):
    assert design("No trust boundary moves.", body) == [
        'design.md: the "Security design" section is empty or only a placeholder. Fill it in.'
    ]


@pytest.mark.parametrize("body", ["None.", "N/A", "### Sub\nText", "```\nx\n```", "无", "<p>Text</p>", "`Vec<u8>`"])
def test_any_real_content_fills_a_section(body):
    assert design("No trust boundary moves.", body) == []


@pytest.mark.parametrize("hidden", ["```\n## Security design\n```", "<!--\n## Security design\n-->", "Security design"])
def test_only_a_real_heading_makes_a_section(hidden):
    assert 'no "Security design" section' in design("## Security design", hidden)[0]


def test_a_title_is_no_section():
    text = "# Design: a new architecture\n\nIntro.\n\n## Security design\nx1\n\n## Testing strategy\nx2"
    assert 'no "Architecture" section' in unmet("design", {"design.md": text})[0]


def test_a_bugfix_stands_in_for_requirements():
    assert unmet("requirements-definition", {"requirements.md": None, "bugfix.md": DOCUMENTS["requirements.md"]}) == []


def test_a_misplaced_or_oversized_document_is_named():
    assert "there is Design.md" in unmet("design", {"design.md": None, "Design.md": "x"})[0]
    assert "Simplify it" in unmet("design", {"design.md": "> # a\nb\n" * 1000})[0]
    assert "Simplify it" in unmet("design", {"design.md": "[a]: b '" + "a long title\n" * 9000})[0]
    assert "longer than 500,000" in unmet("design", {"design.md": "x" * 500_001})[0]


@pytest.mark.parametrize(
    "criteria",
    [
        "### Acceptance criteria (EARS)\n1. WHEN empty THEN zero\n   - a detail\n2. WHEN missing THEN named",
        "**Acceptance criteria:**\n\n- [ ] empty gives zero\n- [ ] missing is named\n\nNotes:\n\n- no criterion",
        "- Import\n  - Acceptance criteria\n    - empty gives zero\n    - missing is named\n- Export",
        "- **AC-01** empty gives zero\n- ac2: missing is named",
        "AC1: empty gives zero\nAC2: missing is named",
        "| Id | Criterion |\n|-|-|\n| AC1 | empty gives zero |\n| AC2 | missing is named |",
        "### AC1: empty gives zero\n\n### AC2: missing is named",
        "### Acceptance criteria\nWHEN empty THEN it SHALL give zero.\n\nWHEN missing THEN it SHALL say so.",
    ],
)
def test_criteria_are_found_however_they_are_listed(criteria):
    files = {"requirements.md": f"## Requirements\nImport files.\n\n{criteria}{SECURITY}"}
    assert unmet("requirements-definition", files) == unmet("evidence", files) == []
    [problem] = unmet("evidence", files | {"evidence/acceptance.md": "- AC1: test_empty"})
    assert "no proof for AC2" in problem


def test_requirements_need_criteria():
    [problem] = unmet("requirements-definition", {"requirements.md": f"## Requirements\nImport files.{SECURITY}"})
    assert "no acceptance criteria" in problem


@pytest.mark.parametrize(
    ("proof", "passes"),
    [
        ("- AC1, AC2: test_both", True),
        ("## AC1\ntest_empty\n## AC2\n```\n1 passed\n```", True),
        ("- AC1\n  - test_empty\n- AC2\n  - test_missing", True),
        ("AC1: test_empty\nAC2: test_missing", True),
        ("|Criterion|Proof|\n|-|-|\n|AC1|test_empty|\n|When the file is missing, the import names it|test_x|", True),
        ("|Criterion|Proof|\n|-|-|\n|AC1|test_empty|\n|AC2||", False),
        ("|Criterion|Proof|\n|-|-|\n|AC1|test_empty|\n|AC2|TBD|", False),
        ("|Id|Criterion|Proof|\n|-|-|-|\n|AC1|empty|test_empty|\n|AC2|missing||", False),
        ("- AC1: test_empty\n- AC22: test_missing", False),
        ("- AC1: test_empty\n- AC2: TODO", False),
        ("- AC1: test_empty\n- AC2: When the file is missing, the import names it.", False),
        ("- [x] AC1: test_empty\n- [ ] AC2: test_missing", False),
    ],
)
def test_each_criterion_needs_its_proof(proof, passes):
    assert (unmet("evidence", {"evidence/acceptance.md": proof}) == []) == passes


def test_tasks_must_be_listed_and_then_ticked():
    tasks = {"tasks.md": "1. [X] done\n   * [ ] still open\n\n```\n- [ ] an example\n```"}
    assert unmet("tasks-breakdown", tasks) == []
    assert unmet("implementation", tasks) == ['tasks.md has unticked tasks: "still open". Finish and tick each.']
    assert "no task list" in unmet("tasks-breakdown", {"tasks.md": "- a plain item"})[0]


def test_a_skipped_document_is_not_demanded_later():
    lean = Selections(skipped=("requirements-definition", "design", "tasks-breakdown"))
    assert unmet("implementation", {"tasks.md": None}, lean) == []
    assert unmet("evidence", {"evidence/acceptance.md": "- Empty files import: test_empty"}, lean) == []
    assert "ties no criterion" in unmet("evidence", {"evidence/acceptance.md": "All good."}, lean)[0]
    assert list(fingerprints(selections=lean)) == ["testing-plan.md"]


def test_a_custom_templates_own_words_are_no_content():
    text = (
        "name: g\nnodes:\n- id: a\n  documents:\n  - {path: a.md, sections: [Risk], template: '## Risk\n\n    Say it.'}"
    )
    graph = catalog.read(text, "g.yaml")
    assert artifacts.unmet(graph, graph.node("a"), {"a.md": "Hello\n\n## Risk\nSay it."}, Selections())
    assert not artifacts.unmet(graph, graph.node("a"), {"a.md": "## Risk\nSay it.\n\nLow."}, Selections())


def test_ticks_results_and_line_endings_keep_a_fingerprint():
    plan = "- [ ] Try it by hand\n\n" + DOCUMENTS["testing-plan.md"]
    done = plan.replace("[ ]", "[x]").replace("file | |", "file | passed |") + "\nAll passed.\n\n### Log\nok\n"
    assert fingerprints({"testing-plan.md": "\ufeff" + done.replace("\n", " \r\n")}) == fingerprints(
        {"testing-plan.md": plan}
    )


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("design.md", "returns early", "raises"),
        ("design.md", "real files.", "real files.\n\n## Results\nAlso drop the table."),
        ("testing-plan.md", "an empty file", "nothing"),
        ("testing-plan.md", "| AC2 | Import a missing file | |\n", ""),
        ("testing-plan.md", "## Results\n", "## Results\n\n## Untested\nEverything."),
    ],
)
def test_any_other_change_alters_the_fingerprint(path, old, new):
    assert fingerprints({path: DOCUMENTS[path].replace(old, new)})[path] != fingerprints()[path]


def test_accents_have_one_fingerprint_however_they_are_encoded():
    assert fingerprints({"design.md": "cafe\u0301"}) == fingerprints({"design.md": "caf\u00e9"})


def test_a_digest_is_the_summary_and_the_first_criteria():
    assert artifacts.digest(DOCUMENTS["requirements.md"]).split("\n") == [
        "The import should accept an empty file.",
        "",
        "- AC1: When the file is empty, the import reports 0 rows.",
        "- AC2: When the file is missing, the import names it.",
    ]
    assert artifacts.digest(DOCUMENTS["testing-plan.md"]).startswith("- AC1: Import an empty file\n")
    assert len(artifacts.digest("word " * 5000 + "\n\n" + "- [ ] a long task\n" * 500)) < 700


PIECES = ["# ", "## Results", "Acceptance criteria", "AC1", "- ", "[ ] ", "|a|b|\n|-|-|", "|", "\n", "\r", "```", "> "]


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*PIECES, "<!--", "-->"]) | st.text(max_size=3), max_size=14).map("".join))
def test_any_text_is_judged_and_every_problem_names_its_file(text):
    files = dict.fromkeys(DOCUMENTS, text)
    for node in WRITERS:
        assert all(problem.startswith(node.documents[0].path) for problem in unmet(node.id, files))
    assert len(fingerprints(files)) == 2
    assert len(artifacts.digest(text)) < 800
