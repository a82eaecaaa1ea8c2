"""Issues, pull requests and comments on the real server. Methods are what people do; properties ask Gitea anew."""

import re
import time

import httpx

from tests.gitea.server import OWNER, PASSWORD

CHECKING = 1
VERDICTS = {"approved": "APPROVED", "changes_requested": "REQUEST_CHANGES", "commented": "COMMENT"}


class Written:
    def __init__(self, repo, entry):
        self.repo, self.id, self.url, self.author = repo, entry["id"], entry["html_url"], entry["user"]["login"]

    @property
    def text(self):
        """The body without its HTML comments."""
        return re.sub(r"<!--.*?-->", "", self.body, flags=re.DOTALL).strip()

    def _editor(self, by):
        return self.repo.admit(by) if by not in (None, self.author) else self.author

    def __eq__(self, other):
        return (type(self), self.id) == (type(other), getattr(other, "id", None))

    def __hash__(self):
        return self.id

    def __repr__(self):
        return f"<{type(self).__name__} by {self.author}: {self.text[:300]!r}>"


class Comment(Written):
    """Its body is as it was read. Ask the issue for its comments again to see a change."""

    def __init__(self, topic, entry):
        super().__init__(topic.repo, entry)
        self.topic, self.body, self.api = topic, entry["body"], f"/issues/comments/{self.id}"

    @property
    def reactions(self):
        listed = self.repo.call("GET", f"{self.api}/reactions") or []
        return [(reaction["user"]["login"], reaction["content"]) for reaction in listed]

    def edit(self, body, by=None):
        self.body = self.repo.call("PATCH", self.api, {"body": body}, self._editor(by))["body"]
        return self

    def delete(self, by=None):
        self.repo.call("DELETE", self.api, by=by or self.author)

    def attach(self, name, content, by=None):
        """Returns the file's address."""
        files = {"attachment": (name, content)}
        return self.repo.call("POST", f"{self.api}/assets", by=by or self.author, files=files)["browser_download_url"]


class InlineComment(Comment):
    def __init__(self, topic, entry):
        super().__init__(topic, entry)
        self.path, self.line, self.review_id = entry["path"], entry["position"], entry["pull_request_review_id"]

    def delete(self, by=None):
        self.topic.browse(f"{self.repo.web}/comments/{self.id}/delete", by or self.author)

    def reply(self, body, by=OWNER):
        """As on the page, where a reply joins the review that began the thread. The API has no way to reply."""
        place = {"origin": "timeline", "side": "proposed", "path": self.path, "line": self.line}
        form = {**place, "content": body, "reply": self.review_id, "single_review": "true"}
        self.topic.browse(f"{self.topic.url}/files/reviews/comments", by, **form)
        return self.topic.inline_comments[-1]


class Review(Written):
    def __init__(self, pull, entry):
        super().__init__(pull.repo, entry)
        self.topic, self.body, self.commit, self.state = pull, entry["body"], entry["commit_id"], entry["state"]
        self.api = f"/pulls/{pull.number}/reviews/{self.id}"

    @property
    def comments(self):
        return [InlineComment(self.topic, entry) for entry in self.repo.call("GET", f"{self.api}/comments")]

    def edit(self, body, by=None):
        self.repo.call("PATCH", f"/issues/comments/{self.url.rpartition('-')[2]}", {"body": body}, self._editor(by))
        return self

    def dismiss(self, by=OWNER):
        self.repo.call("POST", f"{self.api}/dismissals", {"message": "Dismissed."}, by)
        return self


class DraftReview:
    def __init__(self, pull, by):
        self._pull, self._by, self._drafts = pull, by, []

    def draft(self, body, path="README.md", line=1):
        self._drafts.append({"body": body, "path": path, "new_position": line})

    def submit(self, state="commented", body=""):
        pull, body = self._pull, body or "Please change this." * (state == "changes_requested")  # Gitea wants words.
        review = {"event": VERDICTS[state.lower()], "body": body, "comments": self._drafts, "commit_id": pull.head}
        return Review(pull, pull.repo.call("POST", f"/pulls/{pull.number}/reviews", review, self._by))


def asked(name):
    return property(lambda self: self.repo.call("GET", self.api)[name])


class Issue(Written):
    title, body, state = asked("title"), asked("body"), asked("state")

    def __init__(self, repo, entry):
        super().__init__(repo, entry)
        self.number, self.api = entry["number"], f"/issues/{entry['number']}"
        self.ref = f"gitea:{repo.first_name}#{self.number}"

    @property
    def closed(self):
        query = "SELECT is_closed FROM issue WHERE repo_id = ? AND `index` = ?"
        return bool(self.repo.gitea.server.query(query, self.repo.id, self.number)[0][0])

    @property
    def labels(self):
        return [label["name"] for label in self.repo.call("GET", f"{self.api}/labels")]

    @property
    def comments(self):
        return [Comment(self, entry) for entry in self.repo.call("GET", f"{self.api}/comments")]

    def comment(self, body, by=OWNER):
        return Comment(self, self.repo.call("POST", f"{self.api}/comments", {"body": body}, by))

    def edit(self, body=None, title=None, by=None):
        self.repo.call("PATCH", self.api, {"body": body, "title": title or ""}, self._editor(by))

    def label(self, name, by=OWNER):
        if all(label["name"] != name for label in self.repo.listing("/labels?")):
            self.repo.call("POST", "/labels", {"name": name, "color": "#cccccc"})
        self.repo.call("POST", f"{self.api}/labels", {"labels": [name]}, self.repo.admit(by))

    def unlabel(self, name, by=OWNER):
        [label] = (label for label in self.repo.call("GET", f"{self.api}/labels") if label["name"] == name)
        self.repo.call("DELETE", f"{self.api}/labels/{label['id']}", by=by)

    def assign(self, login, by=OWNER):
        self.repo.gitea.server.token(login)
        self.repo.call("PATCH", self.api, {"assignees": [login]}, self.repo.admit(by))

    def block_by(self, other, by=OWNER):
        owner, name = other.repo.name.split("/")
        self.repo.call("POST", f"{self.api}/dependencies", {"owner": owner, "repo": name, "index": other.number}, by)

    def close(self, by=OWNER, reason="completed"):
        """Gitea keeps no reason."""
        self.repo.call("PATCH", self.api, {"state": "closed"}, by)

    def reopen(self, by=OWNER):
        self.repo.call("PATCH", self.api, {"state": "open"}, by)

    def delete(self, by=OWNER):
        self.repo.call("DELETE", self.api, by=by)

    def announce(self, action, by):
        """Gitea sends its own webhooks."""

    def browse(self, address, by, **form):
        """Submit one of the page's forms, for what the API cannot do."""
        self.repo.gitea.server.token(by)
        with httpx.Client(trust_env=False, verify=False, timeout=60) as browser:
            browser.post(f"{self.repo.gitea.url}/user/login", data={"user_name": by, "password": PASSWORD})
            browser.get(self.url)
            reply = browser.post(address, data={**form, "_csrf": browser.cookies.get("_csrf", "")})
            assert reply.status_code == 200, f"{by}: POST {address}: {reply.status_code} {reply.text[:300]}"


class Pull(Issue):
    def __init__(self, repo, entry):
        super().__init__(repo, entry)
        described = self._described
        self.branch, self.source = (
            described["head"]["label"],
            repo.gitea.find_repo(described["head"]["repo"]["full_name"]),
        )

    @property
    def _described(self):
        return self.repo.call("GET", f"/pulls/{self.number}")

    def _row(self, column):
        query = f"SELECT {column} FROM pull_request WHERE base_repo_id = ? AND `index` = ?"
        return self.repo.gitea.server.query(query, self.repo.id, self.number)[0][0]

    @property
    def head(self):
        tip = None if self.closed else self.source.git.tip(self.branch)
        return tip or self.repo.git.run("rev-parse", f"refs/pull/{self.number}/head")

    @property
    def base(self):
        return self._described["base"]["ref"]

    @base.setter
    def base(self, branch):
        self.repo.call("PATCH", f"/pulls/{self.number}", {"base": branch})

    @property
    def merged(self):
        return bool(self._row("has_merged"))

    @property
    def merge_commit(self):
        return self._described["merge_commit_sha"]

    @property
    def draft(self):
        return self.repo.call("GET", self.api)["pull_request"]["draft"]

    @property
    def reviews(self):
        return [Review(self, entry) for entry in self.repo.listing(f"/pulls/{self.number}/reviews?")]

    @property
    def inline_comments(self):
        return sorted((comment for review in self.reviews for comment in review.comments), key=lambda one: one.id)

    def push(self, files, message="Change files"):
        return self.source.push(self.branch, files, message)

    def review(self, state="approved", body="", by=OWNER):
        return self.start_review(by).submit(state, body)

    def start_review(self, by=OWNER):
        return DraftReview(self, by)

    def comment_on_line(self, body, path="README.md", line=1, by=OWNER):
        review = self.start_review(by)
        review.draft(body, path, line)
        return review.submit().comments[0]

    def draft_on_page(self, body, path="README.md", line=1, by=OWNER):
        """Unlike the API, the page leaves the review pending."""
        place = {"origin": "diff", "side": "proposed", "path": path, "line": line, "latest_commit_id": self.head}
        self.browse(f"{self.url}/files/reviews/comments", by, content=body, **place)

    def submit_on_page(self, verdict, commit, by=OWNER):
        self.browse(f"{self.url}/files/reviews/submit", by, type=verdict, content="", commit_id=commit)

    def set_check(self, name="test", conclusion="success", **more):
        return self.repo.set_check(self.head, name, conclusion, **more)

    def set_status(self, context="ci", state="success", **more):
        return self.repo.set_status(self.head, context, state, **more)

    def mark_ready(self, by=OWNER):
        self.edit(title=self.title.removeprefix("WIP: "), by=by)

    def wait_until_checked(self):
        """Gitea looks for conflicts in the background, and its API does not say when it is done."""
        deadline = time.monotonic() + 60
        while self._described and self._row("status") == CHECKING:
            assert time.monotonic() < deadline, "Gitea is still checking the pull request"
            time.sleep(0.1)

    def obstacle(self):
        """Gitea's words for why it will not merge. It names a broken rule before it looks at the commit."""
        self.wait_until_checked()
        wanted, key = {"Do": "merge", "head_commit_id": "0" * 40}, self.repo.gitea.server.token(OWNER)
        address = f"{self.repo.api}/pulls/{self.number}/merge"
        reply = self.repo.gitea.server.http.post(address, json=wanted, headers={"authorization": f"token {key}"})
        return reply.json()["message"] if reply.status_code == 405 else None

    def merge(self, by=OWNER, method="merge", title=None, message=""):
        """As an admin would: protection is overridden."""
        wanted = {"Do": method, "MergeTitleField": title or "", "MergeMessageField": message, "force_merge": True}
        for may_be_checking in [(405,)] * 3 + [()]:  # The check begins a moment after a push.
            self.wait_until_checked()
            self.repo.call("POST", f"/pulls/{self.number}/merge", wanted, by, allow=may_be_checking)
            if self.merged:
                break
        return self.merge_commit

    def sync(self):
        """Gitea notices pushes by itself."""
