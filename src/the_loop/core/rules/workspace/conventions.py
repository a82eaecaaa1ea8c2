"""An item's branch and commits, as its repository wants them."""

import re
import unicodedata
from urllib.parse import urlsplit

from the_loop.core.builder import DecisionBuilder
from the_loop.core.commands import people
from the_loop.core.model import refs
from the_loop.core.model.values import Checkout, Conventions, Repo

LONGEST_SLUG = 40


def checkout_of(draft: DecisionBuilder, repo: Repo) -> Checkout:
    item, entry = draft.item, draft.settings.repository(repo.name)
    message = entry.record_message.strip().replace("{id}", refs.item_id(item.ref))
    trailers = (*_credit(draft, repo), "Assisted-by: a coding agent, run by the-loop")
    conventions = Conventions(entry.spec_folder, message, entry.amend_record, trailers, entry.sign_off)
    earlier = next((one for one in item.workspace.checkouts if one.repo.name == repo.name and not item.is_pull), None)
    return Checkout(
        repo, earlier.branch if earlier else _branch(draft, repo, entry.branch_name), conventions=conventions
    )


def _branch(draft: DecisionBuilder, repo: Repo, template: str) -> str:
    """Tickets of different repositories share numbers, so a branch away from home names its ticket's repository."""
    ref, home = draft.item.ref, refs.repo_of(draft.item.ref)
    away = "" if home in ("", repo.name) else f"{home.replace(':', '/')}/"
    names = {"id": away + refs.item_id(ref), "number": away + refs.key_of(ref), "title": _slug(draft.item.title)}
    return re.sub(r"\{(\w+)\}", lambda found: names[found[1]], template)


def _slug(title: str) -> str:
    plain = unicodedata.normalize("NFKD", title[:200]).encode("ascii", "ignore").decode().lower()
    return re.sub("[^a-z0-9]+", "-", plain)[:LONGEST_SLUG].strip("-") or "work"


def _credit(draft: DecisionBuilder, repo: Repo) -> list[str]:
    """Whoever asked. At the daemon's own terminal, that is the commits' author."""
    everyone, kind = draft.settings.people(), refs.kind_of(repo.name)
    person = next((one for one in everyone if people.name_of(one, everyone) == draft.item.run.started_by), None)
    if person is None:
        return []
    login, host = person.accounts().get(kind.name), urlsplit(repo.web).hostname
    if login and host and kind.noreply:
        return [f"Co-authored-by: {login} <{kind.noreply.format(login=login, host=host)}>"]
    return [f"Requested-by: {draft.item.run.started_by}"]
