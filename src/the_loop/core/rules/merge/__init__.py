"""An item's pull requests, from being opened to being merged."""
