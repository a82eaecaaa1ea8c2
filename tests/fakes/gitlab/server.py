"""The fake's HTTP side. Faults, the request log and git are the fake GitHub's."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import time
from email.utils import formatdate
from types import SimpleNamespace
from urllib.parse import unquote

import aiohttp
from aiohttp import web

from tests.fakes.github.model import Refusal
from tests.fakes.github.server import FakeGitHub, Fault, Request
from tests.fakes.github.webhooks import Webhooks
from tests.fakes.gitlab import rest, shapes
from tests.fakes.gitlab.project import Project


def signed(delivery, secret, at):
    """The body and headers. A signing token signs, and any other secret goes as it is."""
    body, headers = json.dumps(delivery.payload).encode(), {"idempotency-key": delivery.guid}
    if not secret.startswith("whsec_"):
        return body, {**headers, "x-gitlab-token": secret}
    digest = hmac.digest(base64.b64decode(secret[6:]), f"{delivery.guid}.{int(at)}.".encode() + body, "sha256")
    signature = f"v1,{base64.b64encode(digest).decode()}"
    return body, {
        **headers,
        "webhook-id": delivery.guid,
        "webhook-timestamp": str(int(at)),
        "webhook-signature": signature,
    }


class Hooks(Webhooks):
    def __init__(self, now):
        super().__init__()
        self._now = now

    async def run(self):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
            while True:
                url, delivery = await self._queue.get()
                body, headers = signed(delivery, self.secret, self._now())
                try:
                    async with session.post(url, data=body, headers=headers) as response:
                        delivery.status = response.status
                except aiohttp.ClientError:
                    delivery.status = 0
                self._queue.task_done()


class Call:
    def __init__(self, gitlab, request, url):
        self.gitlab, self.method, self.query, self.body = gitlab, request.method, request.query, request.body
        self.status, self.headers, self._url = 201 if request.method == "POST" else 200, {}, url

    def page(self, listed, shape=lambda one: one):
        """No totals. With a `page_limit`, pages are short without being the last."""
        number, size = int(self.query.get("page", 1)), min(int(self.query.get("per_page", 20)), self.gitlab.page_limit)
        if len(listed) > number * size:
            self.headers["Link"] = f'<{self._url.update_query(page=number + 1)}>; rel="next"'
        return list(map(shape, listed[(number - 1) * size : number * size]))


class FakeGitLab(FakeGitHub):
    """With `limits`, it allows `quota` requests a minute."""

    token = "glpat-" + "madeup" * 4

    def __init__(self, root, *, login="loop-bot", limits=True, **_):
        super().__init__(root, login=login, limits=limits)
        self.webhooks, self.quota, self.reset, self.scopes = Hooks(self.second), 2000, 0, ["api"]

    def second(self):
        return time.time() + self._offset

    def create_repo(self, name="octo/hello", files=None, default_branch="main"):
        repo = self.names[name.lower()] = Project(self, name, default_branch)
        if files != {}:
            repo.push(default_branch, files or {"README.md": "hello\n"}, "Begin")
        return repo

    def find_repo(self, name_or_id):
        return super().find_repo(name_or_id.removeprefix("gitlab:"))

    async def _handle(self, http):
        raw = await http.content.read()
        if not http.path.startswith("/api/"):
            name, _, rest_of_path = http.path[1:].partition(".git/")
            kept = {key: getattr(http, key) for key in ("headers", "query_string", "method", "content_type")}
            path = f"/git/{self.find_repo(name).path.name}/{rest_of_path}"
            return await self._serve_git(SimpleNamespace(path=path, **kept), raw)
        token, path = http.headers.get("Authorization", "").partition(" ")[2], http.rel_url.raw_path
        body = json.loads(raw) if raw else None
        request = Request(http.method, path.removeprefix("/api/v4"), dict(http.query), body, token, time.monotonic())
        self.requests.append(request)
        fault = next((f for f in self._faults if f.times > 0 and re.search(f.match, str(request))), Fault("", 1))
        fault.times -= 1
        response = self._answer(request, http, fault)
        request.status = response.status
        await (fault.gate.wait() if fault.gate else asyncio.sleep(0))
        if fault.lose_reply:
            http.transport.abort()
        return response

    def _answer(self, request, http, fault):
        call = Call(self, request, http.url)
        try:
            if fault.status:
                call.headers |= {"Retry-After": str(fault.retry_after)} if fault.retry_after else {}
                raise Refusal(fault.status, fault.message)
            self._admit(call, request.token)
            result = self._route(call, request.path)
        except Refusal as refusal:
            call.status, result = refusal.status, {"message": refusal.body["message"]}
        except AssertionError as error:
            self.violations.append(str(error))
            raise
        body = result if isinstance(result, bytes) else json.dumps(result).encode()
        call.headers |= {"Date": formatdate(self.second(), usegmt=True), "ETag": f'W/"{hashlib.md5(body).hexdigest()}"'}
        if call.status == 200 and http.headers.get("If-None-Match") == call.headers["ETag"]:
            call.status, body = 304, None
        return web.Response(status=call.status, body=body, headers=call.headers, content_type="application/json")

    def _admit(self, call, token):
        """A 304 costs as much as any other answer."""
        if not self._valid(token):
            raise Refusal(401, "401 Unauthorized")
        call.login = self.tokens[token]
        if call.method != "GET" and "api" not in self.scopes:
            raise Refusal(403, "insufficient_scope")
        if self.limits:
            if self.second() >= self.reset:
                self.used, self.reset = 0, int(self.second()) + 60
            self.used += 1
            quota = {"Limit": self.quota, "Remaining": self.remaining, "Reset": self.reset}
            call.headers |= {f"RateLimit-{name}": str(value) for name, value in quota.items()}
            if self.used > self.quota:
                call.headers["Retry-After"] = str(self.reset - int(self.second()))
                raise Refusal(429, "Retry later")

    def _route(self, call, path):
        if found := re.fullmatch("/projects/([^/]+)(.*)", path):
            call.repo = self.find_repo(unquote(found[1]))
            if not (call.repo and call.repo.visible):
                raise Refusal(404, "404 Project Not Found")
            return rest.answer(call, unquote(found[2]))
        call.status = 200
        match path:
            case "/api/graphql":
                return rest.graphql(call)
            case "/user":
                return shapes.user(call.login)
            case "/users":
                return [shapes.user(call.query["username"])]
            case "/personal_access_tokens/self":
                return {"scopes": self.scopes, "expires_at": None}
        raise Refusal(404, "404 Not Found")
