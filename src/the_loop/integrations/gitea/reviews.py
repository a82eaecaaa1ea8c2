"""Reviews and inline comments, which are in no feed."""

import codecs
import re
from collections.abc import Sequence
from itertools import count

from the_loop.core.model import refs
from the_loop.core.model.events import Verdict
from the_loop.core.model.values import Inline
from the_loop.integrations.gitea import translate, wire
from the_loop.integrations.gitea.api import PAGE, Api
from the_loop.integrations.shared.entries import Comment, FileDiff, LineNote, Thread
from the_loop.integrations.shared.pace import Priority

_VERDICTS: dict[str, Verdict] = {"APPROVED": "approved", "REQUEST_CHANGES": "changes_requested", "COMMENT": ""}
_FILE = re.compile(rb'^\+\+\+ "?b/([^\n]*?)"?\t?\n(.*)', re.DOTALL | re.MULTILINE)  # git quotes an unusual name.


class Reviews:
    """Of one pull request."""

    def __init__(self, api: Api, ref: str) -> None:
        self._api, self._ref, self._project = api, ref, api.context.projects.of(ref)
        self._number = refs.key_of(ref)
        self._path = f"/pulls/{self._number}/reviews"

    async def submitted(self) -> list[Comment]:
        return [comment for _, comment in await self._with_texts(await self._listed())]

    async def inline(self) -> list[Comment]:
        return [comment for _, comment in await self._on_lines(await self._listed())]

    async def approvals(self) -> int:
        return sum(one.state == "APPROVED" and one.official and not one.dismissed for one in await self._listed())

    async def reply(self, thread: str, body: str, priority: Priority) -> Comment | None:
        """A thread is a line of a file, and the API writes there only in a review. None if that cannot be done."""
        listed = await self._listed()
        if _is_drafting(listed):
            return None
        if not (first := next((entry for entry, one in await self._on_lines(listed) if one.id == thread), None)):
            return None
        line = {"path": first.path, "new_position": first.position, "old_position": first.original_position}
        review = {"event": "COMMENT", "comments": [{**line, "body": body}]}
        reply = await self._api.call(self._project, "POST", self._path, review, (404, 422), priority)
        return (await self._on_lines([reply.read(wire.Review)]))[-1][1] if reply.ok else None

    async def submit(self, commit: str, body: str, notes: Sequence[LineNote]) -> bool:
        if _is_drafting(await self._listed()):
            return False
        comments = [{"path": note.file.path, "new_position": note.line, "body": note.text} for note in notes]
        review = {"event": "COMMENT", "commit_id": commit, "body": body, "comments": comments}
        return (await self._api.call(self._project, "POST", self._path, review, (404, 422))).ok

    async def thread(self, id: str) -> Thread | None:
        """All that was written on one line. Its first comment says whether it is resolved."""
        found = await self._on_lines(await self._listed())
        lines = {one.id: (entry.path, entry.position, entry.original_position) for entry, one in found}
        if not (same := [(entry, one) for entry, one in found if lines[one.id] == lines.get(id)]):
            return None
        return Thread(same[0][1].id, same[0][0].resolver is not None, [one for _, one in same])

    async def diffs(self) -> list[FileDiff]:
        whole = (await self._api.call(self._project, "GET", f"/pulls/{self._number}.diff")).body
        files = (_FILE.search(part) for part in whole.split(b"\ndiff --git "))
        return [
            FileDiff(codecs.escape_decode(one[1])[0].decode(errors="replace"), one[2].decode(errors="replace"))
            for one in files
            if one
        ]

    async def _listed(self) -> list[wire.Review]:
        return await self._api.entries(self._project, self._path, list[wire.Review])

    async def _with_texts(self, listed: Sequence[wire.Review]) -> list[tuple[wire.Review, Comment]]:
        """A review keeps its first text and its draft's time. What the page shows is its entry in the timeline."""
        reviews = [review for review in listed if review.state in _VERDICTS]
        shown, last, found = await self._timeline(reviews), _last_verdicts(reviews), []
        for review in reviews:
            comment = translate.comment(self._api.context, self._ref, shown.get(review.id, review))
            if review.id not in shown:
                comment.id, comment.order, comment.created = f"review-{review.id}", 0, comment.updated
            # Gitea also calls a review dismissed when its author gives another.
            dismissed = review.dismissed and review in last
            comment.kind, comment.verdict = "review", "dismissed" if dismissed else _VERDICTS[review.state]
            # A reply on the page joins the old review, and shows only in this count.
            comment.commit, comment.replies = review.commit_id, review.comments_count
            found.append((review, comment))
        return found

    async def _timeline(self, reviews: Sequence[wire.Review]) -> dict[int, wire.TimelineEntry]:
        """Inline comments are taken out after paging, so even an empty page need not be the last."""
        wanted, found = {review.id for review in reviews}, dict[int, wire.TimelineEntry]()
        blank_pages = sum(review.comments_count for review in reviews) // PAGE + 2
        for page in count(1):
            if wanted <= found.keys() or not blank_pages:
                break
            path = f"/issues/{self._number}/timeline?limit={PAGE}&page={page}"
            entries = await self._api.read(self._project, path, list[wire.TimelineEntry])
            found |= {entry.review_id: entry for entry in entries if entry.type == "review"}
            blank_pages -= not entries
        return found

    async def _on_lines(self, listed: Sequence[wire.Review]) -> list[tuple[wire.InlineComment, Comment]]:
        found = []
        for review, whole in await self._with_texts([review for review in listed if review.comments_count]):
            path = f"{self._path}/{review.id}/comments"
            entries = await self._api.read(self._project, path, list[wire.InlineComment])
            resolved = {(one.path, one.position, one.original_position) for one in entries if one.resolver}
            for entry in entries:
                comment = translate.comment(self._api.context, self._ref, entry)
                comment.kind, comment.thread, comment.review = "inline", comment.id, whole.id
                line = entry.position or entry.original_position
                comment.inline = Inline(entry.path, line, entry.diff_hunk, side="new" if entry.position else "old")
                comment.resolved = (entry.path, entry.position, entry.original_position) in resolved
                # Until its review was submitted it was a draft, which nobody else could see.
                comment.created = max(comment.created, whole.created)
                comment.updated = max(comment.updated, comment.created)
                found.append((entry, comment))
        return sorted(found, key=lambda pair: pair[0].id)


def _is_drafting(reviews: Sequence[wire.Review]) -> bool:
    """Whether someone who shares our account has begun a review, which ours would submit."""
    return any(review.state == "PENDING" for review in reviews)


def _last_verdicts(reviews: Sequence[wire.Review]) -> list[wire.Review]:
    """Each person's. A review that only comments is none."""
    verdicts = sorted((review for review in reviews if _VERDICTS.get(review.state)), key=lambda review: review.id)
    return list({review.user.id if review.user else 0: review for review in verdicts}.values())
