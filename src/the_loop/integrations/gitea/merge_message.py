"""The merged commit's message. Gitea's API would give it a title and no more, whatever the repository's template."""

from collections import defaultdict
from collections.abc import Sequence
from string import Template

from msgspec.structs import replace

from the_loop.core.model.effects import Merge
from the_loop.core.text.visible import visible
from the_loop.integrations.gitea import wire
from the_loop.integrations.gitea.api import Api
from the_loop.integrations.shared import commit_message
from the_loop.integrations.shared.closing import KEYWORDS, TicketLink
from the_loop.integrations.shared.commit_message import Commit, Parts
from the_loop.integrations.shared.projects import Project

LONGEST = 60_000  # Gitea hands the message to git as one argument.


async def template(api: Api, project: Project, style: str) -> str:
    for folder in (".forgejo", ".gitea"):
        path = f"/raw/{folder}/default_merge_message/{style.upper()}_TEMPLATE.md"
        if (reply := await api.call(project, "GET", path, allow=(404,))).ok:
            return reply.body.decode(errors="replace")
    return ""


def written(
    request: Merge, link: TicketLink, repo: wire.Repo, pull: wire.Pull, squashed: Sequence[wire.Commit], template: str
) -> tuple[str, str]:
    # Title and description can change after the approval, so unlike the commits they close nothing from here.
    title, description = (
        KEYWORDS.inert(link.title(request.title)),
        link.unmentioned(KEYWORDS.inert(visible(pull.body[:LONGEST]))),
    )
    commits = [
        Commit(
            link.unmentioned(one.commit.message),
            KEYWORDS.inert(one.commit.author.name),
            KEYWORDS.inert(one.commit.author.email),
        )
        for one in squashed
        if len(one.parents or ()) < 2
    ]
    heading, line_end, rest = template.partition("\n")
    values = _variables(repo, pull, title, description)
    if line_end and rest.strip():
        own = commit_message.parts(Template(rest).safe_substitute(values))
    else:
        own = Parts(commit_message.listed(commits, title), commit_message.parts(description).breaking)
    message = commit_message.within(commit_message.squashed(own, commits), LONGEST)
    message = replace(message, prose=link.defused(message.prose))  # Joining can make a keyword.
    heading = Template(heading).safe_substitute(values).partition("\n")[0].strip() or f"{title} (#{pull.number})"
    return link.defused(heading), commit_message.written(message, link.body("", request.closes))


def _variables(repo: wire.Repo, pull: wire.Pull, title: str, description: str) -> dict[str, str]:
    """Those that are left out come out empty, as unknown ones do on Gitea."""
    owner, _, name = repo.full_name.partition("/")
    return defaultdict(
        str,
        BaseRepoOwnerName=owner,
        BaseRepoName=name,
        BaseBranch=pull.base.ref,
        HeadRepoOwnerName=owner,
        HeadRepoName=name,
        HeadBranch=pull.head.label,
        PullRequestTitle=title,
        PullRequestDescription=description,
        PullRequestPosterName=pull.user.login if pull.user else "",
        PullRequestIndex=str(pull.number),
        PullRequestReference=f"{'#' if repo.has_issues else '!'}{pull.number}",
        ReviewedOn=f"Reviewed-on: {pull.html_url}",
    )
