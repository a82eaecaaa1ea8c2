"""Changes that are hard to show, for the tests of the diff."""

import struct
import zlib
from contextlib import contextmanager

from tests.scratch import git, repository

LONG = " ".join(f"word{number}" for number in range(300))
SOME_COMMIT, ANOTHER_COMMIT = "1" * 40, "2" * 40


def png(width, colour):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    pixels = zlib.compress((b"\0" + bytes(colour) * width) * width)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, width, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def pointer(digit):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digit * 64}\nsize 9\n"


def lock_file(version):
    return "".join(f'"package-{number}": "{version}",\n' for number in range(21_000))


AWKWARD = {
    "docs/résumé.md": ("# Work\n", "# Travail\n"),
    "endings.txt": ("one\ntwo\n", "one\r\ntwo\r\n"),
    "latin.txt": (b"caf\xe9\n", b"caf\xe8\n"),
    "logo.png": (png(40, (200, 0, 0)), png(64, (0, 0, 200))),
    "long.txt": (f"{LONG}\n", f"{LONG.replace('word150', 'other')}\n"),
    "access.py": ("allowed = 'user'\npassword = 1\n", "allowed = 'user\u202e\u200b'\np\u0430ssword = 1\n"),
    "middle.txt": tuple("line\n" * 10 + f"{word}\n" + "line\n" * 10 for word in ("old", "new")),
    "hidden.js": ("safe();\n", "steal();\n"),
    "nul.js": ("// a\nsafe();\n", "// a\0\nsmuggle();\n"),
    "wide.ps1": ("Get-Item\n".encode("utf-16"), "Remove-Item\n".encode("utf-16")),
    "model.bin": (pointer("a"), pointer("b")),
    "data.bin": (b"\0\1\2\3", b"\0\1\2\4"),
    'a "b"\n.txt': ("old name\n", "diff --git a/a/1 b/b/1\n@@ -1 +1 @@\n"),
    ".gitattributes": ("*.txt -diff\n", "* -diff linguist-generated\n"),
    ".gitmodules": ('[submodule "vendor"]\npath = vendor\nignore = all\n',) * 2,
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def commit_all(folder, files, submodule=""):
    write(folder, files)
    git(folder, "add", "-A")
    if submodule:
        (folder / "vendor").mkdir(exist_ok=True)
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{submodule},vendor")
    git(folder, "commit", "-qm", "Change files")


async def local_work(world, before):
    """A local ticket whose agent is at work in a project with these files."""
    project = repository(world.root / "project")
    commit_all(project, before)
    return project, await begun(world, project)


async def begun(world, project):
    ticket = await world.local_ticket(project)
    await ticket.agent.hears("graph complete")
    return ticket


async def hand_in(ticket, files, submodule=""):
    commit_all(ticket.agent.checkout, files, submodule)
    answer = await ticket.agent.claim()
    assert answer.ok and ticket.item.gate, answer.text


async def awkward_review(world):
    project = repository(world.root / "project", {"run.sh": "true\n", "before.txt": f"{LONG} moved\n", "config": "a\n"})
    commit_all(project, {name: sides[0] for name, sides in AWKWARD.items()}, SOME_COMMIT)
    ticket = await begun(world, project)
    checkout = ticket.agent.checkout
    (checkout / "run.sh").chmod(0o755)
    (checkout / "before.txt").rename(checkout / "after.txt")
    (checkout / "config").unlink()
    (checkout / "config").symlink_to("../secrets")
    await hand_in(ticket, {name: sides[1] for name, sides in AWKWARD.items()}, ANOTHER_COMMIT)
    return ticket


async def large_review(world):
    _, ticket = await local_work(world, {"package-lock.json": lock_file(1), "src/auth.py": "allow = False\n"})
    await hand_in(ticket, {"package-lock.json": lock_file(2), "src/auth.py": "allow = True\n"})
    return ticket


async def several_pulls(world):
    """Two of the agent's, one on top of the other, and a person's, in a repository that has no checkout."""
    docs = world.github.create_repo("octo/docs")
    ticket = await world.ticket()
    agent = ticket.agent
    agent.commit({"parser.py": "first = 1\n"})
    await agent.open_pull("Parse")
    git(agent.checkout, "switch", "-qc", "second")
    agent.commit({"parser.py": "first = 1\nsecond = 2\n"})
    await agent.open_pull("Parse more")
    docs.push("manual", {"manual.md": "From a colleague.\n"})
    await ticket.comment(f"the-loop link-pr {docs.open_pull('manual', 'Write the manual').url}")
    assert (await agent.claim()).ok and len(ticket.item.gate.commits) == 3
    return ticket


@contextmanager
def unfetchable(world, name):
    """The service still answers for the repository, but git gets none of its refs."""
    path = world.github.find_repo(name).git.path
    git(path, "config", "uploadpack.hideRefs", "refs")
    yield
    git(path, "config", "--unset", "uploadpack.hideRefs")


def module(number, version):
    return "".join(
        f'def step_{line}(value):\n    return value * {version} + {number}  # "Scaled"\n\n' for line in range(5)
    )
