"""Runs the rules against the store and carries out their effects."""
