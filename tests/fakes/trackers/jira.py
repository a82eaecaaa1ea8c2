"""Jira Cloud's REST API, version 3, with a search that can lag."""

import json
import re
from base64 import b64encode
from datetime import datetime, timedelta, timezone

from tests.fakes.trackers.base import BOT, FakeIssue, FakeTracker

ZONE = timezone(timedelta(hours=-7))  # The account's.
NOT_FOUND = 404, {"errorMessages": ["Issue does not exist or you do not have permission to see it."], "errors": {}}
ROUTES = {
    ("GET", "/myself"): "myself",
    ("GET", "/serverInfo"): "server",
    ("GET", "/priority"): "list_priorities",
    ("GET", "/mypermissions"): "permissions",
    ("GET", "/project/{projectIdOrKey}"): "project",
    ("GET", "/project/{projectIdOrKey}/statuses"): "statuses",
    ("GET", "/search/jql"): "search",
    ("POST", "/issue"): "create",
    ("GET", "/issue/{issueIdOrKey}"): "read",
    ("GET", "/issue/{issueIdOrKey}/changelog"): "changelog",
    ("GET", "/issue/{issueIdOrKey}/comment"): "comments",
    ("POST", "/issue/{issueIdOrKey}/comment"): "post",
    ("PUT", "/issue/{issueIdOrKey}/comment/{id}"): "put",
    ("GET", "/issue/{issueIdOrKey}/transitions"): "transitions",
    ("POST", "/issue/{issueIdOrKey}/transitions"): "transition",
    ("POST", "/issue/{issueIdOrKey}/remotelink"): "link",
}


def route(method, path):
    """The template that a request fits, and what fills it."""
    for verb, template in ROUTES:
        if verb == method and (found := re.fullmatch(".*/rest/api/3" + re.sub(r"{\w+}", "([^/]+)", template), path)):
            return template, found.groups()
    raise AssertionError(f"{method} {path} is not in the fake")


def stamp(at):
    return datetime.fromtimestamp(at, ZONE).isoformat(timespec="milliseconds").replace("-07:00", "-0700")


def typed(text):
    """As the editor stores plain typing."""
    if not isinstance(text, str):
        return text
    lines = [[{"type": "text", "text": line}] if line else [] for line in text.split("\n")]
    return {"version": 1, "type": "doc", "content": [{"type": "paragraph", "content": line} for line in lines]}


def shown(node):
    if node["type"] in ("text", "hardBreak", "mention"):
        return node.get("text") or (f"@{node['attrs']['id']}" if "attrs" in node else "\n")
    between = "" if node["type"] in ("paragraph", "heading", "taskItem") else "\n"
    return between.join(map(shown, node.get("content", [])))


def user(account):
    return account and {"accountId": account, "accountType": "atlassian", "displayName": "A Person", "active": True}


def refusal(message):
    return 400, {"errorMessages": [message], "errors": {}}


class Comment:
    def __init__(self, issue, text, by, properties):
        self.issue, self.body, self.author, self.editor, self.properties = issue, typed(text), by, by, properties
        self.id = str(next(issue.site.ids))
        self.created = self.updated = issue.updated = issue.site.now()
        self.url = f"{issue.url}?focusedCommentId={self.id}"

    @property
    def text(self):
        return shown(self.body)

    def edit(self, text, by=None):
        self.body, self.editor = typed(text), by or self.author
        self.updated = self.issue.updated = self.issue.site.now()

    def shape(self, query):
        people = {"author": user(self.author), "updateAuthor": user(self.editor)}
        times = {"created": stamp(self.created), "updated": stamp(self.updated)}
        expanded = {"properties": self.properties} if "properties" in query.get("expand", "") else {}
        return {"id": self.id, "body": self.body, **people, **times, **expanded}


class Issue(FakeIssue):
    resolution, properties, files = None, (), ()

    @property
    def url(self):
        return f"{self.site.url}/browse/{self.key}"

    @property
    def closed(self):
        return self.site.states[self.state] == "done"

    def comment(self, text, by="octocat", properties=()):
        self.comments.append(Comment(self, text, by, list(properties)))
        return self.comments[-1]

    def attach(self, name, by="octocat"):
        """Returns the path that its content is asked for at."""
        id, self.updated = str(len(self.files)), self.site.now()
        self.files += ({"id": id, "filename": name, "author": user(by), "created": stamp(self.updated)},)
        return f"/rest/api/3/attachment/content/{id}"

    def cancel(self):
        self.move("Cancelled")

    def shape(self, query):
        site, priority = self.site, self.priority or "Medium"
        blocks = {"name": "Blocks", "inward": "is blocked by", "outward": "blocks"}
        links = [{"type": blocks, "inwardIssue": {"key": one.key}} for one in self.blockers]
        links += [{"type": blocks, "outwardIssue": {"key": one.key}} for one in site.issues if self in one.blockers]
        fields = {
            "summary": self.title,
            "description": typed(self.body),
            "creator": user(self.author),
            "assignee": user(self.assignee),
            "created": stamp(self.created),
            "updated": stamp(self.updated),
            "status": site.status(self.state),
            "statuscategorychangedate": stamp(self.moved_at),
            "resolution": self.resolution and {"id": "1", "name": self.resolution},
            "priority": {"id": str(site.priorities.index(priority)), "name": priority},
            "labels": self.labels,
            "issuelinks": links,
            "attachment": list(self.files),
        }
        asked = {name: fields[name] for name in query.get("fields", "").split(",") if name in fields}
        properties = {one["key"]: one["value"] for one in self.properties if one["key"] == query.get("properties")}
        return {"id": str(self.number), "key": self.key, "fields": asked, "properties": properties}


class FakeJira(FakeTracker):
    name, key, Issue, page = "jira", "PROJ", Issue, 100
    environ = {"JIRA_EMAIL": "loop@example.test", "JIRA_TOKEN": "made-up-jira-token"}  # noqa: RUF012

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.states = {"To Do": "new", "In Progress": "indeterminate", "In Review": "indeterminate"}
        self.states |= {"Cancelled": "done", "Done": "done"}
        self.priorities = ["Highest", "High", "Medium", "Low", "Lowest"]
        self.screens, self.lacking, self.lag, self.conflicts, self.says_why = {}, set(), 0, 0, True

    def is_write(self, request, body):
        return request.method != "GET"

    def signed(self, digest):
        return {"X-Hub-Signature": f"sha256={digest}", "X-Atlassian-Webhook-Identifier": str(next(self.ids))}

    def payload(self, issue, comment=None, removed=False):
        event = f"{'comment' if comment else 'jira:issue'}_{'deleted' if removed else 'updated'}"
        said = {"comment": {**comment.shape({}), "body": "*wiki markup*"}} if comment else {}
        return {"timestamp": int(self.now() * 1000), "webhookEvent": event, "issue": issue.shape({}), **said}

    def answer(self, request, body):
        template, names = route(request.method, request.path)
        login = "Basic " + b64encode(":".join(self.environ.values()).encode()).decode()
        if self.limited:
            return 429, {}, {"Retry-After": "30", "RateLimit-Reason": "jira-burst-based"}
        if self.expired or request.headers.get("Authorization") != login:
            strangers = {"/myself": (401, {}), "/search/jql": (200, {"issues": [], "isLast": True})}
            why = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"} if self.says_why else {}
            return *strangers.get(template, NOT_FOUND), why
        if template.startswith("/issue/"):
            number = int(names[0].rpartition("-")[2])
            if self.hidden or number > len(self.issues) or self.issues[number - 1].deleted:
                return *NOT_FOUND, {}
            names = self.issues[number - 1], *names[1:]
        if len(json.dumps((body or {}).get("body"), ensure_ascii=False, separators=(",", ":"))) > 32_767:
            return *refusal("CONTENT_LIMIT_EXCEEDED"), {}
        return *getattr(self, ROUTES[request.method, template])(request.query, body, *names), {}

    def status(self, name):
        return {"id": str(list(self.states).index(name)), "name": name, "statusCategory": {"key": self.states[name]}}

    def myself(self, *_):
        return 200, user(BOT)

    def server(self, *_):
        return 200, {"baseUrl": self.url, "deploymentType": "Cloud"}

    def list_priorities(self, *_):
        return 200, [{"id": str(at), "name": name} for at, name in enumerate(self.priorities)]

    def permissions(self, query, _):
        asked = query["permissions"].split(",")
        return 200, {"permissions": {key: {"havePermission": key not in self.lacking} for key in asked}}

    def project(self, query, _, key):
        return NOT_FOUND if self.hidden or key not in ("PROJ", self.key) else (200, {"id": "100", "key": self.key})

    def statuses(self, *_):
        statuses = list(map(self.status, self.states))
        return 200, [{"id": "1", "name": "Task", "self": self.url, "subtask": False, "statuses": statuses}]

    def search(self, query, _):
        if not (jql := re.fullmatch(r'project = "\w+"(?: AND updated >= (\d+))? ORDER BY created (\w+)', query["jql"])):
            return refusal("The fake takes a bounded query, with its time in unquoted milliseconds.")
        since, indexed = int(jql[1] or 0) / 1000, self.now() - self.lag
        found = [one for one in self.issues if since <= one.updated <= indexed and not (one.deleted or one.moved_to)]
        found = [] if self.hidden else found[:: 1 if jql[2] == "ASC" else -1]
        start = int(query.get("nextPageToken", 0))
        end = start + min(int(query["maxResults"]), self.page)
        more = {"nextPageToken": str(end)} if end < len(found) else {}
        return 200, {"issues": [one.shape(query) for one in found[start:end]], "isLast": not more, **more}

    def create(self, _, body):
        issue = self.open_issue(body["fields"]["summary"], body["fields"]["description"], BOT)
        issue.properties = body["properties"]
        return 201, {"id": str(issue.number), "key": issue.key}

    def read(self, query, _, issue):
        return 200, issue.shape(query)

    def _paged(self, query, name, entries):
        start = int(query["startAt"])
        return 200, {name: entries[start : start + self.page], "startAt": start, "total": len(entries)}

    def changelog(self, query, _, issue):
        def change(field, before, after):
            told = {"to": after} if field == "assignee" else {"fromString": str(before), "toString": str(after)}
            return {"field": field, "fieldtype": "jira", **told}

        entries = [
            {"id": id, "created": stamp(at), "author": user(by), "items": [change(*rest)]}
            for id, at, by, *rest in issue.log
        ]
        return self._paged(query, "values", entries)

    def comments(self, query, _, issue):
        return self._paged(query, "comments", [one.shape(query) for one in issue.comments])

    def post(self, query, body, issue):
        return 201, issue.comment(body["body"], BOT, body["properties"]).shape(query)

    def put(self, query, body, issue, id):
        if not (comment := next((one for one in issue.comments if one.id == id), None)):
            return NOT_FOUND
        comment.edit(body["body"], BOT)
        return 200, comment.shape(query)

    def transitions(self, query, _, issue):
        def screen(name):
            usual = {"key": "key", "operations": ["set"], "required": True, "schema": {"type": "string"}}
            return {id: {"name": id.title(), **usual, **field} for id, field in self.screens.get(name, {}).items()}

        others = [self.status(name) for name in self.states if name != issue.state]
        offered = [{"id": f"9{to['id']}", "name": "Go on", "to": to, "fields": screen(to["name"])} for to in others]
        return 200, {"transitions": offered}

    def transition(self, _, body, issue):
        state, given = list(self.states)[int(body["transition"]["id"][1:])], body.get("fields", {})
        if self.conflicts:
            self.conflicts -= 1
            return 409, {}
        if given.keys() != self.screens.get(state, {}).keys():
            return refusal("A field is required, or is not on the screen.")
        issue.resolution = given.get("resolution", {}).get("name")
        issue.move(state, BOT)
        return 204, None

    def link(self, _, body, issue):
        issue.links[body["globalId"]] = body["object"]["url"]
        return 201, {"id": 1}
