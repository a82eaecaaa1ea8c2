"""The SQLite database: the only authority on every item."""
