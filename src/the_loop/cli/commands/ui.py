"""`the-loop ui`: the dashboard, signed in."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from the_loop.cli.context import Context, pass_context
from the_loop.cli.terminal.output import echo, warn

if TYPE_CHECKING:
    from the_loop.client import Client


@click.command()
@click.argument("ref", default="")
@click.option("--print", "only_print", is_flag=True, help="Print the link, and open no browser.")
@pass_context
def ui(context: Context, ref: str, only_print: bool) -> None:
    """Open the dashboard, or REF's page, with a link that signs one browser in."""
    url = sign_in_url(context.client, ref)
    if only_print:
        echo(url)
    else:
        show(url, context.environ)


def sign_in_url(client: "Client", ref: str = "") -> str:
    return client.request("POST", "/ui/links", {"ref": ref}, dict[str, str])["url"]


def show(url: str, environ: Mapping[str, str]) -> None:
    import webbrowser

    echo(url)
    warn("The link works once, within 5 minutes. `the-loop ui` gives another.")
    # With no display, Python would start a text browser in this terminal, and spend the link on it.
    if sys.platform == "darwin" or any(environ.get(name) for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")):
        webbrowser.open(url)
