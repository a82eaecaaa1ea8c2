"""`the-loop check`."""

import re

import click

from the_loop.cli.context import Context, formats, pass_context
from the_loop.cli.terminal import reports
from the_loop.cli.terminal.output import echo, emit, safe, warn
from the_loop.errors import UsageError
from the_loop.process import report as judge
from the_loop.process.files import SPECS, item_ids


@click.command()
@click.argument("item", default="", metavar="[ID|REF]")
@click.option("--all", "every", is_flag=True, help="Check every item in docs/specs.")
@click.option("--format", type=formats("json", "github"), default="text", help="`github` adds Actions annotations.")
@click.option(
    "--fail-on",
    type=click.Choice(["unmet", "block"], case_sensitive=False),
    default="unmet",
    help="Exit 1 for anything that does not hold (unmet, the default), or only for what an agent could fix (block).",
)
@click.option("--recompute", is_flag=True, help="Derive the position from the files, not from the recorded state.")
@pass_context
def check(context: Context, item: str, every: bool, format: str, fail_on: str, recompute: bool) -> None:
    """Judge an item's documents and recorded approvals. It needs no network, daemon or config.

    A full ref, such as owner/repo#7, also finds an ended item in the archive, from any directory.
    """
    if every and item:
        raise UsageError("Give an item or --all, not both.")
    found, faults = _all(recompute) if every else ([reports.find(context, item, recompute)], [])
    if format == "json":
        emit(found if every else found[0])
    else:
        for report in found:
            text = reports.in_brief(report) if every else reports.in_full(report)
            echo("\n".join([*_annotations(report, fail_on), _inert(text)]) if format == "github" else text)
        if not found and not faults:
            echo(f"There are no work items in {SPECS}.")
    for fault in faults:
        if format == "github":
            echo(f"::error title=the-loop::{_escaped(fault)}")
        else:
            warn(f"the-loop: {fault}")
    raise click.exceptions.Exit(2 if faults else int(any(judge.fails(report, fail_on) for report in found)))


def _all(recompute: bool) -> tuple[list[judge.Report], list[str]]:
    """One corrupt state file does not hide the other items."""
    root, found, faults = reports.repository_root(), [], []
    for item_id in item_ids(root):
        try:
            found.append(judge.check(root, item_id, recompute))
        except UsageError as error:
            faults.append(str(error))
    return found, faults


def _annotations(report: judge.Report, fail_on: str) -> list[str]:
    lines = []
    for node in report.nodes:
        if node.status == "block" or fail_on == "unmet":
            for problem in node.problems:
                place = f"file={_property(problem.file)},line={problem.line}," if problem.file else ""
                title = _property(f"{report.work_item} {node.node}")
                lines.append(f"::error {place}title={title}::{_escaped(problem.message)}")
    return lines


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")


def _inert(text: str) -> str:
    """The runner obeys `::` at the start of a line and `##[` anywhere, and documents are quoted in problems."""
    return re.sub(":(?=:)", ": ", safe(text)).replace("##[", "## [")
