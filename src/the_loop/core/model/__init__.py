"""The values that the rules read and write: items, events, effects and settings."""
