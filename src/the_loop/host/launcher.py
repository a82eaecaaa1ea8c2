"""Becomes the agent. Its command line and environment come in a file: they are too long and too secret for tmux."""

import json
import os
import signal
import sys
from pathlib import Path


def main(path: Path) -> None:
    argv, env, cwd = json.loads(path.read_bytes())
    path.unlink()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the agent would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.chdir(cwd)
        os.execve(argv[0], argv, {**env, "TERM": os.environ["TERM"], "PWD": cwd})
    except OSError as error:
        sys.exit(f"the-loop could not start {argv[0]} in {cwd}: {error.strerror}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
