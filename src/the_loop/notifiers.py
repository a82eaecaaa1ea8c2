"""The ways in which this machine can get its owner's attention, each as a command for a title and a body."""

import html
import importlib.util
import shutil
import sys
from collections.abc import Callable, Mapping

PHONE_URLS = "APPRISE_URLS"
_APPLE_SCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
_APPRISE = "from apprise.cli import main; main()"

Notifier = Callable[[str, str], list[str]]


def available(environ: Mapping[str, str]) -> dict[str, Notifier]:
    found: dict[str, Notifier] = {}
    search = environ.get("PATH", "")
    if apple := shutil.which("osascript", path=search):
        found["desktop"] = lambda title, body: [apple, "-e", _APPLE_SCRIPT, title, body]
    elif (sender := shutil.which("notify-send", path=search)) and environ.get("DBUS_SESSION_BUS_ADDRESS"):
        found["desktop"] = lambda title, body: [sender, "--", title, html.escape(body, quote=False)]
    if environ.get(PHONE_URLS) and importlib.util.find_spec("apprise"):
        found["phone"] = lambda title, body: [sys.executable, "-Pc", _APPRISE, f"--title={title}", f"--body={body}"]
    return found
