"""Tickets in a local git repository, whose pull requests are branches."""
