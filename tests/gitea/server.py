"""The Gitea process and its accounts. Starting takes seconds, so the tests of one process share it."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests import scratch

ADMIN, OWNER, DAEMON = "site-admin", "octocat", "loop-bot"
PASSWORD = "made-up-pass-1"
INTERNAL_TOKEN = "made-up-internal-token"
SCOPES = ["write:repository", "write:issue", "read:user"]  # What the manual asks for.
NOBODY = 65534
UNITS = ["repo.code", "repo.issues", "repo.pulls", "repo.actions"]

SETTINGS = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = {internal_token}
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = {queue}
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""

# Gitea's git hooks start Gitea, which is slow. These two kinds of call would return at once.
LAUNCHER = """\
#!/bin/sh
case "$GITEA_INTERNAL_PUSH $*" in true*|*" update refs/heads/"*) exit 0;; esac
exec "$(dirname "$0")/gitea" "$@"
"""


class Server:
    """`octocat` owns every organisation. A `stranger` or `passer-by` is in none, and all others write."""

    def __init__(self):
        program = shutil.which("gitea", path=f"{scratch.PROJECT}/.tools/gitea/bin{os.pathsep}{os.environ['PATH']}")
        if not program:
            pytest.skip("Gitea is not installed: micromamba create -p .tools/gitea -c conda-forge gitea")
        # Gitea refuses root, and another user can reach neither pytest's folders nor, perhaps, the project's.
        self.root = Path(tempfile.mkdtemp(prefix="gitea-"))
        self._program = shutil.copy(program, self.root)
        self.port = scratch.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)
        self._tokens, self._teams, self._process, self._database = {}, {}, None, None

    def start(self, queue="channel"):
        """Gitea's own default, `level`, is slower, and keeps its queues when the server is killed."""
        settings = SETTINGS.format(port=self.port, queue=queue, internal_token=INTERNAL_TOKEN)
        for name, text in {"conf/app.ini": settings, "options/readme/Hello": "hello\n"}.items():
            (self.root / "custom" / name).parent.mkdir(parents=True)
            (self.root / "custom" / name).write_text(text)
        (launcher := self.root / "launcher").write_text(LAUNCHER)
        launcher.chmod(0o755)
        env = {"PATH": os.defpath, "HOME": str(self.root), "GITEA_WORK_DIR": str(self.root), "USER": "gitea"}
        if queue == "channel":
            # It notes an entry as queued after sending it. If a second thread takes it first, the note stays for ever.
            env["GOMAXPROCS"] = "1"
        self._how = how = {"env": env, "cwd": self.root, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            how |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in [self.root, *self.root.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)
        subprocess.run([self._program, "migrate"], check=True, capture_output=True, **how)
        create = f"admin user create --admin --username {ADMIN} --password {PASSWORD} --email admin@example.test"
        subprocess.run([self._program, *create.split()], check=True, capture_output=True, **how)
        self.serve()
        self._tokens[ADMIN] = self.new_token(ADMIN, ["all"])
        return self

    def serve(self):
        argv = [self.root / "launcher", "web"]
        with (self.root / "web.log").open("a") as log:
            self._process = subprocess.Popen(argv, executable=self._program, stdout=log, stderr=log, **self._how)
        while not self._answers():
            assert self._process.poll() is None, (self.root / "web.log").read_text()
            time.sleep(0.1)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def drain(self):
        """Let the queues run empty, and say whether they did. A worker hangs if its repository goes from under it."""
        headers = {"x-gitea-internal-auth": f"Bearer {INTERNAL_TOKEN}"}
        address = f"{self.url}/api/internal/manager/flush-queues"
        reply = self.http.post(address, json={"Timeout": 10 * 10**9}, headers=headers)
        assert reply.status_code in (200, 408), reply.text
        return reply.is_success

    def close(self):
        self.http.close()
        if self._database:
            self._database.close()
        if self._process:
            self.kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def call(self, method, path, body=None, by=ADMIN, allow=(), **more):
        """The JSON of the reply, or None if it has none or its status is in `allow`."""
        headers = {"authorization": f"token {self.token(by)}"}
        reply = self.http.request(method, path, json=body, headers=headers, **more)
        if reply.status_code in allow:
            return None
        assert reply.is_success, f"{by}: {method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def token(self, login):
        """The account is made when it is first needed."""
        if login not in self._tokens:
            account = {"username": login, "email": f"{login}.{os.urandom(2).hex()}@example.test", "password": PASSWORD}
            self.call("POST", "/admin/users", {**account, "must_change_password": False})
            self._tokens[login] = self.new_token(login, SCOPES if login == DAEMON else ["all"])
            for organisation in self._teams:
                self._enrol(login, organisation)
        return self._tokens[login]

    def new_token(self, login, scopes):
        wanted = {"name": os.urandom(8).hex(), "scopes": scopes}
        reply = self.http.post(f"/users/{login}/tokens", json=wanted, auth=(login, PASSWORD))
        return reply.raise_for_status().json()["sha1"]

    def give_up_name(self, login):
        """Its owner takes another, and the next use of the login registers it anew."""
        self.call("POST", f"/admin/users/{login}/rename", {"new_username": f"{login}-{os.urandom(4).hex()}"})
        del self._tokens[login]

    def organisation(self, name):
        if name not in self._teams:
            self.call("POST", "/orgs", {"username": name}, OWNER)
            team = {"name": "writers", "includes_all_repositories": True, "units_map": dict.fromkeys(UNITS, "write")}
            self._teams[name] = self.call("POST", f"/orgs/{name}/teams", {**team, "permission": "write"})["id"]
            for login in list(self._tokens):
                self._enrol(login, name)

    def query(self, sql, *values):
        """For what the API does not show, such as unsent webhooks, and for what a waiting test asks again and again."""
        self._database = self._database or sqlite3.connect(f"file:{self.root}/data/gitea.db?mode=ro", uri=True)
        return self._database.execute(sql, values).fetchall()

    def _enrol(self, login, organisation):
        if login not in (ADMIN, OWNER) and not login.startswith(("stranger", "passer-by")):
            self.call("PUT", f"/teams/{self._teams[organisation]}/members/{login}")

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get(f"{self.url}/api/healthz").is_success
