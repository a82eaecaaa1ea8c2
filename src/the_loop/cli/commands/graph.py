"""`the-loop graph`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from the_loop.cli.context import Context, format_option, formats, pass_context, text_of
from the_loop.cli.terminal.output import conclude, echo, emit

if TYPE_CHECKING:
    from the_loop.process.graph import Graph


@click.group()
def graph() -> None:
    """Show a graph or an item's place in it; claim or force a node."""


@graph.command()
@click.argument("item", default="", metavar="[ID|REF]")
@format_option
@pass_context
def status(context: Context, item: str, format: str) -> None:
    """Show where an item stands, node by node."""
    from the_loop.cli.terminal import reports

    report = reports.find(context, item, recompute=False)
    if format == "json":
        emit(report)
    else:
        echo(reports.in_full(report))


@graph.command()
@click.argument("name", default="", metavar="[NAME|FILE|REF]")
@click.option("--format", type=formats("mermaid", "json"), default="text", help="How to print it.")
@pass_context
def show(context: Context, name: str, format: str) -> None:
    """Print a graph: a named one, one in a YAML file, or an item's. A faulty one is refused with the place."""
    from the_loop.process import render

    shown, current = _graph(context, name.strip() or context.work_item)
    if format == "json":
        emit(shown)
    else:
        echo((render.mermaid if format == "mermaid" else render.text)(shown, current))


def _graph(context: Context, name: str) -> "tuple[Graph, str]":
    from the_loop import config
    from the_loop.cli.terminal.reports import repository_root
    from the_loop.core.model import refs
    from the_loop.process import catalog

    if context.qualified(name) or refs.bare_number(name):
        return context.source.graph(name), context.source.item(name).card.node
    if name.lower().endswith((".yaml", ".yml")):
        return catalog.read(config.read_text(Path(name)), name), ""
    here = {str(path): config.read_text(path) for path in sorted(repository_root().glob(".the-loop/graphs/*.y*ml"))}
    configured = {} if context.remote else config.custom_graphs(context.settings)
    return catalog.load(name or catalog.WORK_ITEM_LOOP, here | configured), ""


@graph.command()
@click.argument("ref")
@click.argument("node")
@click.option("--reason", required=True, help="Why. It goes on the record.")
@pass_context
def force(context: Context, ref: str, node: str, reason: str) -> None:
    """Move an item to NODE. Only an operator can."""
    conclude(context.client.force(ref, node or " ", reason or " "))


@graph.command()
@click.argument("item", default="", metavar="ID")
@click.option("--node", default="", help="The node that is claimed, which makes a repeated claim harmless.")
@click.option("--summary", default="", metavar="TEXT", help="What was done, or - for standard input.")
@pass_context
def complete(context: Context, item: str, node: str, summary: str) -> None:
    """Claim that the current node is done. The answer is the next assignment, or what is missing and exit 1."""
    from the_loop.cli.commands.agent import claim

    conclude(claim(context, item, node, text_of(summary)))
