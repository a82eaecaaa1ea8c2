"""What is said when a remote changes or keeps failing."""

from collections.abc import Sequence

from the_loop.core.text.quoting import fenced, one_line

RENAMED = "The base branch `{old}` is now named `{new}`. Use `origin/{new}` from here on."
STALLED = (
    "This has been held up for {minutes} minutes. I keep trying, and will go on by myself once it works.\n\n{reason}"
)
TO_FETCH_AGAIN = "The work goes on without that. To fetch it, mend the cause, say `the-loop stop` and start again."
WORK_AROUND_IT = "You cannot fetch that. Leave those paths as they are, and ask if the work needs them."


def incomplete(missing: Sequence[str], advice: str) -> str:
    listed = fenced("\n".join(one_line(line, 500) for line in missing[:20]))
    return f"⚠️ **The checkout lacks part of the repository.**\n\n{listed}\n\n{advice}"
