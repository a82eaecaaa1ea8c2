"""What a Slack workspace holds."""

import re
from dataclasses import dataclass, field

BOT, BOT_ID, APP_ID = "U0LOOP", "B0LOOP", "A0LOOP"


@dataclass(eq=False)
class Message:
    channel: "Channel" = field(repr=False)
    data: dict
    reactions: list = field(default_factory=list)
    edits: int = 0

    @property
    def ts(self):
        return self.data["ts"]

    @property
    def root(self):
        return self.data.get("thread_ts")

    @property
    def from_bot(self):
        return self.data.get("user") == BOT

    @property
    def replies(self):
        return [message for message in self.channel.messages if message.root == self.ts]

    @property
    def sections(self):
        return [block["text"] for block in self.data.get("blocks", []) if block["type"] == "section"]

    @property
    def text(self):
        """What is on screen: the blocks if there are any."""
        return "\n".join(section["text"] for section in self.sections) or self.data["text"]

    @property
    def pings(self):
        """Whom Slack would notify."""
        marked = re.findall(r"<([!@][^>|]*)", f"{self.data['text']} {self.text}")
        parsed = " ".join(section["text"] for section in self.sections if not section.get("verbatim"))
        return marked + re.findall(r"@(?:here|channel|everyone)", parsed)

    @property
    def controls(self):
        blocks = [block for block in self.data.get("blocks", []) if block["type"] == "actions"]
        return [(block, element) for block in blocks for element in block["elements"]]

    @property
    def buttons(self):
        return [element["text"]["text"] for _, element in self.controls if element["type"] == "button"]

    @property
    def boxes(self):
        """Whether each option is ticked, by value."""
        return {
            option["value"]: option in initial_options(element)
            for _, element in self.controls
            for option in element.get("options", [])
        }

    def snapshot(self):
        """The message as a screen that has not refreshed still shows it."""
        return Message(self.channel, dict(self.data))

    def wire(self):
        if replies := self.replies:
            return self.data | {"thread_ts": self.ts, "reply_count": len(replies), "latest_reply": replies[-1].ts}
        return dict(self.data)


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    private: bool = False
    invited: bool = True
    archived: bool = False
    messages: list = field(default_factory=list, repr=False)

    @property
    def top(self):
        return [message for message in self.messages if not message.root]

    @property
    def posts(self):
        """The bot's messages, in threads or not."""
        return [message for message in self.messages if message.from_bot]

    def find(self, words):
        """The bot's newest message with these words."""
        return next((message for message in reversed(self.posts) if words in message.text), None)

    def at(self, ts):
        return next((message for message in self.messages if message.ts == ts), None)

    def wire(self):
        return {"id": self.id, "name": self.name, "is_private": self.private, "is_archived": self.archived}


def initial_options(element):
    return list(filter(None, [*element.get("initial_options", []), element.get("initial_option")]))
