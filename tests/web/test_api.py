"""The HTTP API of a real daemon."""

import http.client
import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import httpx
import jsonschema
import msgspec
import pytest

from tests.cli.history import ended, keep
from tests.cli.machine import Machine, wait
from tests.scratch import PROJECT
from the_loop import wire
from the_loop.api.endpoints import ENDPOINTS
from the_loop.core.model.events import Remark, ShowTicket


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("api"))
    keep(machine, *(ended(number) for number in range(101, 106)))
    with machine.running():
        yield machine


@pytest.fixture(scope="module")
def agent(machine):
    return machine.agent()


@pytest.fixture(scope="module")
def neighbour(machine):
    return machine.agent()


@pytest.fixture(scope="module")
def api(machine):
    with httpx.Client(base_url=machine.url + wire.PREFIX, headers=bearer(machine.token), trust_env=False) as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_only_health_is_open(api, agent):
    for token in ("wrong", agent.token[:-1], agent.token.replace(".1.", ".2.")):
        for endpoint in ENDPOINTS:
            reply = api.request(endpoint.method, endpoint.path.format(ref=agent.ref), headers=bearer(token))
            assert reply.status_code == (200 if endpoint.path == "/health" else 401), endpoint.path


def test_an_agent_can_read_its_own_item_and_nothing_else(api, agent, neighbour):
    def opened(ref):
        tried = [endpoint for endpoint in ENDPOINTS if not endpoint.path.startswith("/agent/")]
        statuses = {}
        for endpoint in tried:
            path = endpoint.path.format(ref=ref)
            with api.stream(endpoint.method, path, params={"ref": ref}, headers=bearer(agent.token)) as reply:
                statuses[endpoint.path] = reply.status_code
        return {path: status for path, status in statuses.items() if status != 403}

    own = ("/health", "/items/{ref}", "/items/{ref}/check", "/items/{ref}/graph", "/events", "/events/stream")
    assert opened(agent.ref) == dict.fromkeys(own, 200)
    assert opened(neighbour.ref) == {"/health": 200}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example.test"},
        {"Host": "127.0.0.1.example.test:4114"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(api, machine, headers):
    assert api.get("/items", headers={"Origin": machine.url}).status_code == 200
    assert api.get("/items", headers=headers).status_code == 403
    assert api.get("/health", headers=headers).status_code == 403


def test_an_outsized_body_is_refused_whether_or_not_it_declares_its_length(api, machine):
    connection = http.client.HTTPConnection(machine.url.removeprefix("http://"))
    connection.request("POST", "/api/v1/gc", headers={"Content-Length": str(10**10), **bearer(machine.token)})
    assert connection.getresponse().status == 413
    connection.close()
    assert api.post("/gc", content=iter([b" " * wire.MAX_BODY_BYTES, b"{}"])).status_code == 413


@pytest.mark.parametrize(
    ("path", "content", "named"),
    [
        ("/items?limit=0", None, "limit"),
        ("/events?after=soon", None, "after"),
        ("/items/nonsense", None, "nonsense"),
        ("/items/local:1/commands", b'{"txt": "approve"}', "txt"),
        ("/items/local:1/commands", b'{"text": "approve"}', "Idempotency-Key"),
        ("/items/local:1/commands", b'{"text": "\xff"}', "not valid"),
        ("/agent/verbs", b'{"type": "Said"}', "Said"),
        ("/agent/verbs", b'{"x":' + b"[" * 100_000, "not valid"),
    ],
    ids=range(8),
)
def test_a_bad_request_is_told_its_fault(api, path, content, named):
    reply = api.request("POST" if content else "GET", path, content=content)
    assert reply.status_code == 400 and named in reply.json()["error"]


def test_lists_are_paged(api, agent):
    page = api.get("/items", params={"state": "ended", "limit": 2, "offset": 1}).json()
    assert ([card["number"] for card in page["items"]], page["total"]) == ([104, 103], 5)
    first, second, third = api.get("/events", params={"after": 0, "limit": 3}).json()["events"]
    assert api.get("/events", params={"before": third["id"]}).json()["events"] == [first, second]


def test_the_check_report_of_an_ended_item_is_archived(api):
    report = api.get(f"/items/{quote('octo/hello#101', safe='')}/check").json()
    assert report["ok"] and report["archived"]["outcome"] == "completed"
    assert api.get(f"/items/{quote('octo/hello#99', safe='')}/check").status_code == 404


def test_a_repeated_command_takes_effect_once_and_new_words_under_its_key_are_not_lost(machine, agent):
    for text in ("first words", "first words", "last words"):
        assert machine.client.command(agent.ref, text, literal=True, key="one").ok
    wait(lambda: "last words" in agent.heard())
    assert agent.heard().count("first words") == 1


def test_a_repeated_ticket_keeps_its_number_and_uses_no_other(machine):
    ticket = machine.ticket()
    first, again = (machine.client.open_local(ticket, key="one").ref for _ in range(2))
    assert first == again
    assert machine.client.open_local(ticket).ref == f"local:{int(first.partition(':')[2]) + 1}"


def test_a_ticket_needs_a_repository(api, machine):
    ticket = msgspec.structs.replace(machine.ticket(), repository=str(machine.cwd))
    reply = api.post("/items", content=msgspec.json.encode(ticket), headers={"Idempotency-Key": "one"})
    assert reply.status_code == 400 and "git repository" in reply.json()["error"]


def test_one_callers_key_neither_reads_nor_blocks_anothers(machine, agent, neighbour):
    assert "Say hello." in agent.client.verb(ShowTicket("shared")).text
    for answer in (
        neighbour.client.verb(Remark("shared", "From next door.")),
        machine.client.verb(Remark("shared", "From the operator."), agent.ref),
    ):
        assert answer.ok and "Say hello." not in answer.text


def test_only_an_agent_can_signal(api, agent):
    signal = {"type": "Signal", "generation": 0, "kind": "busy"}
    headers = {"Idempotency-Key": "one"}
    assert api.post("/agent/signals", json=signal, headers=headers).status_code == 403
    assert api.post("/agent/signals", json=signal, headers=headers | bearer(agent.token)).status_code == 202


def test_the_stream_resumes_from_the_last_event_id_and_then_is_live(api, machine, agent):
    first, second = machine.client.events(agent.ref, limit=2, after=0)
    resumed = {"Last-Event-ID": str(first["id"])}
    with api.stream("GET", "/events/stream", params={"ref": agent.ref, "after": 0}, headers=resumed) as reply:
        events = (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))
        assert next(events) == second
        last = machine.client.events(agent.ref, limit=1)[0]["id"]
        machine.client.command(agent.ref, "Live words.", literal=True)
        assert next(event for event in events if event["id"] > last)["work_item"] == agent.ref


def test_the_screen_and_documents_come_from_the_host(machine, agent):
    folder = agent.cwd / "docs/specs" / agent.id
    folder.mkdir(parents=True)
    (folder / "notes.md").write_text("# Notes\n")
    assert machine.client.view(agent.ref, "documents") == {"notes.md": "# Notes\n"}
    assert list(machine.client.view(agent.ref, "screen")) == ["screen"]


def test_metrics_are_in_prometheus_format(api):
    samples = [line for line in api.get("/metrics").text.splitlines() if not line.startswith("#")]
    assert 'the_loop_ended_items{outcome="completed"} 5' in samples
    assert all(re.fullmatch(r'the_loop_\w+(\{\w+="[\w-]+"\})? [\d.e+-]+', sample) for sample in samples)


def test_every_json_reply_fits_the_openapi_description(api, agent):
    described = api.get("/openapi.json").json()
    for endpoint in ENDPOINTS:
        if (endpoint.method, endpoint.media_type) == ("GET", "application/json"):
            reply = api.get(endpoint.path.format(ref=agent.ref), params={"subject": agent.ref})
            content = described["paths"][wire.PREFIX + endpoint.path]["get"]["responses"][str(reply.status_code)]
            schema = content["content"]["application/json"]["schema"]
            jsonschema.validate(reply.json(), {**schema, "components": described["components"]})


def test_the_manual_names_every_endpoint_and_its_sdk_example_runs(machine, agent):
    manual = (PROJECT / "docs/api.md").read_text()
    assert [one.path for one in ENDPOINTS if f"/{one.path.rpartition('/')[2]}`" not in manual] == []
    example = manual.partition("```python")[2].partition("```")[0]
    done = subprocess.run([sys.executable, "-c", example], env=machine.environ, capture_output=True, text=True)
    assert done.returncode == 0 and f"{agent.ref} agent" in done.stdout, done


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("caller", ["operator", "agent"])
def test_schemathesis_finds_no_server_error(tmp_path, caller):
    machine = Machine(tmp_path)
    keep(machine, ended(3))
    with machine.running():
        machine.agent()  # An item that is not the caller's.
        agent = machine.agent()
        described = machine.client.request("GET", "/api/v1/openapi.json", None, dict)
        (tmp_path / "openapi.json").write_text(json.dumps(described))
        token = agent.token if caller == "agent" else machine.token
        options = ["--url", machine.url, "--header", f"Authorization: Bearer {token}", "--seed", "1"]
        options += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        options += ["--exclude-path", "/api/v1/events/stream", "--max-examples", "25", "--request-timeout", "40"]
        options += ["--phases", "examples,coverage,fuzzing"]
        command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", *options]
        done = subprocess.run(command, cwd=tmp_path, env=machine.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in machine.state.log.read_text()
