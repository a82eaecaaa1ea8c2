"""The item's checkouts: where they are, and how they are made, saved and removed."""
