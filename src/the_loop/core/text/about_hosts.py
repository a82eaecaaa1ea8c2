"""What people and agents are told about hosts that the sandbox refuses."""

HEADING = "**The sandbox refused a connection to `{host}`.**"
HOW = (
    "Say `the-loop allow {number}` for this item, `the-loop allow {number} always` for all of {repo}, or "
    "`the-loop deny {number}`. An allowed host can receive all that the agent can read."
)
PRIVATE = (
    f"{HEADING} Its address is private, so only the config can allow it: add it to `agent.allowHosts`, with its port."
)
ALLOWED_ONCE = "Allowed `{host}` for this item."
ALLOWED_ALWAYS = "Allowed `{host}` for all of {repo}. `the-loop deny {host}` takes that back."
DENIED = "Denied `{host}`."
NO_LONGER_ASKED = "The item has ended."
PENDING = "{reason}; {hosts} awaits `allow`"
WAITING = "the agent needs {host}, which the sandbox refused"

NOT_ALWAYS = "Only a host can be allowed always. Say `the-loop allow {number}`."
NOT_GRANTED = "Nobody has asked for `{host}` or allowed it here. If `allowHosts` lists it, take it out of the config."
ONLY_BY_CONFIG = "Only the config can allow `{host}`. Add it to `agent.allowHosts`."

TO_AGENT_ASKED = (
    "The sandbox refused a connection to {host}, and people have been asked to allow it. Go on without it if you can. "
    "If you cannot, say why with `the-loop ask`, naming the host, and end your turn. Look for no way around it."
)
TO_AGENT_REFUSED = (
    "The sandbox refused a connection to {host}. Go on without it if you can. If you cannot, say why with "
    "`the-loop ask`, and end your turn: a person can add it to `agent.allowHosts`."
)
TO_AGENT_ALLOWED = "{by} allowed {host}, which you can reach now. {note}"
TO_AGENT_DENIED = "{by} denied {host}, so go on without it. {note}"
