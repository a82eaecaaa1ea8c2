"""The rig adopts orphans, and each sandbox leaves one. Unreaped, they would slow all that lists the processes."""

import os
import threading
import time
from contextlib import suppress

import psutil


class Reaper(threading.Thread):
    cpu_seconds = 0  # Of those reaped, which the system then counts as the benchmark's.

    def run(self):
        dead = set()
        while True:
            time.sleep(1)
            earlier, dead = dead, set(filter(_is_zombie, psutil.Process().children()))
            for child in dead & earlier:  # One that has a waiter is gone long before the second look.
                with suppress(ChildProcessError):
                    usage = os.wait4(child.pid, os.WNOHANG)[2]
                    self.cpu_seconds += usage.ru_utime + usage.ru_stime


def _is_zombie(process):
    with suppress(psutil.Error):
        return process.status() == psutil.STATUS_ZOMBIE
    return False


reaper = Reaper(daemon=True)
