"""What an agent, and every command that runs in its checkout, can reach."""
