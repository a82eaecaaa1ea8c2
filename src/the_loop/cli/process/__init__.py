"""The daemon as a process in the background."""
