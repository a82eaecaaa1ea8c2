import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from the_loop.core.model.settings import Person, Repository, Settings
from the_loop.errors import UsageError
from the_loop.process.yaml_file import parse


def config(text):
    return parse(text, Settings, "config.yaml")


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "\ufeffrouting:\r\nagent:\r\n", "repositories:\n  -\n"])
def test_empty_files_and_sections_mean_the_defaults(text):
    assert config(text) == Settings()


def test_the_wanted_type_decides_what_a_scalar_means():
    read = config(
        "repositories: [a/b, {name: c/d, testCommand: true}]\n"
        "routing: {authorizedUsers: [007, no, 1e3, {github: 12}], mergeOnApproval: No, maxSessions: '3'}\n"
        "agent: {harness: Codex, sandbox: None}"
    )
    assert read.repositories == ("a/b", Repository(name="c/d", test_command="true"))
    assert read.routing.authorized_users == ("007", "no", "1e3", Person(github="12"))
    assert (read.routing.merge_on_approval, read.routing.max_sessions) == (False, 3)
    assert (read.agent.harness, read.agent.sandbox) == ("codex", "none")


def test_no_break_spaces_from_a_web_page_are_spaces():
    assert config("agent:\n\u00a0\u00a0harness:\u00a0codex").agent.harness == "codex"


def test_anchors_and_merges_work():
    read = config("repositories:\n- &a {name: a/b, testCommand: make}\n- {<<: *a, name: c/d}")
    assert read.repositories[1] == Repository(name="c/d", test_command="make")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "routing:\n  authorised_users: [a]",
            "line 2: unknown key `authorised_users` in `routing`. Did you mean `auth",
        ),
        ("zzz: 1", "Choose from: repositories"),
        ("agent: {}\nagent: {}", "line 2: `agent` is already set on line 1"),
        ("agent:\n\tharness: codex", "line 2: it is indented with a tab"),
        ("agent:\n  harness:codex", "with a space after each colon"),
        ("agent: {harness: cluade}", "Did you mean `claude`?"),
        ("agent: {model: “opus”}", "curly quotes"),
        ("# é\nslack:\n  channel: #loop", "line 3: `#` starts a comment"),
        ("routing: {authorizedUsers: [@a]}", "needs quotes"),
        ("repositories: a/b, c/d", "`repositories` must be a list"),
        ("repositories: [{testCommand: x}]", "`repositories[0]` needs `name`"),
        ("routing: {maxSessions: 0}", "`routing.maxSessions` must be at least 1"),
        ("routing: {maxSessions: 1.5}", "whole number"),
        ("routing: {mergeOnApproval: maybe}", "true or false"),
        ("polling: {intervalSeconds: nan}", "must be a number"),
        ("agent: {model: !!python/name:os.system x}", "YAML tag"),
        ("repositories:\n- name: a/b\n  testCommand: ! grep TODO x", "line 3: a value starts with a YAML tag"),
        ('state: {root: "backup\\01"}', "single quotes"),
        ("graphs: [&a " + "x" * 100_000 + ", *a, *a]", "characters once aliases are expanded"),
        ("agent: {}\n---\nagent: {}", "another document"),
        ("agent: \x00", "control character"),
        ("agent: " + "[" * 50_000, "nested more than 20"),
        ("agent: &a {<<: *a}", "refers to the value that holds it"),
        ("#" * 300_000, "longer than"),
        ("a: &a x\nb: [" + "*a," * 300 + "]", "aliases"),
        ("<<: [&a0 {k: v}" + "".join(f", &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(40)) + "]", "expanded"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_place(text, message):
    with pytest.raises(UsageError, match=r"^config\.yaml") as refused:
        config(text)
    assert message in str(refused.value)


PIECES = ["agent", "routing", "gates", "slack", ": ", "\n", "  ", "- ", *'[]{},?!|"', "&a ", "*a", "<<", "1e999"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_is_read_or_refused_cleanly(text):
    try:
        assert isinstance(config(text), Settings)
    except UsageError as error:
        assert str(error).startswith("config.yaml")
