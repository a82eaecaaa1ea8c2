"""Issues, pull requests and comments. Their methods are what people do, and each sends its webhook."""

import re

from tests.fakes.github import shapes

PERSON = "octocat"
CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#(\d+)\b", re.IGNORECASE)
UNREAD = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|<!--.*?-->", re.DOTALL)


class Refusal(Exception):
    def __init__(self, status, message, **more):
        super().__init__(message)
        self.status = status
        self.body = {"message": message, "documentation_url": "https://docs.github.com/rest", **more}


class Written:
    """Anything with an author, a body and a history of edits."""

    def __init__(self, repo, body, by):
        self.repo = repo
        self.github = repo.github
        self.id = self.github.next_id()
        self.node_id = f"{type(self).__name__}_{self.id}"
        self.author = by
        self.body = body
        self.created = self.updated = self.github.second()
        self.versions = [(self.created, by, body)]
        self.reactions = []  # (login, content)
        self.github.nodes[self.node_id] = self

    @property
    def text(self):
        """The body without its HTML comments."""
        return re.sub(r"<!--.*?-->", "", self.body or "", flags=re.DOTALL).strip()

    def touch(self):
        self.updated = self.github.second()
        self.repo.version += 1

    def rewrite(self, body, by):
        changes = {"body": {"from": self.body}}
        self.body = body
        self.touch()
        self.versions.append((self.updated, by, body))
        return changes

    def __repr__(self):
        return f"<{type(self).__name__} by {self.author}: {self.text[:300]!r}>"


class Comment(Written):
    event = "issue_comment"

    def __init__(self, topic, body, by):
        super().__init__(topic.repo, body, by)
        self.topic = topic

    @property
    def url(self):
        return f"{self.topic.url}#issuecomment-{self.id}"

    def shelves(self):
        return self.repo.comments, self.topic.comments

    def publish(self):
        everywhere, here = self.shelves()
        everywhere[self.id] = self
        here.append(self)
        self.topic.touch()
        self.announce("created", self.author)
        return self

    def edit(self, body, by=None):
        self.announce("edited", by or self.author, changes=self.rewrite(body, by or self.author))
        return self

    def delete(self, by=None):
        everywhere, here = self.shelves()
        del everywhere[self.id]
        here.remove(self)
        self.topic.touch()
        self.announce("deleted", by or self.author)

    def announce(self, action, by, **more):
        self.repo.emit(self.event, action, by, lambda: {**self.payload(), **more})

    def payload(self):
        return {"issue": shapes.issue(self.topic), "comment": shapes.comment(self)}


class InlineComment(Comment):
    event = "pull_request_review_comment"

    def __init__(self, review, body, path, line, parent=None):
        super().__init__(review.topic, body, review.author)
        self.review, self.path, self.line, self.parent = review, path, line, parent
        self.resolved, self.first_line = False, None

    @property
    def url(self):
        return f"{self.topic.url}#discussion_r{self.id}"

    def shelves(self):
        return self.repo.inline_comments, self.topic.inline_comments

    def reply(self, body, by=PERSON):
        return self.topic.comment_on_line(body, self.path, self.line, by, parent=self.parent or self)

    def payload(self):
        return {"pull_request": shapes.pull(self.topic), "comment": shapes.inline_comment(self)}


class Review(Written):
    def __init__(self, pull, by):
        super().__init__(pull.repo, "", by)
        self.topic, self.commit, self.state, self.submitted, self.drafts = pull, pull.head, "PENDING", None, []

    @property
    def url(self):
        return f"{self.topic.url}#pullrequestreview-{self.id}"

    def draft(self, body, path="README.md", line=1, parent=None):
        """It keeps this moment as its time, but shows only once the review is submitted."""
        self.drafts.append(InlineComment(self, body, path, line, parent))
        return self.drafts[-1]

    def submit(self, state="commented", body=""):
        self.state, self.body, self.submitted = state.upper(), body, self.github.second()
        self.versions = [(self.submitted, self.author, body)]
        self.topic.reviews.append(self)
        self.topic.touch()
        for comment in self.drafts:
            comment.publish()
        return self.announce("submitted", self.author)

    def edit(self, body, by=None):
        return self.announce("edited", by or self.author, changes=self.rewrite(body, by or self.author))

    def dismiss(self, by=PERSON):
        self.state = "DISMISSED"
        self.topic.touch()
        return self.announce("dismissed", by)

    def announce(self, action, by, **more):
        def payload():
            review = {**shapes.review(self), "state": self.state.lower(), "body": self.body or None}
            return {"pull_request": shapes.pull(self.topic), "review": review, **more}

        self.repo.emit("pull_request_review", action, by, payload)
        return self


class Issue(Written):
    event = "issues"
    section = "issues"

    def __init__(self, repo, title, body, by):
        super().__init__(repo, body, by)
        self.number = len(repo.issues) + 1
        self.title = title
        self.state, self.state_reason, self.closed_at, self.closed_by = "open", None, None, None
        self.comments, self.labels, self.events, self.renames = [], [], [], []
        self.assignees, self.blockers, self.requested = [], [], []
        self.deleted, self.moved_to, self.locked = False, None, False
        repo.issues[self.number] = self
        self.touch()

    @property
    def ref(self):
        return f"github:{self.repo.first_name}#{self.number}"

    @property
    def url(self):
        return f"{self.repo.web}/{self.section}/{self.number}"

    @property
    def closed(self):
        return self.state == "closed"

    def comment(self, body, by=PERSON):
        return Comment(self, body, by).publish()

    def edit(self, body=None, title=None, by=None):
        by, changes = by or self.author, {}
        if body is not None and body != self.body:
            changes |= self.rewrite(body, by)
        if title is not None and title != self.title:
            changes["title"] = {"from": self.title}
            self.renames.append((self.github.second(), by, self.title, title))
            self.title = title
        if changes:
            self.announce("edited", by, changes=changes)

    def close(self, by=PERSON, reason="completed"):
        if not self.closed:
            self.state, self.closed_at, self.closed_by = "closed", self.github.second(), by
            self.state_reason = reason if self.section == "issues" else None
            self.record("closed", by)

    def reopen(self, by=PERSON):
        self.state, self.state_reason, self.closed_at = "open", "reopened", None
        self.record("reopened", by)

    def delete(self, by=PERSON):
        self.deleted = True
        self.announce("deleted", by)

    def transfer(self, repo, by=PERSON):
        self.moved_to = Issue(repo, self.title, self.body, self.author)
        changes = {"new_issue": shapes.issue(self.moved_to), "new_repository": shapes.repository(repo)}
        self.announce("transferred", by, changes=changes)
        return self.moved_to

    def label(self, name, by=PERSON):
        self.labels.append(name)
        self.record("labeled", by, label=shapes.label(name))

    def unlabel(self, name, by=PERSON):
        self.labels.remove(name)
        self.record("unlabeled", by, label=shapes.label(name))

    def assign(self, login, by=PERSON):
        self.assignees.append(login)
        self.record("assigned", by, assignee=shapes.user(login))

    def block_by(self, other):
        self.blockers.append(other)
        self.touch()

    def record(self, event, by, **more):
        self.announce(event, by, **more)
        self.events.append((self.github.next_id(), self.updated, by, event, more))

    def announce(self, action, by, **more):
        self.touch()
        self.repo.emit(self.event, action, by, lambda: {**self.payload(), **more})
        return self

    def payload(self):
        return {"issue": shapes.issue(self)}


class Pull(Issue):
    event = "pull_request"
    section = "pull"

    def __init__(self, repo, title, body, by, branch, base, draft=False, fork=None):
        super().__init__(repo, title, body, by)
        self.branch, self.base, self.draft, self.source = branch, base, draft, fork or repo
        self.reviews, self.inline_comments = [], []
        self.merged, self.merge_commit, self.merge_method, self.queued = False, None, None, None
        self.stack_base = None  # The branch that its stack ends in, if it is in one.
        self._head = None
        self.sync()

    @property
    def head(self):
        self.sync()
        return self._head

    def sync(self):
        """Notice a push, which reaches the bare repository without passing the server."""
        before, tip = self._head, None if self.closed else self.source.git.tip(self.branch)
        if tip and tip != before:
            self._head, self.queued = tip, None
            self.repo.git.adopt(self.source.git, tip, f"refs/pull/{self.number}/head")
            if before:
                self.announce("synchronize", self.author, before=before, after=tip)

    def push(self, files, message="Change files", **more):
        self.source.push(self.branch, files, message, **more)
        return self.head

    def review(self, state="approved", body="", by=PERSON):
        return self.start_review(by).submit(state, body)

    def start_review(self, by=PERSON):
        return Review(self, by)

    def comment_on_line(self, body, path="README.md", line=1, by=PERSON, parent=None):
        review = self.start_review(by)
        comment = review.draft(body, path, line, parent)
        review.submit()
        return comment

    def set_check(self, name="test", conclusion="success", **more):
        return self.repo.set_check(self.head, name, conclusion, **more)

    def set_status(self, context="ci", state="success", **more):
        return self.repo.set_status(self.head, context, state, **more)

    def mark_ready(self, by=PERSON):
        self.draft = False
        self.announce("ready_for_review", by)

    def obstacle(self):
        """The `mergeable_state` that keeps it from merging, and GitHub's words for that."""
        repo = self.repo
        if self.draft:
            return "draft", "Pull Request is still a draft"
        if not repo.git.merged_tree(repo.git.tip(self.base), self.head):
            return "dirty", "Pull Request has merge conflicts"
        if repo.require_up_to_date and not repo.git.contains(self.head, repo.git.tip(self.base)):
            return "behind", "Head branch is not up to date with the base branch."
        for name in repo.required_checks:
            result = repo.result_of(self.head, name)
            if result not in ("success", "neutral", "skipped"):
                word = {None: "expected", "pending": "in progress"}.get(result, "failing")
                return "blocked", f'Required status check "{name}" is {word}.'
        return ("blocked", repo.merge_refusal) if repo.merge_refusal else None

    def merge(self, by=PERSON, method="merge", title=None, message=""):
        """As an admin would: protection is not consulted."""
        git, repo = self.repo.git, self.repo
        words = f"{title or f'Merge pull request #{self.number}'}\n\n{message}"
        carried = "" if method == "squash" else git.messages(self.base, self.head)
        self.merge_commit = git.merge(self.base, self.head, method, words)
        self.merged, self.merge_method, self.queued = True, method, None
        self.close(by)
        if self.base == repo.default_branch and repo.auto_close:
            for name, number in CLOSING.findall(f"{UNREAD.sub(' ', self.body or '')}\n{words}\n{carried}"):
                home = self.github.find_repo(name) if name else repo
                if home and (issue := home.issues.get(int(number))) and not isinstance(issue, Pull):
                    issue.close(by)
        return self.merge_commit

    def leave_queue(self, merged=True):
        by, self.queued = self.queued, None
        assert by, "the pull request is not in the merge queue"
        return self.merge(by, "squash") if merged else self.announce("dequeued", by)

    def payload(self):
        return {"number": self.number, "pull_request": shapes.pull(self)}
