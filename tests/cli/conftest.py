import pytest

from tests.cli.person import laptop_in


@pytest.fixture
def laptop(tmp_path):
    with laptop_in(tmp_path) as laptop:
        yield laptop
