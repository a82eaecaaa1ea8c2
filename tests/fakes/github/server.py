"""The fake's HTTP side: tokens, quota, ETags, redirects, faults and the request log."""

import asyncio
import base64
import contextlib
import hashlib
import itertools
import json
import re
import time
from dataclasses import dataclass
from email.utils import formatdate, parsedate_to_datetime

from aiohttp import web

from tests.fakes.github import bare, graph, rest
from tests.fakes.github.model import Refusal
from tests.fakes.github.repository import Repository
from tests.fakes.github.webhooks import Webhooks
from tests.scratch import NODE_MODULES

SECONDARY_LIMIT = "You have exceeded a secondary rate limit."
FORBIDDEN = "Resource not accessible by personal access token"
APP_ONLY = re.compile(r"/app(/.*)?|.*/installation")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: object
    token: str
    at: float  # By `time.monotonic`.
    status: int = 0

    def __str__(self):
        return f"{self.method} {self.path}"


@dataclass
class Fault:
    match: str
    times: float
    status: int = 0  # Zero means that the request is served.
    message: str = ""
    retry_after: float | None = None
    lose_reply: bool = False
    gate: asyncio.Event | None = None

    def end(self):
        self.times = 0
        if self.gate:
            self.gate.set()


class FakeGitHub:
    """`login` owns `token`. Without `limits` it is an Enterprise Server whose rate limiting is off.

    With `validate`, whatever departs from GitHub's published contracts is listed in `violations` and fails `stop`.
    The contracts are npm packages, and a test of the `slow` tier fails without them.
    """

    token = "ghp_" + "madeup" * 6

    def __init__(self, root, *, login="loop-bot", validate=False, limits=True, enterprise=False, git_over_http=False):
        self.root, self.login, self.validate, self.limits = root, login, validate, limits
        self.enterprise, self.git_over_http = enterprise, git_over_http
        self.tokens, self.expiries = {self.token: login}, {}
        self.app_id, self._app_key = 4242, None
        self.app_permissions = dict.fromkeys(["contents", "issues", "pull_requests", "statuses"], "write")
        self.quota, self.used, self.reset = 5000, 0, int(time.time()) + 3600
        self.page_limit, self.more_headers = 100, {}
        self.requests, self.violations = [], []
        self.webhooks = Webhooks()
        self.names, self.nodes, self.listings, self.merge_results = {}, {}, {}, {}
        self.next_id = itertools.count(1001).__next__
        self.origin = ""
        self._offset, self._faults, self._writes = 0, [], []

    @property
    def url(self):
        """What `github.apiUrl` is set to."""
        return f"{self.origin}/api/v3" if self.enterprise else self.origin

    @property
    def remaining(self):
        return max(0, self.quota - self.used)

    async def start(self, port=0):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._tasks = [asyncio.create_task(self.webhooks.run()), asyncio.create_task(self._notice_pushes())]
        return self

    async def stop(self):
        for task in self._tasks:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
        await self._runner.cleanup()
        assert not self.violations, "\n".join(dict.fromkeys(self.violations))

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.stop()

    def second(self):
        return int(time.time() + self._offset)

    def advance(self, seconds):
        """Move GitHub's clock, which then differs from the machine's."""
        self._offset += seconds

    def create_repo(self, name="octo/hello", files=None, default_branch="main"):
        repo = self.names[name.lower()] = Repository(self, name, default_branch)
        if files != {}:
            repo.push(default_branch, files or {"README.md": "hello\n"}, "Begin")
        return repo

    def find_repo(self, name_or_id):
        by_id = (repo for repo in self._repos() if str(repo.id) == name_or_id)
        return self.names.get(name_or_id.lower()) or next(by_id, None)

    def create_app(self):
        """Returns the config's `github.app` section."""
        from cryptography.hazmat.primitives import serialization as pem
        from cryptography.hazmat.primitives.asymmetric import rsa

        key, path = rsa.generate_private_key(65537, 2048), self.root / "app.pem"
        self._app_key = key.public_key()
        self.root.mkdir(parents=True, exist_ok=True)
        path.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption()))
        return {"id": self.app_id, "privateKeyPath": str(path)}

    def fail(self, match="", status=500, times=float("inf"), retry_after=None, message=""):
        """Refuse the requests whose `METHOD /path` the regex finds, `times` times or until `end()`."""
        usual = {403: SECONDARY_LIMIT if retry_after else FORBIDDEN, 404: "Not Found"}.get(status, "Server Error")
        return self._inject(Fault(match, times, status, message or usual, retry_after))

    def lose_reply(self, match, times=1):
        """Carry the request out, and then drop the connection."""
        return self._inject(Fault(match, times, lose_reply=True))

    def hold_reply(self, match, times=1):
        """Carry the request out, and answer only after `end()`."""
        return self._inject(Fault(match, times, gate=asyncio.Event()))

    def calls(self, match=""):
        return [request for request in self.requests if re.search(match, str(request))]

    def _inject(self, fault):
        self._faults.append(fault)
        return fault

    def _repos(self):
        return list(dict.fromkeys(self.names.values()))

    async def _notice_pushes(self):
        while True:
            await asyncio.sleep(0.05)
            for repo in self._repos() if self.webhooks.url else ():
                repo.sync()

    async def _handle(self, http):
        raw = await http.content.read()
        if http.path.startswith("/git/"):
            return await self._serve_git(http, raw)
        token = http.headers.get("Authorization", "").partition(" ")[2]
        path = http.rel_url.raw_path.removeprefix("/api/v3")
        request = Request(
            http.method, path, dict(http.query), json.loads(raw) if raw else None, token, time.monotonic()
        )
        self.requests.append(request)
        fault = next((f for f in self._faults if f.times > 0 and re.search(f.match, str(request))), Fault("", 1))
        fault.times -= 1
        if fault.status:
            headers = {"Retry-After": str(fault.retry_after)} if fault.retry_after else {}
            response = web.json_response({"message": fault.message}, status=fault.status, headers=headers)
        elif path.startswith("/logs/"):
            _, _, repo, job = path.split("/")
            response = web.Response(text=next(run.log for run in self.find_repo(repo).check_runs if run.id == int(job)))
        else:
            response = self._answer(request, http)
            response.headers.update(self.more_headers)
        request.status = response.status
        response.headers["Date"] = formatdate(self.second(), usegmt=True)
        if fault.gate:
            await fault.gate.wait()
        if fault.lose_reply:
            http.transport.abort()
        return response

    def _answer(self, request, http):
        call = rest.Call(self, request.method, request.path, request.query, request.body, None)
        template, is_graphql = None, http.path == ("/api/graphql" if self.enterprise else "/graphql")
        try:
            call.login = self._authenticate(request)
            self._limit(call, is_graphql)
            if is_graphql:
                result = graph.execute(call)
            else:
                template, handler, arguments = self._route(call)
                result = handler(call, *arguments)
        except Refusal as refusal:
            call.status, result = refusal.status, refusal.body
        except rest.Redirect as redirect:
            call.status, result = 301 if request.method == "GET" else 307, {"message": "Moved Permanently"}
            call.headers["Location"] = f"{self.url}{redirect}{'?' if http.query else ''}{http.rel_url.raw_query_string}"
        body = json.dumps(result).encode()
        if request.method == "GET" and call.status == 200 and self._unchanged(call, http.headers, body):
            call.status, body = 304, None
        elif not is_graphql and request.path != "/rate_limit":
            self.used += 1
        if self.validate and (NODE_MODULES / "@octokit").exists():
            self._judge(call, template, is_graphql, result)
        if self.limits:
            quota = {"Limit": self.quota, "Remaining": self.remaining, "Reset": self.reset}
            call.headers |= {f"X-RateLimit-{name}": str(value) for name, value in quota.items()}
        return web.Response(status=call.status, body=body, headers=call.headers, content_type="application/json")

    def _authenticate(self, request):
        if APP_ONLY.fullmatch(request.path):
            import jwt

            with contextlib.suppress(jwt.PyJWTError, TypeError):
                lax = {"verify_exp": False, "verify_iat": False}
                claims = jwt.decode(request.token, self._app_key, ["RS256"], lax, issuer=str(self.app_id))
                if claims["iat"] <= self.second() < claims["exp"] <= self.second() + 600:
                    return "the-loop[bot]"
        elif self._valid(request.token):
            return self.tokens[request.token]
        raise Refusal(401, "Bad credentials")

    def _valid(self, token):
        return token in self.tokens and self.second() < self.expiries.get(token, float("inf"))

    def _limit(self, call, is_graphql):
        if not self.limits or is_graphql:
            return
        if self.second() >= self.reset:
            self.used, self.reset = 0, self.second() + 3600
        if not self.remaining:
            raise Refusal(403, "API rate limit exceeded")
        if call.method != "GET":
            now = time.monotonic() + self._offset
            for window, most in ((60, 80), (3600, 500)):
                if len(self._writes) >= most and self._writes[-most] > now - window + 1:
                    call.headers["Retry-After"] = "60"
                    raise Refusal(403, SECONDARY_LIMIT)
            self._writes.append(now)

    def _route(self, call):
        if found := re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)", call.path):
            repo = call.repo = rest.found(self.find_repo(found[1] or found[2]))
            if not repo.visible:
                raise Refusal(404, "Not Found")
            if found[1] and found[1].lower() != repo.name.lower():
                raise rest.Redirect(f"/repositories/{repo.id}{found[3]}")
            if call.method != "GET" and not repo.writable:
                raise Refusal(403, FORBIDDEN)
            call.path = f"/repos/{repo.name}{found[3]}"
        template, handler, arguments = rest.resolve(call.method, call.path)
        return template, handler, arguments[2:] if call.repo else arguments

    def _unchanged(self, call, headers, body):
        """As on GitHub, the ETag is of this page's body alone, and of the query that asked for it."""
        call.headers["ETag"] = f'W/"{hashlib.sha1(body + str(call.query).encode()).hexdigest()}"'
        if modified := call.headers.get("Last-Modified"):
            call.headers["Last-Modified"] = formatdate(modified, usegmt=True)
        if "If-None-Match" in headers:
            return headers["If-None-Match"] == call.headers["ETag"]
        since = headers.get("If-Modified-Since")
        return bool(modified and since and modified <= parsedate_to_datetime(since).timestamp())

    def _judge(self, call, template, is_graphql, result):
        from tests.fakes.github import contract

        problems = list(contract.judge_query(call.body["query"])) if is_graphql else []
        if template:
            problems += contract.judge_request(call.method, template, call.query, call.body)
        if template and call.status != 304:
            problems += contract.judge_reply(call.method, template, call.status, result)
        self.violations += [f"{call.method} {template or call.path}: {problem}" for problem in problems]

    async def _serve_git(self, http, raw):
        credentials = base64.b64decode(http.headers.get("Authorization", "").partition(" ")[2]).decode()
        if not self._valid(credentials.partition(":")[2]):
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        cgi = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "git",
            "PATH_INFO": http.path.removeprefix("/git"),
            "QUERY_STRING": http.query_string,
            "REQUEST_METHOD": http.method,
            "CONTENT_TYPE": http.content_type,
            "CONTENT_LENGTH": str(len(raw)),
        }
        pipe = asyncio.subprocess.PIPE
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", stdin=pipe if raw else asyncio.subprocess.DEVNULL, stdout=pipe, env=bare.ENV | cgi
        )
        head, _, body = (await backend.communicate(raw or None))[0].partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body)
