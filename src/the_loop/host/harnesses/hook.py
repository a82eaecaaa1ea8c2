"""The program that agent CLIs run on their events. It tells the daemon, or leaves word for it in a spool.

It runs as `python -IS` inside the sandbox, on every turn. `json`, `socket`, `re` and `pathlib` each take about as long
to import as the interpreter does to start, so it uses the C modules beneath them.
"""
# ruff: noqa: PTH105, PTH108, PTH123, PTH208, SIM105

import _json
import _socket
import os
import sys
import time

SPOOL_LIMIT = 100
DETAIL_LIMIT = 20_000
# How the notifications that open no dialog begin. An unknown one may, so it holds messages back.
QUIET_NOTIFICATIONS = (
    *("auth_", "elicitation_complete", "elicitation_response", "agent_completed", "quota_auto_resume_"),
    *("plugin_notification", "push_notification", "computer_use_"),
)
# Where a harness lets us decide on every tool call, these need no person.
SAFE_TOOLS = (
    *("read_file", "read_many_files", "list_directory", "glob", "grep_search", "write_file", "replace"),
    *("write_todos", "update_topic", "activate_skill", "get_internal_docs"),
)

Payload = dict[str, object]


class Decoding:
    strict, object_hook, object_pairs_hook = False, None, None
    parse_float = parse_constant = float
    parse_int = int


def parse(data: bytes) -> Payload:
    try:
        value, _ = _json.make_scanner(Decoding)(data.decode(errors="replace").strip(), 0)  # type: ignore[arg-type]
    except (StopIteration, ValueError, SystemError):  # The scanner's own error class is in a module not loaded.
        return {}
    return value if isinstance(value, dict) else {}


def dump(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{dump(key)}:{dump(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dump, value)) + "]"
    if value is None or isinstance(value, int | float):
        return "null" if value is None else str(value).lower()
    return _json.encode_basestring_ascii(str(value).encode(errors="replace").decode())


def read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def write(name: str, text: str) -> None:
    path = f"{os.environ['THE_LOOP_SIGNALS']}/{name}"
    try:
        with open(f"{path}.{os.getpid()}", "wb") as file:
            file.write(text.encode())
        os.replace(f"{path}.{os.getpid()}", path)
    except OSError:
        pass  # A full disk must not keep the agent from its prompt.


def post(route: str, key: str, body: str, timeout: float) -> tuple[int, bytes]:
    """The reply's status and body. The status is 503 if there was no reply."""
    url = read(os.environ.get("THE_LOOP_URL_FILE", "")).strip() or os.environ["THE_LOOP_URL"]
    scheme, _, rest = url.partition("://")
    authority, _, prefix = rest.rstrip("/").partition("/")
    head = (
        f"POST {'/' + prefix if prefix else ''}/api/v1/agent/{route} HTTP/1.1\r\nHost: {authority}\r\n"
        f"Authorization: Bearer {os.environ['THE_LOOP_TOKEN']}\r\nIdempotency-Key: {key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    try:
        link = connect(authority, scheme == "https", timeout)
        link.sendall((head + body).encode())
        reply = b"".join(iter(lambda: link.recv(65536), b""))
        link.close()
        headers, _, content = reply.partition(b"\r\n\r\n")
        return int(headers.split()[1]), unchunk(content) if b"chunked" in headers.lower() else content
    except (OSError, ValueError, IndexError):
        return 503, b""


def connect(authority: str, secure: bool, timeout: float) -> "_socket.socket":
    host, _, port = authority.rpartition(":")
    if not port.isdigit():
        host, port = authority, "443" if secure else "80"
    host = host.strip("[]")
    if secure:
        import socket
        import ssl

        plain = socket.create_connection((host, int(port)), timeout)
        return ssl.create_default_context().wrap_socket(plain, server_hostname=host)
    for family, kind, _, _, address in _socket.getaddrinfo(host.encode(), int(port), 0, _socket.SOCK_STREAM):
        link = _socket.socket(family, kind)
        link.settimeout(timeout)
        if link.connect_ex((str(address[0]).encode(), *address[1:])) == 0:  # As bytes, it needs no IDNA codec.
            return link
    raise ConnectionError


def unchunk(content: bytes) -> bytes:
    whole = b""
    while content:
        size, _, content = content.partition(b"\r\n")
        whole, content = whole + content[: int(size, 16)], content[int(size, 16) + 2 :]
    return whole


def unique() -> str:
    return f"{time.time_ns():020}-{os.urandom(6).hex()}"


def state() -> str:
    generation, _, kind = read(f"{os.environ['THE_LOOP_SIGNALS']}/state").partition(" ")
    return kind if generation == os.environ["THE_LOOP_GENERATION"] else ""


def set_state(kind: str) -> None:
    """The host reads this before it sends a key."""
    write("state", f"{os.environ['THE_LOOP_GENERATION']} {kind}")


def signal(kind: str, event: Payload, **fields: object) -> None:
    """Earlier signals that were spooled go first, so that the daemon always hears the newest last."""
    set_state(kind)
    spool, key = os.environ["THE_LOOP_SIGNALS"], unique()
    generation, conversation = int(os.environ["THE_LOOP_GENERATION"]), event.get("session_id") or ""
    body = dump({"type": "Signal", "generation": generation, "kind": kind, "conversation": conversation, **fields})
    waiting = sorted(name for name in os.listdir(spool) if name.endswith(".json"))
    for position, name in enumerate(waiting):
        overflow = len(waiting) - position >= SPOOL_LIMIT
        if not overflow and not accepted(name.removesuffix(".json"), read(f"{spool}/{name}")):
            return write(f"{key}.json", body)
        try:
            os.unlink(f"{spool}/{name}")
        except OSError:
            pass  # The host took it first.
    return None if accepted(key, body) else write(f"{key}.json", body)


def accepted(key: str, body: str) -> bool:
    return not body or post("signals", key, body, timeout=2)[0] == 202


def receipt(prompt: str) -> int:
    """The same as `core.envelope.receipt`."""
    ends = (part[:13].partition("]") for part in prompt.split(f"[the-loop end {os.environ['THE_LOOP_NONCE']}-")[1:])
    return max((int(number) for number, bracket, _ in ends if bracket and number.isdecimal()), default=0)


def ask(event: Payload) -> tuple[bool, str]:
    """Wait for a person's decision, however long that takes and however often the daemon restarts."""
    given = event.get("tool_input")
    detail = str(given["command"]) if isinstance(given, dict) and "command" in given else dump(given)
    if len(detail) > DETAIL_LIMIT:
        return False, f"This is too long for a person to approve. Keep it under {DETAIL_LIMIT} characters."
    key, parent = unique(), os.getppid()
    body = dump({"type": "PermissionAsked", "request": key, "tool": event.get("tool_name", ""), "detail": detail})
    set_state("asking")
    status, reply = post("verbs", key, body, timeout=60)
    while (status in (202, 429) or status >= 500) and os.getppid() == parent:
        time.sleep(0.05 if status == 202 else 0.5)
        status, reply = post("verbs", key, body, timeout=60)
    set_state("busy")
    answer = parse(reply)
    return status == 200 and answer.get("ok") is True, str(answer.get("text") or "Permission was not given.")


def preapproved(event: Payload) -> bool:
    """Reading, editing, and one plain `git` or `the-loop` command."""
    given = event.get("tool_input")
    if event.get("tool_name") != "run_shell_command" or not isinstance(given, dict):
        return event.get("tool_name") in SAFE_TOOLS
    command, quote = str(given.get("command")), ""
    for character in command:
        if character in {"": "`$\\;&|<>()#\n", '"': "`$\\", "'": ""}[quote]:
            return False
        if character in (quote or "'\""):
            quote = "" if quote else character
    return command.startswith(("git ", "the-loop "))


def handle(event: Payload) -> Payload | None:
    """Returns what the CLI is told."""
    name = event.get("hook_event_name")
    if name == "SessionStart" and event.get("source") != "compact":
        signal("ready", event)
    elif name in ("UserPromptSubmit", "BeforeAgent"):
        if number := receipt(str(event.get("prompt"))):
            write("receipt", f"{os.environ['THE_LOOP_GENERATION']} {number}")  # The host waits for this after Enter.
        signal("busy", event, receipt=number)
    elif name in ("Stop", "AfterAgent", "Interrupt"):
        signal("idle", event)
    elif name == "StopFailure":
        detail = str(event.get("last_assistant_message") or event.get("error"))[:500]
        signal("rate-limited" if event.get("error") == "rate_limit" else "api-error", event, detail=detail)
    elif name == "SessionEnd" and event.get("reason") not in ("clear", "resume") and state():
        signal("exited", event)
    elif name == "Notification":
        notified(event)
    elif name == "PermissionRequest":
        allowed, reason = ask(event)
        decision = {"behavior": "allow"} if allowed else {"behavior": "deny", "message": reason}
        return {"hookSpecificOutput": {"hookEventName": name, "decision": decision}}
    elif name == "BeforeTool" and not preapproved(event):
        allowed, reason = ask(event)
        return {"decision": "allow"} if allowed else {"decision": "deny", "reason": reason}
    return None


def notified(event: Payload) -> None:
    kind = str(event.get("notification_type"))
    if kind == "idle_prompt":
        if state() in ("busy", "asking", "blocked"):  # A person pressed Escape, which fires no hook.
            signal("idle", event)
    elif not kind.startswith(QUIET_NOTIFICATIONS) and state() != "asking":
        signal("blocked", event, detail=str(event.get("message", ""))[:500])


def main() -> None:
    if output := handle(parse(sys.stdin.buffer.read())):
        sys.stdout.write(dump(output))


if __name__ == "__main__":
    main()
