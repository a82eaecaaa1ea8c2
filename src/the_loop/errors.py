"""Errors that people read. Each message names the cause and the next step."""


class LoopError(Exception):
    """Something was refused or could not be done."""

    exit_code = 1


class UsageError(LoopError):
    """A bad command line, config, graph or reference."""

    exit_code = 2


class NotFound(UsageError):
    """A reference that is well formed, but that nothing answers to."""
