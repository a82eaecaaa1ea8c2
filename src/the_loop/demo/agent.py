"""The demo's agent: a terminal program that follows a script, with the same commands that a real agent has.

Its arguments are the seconds to linger over each step, and the first prompt. With none, it plays the critic.
"""

import json
import os
import re
import subprocess
import sys
import termios
import time
import tty
from collections.abc import Iterator
from pathlib import Path

from the_loop.demo import project

_ASSIGNMENT = re.compile(r"^## (local-\d+): ([a-z-]+)", re.MULTILINE)
_CHANGES = re.compile(r"^Changes requested: (.*)", re.MULTILINE)
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_FINDING = "This critic is a script too, and has read nothing"


class Agent:
    def __init__(self, ticket: project.Ticket, pace: float) -> None:
        self._ticket, self._pace = ticket, pace
        self._item = self._node = self._note = ""
        self._attempt, self._asked, self._waiting = 0, False, False

    def hear(self, message: str) -> None:
        """Work until a person is needed. A claim's answer is the next assignment."""
        print(f"\n> {message.strip().splitlines()[0]}")
        if changes := _CHANGES.search(message):
            self._note = changes[1]
        elif not (_ASSIGNMENT.search(message) or self._waiting):
            self._run("the-loop", "comment", "I heard you, but I am a script. `demo --agent claude` can answer.")
        resumed, self._waiting = self._waiting, False
        while self._take_up(message) or resumed:
            time.sleep(self._pace)
            message, resumed = self._work(), False

    def _take_up(self, message: str) -> bool:
        if found := _ASSIGNMENT.findall(message):
            self._item, self._node = found[-1]
            self._waiting = f"{self._node}-findings.md" in message and _FINDING not in message
        return bool(found) and not self._waiting and f"--node {self._node}" in message

    def _work(self) -> str:
        ticket, node = self._ticket, self._node
        if ticket.question and not self._asked:
            self._asked = self._waiting = True
            return self._run("the-loop", "ask", ticket.question).stdout
        if node in ("work", "implementation"):
            return self._implement()
        if node == "complete":
            self._run("the-loop", "comment", f"Shipped. {ticket.summary}")
        elif node == "reviewer-briefing":
            self._run("the-loop", "pr", "brief", f"{ticket.summary} Read `{ticket.file}`; the rest is its record.")
        elif node == "verification":
            output = self._run(*ticket.test_command.split()).stdout
            self._write("evidence/verification.md", f"```\n$ {ticket.test_command}\n{output}```")
            plan = Path("docs/specs", self._item, "testing-plan.md")
            if plan.exists() and "## Results" not in plan.read_text():
                plan.write_text(f"{plan.read_text()}\n## Results\n```\n{output}```\n")
        elif document := project.documents(ticket).get(node):
            note, self._note = self._note, ""
            self._write(document[0], document[1] + (f"\n\n## Asked for in review\n{note}" if note else ""))
        return self._claim().stdout

    def _implement(self) -> str:
        """It never runs the tests first, so that the daemon is seen to."""
        ticket, tasks = self._ticket, Path("docs/specs", self._item, "tasks.md")
        if tasks.exists():
            tasks.write_text(tasks.read_text().replace("- [ ]", "- [x]"))
        while True:
            first, last = self._attempt == 0, len(ticket.bodies) - 1
            self._attempt = min(self._attempt + 1, last)
            note, self._note = self._note, ""
            Path(ticket.file).write_text(ticket.source(self._attempt) + (f"\n\n# TODO: {note}\n" if note else ""))
            Path(f"test_{ticket.file}").write_text(ticket.tests(with_examples=True))
            message = ticket.title if first else "Try again"
            self._run("git", "commit", "--quiet", "--allow-empty", "-m", message, ticket.file, f"test_{ticket.file}")
            if first:
                self._run("the-loop", "pr", "create", "--title", ticket.title, "--body", ticket.summary)
            noted = " A script cannot act on your request, so it is noted as a TODO." if note else ""
            claim = self._claim("--summary", ticket.summary + noted)
            if claim.returncode == 0 or self._attempt == last:
                return claim.stdout
            time.sleep(self._pace)

    def _claim(self, *options: str) -> subprocess.CompletedProcess[str]:
        return self._run("the-loop", "graph", "complete", self._item, "--node", self._node, *options)

    def _write(self, name: str, text: str) -> None:
        path = Path("docs/specs", self._item, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {path.stem.replace('-', ' ').capitalize()}\n\n{text}\n")
        print(f"Wrote {path}")

    def _run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        print("$", *argv)
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        print(*done.stdout.splitlines()[:3], sep="\n")
        return done


def _submissions() -> Iterator[str]:
    """A paste and then Enter, or a typed line."""
    typed = b""
    while key := os.read(0, 1):
        typed += key
        if key in b"\r\n" and typed.count(_PASTE_START) == typed.count(_PASTE_END):
            text = typed.replace(_PASTE_START, b"").replace(_PASTE_END, b"").replace(b"\r", b"\n")
            typed = b""
            if text.strip():
                yield text.decode(errors="replace")


def main() -> None:
    if not sys.argv[1:]:
        sys.stdin.read()
        return print(json.dumps({"findings": [{"blocking": False, "title": _FINDING}]}))
    pace, prompt = sys.argv[1:]
    tty.setcbreak(0, termios.TCSANOW)
    print("\x1b[?2004hThe demo's scripted agent.", flush=True)
    agent = Agent(next(ticket for ticket in project.TICKETS if ticket.title in prompt), float(pace))
    agent.hear(prompt)
    for message in _submissions():
        agent.hear(message)


if __name__ == "__main__":
    main()
