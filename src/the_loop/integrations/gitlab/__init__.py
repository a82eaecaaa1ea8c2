"""GitLab, for tickets and code."""
