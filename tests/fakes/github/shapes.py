"""The fake's objects as GitHub's JSON, with every field that its OpenAPI description requires."""

import time
import zlib
from functools import cache

USER_LINKS = "followers following gists starred subscriptions organizations repos events received_events avatar html"
REPO_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors deployments "
    "downloads events forks git_commits git_refs git_tags issue_comment issue_events issues keys labels languages "
    "merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees "
    "hooks svn git ssh"
)
REPO_COUNTS = (
    "forks forks_count stargazers_count watchers watchers_count size open_issues open_issues_count "
    "subscribers_count network_count"
)
REPO_FLAGS = "private fork archived disabled has_projects has_wiki has_pages has_downloads has_discussions"


def stamp(at):
    return at and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def links(base, names):
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


def hrefs(base, names):
    return {"_links": {name: {"href": base} for name in names.split()}}


def number_for(name):
    return zlib.crc32(name.encode()) >> 1  # GraphQL's Int has a sign.


def times(created, updated=None):
    return {"created_at": stamp(created), "updated_at": stamp(updated or created)}


@cache
def user(login):
    if login is None:
        return None
    url, kind = f"https://api.github.example/users/{login}", "Bot" if login.endswith("[bot]") else "User"
    identity = {"login": login, "id": number_for(login), "node_id": f"U_{login}", "type": kind, "url": url}
    return {**identity, **links(url, USER_LINKS), "gravatar_id": "", "site_admin": False}


def profile(login):
    unset = dict.fromkeys(["name", "company", "blog", "location", "email", "hireable", "bio"])
    counts = dict.fromkeys(["public_repos", "public_gists", "followers", "following"], 0)
    return {**user(login), **unset, **counts, **times(1), "user_view_type": "public"}


def app(slug):
    identity = {"id": number_for(slug), "slug": slug, "name": slug, "node_id": f"A_{slug}", "owner": user("octo")}
    pages = links("https://github.example/apps", "external html")
    return {**identity, **pages, **times(1), "description": None, "permissions": {}, "events": []}


def installation(github):
    identity = {"id": 1, "app_id": github.app_id, "app_slug": "the-loop", "target_id": 1, "target_type": "User"}
    unset = dict.fromkeys(["single_file_name", "suspended_by", "suspended_at"])
    scope = {"account": None, "repository_selection": "all", "permissions": github.app_permissions}
    return {
        **identity,
        **unset,
        **scope,
        **links(github.url, "access_tokens repositories html"),
        **times(1),
        "events": [],
    }


def repository(repo):
    owner, _, name = repo.name.partition("/")
    return {
        "id": repo.id,
        "node_id": f"R_{repo.id}",
        "name": name,
        "full_name": repo.name,
        "owner": user(owner),
        "url": repo.api,
        "html_url": repo.web,
        "clone_url": repo.clone_url,
        "default_branch": repo.default_branch,
        **links(repo.api, REPO_LINKS),
        **dict.fromkeys(REPO_COUNTS.split(), 0),
        **dict.fromkeys(REPO_FLAGS.split(), False),
        **dict.fromkeys(["description", "homepage", "language", "license", "mirror_url"]),
        **times(1),
        "pushed_at": stamp(1),
        "has_issues": True,
        "permissions": {"admin": False, "push": repo.writable, "pull": True},
        "allow_merge_commit": "merge" in repo.merge_methods,
        "allow_squash_merge": "squash" in repo.merge_methods,
        "allow_rebase_merge": "rebase" in repo.merge_methods,
        **repo.commit_settings,
    }


def authored(thing):
    identity = {"id": thing.id, "node_id": thing.node_id, "html_url": thing.url, "user": user(thing.author)}
    return {**identity, "body": thing.body, "author_association": "COLLABORATOR"}


def label(name):
    identity = {"id": number_for(name), "node_id": f"L_{name}", "name": name, "url": "https://api.github.example/l"}
    return {
        **identity,
        "color": "ededed",
        "default": False,
        "description": "",
        "archived_at": None,
        "archived_by": None,
    }


def topic(thing):
    return {
        **authored(thing),
        **times(thing.created, thing.updated),
        "number": thing.number,
        "title": thing.title,
        "state": thing.state,
        "closed_at": stamp(thing.closed_at),
        "locked": thing.locked,
        "assignee": None,
        "assignees": list(map(user, thing.assignees)),
        "milestone": None,
        "body": thing.body or None,
        "labels": [label(name) for name in thing.labels],
        "comments": len(thing.comments),
    }


def issue(thing):
    url = f"{thing.repo.api}/issues/{thing.number}"
    shape = {**topic(thing), **links(url, "comments events labels"), "url": url, "repository_url": thing.repo.api}
    if thing.section == "pull":
        merged_at = stamp(thing.closed_at) if thing.merged else None
        shape["pull_request"] = {"url": url, **links(thing.url, "diff html patch"), "merged_at": merged_at}
    counts = {"blocked_by": sum(not one.closed for one in thing.blockers), "total_blocked_by": len(thing.blockers)}
    shape["issue_dependencies_summary"] = {**counts, "blocking": 0, "total_blocking": 0}
    return {**shape, "state_reason": thing.state_reason, "closed_by": user(thing.closed_by)}


def pull(thing):
    def end(repo, branch, sha):
        whole = repository(repo)
        return {"ref": branch, "sha": sha, "label": branch, "repo": whole, "user": whole["owner"]}

    head, url = thing.head, f"{thing.repo.api}/pulls/{thing.number}"
    state = "unknown" if thing.closed else (thing.obstacle() or [thing.repo.summary_of(head)])[0]
    return {
        **topic(thing),
        **links(url, "diff patch issue commits review_comments review_comment comments statuses"),
        **hrefs(url, "self html issue comments review_comments review_comment commits statuses"),
        **dict.fromkeys(["additions", "deletions", "changed_files", "commits", "review_comments"], 0),
        "url": url,
        "draft": thing.draft,
        "auto_merge": None,
        "stack": thing.stack_base and {"base": {"ref": thing.stack_base, "sha": thing.repo.git.tip(thing.stack_base)}},
        "maintainer_can_modify": False,
        "head": end(thing.source, thing.branch, head),
        "base": end(thing.repo, thing.base, thing.repo.git.tip(thing.base)),
        "merged": thing.merged,
        "merged_at": stamp(thing.closed_at) if thing.merged else None,
        "merged_by": user(thing.closed_by) if thing.merged else None,
        "merge_commit_sha": thing.merge_commit,
        "mergeable": None if thing.closed else state != "dirty",
        "mergeable_state": state,
    }


def listed_pull(thing):
    return {key: value for key, value in pull(thing).items() if not key.startswith(("mergeable", "merged_by"))}


def comment(thing):
    api = thing.repo.api
    urls = {"url": f"{api}/issues/comments/{thing.id}", "issue_url": f"{api}/issues/{thing.topic.number}"}
    return {**authored(thing), **times(thing.created, thing.updated), **urls}


def inline_comment(thing):
    api, commit = thing.repo.api, thing.review.commit
    return {
        **authored(thing),
        **times(thing.created, thing.updated),
        **hrefs(thing.url, "self html pull_request"),
        "url": f"{api}/pulls/comments/{thing.id}",
        "pull_request_url": f"{api}/pulls/{thing.topic.number}",
        "pull_request_review_id": thing.review.id,
        "commit_id": commit,
        "original_commit_id": commit,
        "path": thing.path,
        "line": thing.line,
        "diff_hunk": f"@@ -{thing.line} +{thing.line} @@\n+a line",
        **({"in_reply_to_id": thing.parent.id} if thing.parent else {}),
    }


def review(thing):
    return {
        **authored(thing),
        **hrefs(thing.url, "html pull_request"),
        "state": thing.state,
        "commit_id": thing.commit,
        "submitted_at": stamp(thing.submitted),
        "pull_request_url": f"{thing.repo.api}/pulls/{thing.topic.number}",
    }


def issue_event(repo, event_id, at, by, event, more):
    identity = {"id": event_id, "node_id": f"E_{event_id}", "url": f"{repo.api}/issues/events/{event_id}"}
    unset = dict.fromkeys(["commit_id", "commit_url", "performed_via_github_app"])
    who = {"actor": more["assignee"], "assigner": user(by)} if event == "assigned" else {}
    return {**identity, **unset, "actor": user(by), "event": event, "created_at": stamp(at)} | more | who


def progress(run):
    waiting = run.conclusion == "waiting"
    return {
        "id": run.id,
        "node_id": f"CR_{run.id}",
        "name": run.name,
        "head_sha": run.sha,
        "url": f"{run.repo.api}/check-runs/{run.id}",
        "html_url": f"{run.repo.web}/runs/{run.id}",
        "status": "waiting" if waiting else "completed" if run.conclusion else "in_progress",
        "conclusion": None if waiting else run.conclusion,
    }


def span(run):
    return {"started_at": stamp(run.at), "completed_at": stamp(run.at) if run.conclusion else None}


def check_run(run):
    output = {"title": None, "summary": run.summary or None, "text": None, "annotations_count": 0}
    return {
        **progress(run),
        **span(run),
        "details_url": None,
        "external_id": None,
        "pull_requests": [],
        "app": app(run.app),
        "check_suite": {"id": run.suite.id},
        "output": {**output, "annotations_url": run.repo.api},
    }


def workflow_run(run):
    return {
        **progress(run),
        **times(run.at),
        **links(run.repo.api, "jobs logs check_suite artifacts cancel rerun workflow"),
        "display_title": run.name,
        "workflow_id": number_for(run.name),
        "check_suite_id": run.id,
        "run_number": 1,
        "event": run.event,
        "path": ".github/workflows/ci.yml",
        "repository": repository(run.repo),
        "head_repository": repository(run.repo),
        "pull_requests": [],
        **dict.fromkeys(["head_branch", "head_commit"]),
    }


def job(run):
    unset = dict.fromkeys(["head_branch", "runner_id", "runner_name", "runner_group_id", "runner_group_name"])
    more = {"run_id": run.suite.id, "workflow_name": run.suite.name, "labels": [], "created_at": stamp(run.at)}
    return {**progress(run), **span(run), **links(run.repo.api, "run check_run"), **unset, **more}


def status(thing):
    return {
        "id": thing.id,
        "node_id": f"S_{thing.id}",
        "url": thing.repo.api,
        "creator": user(thing.by),
        "context": thing.context,
        "state": thing.state,
        "description": thing.description or None,
        "target_url": None,
        "avatar_url": None,
        **times(thing.at),
    }


def hook(repo):
    hooks = repo.github.webhooks
    return {
        "id": 1,
        "type": "Repository",
        "name": "web",
        "active": True,
        "events": hooks.events,
        "url": repo.api,
        "config": {"url": hooks.url},
        "last_response": {"code": None, "status": "active", "message": None},
        **links(repo.api, "ping test"),
        **times(1),
    }


def commit(repo, sha):
    url = f"{repo.github.url}/repos/{repo.name}/commits/{sha}"
    parents, name, email, message = repo.git.described(sha)
    nobody = {"url": url, "author": None, "committer": None}
    author = {"name": name, "email": email, "date": stamp(1)}
    inner = {**nobody, "author": author, "message": message, "comment_count": 0, "tree": {"sha": sha, "url": url}}
    outer = {"sha": sha, "node_id": sha, "html_url": url, "comments_url": url, "commit": inner}
    return {**nobody, **outer, "parents": [{"sha": parent, "url": url} for parent in parents.split()]}


def branch(repo, name):
    contexts = [] if repo.rulesets else list(repo.required_checks)
    required = {
        "enforcement_level": "non_admins" if contexts else "off",
        "contexts": contexts,
        "checks": [{"context": context, "app_id": None} for context in contexts],
    }
    return {
        "name": name,
        "commit": commit(repo, repo.git.tip(name)),
        "_links": {"html": repo.web, "self": repo.api},
        "protected": bool(repo.required_checks or repo.merge_queue),
        "protection": {"enabled": bool(contexts), "required_status_checks": required},
        "protection_url": repo.api,
    }


def rules(repo):
    checks = {
        "required_status_checks": [{"context": context} for context in repo.required_checks],
        "strict_required_status_checks_policy": repo.require_up_to_date,
    }
    required = [{"type": "required_status_checks", "parameters": checks}] if repo.required_checks else []
    queue = [{"type": "merge_queue"}] if repo.merge_queue else []
    return [*required, *queue, *repo.more_rules] if repo.rulesets else []
