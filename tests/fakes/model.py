"""A scripted model on loopback that speaks the Anthropic, OpenAI Responses and Gemini APIs.

A script is a function from the latest `Turn` to the next step: `Shell`, `Call`, `Fail`, `UsageLimit`, or the final
text. It may block.
"""

import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT, CACHED, OUTPUT = 100, 1000, 10  # The tokens of every reply. The input is apart from the cache.


@dataclass
class Shell:
    command: str
    arguments: dict = field(default_factory=dict)  # More arguments for the CLI's shell tool.


@dataclass
class Call:
    """Any other tool, by the name that the request gave it."""

    name: str
    arguments: dict = field(default_factory=dict)
    namespace: str = ""


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"


@dataclass
class UsageLimit:
    """A subscription's weekly allowance is used up."""

    resets: int


@dataclass
class Turn:
    said: str  # The user's latest words, with whatever the CLI put around them.
    result: str | None  # What the last command printed, unless the user has spoken since.
    steps: int  # How many commands have run since they spoke.
    history: str  # All that the user has said in this conversation.
    request: dict
    path: str
    results: list  # What every command of this conversation printed.


class Model:
    def __init__(self, script=lambda turn: "Done."):
        self.script, self.turns, self.credentials = script, [], set()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.credentials |= {self.headers[name] for name in ("authorization", "x-api-key", "x-goog-api-key")}
                reply(self, *model.answer(self.path, request))

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, request):
        route = path.partition("?")[0]
        if route.endswith(("count_tokens", ":countTokens")):
            return 200, {"input_tokens": INPUT, "totalTokens": INPUT}
        read, write = next((api for ending, api in _APIS.items() if route.endswith(ending)), (None, None))
        if not read:
            return 404, {}
        step = "A title"  # The CLIs ask for titles and summaries in requests that offer no tools.
        if request.get("tools"):
            self.turns.append(turn := _turn(list(read(request)), request, path))
            step = self.script(turn)
        if isinstance(step, UsageLimit):
            kind = "rate_limit_error" if route.endswith("/messages") else "usage_limit_reached"
            error = {"type": kind, "message": "Limit reached", "plan_type": "plus", "resets_at": step.resets}
            limit = {"status": "rejected", "reset": step.resets, "representative-claim": "seven_day"}
            headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
            return 429, {"type": "error", "error": error}, headers
        if isinstance(step, Fail):
            kind = "rate_limit_error" if step.status == 429 else "invalid_request_error"
            return step.status, {"type": "error", "error": {"type": kind, "code": step.status, "message": step.message}}
        events = write(step, request)
        return 200, events[0] if route.endswith(":generateContent") else events


def reply(handler, status, body, headers=None):
    streamed = isinstance(body, list)
    data = ("".join(map(_event, body)) if streamed else json.dumps(body)).encode()
    kind = "text/event-stream" if streamed else "application/json"
    with suppress(OSError):  # The CLI was stopped, or gave the request up.
        handler.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(data), **(headers or {})}.items():
            handler.send_header(name, str(value))
        if status != 401:
            handler.send_header("x-should-retry", "false")
        handler.end_headers()
        handler.wfile.write(data)


def _turn(entries, request, path):
    """Entries are `user`, `result` or `model`, each with its text."""
    said, result, steps, fresh = "", None, 0, True
    for kind, text in entries:
        if kind == "user":
            said, result, steps = text if fresh else f"{said}\n{text}", None, 0
        elif kind == "result":
            result, steps = text, steps + 1
        fresh = kind != "user"
    history = "\n".join(text for kind, text in entries if kind == "user")
    return Turn(said, result, steps, history, request, path, [text for kind, text in entries if kind == "result"])


def _event(data):
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _text(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or ())


def _read_anthropic(request):
    for message in request["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if message["role"] == "assistant":
                yield "model", ""
            elif block["type"] == "tool_result":
                yield "result", _text(block.get("content"))
            elif block["type"] == "text":
                # Claude Code adds reminders of its own, and passes a message that came mid-turn on as one.
                aside = message["role"] == "system" or block["text"].startswith("<system-reminder>")
                if not aside or "[the-loop end " in block["text"]:
                    yield "user", block["text"]


def _write_anthropic(step, request):
    block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    if isinstance(step, Shell):
        name = "Bash" if any(tool["name"] == "Bash" for tool in request["tools"]) else "bash"
        step = Call(name, {"command": step.command, **step.arguments})
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": step.name, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}, "tool_use"
    usage = {"input_tokens": INPUT, "cache_read_input_tokens": CACHED, "output_tokens": OUTPUT}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def _read_openai(request):
    for entry in request["input"]:
        if entry.get("type") == "function_call_output":
            yield "result", _text(entry["output"])
        elif entry.get("role") == "user":
            yield "user", _text(entry["content"])
        elif entry.get("role") != "developer":
            yield "model", ""


def _write_openai(step, request):
    name = uuid.uuid4().hex
    item = {"type": "message", "id": f"msg_{name}", "role": "assistant"}
    item["content"] = [{"type": "output_text", "text": step}]
    if isinstance(step, Shell):
        step = Call("exec_command", {"cmd": step.command, "login": False, "yield_time_ms": 30_000, **step.arguments})
    if isinstance(step, Call):
        item = {"type": "function_call", "call_id": f"call_{name}", "name": step.name}
        item |= {"arguments": json.dumps(step.arguments)} | ({"namespace": step.namespace} if step.namespace else {})
    usage = {"input_tokens": INPUT + CACHED, "output_tokens": OUTPUT, "total_tokens": INPUT + CACHED + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED}
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


def _read_gemini(request):
    for content in request["contents"]:
        for part in content["parts"]:
            if "functionResponse" in part:
                yield "result", "\n".join(map(str, part["functionResponse"]["response"].values()))
            else:
                yield content["role"], part.get("text", "")


def _write_gemini(step, request):
    part = {"text": step}
    if isinstance(step, Shell):
        step = Call("run_shell_command", {"command": step.command, **step.arguments})
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    usage = {"promptTokenCount": INPUT + CACHED, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": INPUT + CACHED + OUTPUT}}]


_APIS = {
    "/messages": (_read_anthropic, _write_anthropic),
    "/responses": (_read_openai, _write_openai),
    "enerateContent": (_read_gemini, _write_gemini),
}
