"""The layout of the state directory."""

from pathlib import Path


class StateDir:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()
        self.database = self.root / "loop.db"
        self.lock = self.root / "daemon.lock"  # Locked by the running daemon, and holds its pid.
        self.address = self.root / "daemon.url"
        self.log = self.root / "daemon.log"
        self.operator_token = self.root / "operator.token"
        self.host = self.root / "host"

    def create(self) -> None:
        """Make the directory, private to its user."""
        self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.root.chmod(0o700)
