"""The HTTP API, the webhook route and the dashboard."""
