"""A repository on the real server: its issues, its statuses and the switches that its owner has."""

from tests.fakes.github.bare import Bare
from tests.gitea.model import Issue, Pull
from tests.gitea.server import OWNER

STATES = {None: "pending", "success": "success", "neutral": "warning", "skipped": "skipped", "cancelled": "error"}
STYLES = {"merge": "allow_merge_commits", "squash": "allow_squash_merge", "rebase": "allow_rebase"}


class Served(Bare):
    """Gitea's own copy. A write there would pass Gitea by, so a ref is moved by a push."""

    def __init__(self, repo):
        self._repo, self.path, self.merged_tree = repo, repo.path, self._merged_tree

    def run(self, command, *arguments, **more):
        if command == "update-ref":
            return super().run("push", "--quiet", "--force", self._repo.remote(), f"{arguments[1]}:{arguments[0]}")
        return super().run(command, *arguments, **more)


def switch(change):
    return property(fset=change)


class Repository:
    def __init__(self, gitea, described):
        self.gitea, self.id, self.default_branch = gitea, described["id"], described["default_branch"]
        self.name = self.first_name = described["full_name"]
        self.access = {}  # Where the fake is told who writes. Here, all but strangers do.
        self._topics, self._protected, self._copy = {}, set(), None

    @property
    def api(self):
        return f"/repos/{self.name}"

    @property
    def web(self):
        return f"{self.gitea.url}/{self.name}"

    @property
    def clone_url(self):
        return f"{self.web}.git"

    @property
    def path(self):
        return self.gitea.server.root / "data/gitea-repositories" / f"{self.name.lower()}.git"

    @property
    def git(self):
        return Served(self)

    @property
    def issues(self):
        rows = self.gitea.server.query("SELECT `index`, is_pull FROM issue WHERE repo_id = ? ORDER BY 1", self.id)
        return {n: self._topics.get(n) or self._topic(self.call("GET", f"/issues/{n}"), is_pull) for n, is_pull in rows}

    @property
    def inline_comments(self):
        return {comment.id: comment for pull in self.pulls for comment in pull.inline_comments}

    @property
    def pulls(self):
        return [topic for topic in self.issues.values() if isinstance(topic, Pull)]

    def call(self, method, path, body=None, by=OWNER, **more):
        return self.gitea.call(method, self.api + path, body, by, **more)

    def listing(self, path):
        found = []
        while len(page := self.call("GET", f"{path}&limit=50&page={len(found) // 50 + 1}")) == 50:
            found += page
        return found + page

    def open_issue(self, title="Fix the greeting", body="It should say hello.", by=OWNER):
        return self._topic(self.call("POST", "/issues", {"title": title, "body": body}, by), False)

    def open_pull(self, branch, title="A change", body="", by=OWNER, base=None, draft=False, fork=None):
        """The branch is made, with one commit, if it does not exist."""
        if not (fork or self).git.tip(branch):
            (fork or self).push(branch, {f"{branch.replace('/', '-')}.txt": f"{title}\n"})
        head = f"{fork.name.partition('/')[0]}:{branch}" if fork else branch
        wanted = {"head": head, "base": base or self.default_branch, "title": "WIP: " * draft + title, "body": body}
        return self._topic(self.call("POST", "/pulls", wanted, by), True)

    def push(self, branch, files, message="Change files", by=None):
        """A real push, over HTTP."""
        owner = self.name.partition("/")[0]
        by = by or (owner if owner.startswith("stranger") else OWNER)
        self._copy = self._copy or Bare(self.gitea.root / f"{self.id}.git", self.default_branch)
        self._copy.run("fetch", "--quiet", self.remote(by), "+refs/heads/*:refs/heads/*")
        commit = self._copy.commit(branch, self.git.tip(branch) or self.git.tip(self.default_branch), files, message)
        self._copy.run("push", "--quiet", self.remote(by), f"{commit}:refs/heads/{branch}")
        return commit

    def remote(self, by=OWNER):
        """The address with which this person pushes."""
        return self.clone_url.replace("://", f"://{by}:{self.gitea.server.token(by)}@")

    def file(self, name, at=None):
        """The file's text on the default branch or at a revision, or None."""
        done = self.git.attempt("show", f"{at or self.default_branch}:{name}")
        return done.stdout if done.returncode == 0 else None

    def admit(self, login, right="write"):
        """Returns the login. A stranger needs this to edit what others wrote, or to see a private repository."""
        if login.startswith("stranger"):
            self.gitea.server.token(login)
            self.call("PUT", f"/collaborators/{login}", {"permission": right})
        return login

    def fork(self, owner):
        return self.gitea.adopt(self.call("POST", "/forks", {}, owner))

    def rename(self, name, by=OWNER):
        self.gitea.server.drain()
        self.name = self.call("PATCH", "", {"name": name.partition("/")[2]}, by)["full_name"]

    def set_check(self, sha, name="test", conclusion="success", log="", summary="", **_):
        """Gitea has no check runs, and with no runner to hand a job is played by its status. None leaves it running."""
        return self.set_status(sha, name, STATES.get(conclusion, "failure"), summary or log)

    def set_status(self, sha, context="ci", state="success", description="", by=OWNER, url=""):
        status = {"context": context, "state": state, "description": description, "target_url": url}
        return self.call("POST", f"/statuses/{sha}", status, by)

    def result_of(self, sha, name):
        """Of the latest status with this name; None if there is none."""
        query = "SELECT state FROM commit_status WHERE repo_id = ? AND sha = ? AND context = ? ORDER BY id DESC"
        return next((state for (state,) in self.gitea.server.query(query, self.id, sha, name)), None)

    def protect(self, branch=None, **rules):
        """Rules by their names in Gitea's API. The owner can still push, so that a test can move the base."""
        branch = branch or self.default_branch
        if branch in self._protected:
            return self.call("PATCH", f"/branch_protections/{branch}", rules)
        self._protected.add(branch)
        pushers = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": [OWNER]}
        return self.call("POST", "/branch_protections", {"rule_name": branch, **pushers, **rules})

    def configure(self, **settings):
        """Settings by their names in Gitea's API. Those for pull requests are ignored without `has_pull_requests`."""
        return self.call("PATCH", "", {"has_pull_requests": True, **settings})

    @switch
    def required_checks(self, names):
        self.protect(enable_status_check=bool(names), status_check_contexts=names)

    @switch
    def require_up_to_date(self, wanted):
        self.protect(block_on_outdated_branch=wanted)

    @switch
    def merge_methods(self, methods):
        others = {"allow_rebase_explicit": False, "allow_fast_forward_only_merge": False}
        self.configure(**{setting: method in methods for method, setting in STYLES.items()}, **others)

    def sync(self):
        """Gitea notices pushes by itself."""

    def _topic(self, entry, is_pull):
        if entry["number"] not in self._topics:
            self._topics[entry["number"]] = (Pull if is_pull else Issue)(self, entry)
        return self._topics[entry["number"]]
