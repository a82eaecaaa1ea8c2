"""What a search finds, and in which order."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.cli.history import ended, item
from the_loop.core.model.item import LinkedPull
from the_loop.core.model.values import Pull
from the_loop.store.search import folded
from the_loop.store.views import Views
from the_loop.store.writer import Store

PULL = Pull("github:octo/hello#77", "https://github.com/octo/hello/pull/77", "loop/retry", "a" * 40, title="Back off")
TITLES = {4: "Fix the flaky upload test", 40: "Überweisung zur Straße", 41: "Follow up on octo/hello#4", 5: "Ошибка"}


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("search") / "loop.db")
    with store.transaction():
        for number, title in TITLES.items():
            before = item(number, "Untitled")
            after = item(number, title, **({} if number == 5 else {"life": ended(number).life}))
            store.save(before, None)
            store.save(after, before)
            if number == 40:
                store.save(replace(after, run=replace(after.run, pulls=[LinkedPull(PULL, "created")])), after)
    return Views(store, ["octo/hello"])


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("flaky test", [4]),
        ('  "TEST"\u00a0flaky ', [4]),
        ("flaky download", []),
        ("überweisung", [40]),
        ("u\u0308berweisung STRASSE", [40]),
        ("uberweisung", [40]),
        ("ошибка", [5]),
        ("untitled", []),
        ("octo/hello#4", [4, 41, 40]),
        ("#4", [4, 41, 40]),
        ("https://github.com/Octo/Hello/issues/4#issuecomment-1", [4]),
        ("https://github.com/octo/hello/pull/77/files", [40]),
        ("octo/hello#77", [40]),
        ("77", [40]),
        ("hello 7", []),
        ("loop/retry", [40]),
        ("off back", [40]),
        ("hello", [5, 41, 40, 4]),
        ("%", []),
        ("https://elsewhere.test/a/b/issues/4", []),
    ],
)
def test_a_search_finds(views, text, numbers):
    found = views.search(text)
    assert [card.number for card in found.items] == numbers and found.total == len(numbers)


@given(st.text(max_size=40))
def test_any_text_can_be_searched_for_and_its_case_changes_nothing(views, text):
    assert views.search(text).total <= len(TITLES)
    assert folded(text.casefold()) == folded(text)
