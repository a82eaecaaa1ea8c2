import json
import re
from pathlib import Path

import pytest
import yaml

from tests.process.samples import DEFAULTS, GRAPH
from the_loop.errors import UsageError
from the_loop.process import assignment, catalog, render
from the_loop.process.plugin import plugin_files
from the_loop.process.state import Selections

SMALL = "name: small\nnodes:\n- {id: work, pullRequest: true}\n- {id: review, kind: gate, approvesCommits: true}\n"


def context(selections=DEFAULTS, **more):
    return assignment.Context("github:octo/hello#3", "issue-3", "docs/specs/issue-3", selections, **more)


def brief(node_id, **more):
    return assignment.brief(GRAPH, GRAPH.node(node_id), context(**more))


def test_a_custom_graph_gets_its_links_and_terminal_nodes():
    graph = catalog.load("Small", {"any.yaml": SMALL.replace("id: work", "id: Work")})
    assert [node.id for node in graph.path()] == ["work", "review", "complete"]
    assert graph.node("review").on_changes == "work"
    assert [node.id for node in graph.nodes if node.kind == "terminal"] == ["complete", "escalated", "cleanup"]


def test_a_custom_graph_wins_over_the_built_in_even_when_broken():
    mine = SMALL.replace("small", "pdlc-adhoc-loop")
    assert not catalog.load("pdlc-adhoc-loop", {"a.yaml": mine}).node("work").tests
    with pytest.raises(UsageError, match=r"a\.yaml, line"):
        catalog.load("pdlc-adhoc-loop", {"a.yaml": mine + "- {"})


def test_a_broken_file_stops_no_other_graph():
    custom = {"broken.yaml": "{", "small.yaml": SMALL}
    assert catalog.load("small", custom).name == "small"
    assert catalog.load("pdlc-adhoc-loop", custom).node("work").tests


def test_an_unknown_or_doubled_name_is_refused():
    with pytest.raises(UsageError, match="Did you mean `small`"):
        catalog.load("smal", {"a.yaml": SMALL})
    with pytest.raises(UsageError, match=r"a\.yaml and b\.yaml both define"):
        catalog.load("small", {"a.yaml": SMALL, "b.yaml": SMALL + "exports: true"})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("", "between 1 and 60"),
        ("{id: a, next: c}, b, c", "node 'b' is unreachable"),
        ("a, {id: b, next: a}", "node 'b' is a dead end"),
        ("{id: a, next: escalated}", "node 'a' is a dead end"),
        ("a, {id: b, kind: terminal}", "node 'b' is a dead end"),
        ("{id: a, next: compleet}", "Did you mean `complete`"),
        ("a, a", "defined twice"),
        ("'a; rm'", "cannot use the name"),
        ("a, {id: b, kind: gate}", "node 'b' is a gate with nothing to judge"),
        ("a, {id: b, kind: gate, approves: [a]}", "`a` has no `documents`"),
        ("a, {id: b, kind: gate, approvesCommits: true}", "no node before it has `pullRequest"),
        ("{id: b, kind: gate, approves: [a]}, {id: a, documents: [a.md]}", "not a work node before it"),
        ("{id: a, documents: [a.md]}, {id: b, approves: [a]}", "Add `kind: gate`"),
        ("{id: a, kind: wait, tests: true}", "cannot demand"),
        ("a, {id: b, kind: selection}", "must be the first"),
        ("{id: a, optIn: true}", "nobody is asked"),
        ("{id: s, kind: selection}, {id: a, pullRequest: true}, {id: b, kind: gate, approvesCommits: true}", "skipped"),
        ("{id: a, documents: [../a.md]}", "inside the spec folder"),
        ("{id: a, documents: [/etc/a.md]}", "inside the spec folder"),
        ("{id: a, documents: [execution-log.md]}", "the daemon writes"),
    ],
)
def test_a_graph_that_cannot_be_walked_is_refused_by_place(nodes, message):
    with pytest.raises(UsageError, match=r"^g\.yaml") as refused:
        catalog.read(f"name: g\nnodes: [{nodes}]", "g.yaml")
    assert message in str(refused.value)


def test_the_manuals_example_graph_loads():
    page = (Path(__file__).parents[2] / "docs/custom-graphs.md").read_text()
    example = re.search(r"```yaml\n(name:.*?)```", page, re.DOTALL)[1]
    assert catalog.read(example, "example").node("review").on_changes == "build"


def test_protected_nodes_are_walked_whatever_is_skipped():
    walked = [node.id for node in GRAPH.path([node.id for node in GRAPH.nodes])]
    assert walked == ["phase-selection", "implementation", "security-review", "human-approval", "complete"]


def test_changes_go_back_to_the_first_node_that_ran():
    gate = GRAPH.node("design-approval")
    assert GRAPH.rework(gate).id == "design"
    assert GRAPH.rework(gate, ["design"], ["design-critic-review"]).id == "test-planning"


def test_a_drawing_shows_the_current_node_and_the_way_back():
    graph = catalog.load("pdlc-adhoc-loop")
    assert "→  2  review    a person approves the commits" in render.text(graph, "review")
    assert {"n1 -.->|changes| n0", "n1 -->|approve| n2"} <= set(map(str.strip, render.mermaid(graph).split("\n")))
    assert "escalated" in render.mermaid(graph, "escalated")


@pytest.mark.parametrize("name", catalog.names())
def test_only_nodes_that_can_be_claimed_give_a_claim_command(name):
    graph = catalog.load(name)
    for node in graph.nodes:
        claimable = node.kind == "work" or node.id == "complete"
        text = assignment.brief(graph, node, context())
        assert (f"the-loop graph complete issue-3 --node {node.id}" in text) == claimable
        assert claimable or "end your turn" in text.lower()


def test_an_assignment_holds_its_template_and_mentions_nothing_skipped():
    assert GRAPH.node("design").documents[0].template in brief("design")
    assert "tasks.md" in brief("implementation")
    lean = brief("implementation", selections=Selections(skipped=("tasks-breakdown",)), test_command="make test")
    assert "tasks.md" not in lean
    assert "`make test` passes" in lean


def test_a_reviewer_is_not_told_how_to_push():
    assert "pr push" not in assignment.preamble(catalog.load("pdlc-review-loop"), context())
    assert "pr create" not in assignment.preamble(catalog.load("pdlc-contribute-loop"), context())
    assert "pr create" in assignment.preamble(GRAPH, context())
    assert all(f"pr {verb}" in assignment.preamble(GRAPH, context()) for verb in ("edit", "resolve", "rerun"))


def test_the_critic_is_given_its_focus_and_the_base():
    prompt = assignment.critic_prompt(GRAPH.node("design-critic-review"), context(), "main")
    assert "Review design.md" in prompt
    assert "`main`" in prompt


@pytest.mark.parametrize("path", ["", "commands/finish-tasks.md", "skills/the-loop/SKILL.md"])
def test_finish_tasks_states_the_endgames_order(path):
    text = " ".join((plugin_files()[path] if path else brief("complete")).split())
    steps = r"1\. Post the completion summary.* 2\. .*graph complete.* 3\. .*still open"
    assert re.search(steps + ".*is expected.*finishGraceSeconds", text)
    assert "merged or closed" in text


def test_the_plugin_is_built_from_the_daemons_assignments():
    files = plugin_files()
    assert json.loads(files.pop(".claude-plugin/plugin.json"))["name"] == "the-loop"
    assert all(yaml.safe_load(text.split("---\n")[1])["description"] for text in files.values())
    assert all(node.assignment.strip() in files["commands/work-on.md"] for node in GRAPH.nodes)
    assert "## design\n" not in files["commands/execute-tasks.md"]


def handed_over(node_id, **fields):
    return [node.id for node in assignment.handed_over(GRAPH, GRAPH.node(node_id), context(**fields))]


def test_phases_are_handed_over_together_up_to_a_person_or_a_critic():
    assert handed_over("design") == ["design", "test-planning"]
    assert handed_over("design", selections=Selections(opted_in=("design-critic-review",))) == ["design"]
    assert handed_over("tasks-breakdown")[-1] == "self-review"
    for fields in ({"has_critic": False}, {"criticised": frozenset({"critic-review"})}):
        assert handed_over("implementation", **fields)[-1] == "reviewer-briefing"
        assert "end your turn" not in brief("implementation", **fields)
    assert handed_over("human-approval") == ["human-approval"]
    text = brief("critic-review")
    assert re.findall(r"graph complete .*", text) == ['graph complete issue-3 --node critic-review --summary "..."']
    assert all(GRAPH.node(name).assignment.strip() in text for name in handed_over("critic-review"))


@pytest.mark.parametrize("name", ["pdlc-adhoc-loop", "pdlc-work-item-loop"])
def test_the_agent_is_told_of_the_repositorys_conventions(name):
    text = assignment.preamble(catalog.load(name), context())
    for words in ("CONTRIBUTING", "pull request template", "changelog", "linters", "title becomes the commit", "style"):
        assert words in text and words in plugin_files()["commands/work-on.md"]


def test_a_bug_has_an_outline_of_its_own_and_the_plans_results_are_asked_for():
    bug = brief("requirements-definition").partition("`docs/specs/issue-3/bugfix.md` from this outline")[2]
    assert "## Steps to reproduce" in bug and "## Root cause" in bug and "Write `" not in bug
    assert "issue-3/testing-plan.md`, and fill in its Result" in brief("verification")
    assert "testing-plan" not in brief("verification", selections=Selections(skipped=("test-planning",)))
