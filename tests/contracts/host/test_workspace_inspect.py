import asyncio
import os

import pytest

from tests.scratch import commit, git, repository, until
from the_loop.core.model.diff import DiffQuery
from the_loop.core.model.effects import Export, FetchRemote, Publish, View
from the_loop.core.model.ports import Refused, Retry
from the_loop.host.workspace.notes import Notebook


async def test_documents_are_committed_alone_and_other_edits_hold_the_commands_back(work):
    work.write({f"{work.spec}/design.md": "\ufeff# Design\r\n", f"{work.spec}/evidence/a.md": "", "code.py": "x"})
    work.git("add", "code.py")
    seen = await work.inspect("true")
    assert seen.files == {"design.md": "# Design\r\n", "evidence/a.md": ""}
    assert (seen.checkouts[0].dirty, seen.checkouts[0].changed, seen.runs) == (("code.py",), True, ())
    assert work.git("status", "--porcelain") == "A  code.py"
    assert (await work.state()).head == seen.checkouts[0].head == work.git("rev-parse", "HEAD")


async def test_documents_count_in_a_repository_that_ignores_their_folder(work):
    work.commit({".gitignore": "docs/\n"})
    work.write({f"{work.spec}/design.md": "text"})
    assert (await work.inspect()).files == {"design.md": "text"}


async def test_exports_are_never_the_agents_work(work):
    files = {f"{work.spec}/work-item-state.json": "{}", f"{work.spec}/execution-log.md": "log", "notes/x y.txt": "x"}
    await work.do(Export, files)
    assert (work.path / "notes/x y.txt").read_text() == "x" and work.git("status", "--porcelain") == ""
    assert not (await work.retire(remove=False)).saved[0].unpushed
    work.git("add", "-f", ".")
    work.git("commit", "-m", "The exports")
    seen = await work.inspect()
    assert (seen.checkouts[0].changed, seen.checkouts[0].dirty, seen.files) == (False, (), {})


async def test_commands_run_at_the_commit_and_what_they_leave_is_not_dirt(work):
    head = work.commit({"a.txt": "a\n"})
    seen = await work.inspect("mkdir out; echo 1 > out/report; echo fine", "seq 100000; exit 3")
    assert [(run.commit, run.exit_code) for run in seen.runs] == [(head, 0), (head, 3)]
    assert seen.runs[1].tail.endswith("100000") and len(seen.runs[1].tail) <= 8000
    assert (seen.problems, seen.checkouts[0].stat) == ((), "1 file changed, 1 insertion(+)")
    again = await work.inspect("false", settled=(head,))
    assert (again.checkouts[0].dirty, again.runs) == ((), ())


async def test_an_interrupted_test_run_is_repeated_and_leaves_no_dirt(work):
    line = "test -e started || { touch started; sleep 600; }"
    first = asyncio.create_task(work.inspect(line, key="one"))
    await until((work.path / "started").exists)
    assert (await work.do(View, "diff", query=DiffQuery(work.repo))).texts["diff"].count(
        work.git("rev-parse", "HEAD")
    ) == 2
    first.cancel()
    await asyncio.wait([first])
    seen = await work.inspect(line, key="one")
    assert (seen.checkouts[0].dirty, seen.runs[0].exit_code) == ((), 0)


@pytest.mark.parametrize(
    ("line", "problem"), [("git commit --allow-empty -m x", "HEAD moved"), ("echo x >> README.md", "README.md changed")]
)
async def test_a_result_does_not_count_if_the_code_changed_under_it(work, line, problem):
    assert problem in (await work.inspect(line)).problems[0]


async def test_an_edit_cannot_be_hidden_in_the_index(work):
    work.git("update-index", "--assume-unchanged", "README.md")
    work.write({"README.md": "makes the tests pass"})
    assert (await work.state()).dirty == ("README.md",)


async def test_documents_that_cannot_be_read_are_named(work, tmp_path):
    (tmp_path / "secret").write_text("secret")
    files = {"big.md": "x" * 300_000, "latin.md": b"caf\xe9", "ok.md": "ok", "\x1b[2J.md": "x"}
    work.write({f"{work.spec}/{name}": data for name, data in files.items()})
    (work.path / work.spec / "link.md").symlink_to(tmp_path / "secret")
    seen = await work.inspect()
    assert seen.files == {"ok.md": "ok"} and len(seen.problems) == 4
    for words in ("big.md is over", "latin.md is not UTF-8", "link.md is a link", r"\x1b[2J.md"):
        assert words in " ".join(seen.problems)
    assert "secret" not in (await work.do(View, "documents", work.spec)).texts.values()


async def test_too_many_documents_are_a_problem(work):
    work.write({f"{work.spec}/{number}.md": "x" for number in range(201)})
    seen = await work.inspect()
    assert len(seen.files) == 200 and "limit of 200 files" in seen.problems[0]


async def test_a_stale_lock_is_cleared_and_a_fresh_one_is_waited_for(work):
    work.write({f"{work.spec}/design.md": "text", ".git/index.lock": ""})
    with pytest.raises(Retry):
        await work.inspect()
    os.utime(work.path / ".git/index.lock", (0, 0))
    assert (await work.inspect()).files == {"design.md": "text"}


async def test_a_viewer_sees_the_diff_and_documents_even_after_the_checkout_is_gone(work):
    first = work.commit({"a.txt": "first\n"})
    await work.inspect()
    work.commit({"a.txt": "second\n"})
    work.write({f"{work.spec}/design.md": "draft"})
    assert "+first" in (await work.do(View, "diff", query=DiffQuery(work.repo, "commit", first))).texts["diff"]
    for _ in range(2):
        assert "+second" in (await work.do(View, "diff", query=DiffQuery(work.repo))).texts["diff"]
        assert (await work.do(View, "documents", work.spec)).texts == {"design.md": "draft"}
        await work.retire()


@pytest.mark.parametrize("released", [False, True])
async def test_a_change_that_was_fast_forwarded_keeps_its_diff_though_no_request_noted_its_base(work, released):
    work.commit({"a.txt": "mine\n"})
    await work.as_agent("GIT_COMMITTER_DATE='@4000000000 +0000' git commit -q --amend --no-edit")
    head = work.git("rev-parse", "HEAD")
    if released:  # That version noted only when the checkout was made.
        Notebook(work.layout.private_git_dir(work.site.item, work.repo.name)).update(base_at="")
    await work.push()
    git(work.remote, "update-ref", "refs/heads/main", head)
    await work.do(FetchRemote)
    assert "+mine" in (await work.do(View, "diff", query=DiffQuery(work.repo, "commit", head))).texts["diff"]


@pytest.mark.parametrize("confinement", ["bubblewrap", "none"])
class TestWhatTheAgentPlants:
    async def test_no_hook_filter_or_setting_runs(self, work, tmp_path):
        canary = work.path / ".git/canary"
        trap = work.path / ".git/trap"
        trap.write_text(f"#!/bin/sh\necho $0 >> {canary}\ncat\n")
        trap.chmod(0o755)
        nested = repository(work.path / "nested", {".gitattributes": "* filter=x\n", "file": "1"})
        work.git("add", "nested")
        head = work.commit({".gitattributes": "* filter=x diff=x merge=x\n"})
        settings = (
            f"[core]\nfsmonitor={trap}\nalternateRefsCommand={trap}\npager={trap}\n[diff]\nexternal={trap}\n"
            f'[filter "x"]\nclean={trap}\nsmudge={trap}\n[diff "x"]\ntextconv={trap}\n[merge "x"]\ndriver={trap}\n'
            f"[uploadpack]\npackObjectsHook={trap}\n[commit]\ngpgSign=true\n[gpg]\nprogram={trap}\n"
        )
        for dot_git in (work.path / ".git", nested / ".git"):
            (dot_git / "extra").write_text(settings)
            (dot_git / "config").write_text((dot_git / "config").read_text() + "[include]\npath=extra\n")
            (dot_git / "hooks").mkdir(exist_ok=True)
            for hook in ("reference-transaction", "post-index-change", "post-merge", "post-checkout"):
                (dot_git / "hooks" / hook).symlink_to(trap)
        (nested / ".git/hooks/pre-push").symlink_to(trap)  # The checkout's own is run on purpose, like its tests.
        (work.path / ".git/config").write_text(f"[core]\nworktree={tmp_path}\n[include]\npath=extra\n")
        (nested / "file").write_text("2")

        await work.do(Publish, 1, (work.branch(head),), {f"{work.spec}/execution-log.md": "log"})
        work.someone_commits(work.name, {"theirs.txt": "theirs"})
        work.write({f"{work.spec}/design.md": "text", "README.md": "edited"})
        await work.do(FetchRemote)
        assert (await work.state(catch_up=(work.branch(),))).dirty == ("README.md",)
        await work.push()
        await work.do(View, "diff", query=DiffQuery(work.repo))
        await work.retire(remove=False)
        assert not canary.exists()
        git(nested, "status")
        assert canary.exists(), "the trap works"

    @pytest.mark.parametrize("kind", ["link", "file"])
    async def test_a_git_folder_that_leads_elsewhere_is_refused_and_kept(self, work, tmp_path, kind):
        (work.path / ".git").rename(tmp_path / "moved")
        if kind == "link":
            (work.path / ".git").symlink_to(work.remote / ".git")
        else:
            work.write({".git": f"gitdir: {work.remote}/.git\n"})
        for step in (work.inspect, work.push, work.retire):
            with pytest.raises(Refused, match="leads elsewhere"):
                await step()
        assert (work.path / "README.md").exists()

    async def test_objects_are_not_borrowed_from_another_repository(self, work, tmp_path):
        private = commit(repository(tmp_path / "private"), {"secret": "secret"})
        alternates = f"{work.mirror}/objects\n{tmp_path}/private/.git/objects\n"
        work.write({".git/objects/info/alternates": alternates, f".git/refs/heads/{work.name}": f"{private}\n"})
        with pytest.raises(Refused):
            await work.push()
        assert git(work.remote, "branch", "--list", work.name) == ""

    async def test_nothing_is_read_or_written_through_a_linked_spec_folder(self, work, tmp_path):
        elsewhere = tmp_path / "elsewhere"
        (elsewhere / "evidence").mkdir(parents=True)
        (elsewhere / "evidence/secret.md").write_text("secret")
        (work.path / work.spec).parent.mkdir(parents=True)
        (work.path / work.spec).symlink_to(elsewhere)
        await work.do(Export, {f"{work.spec}/execution-log.md": "log"})
        seen = await work.inspect()
        assert seen.files == {} and "behind a link" in seen.problems[0]
        assert (await work.retire()).evidence == ()
        assert [path.name for path in elsewhere.rglob("*")] == ["evidence", "secret.md"]
