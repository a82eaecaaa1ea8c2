import os
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.scratch import commit, git
from the_loop.core.model.effects import Export, Publish, ReadGraphs, UpdateBranch
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.values import Checkout, Repo, Site


async def test_the_agent_may_rewrite_what_it_pushed(work):
    first = work.commit({"a.txt": "a"})
    work.commit({"b.txt": "b"})
    await work.push()
    work.git("reset", "--hard", first)
    state = await work.state(catch_up=(work.branch(),))
    assert (state.head, state.diverged) == (first, ())
    work.git("commit", "--amend", "-m", "Better")
    assert (await work.push()).head == work.on_remote() == work.git("rev-parse", f"origin/{work.name}") != first


async def test_someone_elses_commit_is_never_pushed_over_even_once_it_was_merged_in(work):
    first = work.commit({"a.txt": "a"})
    await work.push()
    theirs = work.someone_commits(work.name, {"theirs.txt": "t"})
    work.commit({"b.txt": "b"})
    with pytest.raises(Refused, match=f"git merge origin/{work.name}"):
        await work.push()
    assert work.on_remote() == theirs
    assert (await work.state(catch_up=(work.branch(),))).diverged == (work.name,)
    work.git("merge", f"origin/{work.name}")
    merged = (await work.push()).head
    work.git("reset", "--hard", first)
    with pytest.raises(Refused, match="someone else"):
        await work.push()
    assert work.on_remote() == merged


async def test_a_checkout_catches_up_with_its_remote_branch(work):
    work.commit({"a.txt": "a"})
    await work.push()
    theirs = work.someone_commits(work.name, {"theirs.txt": "t"})
    state = await work.state(catch_up=(work.branch(),))
    assert (state.head, state.dirty, state.diverged) == (theirs, (), ())
    assert (work.path / "theirs.txt").exists()


async def test_a_push_that_landed_unnoticed_is_still_ours(work):
    landed = work.commit({"a.txt": "a"})
    hook = work.remote / ".git/hooks/post-receive"
    hook.write_text("#!/bin/sh\nrm hooks/post-receive; kill -9 $PPID\n")
    hook.chmod(0o755)
    with pytest.raises(Retry):
        await work.push()
    assert work.on_remote() == landed
    work.git("commit", "--amend", "-m", "Better")
    assert (await work.push()).head == work.on_remote() != landed


async def test_every_branch_is_pushed_under_the_items_name(work):
    base = work.on_remote("main")
    work.git("switch", "-c", "main")
    head = work.commit({"a.txt": "a"})
    assert (await work.push()).remote == "loop/7--main"
    assert (work.on_remote("loop/7--main"), work.on_remote("main")) == (head, base)


async def test_a_push_with_nothing_to_push_says_what_to_do(work):
    with pytest.raises(Refused, match="no commits beyond main"):
        await work.push()
    with pytest.raises(Refused, match="no branch named --all"):
        await work.push("--all")
    work.git("switch", "--detach")
    with pytest.raises(Refused, match="detached"):
        await work.push()


async def test_the_remotes_reason_for_a_rejection_is_passed_on(work):
    hook = work.remote / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho Commits must be signed; exit 1\n")
    hook.chmod(0o755)
    work.commit({"a.txt": "a"})
    with pytest.raises(Refused, match=r"rejected the push.*must be signed"):
        await work.push()


async def test_publishing_puts_the_daemons_exports_on_top_once(work):
    state = f"{work.spec}/work-item-state.json"
    work.write({state: "forged"})
    work.git("add", "-f", state)
    judged = work.commit({"a.txt": "a"})
    published = await work.do(Publish, 1, (work.branch(judged),), {state: "true é"})
    head = published.branches[0].head
    assert head == work.on_remote() == work.git("rev-parse", "HEAD") and work.on_remote(f"{head}^") == judged
    assert git(work.remote, "show", f"{head}:{state}") == "true é" and work.git("status", "--porcelain") == ""
    assert await work.do(Publish, 1, (work.branch(judged),), {state: "true é"}) == published
    assert await work.do(Publish, 1, (work.branch(head),), {state: "true é"}) == published
    await work.do(Export, {state: "later"})
    assert not (await work.retire()).saved[0].unpushed


async def test_nothing_is_published_once_the_branch_has_moved(work):
    judged = work.commit({"a.txt": "a"})
    later = work.commit({"b.txt": "b"})
    assert (await work.do(Publish, 1, (work.branch(judged),), {f"{work.spec}/execution-log.md": "log"})).moved
    assert git(work.remote, "branch", "--list", work.name) == "" and work.git("rev-parse", "HEAD") == later


async def test_the_base_is_merged_into_a_stale_branch_once(work):
    head = work.commit({"a.txt": "a"})
    await work.push()
    base = commit(work.remote, {"b.txt": "b"})
    updated = await work.do(UpdateBranch, "pull", work.branch(head))
    assert git(work.remote, "log", "-1", "--format=%H %P", work.name).split() == [updated.head, head, base]
    assert await work.do(UpdateBranch, "pull", work.branch(head)) == updated
    assert (await work.state(catch_up=(work.branch(),))).head == updated.head


async def test_a_conflict_with_the_base_is_left_to_the_agent(work):
    head = work.commit({"README.md": "ours"})
    await work.push()
    base = commit(work.remote, {"README.md": "theirs"})
    assert (await work.do(UpdateBranch, "pull", work.branch(head))).head == ""
    assert (work.on_remote(), work.git("rev-parse", "origin/main")) == (head, base)


async def test_the_base_is_not_merged_into_a_commit_that_nobody_judged(work):
    head = work.commit({"a.txt": "a"})
    await work.push()
    commit(work.remote, {"b.txt": "b"})
    theirs = work.someone_commits(work.name, {"theirs.txt": "t"})
    with pytest.raises(Refused, match="no longer at"):
        await work.do(UpdateBranch, "pull", work.branch(head))
    assert work.on_remote() == theirs


TOKEN = "made-up-git-token"
ENCODED = b64encode(f"x-access-token:{TOKEN}".encode()).decode()


@pytest.fixture
def server(unprepared):
    """The remote over smart HTTP. It demands the token, and echoes it in the error that `status` asks for."""

    class Remote(BaseHTTPRequestHandler):
        def do_GET(self):
            status = self.server.status if self.headers["Authorization"] == f"Basic {ENCODED}" else 401
            self.send_response(status)
            if status != 200:
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                self.wfile.write(f"No: {ENCODED} {TOKEN}".encode())
                return
            path, _, query = self.path.partition("?")
            env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(unprepared.remote), "GIT_HTTP_EXPORT_ALL": "1"}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "REMOTE_USER": "octocat"}
            env["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.flush_headers()
            self.wfile.write(subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Remote) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        server.status = 200
        repo = Repo("octo/hello", f"http://127.0.0.1:{server.server_port}/.git", "main")
        unprepared.site = Site(unprepared.site.item, (Checkout(repo, unprepared.name),))
        yield server
        server.shutdown()


async def test_the_token_opens_the_remote_and_is_written_nowhere(unprepared, server, host_root):
    await unprepared.prepare()
    head = unprepared.commit({"a.txt": "a"})
    await unprepared.push()
    assert unprepared.on_remote() == head
    written = b"".join(path.read_bytes() for path in host_root.rglob("*") if path.is_file())
    assert ENCODED.encode() not in written and TOKEN.encode() not in written


@pytest.mark.parametrize(("status", "error"), [(503, Retry), (429, Retry), (401, Refused), (404, Refused)])
async def test_an_outage_is_retried_a_denial_is_refused_and_neither_shows_the_token(unprepared, server, status, error):
    server.status = status
    with pytest.raises(error) as raised:
        await unprepared.do(ReadGraphs)
    assert ("token was not accepted" if status == 401 else "No: *** ***") in str(raised.value)
