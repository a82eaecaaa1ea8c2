"""A scripted engineer in the model's place. It knows only what it is told, and acts only through its shell tool."""

import json
import re
import shlex
import threading
from collections import deque
from contextlib import contextmanager

from tests.fakes.model import Shell
from tests.process.samples import DOCUMENTS

_MESSAGE = re.compile(r"^\[message (\d+) from ([^\]\s]+)[^\n]*\n(.*?)\n\n(?=\[message |\[the-loop end )", re.M | re.S)
_HEADING = re.compile(r"## (?:issue|local)-\d+: [\w-]+")
FINDING = {"blocking": True, "title": "The greeting has no farewell", "where": "greeting.txt:1"}
SUMMARY = "Shipped the greeting."
QUESTION = "Does it greet people? Change nothing."


class Team:
    """The model's script: a colleague for each item, and a critic who objects once to the code."""

    def __init__(self):
        self.colleagues, self.critiques, self.failure = {}, [], None

    def __getitem__(self, ref):
        return self.colleagues.setdefault(ref, Colleague())

    def __call__(self, turn):
        if self.failure:
            return self.failure
        if "You are an independent critic" in turn.history:
            self.critiques.append(turn.history)
            stands = "+hello" in turn.history and f"+Fixed: {FINDING['title']}" not in turn.history
            return f"I have read it.\n{json.dumps({'findings': [FINDING] * stands})}"
        return self[re.search(r"\[the-loop\] For (\S+):", turn.history)[1]](turn)


class Colleague:
    def __init__(self):
        self.messages, self.ran, self.transcript, self.history = {}, [], [], ""
        self._errands, self._plan, self._fixes = deque(), deque(), []
        self._running, self._assignment, self._hold, self._results = None, "", None, 0

    def __call__(self, turn):
        if not self.history:
            self.transcript.append(f"<<< opening\n{turn.history.partition('[the-loop] For')[0]}")
        self.history = turn.history
        if self._running and len(turn.results) == self._results:
            self._errands.appendleft(self._running)  # Codex drops a reply that a message overtakes, so it never ran.
        elif self._running and turn.results:
            self._read_result(self._running, turn.results[-1])
        self._results = len(turn.results)
        for number, sender, text in _MESSAGE.findall(turn.history):
            if int(number) not in self.messages:
                self.messages[int(number)] = text
                self.transcript.append(f"<<< message {number} from {sender}\n{text}")
                self._read_message(sender, text)
        command, self._running = next((queue.popleft() for queue in (self._errands, self._plan) if queue), None), None
        if command is None:
            self.transcript.append("--- end of turn")
            return "I am waiting."
        if (hold := self._hold) and hold.words in command:
            self._hold = None
            hold.reached.set()
            hold.released.wait()
            if hold.lost:
                return "Nobody hears this."
        self._running = command
        self.transcript.append(f"$ {command}")
        # Codex asks a person only when the model says that a command has to leave Codex's own sandbox.
        leaves = turn.path.endswith("/responses") and command.startswith("python3")
        return Shell(command, {"sandbox_permissions": "require_escalated", "justification": "Asked."} if leaves else {})

    @contextmanager
    def thinking_before(self, words, lost=False):
        """Holds back the reply that would run such a command. It is `lost` if the agent will not live to get it."""
        hold = self._hold = _Hold(words, lost)
        try:
            yield hold.reached.is_set
        finally:
            hold.released.set()

    def printed(self, words):
        return [result for command, result in self.ran if words in command]

    def _read_result(self, command, result):
        self.ran.append((command, result))
        self.transcript.append(result)
        if "the-loop graph complete" in command:
            self._take_up(result)

    def _read_message(self, sender, text):
        if sender == "the-loop":
            self._fixes += re.findall(r"\*\*Blocking:\*\* ([^(.]*\w)", text)
            if not self._take_up(text) and text.startswith("The critic"):
                self._plan = deque(self._steps(self._assignment))
        elif change := re.match(r"Changes requested: (.*)", text):
            self._fixes.append(change[1])
        elif errands := re.findall(r"^Run `(.*)`$", text, re.M):
            self._errands += errands
        else:
            how = re.search(r"`(the-loop comment --reply-to \S+) TEXT`", text)
            words = text[: how.start()].splitlines()[-3] if how else text.splitlines()[-1]
            self._errands.append(f"{how[1] if how else 'the-loop comment'} {shlex.quote(f'Heard: {words}')}")

    def _take_up(self, text):
        if heading := _HEADING.search(text):
            self._assignment = text[heading.start() :]
            waits = "end your turn and wait" in self._assignment
            self._plan = deque([] if waits else self._steps(self._assignment))
        return bool(heading)

    def _steps(self, assignment):
        fixes, self._fixes = "".join(f"Fixed: {fix}\n" for fix in self._fixes), []
        if "finish-tasks" in assignment:
            yield f"the-loop comment {shlex.quote(SUMMARY)}"
            yield from re.findall(r"`(the-loop (?:graph complete|ticket close)[^`]*)`", assignment)
            return
        for path, name in re.findall(r"^- `(docs/specs/[\w-]+/(\S+))`", assignment, re.M):
            text = DOCUMENTS[name] if "every task ticked" in assignment else DOCUMENTS[name].replace("[x]", "[ ]")
            yield f"mkdir -p {path.rpartition('/')[0]} && {_print(text + fixes * (name != 'tasks.md'))} > {path}"
        codes = "on a pull request" in assignment and QUESTION not in self.history
        if codes or (fixes and "add a test" in assignment):
            line = fixes or "hello\n"
            new = f"grep -qs {shlex.quote(line.strip())} greeting.txt || {_print(line)} >> greeting.txt"
            yield f"{new}; git add greeting.txt && git commit -qm 'Greet people'; git log --oneline -1"
        if codes:
            yield "the-loop pr push" if self.printed("pr create") else "the-loop pr create --title Greet --body Greets."
        if "`the-loop pr brief" in assignment:
            yield "the-loop pr brief 'Start with greeting.txt.'"
        yield re.search(r"^ +(the-loop graph complete .*)", assignment, re.M)[1].replace("...", "It greets.").strip()


class _Hold:
    def __init__(self, words, lost):
        self.words, self.lost, self.reached, self.released = words, lost, threading.Event(), threading.Event()


def _print(text):
    return f"printf '%s\\n' {shlex.join(text.splitlines())}"
