"""What holds of each service's markup, and of the proxy's HTTP, whatever the text."""

import io
import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from the_loop.core.model.background import Attachment
from the_loop.core.text import links
from the_loop.host.sandbox.proxy.messages import Head, Malformed, Peer
from the_loop.integrations.gitlab import markdown as gitlab
from the_loop.integrations.linear import markers
from the_loop.integrations.linear.text import for_linear, from_linear
from the_loop.integrations.shared import markup, review_text
from the_loop.integrations.shared.entries import FileDiff


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=16).map("".join)


BLOCKS = ("\n", "\n\n", " ", "    ", "```", "~~~", "`", "> ", "- ", "# ", "## ", "word")


@given(made_of(*BLOCKS, "\r", "\n/merge", "\n/Close ", ">>>"))
def test_no_line_that_we_post_to_gitlab_is_an_action(text):
    posted = gitlab.without_actions(text)
    assert not re.search(r"(?im)^/[a-z]+(\s|$)", posted)
    assert re.sub(r"[\s\\]", "", posted) == re.sub(r"\s", "", text)


@given(made_of("Fixes ", "implements: ", "#1", "a/b#2", ", ", " and ", "issue ", "\n", "word "))
def test_an_inert_text_closes_nothing_on_gitlab(text):
    keywords = gitlab.ListingKeywords()
    assert not keywords.targets(keywords.inert(text))


@given(made_of(*BLOCKS, "<sub>", "</details>", "List<int>", "\\_", "\\"))
def test_no_word_is_lost_to_or_from_linear(text):
    for translated in (for_linear(text), from_linear(text)):
        assert [translated.count(word) for word in ("word", "<int>")] == [text.count("word"), text.count("<int>")]


@given(st.text(), st.uuids(version=4))
def test_only_our_own_ids_on_linear_hold_a_marker(key, other):
    assert markers.marker_in(markers.id_for(markup.digest(key))) == markup.digest(key)
    assert not markers.marker_in(str(other))


@given(made_of(*BLOCKS, "\n# a.py:1 ", "\n- a.py:1 ", "\n## b.py:9 "))
def test_each_word_of_a_review_is_in_its_text_or_in_a_note(text):
    rest, notes = review_text.divide(text, [FileDiff("a.py", "@@ -1 +1 @@\n+a\n")])
    under_first_lines = sum(note.text.partition("\n")[2].count("word") for note in notes)
    assert rest.count("word") + under_first_lines == text.count("word")


@given(st.text() | made_of("%2F", "..", "/", "%00", "-", "é" * 60, "?", "a.png"))
def test_an_attachments_name_is_one_short_harmless_word(path):
    name = links.file_name(Attachment(f"https://a.test/uploads/{path}"))
    assert re.fullmatch(r"\w[\w.-]*", name)
    assert len(name.encode()) <= 100


class Recorded(Peer):
    def __init__(self, received):
        self.reader = io.BytesIO(received)


LINES = ("\r\n", "\n", "\r", " ", "\0", "\xff", "a: b", "\r\nContent-Length: 1", "\r\nTransfer-Encoding: chunked")


@given(made_of(*LINES))
def test_the_proxy_passes_on_a_head_only_as_it_read_it(fields):
    with suppress(Malformed):
        head = Head(Recorded(f"GET / HTTP/1.1{fields}\r\n\r\n".encode("latin-1")))
        first, *lines = bytes(head).removesuffix(b"\r\n\r\n").split(b"\r\n")
        assert first.startswith(b"GET / ")
        assert len(lines) == len(head.fields) == len(bytes(head).splitlines()) - 2
        assert sum(line.startswith((b"Content-Length", b"Transfer-Encoding")) for line in lines) <= 1
