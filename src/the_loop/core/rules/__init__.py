"""One module for each part of an item's life."""
