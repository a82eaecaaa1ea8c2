"""Which scenarios run again on the real Gitea, and on the fakes of GitLab, Jira and Linear."""

import pytest

from tests.fakes.gitlab.scenarios import ON_GITLAB
from tests.fakes.trackers.scenarios import ON_TRACKERS

# Modules, and single tests of the modules that are mostly about local tickets.
TAKEN = {
    "test_backlog",
    "test_closing_keywords",
    "test_command_line",
    "test_conversation",
    "test_endings",
    "test_merge_holds",
    "test_merging",
    "test_process",
    "test_promises",
    "test_pull_requests",
    "test_restarts",
    "test_second_thoughts",
    "test_what_is_seen",
    "test_a_ticket_is_merged_though_the_remote_has_a_branch_named_loop",
    "test_of_two_changes_that_break_together_one_goes_back_with_the_output",
    "test_where_branches_must_be_up_to_date_only_the_front_of_the_queue_is_updated",
}
# By why they cannot, each as a part of its name or of its parameters.
LEFT_OUT = {
    "the fake's faults": [
        "outruns_the_requests_reply",
        "however_the_race_falls",
        "a_refused_merge_is_explained",
        "a_lost_reply",
        "stops_at_the_first_failure",
        "github_cannot_take",
        "github_outage",
        "while_the_feed_fails",
        "close_that_names_no_object",
    ],
    "the fake's clock": ["a_slow_clock", "however_late_it_is_read", "label_from_before"],
    "a merge queue": ["enqueued", "out_of_the_queue", "without_merge_async"],
    "GitHub's bots, reasons for a close, transfers, check runs and settings": [
        "allowed_bot",
        "a_bot_that_answer",
        "not_planned",
        "duplicate",
        "transfer",
        "a_cancelled_blocker",
        "does_not_close_the_ticket",
        "checks_report_hides_nothing",
        "a_green_twin",
        "the_token_cannot_read",
        "webhooks_that_leave_out_issues",
        "a_config_edit_applies",
    ],
    "edits that polling must attribute": [
        "mending_a_typo_in_someones_review",
        "into_an_approval_and_back_approves_nothing[gitea-poll",
        "an_outsiders_edit_is_neither_a_command_nor_an_instruction[gitea-poll",
        "execute_freezes_what_authorised_people_ticked_and_typed[gitea-poll",
        "hidden_text_reaches_the_agent_by_no_route[gitea-poll",
        "a_title_is_plain_text_so_none_of_it_is_taken_for_markup[gitea-poll",
    ],
    "no forge": ["a_local_ticket", "with_the_output[gitea-False"],
    "their size": ["thirty_labelled"],
    "Slack's world": ["in_slack", "a_button_from", "gives_it_a_room"],
}


def pytest_generate_tests(metafunc):
    names = {metafunc.module.__name__.rpartition(".")[2], metafunc.function.__name__}
    if "forge" in metafunc.fixturenames and names & TAKEN:
        forges = [pytest.param("github", id=pytest.HIDDEN_PARAM), pytest.param("gitea", marks=pytest.mark.gitea)]
        forges += [pytest.param("gitlab", marks=pytest.mark.slow)] if names & ON_GITLAB else []
        forges += [pytest.param(name, marks=pytest.mark.slow) for name in ("jira", "linear") if names & ON_TRACKERS]
        metafunc.parametrize("forge", forges, indirect=True)


def pytest_collection_modifyitems(items):
    def is_left_out(item):
        on_gitea = hasattr(item, "callspec") and item.callspec.params.get("forge") == "gitea"
        return on_gitea and any(part in item.name for parts in LEFT_OUT.values() for part in parts)

    items[:] = [item for item in items if not is_left_out(item)]
