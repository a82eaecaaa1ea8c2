"""The Slack app that the-loop needs."""

import json

SCOPES = (
    "channels:history",
    "channels:read",
    "chat:write",
    "groups:history",
    "groups:read",
    "reactions:write",
    "users:read",
)
FILES_SCOPE = "files:read"  # An app without it works, and its agents get no attachments.


def manifest() -> str:
    """Mentions arrive as ordinary messages, so `app_mentions:read` is not needed."""
    app = {
        "display_information": {"name": "the-loop", "description": "Takes a ticket to a merged pull request."},
        "features": {"bot_user": {"display_name": "the-loop", "always_online": False}},
        "oauth_config": {"scopes": {"bot": sorted([*SCOPES, FILES_SCOPE])}},
        "settings": {
            "event_subscriptions": {"bot_events": ["message.channels", "message.groups"]},
            "interactivity": {"is_enabled": True},
            "socket_mode_enabled": True,
            "token_rotation_enabled": False,
        },
    }
    return json.dumps(app, indent=2)
