"""Submodules, which the daemon fetches, so that the checkout needs no credential for them.

A commit says only which commit each is at. Where it comes from is read from the base branch, so that neither an agent
nor a fork can have the daemon fetch some other repository for it.
"""

import hashlib
import os
import posixpath
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import urlsplit

from the_loop import config_names
from the_loop.core.model import refs
from the_loop.core.model.ports import Refused, Retry
from the_loop.core.model.settings import Settings
from the_loop.errors import UsageError
from the_loop.gitcli import Git, add_config, config_text, make_git_dir
from the_loop.gitconfig import address
from the_loop.host import safe_fs
from the_loop.host.workspace import lfs
from the_loop.host.workspace.bare import FETCH, Bare
from the_loop.host.workspace.mirror import Mirror
from the_loop.host.workspace.remote import Remote

_DEEPEST = 10


class Project(NamedTuple):
    """A repository at one commit, and the commit whose `.gitmodules` counts."""

    store: Bare
    remote: Remote
    commit: str
    trusted: str


class Submodule(NamedTuple):
    name: str
    path: str
    project: Project
    nearby: Remote | None  # The user's own copy, which may have commits that they have not pushed.


async def declared(mirror: Mirror, parent: Project) -> list[Submodule]:
    settings = await parent.store.git.settings("--blob", f"{parent.trusted}:.gitmodules")
    names = {path: key[10:-5] for key, path in settings.items() if re.fullmatch(r"submodule\..+\.path", key)}
    if not names:
        return []
    pinned, trusted = [await _pins(parent.store, commit, names) for commit in (parent.commit, parent.trusted)]
    found = []
    for path, name in names.items():
        plain = name.isprintable() and not {"", ".", ".."} & set(name.split("/"))
        wanted = plain and path in pinned and path in trusted and settings.get(f"submodule.{name}.update") != "none"
        if wanted and (
            remote := await _remote(mirror.settings(), parent.remote, settings.get(f"submodule.{name}.url", ""))
        ):
            store = mirror.submodule(f"{hashlib.sha256(os.fsencode(remote.url)).hexdigest()[:16]}.git")
            own = Path(parent.remote.url, path)
            nearby = replace(remote, url=str(own)) if parent.remote.local and (own / ".git").exists() else None
            found.append(Submodule(name, path, Project(store, remote, pinned[path], trusted[path]), nearby))
    return found


async def _pins(store: Bare, commit: str, paths: Iterable[str]) -> dict[str, str]:
    inside = [path for path in paths if not {"", ".."} & set(path.split("/"))]
    records = await store.git.using(GIT_LITERAL_PATHSPECS="1").records("ls-tree", "-z", commit, "--", *inside)
    return {record.partition("\t")[2]: record.split()[2] for record in records if record.startswith("160000")}


async def _remote(configured: Settings, parent: Remote, url: str) -> Remote | None:
    if url.startswith(("./", "../")):
        start = parent.url
        if parent.local:  # As git does, beside the repository's own remote if it has one.
            start = (await Git.at(Path("/"), parent.environ).attempt("-C", start, "config", "remote.origin.url")).out
        site, path = re.findall(r"(\w+://[^/]*|[^/]*:|)(.*)", start or parent.url)[0]
        url = site + posixpath.normpath(f"{path}/{url}")
    elif url.startswith(("/", "file://")) and not parent.local:
        return None
    ours, theirs = urlsplit(parent.url), re.fullmatch(r"(?:ssh://[^/]*/|[^/]*:(?!//))(.*)", url)
    if theirs and ours.scheme in ("http", "https") and address(url)[0] == ours.hostname:
        url = f"{ours.scheme}://{ours.netloc}/{theirs[1].lstrip('/')}"
    if not re.match(r"/|(file|https?|ssh|git)://|[^/:]+:(?!:|//)", url):
        return None
    same_site = bool(ours.netloc) and urlsplit(url)[:2] == ours[:2]
    name = re.sub(r"//[^/]*@", "//", url)
    if same_site and parent.credentials_of:
        return replace(parent, name=name, url=url)
    url, opener = _on_a_service(configured, url) or (url, "")
    return replace(parent, name=name, url=url, credentials_of=opener)


def _on_a_service(settings: Settings, url: str) -> tuple[str, str] | None:
    """Its URL as the service is configured, and a repository whose token may open it."""
    try:
        name = config_names.repository(url, settings) if not url.startswith("/") else ""
    except UsageError:
        return None
    service = refs.service_of(name)
    listed = [one for one in settings.hosted_repositories() if name and refs.service_of(one) == service]
    if not listed:
        return None
    site = [site for site, there in settings.sites().items() if there == service][-1]
    scheme = urlsplit(settings.url_of(service)).scheme
    return f"{scheme}://{site}/{name.rpartition(':')[2]}.git", name if name in listed else listed[0]


async def obtain(module: Submodule, commit: str) -> None:
    """Raises unless the submodule's own repository has the commit."""
    store, remote = module.project.store, module.project.remote
    async with store.lock:
        if await store.has(commit):
            return
        pin = f"{commit}:refs/the-loop/pinned/{commit}"
        if module.nearby and not (await store.talk(module.nearby, *FETCH, "--update-shallow", "origin", pin)).code:
            return
        if not remote.local:  # A local repository's branches are not published.
            await store.fetch_everything(remote)
        if not await store.has(commit):
            await store.fetch(remote, pin)


async def fetch(
    mirror: Mirror, parent: Project, missing: list[str], within: tuple[str, ...] = ()
) -> AsyncIterator[tuple[tuple[str, ...], Submodule]]:
    """Each submodule that can be had, parents first, with the paths that it lies in. `missing` gets others."""
    for module in await declared(mirror, parent) if len(within) < _DEEPEST else ():
        try:
            for commit in {module.project.commit, module.project.trusted}:
                await obtain(module, commit)
        except (Refused, Retry) as error:
            if isinstance(error, Retry) and module.project.remote.credentials_of and not parent.remote.local:
                raise
            missing.append(f"The submodule {'/'.join((*within, module.path))!r} is empty. {error}")
            continue
        yield within, module
        inner = module.project._replace(remote=module.nearby or module.project.remote)
        async for found in fetch(mirror, inner, missing, (*within, module.path)):
            yield found


async def check_out(
    mirror: Mirror, parent: Project, git: Git | None, settings: Mapping[str, str], missing: list[str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Fill the empty ones of a new working tree, if given one. Returns the first level's settings and paths."""
    registered, paths = dict[str, str](), list[str]()
    git_dirs: dict[tuple[str, ...], Path] = {(): git.folder / ".git"} if git else {}
    async for within, module in fetch(mirror, parent, missing):
        relative, store = PurePath(*within, module.path), module.project.store.path
        entry = {f"submodule.{module.name}.active": "true", f"submodule.{module.name}.url": str(store)}
        if not within:
            registered |= entry
            paths.append(module.path)
        if not git or within not in git_dirs or safe_fs.blocked(git.folder, relative):
            continue
        if (folder := git.folder / relative).is_dir() and not any(folder.iterdir()):
            if within:
                add_config(git_dirs[within], entry)
            git_dirs[*within, module.path] = git_dirs[within] / "modules" / module.name
            left = await _fill(module, replace(git, folder=folder), git_dirs[*within, module.path], settings)
            missing += lfs.still_pointers([f"{relative}/{path}" for path in left], git.env)
    return registered, tuple(paths)


async def _fill(module: Submodule, git: Git, git_dir: Path, settings: Mapping[str, str]) -> list[str]:
    """It borrows nothing, so that saved work in it is whole. Returns the large files that stay pointers."""
    store, remote, commit, trusted = module.project
    own = {"core.worktree": os.path.relpath(git.folder, git_dir), "protocol.file.allow": "always"}
    own |= {"remote.origin.url": str(store.path), "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*"}
    make_git_dir(git_dir, config_text({**settings, **own}))
    (git.folder / ".git").write_text(f"gitdir: {os.path.relpath(git_dir, git.folder)}\n")
    await git(*FETCH, "--update-shallow", "origin", own["remote.origin.fetch"], "+refs/tags/*:refs/tags/*", commit)
    (git_dir / "HEAD").write_text(f"{commit}\n")
    await git("read-tree", "--reset", "-u", commit)
    if not (entries := await lfs.tracked(git)):
        return []
    if has_lfs := lfs.installed(git.env):
        await lfs.download(store, module.nearby or remote, commit, trusted)
    left = await lfs.replace_pointers(git, entries, [store.large_files] * has_lfs)
    add_config(git_dir, lfs.filter_settings(store.path) if has_lfs else {})
    return left
