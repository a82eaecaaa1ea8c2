"""Refs, repositories and people on every service."""

from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from the_loop import config
from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.values import Actor
from the_loop.errors import UsageError
from the_loop.host.layout import Layout

SERVICES = """
gitea: {url: "https://git.example.test:3000/forge/"}
gitlab: {}
jira: {url: https://acme.atlassian.net}
linear: {}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, services=SERVICES):
        (tmp_path / "config.yaml").write_text(services + text)
        return config.load(tmp_path / "config.yaml", {"HOME": str(tmp_path)})

    return load


@pytest.mark.parametrize(
    ("typed", "ref"),
    [
        ("Octo/Hello#7", "github:octo/hello#7"),
        ("https://www.github.com/octo/hello/pull/7/files", "github:octo/hello#7"),
        ("Gitea:ACME/App#7", "gitea:acme/app#7"),
        ("https://GIT.example.test:3000/forge/acme/app/pulls/7#issuecomment-1", "gitea:acme/app#7"),
        ("gitlab:group/sub/app!7", "gitlab:group/sub/app!7"),
        ("https://gitlab.com/group/sub/app/-/merge_requests/7/diffs", "gitlab:group/sub/app!7"),
        ("https://gitlab.com:443/group/sub/app/-/work_items/7/", "gitlab:group/sub/app#7"),
        ("jira:proj-12", "jira:PROJ-12"),
        ("proj-12", "jira:PROJ-12"),
        ("<https://acme.atlassian.net/browse/PROJ-12?focusedCommentId=1>", "jira:PROJ-12"),
        ("https://linear.app/acme/issue/ENG-12/größe", "linear:ENG-12"),
    ],
)
def test_a_ref_is_read_in_any_of_its_forms(load, typed, ref):
    settings = load("repositories: [octo/hello, {name: 'gitea:acme/app', tickets: ['jira:PROJ']}]")
    assert refs.resolve(typed, settings.projects(), (), settings.sites()) == ref


@pytest.mark.parametrize("host", ["example.test", "github.com.example.test", "git.example.test", "github.com@x.test"])
def test_a_url_on_an_unknown_host_is_refused(load, host):
    with pytest.raises(UsageError, match="is not a service in the config"):
        refs.resolve(f"https://{host}/octo/hello/issues/7", ["octo/hello"], (), load("").sites())


@given(st.lists(st.sampled_from(["github.com", "www.", "a.test", "octo", *".@/:?#\\"]), max_size=5).map("".join))
def test_a_url_is_a_ticket_only_on_its_services_own_host(start):
    url = f"https://{start}/octo/hello/issues/7"
    if refs.qualified(url):
        assert urlsplit(url).hostname in ("github.com", "www.github.com")


def test_an_enterprise_servers_pages_are_known_by_its_api(load):
    sites = load("github: {apiUrl: https://ghe.example.test/api/v3}").sites()
    assert refs.qualified("https://ghe.example.test/octo/hello/issues/7", (), sites) == "github:octo/hello#7"


@given(
    st.sampled_from(["octo/a-1", "gitea:a.b/c-2", "gitlab:a/b-3/c", "jira:A_1", "linear:ENG"]),
    st.integers(1, 10**11),
)
def test_a_ref_gives_back_its_parts(project, number):
    for ref in {refs.issue(project, number), *([refs.pull(project, number)] if refs.can(project).code else [])}:
        assert (refs.project_of(ref), refs.number_of(ref)) == (project, number)
        assert refs.qualified(refs.short(ref)) == ref


def test_names_that_differ_only_in_service_or_kind_share_nothing(tmp_path):
    layout = Layout(tmp_path)
    assert layout.mirror("acme/app") != layout.mirror("gitea:acme/app")
    tickets = ["gitlab:a/b#7", "gitlab:a/b!7", "jira:ENG-7", "linear:ENG-7", "local:7"]
    assert [*map(refs.item_id, tickets)] == ["issue-7", "pull-7", "jira-ENG-7", "linear-ENG-7", "local-7"]
    assert [refs.resolve(refs.item_id(ref), (), [ref]) for ref in tickets] == tickets


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("https://github.com/octo/hello.git", "octo/hello"),
        ("git@github.com:octo/hello.git", "octo/hello"),
        ("github:octo/hello", "octo/hello"),
        ("https://gitlab.com/octo/sub/hello", "gitlab:octo/sub/hello"),
        ("https://git.example.test:3000/forge/Acme/App.git", "gitea:Acme/App"),
        ("ssh://git@git.example.test:2222/acme/app.git", "gitea:acme/app"),
    ],
)
def test_a_repositorys_host_picks_its_service(load, written, name):
    assert load(f"repositories: ['{written}']").hosted_repositories() == [name]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("repositories: [https://gitlab.com/octo/hello]", "on gitlab.com, which is no service's host"),
        ("repositories: ['gitea:acme/app']", "say where Gitea is"),
        ("repositories: ['jira:PROJ']", "Jira holds no code"),
        ("repositories: [{name: a/b, tickets: [c/d]}]", "must be `jira:KEY` or `linear:KEY`"),
        ("gitea: {url: git.example.test}", "gitea.url must be a URL"),
        ("gitea: {url: 'https://me:secret@git.example.test'}", "only the server's address"),
        ("linear: {url: https://linear.app/acme}", "not its pages"),
        ("linear:\nrepositories: [{name: a/b, tickets: ['linear:ENG']}]", "add `linear: {}`"),
        ("repositories: [{name: a/b, reviewers: ['ann, bob']}]", "not one login or team"),
        ("agent:\n  allowHosts:\n    - *.example.test", "needs quotes"),
        ("routing: {authorizedUsers: [{jira: ann@example.test}]}", "not one Jira account id"),
        ("routing: {authorizedUsers: ['gitea:bob']}", "Write `{gitea: bob}`"),
    ],
)
def test_a_name_that_would_need_a_guess_is_refused(load, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        load(text, services="")


@pytest.mark.parametrize(
    ("service", "pasted", "url"),
    [
        ("gitea", " HTTPS://git.example.test/forge/api/v1/ ", "https://git.example.test/forge"),
        ("gitlab", "https://gitlab.com/api/v4", "https://gitlab.com"),
        ("jira", "https://acme.atlassian.net/jira/software/projects/P/boards/1?a=b", "https://acme.atlassian.net"),
        ("jira", "https://api.atlassian.com/ex/jira/1/rest/api/3", "https://api.atlassian.com/ex/jira/1"),
    ],
)
def test_a_services_url_may_be_pasted_with_more_after_it(load, service, pasted, url):
    assert load(f"{service}: {{url: '{pasted}'}}", services="").url_of(service) == url


def test_an_account_id_may_be_copied_from_a_url(load):
    assert load("routing: {authorizedUsers: [{jira: 557058%3Aabc}]}").people()[0].jira == "557058:abc"


def test_a_login_counts_only_on_its_own_service(load):
    settings = load(
        """routing:
  authorizedUsers: [bob, {gitea: bob}, {github: hubot, gitea: robo}, octocat]
  allowedBots: [copilot, "gitea:renovate"]
  gates: {mine: {approvers: [robo, "gitea:bob"]}}"""
    )

    def who(surface, login, bot=False):
        speaker = people.identify(settings, Actor(surface, login, bot))
        return speaker.name, speaker.role

    assert who("gitea", "octocat") == ("octocat", "stranger")
    assert who("gitea", "Robo") == who("github", "hubot") == ("hubot", "authorised")
    assert (who("github", "bob")[0], who("gitea", "bob")[0]) == ("bob", "gitea:bob")
    assert settings.routing.gates["mine"].approvers == ("hubot", "gitea:bob")
    assert (who("gitea", "renovate")[1], who("gitea", "copilot", bot=True)[1]) == ("bot", "stranger")
