"""A stand-in for an agent CLI: a raw terminal program that records each submission in `$HOME/heard.jsonl`.

Given Claude Code's `--settings`, it runs those hooks. `--deaf=S` ignores Enter for that long after a 5 KB paste,
`--slow=S` waits before it sets its terminal up, and `--stubborn` ignores SIGTERM. A submitted line `hook JSON` fires
that hook, and `exit` ends it.
"""

import json
import os
import signal
import subprocess
import sys
import time
import tty
from pathlib import Path

OPTIONS = dict(word.partition("=")[::2] for word in sys.argv[1:-1])
CONVERSATION = OPTIONS.get("--resume", f"conversation-{os.environ['THE_LOOP_GENERATION']}")
HOOKS = json.loads(Path(OPTIONS["--settings"]).read_text())["hooks"] if "--settings" in OPTIONS else {}


def note(**entry):
    with Path(os.environ["THE_LOOP_SIGNALS"]).parent.joinpath("home/heard.jsonl").open("a") as file:
        file.write(json.dumps(entry) + "\n")


def fire(hook_event_name, **fields):
    for group in HOOKS.get(hook_event_name, ()):
        event = json.dumps({"hook_event_name": hook_event_name, "session_id": CONVERSATION, **fields})
        done = subprocess.run(group["hooks"][0]["command"], shell=True, input=event, text=True, capture_output=True)
        if done.stdout or done.stderr:
            note(hook_output=done.stdout + done.stderr)


def submit(text):
    note(text=text)
    print(f"heard {len(text)} characters", end="\r\n", flush=True)
    fire("UserPromptSubmit", prompt=text)
    fire("Stop")
    for line in text.splitlines():
        if line == "exit":
            sys.exit("goodbye")
        if line.startswith("hook "):
            fire(**json.loads(line[5:]))


def terminated(*_):
    note(signal="TERM")
    if "--stubborn" not in OPTIONS:
        sys.exit(143)


def main():
    signal.signal(signal.SIGTERM, terminated)
    if HOOKS:
        transcript = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/checkout", f"{CONVERSATION}.jsonl")
        transcript.parent.mkdir(parents=True, exist_ok=True)
        transcript.touch()
        if transcript.read_text() == "corrupt":
            sys.exit("No conversation found")
    note(argv=sys.argv[1:-1], env=dict(os.environ), cwd=str(Path.cwd()), pid=os.getpid())
    time.sleep(float(OPTIONS.get("--slow", 0)))
    tty.setraw(0)
    print("\x1b[?2004h", end="", flush=True)
    fire("SessionStart")
    submit(sys.argv[-1])
    keys, composer, deaf_until = iter(lambda: sys.stdin.buffer.read(1), b""), bytearray(), 0
    for key in keys:
        if key == b"\x7f":
            del composer[-1:]
        elif key != b"\r":
            composer += key
        elif time.monotonic() >= deaf_until:
            submit(composer.decode())
            composer.clear()
        if composer.endswith(b"\x1b[4~"):  # End.
            del composer[-4:]
        if composer.endswith(b"\x1b[200~"):
            del composer[-6:]
            while not composer.endswith(b"\x1b[201~"):
                composer += next(keys).replace(b"\r", b"\n")
            del composer[-6:]
            deaf_until = time.monotonic() + float(OPTIONS.get("--deaf", 0)) * (len(composer) >= 5000)


if __name__ == "__main__":
    main()
