"""The tables in docs/benchmarks.md. They are drawn from results.json, which keeps each row's last run."""

import json
import os
import platform
import re
import subprocess
import time
from pathlib import Path

import msgspec
import psutil

from benchmarks import chart
from benchmarks.figures import Figure, Sized
from benchmarks.scale import SIZES
from tests.scratch import PROJECT

RESULTS = Path(__file__).with_name("results.json")
PAGE, CHART = PROJECT / "docs/benchmarks.md", PROJECT / "docs/benchmarks.svg"


class Outcome(msgspec.Struct):
    day: str
    machine: str
    peer: str
    others: float  # The share of the machine's processor time that went to other programs.
    figures: list[Figure | Sized]


class Machine:
    """Made as a row begins."""

    def __init__(self):
        self._began, self._others = time.monotonic(), _others_cpu()

    def outcome(self, figures, peer):
        share = (_others_cpu() - self._others) / (time.monotonic() - self._began) / os.cpu_count()
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor, memory = model[1] if model else platform.machine(), psutil.virtual_memory().total / 2**30
        machine = f"{os.cpu_count()} cores ({processor}), {memory:.0f} GiB, Linux, Python {platform.python_version()}"
        return Outcome(time.strftime("%Y-%m-%d"), machine, _version(peer) if peer else "", max(0, share), figures)


def _version(program):
    return subprocess.check_output([program, "--version"], env={"PYTHONDONTWRITEBYTECODE": "1"}, text=True).split()[-1]


def _others_cpu():
    """The processor time so far of every process that is not ours, with that of the children which each has reaped."""
    ours = {psutil.Process(), *psutil.Process().children(recursive=True)}
    seconds = (one.info["cpu_times"] for one in psutil.process_iter(["cpu_times"]) if one not in ours)
    return sum(sum(times[:4]) for times in seconds if times)


def write(name, outcome, order):
    kept = msgspec.json.decode(RESULTS.read_bytes(), type=dict[str, Outcome]) if RESULTS.exists() else {}
    kept[name] = outcome
    kept = {row: kept[row] for row in order if row in kept}
    RESULTS.write_text(json.dumps(_rounded(msgspec.to_builtins(kept)), indent=1, ensure_ascii=False) + "\n")
    figures = [figure for one in kept.values() for figure in one.figures]
    parts = {
        "conditions": _conditions(kept, [f"`{row}`" for row in order if row not in kept]),
        "figures": tables([figure for figure in figures if isinstance(figure, Figure)]),
        "sizes": _sizes([figure for figure in figures if isinstance(figure, Sized)]),
    }
    page = PAGE.read_text()
    for part, text in parts.items():
        before, opening, rest = page.partition(f"<!-- {part} -->\n")
        page = f"{before}{opening}{text}\n{rest[rest.index(f'<!-- /{part} -->') :]}"
    PAGE.write_text(page)
    CHART.write_text(chart.draw([figure for figure in figures if isinstance(figure, Figure) and figure.lead]))


def _rounded(value):
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value


def _conditions(kept, absent):
    def each(field):
        return " and ".join(dict.fromkeys(filter(None, (getattr(one, field) for one in kept.values()))))

    judged = [figure for one in kept.values() for figure in one.figures if figure.met is not None]
    missed = [figure.measure for figure in judged if not figure.met]
    busy = [f"`{name}` ({one.others:.0%})" for name, one in kept.items() if one.others > 0.1]
    return "\n\n".join(
        [
            f"Measured on {each('day')}, against the peer's version {each('peer')}, on {each('machine')}.",
            *[f"The machine was not quiet, so times are too long. Others' share of it: {', '.join(busy)}."]
            * bool(busy),
            *[f"Not yet measured: {', '.join(absent)}."] * bool(absent),
            f"**{len(judged) - len(missed)} of {len(judged)} targets are met.**"
            + f" Missed: {'; '.join(missed)}." * bool(missed),
        ]
    )


def _sizes(figures):
    def flat(figure):
        times = [ms for ms in figure.ms if ms is not None]
        return not figure.target and max(times) < min(200, 1.5 * times[0])

    shown = [figure for figure in figures if not flat(figure)]
    rest = (
        f"\n\n{len(figures) - len(shown)} more commands and calls take under 200 ms, and slow by less than half. "
        "`benchmarks/results.json` has each."
    )
    return tables(shown) + rest * (shown != figures)


def tables(figures):
    if figures and isinstance(figures[0], Sized):
        head = ["Milliseconds", "Empty", *(f"{items:,} items, {rows:,} events" for items, rows in SIZES), "Target"]
        rows = [[one.measure, *map(chart.amount, one.ms), _verdict(one)] for one in figures]
    else:
        head = ["Measure", "the-loop", "Peer", "Lead", "Target"]
        rows = [
            [one.measure, *(chart.amount(x, one.unit) for x in (one.ours, one.peer)), chart.lead(one), _verdict(one)]
            for one in figures
        ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---", "---:", "---:", "---:", "---"], *rows])


def _verdict(figure):
    return figure.target + {True: ": met", False: ": **missed**", None: ""}[figure.met]
