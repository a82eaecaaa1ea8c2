"""Measure the-loop, and the peer beside it. See docs/benchmarks.md."""

import argparse
import compileall
import gc
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import uvloop

import the_loop
from benchmarks import (
    actions,
    commands,
    gitlab,
    merging,
    messages,
    peer,
    ready,
    report,
    review,
    sandbox,
    scale,
    tickets,
    trackers,
    waits,
)
from benchmarks.figures import Bench
from benchmarks.orphans import reaper

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        waits.waits,
        commands.daemon,
        messages.acks,
        messages.latency,
        messages.burst,
        messages.slack,
        messages.polling,
        messages.quiet,
        trackers.trackers,
        gitlab.gitlab,
        commands.commands,
        commands.check_all,
        commands.events,
        commands.hook,
        tickets.tickets,
        ready.ready_npm,
        ready.ready_uv,
        sandbox.sandbox,
        merging.queue,
        merging.lone_merge,
        review.review,
        scale.scale,
        actions.actions,
    )
}
ONLINE = {"waits", "ready-npm", "ready-uv"}  # They need a network, which the peer is not given.


def executable(text):
    path = Path(text).absolute()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{path} is not an executable. Give a VENV/bin/the-loop.")
    return path


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--peer", type=executable, metavar="EXECUTABLE", help="the peer, in a venv of its own")
    parser.add_argument("--earlier", type=executable, metavar="EXECUTABLE", help="an earlier release, likewise")
    parser.add_argument("--only", nargs="+", choices=ROWS, metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--write", action="store_true", help="put these rows' figures into docs/")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmarks need Linux.")
    rows = options.only or [row for row in ROWS if not (options.peer and row in ONLINE)]
    if options.peer and ONLINE.intersection(rows):
        parser.error(f"{', '.join(sorted(ONLINE))} need a network, so run them without --peer.")
    if options.write and not options.peer and not ONLINE.issuperset(rows):
        parser.error("--write needs --peer, or the comparisons in docs/ would be lost.")
    if options.peer:
        peer.isolate()
    # asyncio turns SIGINT into a cancellation of the row, which then stops what it started.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    compileall.compile_dir(Path(the_loop.__file__).parent, quiet=1)
    gc.freeze()
    reaper.start()
    with tempfile.TemporaryDirectory() as cache:
        for name in rows:
            began, machine = time.monotonic(), report.Machine()
            figures = uvloop.run(ROWS[name](Bench(options.peer, Path(cache), options.earlier)))
            print(f"{name} ({time.monotonic() - began:.0f} s)\n\n{report.tables(figures)}\n", flush=True)
            if options.write:
                report.write(name, machine.outcome(figures, options.peer), order=ROWS)


if __name__ == "__main__":
    main()
