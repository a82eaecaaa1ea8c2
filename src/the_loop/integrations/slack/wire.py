"""What Slack sends, as far as we read it, and what we ask it to hand back."""

from typing import Annotated, Any

from msgspec import Meta, Struct

Ts = Annotated[str, Meta(pattern=r"^[0-9]{1,12}\.[0-9]{1,9}$")]


class File(Struct):
    name: str | None = None
    permalink: str = ""
    url_private: str | None = None
    url_private_download: str | None = None


class Attachment(Struct):
    text: str = ""
    is_share: bool = False  # A forwarded message, as opposed to a link preview.


class Message(Struct):
    ts: Ts
    subtype: str | None = None
    user: str | None = None
    bot_id: str | None = None
    app_id: str | None = None
    text: str | None = None
    thread_ts: Ts | None = None
    parent_user_id: str | None = None
    latest_reply: Ts | None = None
    edited: dict[str, Any] | None = None
    files: tuple[File, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    blocks: tuple[dict[str, Any], ...] | None = None
    metadata: dict[str, Any] | None = None

    @property
    def root(self) -> str:
        """The thread that this replies in. A thread's first message names itself, and is no reply."""
        return self.thread_ts if self.thread_ts and self.thread_ts != self.ts else ""


class Deletion(Struct):
    """A `message_deleted` event."""

    channel: str
    deleted_ts: Ts
    previous_message: Message | None = None


class Named(Struct):
    id: str


class Option(Struct):
    value: str


class Action(Struct):
    type: str
    action_id: str
    block_id: str
    action_ts: Ts
    value: str = ""
    selected_options: tuple[Option, ...] = ()
    selected_option: Option | None = None


class Press(Struct):
    """A `block_actions` payload."""

    user: Named
    channel: Named
    message: Message
    actions: tuple[Action]
    trigger_id: str = ""


class Field(Struct):
    value: str | None = None


class ViewState(Struct):
    values: dict[str, dict[str, Field]]


class View(Struct):
    id: str
    private_metadata: str
    state: ViewState


class Submission(Struct):
    """A `view_submission` payload."""

    user: Named
    view: View


class Choice(Struct):
    """A button's value. It names its item, because a room may pass to another while the button is still there."""

    item: str
    label: str
    says: str
    gate: int
    asks: str


class Pressed(Struct):
    """A press, which travels with its form until the note is written."""

    choice: Choice
    channel: str
    ts: str
    root: str
