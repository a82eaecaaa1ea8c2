"""For services that show HTML as text: `List<int>` must reach the agent, and read as Markdown it is a hidden tag."""

import re

TAGGED_WORD = r"(?<![\w.\\])[\w.]{0,80}(?:</?[A-Za-z][\w-]{0,80}(?: [^<>`\n]{0,200})?/?>[\w.>]{0,80}){1,9}"
_TAGGED_WORD_OR_TAG = re.compile(rf"(?P<word>{TAGGED_WORD})|(?<!\\)(?P<slashes>\\*)<(?=[A-Za-z/!?])")


def keeping_tags(text: str) -> str:
    """Plain text as Markdown. Nothing else is escaped, so that commands and paths arrive as they were typed."""

    def kept(found: re.Match[str]) -> str:
        if not found["word"]:
            return found["slashes"] * 2 + "\\<"
        return found["word"].replace("<", "\\<") if has_backticks else f"`{found['word']}`"

    has_backticks = "`" in text
    return _TAGGED_WORD_OR_TAG.sub(kept, text) if "<" in text else text
