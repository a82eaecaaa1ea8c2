import json
import re
import subprocess
import sys

import msgspec
import pytest

from tests.process.samples import AT, DEFAULTS, DOCUMENTS, state_at, write_item
from the_loop.errors import UsageError
from the_loop.process import export, report
from the_loop.process.files import item_ids
from the_loop.process.state import Ended, Selections, Terminal, TestRun, Transition

KEYS = ["workItem", "currentNode", "pointer", "ok", "parked", "nodes", "statePath", "stateFound"]


@pytest.fixture
def check(tmp_path):
    def run(state, documents=DOCUMENTS, recompute=False):
        write_item(tmp_path, state, documents)
        return report.check(tmp_path, "issue-3", recompute)

    return run


def only(*paths):
    return {path: DOCUMENTS[path] for path in paths}


def statuses(found):
    return {node.node: node.status for node in found.nodes}


def failing(found):
    return [level for level in ("unmet", "block") if report.fails(found, level)]


def as_json(found):
    return json.loads(msgspec.json.encode(found))


def test_a_finished_item_holds(check):
    found = check(state_at("complete"))
    assert list(as_json(found)) == KEYS
    assert (found.ok, found.parked, found.state_found, failing(found)) == (True, None, True, [])
    assert set(statuses(found).values()) == {"pass", "skip"}


def test_waiting_at_a_gate_is_unmet_but_no_block(check):
    found = check(state_at("human-approval"))
    assert failing(found) == ["unmet"]
    assert found.parked == "Waiting for a person to approve."


def test_a_block_names_its_file_and_later_nodes_are_not_judged(check):
    found = check(state_at("design"), only("requirements.md"))
    [blocked] = [node for node in found.nodes if node.status == "block"]
    assert blocked.problems[0].file == "docs/specs/issue-3/design.md"
    assert statuses(found)["tasks-breakdown"] == "pending"
    assert failing(found) == ["unmet", "block"]


def test_a_passed_approval_stays_passed_and_is_shown_as_recorded(check):
    found = check(state_at("complete"), DOCUMENTS | {"design.md": DOCUMENTS["design.md"] + "More.\n"})
    [gate] = [node for node in found.nodes if node.node == "design-approval"]
    assert (gate.status, gate.approvals[0].by) == ("pass", "octocat")


def test_moving_the_pointer_or_skipping_a_protected_node_proves_nothing(check):
    forged = state_at("complete", Selections(skipped=("security-review",)), approvals=())
    found = statuses(check(forged, {path: text for path, text in DOCUMENTS.items() if "security" not in path}))
    assert (found["security-review"], found["human-approval"]) == ("block", "wait")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"pull_requests": ()}, "No pull request"), ({"test_runs": (TestRun("make", "abc", False),)}, "failed at abc")],
)
def test_what_only_the_daemon_can_judge_comes_from_its_record(check, changes, message):
    [blocked] = [node for node in check(state_at("implementation", **changes)).nodes if node.status == "block"]
    assert message in blocked.problems[0].message


def test_recompute_derives_the_position_from_the_files(check):
    found = check(state_at("complete"), only("requirements.md", "design.md"), recompute=True)
    assert (found.current_node, found.pointer) == ("test-planning", "complete")
    assert check(state_at("design"), recompute=True).current_node == "design-approval"


def test_an_escalated_item_is_parked(check):
    found = check(state_at("design", current_node="escalated"))
    assert (found.current_node, failing(found), statuses(found)["design"]) == ("escalated", ["unmet"], "pass")
    assert "Escalated" in found.parked


@pytest.mark.parametrize(
    ("documents", "position"),
    [
        ({}, "requirements-definition"),
        ({"brainstorm.md": ""}, "brainstorming"),
        (only("requirements.md"), "requirements-approval"),
        (only("requirements.md", "design.md"), "test-planning"),
        (DOCUMENTS, "human-approval"),
    ],
)
def test_without_a_state_file_the_files_give_the_position(check, documents, position):
    found = check(None, documents)
    assert (found.current_node, found.pointer, found.state_found, found.ok) == (position, "", False, False)


@pytest.mark.parametrize("item_id", ["issue-9", "..", "../specs/issue-3", "", "a\0"])
def test_an_unknown_id_is_an_error_that_names_it(tmp_path, item_id):
    write_item(tmp_path)
    with pytest.raises(UsageError) as refused:
        report.check(tmp_path, item_id, False)
    assert repr(item_id) in str(refused.value)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "",
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: '{"x":' + "[" * 100_000,
        lambda text: text.replace('"currentNode": "design"', '"currentNode": "nowhere"'),
        lambda text: text.replace('"next": "complete"', '"next": "design"'),
        lambda text: text.replace('"design.md"', '"\\u001b[2J"'),
        lambda text: text.replace('"version": 1', '"version": 2'),
    ],
)
def test_a_corrupt_state_file_is_an_error_that_names_it(tmp_path, spoil):
    path = write_item(tmp_path, state_at("design")) / "work-item-state.json"
    path.write_text(spoil(path.read_text()))
    with pytest.raises(UsageError, match=r"issue-3/work-item-state\.json"):
        report.check(tmp_path, "issue-3", False)


def test_a_link_out_of_the_spec_folder_is_not_followed(tmp_path):
    folder = write_item(tmp_path, state_at("design"))
    (folder / "design.md").rename(tmp_path / "elsewhere.md")
    (folder / "design.md").symlink_to(tmp_path / "elsewhere.md")
    assert statuses(report.check(tmp_path, "issue-3", False))["design"] == "block"


def test_items_are_listed_by_number_and_other_folders_are_not(tmp_path):
    assert item_ids(tmp_path) == []
    for name in ("issue-10", "issue-2", "local-1", "api"):
        write_item(tmp_path, documents={}, item_id=name)
    assert item_ids(tmp_path) == ["issue-2", "issue-10", "local-1"]


def test_checking_an_exported_item_loads_no_yaml(tmp_path):
    write_item(tmp_path, state_at("complete"))
    program = (
        "import pathlib, sys; from the_loop.process.report import check;"
        "print(check(pathlib.Path(), 'issue-3').ok, 'yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "True False\n"


def test_an_archived_report_has_the_record_and_holds_only_if_completed():
    terminal = Terminal("issue-3", "loop", "complete", "complete", True, AT, DEFAULTS, (), "docs/specs/issue-3", (), AT)
    stamp = ("closed", "issue", "issue-closed", "poll", "octocat", AT)
    done = as_json(report.archived("github:o/r#3", Ended(*stamp, "completed", terminal), "/x"))
    assert list(done) == [*KEYS, "archived"]
    assert list(done["archived"]) == ["ref", "outcome", "detail", "state", "reason", "at", "actor", "terminal"]
    assert (done["ok"], done["pointer"], done["nodes"], done["archived"]["detail"]) == (
        True,
        "complete",
        [],
        "recorded",
    )
    bare = report.archived("github:o/r#3", Ended(*stamp, "cancelled"), "/x")
    assert (bare.work_item, bare.current_node, bare.archived.detail) == ("issue-3", "", "unavailable")
    assert failing(bare) == ["unmet"]


def test_exports_hold_no_prompts_and_keep_peoples_text_in_its_cell():
    note = Transition("design", AT, "forced", "octocat", "a | b\n<img src=x>\x1b")
    files = export.files(state_at("design", transitions=(note,)))
    assert not re.search("assignment|template", files["work-item-state.json"])
    assert "| design | forced | octocat | a \\| b \\<img src=x> |" in files["execution-log.md"]
    assert "| PR | Scope | Status |\n| --- | --- | --- |\n| octo/hello#4 |  | open |" in files["execution-log.md"]
