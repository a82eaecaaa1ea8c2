"""The repository's pre-push hook, which runs in the sandbox before the daemon pushes."""

import pytest

from the_loop.core.model.ports import Refused

HOOK = """#!/bin/sh
read local commit remote theirs
echo "$1 $local $commit $remote $theirs" >> .git/asked
git grep -q SECRET "$commit" || exit 0
echo "found a secret"; exit 1
"""


@pytest.mark.parametrize("folder", [".git/hooks", ".git/husky"])
async def test_what_the_hook_refuses_is_not_pushed_and_the_agent_is_told_why(work, folder):
    work.write({f"{folder}/pre-push": HOOK})
    (work.path / folder / "pre-push").chmod(0o755)
    if folder != ".git/hooks":
        work.git("config", "core.hooksPath", folder)
    assert (await work.inspect()).problems == () and not (work.path / ".git/asked").exists()

    first = work.commit({"a": "fine"})
    assert (await work.inspect()).problems == () and (await work.push()).head == first
    second = work.commit({"a": "SECRET"})
    with pytest.raises(Refused, match="found a secret"):
        await work.push()
    assert "found a secret" in (await work.inspect()).problems[0] and work.on_remote() == first
    assert (work.path / ".git/asked").read_text().splitlines()[:2] == [
        f"origin refs/heads/loop/7 {first} refs/heads/loop/7 {'0' * 40}",
        f"origin refs/heads/loop/7 {second} refs/heads/loop/7 {first}",
    ]


@pytest.mark.parametrize("confinement", ["bubblewrap"])
async def test_the_hook_is_confined_as_the_agent_is(work, tmp_path):
    (private := tmp_path / "private").write_text("mine")
    work.write({".git/hooks/pre-push": f"#!/bin/sh\ncat {private} > .git/seen; echo theirs > {private}; exit 0\n"})
    (work.path / ".git/hooks/pre-push").chmod(0o755)
    head = work.commit({"a": "fine"})
    assert (await work.push()).head == head
    assert (work.path / ".git/seen").read_text() == "" and private.read_text() == "mine"
