"""The agent's session, what it may ask for, and what it spends."""
