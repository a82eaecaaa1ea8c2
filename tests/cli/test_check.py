"""`check` and `graph`, from a repository's files and from the archive."""

import pytest
import yaml

from tests.cli.history import ended, keep
from tests.cli.machine import Machine
from tests.process.samples import DOCUMENTS, state_at, write_item
from tests.scratch import PROJECT

KEYS = ["workItem", "currentNode", "pointer", "ok", "parked", "nodes", "statePath", "stateFound"]
WITHOUT_DESIGN = {name: text for name, text in DOCUMENTS.items() if name != "design.md"}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def repository(machine):
    machine.cwd = machine.root / "repository"
    (machine.cwd / ".git").mkdir(parents=True)
    return machine.cwd


@pytest.mark.parametrize("typed", [[], ["issue-3"], ["ISSUE-3"], ["#3"], ["issue-3/"], ["."]])
def test_an_export_is_checked_from_any_subfolder_even_with_a_broken_config(machine, repository, typed):
    folder = write_item(repository, state_at("complete"))
    machine.environ["THE_LOOP_CONFIG"] = "missing.yaml"
    report = machine.json("check", *typed, cwd=folder if typed == ["."] else folder.parent)
    assert list(report) == KEYS and report["ok"] and report["stateFound"]


def test_a_wait_fails_only_unmet_and_a_missing_document_fails_both(machine, repository):
    write_item(repository, state_at("human-approval"))
    assert "WAITING at human-approval" in machine.run("check", "issue-3", code=1)
    machine.run("check", "issue-3", "--fail-on", "block")
    (repository / "docs/specs/issue-3/design.md").unlink()
    assert "design.md" in machine.run("check", "issue-3", "--fail-on", "block", code=1)
    assert "BLOCKED" in machine.run("graph", "status", "issue-3")


def test_an_unknown_id_is_an_error_that_names_it(machine, repository):
    write_item(repository, state_at("complete"))
    assert "issue-4" in machine.run("check", "issue-4", code=2)
    assert "other/repo#3" in machine.run("check", "other/repo#3", code=2)


def test_all_annotates_each_block_and_a_corrupt_file_hides_no_other_item(machine, repository):
    assert machine.json("check", "--all") == []
    write_item(repository, state_at("complete"), WITHOUT_DESIGN)
    write_item(repository, state_at("human-approval"), item_id="issue-4")
    workflow = yaml.safe_load((PROJECT / "docs/ci.md").read_text().split("```")[1].removeprefix("yaml"))
    words = workflow["jobs"]["check"]["steps"][-1]["run"].split()[1:]
    (annotation,) = [line for line in machine.run(*words, code=1).splitlines() if line.startswith("::")]
    assert annotation.startswith("::error file=docs/specs/issue-3/design.md,line=1,title=issue-3 design::")

    (write_item(repository, item_id="issue-2") / "work-item-state.json").write_text("{")
    printed = machine.run(*words, code=2)
    assert "issue-2/work-item-state.json is corrupt" in printed and annotation in printed


def test_a_file_cannot_give_commands_to_the_runner(machine, repository):
    write_item(repository, state_at("complete", parked="x\n::add-mask::a ##[group]b :::error::c"))
    printed = machine.run("check", "--format", "github")
    assert "add-mask" in printed and "::" not in printed and "##[" not in printed


def test_a_ref_reads_the_archive_from_any_directory(machine):
    keep(machine, ended(3))
    report = machine.json("check", "octo/hello#3", "--fail-on", "block")
    assert list(report) == [*KEYS, "archived"]
    assert (report["ok"], report["nodes"], report["stateFound"], report["pointer"]) == (True, [], False, "complete")
    assert report["archived"]["detail"] == "recorded"
    assert report["archived"]["terminal"]["evidence"] == ["verification.md"]
    printed = machine.run("graph", "status", "https://github.com/octo/hello/issues/3")
    assert "ARCHIVED — completed" in printed and "pull/40 (merged)" in printed


def test_only_a_completed_archive_is_ok_and_none_blocks(machine):
    keep(machine, ended(3, "cancelled", recorded=False))
    report = machine.json("check", "github:octo/hello#3", code=1)
    assert (report["currentNode"], report["archived"]["detail"]) == ("", "unavailable")
    assert "ARCHIVED — cancelled" in machine.run("check", "octo/hello#3", "--fail-on", "block")


def test_a_bare_id_never_reads_the_archive(machine, repository):
    keep(machine, ended(3))
    assert "issue-3" in machine.run("check", "issue-3", code=2)
    write_item(repository, state_at("human-approval"))
    assert "archived" not in machine.json("check", "issue-3", code=1)


def test_the_archive_wins_over_an_export_unless_files_here_are_to_be_recomputed(machine, repository):
    keep(machine, ended(3))
    assert "archived" in machine.json("check", "octo/hello#3", "--recompute")
    folder = write_item(repository, state_at("human-approval"))
    assert "archived" in machine.json("check", "octo/hello#3")
    assert "archived" not in machine.json("check", "octo/hello#3", "--recompute", code=1)
    (folder / "work-item-state.json").write_text("{")
    assert "archived" in machine.json("check", "octo/hello#3")


def test_graph_show_prints_a_named_or_custom_graph_and_refuses_a_faulty_one(machine, repository):
    assert machine.run("graph", "show", "--format", "mermaid").startswith("flowchart TD")
    custom = repository / ".the-loop/graphs/notes.yaml"
    custom.parent.mkdir(parents=True)
    custom.write_text("name: notes\nnodes:\n  - {id: write, documents: [notes.md]}\n")
    assert "notes.md" in machine.run("graph", "show", "notes")
    custom.write_text("name: notes\nnodes:\n  - {id: write, next: nowhere}\n")
    assert "nowhere" in machine.run("graph", "show", custom, code=2)
