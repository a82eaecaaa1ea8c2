"""What is wrong with Slack just now, for `status`."""

from the_loop.core.model.ports import Inbox
from the_loop.integrations.slack.api import Failure


class Troubles:
    """Each source clears only its own trouble, so a post that works does not hide a socket that does not."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._by_source: dict[str, str] = {}

    def add(self, source: str, failure: Failure) -> None:
        if failure.code != "ratelimited":
            self._by_source[source] = str(failure)
            self._report()

    def clear(self, source: str) -> None:
        self._by_source.pop(source, None)
        self._report()  # Even with nothing to remove: an earlier run may have left a problem on show.

    def _report(self) -> None:
        self._inbox.report("slack", " ".join(list(dict.fromkeys(self._by_source.values()))[:3]) or None)
