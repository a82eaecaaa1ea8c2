"""Copies the user's instructions, rules, skills and subagents into an item's home.

They are copied, not mounted: dotfiles are often links into folders that hold much else, and each file is judged by
where it really lies.
"""

import hashlib
import os
import re
import stat
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from the_loop.host import safe_fs, toml
from the_loop.host.sandbox.files import Secrets

MAX_FILES, MAX_FILE_MB, MAX_TOTAL_MB = 5000, 5, 50
_MAX_ENTRIES = 50_000  # A link may lead into a tree of any size.
_MAX_IMPORT_DEPTH = 5
_DOCUMENTS = (".md", ".markdown", ".mdc", ".mdx", ".txt", ".rst")
_STORES = (Path("/nix/store"), Path("/gnu/store"))  # Home managers link each file to a place of its own in these.
_LITTER = (".git", ".gitignore", ".gitkeep", ".github", ".DS_Store", "__pycache__", ".system")
_IMPORT = re.compile(
    r"^[ \t]*(?P<fence>```|~~~).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`|(?<!\S)@(?P<path>(?:\\ |[^\s#])+)",
    re.DOTALL | re.MULTILINE,
)
_FRONT_MATTER = re.compile(r"\A\ufeff?---.*?^---", re.DOTALL | re.MULTILINE)
_OWN_SERVERS = re.compile(r"""^["']?mcp_?servers["']?[ \t]*:.*\n(?:(?:[ \t#\]}].*|- .*|\r?)\n)*""", re.I | re.MULTILINE)

Kind = Literal["instructions", "rules", "skills", "subagents", "commands"]


class Part(NamedTuple):
    """Somewhere that a CLI looks."""

    kind: Kind
    source: Path
    target: str  # In the item's home.
    suffix: str = ".md"  # Of the files that count, in a folder of anything but skills.
    imports: str = ""  # If the CLI follows `@path` here: the folder in the item's home for what that names.


class _File(NamedTuple):
    data: bytes
    executable: bool = False


class UserSetup:
    def __init__(self, parts: Iterable[Part], secrets: Secrets) -> None:
        self.counts: Counter[str] = Counter()
        self.left: dict[Path, str] = {}  # With the reason.
        self._parts, self._secrets = list(parts), secrets
        self._files: dict[str, _File] = {}
        self._sources: dict[str, Path] = {}
        self._bytes = self._entries = 0
        for part in sorted(self._parts, key=lambda part: part.kind == "skills"):  # Those may use up the limits.
            if part.target.endswith(part.suffix) or part.kind == "instructions":
                self._bring(part, part.source, part.target)
            elif part.kind == "skills":
                self._bring_skills(part)
            else:
                self._bring_folder(part)
            for target in [name for name in self._files if part.imports and PurePath(name).is_relative_to(part.target)]:
                self._bring_imports(target, part.imports, _MAX_IMPORT_DEPTH)

    def install(self, home: Path) -> None:
        """What an earlier agent made of its copy is thrown away."""
        for name in {name for part in self._parts for name in (part.target, part.imports) if name}:
            safe_fs.remove(home, name)
        for name, file in self._files.items():
            safe_fs.write(home, name, file.data, 0o555 if file.executable else 0o444)

    def _bring(self, part: Part, path: Path, target: str) -> None:
        if not (file := self._read(path)):
            return
        try:
            self._add(path, target, _without_servers(file, path) if part.kind == "subagents" else file)
            self.counts[part.kind] += 1
        except ValueError as error:
            self.left[path] = str(error)

    def _bring_folder(self, part: Part) -> None:
        for path in self._walk(part.source):
            if path.suffix != part.suffix:
                continue
            if _real(path).suffix in (part.suffix, *_DOCUMENTS) or self._secrets.is_opened(path):
                self._bring(part, path, f"{part.target}/{path.relative_to(part.source)}")
            else:
                self.left[path] = "a link to another kind of file"

    def _bring_skills(self, part: Part) -> None:
        for skill in [path.parent for path in self._walk(part.source, stop_at="SKILL.md") if path.name == "SKILL.md"]:
            homes = {_real(part.source), _real(skill), _real(skill / "SKILL.md").parent}
            within = [*(folder for folder in homes if not self._secrets.is_broad(folder)), *_STORES]
            if _real(skill / "SKILL.md").suffix not in _DOCUMENTS:
                self.left[skill] = "its SKILL.md is a link to another kind of file"
                continue
            for path in sorted(self._walk(skill, within), key=lambda path: path != skill / "SKILL.md"):
                if file := self._read(path):
                    self._add(path, f"{part.target}/{path.relative_to(part.source)}", file)
            self.counts[part.kind] += f"{part.target}/{(skill / 'SKILL.md').relative_to(part.source)}" in self._files

    def _bring_imports(self, target: str, folder: str, depth: int) -> None:
        """Each `@path` is made to name the copy."""
        source, file = self._sources[target], self._files[target]

        def copied(found: re.Match[str]) -> str:
            written = (found["path"] or "").rstrip(".,;:!?)")
            if not written or not (path := self._imported(written.replace("\\ ", " "), source)):
                return found[0]
            if not (name := next((name for name, known in self._sources.items() if _same(known, path)), "")):
                if _real(path).suffix.lower() not in _DOCUMENTS and not self._secrets.is_opened(path):
                    self.left[path] = "imported, but not a document; `agent.readPaths` can open it"
                    return found[0]
                if not (imported := self._read(path)):
                    return found[0]
                digest = hashlib.sha256(bytes(_real(path))).hexdigest()[:8]
                self._add(path, name := f"{folder}/{digest}-{re.sub(r'[^A-Za-z0-9.]+', '-', path.name)}", imported)
                self.counts["imports"] += 1
                if depth > 1:
                    self._bring_imports(name, folder, depth - 1)
            relative = os.path.relpath(f"/{name}", f"/{PurePath(target).parent}").replace(" ", "\\ ")
            rest = found["path"][len(written) :]
            return f"@{'' if relative.startswith('../') else './'}{relative}{rest and ' '}{rest}"

        text = _IMPORT.sub(copied, file.data.decode("utf-8-sig", "replace"))
        self._files[target] = file._replace(data=text.encode())

    def _imported(self, written: str, source: Path) -> Path | None:
        """A linked file's neighbours may lie beside its target, or beside the link."""
        folders = [_real(source).parent, source.parent]
        paths = [self._secrets.home / written[2:]] if written.startswith("~/") else [one / written for one in folders]
        if found := next(filter(os.path.isfile, paths), None):
            return found
        if written.endswith(_DOCUMENTS):
            self.left[paths[-1]] = "imported, but not found"
        return None

    def _walk(
        self, folder: Path, within: list[Path] | None = None, stop_at: str = "", above: tuple[Path, ...] = ()
    ) -> Iterator[Path]:
        """The files under a folder, through links that stay `within`. Of a folder with `stop_at`, only that file."""
        if (real := _real(folder)) in above or not os.path.isdir(real):  # noqa: PTH112 - it never raises.
            return
        if self._secrets.is_broad(real) or self._secrets.holds(real):
            self.left[folder] = "a link to a private folder"
            return
        try:
            names = sorted(path.name for path in folder.iterdir())
        except OSError as error:
            self.left[folder] = error.strerror or "unreadable"
            return
        for name in [stop_at] if above and stop_at in names else names:
            path, self._entries = folder / name, self._entries + 1
            if self._entries > _MAX_ENTRIES:
                self.left[folder] = f"past {_MAX_ENTRIES:,} entries"
                return
            if name.startswith(".") or name in ("node_modules", *_LITTER):
                if within and name not in _LITTER:
                    self.left[path] = "hidden" if name.startswith(".") else "installed packages"
            elif path.is_symlink() and not os.path.exists(path):  # noqa: PTH110 - likewise.
                self.left[path] = "a broken link"
            elif within and not any(map(_real(path).is_relative_to, within)) and not self._secrets.is_opened(path):
                self.left[path] = "a link out of its skill; `agent.readPaths` can open it"
            elif os.path.isdir(path):  # noqa: PTH112
                yield from self._walk(path, within, stop_at, (*above, real))
            else:
                yield path

    def _read(self, path: Path) -> _File | None:
        try:
            details = path.stat()
            if not stat.S_ISREG(details.st_mode):
                return None
            if details.st_size > MAX_FILE_MB << 20:
                self.left[path] = f"over {MAX_FILE_MB} MB"
            elif len(self._files) >= MAX_FILES or self._bytes + details.st_size > MAX_TOTAL_MB << 20:
                self.left[path] = f"past {MAX_FILES:,} files or {MAX_TOTAL_MB} MB in all"
            elif self._secrets.holds(path) or self._secrets.appear_in(data := path.read_bytes()):
                self.left[path] = "it may hold a credential"
            else:
                return _File(data, bool(details.st_mode & stat.S_IXUSR))
        except OSError as error:
            if os.path.lexists(path):
                self.left[path] = "a broken link" if isinstance(error, FileNotFoundError) else error.strerror or ""
        return None

    def _add(self, source: Path, target: str, file: _File) -> None:
        self._files[target], self._sources[target] = file, source
        self._bytes += len(file.data)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False


def _without_servers(file: _File, path: Path) -> _File:
    """A subagent can define MCP servers of its own, with their keys."""
    text = file.data.decode("utf-8-sig", "replace")
    if path.suffix == ".toml":
        settings = tomllib.loads(text)
        return _File(toml.document(settings).encode()) if settings.pop("mcp_servers", None) else file
    front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    kept = _OWN_SERVERS.sub("", front)
    if re.search(r"""(?im)(?:^[ \t-]*|[{,]\s*)["']?(?:auth|mcp_?servers)["']?[ \t]*:""", kept):
        raise ValueError("it may hold a credential")
    return _File((kept + text[len(front) :]).encode())
