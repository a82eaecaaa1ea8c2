"""What people are told about a ticket that has not had its turn."""

BLOCKED = "blocked by {tickets}"
READING = "reading what it is blocked by"
CANCELLED = "it is blocked by {ticket}, which was closed without its work being done"
UNKNOWN = "it is blocked by {ticket}, which cannot be read"
CYCLE = "its blockers go round in a circle: {path}"
NOT_STARTING = (
    "⏸️ **This does not start**, because {cause}. Change what blocks it, or say `the-loop resume` to start it anyway."
)
STARTS_ANYWAY = "It starts without waiting for {tickets}."
ALL_PAUSED = "all work is paused (`the-loop resume --all`)"
PRIORITIES = {1: "urgent", 2: "high priority", 4: "low priority", 5: "lowest priority"}
