"""The peer, PyPI's `the-loopy-one`, as a black box: its executable, its config files and what it asks of GitHub."""

import asyncio
import json
import os
import socket
import subprocess
import sys

from aiohttp import web

from benchmarks.rig import TICKET, Side, merged
from tests.fakes.github import FakeGitHub, shapes
from tests.fakes.github.model import PERSON

HOST, LABEL = "github.example", "the-loop: auto-execute"
WEBHOOK_PORT, API_PORT = 8787, 4114


def isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolate():
    """Carry on in a network namespace that has only loopback, so that the peer can reach nothing but the fakes."""
    if not isolated():
        flags = "--net" if os.geteuid() == 0 else "-rn"
        os.execvp("unshare", ["unshare", flags, sys.executable, "-m", "benchmarks", *sys.argv[1:]])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, env={"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"})


class PeersGitHub(FakeGitHub):
    """The same fake, with the GraphQL queries that only the peer makes."""

    def _answer(self, request, http):
        if not request.path.endswith("/graphql"):
            return super()._answer(request, http)
        self.used += 1
        return web.json_response({"data": self._query(request.body["query"], request.body["variables"])})

    def _query(self, query, variables):
        def page(entries, describe):
            start = int(variables.get("after") or 0)
            end = start + variables["first"]
            more = {"hasNextPage": end < len(entries), "endCursor": str(end)}
            return {"nodes": [_written(one) | describe(one) for one in entries[start:end]], "pageInfo": more}

        issues = self.find_repo("octo/hello").issues
        if "issueOrPullRequest" in query:
            comments = page(issues[variables["number"]].comments, lambda comment: {"body": comment.body})
            return {"repository": {"issueOrPullRequest": {"comments": comments}}}
        if "issues(states" in query:
            still_open = [issue for issue in issues.values() if not issue.closed]
            return {"repository": {"hasIssuesEnabled": True, "issues": page(still_open, _listed)}}
        return {"repository": {"pullRequests": page([], _listed)}} if "pullRequests(states" in query else {}


def _written(entry):
    times = {"createdAt": shapes.stamp(entry.created), "updatedAt": shapes.stamp(entry.updated)}
    return {"id": entry.node_id, "url": entry.url, "author": {"login": entry.author}, **times}


def _listed(issue):
    return {"number": issue.number, "title": issue.title, "labels": {"nodes": [{"name": LABEL}]}}


class Peer(Side):
    """With `gateway`, its best set-up: the durable gateway and serial dispatch, the one in which it loses nothing."""

    GitHub, webhook_port = PeersGitHub, WEBHOOK_PORT

    def __init__(self, executable, cache, settings=None, gateway=True):
        assert isolated(), "The peer runs only in a loopback-only network namespace."
        # Its bytecode is compiled on the first run, and kept outside its installation.
        super().__init__(settings, {"PYTHONPYCACHEPREFIX": str(cache)})
        self.executable, self.gateway = executable, gateway

    def configure(self):
        self.log = self.root / "state/logs/events.jsonl"
        # It clones from the repository's web address.
        with (self.root / "home/.gitconfig").open("a") as config:
            config.write(f'[url "{self.repo.path}"]\ninsteadOf = {self.repo.web}.git\n')
        on = {"enabled": True}
        settings = {
            "version": "0.12.0",
            "state": {"root": str(self.root / "state")},
            "eventLog": {"path": str(self.log)},
            "repositories": [self.repo.name],
            "webhooks": {"ghWebhook": {"enabled": not self.gateway}},
            "polling": {"enabled": False, "sources": [{"provider": "github"}]},
            "channels": {"ledger": "github"},
            "integrations": {"github": {"host": HOST, "api": {"baseUrl": self.github.url}}},
            "routing": {
                **on,
                **dict.fromkeys(["control", "reactions", "announce"], on),  # Without these it ignores `baseUrl`.
                "authorizedUsers": [PERSON],
                "spawnOnUnmatched": "labeled",
                "maxConcurrentDispatches": 1,
                "workspace": {"root": str(self.root / "work")},
                "harnessPlugins": {"marketplaceRepo": ""},
            },
        }
        if self.gateway:
            settings["gateway"] = {"url": f"http://127.0.0.1:{WEBHOOK_PORT}", "actors": {"github": [PERSON]}}
            gateway = {
                "version": "1",
                "state": {"root": str(self.root / "gateway")},
                "listen": {"host": "127.0.0.1", "port": WEBHOOK_PORT},
                "repositories": [self.repo.name],
                "github": {"webhook": on},
                "slack": {"socket": {"enabled": False}, "post": {"enabled": False}},
            }
            self.write_config("gateway-config.yaml", gateway)
        self.write_config("cli-config.yaml", merged(settings, self.settings))

    async def start(self):
        if self.gateway:
            await self.cli("gateway", "start")
        ready = await self.launch(["start"], (WEBHOOK_PORT, "/health"), (API_PORT, "/api/v1/health"))
        await asyncio.sleep(2 * self.gateway)  # The instance registers with the gateway.
        return ready

    def open_issue(self, body=TICKET):
        issue = super().open_issue(body)
        issue.labels.append(LABEL)
        return issue

    def events(self, name):
        lines = self.log.read_text().splitlines(keepends=True)
        return [row for row in (json.loads(line) for line in lines if line.endswith("\n")) if row["event"] == name]
