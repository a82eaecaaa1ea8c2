"""What is said when a remote changes or keeps failing."""

RENAMED = "The base branch `{old}` is now named `{new}`. Use `origin/{new}` from here on."
STALLED = (
    "This has been held up for {minutes} minutes. I keep trying, and will go on by myself once it works.\n\n{reason}"
)
