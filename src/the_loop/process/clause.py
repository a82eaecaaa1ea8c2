"""The words after `execute`, read as items. What they name is for `selection` to judge."""

import re
import unicodedata
from itertools import takewhile
from typing import Literal

from msgspec import Struct

MAX_ITEMS = 100

_MENTION = r"(?:<@[^<>\n]{1,80}>|<https?://[^<>\n]{1,300}>|@[\w.-]{1,80})"
_NAME = r"(?: [^\s,;:?]{1,60}){0,3}"
_SIGNATURE = re.compile(
    rf"(?:[-–—] ?)?[(\[]?(?:(?<![\w*~])[*_~]{{1,3}}(?i:sent (?:using|via))\b[*_~]{{0,3}}"
    r"|\bSent using|^Sent (?:via|from my))"
    rf"[*_~:]{{0,4}}(?: ?{_MENTION})?{_NAME}[*_~.)\] ]{{0,8}}$"
    rf"|[*_~]{{0,3}}\b(?i:sent using)[*_~]{{0,3}} ?{_MENTION}{_NAME}[*_~. ]{{0,8}}$"
)
_ANY_SIGNATURE = re.compile(r"[*_~(\[]{0,4}(?<![^\W_])sent[*_~]{0,3}\s{1,9}[*_~]{0,3}using(?![^\W_]).*", re.IGNORECASE)
_SIGNATURE_REACH = 500
_WRAPPING = "*_~`\"'“”‘’«»()[]{}<>"
_TRAILING = _WRAPPING + ".,;:!?…"
_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}")
_CHOICE = re.compile(r"([A-Za-z][A-Za-z_-]{0,19})=([\w./:@\[\]-]{1,140})", re.ASCII)
_FILLER = ("", "and", "&", "+", "-", "–", "—", "•", ".", "!", ":", "phase", "phases", "please", "pls", "thanks")
_PLEASANTRY = re.compile(r"now|it|thanks?|you|thx|ty|go|ahead|as|is|cheers|👍|🚀|🙏|:\+1:")
_RANGE = re.compile(r"(?<=\d) ?[-–—] ?(?=\d)")
_LIST_ITEM = re.compile(r"(?:[-*+•–]|\d{1,2}[.)]) (\S+)")
_GOES_ON = re.compile(
    r"[\W_]*(?:without\b|with\s+\S+$|(?:with|and)\W+(?:\d|\w+[-,])|\w+=)|(?!#)[\W\d]*\d[\W\d]*$|\W*\w+(?:-\w+)+\W*$",
    re.IGNORECASE,
)
_NAMES = re.compile(r"(?:and |with )?`?[\w-]+`?(?:(?:,? and |, ?)`?[\w-]+`?)*[,.]?", re.IGNORECASE)
_LEAD = re.compile(r"\bwith(?:out)?\b", re.IGNORECASE)
_DANGLES = re.compile(r"(?:,|\b(?:with|without|and)\W*)$", re.IGNORECASE)

Lead = Literal["", "with", "without"]


class Item(Struct, frozen=True):
    lead: Lead  # The word that it follows.
    position: int  # After that word, from 1.
    text: str
    shape: Literal["token", "choice", "markup", "a mention", "prose"]


class Clause(Struct, frozen=True):
    items: tuple[Item, ...]
    empty: Lead  # A word that nothing follows.


def unsigned(text: str) -> str:
    """The text without the signature that a connector or a mail client ends a line with."""
    if "sent" not in text.lower():
        return text
    lines = []
    for line in text.split("\n"):
        tail = line.rstrip().replace("\u00a0", " ")
        found = _SIGNATURE.search(tail, max(0, len(tail) - _SIGNATURE_REACH))
        lines.append(line[: found.start()].rstrip() if found else line)
    return "\n".join(lines).rstrip()


def read_clause(text: str) -> Clause:
    items: list[Item] = []
    lead: Lead = ""
    empty: Lead = ""
    position = 0
    for raw in _words(text):
        bare = raw.lstrip(_WRAPPING).rstrip(_TRAILING)
        word = bare.lower()
        if word in ("with", "without"):
            empty = empty or ("" if position else lead)
            lead, position = "with" if word == "with" else "without", 0
        elif (word or raw) in _FILLER or (not lead and any(map(_PLEASANTRY.fullmatch, (word, raw)))):
            continue
        elif choice := _choice(raw):
            items.append(Item(lead, position + 1, choice, "choice"))
        elif "/" in bare and items and items[-1].text.lower().startswith("repos=") and _choice(f"repos={bare}"):
            items.append(Item(lead, position + 1, f"repos={bare}", "choice"))
        else:
            position += 1
            items.append(_item(lead, position, raw, bare))
        if len(items) > MAX_ITEMS:
            break
    return Clause(tuple(items), empty or ("" if position else lead))


def items_read(clause: str) -> tuple[str | int, ...]:
    """For the log: token-shaped items as they were read, and any other as its length only."""
    return tuple(item.text if item.shape == "token" else len(item.text) for item in read_clause(clause).items)


def _words(text: str) -> list[str]:
    """The clause is its first line, and those after it that plainly continue it. A quoted line never does."""
    text = unsigned("".join(character for character in text if unicodedata.category(character) != "Cf"))
    first, *later = (_RANGE.sub("-", " ".join(_ANY_SIGNATURE.sub("", line).split())) for line in text.split("\n"))
    lines, in_list = [first], bool(_LEAD.search(first))
    for line in takewhile(lambda line: line != "--", later):  # An email's signature follows that line.
        listed = _LIST_ITEM.fullmatch(line)
        goes_on = listed or _GOES_ON.match(line[:200]) or _DANGLES.search(lines[-1][-40:])
        if line and not line.startswith(">") and (goes_on or (in_list and _only_names(line))):
            lines.append(listed[1] if listed else line)
            in_list = in_list or bool(_LEAD.search(line))
        else:
            in_list = False
    return re.split(r"[ ,;，、]+", re.sub(r" ?= ?", "=", " ".join(lines)))


def _only_names(line: str) -> bool:
    return bool(_NAMES.fullmatch(line)) and not any(map(_PLEASANTRY.fullmatch, re.findall(r"\w+", line.lower())))


def _choice(raw: str) -> str:
    """A model's name may end in a bracket of its own, as `opus[1m]` does."""
    key, _, value = raw.partition("=")
    value = value.lstrip(_WRAPPING).rstrip(_TRAILING)
    text = f"{key.strip(_WRAPPING)}={value}{']' if '[' in value else ''}"
    return text if _CHOICE.fullmatch(text) else ""


def _item(lead: Lead, position: int, raw: str, bare: str) -> Item:
    name = re.sub(r"^#(?=\d+$)", "", re.sub("[‐‑‒–]", "-", bare))
    if _TOKEN.fullmatch(name):
        return Item(lead, position, name, "token")
    if bare.startswith(("@", "!", "#")):
        return Item(lead, position, bare, "a mention")
    return Item(lead, position, bare or raw, "markup" if not bare or set(bare) & set("*~`<>[]|&") else "prose")
