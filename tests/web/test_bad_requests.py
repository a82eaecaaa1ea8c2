"""What a caller is told of a request that does not fit."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from the_loop import wire
from the_loop.api.endpoint import decoded
from the_loop.api.endpoints import ENDPOINTS, ItemPage
from the_loop.errors import UsageError


@pytest.mark.parametrize(
    ("kind", "body", "told"),
    [
        (ItemPage, '{"limit": 0}', "`limit` must be at least 1."),
        (ItemPage, '{"limit": 1001}', "`limit` must be at most 1,000."),
        (ItemPage, '{"limit": "all"}', "`limit` must be a whole number."),
        (ItemPage, '{"state": "done"}', "`state` cannot be 'done'. Choose from: ended, open."),
        (wire.Command, "{}", "The request needs `text`."),
        (wire.Command, '{"text": ""}', "`text` must not be empty."),
        (wire.Command, "[]", "The request must be a JSON object."),
        (wire.Command, "{'text': 1}", "The body is not valid JSON in UTF-8, at byte 1. Send one JSON object."),
        (wire.PauseAll, '{"pause": true}', "The request cannot have `pause`. Its fields are: paused."),
        (wire.Collect, '{"olderThanDays": -1}', "`olderThanDays` must be at least 0."),
        (wire.Force, json.dumps({"node": "n" * 1001}), "`node` must have at most 1,000 characters."),
    ],
    ids=range(11),
)
def test_the_fault_is_told_in_words(kind, body, told):
    with pytest.raises(UsageError) as refusal:
        decoded(body.encode(), kind)
    assert str(refusal.value) == told


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a\n`", "x" * 2000])
NAMES = st.sampled_from(["type", "text", "gate", "commit", "title", "after", "command", "request", "kind", "a - at `b"])


@given(
    st.sampled_from([endpoint.body for endpoint in ENDPOINTS if endpoint.body]),
    st.dictionaries(NAMES, SCALARS | st.lists(SCALARS, max_size=2), max_size=3),
)
def test_no_refusal_is_in_the_decoders_own_words(kind, body):
    with pytest.raises(UsageError) as refusal:
        decoded(json.dumps(body | {"type": body.get("type", 0)}).encode(), kind)
    assert not re.search(r"Expected|Object |Invalid|`\$", str(refusal.value))
