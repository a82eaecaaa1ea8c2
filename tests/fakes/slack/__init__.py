"""Slack on loopback: the Web API, a Socket Mode websocket, and people to act as."""

from tests.fakes.slack.server import FakeSlack
from tests.fakes.slack.workspace import BOT, Channel, Message

__all__ = ["BOT", "Channel", "FakeSlack", "Message"]
