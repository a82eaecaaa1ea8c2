"""The benchmarks report what they find, and their rig still drives the product."""

import shutil
from xml.etree import ElementTree

import pytest

from benchmarks import report, stores
from benchmarks.figures import Sized, at_most, versus
from benchmarks.rig import Ours


@pytest.fixture
def write(tmp_path, monkeypatch):
    shutil.copy(report.PAGE, tmp_path)
    for name in ("PAGE", "CHART", "RESULTS"):
        monkeypatch.setattr(report, name, tmp_path / getattr(report, name).name)

    def write(row, *figures, others=0.0):
        report.write(row, report.Outcome("2026-10-02", "2 cores", "1.0", others, list(figures)), order=["one", "two"])
        return report.PAGE.read_text()

    return write


def test_a_missed_target_is_shown_as_missed_however_near(write):
    page = write("one", versus("Rate", "/s", 499.9, 100, times=5), versus("Wait", "ms", 10, 80, times=8))
    assert "| Rate | 500/s | 100/s | 4.9× | 5×: **missed** |" in page
    assert "| Wait | 10 ms | 80 ms | 8.0× | 8×: met |" in page
    assert "**1 of 2 targets are met.** Missed: Rate." in page
    assert "Not yet measured: `two`." in page
    assert [bar.get("class") for bar in ElementTree.parse(report.CHART).iter() if bar.get("rx")] == ["missed", "met"]


def test_a_row_replaces_only_its_own_figures_and_a_busy_machine_is_named(write):
    write("two", Sized("Page", [1, 2, 3]))
    write("one", at_most(70, "Memory", "MiB", 71))
    page = write("one", at_most(70, "Memory", "MiB", 50), others=0.5)
    assert "| Page | 1 | 2 | 3 |" in page and "50 MiB" in page and "71 MiB" not in page
    assert "share of it: `one` (50%)" in page


def test_only_a_quick_flat_time_without_a_target_is_left_off_the_page(write):
    page = write(
        "one",
        Sized("Flat", [None, 50, 60]),
        Sized("Grows", [None, 50, 80]),
        Sized("Slow", [300, 300, 300]),
        Sized("Judged", [60, 60, 60], "under 50 ms", False),
    )
    assert [name for name in ("Flat", "Grows", "Slow", "Judged") if f"| {name} |" not in page] == ["Flat"]
    assert "1 more commands" in page and "Flat" in report.RESULTS.read_text()


def test_without_the_peer_no_comparison_is_judged():
    figure = versus("Rate", "/s", 500, times=5)
    assert figure.lead is None and figure.met is None


@pytest.mark.slow
async def test_the_rig_merges_a_ticket_fills_a_store_reaches_a_pane_and_leaves_nothing_running():
    async with Ours() as side:
        await stores.fill(side, items=30, events=500)
        with side.reader() as reader:
            assert (reader.count_open(), reader.count_ended(), reader.last_event_id()) == (3, 27, 500)
        [issue] = await side.agents(1)
        note = side.note(issue)
        await side.send(note.request)
        await side.arrival(note.mark)
        assert [number for number, _ in side.heard()[note.mark]] == [issue.number]
    assert not side.processes()
