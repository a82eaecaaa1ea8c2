"""What is said when an agent resolves a thread, edits a description or has checks run again."""

from collections.abc import Iterable

from the_loop.core.text.quoting import as_code

NOT_OWN = "That is only for an open pull request whose branch you work on. Say what you want with `the-loop comment`."

RESOLVED = "Resolved."
RESOLVE_AFTER_APPROVAL = (
    "The work is approved, so only a person resolves its threads now. Nothing was posted: "
    "answer with `the-loop comment --reply-to {thread} TEXT`."
)
NOT_RESOLVED = "The thread stays open, with any answer of yours. {reason}"
NO_THREAD = "{service} no longer shows it."
UNANSWERED = "Answer it first: add what you did, as in `the-loop pr resolve THREAD TEXT`."
UNHEARD = "{who} wrote something there that you have not been given, so leave it to a person."
REOPENED = "A person reopened it, so it is theirs to resolve."
CANNOT_RESOLVE = "{service} does not let the-loop resolve it ({why}). Leave it to a person."

EDITED = "Edited {pull}."
UNCHANGED = "{pull} says that already."
TITLE_KEPT = "It keeps the title that a person gave it."
ASKED_AGAIN = "Its request for approval is being made again."
EDIT_LIMITS = "Give a `--title` of 1 to {title} characters, a `--body` under {body:,}, or both."
NOT_OPENED_HERE = "You did not open {pull}, so its title and description are not yours to change."
EDIT_AFTER_APPROVAL = (
    "{pull} was approved with the title and description that it has, so they stay. "
    "Add what you want to say with `the-loop comment --pr {pull} TEXT`."
)

RERUN_HINT = "If it looks flaky, `the-loop pr rerun` has it run once more."
FAILED_AGAIN = "A check that was run again failed again, and is not run a third time."
NOTHING_FAILED = "No check of {pull} is known to have failed at {commit}. You will hear if one does."
RERUN_SPENT = (
    "Each failed check has had its one rerun at {commit}. Fix the cause, or say with `the-loop ask` why it is not "
    "your change's."
)
RERUN_LATER = "They will be run again once the other checks have ended. Go on; you will hear if they fail."
RERUNNING = "Running again: {names}. Go on; you will hear if they fail."
NOT_RERUN = "Not run again: {reason} If it has nothing to do with your change, say so with `the-loop ask`."
NOT_ITS_CHECK = "{service} can rerun only the jobs of its own CI"
RERAN = "The agent had {names} run again, after a failure at {commit}."


def checks(names: Iterable[str]) -> str:
    return ", ".join(map(as_code, dict.fromkeys(names)))
