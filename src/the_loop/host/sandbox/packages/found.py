"""What is gathered from all the package managers' settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from the_loop.host.sandbox.proxy.upstream import basic

_URL = re.compile(r"(https?://)(?:([^\s/]*)@)?([^\s,|\"']+)")
_VARIABLE = re.compile(r"\$\{(?:env\.)?(\w+)(?::?-([^}]*))?\}")


@dataclass
class Found:
    environ: Mapping[str, str]
    home: Path
    urls: list[str] = field(default_factory=list)
    logins: dict[str, str] = field(default_factory=dict)  # An Authorization header, by the URL that it is good under.
    proxies: dict[str, str] = field(default_factory=dict)
    authorities: list[Path] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)  # Such as a folder of wheels.
    files: dict[str, str] = field(default_factory=dict)  # By their path in the home.
    variables: dict[str, str] = field(default_factory=dict)
    referred_to: set[str] = field(default_factory=set)  # The variables that the files name.

    def folder(self, variable: str, default: str) -> Path:
        return Path(self.environ.get(variable) or self.home / default)

    def texts(self, *paths: str | Path | None) -> list[str]:
        """Of the files that exist."""
        files = [Path(path) for path in paths if path]
        return [file.read_text("utf-8-sig", "replace") for file in files if file.is_file()]

    def expanded(self, text: str) -> str:
        self.referred_to.update(name for name, _ in _VARIABLE.findall(text))
        return _VARIABLE.sub(lambda found: self.environ.get(found[1]) or found[2] or "", text)

    def cleaned(self, value: Any) -> Any:
        """A setting without the logins in its URLs, which are noted with the URLs themselves."""
        if isinstance(value, dict):
            return {key: self.cleaned(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self.cleaned, value))
        return _URL.sub(self._note, value) if isinstance(value, str) else value

    def _note(self, found: re.Match[str]) -> str:
        self.urls.append(url := found[1] + found[3])
        if found[2]:
            user, _, password = map(unquote, found[2].partition(":"))
            self.log_in(url, basic(user, password))
        return url

    def log_in(self, url: str, header: str) -> None:
        """A Python index keeps its files beside `simple`, and cargo's crates lie beside `index`."""
        if header.isprintable() and (found := _URL.search(url)):
            self.logins[re.sub(r"/(?:\+?simple|index)/?$", "/", found[1] + found[3])] = header

    def local(self, written: str, *, authority: bool = False) -> str:
        """A setting that may name files, which the sandbox then shows."""
        written = re.sub(r"(?<!\S)~/", lambda _: f"{self.home}/", written)
        words = [written] if authority else re.split(r"[\s,]+", written)
        named = [Path(word) for word in (word.removeprefix("file://") for word in words) if word.startswith("/")]
        (self.authorities if authority else self.paths).extend(named)
        return written

    def proxy(self, url: object) -> None:
        if url and isinstance(url, str):
            self.proxies = {"http": url, "https": url} | self.proxies
