"""Reads what was said and done from one record of each CLI. A record of any other shape may raise.

Entries with the same id are one: a later one fills in or replaces what an earlier one held.
"""

import json
import re
from collections.abc import Callable, Iterator

from the_loop.core.model.dialogue import Entry
from the_loop.host.harnesses import base
from the_loop.host.harnesses.base import Json

# The argument that says most about a call.
_LEADING = ("command", "cmd", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "description")
_CODEX_CONTEXT = ("<environment_context>", "<user_instructions>", "<turn_aborted>", "# AGENTS.md instructions")
_CODEX_HEADER = re.compile(r"\A(?:[A-Z].*\n){1,6}?Output:\n?")
_GEMINI_WRAPPING = re.compile(
    r"\A<untrusted_context>\n(?:Output: )?|\n(?:Process Group PGID: \d+\n)?</untrusted_context>\Z"
)


def _claude(record: Json) -> Iterator[Entry]:
    if record.get("isSidechain") or record.get("isMeta"):
        return
    if record["type"] == "attachment" and record["attachment"]["type"] == "queued_command":  # It came during a turn.
        yield Entry("prompt", _words(record["attachment"]["prompt"]))
    elif record.get("isApiErrorMessage"):
        yield Entry("error", _words(record["message"]["content"]))
    elif record["type"] in ("user", "assistant"):
        content = record["message"]["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            match block["type"]:
                case "text":
                    yield Entry("prompt" if record["type"] == "user" else "reply", block["text"])
                case "thinking":
                    yield Entry("thought", block["thinking"])
                case "tool_use":
                    yield Entry("tool", _arguments(block["input"]), block["id"], tool=block["name"])
                case "tool_result":
                    output = _words(block.get("content"))
                    yield Entry("tool", id=block["tool_use_id"], output=output, failed=bool(block.get("is_error")))


def _codex(record: Json) -> Iterator[Entry]:
    match record["payload"]:
        case {"type": "message", "role": "user", "content": content}:
            for text in (_words([block]) for block in content):
                if not text.startswith(_CODEX_CONTEXT):
                    yield Entry("prompt", text)
        case {"type": "message", "role": "assistant", "content": content}:
            yield Entry("reply", _words(content))
        case {"type": "reasoning", "summary": summary}:
            yield Entry("thought", _words(summary))
        case {"type": "function_call", "name": name, "arguments": given, "call_id": call}:
            yield Entry("tool", _arguments(base.record(given) or given), call, tool=name)
        case {"type": "custom_tool_call", "name": name, "input": given, "call_id": call}:
            yield Entry("tool", _arguments(given), call, tool=name)
        case {"type": "function_call_output" | "custom_tool_call_output", "output": output, "call_id": call}:
            header = _CODEX_HEADER.match(text := _words(output))
            failed = bool(header and re.search(r"code:? -?[1-9]", header[0]))
            yield Entry("tool", id=call, output=text[header.end() if header else 0 :], failed=failed)
        case {"type": "task_complete", "error": {"message": message}}:
            yield Entry("error", message)


def _gemini(record: Json) -> Iterator[Entry]:
    text, name = _words(record["content"]), record["id"]
    if record["type"] == "user" and not text.startswith("<session_context>"):
        yield Entry("prompt", text, name)
    elif record["type"] == "error":
        yield Entry("error", text, name)
    elif record["type"] == "gemini":
        thoughts = (f"**{one['subject']}** {one['description']}" for one in record.get("thoughts") or ())
        yield Entry("thought", "\n\n".join(thoughts), f"{name} thoughts")
        yield Entry("reply", text, name)
        for call in record.get("toolCalls") or ():
            entry = Entry("tool", _arguments(call["args"]), call["id"], tool=call.get("displayName") or call["name"])
            for part in call.get("result") or ():
                if response := base.section(part, "functionResponse", "response"):
                    entry.output = _GEMINI_WRAPPING.sub("", _words(response.get("output") or response.get("error")))
            entry.failed = call["status"] == "error" or bool(re.search(r"\nExit Code: [1-9]\d*\Z", entry.output or ""))
            yield entry


def _opencode(record: Json) -> Iterator[Entry]:
    """As our plugin writes it."""
    part = record["part"]
    if part["type"] == "tool":
        output, failed = part.get("output", part.get("error")), part["status"] == "error" or bool(part.get("exit"))
        yield Entry("tool", _arguments(part["input"]), part["id"], tool=part["tool"], output=output, failed=failed)
    elif part["type"] in ("prompt", "error"):
        yield Entry(part["type"], part["text"])
    else:
        yield Entry("thought" if part["type"] == "reasoning" else "reply", part["text"], part["id"])


READERS: dict[str, Callable[[Json], Iterator[Entry]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}


def _words(content: object) -> str:
    """The text of a message, which is either that or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if block.get("text"))
    return content if isinstance(content, str) else ""


def _arguments(given: object) -> str:
    if not isinstance(given, dict):
        return str(given)
    leading = next((name for name in _LEADING if name in given), None)
    rest = (f"{name}: {_plain(value)}" for name, value in given.items() if name != leading)
    return "\n".join([_plain(given[leading]), *rest] if leading else rest)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
