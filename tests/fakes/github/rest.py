"""The REST endpoints. Each is named by its path in GitHub's OpenAPI description."""

import re
from datetime import datetime
from urllib.parse import unquote, urlencode

from tests.fakes.github import shapes
from tests.fakes.github.model import Pull, Refusal

ROUTES = []  # (method, template, pattern, handler)
REPO = "/repos/{owner}/{repo}"
LONGEST_BODY = 65_536


def parameter(name):
    return r"(\d+)" if name.endswith(("number", "_id")) else "(.+)" if name == "branch" else "([^/]+)"


def route(method, template):
    def register(handler):
        pattern = re.sub(r"\{(\w+)\}", lambda name: parameter(name[1]), template)
        ROUTES.append((method, template, re.compile(pattern), handler))
        return handler

    return register


def resolve(method, path):
    for verb, template, pattern, handler in ROUTES:
        if verb == method and (found := pattern.fullmatch(path)):
            return template, handler, [unquote(part) for part in found.groups()]
    raise Refusal(404, "Not Found")


class Redirect(Exception):
    pass


class Call:
    """One request, as a handler sees it."""

    def __init__(self, github, method, path, query, body, login):
        self.github, self.method, self.path, self.query, self.body, self.login = (
            github,
            method,
            path,
            query,
            body,
            login,
        )
        self.repo = None
        self.status = 200
        self.headers = {}

    def created(self, shape):
        self.status = 201
        return shape

    def page(self, things, shape):
        size = min(int(self.query.get("per_page", 30)), self.github.page_limit)
        number = int(self.query.get("page", 1))
        if number * size < len(things):
            path = self.path.replace(f"/repos/{self.repo.name}", f"/repositories/{self.repo.id}")
            following = urlencode({**self.query, "page": number + 1})
            self.headers["Link"] = f'<{self.github.url}{path}?{following}>; rel="next"'
        return [shape(thing) for thing in things[(number - 1) * size : number * size]]

    def feed(self, things, shape, direction="asc"):
        """Sorting is cached, so that polling tens of thousands of comments stays cheap."""
        asked = {name: value for name, value in self.query.items() if name != "page"}
        version, listed = self.github.listings.get((self.path, str(asked)), (None, None))
        if version != self.repo.version:
            since = datetime.fromisoformat(asked["since"]).timestamp() if "since" in asked else 0
            by_update = asked.get("sort") == "updated"
            backwards = (asked.get("direction", direction) if "sort" in asked else direction) == "desc"
            listed = [thing for thing in things if thing.updated >= since]
            listed.sort(key=lambda thing: (thing.updated if by_update else 0, thing.id), reverse=backwards)
            self.github.listings[self.path, str(asked)] = self.repo.version, listed
        return self.page(listed, shape)

    def issue(self, number):
        issue = found(self.repo.issues.get(int(number)))
        if issue.deleted:
            raise Refusal(410, "This issue was deleted")
        if moved := issue.moved_to:
            rest = self.path.partition(f"/issues/{number}")[2]
            raise Redirect(f"/repositories/{moved.repo.id}/issues/{moved.number}{rest}")
        return issue

    def pull(self, number):
        pull = self.repo.issues.get(int(number))
        return found(pull if isinstance(pull, Pull) else None)

    def text(self):
        if len(self.body["body"]) > LONGEST_BODY:
            raise invalid(f"body is too long (maximum is {LONGEST_BODY} characters)")
        return self.body["body"]


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def invalid(message):
    return Refusal(422, "Validation Failed", errors=[{"code": "custom", "message": message}])


def present(issue):
    return not (issue.deleted or issue.moved_to)


@route("GET", "/user")
def get_user(call):
    return shapes.profile(call.login)


@route("GET", "/users/{username}")
def get_account(call, login):
    return shapes.profile(login)


@route("GET", "/rate_limit")
def get_rate_limit(call):
    github = call.github
    if not github.limits:
        raise Refusal(404, "Rate limiting is not enabled.")
    rate = {"limit": github.quota, "used": github.used, "remaining": github.remaining, "reset": github.reset}
    return {"rate": rate, "resources": {"core": rate, "search": rate}}


@route("GET", "/app")
def get_app(call):
    return shapes.app("the-loop")


@route("GET", REPO + "/installation")
def get_installation(call):
    return shapes.installation(call.github)


@route("POST", "/app/installations/{installation_id}/access_tokens")
def create_token(call, _):
    github = call.github
    token, expires = f"ghs_{github.app_id}_made.up{github.next_id()}", github.second() + 3600
    github.tokens[token], github.expiries[token] = "the-loop[bot]", expires
    return call.created({"token": token, "expires_at": shapes.stamp(expires), "permissions": github.app_permissions})


@route("GET", REPO)
def get_repository(call):
    return shapes.repository(call.repo)


@route("GET", REPO + "/collaborators/{username}/permission")
def get_permission(call, login):
    if login.endswith("[bot]"):
        raise Refusal(404, f"{login} is not a user")
    permission = call.repo.access.get(login, "none")
    return {"permission": permission, "role_name": permission, "user": {**shapes.user(login), "role_name": permission}}


@route("GET", REPO + "/branches/{branch}")
def get_branch(call, name):
    found(call.repo.git.tip(name))
    return shapes.branch(call.repo, name)


@route("GET", REPO + "/rules/branches/{branch}")
def list_rules(call, _):
    return call.page(shapes.rules(call.repo), dict)


@route("GET", REPO + "/commits")
def list_branch_commits(call):
    commits = call.repo.git.run("rev-list", found(call.repo.git.tip(call.query["sha"]))).split()
    return call.page(commits, lambda sha: shapes.commit(call.repo, sha))


@route("GET", REPO + "/hooks")
def list_hooks(call):
    return [shapes.hook(call.repo)] if call.github.webhooks.url else []


@route("GET", REPO + "/issues")
def list_issues(call):
    call.repo.sync()
    states = call.query.get("state", "open").replace("all", "open closed")
    return call.feed((i for i in call.repo.issues.values() if present(i) and i.state in states), shapes.issue, "desc")


@route("POST", REPO + "/issues")
def create_issue(call):
    return call.created(shapes.issue(call.repo.open_issue(call.body["title"], call.text(), call.login)))


@route("GET", REPO + "/issues/{issue_number}")
def get_issue(call, number):
    issue = call.issue(number)
    call.headers["Last-Modified"] = issue.updated
    return shapes.issue(issue)


@route("PATCH", REPO + "/issues/{issue_number}")
def update_issue(call, number):
    issue = call.issue(number)
    if call.body.get("state") == "closed":
        issue.close(call.login, call.body.get("state_reason", "completed"))
    return shapes.issue(issue)


@route("GET", REPO + "/issues/{issue_number}/dependencies/blocked_by")
def list_blockers(call, number):
    return call.page(call.issue(number).blockers, shapes.issue)


@route("GET", REPO + "/issues/{issue_number}/events")
def list_events(call, number):
    return call.page(call.issue(number).events, lambda event: shapes.issue_event(call.repo, *event))


@route("GET", REPO + "/issues/comments")
def list_all_comments(call):
    return call.feed((comment for comment in call.repo.comments.values() if present(comment.topic)), shapes.comment)


@route("GET", REPO + "/issues/{issue_number}/comments")
def list_comments(call, number):
    return call.feed(call.issue(number).comments, shapes.comment)


@route("POST", REPO + "/issues/{issue_number}/comments")
def create_comment(call, number):
    if call.issue(number).locked:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    return call.created(shapes.comment(call.issue(number).comment(call.text(), call.login)))


def comment_routes(section, shelf, shape):
    def pick(call, comment_id):
        comment = found(getattr(call.repo, shelf).get(int(comment_id)))
        return found(comment if present(comment.topic) else None)

    def react(call, comment_id):
        content = call.body["content"]
        pick(call, comment_id).reactions.append((call.login, content))
        reaction = {"id": call.github.next_id(), "node_id": "RE", "user": shapes.user(call.login), "content": content}
        return call.created({**reaction, "created_at": shapes.stamp(call.github.second())})

    path = f"{REPO}/{section}/comments/{{comment_id}}"
    route("GET", path)(lambda call, comment_id: shape(pick(call, comment_id)))
    route("PATCH", path)(lambda call, comment_id: shape(pick(call, comment_id).edit(call.text(), call.login)))
    route("POST", f"{path}/reactions")(react)


comment_routes("issues", "comments", shapes.comment)
comment_routes("pulls", "inline_comments", shapes.inline_comment)


@route("GET", REPO + "/issues/{issue_number}/labels")
def list_labels(call, number):
    return call.page(call.issue(number).labels, shapes.label)


@route("POST", REPO + "/issues/{issue_number}/labels")
def add_labels(call, number):
    issue = call.issue(number)
    issue.labels = list(dict.fromkeys([*issue.labels, *call.body["labels"]]))
    return list(map(shapes.label, issue.announce("labeled", call.login).labels))


@route("DELETE", REPO + "/issues/{issue_number}/labels/{name}")
def remove_label(call, number, name):
    issue = call.issue(number)
    issue.labels.remove(found(name if name in issue.labels else None))
    return list(map(shapes.label, issue.announce("unlabeled", call.login).labels))


@route("GET", REPO + "/pulls")
def list_pulls(call):
    states, head = call.query.get("state", "open").replace("all", "open closed"), call.query.get("head")
    pulls = [
        pull
        for pull in reversed(call.repo.pulls)
        if pull.state in states and call.query.get("base") in (None, pull.base)
    ]
    wanted = [pull for pull in pulls if head in (None, f"{pull.source.name.partition('/')[0]}:{pull.branch}")]
    return call.page(wanted, shapes.listed_pull)


@route("POST", REPO + "/pulls")
def create_pull(call):
    repo, branch, base = call.repo, call.body["head"], call.body["base"]
    if not (repo.git.tip(branch) and repo.git.tip(base)):
        raise Refusal(422, "Validation Failed", errors=[{"field": "head", "code": "invalid"}])
    if any((pull.branch, pull.source, pull.closed) == (branch, repo, False) for pull in repo.pulls):
        raise invalid(f"A pull request already exists for {branch}.")
    if repo.git.contains(repo.git.tip(base), repo.git.tip(branch)):
        raise invalid(f"No commits between {base} and {branch}")
    if (draft := call.body.get("draft", False)) and not repo.drafts:
        raise invalid("Draft pull requests are not supported in this repository.")
    return call.created(shapes.pull(repo.open_pull(branch, call.body["title"], call.text(), call.login, base, draft)))


@route("GET", REPO + "/pulls/{pull_number}")
def get_pull(call, number):
    return shapes.pull(call.pull(number))


@route("PATCH", REPO + "/pulls/{pull_number}")
def update_pull(call, number):
    call.pull(number).edit(call.body.get("body"), call.body.get("title"), call.login)
    return shapes.pull(call.pull(number))


@route("POST", REPO + "/pulls/{pull_number}/requested_reviewers")
def request_reviews(call, number):
    pull = call.pull(number)
    if pull.author in call.body["reviewers"]:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    pull.requested += [*call.body["reviewers"], *call.body["team_reviewers"]]
    return shapes.pull(pull)


@route("GET", REPO + "/pulls/{pull_number}/commits")
def list_commits(call, number):
    pull = call.pull(number)
    commits = call.repo.git.run("rev-list", "--reverse", f"refs/heads/{pull.base}..{pull.head}").split()
    return call.page(commits, lambda sha: shapes.commit(call.repo, sha))


@route("GET", REPO + "/pulls/{pull_number}/reviews")
def list_reviews(call, number):
    return call.page(call.pull(number).reviews, shapes.review)


@route("POST", REPO + "/pulls/{pull_number}/reviews")
def create_review(call, number):
    pull, wanted = call.pull(number), call.body.get("comments", ())
    for one in wanted:
        shown = call.repo.git.shown_lines(pull.base, pull.head, one["path"])
        ends = [shown.get(one.get(end, one["line"])) for end in ("start_line", "line")]
        if not all(ends) or ends[0][0] != ends[1][0] or one.get("start_line", 0) >= one["line"]:
            raise Refusal(422, "Unprocessable Entity", errors=["Line could not be resolved"])
    review = pull.start_review(call.login)
    for one in wanted:
        review.draft(one["body"], one["path"], one["line"]).first_line = one.get("start_line")
    state = {"COMMENT": "commented", "APPROVE": "approved", "REQUEST_CHANGES": "changes_requested"}[call.body["event"]]
    return shapes.review(review.submit(state, call.text()))


@route("GET", REPO + "/pulls/{pull_number}/files")
def list_files(call, number):
    pull = call.pull(number)
    same = {"sha": pull.head, "status": "modified", **dict.fromkeys(("additions", "deletions", "changes"), 0)}
    same |= dict.fromkeys(("blob_url", "raw_url", "contents_url"), pull.url)
    patches = call.repo.git.patches(pull.base, pull.head)
    return call.page(list(patches), lambda name: {**same, "filename": name, "patch": patches[name]})


@route("GET", REPO + "/pulls/comments")
def list_all_inline_comments(call):
    return call.feed(call.repo.inline_comments.values(), shapes.inline_comment)


@route("GET", REPO + "/pulls/{pull_number}/comments")
def list_inline_comments(call, number):
    return call.feed(call.pull(number).inline_comments, shapes.inline_comment)


@route("POST", REPO + "/pulls/{pull_number}/comments/{comment_id}/replies")
def reply_inline(call, _, comment_id):
    parent = found(call.repo.inline_comments.get(int(comment_id)))
    return call.created(shapes.inline_comment(parent.reply(call.text(), call.login)))


def judge_merge(call, pull, bypass=False):
    if pull.closed:
        raise Refusal(405, "Pull Request is not mergeable")
    if call.body.get("sha", pull.head) != pull.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if (obstacle := pull.obstacle()) and not (bypass and obstacle[0] in ("blocked", "behind")):
        raise Refusal(405, obstacle[1])


def merge_now(call, pull):
    method = call.body.get("merge_method", "merge")
    if method not in call.repo.merge_methods:
        raise Refusal(405, f"{method.title()} merges are not allowed on this repository.")
    return pull.merge(call.login, method, call.body.get("commit_title"), call.body.get("commit_message", ""))


@route("PUT", REPO + "/pulls/{pull_number}/merge")
def merge(call, number):
    judge_merge(call, call.pull(number), call.repo.may_bypass)
    if call.pull(number).stack_base:
        raise Refusal(405, "A stacked pull request cannot be merged with this endpoint.")
    if call.repo.merge_queue:
        raise Refusal(405, "Repository rule violations found\n\nChanges must be made through the merge queue\n\n")
    return {"merged": True, "sha": merge_now(call, call.pull(number)), "message": "Pull Request successfully merged"}


def merge_result(pull):
    if pull.merged:
        return {"status": "merged", "details": {"message": "Merged.", "sha": pull.merge_commit}}
    return {"status": "enqueued", "details": {"message": "Added to the merge queue."}}


@route("PUT", REPO + "/pulls/{pull_number}/merge-async")
def merge_async(call, number):
    pull, uuid = call.pull(number), f"uuid-{call.github.next_id()}"
    if pull.merged or pull.queued:
        return merge_result(pull)
    try:
        judge_merge(call, pull)
        if call.repo.merge_queue:
            pull.queued = call.login
            pull.announce("enqueued", call.login)
        else:
            merge_now(call, pull)
        call.github.merge_results[uuid] = merge_result(pull)
    except Refusal as refusal:
        call.github.merge_results[uuid] = {"status": "failed", "details": {"message": str(refusal)}}
    call.status = 202
    asked = {"merge_method": "default", "merge_action": "default", "expected_head_sha": call.body.get("sha", pull.head)}
    return {"status": "pending", "details": {"message": "Accepted.", "uuid": uuid, **asked}}


@route("GET", REPO + "/pulls/{pull_number}/merge-async/{uuid}")
def get_merge_result(call, _, uuid):
    return found(call.github.merge_results.get(uuid))


def counted(call, name, things, shape):
    return {"total_count": len(things), name: call.page(things[::-1], shape)}


@route("GET", REPO + "/commits/{ref}/check-runs")
def list_check_runs(call, sha):
    return counted(call, "check_runs", [run for run in call.repo.check_runs if run.sha == sha], shapes.check_run)


@route("GET", REPO + "/commits/{ref}/status")
def get_combined_status(call, sha):
    latest = list({status.context: status for status in call.repo.statuses if status.sha == sha}.values())
    states = {status.state for status in latest}
    state = "failure" if states & {"failure", "error"} else "success" if states == {"success"} else "pending"
    commit = {"sha": sha, "url": call.repo.api, "commit_url": call.repo.api, "repository": shapes.repository(call.repo)}
    return {"state": state, **commit, **counted(call, "statuses", latest, shapes.status)}


@route("POST", REPO + "/statuses/{sha}")
def create_status(call, sha):
    context, state, description = (call.body.get(name, "") for name in ("context", "state", "description"))
    if len(description) > 140:
        raise invalid("description is too long (maximum is 140 characters)")
    return call.created(shapes.status(call.repo.set_status(sha, context, state, description, call.login)))


@route("GET", REPO + "/actions/runs")
def list_workflow_runs(call):
    runs = [run for run in call.repo.workflow_runs() if call.query.get("head_sha") in (None, run.sha)]
    return counted(call, "workflow_runs", runs, shapes.workflow_run)


@route("GET", REPO + "/actions/runs/{run_id}/jobs")
def list_jobs(call, run_id):
    suite = found(next((suite for suite in call.repo.suites.values() if suite.id == int(run_id)), None))
    return counted(call, "jobs", call.repo.jobs(suite), shapes.job)


@route("POST", REPO + "/actions/runs/{run_id}/rerun-failed-jobs")
def rerun_failed_jobs(call, run_id):
    suite = found(next((suite for suite in call.repo.suites.values() if suite.id == int(run_id)), None))
    if any(job.conclusion is None for job in call.repo.jobs(suite)):
        raise Refusal(403, "This workflow is already running")
    for job in (job for job in call.repo.jobs(suite) if job.conclusion != "success"):
        call.repo.set_check(suite.sha, job.name, None, workflow=suite.name, event=suite.event)
    return call.created({})


@route("GET", REPO + "/actions/jobs/{job_id}/logs")
def get_log(call, job_id):
    run = found(
        next((run for run in call.repo.check_runs if (run.id, run.app) == (int(job_id), "github-actions")), None)
    )
    call.status, call.headers["Location"] = 302, f"{call.github.origin}/logs/{call.repo.id}/{run.id}"
