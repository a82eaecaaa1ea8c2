"""A scripted agent on the stand-in terminal. It makes a file for each `MARK-N` that it hears, and hands its work in.

It notes in `$JOURNAL`, which outlives any checkout, each start, each file, and each verb with its exit code.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "fakes"))
import terminal

ITEM, GENERATION = os.environ["THE_LOOP_WORK_ITEM"], int(os.environ["THE_LOOP_GENERATION"])
NUMBER = ITEM.rpartition("#")[2]


def note(**entry):
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(json.dumps({"item": ITEM, "generation": GENERATION, **entry}) + "\n")


def run(*command):
    return subprocess.run(command, stdin=subprocess.DEVNULL).returncode


def verb(*words):
    began = time.monotonic()
    note(verb=words[0], code=run("the-loop", *words), began=began, ended=time.monotonic())


def work(text):
    if re.findall(r"--node ([\w-]+)", text)[-1:] == ["complete"]:
        verb("comment", "Shipped.")
        return verb("graph", "complete", ITEM, "--node", "complete")
    folder = Path("work", NUMBER)
    folder.mkdir(parents=True, exist_ok=True)
    for mark in ["begun", *re.findall(r"MARK-\d+", text)]:
        if not any(folder.glob(f"{mark}.*")):
            (folder / f"{mark}.{GENERATION}").write_text(f"{mark}\n")
            note(wrote=f"{folder}/{mark}.{GENERATION}")
    run("git", "add", "work")
    run("git", "commit", "-qm", "Do as asked")
    run("git", "merge", "-q", "--no-edit", f"origin/loop/issue-{NUMBER}")
    verb("pr", "create", "--title", f"Do ticket {NUMBER}", "--body", "As asked.")
    verb("graph", "complete", ITEM, "--node", "work")


def submit(text):
    terminal.fire("UserPromptSubmit", prompt=text)
    work(text)
    terminal.fire("Stop")


note(pid=os.getpid(), token=os.environ["THE_LOOP_TOKEN"], worker=os.environ["WORKER"])
terminal.submit = submit
terminal.main()
