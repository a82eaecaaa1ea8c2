"""The host interface over Temporal."""
