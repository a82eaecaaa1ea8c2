"""Slack as a place to talk to work items."""
