"""The tickets that a text says it is blocked by."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice, takewhile

from the_loop.core.model import refs

MOST_BLOCKERS = 50
_NOT_SAID = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|^ *>[^\n]*|~~[^~\n]*~~", re.MULTILINE | re.DOTALL)
_CODE = re.compile(r"`[^`\n]*`")
_LEAD = re.compile(
    r"(?<!not )(?<!longer )(?<!n't )(?<![^\W_])(?:blocked[ -]+(?:by|on)|depends[ -]+(?:up)?on)(?![^\W_])", re.IGNORECASE
)
_BETWEEN = re.compile(r"[\s,;|]+|(?<=\d)[/&](?=[#!])")
_ASIDE = re.compile(r"(?<=\s)\((?![^\s()]*\d\))[^()]{0,200}\)")  # One word that ends in a digit may be a ref.
_LINK = re.compile(r"\[[^\]\n]{0,300}\]\((\S{1,500}?)\)")
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s*)?(.*)")
_JOINTS = (
    *("", "and", "or", "and/or", "also", "both", "the", "+", "&", "/", "-", "\N{EN DASH}", "\N{EM DASH}"),
    *("issue", "issues", "ticket", "tickets", "pr", "prs", "mr", "mrs", "pull", "merge", "request", "requests"),
)


def named_in(text: str, ticket: str, projects: Collection[str], sites: refs.Sites) -> list[str]:
    """The refs that follow "Blocked by" or "Depends on", on its line or in a list below it."""
    text = _LINK.sub(r"\1", _NOT_SAID.sub("", text.replace("\r", "").replace("\u00a0", " ")))
    text = _CODE.sub(lambda code: "" if _LEAD.search(code[0]) else code[0], text)
    found = (
        ref
        for words, is_item in _clauses(text.split("\n"))
        for ref in _refs(words, is_item, lambda word: _ref(word, ticket, projects, sites))
    )
    return [ref for ref in dict.fromkeys(islice(found, MOST_BLOCKERS)) if ref.lower() != ticket.lower()]


def _clauses(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Each with whether it is an item of a list."""
    for number, line in enumerate(lines):
        _, *clauses = _LEAD.split(line)
        yield from ((clause, False) for clause in clauses)
        if clauses and not clauses[-1].strip(" \t:*_#"):
            below = [one for one in lines[number + 1 : number + 2 * MOST_BLOCKERS] if one.strip()]
            items = [(item[1], True) for item in takewhile(bool, map(_ITEM.match, below)) if item]
            yield from items or ((one, False) for one in below[:1])


def _refs(words: str, is_item: bool, ref_of: Callable[[str], str | None]) -> Iterator[str]:
    """Up to the first other word, so that a ticket which is only mentioned later on blocks nothing.

    An item of a list may give its ticket's title first.
    """
    in_title = is_item
    for word in _BETWEEN.split(_ASIDE.sub("", words[:5000])):
        word = word.removesuffix("'s").lstrip("*_`:.<>([\\").rstrip("*_`:.<>)]!?+")
        if ref := ref_of(word):
            in_title = False
            yield ref
        elif not (in_title or word.lower() in _JOINTS):
            return


def _ref(word: str, ticket: str, projects: Collection[str], sites: refs.Sites) -> str | None:
    home = refs.project_of(ticket)
    if found := re.fullmatch(r"([#!])([1-9][0-9]{0,11})", word):
        return (refs.pull if found[1] == "!" else refs.issue)(home, found[2]) if home else refs.local(int(found[2]))
    # A name without a service is on the ticket's own.
    at_home = refs.qualified(f"{refs.service_of(ticket)}:{word}", projects, sites) if home and ":" not in word else None
    return at_home or refs.qualified(word, projects, sites)
