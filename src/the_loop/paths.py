"""The layout of the state directory."""

import fcntl
import os
from pathlib import Path


class StateDir:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()
        self.database = self.root / "loop.db"
        self.lock = self.root / "daemon.lock"  # Locked by the running daemon, and holds its pid.
        self.address = self.root / "daemon.url"
        self.config = self.root / "daemon.config"  # The path of the config that the daemon started with.
        self.log = self.root / "daemon.log"
        self.operator_token = self.root / "operator.token"
        self.host = self.root / "host"

    def create(self) -> None:
        """Make the directory, private to its user."""
        self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.root.chmod(0o700)

    def daemon_pid(self) -> int | None:
        """The lock is tried only for a live pid, so that asking cannot keep a starting daemon from taking it."""
        try:
            with self.lock.open() as lock:
                pid = int(lock.read())
                os.kill(pid, 0)
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return pid
        except (FileNotFoundError, ProcessLookupError, PermissionError, ValueError):
            pass
        return None
