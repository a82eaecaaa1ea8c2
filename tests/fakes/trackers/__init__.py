"""Jira Cloud and Linear on loopback. Each is both the server and the people who use it."""
