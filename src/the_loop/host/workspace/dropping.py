"""Deleting saved work, and the space that it takes.

A mirror holds commits that no ref names, so it is never pruned. Only objects that nothing but this work needs go.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from pathlib import Path

from the_loop.core.model.ports import Refused
from the_loop.gitcli import Git
from the_loop.host.layout import BORROWS_PUBLISHED, Layout
from the_loop.host.workspace import saved_work
from the_loop.host.workspace.notes import Notebook, Notes
from the_loop.host.workspace.saved_work import Found


async def drop(layout: Layout, work: Sequence[Found], kept: Set[str], environ: Mapping[str, str]) -> int:
    """The work is all one item's, whose checkpoint goes too unless it is `kept`. Returns the bytes that are freed."""
    mirrors = {one.mirror: [other for other in work if other.mirror == one.mirror] for one in work}
    return sum([await _drop(layout, mirror, own, kept, environ) for mirror, own in mirrors.items()])


async def _drop(layout: Layout, mirror: Path, work: Sequence[Found], kept: Set[str], environ: Mapping[str, str]) -> int:
    git, owner = saved_work.git_in(mirror, environ), work[0].owner
    commits, refs = {one.commit for one in work}, await git.refs()
    names = {one.git_ref for one in work}
    names |= {name for name in refs if name.endswith((f"/checkpoints/{owner}", f"/outgoing/{owner}"))}
    names -= {name for name in refs if refs[name] in kept}
    wanted = {*kept, *(commit for name, commit in refs.items() if name not in names)}
    unwanted = commits | {refs[name] for name in names & refs.keys()}
    idle = []
    for folder in layout.items.glob(f"*/ledgers/{mirror.stem[:-6]}"):  # A checkout's name has a shorter digest.
        has_checkout = (folder.parent.parent / "work" / folder.name).exists()
        if has_checkout and not (folder / BORROWS_PUBLISHED).exists():
            raise Refused(f"The checkout in {folder.parent.parent} may borrow from that work. Let its item end first.")
        notes = Notebook(folder).read()
        wanted |= _shared(notes)
        if has_checkout or folder.parent.parent.name != owner:
            wanted |= notes.collected
        else:
            idle.append(Notebook(folder))
            unwanted |= notes.collected
    doomed = await _reachable(git, unwanted, "--not", "--branches") - await _reachable(git, wanted)
    for notebook in idle:
        saved = notebook.read().saved
        notebook.update(collected=frozenset(), saved=None if saved and saved.commit in commits else saved)
    before = _size(mirror / "objects")
    await git("update-ref", "--stdin", stdin="".join(f"delete {name}\n" for name in names).encode())
    await _remove(git, mirror / "objects", doomed)
    return max(0, before - _size(mirror / "objects"))


def _shared(notes: Notes) -> set[str]:
    """Commits that a remote may have, and by which a later push is judged."""
    return {*notes.pushed, *notes.landed, *notes.base_merges, *notes.foreign.values(), *notes.signed.values()}


async def _reachable(git: Git, commits: Iterable[str], *options: str) -> set[str]:
    listing = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin")
    return set((await git(*listing, *options, stdin=_lines(commits))).split())


async def _remove(git: Git, objects: Path, doomed: Collection[str]) -> None:
    """Loose ones go first, since on a full disk that makes room to write a pack again."""
    (objects / "info/commit-graph").unlink(missing_ok=True)
    for name in doomed:
        (objects / name[:2] / name[2:]).unlink(missing_ok=True)
    for index in list(objects.glob("pack/pack-*.idx")):
        held = {line.split()[1] for line in (await git("show-index", stdin=index.read_bytes())).splitlines()}
        if held.isdisjoint(doomed):
            continue
        if rest := held.difference(doomed):
            durable = git.configured({"core.fsync": "all"})
            await durable("pack-objects", "-q", str(objects / "pack/pack"), stdin=_lines(rest))
        for file in (index, *index.parent.glob(f"{index.stem}.*")):  # git finds a pack by its index, so that is first.
            file.unlink(missing_ok=True)


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in (*folder.glob("??/*"), *folder.glob("pack/pack-*")))
