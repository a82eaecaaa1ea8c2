"""The daemon, with a wall clock that SIGUSR1 moves on to the offset in the file named first. Timers do not follow."""

import signal
import sys
import time
from pathlib import Path

from the_loop.__main__ import main

if __name__ == "__main__":
    file, real, offset = Path(sys.argv.pop(1)), time.time, [0.0]

    def wake(*_):
        offset[0] = float(file.read_text())

    signal.signal(signal.SIGUSR1, wake)
    wake()
    time.time = lambda: real() + offset[0]
    main()
