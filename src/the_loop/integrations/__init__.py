"""Where tickets and pull requests live."""
