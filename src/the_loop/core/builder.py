"""The draft of one decision, which the rules write into."""

from the_loop.core.decision import Decision, Facts
from the_loop.core.model import refs
from the_loop.core.model.effects import (
    Button,
    ChatPost,
    ChatReact,
    ChatReply,
    ChatStatus,
    Effect,
    Lane,
    PostComment,
    React,
)
from the_loop.core.model.events import Answer, Verb
from the_loop.core.model.item import Item
from the_loop.core.model.services import Capabilities
from the_loop.core.model.values import Message, Origin
from the_loop.core.text import for_people
from the_loop.core.text.envelope import SYSTEM
from the_loop.core.text.outcomes import OUTCOMES
from the_loop.process.graph import Graph, Node
from the_loop.process.selection import Row


class Responder:
    """What can be done without an item: keep the record, and answer people where they typed."""

    def __init__(self, facts: Facts, item: Item | None = None) -> None:
        self.facts, self.now, self.settings = facts, facts.now, facts.settings
        self.decision = Decision(item)

    def do(self, *effects: Effect) -> None:
        self.decision.effects.extend(effects)

    def log(self, event: str, **fields: object) -> None:
        self.decision.records.append((event, fields))

    def because(self, reason: str) -> None:
        self.decision.reason = reason

    def answer(self, verb: Verb, text: str, ok: bool = True) -> None:
        self.answer_request(verb.request, ok, text)
        self.because("answered" if ok else "verb-refused")

    def say(self, origin: Origin, text: str, ok: bool = True) -> None:
        if origin.surface == "operator":
            self.answer_request(origin.id, ok, text)
        elif origin.surface == "slack":
            self.do(ChatReply(origin, text))
        else:
            self.do(PostComment(origin.place or self.facts.subject, text, thread=origin.thread))

    def notice(self, origin: Origin) -> None:
        if origin.surface == "slack":
            self.do(ChatReact(origin, "seen"))

    def accept(self, origin: Origin, reason: str, text: str) -> None:
        """A reaction says enough, except on the command line."""
        self.because(reason)
        if origin.surface == "operator":
            self.answer_request(origin.id, True, text)
        elif origin.surface == "slack":
            self.do(ChatReact(origin, "done"))
        elif origin.kind not in ("review", "ticket"):
            self.do(React(origin.place or self.facts.subject, origin, "done"))

    def refuse(self, origin: Origin, reason: str, text: str, **fields: object) -> None:
        self._dropped(origin, reason, fields)
        if origin.surface == "slack":
            self.do(ChatReact(origin, "refused"))
        self.say(origin, text, ok=False)

    def drop(self, origin: Origin, reason: str, **fields: object) -> None:
        """Let an input go with no reply in public."""
        self._dropped(origin, reason, fields)
        if origin.surface == "operator":
            self.answer_request(origin.id, False, OUTCOMES[reason])

    def _dropped(self, origin: Origin, reason: str, fields: dict[str, object]) -> None:
        self.because(reason)
        self.log("channel.dropped", reason=reason, channel=origin.surface, url=origin.url, **fields)

    def answer_request(self, key: str, ok: bool, text: str) -> None:
        if key:
            item = self.decision.item
            self.decision.answers.setdefault(key, Answer(ok, text, item.ref if item else ""))


class DecisionBuilder(Responder):
    """One event's effect on one item. `item` is a copy that the rules change freely."""

    def __init__(self, facts: Facts, item: Item) -> None:
        super().__init__(facts, item)
        self.item, self.session = item, item.agent
        self._graph = facts.graph

    @property
    def graph(self) -> Graph:
        assert self._graph is not None, "the item has entered no graph"
        return self._graph

    def adopt(self, graph: Graph) -> None:
        self._graph = self.decision.graph = graph

    @property
    def node(self) -> Node:
        return self.graph.node(self.item.node)

    @property
    def kind(self) -> str:
        """The kind of the current node, or nothing before the first."""
        return self.node.kind if self.item.node else ""

    @property
    def can(self) -> Capabilities:
        """Of the ticket's service. A pull request's may be another."""
        return refs.can(self.item.ref)

    @property
    def path(self) -> list[Node]:
        return self.graph.path(self.item.run.selections.skipped, self.item.run.selections.opted_in)

    def after(self, node: Node) -> Node:
        """The next node that this item walks."""
        return self.on_path(node.next)

    def on_path(self, node_id: str) -> Node:
        walked = {node.id for node in self.path}
        node = self.graph.node(node_id)
        while node.id not in walked and node.next:
            node = self.graph.node(node.next)
        return node

    def abandon(self, lane: Lane) -> None:
        """Drop what the lane has yet to do, and end what it is doing."""
        self.decision.abandoned.append(lane)
        self.decision.effects = [effect for effect in self.decision.effects if effect.lane != lane]

    def set_deadline(self, name: str, seconds: float) -> None:
        self.item.deadlines[name] = self.now + seconds

    def clear_deadlines(self, *names: str) -> None:
        for name in names:
            self.item.deadlines.pop(name, None)

    def tell(self, text: str, sender: str = SYSTEM, url: str = "") -> int:
        """Queue a message for the agent, and return its number."""
        self.session.queued += 1
        self.decision.messages.append(Message(self.session.queued, sender, text, url))
        return self.session.queued

    def post(self, text: str, tag: str = "", place: str = "", thread: str = "", of_agent: bool = False) -> None:
        self.item.run.spending.spoke = True
        self.do(PostComment(place or self.item.ref, text, tag, thread, of_agent))

    def chat(
        self, text: str, tag: str = "", buttons: tuple[Button, ...] = (), rows: tuple[Row, ...] = (), move: bool = False
    ) -> None:
        item = self.item
        if self.settings.slack and not item.run.parent:
            if not item.conversation.in_chat:
                self.chat_status(for_people.heading(item))
            self.do(ChatPost(item.ref, text, item.conversation.room, tag, buttons, rows, move))

    def chat_status(self, text: str) -> None:
        if self.settings.slack and not self.item.run.parent:
            self.item.conversation.in_chat = True
            self.do(ChatStatus(self.item.ref, text, self.item.conversation.room))

    def announce(self, text: str, tag: str = "", buttons: tuple[Button, ...] = (), place: str = "") -> None:
        """Say something wherever people follow the item."""
        self.log("comment.posted", by=SYSTEM, text=text)
        self.post(text, tag, place)
        self.chat(text, tag, buttons)

    def decided(self, origin: Origin, reason: str, by: str, text: str) -> None:
        """Accept a person's decision. The ticket is the record, so one made elsewhere is written there."""
        self.accept(origin, reason, text)
        if origin.surface != refs.service_of(self.item.ref):
            self.post(for_people.decided_elsewhere(text, by, origin))
