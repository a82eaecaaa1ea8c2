"""Finding, checking and writing the user's set-up."""
