"""The Web API's methods. Each takes the workspace and the call's arguments."""

from tests.fakes.slack import limits
from tests.fakes.slack.workspace import APP_ID, BOT, BOT_ID


class NotOk(Exception):
    def __init__(self, error, **more):
        self.body = {"ok": False, "error": error, **more}


def _need(slack, scope):
    if scope not in slack.scopes:
        raise NotOk("missing_scope", needed=scope, provided=",".join(slack.scopes))


def _channel(slack, args, access, member=True):
    channel = slack.channels.get(args.get("channel"))
    if channel is None or (channel.private and not channel.invited):
        raise NotOk("channel_not_found")
    writes = access.endswith(":write")
    _need(slack, access if writes else f"{'groups' if channel.private else 'channels'}:{access}")
    if writes and channel.archived:
        raise NotOk("is_archived")
    if member and not channel.invited:
        raise NotOk("not_in_channel")
    return channel


def _message(channel, ts, error="message_not_found"):
    if message := channel.at(ts):
        return message
    raise NotOk(error)


def _page(slack, args, field, values):
    start = int(args.get("cursor", 0))
    end = start + min(int(args.get("limit", 100)), slack.page_size)
    return {field: values[start:end], "response_metadata": {"next_cursor": str(end) if end < len(values) else ""}}


def _messages(slack, args, messages):
    page = _page(slack, args, "messages", messages)
    hidden = () if args.get("include_all_metadata") in ("1", "true") else ("metadata",)
    shown = [{key: value for key, value in message.wire().items() if key not in hidden} for message in page["messages"]]
    return page | {"messages": shown}


def _after(args, messages):
    return [message for message in messages if float(message.ts) > float(args.get("oldest", 0))]


def _valid(slack, faults, error):
    if faults:
        slack.violations += faults
        raise NotOk(error, errors=faults)


def _content(slack, args):
    _valid(slack, limits.message_faults(args.get("text"), args.get("blocks")), "invalid_blocks")
    return {field: args[field] for field in ("text", "blocks", "metadata") if field in args}


def _listed(slack, args):
    private = "private_channel" in args.get("types", "")
    for scope in ("channels:read", "groups:read")[: 1 + private]:
        _need(slack, scope)
    return [channel for channel in slack.channels.values() if not channel.private or (private and channel.invited)]


def auth_test(slack, args):
    return {"url": "https://octo.slack.test/", "team": "Octo", "user": "the-loop", "user_id": BOT, "bot_id": BOT_ID}


def apps_connections_open(slack, args):
    return {"url": slack.socket_url()}


def chat_postMessage(slack, args):
    channel = _channel(slack, args, "chat:write")
    thread = _message(channel, args["thread_ts"], "thread_not_found") if "thread_ts" in args else None
    message = slack.add(thread or channel, {"user": BOT, "bot_id": BOT_ID, "app_id": APP_ID, **_content(slack, args)})
    slack.announce(message)
    return {"channel": channel.id, "ts": message.ts, "message": message.wire()}


def chat_update(slack, args):
    message = _message(_channel(slack, args, "chat:write"), args["ts"])
    if not message.from_bot:
        raise NotOk("cant_update_message")
    slack.change(message, _content(slack, args), edited=True)
    return {"channel": message.channel.id, "ts": message.ts}


def chat_delete(slack, args):
    message = _message(_channel(slack, args, "chat:write"), args["ts"])
    if not message.from_bot:
        raise NotOk("cant_delete_message")
    slack.delete(message)
    return {}


def reactions_add(slack, args):
    message = _message(_channel(slack, args, "reactions:write"), args["timestamp"])
    if args["name"] in message.reactions:
        raise NotOk("already_reacted")
    message.reactions.append(args["name"])
    return {}


def conversations_history(slack, args):
    channel = _channel(slack, args, "history")
    shown = [m for m in channel.messages if not m.root or m.data.get("subtype") == "thread_broadcast"]
    return _messages(slack, args, _after(args, shown)[::-1])


def conversations_replies(slack, args):
    root = _message(_channel(slack, args, "history"), args["ts"], "thread_not_found")
    return _messages(slack, args, [root, *_after(args, root.replies)])


def conversations_info(slack, args):
    channel = _channel(slack, args, "read", member=False)
    return {"channel": channel.wire() | {"is_member": channel.invited}}


def conversations_list(slack, args):
    return _page(slack, args, "channels", [c.wire() | {"is_member": c.invited} for c in _listed(slack, args)])


def users_conversations(slack, args):
    return _page(slack, args, "channels", [channel.wire() for channel in _listed(slack, args) if channel.invited])


def users_list(slack, args):
    _need(slack, "users:read")
    return _page(slack, args, "members", list(slack.users.values()))


def users_info(slack, args):
    _need(slack, "users:read")
    if args["user"] not in slack.users:
        raise NotOk("user_not_found")
    return {"user": slack.users[args["user"]]}


def views_open(slack, args):
    if args["trigger_id"] not in slack.triggers:
        raise NotOk("invalid_trigger_id")
    if not (user := slack.triggers[args["trigger_id"]]):
        raise NotOk("exchanged_trigger_id")
    _valid(slack, limits.view_faults(args["view"]), "invalid_arguments")
    slack.triggers[args["trigger_id"]] = None
    slack.forms[user] = args["view"] | {"id": slack.new_id("V")}
    return {"view": slack.forms[user]}


TAKE_JSON = (chat_postMessage, chat_update, chat_delete, reactions_add, views_open, auth_test, apps_connections_open)
TAKE_FORMS = (
    conversations_history,
    conversations_replies,
    conversations_info,
    conversations_list,
    users_conversations,
    users_list,
    users_info,
)
METHODS = {method.__name__.replace("_", "."): method for method in (*TAKE_JSON, *TAKE_FORMS)}
