"""Issues, merge requests and notes. Their methods are what people do."""

import re
from types import SimpleNamespace

from tests.fakes.github import model as common
from tests.fakes.github.model import PERSON
from tests.fakes.gitlab import shapes

TOUCH_SECONDS = 60
QUICK_ACTION = re.compile(r"^/(merge|close|approve|label)(?: .*)?$\n?", re.IGNORECASE | re.MULTILINE)
CLOSING = re.compile(
    r"\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +"
    r"((?:(?:issues? +)?[\w./-]*#\d+(?: *,? +and +| *,? *)?)+)",
    re.IGNORECASE,
)


class Note(common.Written):
    def __init__(self, topic, body, by, system=False, parent=None, path=None, line=None):
        super().__init__(topic.repo, body, by)
        self.topic, self.system, self.path, self.line, self.editor = topic, system, path, line, None
        self.first = parent.first if parent else self
        self.type = "DiffNote" if path else "DiscussionNote" if parent else None
        self.resolved = False
        topic.notes.append(self)
        if not system:
            self.repo.commented.append(self)
        if path:
            self.repo.inline_comments[self.id] = self
        self._saved("create")

    @property
    def url(self):
        return f"{self.topic.url}#note_{self.id}"

    def reply(self, body, by=PERSON):
        self.first.type = self.first.type or "DiscussionNote"
        return Note(self.topic, body, by, parent=self, path=self.path, line=self.line)

    def edit(self, body, by=None):
        self.body, self.editor = self.topic.obey(body, by or self.author), by or self.author
        self.resolve()
        self.edited = self.updated
        self._saved("update")
        return self

    def resolve(self):
        self.updated = max(self.github.second(), self.updated + 0.02)

    def delete(self, by=None):
        self.topic.notes.remove(self)
        self.repo.commented.remove(self)

    def _saved(self, action):
        if self.github.second() - self.topic.updated > TOUCH_SECONDS:
            self.topic.touch()
        if not self.system:
            self.repo.send(lambda: shapes.note_hook(self, action))


class OnGitLab:
    """What issues and merge requests share."""

    @property
    def ref(self):
        return f"gitlab:{self.repo.first_name}{self.mark}{self.number}"

    @property
    def url(self):
        return f"{self.repo.web}/-/{self.section}/{self.number}"

    @property
    def comments(self):
        return [note for note in self.notes if not (note.system or note.path)]

    @comments.setter
    def comments(self, _):
        self.notes = []

    def comment(self, body, by=PERSON):
        return Note(self, body, by) if (body := self.obey(body, by)).strip() else None

    def obey(self, text, by):
        """Quick actions run as whoever saves the text, and are taken out of it."""
        text = text.replace("\r", "")
        self.repo.quick_actions += [(by, found[1].lower()) for found in QUICK_ACTION.finditer(text)]
        return QUICK_ACTION.sub("", text).rstrip()

    def edit(self, body=None, title=None, by=None):
        by = by or self.author
        if body is not None and body != self.body:
            Note(self, "changed the description", by, system=True)
        if title is not None and title != self.title:
            Note(self, f"changed title from **{{-{self.title}-}}** to **{{+{title}+}}**", by, system=True)
        super().edit(body, title, by)

    def assign(self, login, by=PERSON):
        Note(self, f"assigned to @{login}", by, system=True)
        super().assign(login, by)

    def announce(self, action, by, **more):
        self.touch()
        self.repo.send(lambda: shapes.topic_hook(self, action, by))
        return self


class Issue(OnGitLab, common.Issue):
    mark, kind = "#", "Issue"

    def delete(self, by=PERSON):
        self.deleted = True

    def transfer(self, repo, by=PERSON):
        self.moved_to = Issue(repo, self.title, self.body, self.author)
        self.close(by)
        return self.moved_to


class MergeRequest(OnGitLab, common.Pull):
    mark, kind, section = "!", "MergeRequest", "merge_requests"

    def __init__(self, repo, *arguments):
        self.pushes, self.pipelines, self.status, self.reviewers = [], [], "", []
        issues, repo.issues = repo.issues, repo.merge_requests  # They are numbered apart.
        super().__init__(repo, *arguments)
        repo.issues = issues

    def sync(self):
        before, tip = self._head, None if self.closed else self.source.git.tip(self.branch)
        if tip and tip != before:
            self._head, self.queued = tip, None
            self.pushes.append(SimpleNamespace(id=self.github.next_id(), sha=tip, at=self.github.second() - 0.002))
            self.repo.git.adopt(self.source.git, tip, f"refs/merge-requests/{self.number}/head")
            if before:
                self.announce("update", self.author)

    @property
    def pipeline(self):
        """The latest to start, even if that was for an earlier head."""
        heads = {push.sha for push in self.pushes}
        return next((one for one in self.repo.pipelines[::-1] if one.sha in heads or one in self.pipelines), None)

    def review(self, state="approved", body="", by=PERSON):
        """Its summary is a note like any other."""
        self.sync()
        said = self.comment(body, by)
        if verdict := {"approved": "approved this merge request", "changes_requested": "requested changes"}.get(state):
            said = self._verdict(verdict, by)
            said.dismiss = lambda: self._verdict("unapproved this merge request", by)
        return said

    def _verdict(self, words, by):
        self.repo.send(lambda: shapes.topic_hook(self, words.split()[0], by))
        return Note(self, words, by, system=True)

    def comment_on_line(self, body, path="README.md", line=1, by=PERSON):
        return Note(self, body, by, path=path, line=line)

    def run_on_merged_result(self, name, status):
        git = self.repo.git
        tree = git.merged_tree(git.tip(self.base), self.head)
        sha = git.run("commit-tree", tree, "-p", git.tip(self.base), "-p", self.head, stdin="Merge")
        self.pipelines.append(self.repo.start_pipeline(sha, f"refs/merge-requests/{self.number}/merge"))
        return self.repo.set_job(sha, name, status)

    def obstacle(self):
        """Its `detailed_merge_status`, unless that is `mergeable`."""
        repo, base = self.repo, self.repo.git.tip(self.base)
        if self.closed or self.status or self.draft:
            return "not_open" if self.closed else self.status or "draft_status"
        if not repo.git.merged_tree(base, self.head):
            return "conflict"
        if repo.require_up_to_date and not repo.git.contains(self.head, base):
            return "need_rebase"
        result = shapes.outcome(self.pipeline) if self.pipeline else ""
        if repo.required_checks and result != "success":
            return "ci_still_running" if result == "running" else "ci_must_pass"
        return "not_approved" if repo.merge_refusal else None

    def merge(self, by=PERSON, method="merge", title=None, message=""):
        """The commits' own messages close issues even where they are squashed."""
        git, repo = self.repo.git, self.repo
        words = f"{title or self.title}\n\n{message}"
        read = f"{self.title}\n{common.UNREAD.sub(' ', self.body or '')}\n{words}\n{git.messages(self.base, self.head)}"
        self.merge_commit = git.merge(self.base, self.head, method, words)
        self.merged, self.merge_method, self.queued = True, method, None
        self.close(by)
        if self.base == repo.default_branch and repo.auto_close:
            for name, number in re.findall(r"([\w./-]*)#(\d+)", " ".join(CLOSING.findall(read))):
                home = self.github.find_repo(name) if name else repo
                if home and (issue := home.issues.get(int(number))):
                    issue.close(by)
        return self.merge_commit
