"""What the daemon sees for itself of a change: what it touches, and whether its tests fail without it."""
