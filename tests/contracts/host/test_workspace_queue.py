import asyncio

import pytest

from tests.scratch import commit, git, until
from the_loop.core.model import effects
from the_loop.core.model.ports import Refused
from the_loop.core.model.values import Change, Command


def change(work, number, files):
    git(work.remote, "switch", "-qc", f"loop/{number}", "main")
    head = commit(work.remote, files, f"Change {number}")
    git(work.remote, "switch", "-q", "main")
    return Change(f"github:octo/hello#{number}", head, f"refs/heads/loop/{number}")


async def combine(work, *changes, **fields):
    return await work.do(effects.CombineChanges, work.repo, changes, **fields)


async def run_tests(work, changes, line, base="", **fields):
    command = Command(work.repo.name, line, test=True, **fields)
    return (await work.do(effects.TestCombined, work.repo, tuple(changes), base, command)).run


async def test_changes_are_combined_in_order_and_those_that_conflict_or_are_gone_are_left_out(unprepared):
    work = unprepared
    first, clashing, last = change(work, 1, {"a": "1"}), change(work, 2, {"a": "2"}), change(work, 3, {"b": "3"})
    gone = Change("github:octo/hello#4", "4" * 40, "refs/heads/loop/4")
    seen = await combine(work, first, clashing, gone, last)
    git(work.remote, "merge", "-q", first.head)
    git(work.remote, "merge", "-q", "--no-edit", last.head)
    assert seen.trees == (work.on_remote("loop/1^{tree}"), "", "", work.on_remote("main^{tree}"))
    assert (seen.base, seen.base_tree) == (work.on_remote("loop/1^"), work.on_remote("loop/1^^{tree}"))
    assert (seen.conflicts, seen.restored) == ((), ())
    again = await combine(work, clashing, shown_base=seen.base)
    assert (again.trees, again.conflicts, again.restored) == (("",), ("a",), ())


async def test_a_change_that_no_branch_holds_is_fetched_and_the_agent_gets_the_base(work):
    forked = change(work, 1, {"a": "1"})
    git(work.remote, "update-ref", "refs/pull/1/head", forked.head)
    git(work.remote, "branch", "-D", "loop/1")
    base = work.someone_commits("main", {"b": "2"})
    assert (await combine(work, Change(forked.pull, forked.head, "refs/pull/1/head"))).trees[0]
    assert work.git("rev-parse", "origin/main") == base and work.git("show", "origin/main:b") == "2"


async def test_commits_that_a_rewritten_base_dropped_are_named(unprepared):
    work = unprepared
    shown = commit(work.remote, {"secret": "x"}, "Add a secret")
    approved = change(work, 1, {"a": "1"})
    git(work.remote, "reset", "-q", "--hard", "HEAD^")
    assert (await combine(work, approved, shown_base=shown)).restored == (f"{shown[:7]} Add a secret",)
    assert len((await combine(work, approved, shown_base="5" * 40)).restored) == 2
    git(work.remote, "commit", "-q", "--amend", "-m", "Begin again")
    seen = await combine(work, approved, shown_base=shown)
    assert (seen.trees, seen.conflicts, len(seen.restored)) == (("",), ("(no history in common)",), 2)


async def test_so_are_those_that_came_in_when_the_branch_was_brought_up_to_date(unprepared):
    work = unprepared
    shown, approved = work.on_remote("main"), change(work, 1, {"a": "1"})
    secret = commit(work.remote, {"secret": "x"}, "Add a secret")
    git(work.remote, "switch", "-q", "loop/1")
    git(work.remote, "merge", "-q", "--no-edit", "main")
    git(work.remote, "switch", "-q", "main")
    updated = Change(approved.pull, work.on_remote("loop/1"), approved.source)
    assert (await combine(work, updated, shown_base=shown, shown_head=approved.head)).restored == ()
    git(work.remote, "reset", "-q", "--hard", shown)
    seen = await combine(work, updated, shown_base=shown, shown_head=approved.head)
    assert seen.restored == (f"{secret[:7]} Add a secret",)


async def test_the_combination_is_tested_in_a_checkout_of_its_own(unprepared):
    work = unprepared
    changes = change(work, 1, {"a": "1"}), change(work, 2, {"b": "2"})
    seen = await combine(work, *changes)
    work.someone_commits("main", {"later": "x"})
    line = "cat a b made; test ! -e later && git diff --quiet HEAD && git rev-parse HEAD^{tree}"
    run = await run_tests(work, changes, line, seen.base, setup="printf 3 > made")
    assert (run.exit_code, run.commit, run.tree, run.tail) == (0, seen.base, seen.trees[1], f"123{seen.trees[1]}")
    assert (await run_tests(work, [], "test -e later")).exit_code == 0
    failed = await run_tests(work, changes, "true", setup="echo no registry; exit 3")
    assert failed.exit_code == 3 and "no registry" in failed.tail
    with pytest.raises(Refused, match="conflicts"):
        await run_tests(work, [changes[0], change(work, 3, {"a": "3"})], "true")


async def test_a_test_of_the_queue_holds_no_claim_up_and_leaves_nothing_when_it_is_called_off(work):
    running = asyncio.create_task(run_tests(work, [], "touch started; sleep 600"))
    (started,) = await until(lambda: list(work.layout.test_runs.glob("*/work/*/started")))
    assert (await work.inspect("true")).runs[0].exit_code == 0
    running.cancel()
    await asyncio.wait([running])
    await until(lambda: not started.exists() and not list(work.layout.trash.iterdir()))
    assert not list(work.layout.test_runs.iterdir())


async def test_a_tree_that_has_passed_is_not_tested_again(work):
    work.commit({"a": "1"})
    (run,) = (await work.inspect("echo $RANDOM$$; date +%N")).runs
    assert run.tree == work.git("rev-parse", "HEAD^{tree}")
    work.git("commit", "-q", "--amend", "-m", "Reworded")
    again, other = (await work.inspect(run.command.line, "echo other", passed=(run,))).runs
    assert (again.commit, again.tail, other.tail) == (work.git("rev-parse", "HEAD"), run.tail, "other")
    work.commit({"a": "2"})
    assert (await work.inspect(run.command.line, passed=(run,))).runs[0].tail != run.tail


async def test_a_command_is_stopped_at_its_time_limit_and_says_so(work):
    (run,) = (await work.do(effects.Inspect, 1, "", (Command(work.repo.name, "sleep 600", timeout=0.2),))).runs
    assert run.exit_code and "time limit of 0.2 seconds" in run.tail


async def test_a_commands_output_is_kept_without_its_colours(work):
    (run,) = (await work.inspect(r"printf '\033[1;31mFAIL\033[0m\033(B \033]8;;file:///a\007a[0]\033]8;;\007'")).runs
    assert run.tail == "FAIL a[0]"


async def test_a_checkout_says_whether_it_holds_the_base(work):
    state = await work.state()
    assert (state.base, state.up_to_date) == (work.on_remote("main"), True)
    base = work.someone_commits("main", {"b": "2"})
    await work.do(effects.FetchRemote)
    state = await work.state()
    assert (state.base, state.up_to_date) == (base, False)


async def test_a_base_that_fails_with_dependencies_installed_for_other_manifests_is_in_doubt(unprepared):
    async def base_alone():
        command = Command(work.repo.name, "cmp package.json node_modules/installed-for && test ! -e broken", test=True)
        tested = await work.do(effects.TestCombined, work.repo, (), "", command)
        return bool(tested.run.exit_code), tested.doubtful

    work = unprepared
    commit(work.remote, {"package.json": "{}", ".gitignore": "node_modules\n"})
    assert await base_alone() == (True, True)
    await work.prepare()
    work.write({"node_modules/installed-for": "{}"})
    assert await base_alone() == (False, False)
    work.someone_commits("main", {"broken": ""})
    assert await base_alone() == (True, False)
    work.commit({"package.json": '{"upgraded": true}'})
    assert await base_alone() == (True, True)
