"""A project's part of the REST API. A handler takes the call, and the groups of its path."""

import re
from datetime import datetime

from tests.fakes.github.model import Refusal
from tests.fakes.gitlab import shapes
from tests.fakes.gitlab.model import Note

ROUTES = []
TOPIC = r"/(issues|merge_requests)/(\d+)"
REQUEST = r"/(merge_requests)/(\d+)"


def route(method, pattern):
    return lambda handler: ROUTES.append((method, re.compile(pattern), handler))


def found(thing):
    if not thing:
        raise Refusal(404, "404 Not found")
    return thing


def shelf(call, section):
    return call.repo.issues if section == "issues" else call.repo.merge_requests


def answer(call, path):
    for method, pattern, handler in ROUTES:
        if method == call.method and (match := pattern.fullmatch(path)):
            groups = match.groups()
            if len(groups) > 1 and groups[0] in ("issues", "merge_requests"):
                topic = shelf(call, groups[0]).get(int(groups[1]))
                groups = found(topic and not topic.deleted and topic), *groups[2:]
            return handler(call, *groups)
    raise AssertionError(f"The fake has no {call.method} {path}")


def after(call, name):
    return datetime.fromisoformat(call.query.get(name, "1970-01-01T00:00:00Z")).timestamp()


def newest_first(call, listed):
    key = call.query.get("order_by", "created_at").removesuffix("_at")
    return sorted(listed, key=lambda one: (getattr(one, key), one.id), reverse=call.query.get("sort") != "asc")


def note_of(topic, id):
    return found(next((note for note in topic.notes if note.id == int(id)), None))


def all_jobs(repo):
    return [job for pipeline in repo.pipelines for job in pipeline.jobs.values()]


@route("GET", "")
def _(call):
    return shapes.project(call.repo)


@route("GET", r"/members/all/(\d+)")
def _(call, id):
    login = shapes.LOGINS.get(int(id))
    return {**shapes.user(login), "access_level": shapes.ROLES[found(call.repo.access.get(login))]}


@route("GET", "/hooks")
def _(call):
    return call.page(call.repo.hooks)


@route("GET", "/events")
def _(call):
    threaded = call.query.get("target_type") != "note"
    notes = [note for note in call.repo.commented[::-1] if (threaded or not note.type) and not note.topic.deleted]
    return call.page(
        notes, lambda note: {"id": note.id, "created_at": shapes.time(note.created), "note": shapes.note(note)}
    )


@route("GET", "/(issues|merge_requests)")
def _(call, section):
    query, updated, created = call.query, after(call, "updated_after"), after(call, "created_after")
    call.repo.sync()

    def fits(one):
        state = "merged" if getattr(one, "merged", False) else "closed" if one.closed else "opened"
        branches = {"source_branch": "branch", "target_branch": "base"}
        on_branch = all(query[key] == getattr(one, name) for key, name in branches.items() if key in query)
        is_recent = one.updated >= updated and one.created >= created
        return on_branch and is_recent and query.get("state", "all") in ("all", state) and not one.deleted

    return call.page(newest_first(call, filter(fits, shelf(call, section).values())), shapes.topic)


@route("POST", "/issues")
def _(call):
    issue = call.repo.open_issue(call.body["title"], "", call.login)
    issue.body = issue.obey(call.body["description"], call.login)
    return shapes.whole(issue)


@route("POST", "/merge_requests")
def _(call):
    wanted = call.body
    for one in call.repo.pulls:
        if (one.branch, one.source, one.closed) == (wanted["source_branch"], call.repo, False):
            raise Refusal(409, [f"Another open merge request already exists for this source branch: !{one.number}"])
    title = wanted["title"].removeprefix("Draft: ")
    request = call.repo.open_pull(
        wanted["source_branch"], title, "", call.login, wanted["target_branch"], title != wanted["title"]
    )
    request.body = request.obey(wanted["description"], call.login)
    return shapes.whole(request)


@route("GET", TOPIC)
def _(call, topic):
    return shapes.whole(topic)


@route("PUT", TOPIC)
def _(call, topic):
    change, by = call.body, call.login
    if (title := change.get("title")) and topic.kind == "MergeRequest":
        topic.draft, title = title.startswith("Draft: "), title.removeprefix("Draft: ")
    topic.edit(topic.obey(change["description"], by) if "description" in change else None, title, by)
    for name in filter(None, change.get("remove_labels", "").split(",")):
        topic.unlabel(name, by)
    for name in filter(None, change.get("add_labels", "").split(",")):
        topic.label(name, by)
    if "reviewer_ids" in change:
        topic.reviewers = [shapes.LOGINS[id] for id in change["reviewer_ids"]]
    if change.get("state_event") == "close":
        topic.close(by)
    return shapes.whole(topic)


@route("GET", f"{TOPIC}/notes")
def _(call, topic):
    return call.page(newest_first(call, topic.notes), shapes.note)


@route("POST", f"{TOPIC}/notes")
def _(call, topic):
    if note := topic.comment(call.body["body"], call.login):
        return shapes.note(note)
    call.status = 202
    return {"commands_changes": {}}


@route("PUT", rf"{TOPIC}/notes/(\d+)")
def _(call, topic, id):
    return shapes.note(note_of(topic, id).edit(call.body["body"], call.login))


@route("POST", rf"{TOPIC}/notes/(\d+)/award_emoji")
def _(call, topic, id):
    note, award = note_of(topic, id), (call.login, {"thumbsup": "+1"}.get(name := call.body["name"], name))
    if award in note.reactions:
        raise Refusal(404, "404 Award Emoji Name has already been taken Not Found")
    note.reactions.append(award)
    note.resolve()
    return {"id": note.id, "name": name, "user": shapes.user(call.login)}


@route("GET", f"{TOPIC}/discussions")
def _(call, topic):
    def discussion(first):
        return {"id": f"{first.id:040x}", "notes": [shapes.note(note) for note in topic.notes if note.first is first]}

    return call.page(list(dict.fromkeys(note.first for note in topic.notes)), discussion)


@route("POST", f"{REQUEST}/discussions")
def _(call, request):
    at = call.body["position"]
    shown = call.repo.git.shown_lines(request.base, at["head_sha"], at["new_path"]).get(at["new_line"])
    if not shown or shown[1] == ("old_line" in at) or not {"base_sha", "start_sha", "old_path"} <= at.keys():
        raise Refusal(400, '400 Bad request - Note {:line_code=>["must be a valid line code"]}')
    text = request.obey(call.body["body"], call.login)
    note = request.comment_on_line(text, at["new_path"], at["new_line"], call.login)
    return {"id": f"{note.id:040x}", "notes": [shapes.note(note)]}


@route("PUT", rf"{REQUEST}/discussions/(\w+)")
def _(call, request, id):
    first = note_of(request, int(id, 16))
    first.resolved = call.body["resolved"]
    for note in (note for note in request.notes if note.first is first):
        note.resolve()
    return {"id": id}


@route("GET", f"{REQUEST}/diffs")
def _(call, request):
    patches = call.repo.git.patches(request.base, request.head)
    return call.page(list(patches), lambda name: {"new_path": name, "old_path": name, "diff": patches[name]})


@route("POST", rf"{TOPIC}/discussions/(\w+)/notes")
def _(call, topic, id):
    return shapes.note(note_of(topic, int(id, 16)).reply(topic.obey(call.body["body"], call.login), call.login))


@route("GET", f"{TOPIC}/resource_(label|state)_events")
def _(call, topic, kind):
    actions = {"labeled": "add", "unlabeled": "remove"}
    listed = []
    for id, at, by, event, more in topic.events:
        entry = {"id": id, "created_at": shapes.time(at), "user": shapes.user(by)}
        if kind == "label" and event in actions:
            listed.append({**entry, "action": actions[event], "label": {"name": more["label"]["name"]}})
        elif kind == "state" and event in ("closed", "reopened"):
            listed.append({**entry, "state": event})
    return call.page(listed)


@route("GET", f"{TOPIC}/links")
def _(call, topic):
    blocked = [one for one in call.repo.issues.values() if topic in one.blockers]
    links = [*((one, "is_blocked_by") for one in topic.blockers), *((one, "blocks") for one in blocked)]
    return [{**shapes.topic(one), "link_type": kind} for one, kind in links]


@route("GET", f"{REQUEST}/versions")
def _(call, request):
    request.sync()
    pushes = request.pushes[::-1]
    return call.page([{"id": one.id, "head_commit_sha": one.sha, "created_at": shapes.time(one.at)} for one in pushes])


@route("GET", f"{REQUEST}/commits")
def _(call, request):
    listed = call.repo.git.run("rev-list", f"refs/heads/{request.base}..{request.head}").split()
    return call.page(listed, lambda sha: shapes.commit(call.repo, sha))


@route("GET", f"{REQUEST}/pipelines")
def _(call, request):
    heads = {push.sha for push in request.pushes}
    listed = [one for one in call.repo.pipelines[::-1] if one.sha in heads or one in request.pipelines]
    return call.page(listed, shapes.pipeline)


def check_mergeable(call, request):
    if call.repo.access.get(call.login) != "admin":
        raise Refusal(401, "401 Unauthorized")
    if request.obstacle():
        raise Refusal(405, "405 Method Not Allowed")
    if call.body["sha"] != request.head:
        raise Refusal(409, f"SHA does not match HEAD of source branch: {request.head}")


@route("PUT", f"{REQUEST}/merge")
def _(call, request):
    check_mergeable(call, request)
    title, _, message = call.body.get("squash_commit_message", "").partition("\n\n")
    request.merge(call.login, "squash" if call.body["squash"] else "merge", title, message)
    return shapes.whole(request)


@route("POST", f"/merge_trains{REQUEST}")
def _(call, request):
    check_mergeable(call, request)
    request.queued = call.login
    request.pipelines.append(call.repo.start_pipeline("7" * 40, f"refs/merge-requests/{request.number}/train"))
    call.repo.set_job("7" * 40, "test", "running")
    return [{"status": "idle"}]


@route("GET", f"/merge_trains{REQUEST}")
def _(call, request):
    return {"status": "merged" if request.merged else found(request.queued) and "fresh"}


@route("POST", f"{REQUEST}/cancel_merge_when_pipeline_succeeds")
def _(call, request):
    if not request.queued:
        raise Refusal(406, "406 Not Acceptable")
    request.leave_queue(merged=False)
    return {"status": "success"}


@route("GET", "/repository/branches/(.+)")
def _(call, name):
    return {"commit": {"id": found(call.repo.git.tip(name))}, "protected": name == call.repo.default_branch}


@route("GET", r"/repository/commits/(\w+)")
def _(call, sha):
    return shapes.commit(call.repo, sha)


@route("GET", r"/repository/commits/(\w+)/statuses")
def _(call, sha):
    return call.page([job for job in all_jobs(call.repo) if job.pipeline.sha == sha], shapes.status)


@route("POST", r"/statuses/(\w+)")
def _(call, sha):
    name, state = call.body.get("name") or call.body["context"], call.body["state"]
    if state == "pending" == call.repo.result_of(sha, name):
        raise Refusal(400, "Cannot transition status via :enqueue from :pending")
    return shapes.status(call.repo.set_status(sha, name, state))


@route("GET", "/pipelines")
def _(call):
    tip = call.repo.git.tip(call.query["ref"])
    return call.page([one for one in call.repo.pipelines if one.sha == tip], shapes.pipeline)


@route("GET", r"/pipelines/(\d+)/(jobs|bridges)")
def _(call, id, listing):
    own = (job for job in all_jobs(call.repo) if job.pipeline.id == int(id) and not job.external)
    return call.page([job for job in own if bool(job.downstream) == (listing == "bridges")], shapes.job)


@route("POST", r"/jobs/(\d+)/retry")
def _(call, id):
    job = found(next((job for job in all_jobs(call.repo) if job.id == int(id) and not job.external), None))
    return shapes.job(call.repo.set_job(job.pipeline.sha, job.name, "pending"))


@route("GET", r"/jobs/(\d+)/trace")
def _(call, id):
    return found(
        next((job for job in all_jobs(call.repo) if job.id == int(id) and not job.external), None)
    ).log.encode()


def graphql(call):
    id = int(call.body["variables"]["id"].rpartition("/")[2])
    note = call.gitlab.nodes.get(f"{Note.__name__}_{id}")
    if not (note and note in note.topic.notes):
        return {"data": {"note": None}}
    by = note.editor and {"id": f"gid://gitlab/User/{shapes.user(note.editor)['id']}", "username": note.editor}
    at = shapes.time(note.edited if by else note.updated)
    return {"data": {"note": {"body": note.body, "lastEditedAt": at, "lastEditedBy": by}}}
