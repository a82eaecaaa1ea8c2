"""`the-loop slack`."""

import click

from the_loop.cli.terminal.output import echo
from the_loop.integrations.slack.manifest import manifest as app_manifest


@click.group()
def slack() -> None:
    """Set up Slack."""


@slack.command()
def manifest() -> None:
    """Print the app manifest, to paste at api.slack.com/apps under Create New App."""
    echo(app_manifest())
