"""What is said when a login's allowance is used up, or an item reaches a ceiling."""

USED_UP = "the agent's login is at its usage limit until {when}"
USAGE_LIMIT = (
    "⏳ The agent's login has reached its usage limit, which lifts on {when}. The agent is parked, and goes on by "
    "itself then. To try sooner, say `{resume}`."
)
AGENT_STOPPED = "the agent was stopped at a ceiling: {cause}"
COMMAND_STOPPED = "a command was stopped at a ceiling: {cause}"
AFTER_CEILING = (
    "You were stopped, with all that you had started, because this item reached a ceiling: {cause}. A person has let "
    "you go on. Find what took so much, and clear it up or avoid it, before you run it again."
)
