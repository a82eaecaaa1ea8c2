"""The first program under srt: `srt_inside.py ORDERS`. It runs the command in its own folder and environment.

It stays as the command's parent, because srt reports a command that SIGTERM or SIGINT ended as a success.
"""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def main(path: Path) -> int:
    orders = json.loads(path.read_bytes())
    path.unlink()
    for link, target in orders["links"].items():  # On Linux, a hidden folder is an empty one.
        with suppress(OSError):
            Path(link).parent.mkdir(parents=True, exist_ok=True)
            Path(link).symlink_to(target)
    try:
        child = subprocess.Popen(orders["command"], env=orders["env"], cwd=orders["cwd"])
    except OSError as error:
        print(f"the-loop could not run {orders['command'][0]} in the sandbox: {error.strerror}", file=sys.stderr)
        return 127
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the command too.
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    code = child.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
