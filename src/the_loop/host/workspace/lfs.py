"""Git LFS. Outside the sandbox, git-lfs only transfers objects. The daemon itself puts them in place of pointers."""

import asyncio
import hashlib
import logging
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import IO

from the_loop.core.model.ports import Refused, Retry
from the_loop.gitcli import Git, complaint, nul_separated
from the_loop.host import safe_fs
from the_loop.host.workspace.bare import Bare
from the_loop.host.workspace.remote import Remote, is_outage
from the_loop.programs import Finished

log = logging.getLogger("the_loop")

IN_CHECKOUT = ".git/lfs"
POINTER_BYTES = 1024
_POINTER = re.compile(rb"version https://\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_IDS_AT_ONCE, _NAMED = 1000, 5


def installed(environ: Mapping[str, str]) -> bool:
    return bool(shutil.which("git-lfs", path=environ.get("PATH")))


def filter_settings(published: Path) -> dict[str, str]:
    """For git in a sandbox. A version that the daemon has not downloaded stays a pointer."""
    return {
        "filter.lfs.clean": "git-lfs clean -- %f",
        "filter.lfs.smudge": "git-lfs smudge -- %f",
        "filter.lfs.process": "git-lfs filter-process",
        "filter.lfs.required": "true",
        "lfs.url": f"file://{published}",
        "lfs.skipDownloadErrors": "true",
    }


def pointed_at(content: bytes | None) -> str | None:
    """The object's id, if this is a pointer."""
    found = _POINTER.fullmatch(content or b"")
    return found[1].decode() if found else None


def _place(oid: str) -> str:
    return f"objects/{oid[:2]}/{oid[2:4]}/{oid}"


def holder(oid: str, stores: Iterable[Path]) -> Path | None:
    """Saved work is a store too, and in that a link may lead anywhere."""
    found = (store for store in stores if safe_fs.read(store.parent.parent, _within(store, oid), 0) is not None)
    return next(found, None)


def stored(oid: str, stores: Iterable[Path], limit: int) -> bytes | None:
    """The object's first bytes, if a store has it."""
    return safe_fs.read(store.parent.parent, _within(store, oid), limit) if (store := holder(oid, stores)) else None


def _within(store: Path, oid: str) -> str:
    return f"{store.parent.name}/{store.name}/{_place(oid)}"


async def _transfer(repository: Bare, remote: Remote, trusted: str, store: Path, *arguments: str) -> Finished:
    """Only the `.lfsconfig` of the trusted commit may name another server."""
    own = await repository.git.settings("--blob", f"{trusted}:.lfsconfig")
    url = own.get("lfs.url", "")
    if not url.startswith(("http://", "https://")):
        url = f"{remote.url.rstrip('/').removesuffix('.git')}.git/info/lfs" if remote.url.startswith("http") else ""
    settings = {"lfs.storage": str(store), "lfs.locksVerify": "false", "lfs.transfer.maxRetries": "1"}
    settings |= {key: own[key] for key in ("lfs.fetchinclude", "lfs.fetchexclude") if key in own}
    if url:  # The longest `insteadOf` wins, so this one keeps the URL from being turned into SSH.
        settings |= {"lfs.url": url, "lfs.pushUrl": url, f"url.{url}.insteadOf": url, f"url.{url}.pushInsteadOf": url}
    return await repository.talk(remote, "lfs", *arguments, settings=settings)


async def download(repository: Bare, remote: Remote, commit: str, trusted: str, known: Sequence[Path] = ()) -> set[str]:
    """Returns the ids of the commit's objects. One that the server will not give is left out of the store."""
    listed = await repository.git.using(**repository.borrowing).read("lfs", "ls-files", "--long", commit)
    wanted = {oid.decode() for oid in re.findall(rb"(?m)^([0-9a-f]{64}) ", listed)}
    async with repository.lock:
        if any(not holder(oid, [*known, repository.large_files]) for oid in wanted):
            await asyncio.to_thread(_link, wanted, known, repository.large_files)
            if remote.local:
                await asyncio.to_thread(_copy, wanted, await _local_store(remote), repository.large_files)
                return wanted
            done = await _transfer(repository, remote, trusted, repository.large_files, "fetch", "origin", commit)
            if done.code and is_outage(done):
                raise Retry(f"The Git LFS files of {remote.name} cannot be fetched just now: {complaint(done)}")
            if done.code:
                log.warning("Some Git LFS files of %s stay pointers: %s", remote.name, complaint(done))
    return wanted


async def _local_store(remote: Remote) -> Path:
    git = Git.at(Path(remote.url.removeprefix("file://")), remote.environ)
    common = await git("rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(common, (await git.attempt("config", "lfs.storage")).out or "lfs").resolve()


def _copy(oids: Iterable[str], store: Path, target: Path) -> None:
    for oid in oids:
        if (store / _place(oid)).is_file() and not (copy := target / _place(oid)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            draft = copy.with_suffix(f".{os.urandom(4).hex()}")
            try:
                shutil.copyfile(store / _place(oid), draft).replace(copy)
            finally:
                draft.unlink(missing_ok=True)


def _link(oids: Iterable[str], stores: Sequence[Path], target: Path) -> None:
    """Only between stores that no agent can write."""
    for oid in oids:
        if (store := holder(oid, stores)) and not holder(oid, [target]):
            (target / _place(oid)).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.link(store / _place(oid), target / _place(oid))


async def upload(
    mirror: Bare, remote: Remote, trusted: str, files: Mapping[str, str], checkout: Path, published: Path
) -> None:
    """`files` gives a path for each id. The mirror keeps an object only once the remote has it."""
    with tempfile.TemporaryDirectory(prefix="tmp_lfs_", dir=mirror.path) as folder:
        outgoing = Path(folder)
        await asyncio.to_thread(_link, files, [mirror.large_files, published], outgoing)
        for oid, path in files.items():
            if not holder(oid, [outgoing]) and not await asyncio.to_thread(_take, checkout, oid, outgoing):
                raise Refused(f"{path} points to a Git LFS file that the checkout lacks. Add the file itself again.")
        if remote.local:
            await asyncio.to_thread(_copy, files, outgoing, await _local_store(remote))
        for start in range(0, 0 if remote.local else len(files), _IDS_AT_ONCE):
            oids = list(files)[start : start + _IDS_AT_ONCE]
            done = await _transfer(mirror, remote, trusted, outgoing, "push", "--object-id", "origin", *oids)
            if done.code:
                raise mirror.trouble(f"The Git LFS files cannot be sent to {remote.name}", remote, "lfs", done)
        await asyncio.to_thread(_link, files, [outgoing], mirror.large_files)


def _open(root: Path, relative: str) -> IO[bytes]:
    file = os.fdopen(safe_fs.open_for_reading(root, relative), "rb")
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise FileNotFoundError(relative)
    return file


def _take(checkout: Path, oid: str, store: Path) -> bool:
    """Copy an object out of the checkout, if it is there and is what its id says."""
    try:
        source = _open(checkout, f"{IN_CHECKOUT}/{_place(oid)}")
    except OSError:
        return False
    (store / _place(oid)).parent.mkdir(parents=True, exist_ok=True)
    with source, (store / _place(oid)).open("w+b") as copy:
        shutil.copyfileobj(source, copy)
        copy.seek(0)
        return hashlib.file_digest(copy, "sha256").hexdigest() == oid


def _put(store: Path, oid: str, root: Path, relative: str, mode: int = 0o666) -> None:
    path = PurePath(relative)
    with _open(store, _place(oid)) as source, safe_fs.folder(root, path.parent, make=True) as parent:
        with suppress(FileNotFoundError):
            os.unlink(path.name, dir_fd=parent)
        with os.fdopen(os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent), "wb") as file:
            shutil.copyfileobj(source, file)


def hand_over(oids: Collection[str], store: Path, checkout: Path) -> None:
    """Copy objects that the checkout cannot borrow into its own store."""
    for oid in oids:
        if holder(oid, [store]) and not safe_fs.read(checkout, f"{IN_CHECKOUT}/{_place(oid)}", 1):
            _put(store, oid, checkout, f"{IN_CHECKOUT}/{_place(oid)}")


async def tracked(git: Git) -> list[str]:
    """The index's entries for the files that LFS holds."""
    return await git.records("ls-files", "--stage", "-z", ":(attr:filter=lfs)")


async def replace_pointers(git: Git, entries: Sequence[str], stores: Sequence[Path]) -> list[str]:
    """In a new working tree. Returns the paths of those that no store has."""
    left = []

    def fill() -> None:
        for entry in entries:
            path = entry.partition("\t")[2]
            if (oid := pointed_at(safe_fs.read(git.folder, path, POINTER_BYTES))) and (store := holder(oid, stores)):
                _put(store, oid, git.folder, path, 0o777 if entry.startswith("100755") else 0o666)
            elif oid:
                left.append(path)

    await asyncio.to_thread(fill)
    # This forgets the pointers' sizes, by which git would take the files for edited.
    await git("update-index", "-z", "--index-info", stdin=nul_separated(entries))
    return left


def still_pointers(paths: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """A sentence for people and the agent, if there are any."""
    named = ", ".join(map(repr, paths[:_NAMED])) + f" and {len(paths) - _NAMED:,} more" * (len(paths) > _NAMED)
    cause = "Git LFS did not give their content" if installed(environ) else "git-lfs is not installed"
    return [f"These files are only pointers, since {cause}: {named}."] if paths else []
