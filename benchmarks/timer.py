"""`timer.py RUNS STDIN COMMAND…` prints each run's seconds, peak MiB and exit code.

A child's peak memory starts at its parent's, so commands are started from this small process.
"""

import os
import sys
import time

runs, stdin, *command = sys.argv[1:]
files = [(os.POSIX_SPAWN_OPEN, fd, os.devnull if fd else stdin, os.O_RDWR, 0) for fd in range(3)]
for _ in range(int(runs)):
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=files), 0)
    print(time.perf_counter() - began, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
