"""What `doctor` says of a base branch's rules, before any work is done that they would keep from merging."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from the_loop.core.model.settings import Repository
from the_loop.gitcli import Git
from the_loop.gitconfig import UserConfig
from the_loop.integrations.github import wire
from the_loop.integrations.github.api import Api
from the_loop.integrations.github.branches import Branch

_NEEDS_MORE = {
    "required_deployments": "a deployment must succeed first",
    "code_scanning": "code scanning must report first",
    "workflows": "required workflows must pass",
    "commit_message_pattern": "commit messages must match a pattern (see recordMessage)",
    "commit_author_email_pattern": "authors' addresses must match a pattern",
    "committer_email_pattern": "committers' addresses must match a pattern",
}


class Rule(Struct):
    type: str = ""
    parameters: dict[str, Any] = {}


async def diagnose(api: Api, name: str, repo: wire.Repo) -> tuple[bool, str]:
    base, entry = quote(repo.default_branch), api.context.settings().repository(name)
    listed = await api.follow(f"{api.base}/repos/{name}/rules/branches/{base}?per_page=100", name)
    rules = listed.read(list[Rule]) if listed.ok else []
    branch = await api.follow(f"{api.base}/repos/{name}/branches/{base}", name)
    if branch.ok and branch.read(Branch).protected:
        classic = await api.follow(f"{api.base}/repos/{name}/branches/{base}/protection", name)
        rules += _as_rules(classic.read(dict[str, Any])) if classic.ok else [] if rules else [Rule("unread")]
    signs = Git(Path(), {}).signing(UserConfig(api.context.environ, repo.clone_url)).signs != "never"
    if blocks := list(_blocks(rules, repo, entry, signs)):
        return False, f"Nothing would merge into {repo.default_branch}. {' '.join(blocks)}"
    demands = "; ".join(dict.fromkeys(text for rule in rules for text in _demands(rule)))
    return True, f"into {repo.default_branch}: {demands or 'no rule stands in the way'}"


def _as_rules(protection: dict[str, Any]) -> list[Rule]:
    switches = {
        "required_signatures": "required_signatures",
        "required_linear_history": "required_linear_history",
        "lock_branch": "update",
    }
    rules = [Rule(kind) for key, kind in switches.items() if (protection.get(key) or {}).get("enabled")]
    reviews = protection.get("required_pull_request_reviews") or {}
    resolved = (protection.get("required_conversation_resolution") or {}).get("enabled")
    checks = [{"context": name} for name in (protection.get("required_status_checks") or {}).get("contexts", ())]
    return [
        *rules,
        Rule("pull_request", reviews | {"required_review_thread_resolution": resolved}),
        Rule("required_status_checks", {"required_status_checks": checks}),
    ]


def _blocks(rules: list[Rule], repo: wire.Repo, entry: Repository, signs: bool) -> Iterator[str]:
    kinds = {rule.type for rule in rules}
    methods = {"squash": repo.allow_squash_merge, "merge": repo.allow_merge_commit, "rebase": repo.allow_rebase_merge}
    allowed = {method for method, on in methods.items() if on is not False} - (
        {"merge"} if "required_linear_history" in kinds else set()
    )
    for rule in rules:
        allowed &= set(rule.parameters.get("allowed_merge_methods", allowed))
    if entry.merge_method and entry.merge_method not in allowed:
        yield f"It does not allow mergeMethod `{entry.merge_method}`: choose {' or '.join(sorted(allowed)) or 'none'}."
    if "update" in kinds:
        yield "It is locked, and the-loop bypasses no rule: lift that, or set routing.mergeOnApproval to false."
    if "required_signatures" in kinds and not signs:
        yield "It takes only signed commits: set commit.gpgSign and user.signingKey in your git config."
    if "merge_queue" in kinds and any("the-loop/gates" in _checks(rule) for rule in rules):
        yield "Its merge queue requires the-loop/gates, which is never set there: take that check off the list."


def _demands(rule: Rule) -> Iterator[str]:
    given = rule.parameters
    if count := given.get("required_approving_review_count"):
        yield f"{count} approving review(s) by someone other than the token's owner, which a comment is not"
    if given.get("require_code_owner_review") or given.get("require_code_owner_reviews"):
        yield "a code owner's review"
    if given.get("required_review_thread_resolution"):
        yield "every conversation resolved"
    if checks := _checks(rule):
        yield f"the checks {', '.join(checks)}"
    if rule.type == "unread":
        yield "it is protected, and only an admin's token can read how"
    if rule.type in _NEEDS_MORE:
        yield _NEEDS_MORE[rule.type]


def _checks(rule: Rule) -> list[str]:
    return [check.get("context", "") for check in rule.parameters.get("required_status_checks", ())]
