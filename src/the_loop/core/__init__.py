"""The vocabulary and the rules. Pure: no I/O and no clock."""
