"""Closing keywords: which tickets a text closes, and how a pull request names its own."""

import re
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache

from the_loop.core.model import refs
from the_loop.integrations.shared.markup import closed, unmarked
from the_loop.integrations.shared.projects import Project, Projects

LONGEST_TITLE = 255
_LONGEST_READ = 65_536
_DEFUSED = r"\g<emphasis>Refs\g<rest>"
# markdown-it's inline rules can take seconds, and anyone may open a pull request.
_CODE_OR_COMMENT = r"(?s)(?<!`)(`{1,10})(?!`).*?(?<!`)\1(?!`)|<!--.*?(?:-->|$)"

Target = tuple[str, int]  # A repository as written, which is empty for the same one, and a number.


class Keywords:
    """A forge's way of closing a ticket from a text. The arguments are patterns."""

    def __init__(self, words: str, repo: str = r"[\w.-]{1,100}/[\w.-]{1,100}") -> None:
        self._words, self._repo = words, repo
        self.targets = lru_cache(maxsize=32)(self._targets)  # A feed shows the same body again and again.

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(
            rf"\b(?P<emphasis>_{{0,3}})(?:{self._words})"
            r"(?P<rest>[*_]{0,3}(?::[*_]{0,3}\s{0,20}|\s{1,20})[*_\[<]{0,3}"
            rf"(?:(?P<repo>{self._repo})?#|GH-|https?://[^/\s]{{1,250}}/(?P<linked>{self._repo})(?:/-)?/issues/)"
            r"(?P<number>[0-9]{1,12}))(?=_{0,3}\b)",
            re.IGNORECASE | re.ASCII,
        )

    def _targets(self, body: str) -> list[Target]:
        """What a pull request's body closes. Code and HTML comments do not count."""
        if not self._pattern.search(body):
            return []
        from the_loop.process.outline import TooIntricateError, parse_blocks

        try:
            tokens = parse_blocks(body[:_LONGEST_READ])
        except TooIntricateError:
            return []
        prose = "\0".join(re.sub(_CODE_OR_COMMENT, "\0", token.content) for token in tokens if token.type == "inline")
        return list(dict.fromkeys(map(_target, self._pattern.finditer(prose))))

    def defused(self, text: str, names: Callable[[Target], bool]) -> str:
        """The text without a closing keyword for one ticket. Code counts here, as it does in a commit message."""
        return self._pattern.sub(lambda found: found.expand(_DEFUSED) if names(_target(found)) else found[0], text)

    def inert(self, text: str) -> str:
        """The text without a closing keyword for any ticket."""
        return self._pattern.sub(_DEFUSED, text)


KEYWORDS = Keywords("close[sd]?|fix(?:e[sd])?|resolve[sd]?")


class TicketLink:
    """How texts in one repository name a ticket. Only a ticket on the same service can be closed by them."""

    def __init__(self, keywords: Keywords, projects: Projects, repo: Project, ticket: str, url: str = "") -> None:
        self._keywords, self._number = keywords, refs.number_of(ticket)
        self._spellings: Collection[str] = ()
        self.can_close = refs.service_of(ticket) == refs.service_of(repo.name)
        self.mention = f"[{refs.key_of(ticket)}]({url})" if url else refs.key_of(ticket)
        if self.can_close:
            home = projects.of(ticket)
            self.mention = f"{'' if home.path.lower() == repo.path.lower() else home.path}#{self._number}"
            self._spellings = {refs.path_of(home.name).lower(), home.path.lower(), *([""] if home is repo else [])}
        elif refs.can(ticket).code:  # `#7` would be read as this forge's own.
            self.mention = url or f"`{ticket}`"

    def names(self, target: Target) -> bool:
        return target[1] == self._number and target[0].lower() in self._spellings

    def is_closed_by(self, text: str) -> bool:
        return self.defused(text) != text

    def defused(self, text: str) -> str:
        return self._keywords.defused(text, self.names)

    def unmentioned(self, text: str) -> str:
        """The text without our marker and the line that `body` ends it with."""
        lines = self.defused(unmarked(text)).split("\n")
        return "\n".join(line for line in lines if line.strip() != f"Refs {self.mention}")

    def title(self, text: str) -> str:
        return self.defused(" ".join(text.split()))[:LONGEST_TITLE]

    def body(self, text: str, closes: bool) -> str:
        """The text, ending in a line that closes the ticket or only mentions it."""
        text = self.defused(text).rstrip()
        if text.rpartition("\n")[2] == f"Refs {self.mention}":
            text = text.rpartition("\n")[0].rstrip()
        return f"{closed(text)}\n\n{'Closes' if closes and self.can_close else 'Refs'} {self.mention}".lstrip()


def _target(found: re.Match[str]) -> Target:
    return found["repo"] or found["linked"] or "", int(found["number"])
