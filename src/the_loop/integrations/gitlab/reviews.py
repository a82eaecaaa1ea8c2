"""Approvals and requests for changes. `approved_by` has neither a time nor a commit, so the system's notes are read."""

from collections.abc import Sequence

from the_loop.core.model.events import Verdict
from the_loop.integrations.gitlab import translate, wire
from the_loop.integrations.gitlab.api import Api
from the_loop.integrations.shared.entries import Comment
from the_loop.integrations.shared.recent import Recent

NO_COMMIT = "0" * 40  # No request shows it, so an approval of it approves nothing.
SUBMITTING_SECONDS = 5  # A review's comments are published this near to its verdict.
MEMORY_BYTES = 512 << 10

_VERDICTS: dict[str | None, Verdict] = {
    "approved this merge request": "approved",
    "requested changes": "changes_requested",
}
_REVOKED = "unapproved this merge request"


class Reviews:
    def __init__(self, api: Api) -> None:
        self._api, self._commits = api, Recent(MEMORY_BYTES)

    async def among(self, ref: str, page: str, notes: Sequence[wire.Note]) -> list[Comment]:
        found: list[Comment] = []
        for note in (note for note in notes if note.system):
            review = translate.comment(self._api.context, ref, page, note)
            if verdict := _VERDICTS.get(note.body):
                review.kind, review.text, review.updated = "review", "", review.created
                review.verdict, review.commit = verdict, await self._head_at(ref, note)
                found.append(review)
            elif note.body == _REVOKED:
                for earlier in found:
                    if (earlier.author, earlier.verdict) == (review.author, "approved"):
                        earlier.verdict = "dismissed"
        return found

    async def _head_at(self, ref: str, note: wire.Note) -> str:
        """Each push makes a version of the merge request."""
        if not (commit := self._commits.get(str(note.id))):
            (project, path), at = self._api.where(ref), note.created_at
            versions = await self._api.entries(project, f"{path}/versions", list[wire.Version])
            earlier = (one for one in versions if at and one.created_at and one.created_at < at)
            shown = max(earlier, key=lambda one: one.id, default=wire.Version())
            self._commits.put(str(note.id), commit := (shown.head_commit_sha or NO_COMMIT).encode())
        return commit.decode()


def review_of(comment: Comment, reviews: Sequence[Comment]) -> str:
    """Nothing ties a comment to the review that it was drafted in, but their author and their time."""
    own = (one for one in reviews if one.author == comment.author)
    return next((one.id for one in own if abs(one.created - comment.created) <= SUBMITTING_SECONDS), "")
