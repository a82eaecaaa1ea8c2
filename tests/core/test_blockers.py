"""What a ticket's text says that it is blocked by, and what its labels say of its priority."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from the_loop.core.commands.blockers import MOST_BLOCKERS, named_in
from the_loop.core.model import refs
from the_loop.core.model.values import Actor
from the_loop.integrations.shared.backlog import priority
from the_loop.integrations.shared.entries import Topic


def found(text, ticket="github:octo/hello#1"):
    return [refs.short(ref) for ref in named_in(text, ticket, ["octo/hello", "jira:PROJ"], refs.DEFAULT_SITES)]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Blocked by #5", [5]),
        ("Fix it.\r\n\r\n**Blocked By:** #5, #6 and #7.", [5, 6, 7]),
        ("DEPENDS\u00a0ON issue #5 (the parser), #6", [5, 6]),
        ("This depends on #5, unlike #6", [5]),
        ("Blocked by #5. Depends on #6", [5, 6]),
        ("## Blocked by\n\n- [ ] #5 the parser\n- [x] Octo/Hello#6\n\nSee #7", [5, 6]),
        ("blocked-by: [the parser](https://github.com/octo/hello/issues/5)", [5]),
        ("Not blocked by #5, no longer depends on #6, ~~blocked by #7~~", []),
        ("> Blocked by #5\n\n```\nDepends on #6\n```", []),
        ("It depends on the locale, see #5", []),
        ("Blocked by #1", []),
        ("__Blocked by__ #5/#6 or [#7]!", [5, 6, 7]),
        ("| Blocked on | pull request \\#5 |", [5]),
        ("Blocked by (#5), #6+ (see #8) and `#7`'s fix", [5, 6, 7]),
        ("Depends on:\n- The parser (#5)\n- API: #6, unlike #7\n- Nothing else", [5, 6]),
        ("Write `Blocked by #5` in a ticket. Unblocked by #6", []),
    ],
)
def test_blockers_are_the_refs_that_follow_the_words(text, numbers):
    assert found(text) == [f"octo/hello#{number}" for number in numbers]


def test_a_name_without_a_service_is_on_the_tickets_own():
    assert found("Blocked by acme/app#2, PROJ-3", "gitea:acme/lib#1") == ["gitea:acme/app#2", "jira:PROJ-3"]
    assert found("Depends on OTHER-3 and octo/hello#4", "jira:PROJ-1") == ["jira:OTHER-3", "octo/hello#4"]
    assert found("Depends on local:3, #4", "local:9") == ["local:3", "local:4"]


@given(
    st.lists(
        st.sampled_from(["Blocked by ", "#5", "#", "\n", "- ", "(", ")", "[", "](", "```", "~~", ", ", "é"]),
        max_size=60,
    )
)
def test_any_text_gives_only_refs_that_it_holds(parts):
    assert len(named := found("".join(parts))) <= MOST_BLOCKERS and all(ref.startswith("octo/hello#5") for ref in named)


@pytest.mark.parametrize(
    ("labels", "rank"),
    [
        (["P0"], 1),
        (["bug", "Priority: High"], 2),
        (["priority::3"], 4),
        (["low-priority"], 4),
        (["P-high"], 2),
        (["🔥 priority: urgent 🔥"], 1),
        (["p2p", "highlight"], 3),
    ],
)
def test_labels_give_a_priority_where_the_service_has_none(labels, rank):
    assert priority(Topic(ref="", author=Actor("github", ""), labels=labels)) == rank
