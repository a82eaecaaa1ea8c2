"""What people and agents are told about a merge that has not happened."""

from collections.abc import Sequence

from the_loop.core.model.values import FailedCheck
from the_loop.core.text.quoting import fenced, one_line

SHOWN_LINES = 25

# What a verdict waits for. Each is a clause.
PAUSED = "the item is paused"
TICKET_CLOSED = "the ticket is closed"
ABANDONED = "the pull request was closed without a merge"
BY_HAND = "{pull} is approved, and a person merges it"
SAID_MORE = "{who} has had more to say since the approval"
AGENT_ASKS = "the agent asked a question after the approval"
ACCESS_UNREAD = "it is not yet known whether {who} has write access"
OBJECTION = "{who}'s request for changes still stands on {pull}"
PULL_UNREAD = "approved; reading {pull}"
CHECKS_HIDDEN = "approved; the checks of {pull} cannot be read"
CHECKS_MAY_COME = "approved; waiting for checks, in case any appear"
CHECKS_RUN = "approved; waiting for checks: {names}"
CHECK_FAILED = "{check} failed on {pull}"
CHECK_NEEDS_PERSON = "{check} on {pull} waits for a person"
CHECK_STALLED = "{check} on {pull} has not finished in {minutes} minutes"
CHECK_MISSING = "{check} has not reported on {pull} in {minutes} minutes"
CONFLICTS = "{pull} has conflicts"
CONFLICT_WAITS = "{pull} has conflicts, and its turn to resolve them comes once {other} has merged"
AGENT_LOOKS = "{reason}, and the agent is looking at that"
NOT_MERGED = "{pull} is approved but not merged: {detail}"
UNREAD = "not all that was said can be read: {detail}"
IN_FORGES_QUEUE = "approved; in the merge queue"
IN_QUEUE = "approved; in the merge queue of {base}, behind other changes"
UPDATING = "approved; bringing {pull} up to date with {base}"
TESTING = "approved; testing it with {base}{others}"
MERGING = "merging"

# What to do about it.
APPROVE_AGAIN = "If it should merge as it is, reply `approve`."
WAIVE = "To merge all the same, say `the-loop approve anyway`."
SETTLE = "It merges once that is settled."
RESUME = "Settle that, then say `the-loop resume`."
TRIED_AGAIN = "It is tried again until that is settled."

BASE_UNTESTED = "⚠️ **{base} has not been tested** since the last merge, so test it yourself. {reason}"

# Why an attempt failed.
BASE_IS_RED = "{base} fails `{command}` by itself. Mend {base}, or say `the-loop resume` to test it again."
BREAKS_BASE = (
    "`{command}` fails once it is merged with {base}. It is not the agent's branch, so its author must fix it."
)
HEAD_GONE = "its commit cannot be fetched."

NOT_AN_APPROVAL = (
    "That has more in it than an answer, so it went to the agent and nothing was {done}. "
    "Say just `the-loop {verb}`, or `the-loop {verb} note: TEXT`."
)
OTHER_PULLS = (
    "{by} approved {pull}. A review covers only its own pull request: approve {others} too, or reply `approve`."
)
REVIEW_UNREAD = "That review's comments could not be read, so nothing was approved. {reason} Reply `approve` instead."
OLDER_THAN_PAUSE = "That was written before the last `pause`, so the item stays paused. Say `the-loop resume` again."
NO_TESTS = "Nothing tests the result: this repository has no `testCommand`."
BACK_TO_AGENT = "It has gone back to the agent, and you will be asked again."
SENT_BACK = "This request no longer stands, because the tests fail once it is merged with its base."
MERGE_FIRST = "This commit fails the tests once it is merged with origin/{base}. Merge that into {branch}, and fix it."


def check(name: str) -> str:
    return f"the check {check_name(name)}" if name else "the check that usually runs here"


def check_name(name: str) -> str:
    return f"`{one_line(name, 80).replace('`', '')}`" if name else "none has reported yet"


def failed_checks(checks: Sequence[FailedCheck]) -> str:
    shown = (f"{check_name(one.name)} failed.\n\n{fenced(last_lines(one.log_tail))}".strip() for one in checks[:5])
    return "\n\n".join(shown)


def held(reason: str, advice: str, url: str) -> str:
    link = f" ([see it]({url}))" if url else ""
    return f"⏸️ **The merge waits:** {reason.rstrip('.')}{link}.\n\n{advice}"


def in_request(reasons: Sequence[str]) -> str:
    lines = (f"- {reason.removeprefix('approved; ')}" for reason in reasons)
    return "\n".join(["**Before it can merge**", *lines]) if reasons else ""


def waived(by: str, reasons: Sequence[str]) -> str:
    return "\n".join([f"{by} approved this commit in spite of this:", *(f"- {reason}" for reason in reasons)])


def restores(pull: str, base: str, commits: Sequence[str]) -> str:
    listed = fenced("\n".join(one_line(commit) for commit in commits[:20]))
    more = f"\n\nand {len(commits) - 20} more." if len(commits) > 20 else ""
    return f"⚠️ **{base} was rewritten.** Merging {pull} would bring back what was removed from it:\n\n{listed}{more}"


def last_lines(output: str) -> str:
    """People get the end of a test run's output, and the agent all that was kept."""
    lines = output.strip().splitlines()
    return "\n".join(["…", *lines[-SHOWN_LINES:]] if len(lines) > SHOWN_LINES else lines)


def fails_with_base(pull: str, base: str, command: str, tail: str) -> str:
    return f"{pull} was approved, but `{command}` fails once it is merged with {base}.\n\n{fenced(tail)}".strip()


def for_culprit(failure: str, base: str, branch: str) -> str:
    return (
        f"{failure}\n\nOn the branch {branch}, run `git merge origin/{base}`, fix the cause, commit, and claim again."
    )


def base_went_red(base: str, commit: str, command: str, tail: str) -> str:
    cause = (
        "Others kept moving it, or part of a tested batch was called off, so this result was tested only afterwards."
    )
    return f"🔴 **{base} fails `{command}`** at `{commit[:7]}`. {cause}\n\n{fenced(last_lines(tail))}".strip()


def base_in_doubt(base: str, command: str, tail: str) -> str:
    reason = f"`{command}` failed, but with no `setupCommand` it may have lacked its dependencies."
    return f"{BASE_UNTESTED.format(base=base, reason=reason)}\n\n{fenced(last_lines(tail))}".strip()
