"""Removes the Markdown and HTML that GitHub does not show.

markdown-it finds the blocks. Its inline tokens carry no positions and its inline rules are not linear, so one pass of
our own walks each block's text, by CommonMark's order of precedence. An HTML sanitiser is no substitute: it gives
HTML and not what was typed, and it keeps the content of an element that is marked `hidden`.
"""

import html
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from typing import Any

from markdown_it.common.utils import normalizeReference
from markdown_it.token import Token

from the_loop.process.outline import TooIntricateError, parse_blocks

_SHOWN_TAGS = re.compile(
    "h[1-6]|b|i|s|p|q|br|hr|em|strong|del|ins|strike|sub|sup|code|pre|tt|kbd|samp|var|mark|small|cite|blockquote|"
    "ol|ul|li|dl|dt|dd|table|thead|tbody|tfoot|tr|td|th|div|details|summary|ruby|rt"
)
_LITERAL_TAGS = re.compile("title|textarea|style|xmp|iframe|noembed|noframes|script|plaintext")  # GFM escapes these.
_HIDING_TAGS = re.compile("template|noscript|svg|math|rp|video|audio|object|canvas|datalist|dialog")
_VOID_TAGS = re.compile("img|br|hr|input|source|wbr")
_HIDING_ATTRIBUTE = re.compile(r"\shidden(?![\w-])|display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_QUOTED = re.compile(r"""(style\s*=\s*)?("[^"]*"|'[^']*')""", re.IGNORECASE)
_ADDRESS = re.compile(r"""\s(?:href|src)\s*=\s*["']?((?:https?:/|/?uploads|/?attachments)/[^\s"'<>]+)""", re.IGNORECASE)

_ENTITY = r"&#?\w{1,32};"
_INLINE_MARK = re.compile(rf"\\[!-/:-@\[-`{{-~]|`+|<|!?\[|\]|{_ENTITY}")
_HTML_MARK = re.compile(rf"<|{_ENTITY}")
_AUTOLINK = re.compile(r"<(?:[A-Za-z][A-Za-z0-9+.-]{1,31}:[^\s<>]*+|[\w.+-]++@[A-Za-z0-9.-]++)>")
_TAG = re.compile(
    r"""<(/?)([A-Za-z][A-Za-z0-9-]*+)"""
    r"""((?:\s++[A-Za-z_:][\w:.-]*+(?:\s*+=\s*+(?:[^\s"'=<>`]++|'[^']*+'|"[^"]*+"))?+)*+)\s*+/?>"""
)
_LAX_TAG = re.compile(r"""<(/?)([A-Za-z][^\s/>]*+)((?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)>?""")
_COMMENTS = (("<!--", "-->"), ("<?", "?>"), ("<![CDATA[", "]]>"), ("<!", ">"))
_DESTINATION = r"(?:\\\S|[^ \t\n()])"
for _ in range(32):  # CommonMark's readers stop at this many parentheses.
    _DESTINATION = rf"(?:\\\S|[^ \t\n()]|\({_DESTINATION}*+\))"
_TARGET = re.compile(
    rf"\([ \t\n]*+(<(?:\\.|[^<>\n])*+>|(?!<){_DESTINATION}*+)"
    r"""(?:[ \t\n]++(?:"(?:\\.|[^"])*+"|'(?:\\.|[^'])*+'|\((?:\\.|[^()])*+\)))?+[ \t\n]*+\)""",
    re.DOTALL,
)
_LABEL = re.compile(r"\[((?:\\.|[^\[\]]){0,999}+)\]", re.DOTALL)
_FOOTNOTE = re.compile(r"\[\^[^\s\[\]]{1,100}\]")
_MARKERS = re.compile(r"[ \t>|:*_=+.)\d-]*")
_UNREADABLE = "(This text has too many nested quotes, lists or table cells to be read. Ask for it in a simpler form.)"
_MAX_INDENT = 40  # It is repeated on each line, though the text need hold it only once.
_MAX_INLINED = 65_536  # Characters that reference links may add, since one long target can be used many times.

Hides = Callable[[str, str], bool]  # By an element's name and its attributes.


def without_hidden_markup(text: str, plain: Callable[[str], str], hides: Hides = lambda *_: False) -> str:
    """Only lines that a shown block holds are kept, so definitions and what lies past the nesting limit go.

    `plain` gives those of a text's characters that can be seen. `hides` is for a site that hides more elements.
    """
    env: dict[str, Any] = {}
    try:
        tokens = parse_blocks(text, env)
    except TooIntricateError:
        return _UNREADABLE
    source = text.replace("\0", "\ufffd").split("\n")
    lines: list[str | None] = [line if _MARKERS.fullmatch(line) else None for line in source]
    scanner = _Scanner(env.get("references", {}), Counter(map(str.lower, _FOOTNOTE.findall(text))), plain, hides)
    cells: list[Token] = []
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "tr_close":
            row = (cells[0].map or [0])[0]
            lines[row] = _row(source[row], cells, scanner)
            cells = []
        elif token.type == "inline" and tokens[index - 1].tag in ("th", "td"):
            cells.append(token)
        elif token.type in ("inline", "html_block"):
            shown = scanner.block(token.content, raw=token.type == "html_block")
            lines[start:end] = _rewritten(source[start:end], token.content, shown)
        elif token.type in ("fence", "code_block") and not scanner.hiding:
            lines[start:end] = source[start:end]
            if len(token.info.split()) > 1:
                lines[start] = source[start].removesuffix(token.info) + token.info.split()[0]
    shown = "\n".join(line for line in lines if line is not None)
    return text if shown == text else shown.strip("\n").rstrip()


def _rewritten(lines: list[str], content: str, shown: str) -> list[str | None]:
    """A block's lines with its new text, behind the same list and quote markers."""
    if shown == content:
        return list(lines)
    prefix = lines[0][: max(lines[0].rfind(content.partition("\n")[0].strip()), 0)]
    indent = re.sub(r"[^>\t]", " ", prefix[:_MAX_INDENT])
    return [prefix + shown.strip().replace("\n", f"\n{indent}"), *[None] * (len(lines) - 1)]


def _row(line: str, cells: list[Token], scanner: "_Scanner") -> str:
    """A table shows no more cells than its header has."""
    shown = [scanner.block(cell.content, raw=False) for cell in cells]
    rest = line.replace("\\|", "|")
    for cell in cells:
        rest = rest.replace(cell.content, "", 1)
    if _MARKERS.fullmatch(rest) and shown == [cell.content for cell in cells]:
        return line
    quote = line[: len(line) - len(line.lstrip("> \t"))]
    return quote + "| " + " | ".join(cell.replace("|", "\\|") for cell in shown) + " |"


class _Scanner:
    """Raw HTML can open an element or a comment that hides later blocks, so one scanner reads the whole text."""

    def __init__(
        self, references: dict[str, dict[str, str]], footnotes: Counter[str], plain: Callable[[str], str], hides: Hides
    ) -> None:
        self.plain, self.hides = plain, hides
        self.references = references
        self.footnotes = footnotes
        self.inlined = 0
        self.hiding = ""  # The element whose content is being dropped.
        self.depth = 0

    def block(self, text: str, raw: bool) -> str:
        hidden_before = self.hiding
        self.text, self.raw = text if raw else self.without_unused_footnotes(text), raw
        self.out: list[str] = []
        self.brackets: list[tuple[int, int, bool]] = []  # Place in `out`, place in `text`, whether an image.
        self.last_link = -1
        self.href = ""
        self.unclosed: set[str] = set()
        self.backticks: dict[int, list[int]] = {}
        for run in re.finditer("`+", self.text):
            self.backticks.setdefault(len(run[0]), []).append(run.start())
        at = 0
        while mark := (_HTML_MARK if raw else _INLINE_MARK).search(self.text, at):
            self.emit(self.text[at : mark.start()])
            at = self.mark(mark[0], mark.start(), mark.end())
        self.emit(self.text[at:])
        if not (raw or hidden_before or _LITERAL_TAGS.fullmatch(self.hiding)):
            self.hiding = ""  # The paragraph's end closes what it opened.
        return "".join(self.out)

    def without_unused_footnotes(self, text: str) -> str:
        def used(part: str) -> bool:
            label = _FOOTNOTE.match(part)
            return not (label and part.startswith(":", label.end())) or self.footnotes[label[0].lower()] > 1

        return "\n".join(filter(used, re.split(r"\n(?=\[\^)", text))) if "[^" in text else text

    def emit(self, text: str) -> None:
        if not self.hiding:
            self.out.append(text)

    def mark(self, mark: str, start: int, end: int) -> int:
        """Handle one mark, and return where to go on."""
        if mark == "<":
            return self.angle(start)
        if mark == "]" and self.brackets and (after := self.link(start)):
            return after
        if mark.endswith("[") and mark[0] != "\\":
            self.brackets.append((len(self.out), end, mark == "!["))
        elif mark[0] == "`":
            closers = self.backticks.get(len(mark), [])
            if (index := bisect_left(closers, end)) < len(closers):
                end = closers[index] + len(mark)
        elif mark[0] == "&" and not self.plain(html.unescape(mark)):
            return end
        self.emit(self.text[start:end])
        return end

    def link(self, close: int) -> int:
        """Where the link or image that ends at this bracket ends, or 0 if there is none."""
        place, start, image = self.brackets.pop()
        if not image and start <= self.last_link:
            return 0  # Links do not nest.
        if inline := _TARGET.match(self.text, close + 1):
            target, end = inline[1].strip("<>"), inline.end()
        else:
            label = _LABEL.match(self.text, close + 1)
            name = label[1] if label and label[1] else self.text[start : min(close, start + 1000)]
            if not self.references or (reference := self.references.get(normalizeReference(name))) is None:
                return 0
            self.inlined += len(reference["href"])
            target = reference["href"] if self.inlined <= _MAX_INLINED else ""
            end = label.end() if label else close + 1
        target = target if len(target.split()) == 1 else ""
        if image:
            del self.out[place:]
            self.emit(f"![]({target})" if target else "")
            return end
        self.last_link = start
        if self.plain("".join(self.out[place + 1 :])).strip():
            self.emit(f"]({target})")
        else:
            del self.out[place:]
        return end

    def angle(self, start: int) -> int:
        text = self.text
        if not self.raw and (autolink := _AUTOLINK.match(text, start)):
            self.emit(autolink[0])
            return autolink.end()
        if tag := (_LAX_TAG if self.raw else _TAG).match(text, start):
            self.tag(tag)
            return tag.end()
        if end := self.comment(start):
            return end
        self.emit("<")
        return start + 1

    def comment(self, start: int) -> int:
        """Where the comment, declaration or instruction that starts here ends, or 0 if there is none."""
        forms = (*_COMMENTS, ("</", ">")) if self.raw else _COMMENTS
        opener, closer = next((form for form in forms if self.text.startswith(form[0], start)), ("", ""))
        if not opener or (opener == "<!" and not self.raw and not self.text[start + 2 : start + 3].isalpha()):
            return 0
        if closer not in self.unclosed and (end := self.text.find(closer, start + 2)) >= 0:
            return end + len(closer)
        self.unclosed.add(closer)
        if not self.raw:
            return 0
        self.hiding = "!"  # No element has this name, so the rest of the text is hidden, as in a browser.
        return len(self.text)

    def tag(self, tag: re.Match[str]) -> None:
        closing, name, attributes = tag[1], tag[2].lower(), tag[3]
        unquoted = _QUOTED.sub(lambda value: value[0] if value[1] else "", attributes)
        address = _ADDRESS.search(attributes)
        if not tag[0].endswith(">"):
            self.hiding = "!"
        elif self.hiding:
            if name == self.hiding:
                self.depth += -1 if closing else 1
                self.hiding = self.hiding if self.depth else ""
        elif not closing and self.hides(name, attributes):
            self.hiding, self.depth = "" if _VOID_TAGS.fullmatch(name) else name, 1
        elif _LITERAL_TAGS.fullmatch(name):
            self.emit(f"<{closing}{name}>")
        elif not closing and (_HIDING_TAGS.fullmatch(name) or _HIDING_ATTRIBUTE.search(unquoted)):
            self.hiding, self.depth = "" if _VOID_TAGS.fullmatch(name) else name, 1
        elif name == "img" and address:
            self.emit(f"![]({address[1]})")
        elif name == "a":
            self.emit(f" ({self.href})" if closing and self.href and self.out[-1].strip() else "")
            self.href = address[1] if address else ""
        elif _SHOWN_TAGS.fullmatch(name):
            self.emit(f"<{closing}{name}>")
