"""What is said about a diff, in the same words on the page, in the terminal and in the API."""

import json
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from the_loop.core.model.diff import EXECUTABLE, LINK, SUBMODULE, FileDiff, Section
from the_loop.core.text.diff_lines import name_of, unseen

ENCODING = "The encoding changes from {old} to {new}."
LFS_CONTENTS = "Stored in Git LFS. This is its content, not its pointer."
LFS_POINTER = "Stored in Git LFS. This is only its pointer."
UNSHOWN = "Not all that an approval would cover can be shown"
APPROVE_ELSEWHERE = "If you have read it elsewhere, run `the-loop approve {ref}`."
OMITTED = {
    "later": "Not loaded yet.",
    "large": "A large change.",
    "binary": "",
    "too-large": "Too large to show here. Read it in git.",
}
_MODES = {LINK: "symbolic link", SUBMODULE: "submodule", EXECUTABLE: "executable"}
_NAMED_CHARACTERS = 8


def labels(file: FileDiff) -> list[str]:
    """What happens to the file, apart from its lines."""
    old, new = (_MODES.get(mode, "file") for mode in (file.old_mode, file.new_mode))
    found = {"added": [f"new {new}"], "deleted": [f"deleted {old}"], "renamed": [f"renamed from {file.old_path}"]}
    said = found.get(file.status, [])
    if file.old_mode and file.new_mode and old != new:
        plain = {("file", "executable"): "now executable", ("executable", "file"): "no longer executable"}
        said.append(plain.get((old, new), f"{old} becomes {new}"))
    elif file.old_mode == file.new_mode and file.new_mode in (LINK, SUBMODULE):
        said.append(new)
    return said + ["generated"] * file.generated


def totals(files: Sequence[FileDiff]) -> str:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return f"{len(files):,} file{'s' * (len(files) != 1)}, +{added:,} −{removed:,}" if files else "No file differs"


def binary(file: FileDiff, old: int, new: int) -> str:
    sizes = {"added": f"{new:,} bytes", "deleted": f"{old:,} bytes"}.get(file.status, f"{old:,} → {new:,} bytes")
    objects = " → ".join(name[:7] for name in (file.old_object, file.new_object) if name)
    return f"{'A picture' if file.pictures else 'Binary'}: {sizes} (object {objects})."


def line_endings(before: str, after: str) -> list[str]:
    old, new = _endings(before), _endings(after)
    if not (old and new) or old == new:
        return []
    only = before.replace("\r\n", "\n") == after.replace("\r\n", "\n")
    return [f"Line endings change from {old} to {new}{', and nothing else does' * only}."]


def _endings(text: str) -> str:
    windows, every = text.count("\r\n"), text.count("\n")
    return "" if not every else "CRLF" if windows == every else "a mix of LF and CRLF" if windows else "LF"


def unseen_characters(patch: str) -> list[str]:
    added = (row[1:].removesuffix("\r") for row in patch.split("\n") if row.startswith("+"))
    names = list(dict.fromkeys(name_of(row[at]) for row in added for at in unseen(row)))
    listed = " ".join(names[:_NAMED_CHARACTERS]) + " …" * (len(names) > _NAMED_CHARACTERS)
    return [f"New lines hold characters that are invisible, reorder text or pass for others: {listed}"] * bool(names)


def with_conflicts_named(patch: str) -> str:
    """In what is new since a review, a conflict's markers hold only commit ids."""
    patch = re.sub(r"(?m)^-<{7} [0-9a-f]{40}\b", "-<<<<<<< as last reviewed", patch)
    return re.sub(r"(?m)^->{7} [0-9a-f]{40}\b", "->>>>>>> from the base", patch)


def unshown(sections: Sequence[Section]) -> list[Section]:
    """Those that could not be read, and are still to be merged."""
    return [one for one in sections if one.problem and one.state not in ("merged", "closed")]


def is_document(file: FileDiff, spec_dir: str) -> bool:
    return file.path.startswith(f"{spec_dir}/") and file.path.lower().endswith(".md") and not file.generated


def only_documents(sections: Sequence[Section], spec_dir: str) -> list[Section]:
    narrowed = (replace(one, files=[file for file in one.files if is_document(file, spec_dir)]) for one in sections)
    return [section for section in narrowed if section.files]


def by_repository(sections: Sequence[Section]) -> dict[str, str]:
    """One unified diff for each. What git would not print is on lines that start with `#`."""
    texts: dict[str, str] = {}
    for section in sections:
        labelled = len(sections) > 1 or section.problem or section.since or section.source == "uncommitted"
        heading = _remarks([section.title, section.caption, section.problem]) if labelled else ""
        texts[section.repo] = texts.get(section.repo, "") + heading + "".join(map(_unified, section.files))
    return texts


def sides(file: FileDiff) -> list[str]:
    """The two lines that come before a patch's hunks."""
    old = _quoted(f"a/{file.old_path}") if file.old_mode else "/dev/null"
    new = _quoted(f"b/{file.path}") if file.new_mode else "/dev/null"
    return [f"--- {old}", f"+++ {new}"] if file.patch else []


def _unified(file: FileDiff) -> str:
    rows = [f"diff --git {_quoted(f'a/{file.old_path}')} {_quoted(f'b/{file.path}')}"]
    if file.status in ("added", "deleted"):
        rows.append(f"new file mode {file.new_mode}" if file.new_mode else f"deleted file mode {file.old_mode}")
    elif file.old_mode != file.new_mode:
        rows += [f"old mode {file.old_mode}", f"new mode {file.new_mode}"]
    if file.status == "renamed":
        rows += [f"rename from {_quoted(file.old_path)}", f"rename to {_quoted(file.path)}"]
    if file.old_object != file.new_object:
        mode = f" {file.new_mode}" * (file.old_mode == file.new_mode)
        rows.append(f"index {file.old_object[:7]:0<7}..{file.new_object[:7]:0<7}{mode}")
    rows += sides(file)
    remarks = [*file.notes, OMITTED.get(file.omitted, "")]
    if file.omitted not in ("", "too-large"):
        remarks.append(f"Ask for it with ?path={file.path}")
    return "\n".join(rows) + f"\n{file.patch}{_remarks(remarks)}"


def _remarks(texts: Iterable[str]) -> str:
    return "".join(f"# {' '.join(text.split())}\n" for text in texts if text)


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False) if re.search(r'[\0-\x1f"\\]', path) else path
