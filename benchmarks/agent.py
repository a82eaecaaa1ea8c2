"""The stand-in for `claude` that both sides run in their panes. It is copied to `ROOT/bin/claude`.

When Enter submits a message, it appends the time and each `MARK-N` in it to `ROOT/panes/heard`. Given `--settings`,
it fires those hooks as Claude Code does. On a ticket that says `SCRIPTED`, it also does the work.
"""

import json
import os
import re
import subprocess
import sys
import time
import tty
from pathlib import Path

HEARD = os.open(Path(__file__).parent.parent / "panes/heard", os.O_WRONLY | os.O_APPEND)
NUMBER = re.findall(r"\d+", os.environ["THE_LOOP_WORK_ITEM"])[-1]
OPTIONS = dict(word.partition("=")[::2] for word in sys.argv[1:-1])
HOOKS = json.loads(Path(OPTIONS["--settings"]).read_text())["hooks"] if OPTIONS.get("--settings") else {}
CONVERSATION = OPTIONS.get("--resume") or f"conversation-{time.time_ns()}"
PASTE = re.compile(rb"\x1b\[200~.*?(?:\x1b\[201~|\Z)|(\r)", re.DOTALL)


def note(*marks):
    now = time.monotonic()
    os.write(HEARD, "".join(f"{mark} {NUMBER} {now}\n" for mark in marks).encode())


def fire(name, **fields):
    for group in HOOKS.get(name, ()):
        event = json.dumps({"hook_event_name": name, "session_id": CONVERSATION, **fields})
        subprocess.run(group["hooks"][0]["command"], shell=True, input=event.encode(), check=True)


def run(*command):
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


def work(text):
    nodes = re.findall(r"graph complete \S+ --node ([\w-]+)", text)
    if nodes[-1:] == ["complete"]:
        run("the-loop", "comment", "Shipped.")
        run("the-loop", "graph", "complete", NUMBER, "--node", "complete")
    elif "SCRIPTED" in text and nodes[-1:] == ["work"]:
        Path(f"change-{NUMBER}.txt").write_text(f"{time.time_ns()}\n")
        run("git", "add", f"change-{NUMBER}.txt")
        run("git", "commit", "-qm", f"Make change {NUMBER}")
        run("the-loop", "pr", "create", "--title", f"Make change {NUMBER}", "--body", "As asked.")
        note(f"CLAIM-{NUMBER}")
        run("the-loop", "graph", "complete", NUMBER, "--node", "work")


def submit(text):
    note(*re.findall(r"MARK-\d+", text))
    if HOOKS:
        fire("UserPromptSubmit", prompt=text)
        work(text)
        fire("Stop")


def main():
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
    if HOOKS:
        transcript = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/checkout", f"{CONVERSATION}.jsonl")
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.touch()
    fire("SessionStart")
    note(f"STARTED-{NUMBER}")
    submit(sys.argv[-1])
    note(f"READY-{NUMBER}")
    composer = b""
    while keys := os.read(0, 65536):
        composer += keys
        while enter := next((found for found in PASTE.finditer(composer) if found[1]), None):
            text, composer = composer[: enter.start()], composer[enter.end() :]
            submit(text.decode(errors="replace"))


if __name__ == "__main__":
    main()
