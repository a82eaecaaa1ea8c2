"""The names that an item's branches have on the remote."""

from collections.abc import Collection


def _flat(name: str) -> str:
    return name.replace("/", "--") if "/" in name else f"{name}--work"


def unblocked(name: str, existing: Collection[str]) -> str:
    """git cannot have both `loop` and `loop/7`, so the latter becomes `loop--7`, and stays so while that exists."""
    blocked = any(name.startswith(f"{other}/") or other.startswith(f"{name}/") for other in existing)
    return _flat(name) if name not in existing and (blocked or _flat(name) in existing) else name


def is_own(item_branch: str, name: str) -> bool:
    return any(name == stem or name.startswith(f"{stem}--") for stem in (item_branch, _flat(item_branch)))
