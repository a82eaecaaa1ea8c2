"""Who holds a token: the operator, or the agent of one item."""

import base64
import hmac
import secrets

from the_loop.core.model.ports import Inbox
from the_loop.paths import StateDir


class Tokens:
    def __init__(self, state: StateDir, inbox: Inbox) -> None:
        self._inbox, self.admits_operator = inbox, True
        state.operator_token.touch(mode=0o600)
        if not state.operator_token.read_text().strip():
            state.operator_token.write_text(f"loop_{secrets.token_urlsafe(32)}")
        self.operator = state.operator_token.read_text().strip()

    def is_operator(self, token: str) -> bool:
        return self.admits_operator and hmac.compare_digest(token.encode(), self.operator.encode())

    def for_agent(self, item: str, epoch: int) -> str:
        claim = f"{base64.urlsafe_b64encode(item.encode()).decode().rstrip('=')}.{epoch}"
        return f"loop_agent_{claim}.{hmac.new(self.operator.encode(), claim.encode(), 'sha256').hexdigest()}"

    def agent_item(self, token: str) -> str | None:
        """The item whose current agent holds this token."""
        try:
            ref = base64.urlsafe_b64decode(token.removeprefix("loop_agent_").partition(".")[0] + "==").decode()
        except ValueError:
            return None
        item = self._inbox.item(ref)
        if item and hmac.compare_digest(token.encode(), self.for_agent(item.ref, item.agent.epoch).encode()):
            return item.ref
        return None
