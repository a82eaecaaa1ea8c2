"""Phase selection: the checklist, and what an `execute` freezes."""

from msgspec import Struct


class Row(Struct, frozen=True):
    """One line of the checklist: a phase, or one option of a choice such as `harness=codex`."""

    key: str
    label: str
    ticked: bool
    number: int = 0  # Phases only.
    locked: bool = False
    group: str = ""  # Empty for phases; otherwise the choice that it belongs to.
