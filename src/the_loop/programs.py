"""Running other programs without blocking the event loop."""

import asyncio
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

OUTPUT_LIMIT = 64 * 1024 * 1024


class Finished(NamedTuple):
    code: int  # Negative if a signal ended it.
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False  # The start of `stdout` was dropped.

    @property
    def out(self) -> str:
        return self.stdout.decode(errors="replace").strip()

    @property
    def err(self) -> str:
        return self.stderr.decode(errors="replace").strip()


class _Tail:
    """Keeps the last bytes that come out of a pipe."""

    def __init__(self, pipe: IO[bytes], limit: int) -> None:
        self.data = bytearray()
        self.truncated = False
        self._fd, self._limit = pipe.fileno(), limit
        os.set_blocking(self._fd, False)
        asyncio.get_running_loop().add_reader(self._fd, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._fd, 1 << 20)  # As much as a pipe can hold.
            if not chunk:
                asyncio.get_running_loop().remove_reader(self._fd)
            self.data += chunk
            self.truncated |= len(self.data) > self._limit
            del self.data[: -self._limit]

    def close(self) -> None:
        """Take what is left, without waiting for a stray process that still holds the pipe."""
        self._read()
        asyncio.get_running_loop().remove_reader(self._fd)


async def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: bytes = b"",
    timeout: float = 60,
    limit: int = OUTPUT_LIMIT,
    merge_stderr: bool = False,
) -> Finished:
    """Run a program to its end, keeping the last `limit` bytes of each stream. Raises OSError if it cannot start.

    Its whole process group is killed when it exits, times out or is cancelled.
    """
    # Popen, because uvloop's own subprocesses fork the whole daemon and get sockets, on which /dev/stdout fails.
    with ExitStack() as stack:
        source: IO[bytes] | int = subprocess.DEVNULL
        if stdin:
            source = stack.enter_context(tempfile.TemporaryFile())
            os.pwrite(source.fileno(), stdin, 0)
        stderr = subprocess.STDOUT if merge_stderr else subprocess.PIPE
        process = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=source, stdout=subprocess.PIPE, stderr=stderr, start_new_session=True
        )
        stack.enter_context(process)
        tails = [_Tail(pipe, limit) for pipe in (process.stdout, process.stderr) if pipe]
        exit_code: Future[int] = Future()
        threading.Thread(target=lambda: exit_code.set_result(process.wait()), daemon=True).start()
        exited = asyncio.wrap_future(exit_code)
        try:
            in_time, _ = await asyncio.wait([exited], timeout=timeout)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            for tail in tails:
                tail.close()
    errors = b"" if merge_stderr else bytes(tails[1].data)
    return Finished(process.returncode, bytes(tails[0].data), errors, not in_time, tails[0].truncated)
