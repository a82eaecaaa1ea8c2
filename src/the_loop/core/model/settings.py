"""What an operator can configure. `the_loop.config` reads it from a file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from the_loop.core.model import refs
from the_loop.core.model.services import HOSTED, SERVICES

HarnessName = Literal["claude", "codex", "gemini", "opencode", "command"]
Seconds = Annotated[float, Meta(ge=0, le=31_536_000)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Ceiling = Annotated[int, Meta(ge=0)]


class Section(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class Repository(Section, frozen=True):
    name: Annotated[str, Meta(description="`owner/repo` on GitHub, `gitea:owner/repo`, a URL, or a local path.")]
    tickets: Annotated[tuple[str, ...], Meta(description="Projects whose tickets are worked here: `jira:PROJ`.")] = ()
    setup_command: Annotated[str, Meta(description="Shell command that prepares a new checkout.")] = ""
    test_command: Annotated[str, Meta(description="Shell command that must pass before work is accepted.")] = ""
    test_files: Annotated[
        tuple[str, ...], Meta(description="Which files are tests, as in `.gitignore`; by convention if unset.")
    ] = ()
    test_timeout_seconds: Annotated[float, Meta(gt=0, le=86_400, description="How long a test run may take.")] = 3600
    merge_method: Annotated[
        Literal["squash", "merge", "rebase"] | None, Meta(description="How to merge; the first one allowed if unset.")
    ] = None
    branch_name: Annotated[str, Meta(description="With `{id}` (`issue-7`) or `{number}`, and perhaps `{title}`.")] = (
        "loop/{id}"
    )
    sign_off: Annotated[bool, Meta(description="Add your `Signed-off-by` to every commit.")] = False
    draft_pull_requests: Annotated[bool, Meta(description="Keep each a draft until approval is asked for.")] = False
    reviewers: Annotated[tuple[str, ...], Meta(description="Logins, or `org/team`, to request a review from.")] = ()
    spec_folder: Annotated[str, Meta(description="Where `start` keeps its documents and its record.")] = "docs/specs"
    record_message: Annotated[str, Meta(description="The message of the daemon's own commits.")] = (
        "docs: record the work on {id}"
    )
    amend_record: Annotated[bool, Meta(description="Keep those to two, by amending and force-pushing.")] = True
    copy_files: Annotated[
        tuple[str, ...] | dict[str, str],
        Meta(description="Files such as `.env` to bring in, or each one's source by its name."),
    ] = ()
    env: Annotated[dict[str, str | int], Meta(description="Variables for its agents, set-up and tests.")] = {}
    start_graph: Annotated[str, Meta(description="The graph that `start` runs.")] = "pdlc-work-item-loop"
    do_graph: Annotated[str, Meta(description="The graph that `do` runs.")] = "pdlc-adhoc-loop"
    allow_hosts: Annotated[tuple[str, ...], Meta(description="More hosts, beside `agent.allowHosts`.")] = ()
    worker_labels: Annotated[tuple[str, ...], Meta(description="Labels that a fleet worker must have.")] = ()


class Person(Section, frozen=True):
    github: Annotated[str, Meta(description="GitHub login.")] = ""
    gitea: Annotated[str, Meta(description="Gitea or Forgejo user name.")] = ""
    gitlab: Annotated[str, Meta(description="GitLab user name.")] = ""
    jira: Annotated[str, Meta(description="Jira account id.")] = ""
    linear: Annotated[str, Meta(description="Linear user name or id.")] = ""
    slack: Annotated[str, Meta(description="Slack member id, such as U012AB3CD.")] = ""

    def accounts(self) -> dict[str, str]:
        """By service, or `slack`."""
        return {surface: login for surface in self.__struct_fields__ if (login := getattr(self, surface))}


class GateRule(Section, frozen=True):
    approvers: Annotated[tuple[str, ...], Meta(description="Logins that may approve; empty means all.")] = ()
    required: Annotated[int, Meta(ge=1, description="How many different people must approve.")] = 1


class Tmux(Section, frozen=True):
    finish_grace_seconds: Annotated[Seconds, Meta(description="How long a close waits for the summary.")] = 300
    kill_harness_on_close: Annotated[bool, Meta(description="Stop the agent when its item ends.")] = True
    park_after_seconds: Annotated[Seconds, Meta(description="Stop an agent that has only waited this long.")] = 600


class Workspace(Section, frozen=True):
    keep_checkout_on_close: Annotated[bool, Meta(description="Leave the checkout when its item ends.")] = False


class Routing(Section, frozen=True):
    authorized_users: Annotated[tuple[str | Person, ...], Meta(description="Who may command and approve.")] = ()
    allowed_bots: Annotated[tuple[str, ...], Meta(description="Review bots whose comments are feedback.")] = ()
    merge_on_approval: Annotated[bool, Meta(description="Merge what was approved; otherwise a person does.")] = True
    max_sessions: Annotated[int, Meta(ge=1, description="How many agents may run at once.")] = 8
    gates: Annotated[dict[str, GateRule], Meta(description="Approvers and counts, by gate id.")] = {}
    tmux: Tmux = Tmux()
    workspace: Workspace = Workspace()


class Critic(Section, frozen=True):
    harness: Annotated[HarnessName | None, Meta(description="The critic's CLI; the item's own if unset.")] = None
    model: Annotated[str, Meta(description="The critic's model.")] = ""
    command: Annotated[tuple[str, ...], Meta(description="For `command`: prompt on stdin, JSON on stdout.")] = ()


class Agent(Section, frozen=True):
    harness: Annotated[HarnessName | None, Meta(description="The agent CLI; the first on PATH if unset.")] = None
    model: Annotated[str, Meta(description="The model; the CLI's own default if unset.")] = ""
    effort: Annotated[str, Meta(description="The reasoning effort, where the CLI has one.")] = ""
    command: Annotated[tuple[str, ...], Meta(description="The program to run, or the CLI's own path.")] = ()
    harnesses: Annotated[tuple[HarnessName, ...], Meta(description="More CLIs to offer at phase selection.")] = ()
    models: Annotated[tuple[str, ...], Meta(description="More models to offer at phase selection.")] = ()
    efforts: Annotated[tuple[str, ...], Meta(description="More efforts to offer at phase selection.")] = ()
    sandbox: Annotated[
        Literal["auto", "bubblewrap", "srt", "none"],
        Meta(description="What confines agents; `auto` is srt on macOS, else bubblewrap."),
    ] = "auto"
    read_paths: Annotated[tuple[str, ...], Meta(description="More paths that the sandbox can read.")] = ()
    write_paths: Annotated[tuple[str, ...], Meta(description="More paths that the sandbox can write.")] = ()
    allow_hosts: Annotated[
        tuple[str, ...], Meta(description="More hosts for the sandbox: `name`, `*.name`, `name:port` or `*`.")
    ] = ()
    pass_env: Annotated[tuple[str, ...], Meta(description="More variables that agents inherit.")] = ()
    mcp_servers: Annotated[tuple[str, ...], Meta(description="Your CLI's MCP servers that agents get, by name.")] = ()
    critic: Critic = Critic()


class Budgets(Section, frozen=True):
    tokens_per_item: Annotated[Ceiling, Meta(description="Pause an item past this; 0 is no limit.")] = 5_000_000
    tokens_per_day: Annotated[Ceiling, Meta(description="Pause work past this in a UTC day.")] = 50_000_000
    turns_without_person: Annotated[Ceiling, Meta(description="Pause after this many unprompted turns.")] = 60
    memory_mb: Annotated[
        Ceiling | None, Meta(description="Pause an item whose agent or command uses more; half the machine's if unset.")
    ] = None
    processes: Annotated[Ceiling, Meta(description="Pause an item whose agent or command runs more at once.")] = 1000
    disk_mb: Annotated[Ceiling, Meta(description="Pause an item whose checkouts and caches take more.")] = 50_000


class GitHubApp(Section, frozen=True):
    id: Annotated[int, Meta(description="The App's id.")]
    private_key_path: Annotated[str, Meta(description="The App's private key, as a PEM file.")]


class GitHub(Section, frozen=True):
    api_url: Annotated[str, Meta(description="Every GitHub request goes here.")] = "https://api.github.com"
    app: Annotated[GitHubApp | None, Meta(description="Act as a GitHub App instead of with GH_TOKEN.")] = None

    @property
    def url(self) -> str:
        return self.api_url


class Gitea(Section, frozen=True):
    url: Annotated[str, Meta(description="The Gitea or Forgejo server. Every request goes here, with GITEA_TOKEN.")]


class GitLab(Section, frozen=True):
    url: Annotated[str, Meta(description="Every GitLab request goes here, with GITLAB_TOKEN.")] = "https://gitlab.com"


class States(Section, frozen=True):
    in_progress: Annotated[str, Meta(description="A ticket's state during work; empty leaves it.")] = "In Progress"
    in_review: Annotated[str, Meta(description="Its state while its code awaits review; likewise.")] = "In Review"
    done: Annotated[str, Meta(min_length=1, description="Its state after the merge.")] = "Done"


CANCELLED = ("Cancelled", "Canceled", "Won't Do", "Won't Fix", "Declined", "Rejected", "Duplicate", "Cannot Reproduce")


class Jira(Section, frozen=True):
    url: Annotated[str, Meta(description="Every Jira request goes here, with JIRA_EMAIL and JIRA_TOKEN.")]
    states: States = States()
    cancelled: Annotated[tuple[str, ...], Meta(description="Statuses and resolutions that mean not done.")] = CANCELLED
    issue_type: Annotated[str, Meta(description="The type of the tickets that the-loop opens.")] = "Task"


class Linear(Section, frozen=True):
    url: Annotated[str, Meta(description="Every request goes here, with LINEAR_API_KEY.")] = "https://api.linear.app"
    states: States = States()


class Polling(Section, frozen=True):
    interval_seconds: Annotated[float, Meta(gt=0, le=3600, description="How often a busy repository is read.")] = 5


class Webhook(Section, frozen=True):
    enabled: Annotated[
        bool, Meta(description="For `xWebhook`, accept POST /x-webhook; needs THE_LOOP_X_WEBHOOK_SECRET.")
    ] = False
    host: Annotated[str, Meta(description="The address to listen on.")] = "127.0.0.1"
    port: Annotated[Port, Meta(description="The port to listen on; services may share one.")] = 8787

    @property
    def misses_closes(self) -> bool:
        return False


class GhWebhook(Webhook, frozen=True):
    events: Annotated[tuple[str, ...], Meta(description="The event types to act on; empty means all.")] = ()

    @property
    def misses_closes(self) -> bool:
        return self.enabled and bool(self.events) and "issues" not in self.events


class Webhooks(Section, frozen=True):
    gh_webhook: GhWebhook = GhWebhook()
    gitea_webhook: Webhook = Webhook()
    gitlab_webhook: Webhook = Webhook()
    jira_webhook: Webhook = Webhook()
    linear_webhook: Webhook = Webhook()


class Slack(Section, frozen=True):
    channel: Annotated[str, Meta(description="The channel, by id or #name, where each item gets a thread.")] = ""
    api_url: Annotated[str, Meta(description="Every Slack request goes here.")] = "https://slack.com/api/"


class Service(Section, frozen=True):
    port: Annotated[Port, Meta(description="The API's and dashboard's port; 0 picks a free one.")] = 4114
    notify_desktop: Annotated[bool, Meta(description="Show a notification when an item begins to need you.")] = True


class Temporal(Section, frozen=True):
    address: Annotated[str, Meta(description="The Temporal server, as host:port.")] = "127.0.0.1:7233"
    namespace: Annotated[str, Meta(description="A namespace that no other coordinator uses.")] = "default"
    tls: Annotated[bool, Meta(description="Use TLS; TEMPORAL_API_KEY and the paths below imply it.")] = False
    ca_path: Annotated[str, Meta(description="The authority that signed the server's certificate.")] = ""
    cert_path: Annotated[str, Meta(description="A client certificate, for mutual TLS.")] = ""
    key_path: Annotated[str, Meta(description="The client certificate's private key.")] = ""


class Fleet(Section, frozen=True):
    temporal: Temporal = Temporal()
    host: Annotated[str, Meta(description="The address where workers and their agents reach the API.")] = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535, description="Its port.")] = 4115
    cert_path: Annotated[str, Meta(description="Its TLS certificate chain, as a PEM file.")] = ""
    key_path: Annotated[str, Meta(description="That certificate's private key.")] = ""
    behind_tls_proxy: Annotated[bool, Meta(description="A proxy in front of it provides TLS.")] = False
    unreachable_after_seconds: Annotated[
        float, Meta(ge=2, le=3600, description="How long a worker may be silent before its items say so.")
    ] = 40


class State(Section, frozen=True):
    root: Annotated[str, Meta(description="Where the database, mirrors and checkouts live.")] = "~/.the-loop/state"


class Settings(Section, frozen=True):
    repositories: Annotated[tuple[str | Repository, ...], Meta(description="The repositories to work in.")] = ()
    graphs: Annotated[tuple[str, ...], Meta(description="Files that hold custom graphs.")] = ()
    routing: Routing = Routing()
    agent: Agent = Agent()
    budgets: Budgets = Budgets()
    github: GitHub = GitHub()
    gitea: Gitea | None = None
    gitlab: GitLab | None = None
    jira: Jira | None = None
    linear: Linear | None = None
    polling: Polling = Polling()
    webhooks: Webhooks = Webhooks()
    slack: Slack | None = None
    fleet: Fleet | None = None
    service: Service = Service()
    state: State = State()

    def all_repositories(self) -> list[Repository]:
        return [Repository(name=entry) if isinstance(entry, str) else entry for entry in self.repositories]

    def hosted_repositories(self) -> list[str]:
        return [entry.name for entry in self.all_repositories() if refs.can(entry.name).hosted]

    def projects(self, service: str = "") -> list[str]:
        """All that is watched for tickets, on one service or on any."""
        names = [*self.hosted_repositories(), *(name for entry in self.all_repositories() for name in entry.tickets)]
        return [name for name in dict.fromkeys(names) if service in ("", refs.service_of(name))]

    def repositories_for(self, project: str) -> list[str]:
        """Where a project's tickets are worked."""
        return [entry.name for entry in self.all_repositories() if project in (entry.name, *entry.tickets)]

    def services(self) -> list[str]:
        """Those that have a project. No other is ever called."""
        return list(dict.fromkeys(map(refs.service_of, self.projects())))

    def url_of(self, service: str) -> str:
        """Nothing if the service has no section."""
        section = getattr(self, service, None)
        return section.url.rstrip("/") if section else ""

    def webhook(self, service: str) -> Webhook:
        found: Webhook = getattr(self.webhooks, f"{SERVICES[service].webhook}_webhook")
        return found

    def sites(self) -> refs.Sites:
        """An API at `api.HOST` or `HOST/api/...` belongs to the pages at HOST."""
        found: dict[str, str] = {}
        for kind in HOSTED:
            if site := refs.site_of(self.url_of(kind.name)):
                site = site.partition("/api/")[0].removeprefix("api.") if kind.public_site else site
                found |= dict.fromkeys(filter(None, [kind.public_site, site]), kind.name)
        return found

    def repository(self, name: str) -> Repository:
        """The entry for a repository, or its defaults."""
        matches = (entry for entry in self.all_repositories() if entry.name.lower() == name.lower())
        return next(matches, None) or Repository(name=name)

    def people(self) -> list[Person]:
        return [Person(github=entry) if isinstance(entry, str) else entry for entry in self.routing.authorized_users]
