"""What holds of a fleet with no Temporal server at hand."""

import os
import subprocess
import sys

import pytest
import yaml
from starlette.exceptions import HTTPException

from tests import scratch
from the_loop import config
from the_loop.api.git_relay import branches_set_by
from the_loop.core.model.ports import Refused
from the_loop.errors import UsageError
from the_loop.fleet.protocol import Outcome, Report
from the_loop.fleet.sealing import LIMIT, Seal

ONE_MACHINE = """
import asyncio, os, sys
from the_loop import config
from the_loop.cli import main
from the_loop.cli.commands import sessions, status
from the_loop.cli.setup import checks
from the_loop.daemon.main import Clock, Daemon, LiveConfig

stop = asyncio.Event()
stop.set()
asyncio.run(Daemon(LiveConfig(config.locate(None, os.environ), os.environ), os.environ, Clock()).run(stop))
main.cli.main(["status"], standalone_mode=False)
print([name for name in sys.modules if name.startswith(("temporalio", "the_loop.fleet"))])
"""


def configured(tmp_path, settings):
    path = tmp_path / "config.yaml"
    path.write_text(yaml.safe_dump(settings))
    return scratch.environment(tmp_path / "home", THE_LOOP_CONFIG=str(path))


def test_one_machine_imports_nothing_of_the_fleet(tmp_path):
    environ = configured(tmp_path, {"service": {"port": 0}})
    done = subprocess.run([sys.executable, "-c", ONE_MACHINE], env=environ, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "[]", done.stderr


@pytest.mark.parametrize(
    ("fleet", "fault"),
    [
        ({"host": "0.0.0.0"}, "in the clear"),
        ({"host": "127.example.test"}, "in the clear"),
        ({"certPath": "loop.pem"}, "go together"),
        ({"temporal": {"address": "https://temporal.example.test"}}, "a host and a port"),
        ({"host": "0.0.0.0", "behindTlsProxy": True}, None),
        ({"host": "0.0.0.0", "certPath": "loop.pem", "keyPath": "loop.key"}, None),
    ],
)
def test_off_loopback_the_api_needs_tls_or_a_proxy(tmp_path, fleet, fault):
    environ = configured(tmp_path, {"fleet": fleet})
    if fault:
        with pytest.raises(UsageError, match=fault):
            config.load(tmp_path / "config.yaml", environ)
    else:
        assert config.load(tmp_path / "config.yaml", environ).fleet.host == "0.0.0.0"


@pytest.mark.parametrize(("url", "fault"), [("http://loop.example.test", "in the clear"), ("loop:4115", "not the")])
def test_a_worker_refuses_a_url_that_would_expose_its_token(url, fault):
    from the_loop.fleet.uplink import Uplink

    with pytest.raises(UsageError, match=fault):
        Uplink(url, "loop_worker_w1.made-up", {})


def test_a_sealed_message_opens_only_for_its_worker_workflow_and_purpose():
    sealed = Seal("token", "key").close(Outcome(refusal="private"))
    assert Seal("token", "key").open(sealed, Outcome).refusal == "private"
    for token, key, kind in (("other", "key", Outcome), ("token", "other", Outcome), ("token", "key", Report)):
        with pytest.raises(Refused):
            Seal(token, key).open(sealed, kind)
    with pytest.raises(Refused, match="even compressed"):
        Seal("token", "key").close(Outcome(refusal=os.urandom(LIMIT).hex()))


def line(text):
    return b"%04x%b" % (len(text) + 4, text)


OLD, NEW = b"a" * 40, b"b" * 40
OWN = line(b"%b %b refs/heads/own\0 report-status side-band-64k" % (OLD, NEW))


def test_the_branches_of_a_push_are_read_from_its_commands_and_not_from_its_pack():
    other = line(b"%b %b refs/heads/other\n" % (OLD, NEW))
    assert branches_set_by(line(b"shallow %b\n" % OLD) + OWN + other + b"0000PACK" + OWN) == ["own", "other"]
    assert branches_set_by(b"0000") == []  # git sends this before a large push.


@pytest.mark.parametrize(
    "push",
    [
        b"",
        OWN,
        OWN[:-5],
        OWN + b"0001" + OWN + b"0000",
        OWN + b"0004" + OWN + b"0000",
        OWN + line(b"%b %b refs/tags/v1" % (OLD, NEW)) + b"0000",
        OWN + line(b"%b %b refs/heads/own" % (OLD, b"0" * 40)) + b"0000",
        line(b"push-cert\0") + OWN + b"0000",
    ],
    ids=range(8),
)
def test_a_push_that_is_cut_short_or_does_more_than_set_branches_is_refused(push):
    with pytest.raises(HTTPException):
        branches_set_by(push)
