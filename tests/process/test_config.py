import pytest

from the_loop import config
from the_loop.errors import UsageError


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "config.yaml").write_text(text)
        return config.load(tmp_path / "config.yaml", {"HOME": str(tmp_path / "home"), "PATH": ""})

    return load


@pytest.mark.parametrize("gate", ["Human-Approval", "review", "plan-approval", "design-approval-2"])
def test_a_gates_rule_is_kept_under_the_id_that_graphs_use(load, gate):
    assert load(f"routing: {{gates: {{{gate}: {{required: 2}}}}}}").routing.gates[gate.lower()].required == 2


@pytest.mark.parametrize("home", ["~", "~/", "$HOME", "${HOME}"])
def test_a_path_may_start_at_home(load, tmp_path, home):
    settings = load(f"state:\n  root: {home}/state\nrepositories:\n- {home}/code\n- .")
    assert settings.state.root == str(tmp_path / "home/state")
    assert [entry.name for entry in settings.repositories] == [str(tmp_path / "home/code"), str(tmp_path)]


def test_a_bot_may_be_named_as_it_is_mentioned(load):
    assert load("routing: {allowedBots: ['@coderabbitai']}").routing.allowed_bots == ("coderabbitai",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("routing: {gates: {human_approval: {required: 2}}}", "Did you mean `human-approval`?"),
        ("routing: {gates: {design-aproval: {required: 2}}}", "Did you mean `design-approval`?"),
        ("repositories: [a/b, {name: a/b, testCommand: make}]", "a/b is listed twice"),
        ("repositories: [a/..]", "must be `owner/repo`"),
        ("github: {apiUrl: 'https://[::1'}", "github.apiUrl must be a URL"),
        ("github: {apiUrl: 'https://host:port'}", "github.apiUrl must be a URL"),
        ("slack: {apiUrl: slack.test}", "slack.apiUrl must be a URL"),
    ],
)
def test_a_setting_that_would_not_do_what_it_says_is_refused(load, text, message):
    with pytest.raises(UsageError) as refused:
        load(text)
    assert message in str(refused.value)
