"""What the daemon and a worker share as processes: a safe log, and the signals that stop them."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Iterator

from the_loop.core.text.visible import printable
from the_loop.engine.redaction import Redactor
from the_loop.errors import UsageError


def log_safely(redactor: Redactor) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter(redactor))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("the_loop").setLevel(logging.INFO)


def collect_garbage_promptly() -> None:
    """For a process that stays, and so cannot keep the lazy threshold that suits a short command."""
    gc.freeze()  # What start-up made lives for ever, so collections need not walk it.
    gc.set_threshold(700)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGTERM, signal.SIGINT, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@contextlib.contextmanager
def fleet_extra() -> Iterator[None]:
    """Around an import that needs Temporal's SDK."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != "temporalio":
            raise
        raise UsageError("A fleet needs Temporal's SDK. In the clone: `uv tool install '.[fleet]'`.") from None


class _SafeFormatter(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return printable(self._redactor.everything(super().format(record)))
