"""What the agent knows beside its ticket and its messages."""
