"""Gitea and Forgejo, for tickets and code."""
