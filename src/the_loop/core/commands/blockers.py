"""The tickets that a text says it is blocked by."""

import re
from collections.abc import Collection, Iterator
from itertools import islice, takewhile

from the_loop.core.model import refs

MOST_BLOCKERS = 50
_NOT_SAID = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|^ *>[^\n]*|~~[^~\n]*~~", re.MULTILINE | re.DOTALL)
_LEAD = re.compile(r"(?<!not )(?<!longer )(?<!n't )\b(?:blocked[ -]+by|depends[ -]+(?:up)?on)\b", re.IGNORECASE)
_LINK = re.compile(r"\[[^\]\n]{0,300}\]\((\S{1,500}?)\)")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s*)?(.*)")
_JOINTS = ("", "and", "also", "both", "the", "issue", "issues", "ticket", "tickets", "pr", "prs", "+", "&", "/", "-")


def named_in(text: str, ticket: str, projects: Collection[str], sites: refs.Sites) -> list[str]:
    """The refs that follow "Blocked by" or "Depends on", on its line or in a list below it."""
    text = _LINK.sub(r"\1", _NOT_SAID.sub("", text.replace("\r", "").replace("\u00a0", " ")))
    found = (ref for words in _clauses(text.split("\n")) for ref in _leading_refs(words, ticket, projects, sites))
    return [ref for ref in dict.fromkeys(islice(found, MOST_BLOCKERS)) if ref.lower() != ticket.lower()]


def _clauses(lines: list[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        _, *clauses = _LEAD.split(line)
        yield from clauses
        if clauses and not clauses[-1].strip(" \t:*_#"):
            below = [one for one in lines[number + 1 : number + 2 * MOST_BLOCKERS] if one.strip()]
            items = [item[1] for item in takewhile(bool, map(_ITEM.match, below)) if item]
            yield from items or below[:1]


def _leading_refs(words: str, ticket: str, projects: Collection[str], sites: refs.Sites) -> Iterator[str]:
    """Up to the first word that is neither, so that a ticket which is only mentioned later on blocks nothing."""
    for word in re.split(r"[\s,;]+", re.sub(r"(?<=\s)\([^()]{0,200}\)", "", words[:5000])):
        word = word.strip("*_`:.<>")
        if ref := _ref(word, ticket, projects, sites):
            yield ref
        elif word.lower() not in _JOINTS:
            return


def _ref(word: str, ticket: str, projects: Collection[str], sites: refs.Sites) -> str | None:
    home = refs.project_of(ticket)
    if found := re.fullmatch(r"([#!])([1-9][0-9]{0,11})", word):
        return (refs.pull if found[1] == "!" else refs.issue)(home, found[2]) if home else refs.local(int(found[2]))
    # A name without a service is on the ticket's own.
    at_home = refs.qualified(f"{refs.service_of(ticket)}:{word}", projects, sites) if home and ":" not in word else None
    return at_home or refs.qualified(word, projects, sites)
