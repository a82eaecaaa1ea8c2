"""What an approval covers, as the API and the terminal show it."""

import base64
import re

import pytest

from tests.scratch import commit, git, repository, until
from tests.web import changes
from the_loop.errors import LoopError


@pytest.fixture
async def world(make_world):
    return await make_world({"repositories": ["octo/hello", "octo/docs"]})


async def printed(world, *arguments):
    done = await world.cli("diff", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def own(section):
    return {file.path: file for file in section.files if not file.generated}


async def test_each_pull_request_has_its_own_section_which_stays_after_the_merge(world):
    ticket = await changes.several_pulls(world)
    diff = await world.operator("diff", ticket.ref)
    assert {section.pull: section.new for section in diff.sections} == ticket.item.gate.commits
    first, second, _ = diff.sections
    assert "+first" in own(first)["parser.py"].patch and "on top of octo/hello#2" in second.caption
    assert own(second)["parser.py"].patch.endswith(" first = 1\n+second = 2\n")
    assert "# octo/docs#1: Write the manual" in diff.texts["octo/docs"] and "+From a" in diff.texts["octo/docs"]
    assert await world.operator("view", ticket.ref, "diff") == diff.texts
    text = await printed(world, ticket.ref)
    assert re.search(r"(?s)#2: Parse\n.*\+first.*#3: Parse more.*\+second.*docs#1.*\+From a colleague", text)

    await ticket.approve()
    await until(lambda: ticket.item.merged)
    after = (await world.operator("diff", ticket.ref)).sections
    assert [one.files for one in after] == [one.files for one in diff.sections] and after[0].state == "merged"


@pytest.mark.parametrize(
    "forge",
    ["github", pytest.param("gitlab", marks=pytest.mark.slow), pytest.param("gitea", marks=pytest.mark.gitea)],
    indirect=True,
)
async def test_a_pull_request_that_a_keyword_links_is_shown_beside_the_agents(make_world):
    world = await make_world()
    ticket = await world.ticket_at("review")
    world.repo.push("theirs", {"theirs.txt": "From a colleague.\n"})
    world.repo.open_pull("theirs", body="Closes #1")
    await until(lambda: (gate := ticket.item.gate) and len(gate.commits) == 2)
    sections = (await world.operator("diff", ticket.ref)).sections
    assert [list(own(section)) for section in sections] == [["greeting.txt"], ["theirs.txt"]]


async def test_the_exports_are_listed_and_the_text_is_a_patch_that_gives_the_approved_tree(world):
    ticket = await world.ticket_at("human-approval")
    diff, checkout = await world.operator("diff", ticket.ref), ticket.agent.checkout
    (section,) = diff.sections
    assert [file.path for file in section.files] == git(checkout, "diff", "--name-only", "origin/main").split()
    assert sum(file.generated for file in section.files) == 2 and "execution-log.md" in await printed(world, ticket.ref)
    (world.root / "patch").write_text(diff.texts["octo/hello"])
    git(world.root, "clone", "-q", checkout, "copy")
    git(world.root / "copy", "reset", "-q", "--hard", section.old)
    git(world.root / "copy", "apply", "--index", "../patch")
    assert git(world.root / "copy", "write-tree") == git(checkout, "rev-parse", f"{section.new}^{{tree}}")


async def test_a_large_file_is_named_hides_no_other_and_is_given_on_request(world):
    ticket = await changes.large_review(world)
    (text,) = (await world.operator("view", ticket.ref, "diff")).values()
    assert "b/package-lock.json" in text and "+allow = True" in text and len(text) < 2000
    text = await printed(world, ticket.ref)
    assert "package-lock.json  generated, large, +21,000 −21,000" in text and "+allow = True" in text
    (section,) = (await world.operator("diff", ticket.ref, "package-lock.json")).sections
    assert [file.patch.count('": "2",') for file in section.files] == [21_000]
    assert "+allow = True" in await printed(world, ticket.ref, "src/auth.py")
    with pytest.raises(LoopError, match="no file named nowhere"):
        await world.operator("diff", ticket.ref, "nowhere")


async def test_every_small_file_is_held_however_many_there_are(world):
    _, ticket = await changes.local_work(world, {"a.txt": "a\n"})
    await changes.hand_in(ticket, {f"{number}.txt": f"{number}\n" * 900 for number in range(60)})
    (section,) = (await world.operator("diff", ticket.ref)).sections
    assert [file.patch.count("\n+") for file in own(section).values()] == [900] * 60


async def test_bytes_that_swell_when_spelt_out_hide_no_other_file(world):
    _, ticket = await changes.local_work(world, {"a.txt": b"\xfe" * 4_000_000})
    await changes.hand_in(ticket, {"a.txt": b"\xff" * 4_000_000, "b.txt": "small\n"})
    (section,) = (await world.operator("diff", ticket.ref)).sections
    assert [(file.omitted, file.patch) for file in section.files] == [("large", ""), ("", "@@ -0,0 +1 @@\n+small\n")]


async def test_no_kind_of_change_is_hidden(world):
    ticket = await changes.awkward_review(world)
    (text,) = (await world.operator("view", ticket.ref, "diff")).values()
    terminal = await printed(world, ticket.ref)
    in_both = ["docs/résumé.md", "-caf‹0xE9›\n+caf‹0xE8›", "+steal();", "+smuggle();", "+Remove-Item", "+../secrets"]
    in_both += ["from LF to CRLF, and nothing else", "A picture: ", "Git LFS", "+00 01 02 04", "‹U+202E› ‹U+200B›"]
    for expected in (*in_both, f"+Subproject commit {changes.ANOTHER_COMMIT}", "+diff --git a/a/1 b/b/1\n+@@"):
        assert expected in text and expected in terminal, expected
    for expected in ("+one\r\n", "new mode 100755", "new mode 120000", "rename from before.txt", r'"b/a \"b\"\n.txt"'):
        assert expected in text, expected
    labels = ["run.sh  now executable", "config  file becomes symbolic link", "after.txt  renamed from before.txt"]
    for expected in (*labels, "+one‹CR›", '~ "word150" → "other"', "+p‹U+0430›ssword", 'a "b"‹U+000A›.txt'):
        assert expected in terminal, expected
    assert not re.search("[\r\0\u202e\u200b]", terminal)
    assert f"{text.count(chr(10) + 'diff --git') + 1} files changed" in ticket.item.gate.text
    as_json = (await world.cli("diff", ticket.ref, "logo.png", "--format", "json")).stdout
    assert base64.b64encode(changes.AWKWARD["logo.png"][1]).decode() in as_json


@pytest.mark.parametrize("base_moves", [False, True])
async def test_a_merged_local_items_diff_stays_after_gc(world, base_moves):
    project, ticket = await changes.local_work(world, {"a.txt": "old\n"})
    commit(project, {"earlier.txt": "theirs\n"})
    await changes.begun(world, project)  # The mirror catches up.
    git(ticket.agent.checkout, "pull", "-q", project, "main")
    await changes.hand_in(ticket, {"a.txt": "new\n"})
    shown = (await world.operator("diff", ticket.ref)).sections[0].files
    if base_moves:
        commit(project, {"meanwhile.txt": "theirs\n"})
    await ticket.approve()
    await ticket.agent.finish()
    await ticket.ends()
    commit(project, {"a.txt": "later\n"})
    await changes.begun(world, project)
    await world.advance(60)
    await world.operator("gc", 0)
    (section,) = (await world.operator("diff", ticket.ref)).sections
    assert section.files == shown and "a.txt" in own(section) and "merged into `main`" in section.caption


async def test_what_is_new_since_a_review_comes_first_unless_the_base_has_lost_commits(world):
    project, ticket = await changes.local_work(world, {"dropped.txt": "secret\n"})
    await changes.hand_in(ticket, {"a.txt": "one\n", "b.txt": "kept\n"})
    await ticket.comment("the-loop changes: count on")
    await changes.hand_in(ticket, {"a.txt": "two\n"})
    text = await printed(world, ticket.ref, "--since")
    assert re.search(r"(?s)Since your last review.*-one\n\+two.*b\.txt  new file", text) and "+kept" not in text
    assert "+kept" in await printed(world, ticket.ref)

    await ticket.comment("the-loop changes: and on")
    git(project, "reset", "-q", "--hard", "HEAD~")
    await changes.begun(world, project)
    await changes.hand_in(ticket, {"a.txt": "three\n"})
    text = await printed(world, ticket.ref, "--since")
    assert "Since your" not in text and "+secret" in text


async def test_a_change_with_two_merge_bases_shows_what_it_undoes_of_either(world):
    project = repository(world.root / "project")
    left = commit(project, {"left.txt": "left\n"})
    git(project, "switch", "-qc", "side", "HEAD~")
    right = commit(project, {"right.txt": "right\n"})
    git(project, "switch", "-q", "main")
    git(project, "merge", "-q", "--no-edit", "side")
    ticket = await changes.begun(world, project)
    checkout = ticket.agent.checkout
    git(checkout, "reset", "-q", "--hard", left)
    git(checkout, "merge", "-q", "--no-edit", right)
    git(checkout, "commit", "-q", "--amend", "-m", "The same parents as the base has")
    git(checkout, "rm", "-q", "left.txt", "right.txt")
    await changes.hand_in(ticket, {})
    (section,) = (await world.operator("diff", ticket.ref)).sections
    assert [(file.path, file.status) for file in section.files] == [("left.txt", "deleted"), ("right.txt", "deleted")]


async def test_a_pull_request_that_cannot_be_read_says_so_beside_the_others(world):
    ticket = await changes.several_pulls(world)
    with changes.unfetchable(world, "octo/docs"):
        diff = await world.operator("diff", ticket.ref)
    assert "cannot be shown" in diff.texts["octo/docs"] and "+second" in diff.texts["octo/hello"]
