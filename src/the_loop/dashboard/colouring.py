"""Syntax colour. Only common languages and short lines are lexed, since a slow pattern would hold up the daemon."""

from functools import cache
from pathlib import PurePosixPath
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Token

_LONGEST_LINE = 400
_ENDINGS = {
    "bash": "sh bash zsh",
    "c": "c h",
    "clojure": "clj cljs",
    "cpp": "cc cpp cxx hh hpp",
    "csharp": "cs",
    "css": "css",
    "dart": "dart",
    "docker": "dockerfile containerfile",
    "elixir": "ex exs",
    "go": "go",
    "graphql": "graphql",
    "groovy": "groovy gradle jenkinsfile",
    "haskell": "hs",
    "html": "html htm vue svelte",
    "ini": "ini cfg",
    "java": "java",
    "javascript": "js mjs cjs jsx",
    "json": "json jsonc",
    "kotlin": "kt kts",
    "lua": "lua",
    "make": "makefile mk",
    "markdown": "md",
    "nix": "nix",
    "objective-c": "m mm",
    "perl": "pl pm",
    "php": "php",
    "powershell": "ps1",
    "protobuf": "proto",
    "python": "py pyi bzl",
    "r": "r",
    "ruby": "rb rake gemfile rakefile",
    "rust": "rs",
    "scala": "scala",
    "scss": "scss",
    "sql": "sql",
    "swift": "swift",
    "terraform": "tf",
    "toml": "toml",
    "typescript": "ts mts cts tsx",
    "xml": "xml svg csproj",
    "yaml": "yaml yml",
    "zig": "zig",
}
_LANGUAGES = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}
_STYLES = {
    "comment": (Token.Comment,),
    "keyword": (Token.Keyword, Token.Operator.Word, Token.Generic.Heading, Token.Generic.Subheading),
    "string": (Token.String,),
    "constant": (Token.Number, Token.Name.Constant, Token.Name.Builtin, Token.Name.Attribute),
    "name": (Token.Name.Function, Token.Name.Class, Token.Name.Decorator, Token.Name.Tag),
}


def styles(path: str, lines: list[str]) -> list[list[str]]:
    """For each line, the style of each of its characters, or nothing."""
    language = _LANGUAGES.get(PurePosixPath(path).name.lower().rpartition(".")[2])
    if not language:
        return [[] for _ in lines]
    lexed = [line if len(line) <= _LONGEST_LINE else "" for line in lines]
    text = "\n".join([*lexed, ""])
    every = [_style(kind) for _, kind, token in _lexer(language).get_tokens_unprocessed(text) for _ in token]
    if len(every) != len(text):  # Some lexers drop or add characters.
        return [[] for _ in lines]
    start = 0
    return [every[start : (start := start + len(line) + 1) - 1] for line in lexed]


@cache
def _lexer(language: str) -> Any:
    return get_lexer_by_name(language, handlecodeblocks=False, startinline=True)


@cache
def _style(kind: Any) -> str:
    return next((style for style, kinds in _STYLES.items() if any(kind in one for one in kinds)), "")
