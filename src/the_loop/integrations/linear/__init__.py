"""Linear: tickets only."""
