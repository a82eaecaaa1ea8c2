"""What every service's adapter needs, written once."""
