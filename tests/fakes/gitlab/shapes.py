"""The fake's state as GitLab's JSON."""

import zlib
from datetime import UTC, datetime

ROLES = {"admin": 40, "write": 30, "read": 20}
LOGINS = {}  # By id.


def time(seconds):
    return seconds and datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def user(login):
    if not login:
        return None
    LOGINS[id := zlib.crc32(login.lower().encode())] = login
    return {"id": id, "username": login, "name": login.title(), "state": "active"}


def project(repo):
    return {
        "id": repo.id,
        "path_with_namespace": repo.name,
        "web_url": repo.web,
        "default_branch": repo.default_branch,
        "merge_method": "rebase_merge" if repo.require_up_to_date else "merge",
        "squash_option": "default_off" if "squash" in repo.merge_methods else "never",
        "only_allow_merge_if_pipeline_succeeds": bool(repo.required_checks),
        "merge_pipelines_enabled": repo.merge_queue,
        "merge_trains_enabled": repo.merge_queue,
        **repo.settings,
    }


def written(one):
    return {"id": one.id, "author": user(one.author), "created_at": time(one.created), "updated_at": time(one.updated)}


def note(one):
    found = {**written(one), "body": one.body, "type": one.type, "system": one.system, "resolved": one.first.resolved}
    found |= {"noteable_type": one.topic.kind, "noteable_iid": one.topic.number, "noteable_id": one.topic.id}
    return found | ({"position": {"new_path": one.path, "new_line": one.line, "old_line": None}} if one.path else {})


def topic(one):
    found = {
        **written(one),
        "iid": one.number,
        "project_id": one.repo.id,
        "title": one.title,
        "description": one.body,
        "state": "closed" if one.closed else "opened",
        "web_url": one.url,
        "labels": one.labels,
        "assignees": list(map(user, one.assignees)),
        "closed_at": time(one.closed_at),
        "closed_by": user(one.closed_by),
        "user_notes_count": sum(not said.system for said in one.notes),
        "references": {"full": f"{one.repo.name}{one.mark}{one.number}"},
    }
    if one.kind == "MergeRequest":
        return found | _merge_request(one)
    links = {"closed_as_duplicate_of": one.repo.web if one.state_reason == "duplicate" else None}
    labels = [*one.labels, *["wontfix"] * (one.state_reason == "not_planned")]
    return found | {"moved_to_id": one.moved_to and one.moved_to.id, "_links": links, "labels": labels}


def _merge_request(one):
    merged = {"state": "merged", "merged_at": time(one.closed_at), "merged_by": user(one.closed_by)}
    return {
        "title": f"{'Draft: ' * one.draft}{one.title}",
        "sha": one.head,
        "source_branch": one.branch,
        "target_branch": one.base,
        "source_project_id": one.source.id,
        "target_project_id": one.repo.id,
        "draft": one.draft,
        "reviewers": list(map(user, one.reviewers)),
        "merge_when_pipeline_succeeds": False,
        **({**merged, "closed_at": None, "closed_by": None} if one.merged else {}),
    }


def whole(one):
    """Listings have less."""
    if one.kind == "Issue":
        return topic(one)
    status = one.obstacle() or "mergeable"
    more = {"detailed_merge_status": status, "has_conflicts": status == "conflict"}
    base = one.repo.git.tip(one.base)
    more["diff_refs"] = {"base_sha": base, "start_sha": base, "head_sha": one.head}
    return {**topic(one), **more, "head_pipeline": one.pipeline and pipeline(one.pipeline)}


def outcome(run):
    results = {
        "running" if job.status == "pending" else job.status for job in run.jobs.values() if not job.allow_failure
    }
    worst = (status for status in ("running", "failed", "canceled", "manual") if status in results)
    return "failed" if run.errors else next(worst, "success")


def pipeline(run):
    found = {"id": run.id, "project_id": run.repo.id, "sha": run.sha, "ref": run.ref, "source": run.source}
    url = f"{run.repo.web}/-/pipelines/{run.id}"
    return found | {"status": outcome(run), "web_url": url, "yaml_errors": run.errors, "updated_at": time(run.at)}


def status(one):
    found = {"id": one.id, "name": one.name, "status": one.status, "allow_failure": one.allow_failure}
    return found | {"sha": one.pipeline.sha, "description": one.log if one.external else None, "target_url": None}


def job(one):
    found = {key: value for key, value in status(one).items() if key in ("id", "name", "status", "allow_failure")}
    below = {"downstream_pipeline": pipeline(one.downstream)} if one.downstream else {}
    return {**found, **below, "web_url": f"{one.pipeline.repo.web}/-/jobs/{one.id}"}


def commit(repo, sha):
    parents, name, email, message = repo.git.described(sha)
    return {"id": sha, "parent_ids": parents.split(), "author_name": name, "author_email": email, "message": message}


def _hook_time(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def note_hook(one, action):
    """Whoever edits it, `user` is its author."""
    attributes = {"id": one.id, "note": one.body, "type": one.type, "system": False, "action": action, "url": one.url}
    attributes |= {"author_id": user(one.author)["id"], "noteable_type": one.topic.kind}
    attributes |= {"created_at": _hook_time(one.created), "updated_at": _hook_time(one.updated)}
    parent = {"issue" if one.topic.kind == "Issue" else "merge_request": {"iid": one.topic.number}}
    return {"object_kind": "note", "user": user(one.author), "object_attributes": attributes, **parent}


def topic_hook(one, action, by):
    attributes = {"id": one.id, "iid": one.number, "action": action, "url": one.url, "title": one.title}
    kind = "issue" if one.kind == "Issue" else "merge_request"
    return {"object_kind": kind, "user": user(by), "object_attributes": attributes}


def pipeline_hook(run):
    request = next(({"iid": one.number} for one in run.repo.pulls if run in one.pipelines), None)
    attributes = {"id": run.id, "sha": run.sha, "status": outcome(run)}
    return {"object_kind": "pipeline", "object_attributes": attributes, "merge_request": request}
