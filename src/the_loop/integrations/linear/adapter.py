"""Linear as a service that holds tickets. A project here is one of its teams."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.effects import Mark
from the_loop.core.model.ports import Diagnosis, Refused
from the_loop.core.model.values import Origin, Pull, Stage
from the_loop.integrations.linear import markers, states, translate, webhook, wire
from the_loop.integrations.linear.api import KEY, Api, Duplicate
from the_loop.integrations.linear.feed import changes
from the_loop.integrations.linear.text import for_linear
from the_loop.integrations.shared.context import Context
from the_loop.integrations.shared.downloads import Source, is_plain_path
from the_loop.integrations.shared.entries import Comment, Cursor, Entry, History, Kind, Marking, News, Page, Topic
from the_loop.integrations.shared.markup import digest
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.projects import Project
from the_loop.integrations.shared.service import Gone, Headers, Missing, Tickets

LONGEST_TITLE = 255
UPLOADS = "uploads.linear.app"
EMOJI = {"seen": "eyes", "done": "+1", "refused": "confused"}
_ISSUE = f"query($id: String!) {{ issue(id: $id) {wire.ISSUE} }}"
_COMMENT = f"query($id: String!) {{ comment(id: $id) {wire.COMMENT} }}"
_USERS = f"query($filter: UserFilter) {{ users(filter: $filter) {{ nodes {wire.USER} }} }}"
_EDIT = "mutation($id: String!, $input: CommentUpdateInput!) { commentUpdate(id: $id, input: $input) { success } }"


def _creation(kind: str, fields: str = "") -> str:
    return f"mutation($input: {kind.title()}CreateInput!) {{ {kind}Create(input: $input) {{ success {fields} }} }}"


class Adapter(Tickets):
    feeds = ("/changes",)
    feed_has_edits = False  # One that Linear does not date as an edit is behind the cursor.
    signature_headers = (webhook.SIGNATURE,)
    delivery_header = b"linear-delivery"
    stored_status = 200  # Anything else is sent again.

    def __init__(self, context: Context) -> None:
        self._context, self._api = context, Api(context)

    async def identify(self, project: Project) -> tuple[int | str, str]:
        team = await self._api.identify(project)
        return team.id, team.key

    async def account_id(self, login: str) -> str:
        if translate.ID.fullmatch(login):
            return ""
        found = await self._api.ask(_USERS, filter={"displayName": {"eqIgnoreCase": login}})
        users = self._api.shaped(found["users"], wire.Listing[wire.User]).nodes
        return next((user.id for user in users if user.display_name.lower() == login), "")

    def changes(self, project: Project, feed: str, cursor: Cursor) -> AsyncIterator[Page]:
        return changes(self._api, project, cursor)

    async def topic(self, ref: str) -> Topic:
        topic = translate.topic(self._context, await self._issue(ref))
        if not topic.open and (move := await self._last_move(ref)):
            return replace(topic, ref=ref, closed_at=topic.closed_at or move[0], closed_by=move[1])
        return replace(topic, ref=ref)

    async def reopening(self, topic: Topic) -> tuple[float, str]:
        """Moves that follow closely can share an entry, or leave none."""
        return topic.updated, (await self._last_move(topic.ref) or (0, ""))[1]

    async def history(self, entry: Entry, whole: bool) -> History | None:
        if not isinstance(entry, Topic):
            return None
        return translate.history(self._context, entry, await self._changes(entry.ref))

    async def markings(self, topic: Topic) -> Sequence[Marking]:
        return translate.markings(self._context, await self._issue(topic.ref), await self._changes(topic.ref))

    async def blockers(self, topic: Topic) -> Sequence[str]:
        found = await self._api.of_issue(topic.handle, "inverseRelations", wire.RELATION, wire.Listing[wire.Relation])
        return [translate.ref_of(self._context, one.issue.identifier) for one in found if one.type == "blocks"]

    async def comments(self, ref: str, kind: Kind) -> Sequence[Comment]:
        if kind != "comment":
            return ()
        try:
            found = await self._api.of_issue(self._key(ref), "comments", wire.COMMENT, wire.Listing[wire.Comment])
        except Missing:
            await self._issue(ref)
            raise
        return sorted((translate.comment(self._context, ref, one) for one in found), key=lambda one: one.created)

    async def post(self, ref: str, text: str, marker: str, thread: str, priority: Priority) -> Comment:
        new = {"id": markers.id_for(marker), "issueId": (await self._issue(ref)).id, "body": for_linear(text)}
        try:
            made = await self._api.ask(_creation("comment", f"comment {wire.COMMENT}"), priority, input=new)
            made = made["commentCreate"]
        except Duplicate:
            made = await self._api.ask(_COMMENT, id=new["id"])
        return translate.comment(self._context, ref, self._api.shaped(made["comment"], wire.Comment))

    async def edit(self, ref: str, kind: Kind, id: str, text: str, marker: str, priority: Priority) -> bool:
        try:
            await self._api.ask(_EDIT, priority, id=id, input={"body": for_linear(text)})
        except Missing:
            return False
        return True

    async def sources(self, ref: str, url: str) -> AsyncIterator[Source]:
        """The key goes to Linear's own store only where the API is Linear's own."""
        link, api = urlsplit(url), urlsplit(self._context.url)
        if (link.netloc.lower() == UPLOADS or self._api.is_ours(url)) and is_plain_path(link.path):
            self._api.check_pace()
            store = f"https://{UPLOADS}" if api.netloc == "api.linear.app" else f"{api.scheme}://{api.netloc}"
            yield Source(store + link.path, await self._api.sign_in(""))

    async def react(self, origin: Origin, mark: Mark) -> None:
        new = {"id": markers.id_for(digest(origin.id, mark)), "commentId": origin.id, "emoji": EMOJI[mark]}
        with suppress(Refused):
            await self._api.ask(_creation("reaction"), Priority.REACTION, input=new)

    async def set_phase(self, ref: str, label: str, stage: Stage) -> None:
        """Only `close` ends a ticket, and nothing here reopens one."""
        names, project = states.configured(self._api), self._context.projects.of(ref)
        if not (wanted := {"working": names.in_progress, "review": names.in_review}.get(stage)):
            return
        issue, problem = await self._issue(ref), None
        if issue.state.type not in translate.REASONS:
            try:
                await states.move(self._api, issue, project, wanted, "started" if stage == "working" else "")
            except Refused as error:
                problem = str(error)
            self._context.report(f"{project.label} {stage} state", problem)

    async def close(self, topic: Topic) -> Topic:
        project, wanted = self._context.projects.of(topic.ref), states.configured(self._api).done
        await states.move(self._api, await self._issue(topic.ref), project, wanted, "completed")
        if (moved := await self.topic(topic.ref)).open:
            raise Refused(f"Linear does not count {wanted} as completed. Check linear.states.done.")
        return moved

    async def link_pull(self, ref: str, pull: Pull) -> None:
        title = f"{refs.short(pull.ref)} {pull.title}".strip()[:LONGEST_TITLE]
        new = {"issueId": (await self._issue(ref)).id, "url": pull.url, "title": title}
        with suppress(Refused):  # The status comment still has the link.
            await self._api.ask(_creation("attachment"), input=new)

    async def create(self, project: Project, title: str, text: str, marker: str) -> Topic:
        """Its id makes a repeat harmless."""
        team, id = await self._api.identify(project), markers.id_for(marker)
        new = {"id": id, "teamId": team.id, "title": title[:LONGEST_TITLE], "description": for_linear(text)}
        with suppress(Duplicate):
            await self._api.ask(_creation("issue"), input=new)
        made = self._api.shaped((await self._api.ask(_ISSUE, id=id))["issue"], wire.Issue)
        return translate.topic(self._context, made)

    async def created_since(self, project: Project, since: float) -> Sequence[Topic]:
        return ()

    def is_signed(self, secret: bytes, headers: Headers, body: bytes) -> bool:
        return webhook.is_signed(self._context, secret, headers.get(webhook.SIGNATURE, b""), body)

    def webhook(self, headers: Headers, body: bytes) -> Iterable[News]:
        return webhook.news(self._context, body)

    async def login(self) -> str:
        found = await self._api.ask(f"query {{ viewer {wire.USER} }}")
        return translate.actor(self._context, self._api.shaped(found["viewer"], wire.User)).id

    async def diagnose(self, project: Project) -> Sequence[Diagnosis]:
        await self._api.identify(project)
        rows = [(project.name, True, f"in sight; Linear does not say whether {KEY} may write")]
        logins = sorted(login for login in self._context.authorised_logins() if not translate.ID.fullmatch(login))
        if unknown := [login for login in logins if not await self.account_id(login)]:
            rows.append((f"{project.name} people", False, f"Nobody has the user name {', '.join(unknown)}. Check it."))
        return [*rows, await states.diagnose(self._api, project)]

    async def aclose(self) -> None:
        await self._api.aclose()

    def _key(self, ref: str) -> str:
        return f"{self._context.projects.of(ref).path}-{refs.number_of(ref)}"

    async def _issue(self, ref: str) -> wire.Issue:
        """A moved issue answers under its new identifier, and a lost team looks like a deleted issue."""
        issue = await self._find(ref)
        if not issue or issue.identifier != self._key(ref):
            await self._api.identify(self._context.projects.of(ref))
            issue = await self._find(ref)
        if not issue or issue.trashed:
            raise Gone(ref)
        if issue.identifier != self._key(ref):
            raise Gone(ref, translate.ref_of(self._context, issue.identifier))
        return issue

    async def _find(self, ref: str) -> wire.Issue | None:
        try:
            return self._api.shaped((await self._api.ask(_ISSUE, id=self._key(ref)))["issue"], wire.Issue)
        except Missing:
            return None

    async def _changes(self, ref: str) -> list[wire.Change]:
        found = await self._api.of_issue(self._key(ref), "history", wire.CHANGE, wire.Listing[wire.Change])
        return sorted(found, key=lambda one: wire.seconds(one.created_at))

    async def _last_move(self, ref: str) -> tuple[float, str] | None:
        last = next((one for one in reversed(await self._changes(ref)) if one.to_state_id), None)
        return (wire.seconds(last.updated_at), translate.actor(self._context, last.actor).id) if last else None
