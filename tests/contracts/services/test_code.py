"""What holds wherever code lives."""

from the_loop.core.model import effects
from the_loop.core.model.events import Closed, CommentReceived
from the_loop.core.model.values import Actor


async def test_a_branch_has_one_pull_request_however_often_it_is_opened(code):
    pull = await code.propose(code.ticket())
    (again,) = await code.perform(code.opening, repeated=True)
    assert (again.pull.ref, again.pull.head, again.pull.base, again.pull.state) == (pull.ref, pull.head, "main", "open")


async def test_a_merge_lands_the_commit_and_closes_the_ticket_and_may_be_repeated(code):
    issue = code.ticket()
    pull = await code.propose(issue)
    for repeated in (False, True):
        answer, *rest = await code.merge(issue, pull, repeated=repeated)
        assert answer.outcome == "merged" and code.people.file("greeting.txt") == "hello\n"
    assert [(type(event), event.ref) for event in rest] == [(Closed, issue.ref)]


async def test_a_pull_request_that_is_not_the_last_leaves_the_ticket_open(code):
    issue = code.ticket()
    (answer,) = await code.merge(issue, await code.propose(issue, closes=False), closes=False)
    assert answer.outcome == "merged" and not getattr(issue, "closed", False)


async def test_only_the_approved_commit_is_merged(code):
    issue = code.ticket()
    pull = await code.propose(issue)
    code.people.push(pull.branch, {"backdoor.txt": "open\n"})
    (answer,) = await code.merge(issue, pull)
    assert answer.outcome == "head-moved" and code.people.file("greeting.txt") is None


async def test_a_conflict_is_named_as_one(code, monkeypatch):
    monkeypatch.setattr("the_loop.integrations.gitea.pulls.CHECKING_SECONDS", 2)
    issue = code.ticket()
    pull = await code.propose(issue)
    code.people.push("main", {"greeting.txt": "goodbye\n"})
    (answer,) = await code.merge(issue, pull)
    assert answer.outcome == "conflicts" and code.people.file("greeting.txt") == "goodbye\n"


async def test_checks_are_read_and_the_gates_own_status_is_not_one(forge):
    pull = await forge.propose(forge.ticket())
    await forge.perform(effects.SetGateStatus(pull.ref, pull.head, False, "Waiting."))
    shown = None if forge.service == "gitlab" else "pending"  # There it would become a part of the pipeline.
    assert forge.people.result_of(pull.head, "the-loop/gates") == shown
    for state, checks in (("pending", "pending"), ("failure", "failed"), ("success", "green")):
        forge.people.set_status(pull.head, "ci", state)
        (seen,) = await forge.perform(effects.ReadPull(pull.ref))
        assert seen.pull.checks == checks


async def test_a_review_is_heard_with_its_commit_and_stands_until_its_author_approves(forge):
    pull = await forge.propose(forge.ticket())
    page = forge.people.pulls[-1]
    page.review("changes_requested", "Too loud.", by="hubot")
    if forge.service == "gitlab":  # A review's words are a comment of their own.
        words, said = sorted(await forge.poll(CommentReceived), key=lambda said: said.verdict)
    else:
        (words,) = (said,) = await forge.poll(CommentReceived)
    assert (said.verdict, said.commit, words.text, said.origin.place) == (
        "changes_requested",
        pull.head,
        "Too loud.",
        pull.ref,
    )
    (seen,) = await forge.perform(effects.ReadPull(pull.ref))
    assert [objection.actor for objection in seen.pull.objections] == [Actor(forge.service, "hubot")]
    page.review("approved", by="hubot")
    (seen,) = await forge.perform(effects.ReadPull(pull.ref))
    assert seen.pull.objections == ()


async def test_an_inline_comment_is_heard_and_answered_in_its_thread(forge):
    pull = await forge.propose(forge.ticket())
    page = forge.people.pulls[-1]
    page.comment_on_line("Why?", "greeting.txt")
    (said,) = await forge.poll(CommentReceived)
    assert (said.text, said.inline.path, said.inline.line) == ("Why?", "greeting.txt", 1)
    await forge.perform(effects.PostComment(pull.ref, "Because.", thread=said.origin.thread))
    assert [comment.text for comment in forge.people.inline_comments.values()] == ["Why?", "Because."]


async def test_the_status_keeps_one_comment_and_one_label(forge):
    issue = forge.ticket()
    for phase in ("work", "review"):
        await forge.perform(effects.ShowStatus(issue.ref, f"At {phase}.", f"loop:{phase}"))
    assert list(issue.labels) == ["loop:review"] and [comment.text for comment in issue.comments] == ["At review."]


async def test_git_gets_this_services_token_and_no_other(forge):
    assert [await forge.trackers.git_token(forge.project)] == list(forge.environ.values())
    assert await forge.trackers.git_token("/a/local/repository") == ""
