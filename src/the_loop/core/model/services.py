"""The services that tickets and code can live on, and all that is known of each without loading its adapter."""

from msgspec import Struct


class Capabilities(Struct, frozen=True, kw_only=True):
    """What the rules and the shared machinery ask, in place of which service it is."""

    hosted: bool = True  # People comment on its pages, it sends news, and other machines can reach it.
    code: bool = True  # It holds repositories. If not, `tickets:` in the config says where its tickets are worked.
    edit_history: bool = False  # It says who last edited a text, and perhaps what that said before.
    reactions: bool = False
    checklists: bool = False  # People can tick the boxes of our comments.
    merge_queue: bool = False
    delete_reviews: bool = False  # A submitted review can vanish, and no webhook says so.
    lag: bool = True  # Its API may not yet have what a webhook has told of.
    longest_text: int = 65_536  # In characters, for a comment or a description.


class ServiceKind(Struct, frozen=True, kw_only=True):
    """`name` is the prefix of its refs, its section of the config, its key in a person, and its adapter's folder."""

    name: str
    title: str
    can: Capabilities
    project: str = ""  # A pattern for a repository's path, or for a project's key.
    page: str = ""  # A pattern for what follows the site in a page's URL. It has the groups of `refs`.
    public_site: str = ""  # Where its pages are, if that is not the configured URL.
    url_excess: str = ""  # A pattern for what people paste after its URL: its API's path, or a page's.
    account: str = "login"  # What the config names a person by.
    pull_mark: str = "#"  # `!` where pull requests are numbered apart from issues.
    pull_source: str = "refs/pull/{number}/head"
    file_page: str = "{web}/blob/{commit}/{path}"
    changes_page: str = "{pull}/files/{commit}"  # All that a pull request changes, up to that commit.
    compare_page: str = "{web}/compare/{base}...{commit}"
    noreply: str = ""  # An address by which a commit credits a login.
    secret_names: tuple[str, ...] = ()  # Variables that only the daemon may see.
    webhook: str = ""  # Names `webhooks.NAMEWebhook` in the config, the path and the secret.

    @property
    def webhook_path(self) -> str:
        return f"/{self.webhook}-webhook"

    @property
    def webhook_secret(self) -> str:
        return f"THE_LOOP_{self.webhook.upper()}_WEBHOOK_SECRET"


_SEGMENT = r"(?!\.{1,2}(?:[/#!]|$))[\w.-]{1,100}"
_KEY = r"[A-Za-z][A-Za-z0-9_]{0,49}"

LOCAL = ServiceKind(name="local", title="this machine", can=Capabilities(hosted=False))
# What a name without a prefix means.
DEFAULT = ServiceKind(
    name="github",
    title="GitHub",
    can=Capabilities(edit_history=True, reactions=True, checklists=True, merge_queue=True),
    project=rf"\w[\w-]{{0,99}}/{_SEGMENT}",
    page="{project}/(?:issues|pull)/{number}",
    public_site="github.com",
    noreply="{login}@users.noreply.{host}",
    secret_names=("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    webhook="gh",
)
HOSTED = (
    DEFAULT,
    ServiceKind(
        name="gitea",
        title="Gitea",
        can=Capabilities(reactions=True, checklists=True, delete_reviews=True, lag=False),
        project=rf"\w[\w.-]{{0,99}}/{_SEGMENT}",
        page="{project}/(?:issues|pulls)/{number}",
        url_excess="/api/v1",
        file_page="{web}/src/commit/{commit}/{path}",
        changes_page="{web}/compare/{base}...{commit}",
        noreply="{login}@noreply.{host}",
        secret_names=("GITEA_TOKEN",),
        webhook="gitea",
    ),
    ServiceKind(
        name="gitlab",
        title="GitLab",
        # It names only a text's last editor, so nobody's ticks could be told from those made before.
        can=Capabilities(edit_history=True, reactions=True, merge_queue=True, longest_text=250_000),
        project=rf"\w[\w.-]{{0,99}}(?:/(?!-(?:/|$)){_SEGMENT}){{1,20}}",
        page="{project}/-/(?:issues|work_items|(?P<pull>merge_requests))/{number}",
        url_excess="/api/v4",
        pull_mark="!",
        pull_source="refs/merge-requests/{number}/head",
        file_page="{web}/-/blob/{commit}/{path}",
        changes_page="{web}/compare/{base}...{commit}",  # Cut from a merge request's page, `web` ends in `/-`.
        compare_page="{web}/-/compare/{base}...{commit}",
        secret_names=("GITLAB_TOKEN",),
        webhook="gitlab",
    ),
    ServiceKind(
        name="jira",
        title="Jira",
        can=Capabilities(code=False, longest_text=32_767),
        project=_KEY,
        page="browse/{project}-{number}",
        url_excess=r"/rest/api/[23]|(?<=\.atlassian\.net)/.*",
        account="account id, which ends the URL of a profile",
        secret_names=("JIRA_EMAIL", "JIRA_TOKEN"),
        webhook="jira",
    ),
    ServiceKind(
        name="linear",
        title="Linear",
        can=Capabilities(code=False, reactions=True),
        project=_KEY,
        page=r"[\w-]+/issue/{project}-{number}",
        public_site="linear.app",
        account="user name or id",
        secret_names=("LINEAR_API_KEY",),
        webhook="linear",
    ),
)
SERVICES = {kind.name: kind for kind in (*HOSTED, LOCAL)}
# The one list that the sandbox, the units and redaction read.
SECRET_NAMES = tuple(name for kind in HOSTED for name in (*kind.secret_names, kind.webhook_secret))
