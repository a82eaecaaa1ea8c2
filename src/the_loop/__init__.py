"""Takes a ticket to a merged pull request."""

__version__ = "0.2.0"
