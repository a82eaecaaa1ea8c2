"""Jira Cloud: tickets only."""
