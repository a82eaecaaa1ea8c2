"""Comments, reviews, reactions and labels."""

from urllib.parse import quote

from the_loop.core.model import refs
from the_loop.core.model.effects import Mark
from the_loop.core.model.values import Origin
from the_loop.integrations.github import translate, wire
from the_loop.integrations.github.repos import UNAVAILABLE, Repository
from the_loop.integrations.shared import markup
from the_loop.integrations.shared.entries import Comment, Kind
from the_loop.integrations.shared.pace import Priority
from the_loop.integrations.shared.service import Missing, Withheld

REACTIONS = {"seen": "eyes", "done": "+1", "refused": "confused"}


def _section(kind: str) -> str:
    return "issues" if kind == "comment" else "pulls"


async def listed(repo: Repository, ref: str, kind: Kind) -> list[Comment]:
    path = f"/{_section(kind)}/{refs.key_of(ref)}/{'reviews' if kind == 'review' else 'comments'}"
    if kind == "comment":
        return [translate.comment(repo.context, ref, kind, one) for one in await repo.entries(path, list[wire.Comment])]
    pages = await repo.pages(path, list[wire.Review], UNAVAILABLE)
    if isinstance(pages, int):
        raise (Withheld if pages == 403 else Missing)(f"GitHub answers {pages} for {path[1:]} in {repo.name}.")
    entries = [entry for page in pages for entry in page]
    if kind == "inline":
        return [translate.comment(repo.context, ref, kind, one) for one in entries]
    return [translate.review(repo.context, ref, one) for one in entries if not translate.is_draft(one)]


async def one(repo: Repository, ref: str, kind: Kind, id: str) -> Comment | None:
    entry = await repo.find(f"/{_section(kind)}/comments/{id}", wire.Comment, (404, 410))
    return translate.comment(repo.context, ref, kind, entry) if entry else None


async def post(repo: Repository, ref: str, text: str, thread: str, priority: Priority) -> Comment:
    number, body = refs.key_of(ref), {"body": text}
    if thread.isdecimal():
        path = f"/pulls/{number}/comments/{thread}/replies"
        if (reply := await repo.call("POST", path, body, allow=(404, 422), priority=priority)).ok:
            return translate.comment(repo.context, ref, "inline", reply.read(wire.Comment))
    reply = await repo.call("POST", f"/issues/{number}/comments", body, priority=priority)
    return translate.comment(repo.context, ref, "comment", reply.read(wire.Comment))


async def edit(repo: Repository, kind: Kind, id: str, text: str, priority: Priority) -> bool:
    path = f"/{_section(kind)}/comments/{id}"
    return (await repo.call("PATCH", path, {"body": text}, allow=(404, 410), priority=priority)).ok


async def react(repo: Repository, origin: Origin, mark: Mark) -> None:
    if origin.id.isdecimal():
        path, content = f"/{_section(origin.kind)}/comments/{origin.id}/reactions", {"content": REACTIONS[mark]}
        await repo.call("POST", path, content, allow=(*UNAVAILABLE, 410, 422), priority=Priority.REACTION)


async def set_label(repo: Repository, ref: str, label: str) -> None:
    path, allow = f"/issues/{refs.key_of(ref)}/labels", (*UNAVAILABLE, 422)
    stale, missing = markup.relabel([one.name for one in await repo.entries(path, list[wire.Label], allow)], label)
    for name in stale:
        await repo.call("DELETE", f"{path}/{quote(name, safe='')}", allow=allow, priority=Priority.STATUS)
    if missing:
        await repo.call("POST", path, {"labels": missing}, allow=allow, priority=Priority.STATUS)
