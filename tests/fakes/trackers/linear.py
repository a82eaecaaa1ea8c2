"""Linear's GraphQL API."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from uuid import UUID, uuid4, uuid5

from graphql import GraphQLError, build_schema, execute_sync, parse, validate

from tests.fakes.trackers.base import BOT, FakeIssue, FakeTracker

TEAM = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
REQUESTS_AN_HOUR = 2500
PRIORITIES = [None, "Highest", "High", "Medium", "Low"]


@cache
def schema():
    return build_schema(Path(__file__).with_suffix(".graphql").read_text())


@cache
def parsed(query):
    document = parse(query)
    assert not validate(schema(), document)
    return document


def stamp(at):
    return at and datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def id_of(name):
    return str(uuid5(UUID(TEAM), name))


def failure(message, kind="invalid input", code="INPUT_ERROR"):
    return GraphQLError(message, extensions={"type": kind, "code": code})


def the_one(kind, found):
    if not found:
        raise failure(f"Entity not found: {kind}")
    return found[0]


def fresh_id(given, taken):
    assert UUID(given).version == 4
    if given in taken:
        raise failure("Conflict on insert")
    return given


class Comment:
    def __init__(self, issue, text, by, id):
        self.issue, self.text, self.author, self.id, self.edited = issue, text, by, id or str(uuid4()), None
        self.created = self.updated = issue.site.now()
        self.url, self.reactions = f"{issue.url}#comment-{self.id[:8]}", {}

    def edit(self, text, by=None):
        self.text, self.edited = text, self.issue.site.now()
        self.updated = self.edited

    def shape(self):
        times = {"createdAt": stamp(self.created), "editedAt": stamp(self.edited)}
        owners = {"user": self.issue.site.user(self.author), "issue": lambda _: self.issue.shape()}
        return {"id": self.id, "body": self.text, "url": self.url, **times, **owners}


class Issue(FakeIssue):
    def __init__(self, *arguments, id="", **more):
        super().__init__(*arguments, **more)
        self.id = id or str(uuid4())

    @property
    def url(self):
        return f"https://linear.app/acme/issue/{self.key}/a-title"

    @property
    def closed(self):
        return self.site.states[self.state] in ("completed", "canceled", "duplicate")

    def comment(self, text, by="octocat", id=""):
        self.comments.append(Comment(self, text, by, id))
        return self.comments[-1]

    def cancel(self):
        self.move("Canceled")

    def _change(self, id, at, by, field, before, after):
        user = self.site.user
        told = {
            "labels": lambda: {"addedLabelIds": [id_of(name) for name in after.split() if name not in before.split()]},
            "assignee": lambda: {"toAssignee": user(after)},
            "status": lambda: {"toStateId": id_of(after)},
            "description": lambda: {"updatedDescription": True, "descriptionUpdatedBy": [user(by)]},
        }
        return {"id": id, "createdAt": stamp(at), "updatedAt": stamp(at), "actor": user(by), **told[field]()}

    def shape(self):
        site = self.site
        ended = "completedAt" if site.states[self.state] == "completed" else "canceledAt"
        return {
            "id": self.id,
            "identifier": self.key,
            "title": self.title,
            "description": self.body,
            "url": self.url,
            "trashed": self.deleted or None,
            "priority": PRIORITIES.index(self.priority),
            "createdAt": stamp(self.created),
            "updatedAt": stamp(self.updated),
            ended: stamp(self.moved_at) if self.closed else None,
            "state": site.state(self.state),
            "creator": site.user(self.author),
            "assignee": site.user(self.assignee),
            "labels": {"nodes": [{"id": id_of(name), "name": name} for name in self.labels]},
            "comments": lambda _, **paging: site.paged(self.comments, Comment.shape, **paging),
            "history": lambda _, **paging: site.paged(self.log, lambda entry: self._change(*entry), **paging),
            "inverseRelations": lambda _, **paging: site.paged(
                self.blockers, lambda one: {"type": "blocks", "issue": one.shape()}, **paging
            ),
        }


class FakeLinear(FakeTracker):
    name, key, Issue, page = "linear", "ENG", Issue, 250
    environ = {"LINEAR_API_KEY": "lin_api_made_up"}  # noqa: RUF012

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.states = {"Todo": "unstarted", "In Progress": "started", "In Review": "started", "Done": "completed"}
        self.states |= {"Canceled": "canceled", "Duplicate": "duplicate"}
        self.names = {name: name for name in ("octocat", "hubot", BOT)}  # By who they are, what they are called now.

    def is_write(self, request, body):
        return body["query"].startswith("mutation")

    def signed(self, digest):
        return {"Linear-Signature": digest, "Linear-Delivery": str(uuid4())}

    def payload(self, issue, comment=None, removed=False):
        about = {"id": issue.id, "identifier": issue.key}
        return {
            "action": "remove" if removed else "update",
            "type": "Comment" if comment else "Issue",
            "data": {"id": comment.id, "body": comment.text, "issue": about} if comment else about,
            "webhookTimestamp": int(self.now() * 1000),
        }

    def answer(self, request, body):
        assert (request.method, request.path) == ("POST", "/graphql")
        quota = {"Limit": REQUESTS_AN_HOUR, "Remaining": 0 if self.limited else 2000, "Reset": (self.now() + 30) * 1000}
        headers = {f"X-RateLimit-Requests-{name}": str(int(value)) for name, value in quota.items()}
        if self.limited:
            return 400, {"errors": [failure("Rate limit exceeded", "ratelimited", "RATELIMITED").formatted]}, headers
        if self.expired or request.headers.get("Authorization") != self.environ["LINEAR_API_KEY"]:
            refusal = failure("Authentication required", "authentication error", "AUTHENTICATION_ERROR")
            return 400, {"errors": [refusal.formatted]}, {}
        result = execute_sync(schema(), parsed(body["query"]), Root(self), variable_values=body["variables"])
        assert all(error.extensions for error in result.errors or ()), result.errors
        return 200, result.formatted, headers

    def user(self, who):
        return who and {"id": id_of(who), "displayName": self.names.get(who, who), "app": False}

    def state(self, name):
        return {"id": id_of(name), "name": name, "type": self.states[name], "position": list(self.states).index(name)}

    def paged(self, entries, shape, first=50, after=None):
        """Newest first."""
        start = int(after or 0)
        end = start + min(first, self.page)
        paging = {"hasNextPage": end < len(entries), "endCursor": str(end)}
        return {"nodes": list(map(shape, entries[::-1][start:end])), "pageInfo": paging}


class Root:
    def __init__(self, site):
        self.site, self._issues = site, [] if site.hidden else site.issues

    @property
    def _comments(self):
        return [comment for issue in self._issues for comment in issue.comments]

    def _issue(self, id):
        return the_one("Issue", [one for one in self._issues if id in (one.id, one.key, f"ENG-{one.number}")])

    def _comment(self, id):
        return the_one("Comment", [one for one in self._comments if one.id == id])

    def _lately(self, entries, filter):
        since = datetime.fromisoformat(filter["updatedAt"]["gte"]).timestamp()
        assert filter.get("issue", filter)["team"] == {"id": {"eq": TEAM}}
        return [one for one in entries if one.updated >= since]

    def viewer(self, _):
        return self.site.user(BOT)

    def users(self, _, filter):
        wanted = filter["displayName"]["eqIgnoreCase"].lower()
        return {"nodes": [self.site.user(who) for who, name in self.site.names.items() if name.lower() == wanted]}

    def team(self, _, id):
        return {"id": TEAM, "key": self.site.key, "states": {"nodes": list(map(self.site.state, self.site.states))}}

    def teams(self, _, filter):
        fits = filter in ({"id": {"eq": TEAM}}, {"key": {"eq": self.site.key}}) and not self.site.hidden
        return {"nodes": [self.team(_, TEAM)] if fits else []}

    def issue(self, _, id):
        return self._issue(id).shape()

    def issues(self, _, filter, **paging):
        listed = [one for one in self._issues if not (one.deleted or one.moved_to)]
        return self.site.paged(self._lately(listed, filter), Issue.shape, **paging)

    def comment(self, _, id):
        return self._comment(id).shape()

    def comments(self, _, filter, **paging):
        return self.site.paged(self._lately(self._comments, filter), Comment.shape, **paging)

    def commentCreate(self, _, input):
        id = fresh_id(input["id"], [one.id for one in self._comments])
        return {"success": True, "comment": self._issue(input["issueId"]).comment(input["body"], BOT, id).shape()}

    def commentUpdate(self, _, id, input):
        self._comment(id).edit(input["body"])
        return {"success": True}

    def issueCreate(self, _, input):
        id = fresh_id(input["id"], [one.id for one in self._issues])
        self.site.open_issue(input["title"], input["description"], BOT, id=id)
        return {"success": True}

    def issueUpdate(self, _, id, input):
        self._issue(id).move(next(name for name in self.site.states if id_of(name) == input["stateId"]), BOT)
        return {"success": True}

    def reactionCreate(self, _, input):
        comment = self._comment(input["commentId"])
        comment.reactions[fresh_id(input["id"], comment.reactions)] = input["emoji"]
        comment.updated = self.site.now()
        return {"success": True}

    def attachmentCreate(self, _, input):
        self._issue(input["issueId"]).links[input["url"]] = input["url"]
        return {"success": True}
