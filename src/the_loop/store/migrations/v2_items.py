"""Version 1 kept an item flat. Version 2 has parts, a tagged lifecycle, and the approval on its gate.

This works on plain JSON, so that it goes on writing version 2 whatever becomes of the model.
"""

from typing import Any

import msgspec

Json = dict[str, Any]


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


# By part, each field's new name and its old one.
_ITEM = _same("ref created ticket gate status_shown deadlines counter") | {
    "status": "standing",
    "resume_prompt": "halt",
}
_RUN = {"pending_check": "judging"} | _same(
    """verb goal started_by parent graph loop node node_since selecting selections transitions approvals approval_notes
    test_runs summary return_to blocks critique critic_reports escalation question summarised completed_at pulls
    awaits_delegates spending"""
)
_PARTS = {
    "run": _RUN,
    "workspace": {"state": "workspace", "assignment": "stay"}
    | _same("checkouts paths starts_afresh pushes worker teardown tearing saved unsaved swept"),
    "agent": _same("epoch prompts granted"),
    "review": _same("gates_opened gate_closed_at dismissed"),
    "conversation": _same("commands_run threads room in_chat roster"),
    "ticket_state": _same("is_closed closed_at reopened_at"),
}
# Version 1 had only a pause's words.
_PAUSES = {
    "the-loop met a fault of its own": "fault",
    "the ticket was reopened": "reopened",
    "(budgets.": "budget",
    "the agent and a bot have answered each other": "budget",
    " paused it": "person",
}
_REQUESTS = {"updating": "update", "merging": "merge", "enqueued": "enqueued"}


def upgraded(body: bytes) -> bytes:
    try:
        return msgspec.json.encode(_item(msgspec.json.decode(body)))
    except (ValueError, TypeError, LookupError, AttributeError):
        # As it stands it might pass for version 2, with most of its fields ignored. This way it is set aside whole.
        return b"version 1: " + (body if isinstance(body, bytes) else str(body).encode())


def _item(old: Json) -> Json:
    new = _pick(old, _ITEM) | {part: _pick(old, fields) for part, fields in _PARTS.items()}
    new["life"] = _life(old)
    new["agent"] |= old.get("session", {})
    if new["agent"].get("reminders"):  # The count is of those at the current node.
        new["agent"]["reminded_at"] = old.get("node_since", 0)
    if old.get("paused"):
        new["pause"] = _pause(old)
    if old.get("landing"):
        new["gate"]["approved"], new["merge"] = _approved(old), _merge(old)
    return new


def _pick(old: Json, fields: dict[str, str]) -> Json:
    return {name: old[was] for name, was in fields.items() if was in old}


def _life(old: Json) -> Json:
    if old.get("ended"):
        return {"type": "ended", "record": old["ended"], "at": old.get("ended_at", 0)}
    before = old.get("before")
    previous = before and (_pick(before, _RUN), _life(before))
    starting = None if old.get("node") else {"type": "starting", "said": old.get("starting"), "previous": previous}
    if old.get("closing"):
        return {"type": "closing", **old["closing"], "starting": starting}
    return starting or {"type": "running"}


def _pause(old: Json) -> Json:
    kind = next((kind for words, kind in _PAUSES.items() if words in old["paused"]), "trouble")
    pause = {"kind": kind, "cause": old["paused"]}
    if kind == "fault" and (closing := old.get("closing")):  # The fault wiped the deadline that ends the close.
        pause["deadlines"] = {"finish" if closing.get("held") else "confirm": closing["since"]}
    return pause


def _approved(old: Json) -> Json:
    """What was known of a hosted pull request is too little for the verdict, so it is read again."""
    landing = old["landing"]
    approved = {"by": landing["approver"], "since": old["gate"]["opened"], "fresh": old["ref"].startswith("local:")}
    situation, detail = landing.get("refused_in", ""), landing.get("detail", "")
    if landing.get("step") == "refused":
        kind = "final" if situation == "any situation" else "refused"
        approved["setback"] = {"kind": kind, "detail": detail, "situation": situation}
    elif landing.get("step") == "waiting":
        retry_at = old.get("deadlines", {}).get("checks", 0)
        approved["setback"] = {"kind": "passing", "detail": detail, "situation": situation, "retry_at": retry_at}
    return approved


def _merge(old: Json) -> Json:
    """The request is kept so that the rules can call it off. Only the queue gives the clearance that it lacks."""
    kind, pulls = _REQUESTS.get(old["landing"].get("step")), open_pulls(old)
    return {"request": {"kind": kind, "pull": pulls[0]["ref"], "head": pulls[0]["head"]}} if kind and pulls else {}


def open_pulls(run: Json) -> list[Json]:
    return [linked["pull"] for linked in run.get("pulls", []) if linked["pull"].get("state", "open") == "open"]
