"""The git side of a host: mirrors, checkouts, and saved work."""
