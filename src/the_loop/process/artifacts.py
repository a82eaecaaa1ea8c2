"""Judges the documents in a spec folder. `files` holds their text by path inside that folder."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from msgspec import Struct

from the_loop.process.graph import Document, Graph, Node
from the_loop.process.outline import Block, Outline, outline, plain, words
from the_loop.process.state import Selections

MAX_CHARACTERS = 500_000

_NAMED = 5  # How many tasks or criteria a message names.
_PLACEHOLDER = re.compile(
    r"(?:todo|tbd|tbc|fixme|xxx|placeholder|fill (?:this |me )?in|to be \w+|coming soon)(?: later)?"
)
_BRACKETED = re.compile(r"<[^<>:]*>|\{\{[^{}]*\}\}|(?:TODO|TBD)\b[^\n]{0,80}")
_NUMBERING = re.compile(r"(?:(?:section|part|step|appendix) \w+ |\d+ |[ivx]{1,4} |[a-z] )*")
_CRITERION = re.compile(r"\b(AC|R|FR|NFR|REQ)[-_ ]?0*(\d{1,4}(?:\.\d{1,4}){0,3})(?![0-9A-Za-z])", re.IGNORECASE)
_RESULT_TITLE = re.compile(r"(?:(?:test|verification|actual|execution) )?(?:results?|status|outcome|actual|evidence)")
_TICK = re.compile(r"\[[ xX]?\]")


class Problem(Struct, frozen=True):
    message: str
    file: str = ""
    line: int = 1


def unmet(graph: Graph, node: Node, files: Mapping[str, str], selections: Selections) -> list[str]:
    """What keeps the node's documents from passing, in words for the agent."""
    return [problem.message for problem in problems(graph, node, files, selections)]


def problems(graph: Graph, node: Node, files: Mapping[str, str], selections: Selections) -> list[Problem]:
    found = []
    for document in demanded(graph, node, selections):
        present = [path for path in document.paths if path in files]
        verdicts = [list(_judge(graph, document, path, files, selections)) for path in present]
        if not present:
            found.append(Problem(_missing(document, files), document.path))
        elif all(verdicts):
            found += verdicts[0]
    return found


def demanded(graph: Graph, node: Node, selections: Selections) -> list[Document]:
    """The node's documents, less those that a skipped node would have written."""
    if not node.documents:
        return []
    walked = {node.id, *(other.id for other in graph.path(selections.skipped, selections.opted_in))}
    owners = {document.path: other.id for other in reversed(graph.chain()) for document in other.documents}
    return [document for document in node.documents if owners[document.path] in walked]


def fingerprints(graph: Graph, gate: Node, files: Mapping[str, str], selections: Selections) -> dict[str, str]:
    """A hash of each document that the gate judges. Ticks, recorded results and line endings do not change it."""
    from hashlib import sha256

    judged = (node for node in graph.path(selections.skipped, selections.opted_in) if node.id in gate.approves)
    return {
        path: sha256(_substance(files[path], document).encode(errors="replace")).hexdigest()
        for node in judged
        for document in demanded(graph, node, selections)
        for path in document.paths
        if path in files
    }


def opening(text: str) -> str:
    """The first words of its summary, or else of the whole."""
    document = outline(text[:MAX_CHARACTERS])
    summary = next(iter(_sections(document, "summary | overview | tl dr")), [])
    prose = [block for block in summary or document.blocks if block.kind in ("paragraph", "item")]
    return _shortened(next(filter(None, (plain(block.source) for block in prose if _has_words(block.source))), ""), 320)


def digest(text: str) -> str:
    """The document's opening and its size, in a few lines for a review request."""
    document = outline(text[:MAX_CHARACTERS])
    lines = [start] if (start := opening(text)) else []
    criteria = _criteria(document)
    listed = list(criteria.values()) or [block.source for block in document.blocks if block.ticked is not None]
    if listed:
        more = [f"- and {len(listed) - 3} more"] if len(listed) > 3 else []
        rows = {block.source: ": ".join(filter(None, block.cells)) for block in document.blocks if block.cells}
        shown = (f"- {_shortened(plain(rows.get(entry, entry)), 110)}" for entry in listed[:3])
        lines.append("\n".join([*shown, *more]))
    elif titles := [plain(block.source) for block in document.blocks if block.kind == "heading"][1:12]:
        lines.append(_shortened(f"Covers: {', '.join(titles)}", 160))
    return "\n\n".join(lines)


def awaiting_results(graph: Graph, selections: Selections) -> list[Document]:
    """The documents in which results are to be recorded."""
    path = graph.path(selections.skipped, selections.opted_in)
    return [document for node in path for document in demanded(graph, node, selections) if document.results]


def has_results(text: str) -> bool:
    """Whether anything stands in a section or a column for results, or a box is ticked."""
    document = outline(text[:MAX_CHARACTERS])
    columns: list[int] = []
    for index, block in enumerate(document.blocks):
        if block.kind == "header":
            columns = [n for n, title in enumerate(block.cells) if _RESULT_TITLE.fullmatch(words(title))]
        cells = [cell for n, cell in enumerate(block.cells) if n in columns and block.kind == "row"]
        titled = block.kind == "heading" and _RESULT_TITLE.fullmatch(_NUMBERING.sub("", words(block.source), 1))
        if block.ticked or (titled and any(_content(document.section(index), frozenset()))):
            return True
        if any(_has_words(cell) or "✅" in cell or "✓" in cell for cell in cells):
            return True
    return False


def filler(document: Document) -> frozenset[str]:
    """The words of its templates that could be mistaken for content."""
    templates = filter(None, (document.template, document.alternative_template))
    blocks = [block for template in templates for block in outline(template).blocks]
    return frozenset(words(block.source) for block in _content(blocks, frozenset()))


def _missing(document: Document, files: Mapping[str, str]) -> str:
    wanted = {path.lower().rpartition("/")[2]: path for path in document.paths}
    for path in files:
        if right := wanted.get(path.lower().rpartition("/")[2]):
            return f"{right} is missing, but there is {path}. Rename it."
    return f"{' or '.join(document.paths)} is missing. Write it in the spec folder."


def _judge(
    graph: Graph, wanted: Document, path: str, files: Mapping[str, str], selections: Selections
) -> Iterator[Problem]:
    if len(files[path]) > MAX_CHARACTERS:
        yield Problem(f"{path} is longer than {MAX_CHARACTERS:,} characters. Shorten it.", path)
        return
    if "\0" in files[path]:
        yield Problem(f"{path} is not UTF-8 text. Save it as UTF-8.", path)
        return
    document, template = outline(files[path]), filler(wanted)
    if document.too_intricate:
        yield Problem(f"{path} has too many nested quotes, lists or table cells to read. Simplify it.", path)
        return
    if not any(_content(document.blocks, template)):
        yield Problem(f"{path} is empty or still the template. Fill it in.", path)
        return
    for names in wanted.sections:
        name, sections = names.partition("|")[0].strip(), _sections(document, names)
        if not sections:
            yield Problem(f'{path} has no "{name}" section. Add the heading `## {name}` and fill it in.', path)
        elif not any(any(_content(section, template)) for section in sections):
            yield Problem(f'{path}: the "{name}" section is empty or only a placeholder. Fill it in.', path)
    if wanted.tasks:
        yield from _judge_tasks(document, template, path, ticked=wanted.tasks == "ticked")
    if wanted.criteria == "listed" and not _criteria(document, template):
        yield Problem(f'{path} lists no acceptance criteria. Under "Acceptance criteria", add `- AC1: …` items.', path)
    if wanted.criteria == "proved":
        yield from _judge_proofs(document, template, path, _agreed_criteria(graph, files, selections))


def _judge_tasks(document: Outline, template: frozenset[str], path: str, ticked: bool) -> Iterator[Problem]:
    tasks = [block for block in document.blocks if block.ticked is not None and words(block.source)]
    still_open = [task for task in tasks if not task.ticked]
    if not any(_content(tasks, template)):
        yield Problem(f"{path} holds no task list. Add one `- [ ] task` line for each task.", path)
    elif ticked and still_open:
        named = _some([f'"{_shortened(plain(task.source), 60)}"' for task in still_open[:_NAMED]], len(still_open))
        yield Problem(f"{path} has unticked tasks: {named}. Finish and tick each.", path, still_open[0].start + 1)


def _judge_proofs(
    document: Outline, template: frozenset[str], path: str, criteria: dict[str, str]
) -> Iterator[Problem]:
    proofs = list(_proofs(document, template | {words(text) for text in criteria.values()}))
    proved = {key for subject in proofs for key in _ids(subject)} | set(map(_bare, proofs))
    unproved = [key for key, text in criteria.items() if key not in proved and _bare(text) not in proved]
    if unproved:
        named = _some([f'{key} ("{_shortened(plain(criteria[key]), 50)}")' for key in unproved[:_NAMED]], len(unproved))
        yield Problem(f"{path} gives no proof for {named}. Add a row `| {unproved[0]} | its proof |` for each.", path)
    elif not proofs:
        yield Problem(f"{path} ties no criterion to a proof. Add a row `| criterion | its proof |` for each.", path)


def _proofs(document: Outline, template: frozenset[str]) -> Iterator[str]:
    """The subject of each row, item or section that says more than which criterion it is about."""
    restating: set[int] = set()
    for index, block in enumerate(document.blocks):
        if block.kind == "header":
            titles = map(words, block.cells)
            restating = {column for column, title in enumerate(titles) if re.search("criteri|descri|requirem", title)}
        elif block.kind == "heading":
            if _CRITERION.search(block.source) and any(_content(document.section(index), template)):
                yield block.source
        elif block.kind in ("code", "html") or block.ticked is False:
            continue
        elif block.kind == "row" and words(block.source) not in template:
            named = {cell for column, cell in enumerate(block.cells) if column == 0 or column in restating}
            if any(_says_more(cell) for cell in block.cells if cell not in named):
                yield from named
        elif block.kind == "item" or _CRITERION.search(block.source):
            nested = [below for below in document.blocks[index + 1 : index + 2] if below.level > block.level]
            proved_below = any(_content(nested, template))
            for line in _lines_with_ids(block.source):
                if proved_below or (_says_more(line) and words(line) not in template):
                    yield line


def _agreed_criteria(graph: Graph, files: Mapping[str, str], selections: Selections) -> dict[str, str]:
    agreed: dict[str, str] = {}
    for node in graph.path(selections.skipped, selections.opted_in):
        for document in node.documents:
            for path in document.paths if document.criteria == "listed" else ():
                agreed |= _criteria(outline(files.get(path, "")[:MAX_CHARACTERS]), filler(document))
    return agreed


def _criteria(document: Outline, template: frozenset[str] = frozenset()) -> dict[str, str]:
    """Criteria by id. One that has no id, or repeats one, is named by its position: AC1, AC2 and so on."""
    entries = [text for text in _criteria_entries(document) if _says_more(text) and words(text) not in template]
    own = [_own_id(text) for text in entries]
    taken = set(own)
    criteria: dict[str, str] = {}
    number = 0
    for position, (key, text) in enumerate(zip(own, entries, strict=True), 1):
        if not key or key in criteria:
            number = max(number + 1, position)
            while f"AC{number}" in taken:
                number += 1
            key = f"AC{number}"
        criteria[key] = text
    return criteria


def _criteria_entries(document: Outline) -> list[str]:
    """Whatever starts with an AC id, and what an "Acceptance criteria" heading or label lists, or else says."""
    listed: list[str] = []
    said: list[str] = []
    heading = 0  # The level of the criteria's heading, while under it.
    label: int | None = None  # How many lists hold the criteria's label, while after it.
    for block in document.blocks:
        announces = "acceptance criteri" in words(block.source[:60])
        if block.kind == "heading":
            label = None
            heading = heading if block.level > heading > 0 else block.level if announces else 0
        elif block.kind == "paragraph" and (heading or label is not None or announces):
            said.append(block.source.partition(":")[2] if announces else block.source)
        if label is not None and block.level <= label and block.kind in ("paragraph", "item"):
            label = None
        if block.kind in ("code", "html", "header"):
            continue
        if _own_id(block.source).startswith("AC"):
            listed += _lines_with_ids(block.source)
        elif announces and block.kind in ("paragraph", "item") and not heading:
            label = block.level
        elif (heading or label is not None) and block.kind in ("item", "row") and block.level <= (label or 0) + 1:
            listed.append(block.source)
    return listed or said


def _own_id(text: str) -> str:
    found = _CRITERION.match(text.lstrip("*_`[("))
    return f"{found[1].upper()}{found[2]}" if found else ""


def _lines_with_ids(source: str) -> list[str]:
    """People write one criterion a line, without a list."""
    lines = source.split("\n")
    return lines if all(map(_own_id, lines)) else [source]


def _says_more(text: str) -> bool:
    """Whether there is more to the text than criteria's ids."""
    return _has_words(_CRITERION.sub("", text).lstrip("*_`:—–- "))


def _ids(text: str) -> list[str]:
    return [f"{prefix.upper()}{number}" for prefix, number in _CRITERION.findall(text)]


def _bare(text: str) -> str:
    return words(_CRITERION.sub("", text))


def _sections(document: Outline, names: str) -> list[list[Block]]:
    """The sections that fit best: the first name before the second, and the name alone before a longer heading."""
    headings = {n: _singular(block.source[:200]) for n, block in enumerate(document.blocks) if block.kind == "heading"}
    # A title such as "# Design" spans the whole document, so it comes last and only its own text counts.
    title = headings.pop(0) if 0 in headings and len(document.section(0)) == len(document.blocks) - 1 else ""
    wanted = [_singular(name) for name in names.split("|")]
    for name in wanted:
        exact = [index for index, heading in headings.items() if _NUMBERING.sub("", heading, 1) == name]
        if fitting := exact or [index for index, heading in headings.items() if f" {name} " in f" {heading} "]:
            return [document.section(index) for index in fitting]
    return [list(takewhile(lambda block: block.kind != "heading", document.blocks[1:]))] if title in wanted else []


def _singular(heading: str) -> str:
    return " ".join(word.removesuffix("s") for word in words(heading).split())


def _content(blocks: Iterable[Block], template: frozenset[str]) -> Iterator[Block]:
    for block in blocks:
        if block.kind in ("heading", "header") or (template and words(block.source) in template):
            continue
        if any(map(_has_words, block.cells or [block.source])):
            yield block


def _has_words(source: str) -> bool:
    said = words(source[:400]) or words(source)
    return bool(said) and not _PLACEHOLDER.fullmatch(said) and not _BRACKETED.fullmatch(source.strip("*_` \n"))


def _substance(text: str, wanted: Document) -> str:
    if len(text) > MAX_CHARACTERS:
        return text
    document = outline(text)
    lines = list(document.lines)
    kept_columns: list[int] = []
    for index, block in enumerate(document.blocks):
        if block.ticked is not None:
            lines[block.start] = _TICK.sub("[ ]", lines[block.start], count=1)
        if not wanted.results:
            continue
        if block.kind == "heading" and index and _RESULT_TITLE.fullmatch(_NUMBERING.sub("", words(block.source), 1)):
            after = index + len(document.section(index)) + 1
            end = document.blocks[after].start if after < len(document.blocks) else len(lines)
            lines[block.start : end] = [""] * (end - block.start)
        elif block.cells and lines[block.start]:
            if block.kind == "header":
                kept_columns = [n for n, cell in enumerate(block.cells) if not _RESULT_TITLE.fullmatch(words(cell))]
                lines[block.end] = ""  # The rule under the header grows with the columns.
            lines[block.start] = " | ".join(block.cells[column] for column in kept_columns)
    return "\n".join(line.rstrip() for line in lines if line.strip())


def _some(named: list[str], total: int) -> str:
    return ", ".join(named) + (f" and {total - len(named)} more" if total > len(named) else "")


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rsplit(' ', 1)[0]}…"
