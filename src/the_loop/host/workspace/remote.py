"""Talking to a remote. Only here do credentials apply, and the user's git config, for its proxies and certificates."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from the_loop.core.model.ports import Keys, Refused, Retry
from the_loop.gitcli import Git, complaint, failure
from the_loop.gitconfig import UserConfig, spellings
from the_loop.programs import Finished

_ALIAS = "the-loop:origin"  # git rewrites a URL once, so none of the user's `insteadOf` rules applies after ours.
# git-lfs sends a header to every URL that it is given, even beside the server's own. So it asks this for credentials.
_HELPER = '!f() { echo "username=$THE_LOOP_GIT_USER"; echo "password=$THE_LOOP_GIT_PASSWORD"; }; f'
_DENIED = re.compile(
    r"Authentication failed|could not read (Username|Password)|returned error: 40[134]|repository .*not found"
    r"|does not appear to be a git repository|dubious ownership|Permission denied|Permission to .* denied"
    r"|couldn't find remote ref|not our ref",
    re.IGNORECASE,
)
_OUTAGE = re.compile(
    r"Could not resolve|Failed to connect|Couldn't connect|Connection (refused|reset|closed)|timed out|timeout"
    r"|too slow|unreachable|No route|Empty reply|(Recv|Send) failure|early EOF|unexpected (disconnect|eof)|hung up"
    r"|(error:|HTTP) (408|429|5\d\d)|Server error|Rate limit|dial tcp|No space left|transfer closed"
    r"|not closed cleanly|SSL_ERROR_SYSCALL|non-properly terminated",
    re.IGNORECASE,
)
_UNSUPPORTED = {
    r"mismatched (algorithms|object format)|object.format|hash algorithm": (
        "it names its objects by SHA-256, and the-loop works only with SHA-1. Use a SHA-1 copy of the repository."
    ),
    r"lazy fetching disabled|promisor remote": (
        "it is a partial clone, and lacks some of its files. Run `git fetch --refetch --no-filter` in it, "
        "and try again."
    ),
}
_ODD_FAILURES = 4


def is_outage(done: Finished) -> bool:
    return done.code < 0 or bool(_OUTAGE.search(done.err))


@dataclass(frozen=True)
class Remote:
    name: str  # For people.
    url: str
    keys: Keys
    environ: Mapping[str, str]
    credentials_of: str = ""  # The repository whose token opens it. Without one, git finds the user's own.

    @property
    def local(self) -> bool:
        return self.url.startswith(("/", "file://"))

    async def run(
        self, git_dir: Path, *arguments: str, settings: Mapping[str, str], variables: Mapping[str, str]
    ) -> Finished:
        """The remote is named `origin`."""
        git = Git.at(git_dir, self.environ).using(GIT_DIR=str(git_dir), GIT_ASKPASS="", **variables)
        url, secrets = self.url, []
        config = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120", "protocol.ext.allow": "never"}
        config |= {f"remote.spelling-{number}.url": one for number, one in enumerate(spellings(url))}
        parts, lfs = urlsplit(url), arguments[0] == "lfs"
        if parts.scheme in ("http", "https") and (token := await self._token()):
            user, site = "x-access-token", f"{parts.scheme}://{parts.netloc}/"
            secrets = [b64encode(f"{user}:{token}".encode()), token.encode()]
            if (rewritten := UserConfig(self.environ, url).rewritten(url)).startswith(("http", "/", "file://")):
                url = rewritten
            if lfs:
                git = git.configured({f"credential.{site}.helper": ""})
                git = git.using(THE_LOOP_GIT_USER=user, THE_LOOP_GIT_PASSWORD=token)
                config |= {f"credential.{site}.helper": _HELPER, f"lfs.{site}.access": "basic"}
            else:
                config |= {
                    "credential.helper": "",
                    f"http.{site}.extraHeader": f"Authorization: Basic {secrets[0].decode()}",
                }
            config[f"url.{url}.insteadOf"], url = _ALIAS, _ALIAS
        config |= {"remote.origin.url": url, "remote.origin.pushurl": url}
        done = await git.configured({**config, **settings}).attempt(*arguments)
        for secret in secrets:
            done = done._replace(stdout=done.stdout.replace(secret, b"***"), stderr=done.stderr.replace(secret, b"***"))
        return done

    async def _token(self) -> str:
        return await self.keys.git_token(self.credentials_of) if self.credentials_of else ""

    def trouble(self, what: str, done: Finished, in_a_row: int = 1) -> Refused | Retry:
        """An outage is waited out. Anything else is given a few tries at most."""
        for pattern, advice in _UNSUPPORTED.items():
            if re.search(pattern, done.err):
                return Refused(f"{what}: {advice}")
        if self.local and not re.search(r"cannot lock|failed to (lock|update)|disconnect|hung up", done.err + done.out):
            return failure(what, done)
        if _DENIED.search(done.err):
            advice = "Check that it exists, and that the token may read and write its contents."
            cause = "the token was not accepted" if "prompts disabled" in done.err else complaint(done).rstrip(".")
            return Refused(f"{what}: {cause}. {advice}")
        if in_a_row < _ODD_FAILURES or (is_outage(done) and not self.local):
            return Retry(f"{what} just now: {complaint(done)}")
        return Refused(f"{what}: {complaint(done)}")
