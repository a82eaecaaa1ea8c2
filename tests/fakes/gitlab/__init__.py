"""A stateful GitLab on loopback. People act on it as on the fake GitHub, so the same scenarios run on both."""

from tests.fakes.gitlab.server import FakeGitLab

__all__ = ["FakeGitLab"]
