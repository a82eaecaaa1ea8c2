"""Reading a conversation from files that the agent can write."""

import json
import os

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from the_loop.host import dialogue, transcripts
from the_loop.host.harnesses import HARNESSES
from the_loop.host.harnesses.dialogues import READERS

TALK = ".claude/projects/checkout/talk.jsonl"


def write(home, name, records):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text("".join(f"{json.dumps(record)}\n" for record in records))


def said(*texts, **fields):
    blocks = [{"type": "text", "text": text} for text in texts]
    return {"type": "assistant", "message": {"id": texts[0][:9], "content": blocks, **fields}}


def pages(home):
    found = [dialogue.page(home)]
    while found[0].older:
        found.insert(0, dialogue.page(home, found[0].older))
    return found


def test_every_harness_that_keeps_records_has_a_reader():
    assert READERS.keys() == {name for name, harness in HARNESSES.items() if harness.transcripts}


def test_pages_hold_each_entry_once_in_order_over_all_conversations_and_past_a_huge_record(tmp_path):
    first = [said(f"{n}a", f"{n}b", f"{n}c") for n in range(150)]
    write(tmp_path, TALK, [*first[:70], {"type": "noise", "data": "x" * (9 << 20)}, *first[70:]])
    os.utime(tmp_path / TALK, (1, 1))
    later = {"payload": {"type": "message", "role": "assistant", "content": [{"text": "later"}]}}
    write(tmp_path, ".codex/sessions/a.jsonl", [later])
    write(tmp_path, ".claude/projects/checkout/talk/subagents/agent-1.jsonl", [said("an aside")])
    texts = [entry.text for page in pages(tmp_path) for entry in page.entries]
    assert texts == [*(f"{n}{letter}" for n in range(150) for letter in "abc"), "", "later"]


def test_a_page_is_bounded_and_no_secret_is_cut_in_half(tmp_path):
    cut = "word " * (dialogue.LONGEST_WORDS // 5 - 2) + "made-up-secret-0123456789"
    write(tmp_path, TALK, [said(*["\x01" * 30_000] * 30), *[said(cut)] * 60])
    found = pages(tmp_path)
    assert all(len(msgspec.json.encode(page)) < 1.1 * dialogue.PAGE_BYTES for page in found)
    assert found[-1].entries[-1].text.endswith("word \n[… 25 more characters]")


def test_links_and_pipes_are_not_read(tmp_path):
    home = tmp_path / "home"
    write(tmp_path, "outside/private.jsonl", [said("private")])
    write(home, TALK, [said("own")])
    (home / TALK).with_name("link.jsonl").symlink_to(tmp_path / "outside/private.jsonl")
    (home / TALK).with_name("folder").symlink_to(tmp_path / "outside")
    os.mkfifo((home / TALK).with_name("pipe.jsonl"))
    assert [entry.text for entry in dialogue.page(home).entries] == ["own"]


ODD = st.sampled_from([None, 1, "text", "0001-01-01", [], [1], [{}], {}, {"text": 1}, [{"type": "text", "text": []}]])


@given(st.sampled_from(sorted(READERS)), ODD, ODD)
def test_a_record_of_any_shape_gives_entries_of_the_right_one(tmp_path_factory, harness, one, other):
    home, block = tmp_path_factory.mktemp("home"), {"type": "tool_use", "id": one, "name": other, "input": one}
    records = [
        one,
        {"type": "assistant", "timestamp": one, "message": {"content": [block]}},
        {"type": "user", "id": one, "content": other, "message": {"content": other}},
        {
            "type": "gemini",
            "id": "a",
            "content": one,
            "toolCalls": [block | {"args": one, "status": 1, "result": other}],
        },
        {"payload": {"type": "function_call", "name": one, "arguments": other, "call_id": one}},
        {"part": {"type": "tool", "id": "a", "tool": one, "status": one, "input": one, "output": other}},
    ]
    write(home, f"{HARNESSES[harness].transcripts}/a.jsonl", records)
    page = dialogue.page(home)
    assert msgspec.json.decode(msgspec.json.encode(page), type=type(page)) == page


def test_usage_is_not_reported_until_a_long_file_is_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "_PASS_BYTES", 100)
    write(tmp_path, TALK, [said(f"reply {n}", usage={"output_tokens": 10}) for n in range(3)])
    records = transcripts.Transcripts(tmp_path)
    assert [(usage := records.read()) and usage.tokens for _ in range(3)] == [None, None, 30]
