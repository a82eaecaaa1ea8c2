"""The stand-in for `claude` in a campaign. It fires the real hooks, does a ticket's work, and survives a dead daemon.

It is copied to `ROOT/bin/claude`, and writes a line to `ROOT/panes/heard` for each marked message that it is given.
It may find scripts there: `work-TICKET` makes the change, and `mend-TICKET` catches up with the base.
"""

import json
import os
import re
import subprocess
import sys
import tty
from pathlib import Path

PANES = Path(__file__).parent.parent / "panes"
JOURNAL = os.open(PANES / "heard", os.O_WRONLY | os.O_APPEND)
TICKET, GENERATION = os.environ["THE_LOOP_WORK_ITEM"].rpartition("#")[2], os.environ["THE_LOOP_GENERATION"]
OPTIONS = dict(word.partition("=")[::2] for word in sys.argv[1:-1])
HOOKS = json.loads(Path(OPTIONS["--settings"]).read_text())["hooks"]
CONVERSATION = OPTIONS.get("--resume", f"conversation-{GENERATION}")
MUST_MEND = Path(os.environ["CLAUDE_CONFIG_DIR"], "must-mend")  # A resumed agent remembers what it was asked.
SUBMITTED = re.compile(rb"\x1b\[200~(.*?)\x1b\[201~(?:\x1b\[4~|[ \x7f])*\r", re.DOTALL)


def hook(name, **fields):
    event = json.dumps({"hook_event_name": name, "session_id": CONVERSATION, **fields}).encode()
    subprocess.run(HOOKS[name][0]["hooks"][0]["command"], shell=True, input=event)


def shell(line):
    return not subprocess.run(line, shell=True, stdin=subprocess.DEVNULL).returncode


def take(text):
    marked = re.findall(r"\[message (\d+) from [^\n]*\s+(?:[^\[]*?)(MARK-\d+) [^\[]*?END", text)
    os.write(JOURNAL, "".join(f"{mark} {TICKET} {GENERATION} {number}\n" for number, mark in marked).encode())
    if "run `git merge origin/" in text:
        MUST_MEND.touch()
    hook("UserPromptSubmit", prompt=text)
    if MUST_MEND.exists() and shell(f"sh {PANES}/mend-{TICKET} && the-loop pr push"):
        MUST_MEND.unlink()
    match re.findall(r"graph complete \S+ --node ([\w-]+)", text)[-1:]:
        case ["work"]:
            script = PANES / f"work-{TICKET}"
            shell(f"sh {script}" if script.exists() else f"echo changed > {TICKET}.txt")
            shell("git add -A; git commit -qm 'Make the change'")
            shell(f"the-loop pr create --title Change --body Asked && the-loop graph complete {TICKET} --node work")
        case ["complete"]:
            shell(f"the-loop graph complete {TICKET} --node complete --summary Shipped && the-loop ticket close")
    hook("Stop")


def main():
    tty.setraw(0)
    os.write(1, b"\x1b[?2004h")
    conversation = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects/checkout", f"{CONVERSATION}.jsonl")
    conversation.parent.mkdir(parents=True, exist_ok=True)
    conversation.touch()
    hook("SessionStart")
    take(sys.argv[-1])
    typed = b""
    while keys := os.read(0, 1 << 16):
        typed += keys
        while found := SUBMITTED.search(typed):
            typed = typed[found.end() :]
            take(found[1].decode().replace("\r", "\n"))


if __name__ == "__main__":
    main()
