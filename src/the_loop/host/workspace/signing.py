"""Signing an agent's commits, and signing them off, on their way out. No key enters the sandbox."""

from the_loop.host.workspace import records
from the_loop.host.workspace.clone import Clone

_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%aI", "%cI", "%B")


async def signed(clone: Clone, commit: str) -> str:
    """The commit, with all of the item's own before it signed. Each is signed once, so a repeat gives the same."""
    mirror, notes = clone.mirror, clone.notes.read()
    git = mirror.git.signing(mirror.user())
    if git.signs == "never" and not records.sign_off(clone):
        return commit
    ours = notes.pushed | notes.base_merges
    others = {sha for name, sha in (await mirror.branches()).items() if sha not in ours or name == clone.repo.base}
    revisions = "".join(f"^{sha}\n" for sha in others.union(notes.foreign.values()))
    options = ("-z", "--reverse", "--topo-order", "--encoding=UTF-8", f"--format={'%x00'.join(_FIELDS)}")
    sources = ("--not", "--tags", f"--glob=refs/the-loop/sources/{clone.owner}*")
    output = await git.read("log", *options, "--stdin", commit, *sources, "--", stdin=revisions.encode())
    fields = output.decode(errors="surrogateescape").split("\0")[:-1]
    copies, done = dict(notes.signed), {*notes.signed.values(), *notes.base_merges}
    for start in range(0, len(fields), len(_FIELDS)):
        sha, tree, listed, name, email, written, committed, message = fields[start : start + len(_FIELDS)]
        parents = [copies.get(parent, parent) for parent in listed.split()]
        if sha in copies or (sha in done and parents == listed.split()):
            continue
        author = git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=written)
        author, words = author.using(GIT_COMMITTER_DATE=committed), records.with_trailers(clone, message).rstrip("\n")
        if records.sign_off(clone):
            copy = await author.commit(tree, parents, words)
        elif not (copy := await author.signed_commit(tree, parents, words) or ""):
            return commit
        if copy != sha:
            copies[sha] = copy
    clone.notes.update(signed=copies, collected=notes.collected.union(copies.values()))
    return copies.get(commit, commit)
