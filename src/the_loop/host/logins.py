"""Lends the user's agent login to items.

A refresh token works once, so an item never gets one, and nothing comes back from an item. Only the user's own CLI
renews the login, in its own store and under its own lock. The keeper has it do so in time, and passes the result on.
"""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from the_loop.host import safe_fs
from the_loop.host.harnesses import HARNESSES
from the_loop.host.harnesses.base import Json, Login, record

_BYTES = 1 << 20
_RENEWAL_SECONDS = 120
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 15, 1800


class Loan(msgspec.Struct, frozen=True):
    """All that the keeper needs, since it runs on while the daemon is down."""

    harness: str
    login: Login
    program: list[str]
    env: dict[str, str]
    home: str
    holder: int = 0  # The loan lasts as long as this process.

    def stored(self) -> Json:
        """Empty if the user is logged out, or their CLI is in the middle of writing."""
        with suppress(OSError, subprocess.TimeoutExpired):
            if self.login.keychain:
                find = ["security", "find-generic-password", "-w", "-s", self.login.keychain]
                if found := record(subprocess.run(find, env=self.env, capture_output=True, timeout=10).stdout):
                    return found
            return record(Path(self.login.store).read_bytes())
        return {}

    def due(self, stored: Json) -> float | None:
        """When the login is to be renewed, if that time has come."""
        due = HARNESSES[self.harness].renewal_time(self.login, stored)
        return due if due is not None and due <= time.time() else None

    def lend(self, stored: Json) -> None:
        harness, home = HARNESSES[self.harness], Path(self.home)
        data = json.dumps(harness.lent(stored)).encode()
        if stored and safe_fs.read(home, harness.login_copy, _BYTES) != data:
            safe_fs.write(home, harness.login_copy, data)


class Loans:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, loan: Loan) -> None:
        """Put a login that works into the item's home. It blocks."""
        if loan.due(stored := loan.stored()):
            self.renew(loan)
            stored = loan.stored()
        loan.lend(stored)

    def keep(self, loan: Loan, holder: int) -> None:
        """Have the keeper keep it fresh for as long as `holder` runs."""
        self.folder.mkdir(exist_ok=True, mode=0o700)
        name = f"{_stem(Path(loan.home))}-{holder}.json"  # The keeper may be removing an earlier holder's.
        safe_fs.write(self.folder, name, msgspec.json.encode(msgspec.structs.replace(loan, holder=holder)))
        self.revive_keeper()

    def revive_keeper(self) -> None:
        if not any(self.folder.glob("*.json")):
            return
        with suppress(BlockingIOError), (self.folder / "keeper.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # The keeper inherits it.
            argv = [sys.executable, "-P", "-m", "the_loop.host.login_keeper", str(self.folder)]
            with (self.folder / "keeper.log").open("w") as log:
                subprocess.run(argv, stdin=lock, stdout=log, stderr=log, env={}, cwd="/", start_new_session=True)

    def end(self, home: Path) -> None:
        for path in self.folder.glob(f"{_stem(home)}-*.json"):
            path.unlink(missing_ok=True)
        for copy in (Path(harness.login_copy) for harness in HARNESSES.values() if harness.login_copy):
            with suppress(OSError), safe_fs.folder(home, copy.parent) as parent:
                os.unlink(copy.name, dir_fd=parent)

    def current(self) -> list[Loan]:
        """Forgets those whose holders have gone."""
        loans = []
        for path in self.folder.glob("*.json"):
            try:
                loan = msgspec.json.decode(path.read_bytes(), type=Loan)
                os.kill(loan.holder, 0)
                loans.append(loan)
            except (OSError, msgspec.MsgspecError):
                path.unlink(missing_ok=True)
        return loans

    def renew(self, loan: Loan) -> None:
        """Run the user's CLI, once however many ask. If that does not help, it is tried less and less often."""
        self.folder.mkdir(exist_ok=True, mode=0o700)
        with (self.folder / f"{loan.harness}.renewal").open("a+") as attempts:
            fcntl.flock(attempts, fcntl.LOCK_EX)
            if not (due := loan.due(loan.stored())):
                return
            attempts.seek(0)
            last = record(attempts.read())
            tries = last["tries"] if last.get("due") == due else 0
            if tries and 0 <= time.time() - last["at"] < min(_RETRY_SECONDS << tries - 1, _LONGEST_RETRY_SECONDS):
                return
            with suppress(OSError, subprocess.TimeoutExpired), (self.folder / f"{loan.harness}.log").open("w") as log:
                subprocess.run(
                    [*loan.program, *loan.login.renewal],
                    env=loan.env | loan.login.renewal_env,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    timeout=_RENEWAL_SECONDS,
                    start_new_session=True,  # Ended halfway, by a Ctrl-C for the daemon, it would lose the new token.
                )
            attempts.truncate(0)
            json.dump({"due": due, "tries": tries + 1, "at": time.time()}, attempts)


def _stem(home: Path) -> str:
    return hashlib.sha256(bytes(home)).hexdigest()[:16]
