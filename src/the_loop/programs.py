"""Running other programs without blocking the event loop."""

import asyncio
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

OUTPUT_LIMIT = 64 * 1024 * 1024
# One thread waits for each running program. They are made on demand, and kept: a sandbox dies with its starter.
_THREADS = ThreadPoolExecutor(max_workers=4096, thread_name_prefix="program")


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
    started: Callable[[int], object] = lambda pid: None,
) -> Finished:
    """Run a program to its end, keeping the last `limit` bytes of each stream. Raises OSError if it cannot start.

    Its whole process group is killed when it exits, times out or is cancelled.
    """
    with ExitStack() as stack:
        source: IO[bytes] | int = subprocess.DEVNULL
        if stdin:
            source = stack.enter_context(tempfile.TemporaryFile())
            source.write(stdin)
            source.seek(0)
        stderr = subprocess.STDOUT if merge_stderr else subprocess.PIPE
        streams = {"stdin": source, "stdout": subprocess.PIPE, "stderr": stderr}
        starting = _THREADS.submit(_start, argv, env, cwd, streams)
        try:
            await asyncio.shield(asyncio.wrap_future(starting))
        finally:
            process = stack.enter_context(starting.result())
            stack.callback(_kill_group, process.pid)
        started(process.pid)
        tails = [stack.enter_context(closing(_Tail(pipe, limit))) for pipe in (process.stdout, process.stderr) if pipe]
        in_time, _ = await asyncio.wait([asyncio.wrap_future(_THREADS.submit(process.wait))], timeout=timeout)
    errors = b"" if merge_stderr else bytes(tails[1].data)
    return Finished(process.returncode, bytes(tails[0].data), errors, not in_time, tails[0].truncated)


def _start(
    argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path | None, streams: Mapping[str, Any]
) -> subprocess.Popen[bytes]:
    """Popen, because uvloop's own subprocesses fork the whole daemon and get sockets, on which /dev/stdout fails."""
    return subprocess.Popen(argv, env=env, cwd=cwd, start_new_session=True, **streams)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
