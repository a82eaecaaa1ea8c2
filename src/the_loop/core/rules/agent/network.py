"""A host that the sandbox refused goes to people, who can allow it for the item or its repository. Nothing waits."""

from collections.abc import Iterable

from the_loop.core.builder import DecisionBuilder
from the_loop.core.model import hosts, refs
from the_loop.core.model.effects import Button
from the_loop.core.model.events import HostsRefused
from the_loop.core.model.item import Prompt
from the_loop.core.model.values import RefusedHost
from the_loop.core.rules.agent import sessions
from the_loop.core.rules.lifecycle import transitions
from the_loop.core.rules.user_command import UserCommand
from the_loop.core.text import about_hosts, for_people

# In one run. An agent that tries a thousand hosts must not fill the ticket, or the log.
MOST_ANNOUNCED, MOST_LOGGED = 10, 100


def on_hosts_refused(draft: DecisionBuilder, event: HostsRefused) -> None:
    note_refusals(draft, event.refused)


def note_refusals(draft: DecisionBuilder, refusals: Iterable[RefusedHost]) -> None:
    known = draft.item.run.hosts
    for refusal in refusals:
        host = hosts.parse(refusal.host)
        if not host or host.is_pattern or (name := host.short) in known.refused or len(known.refused) >= MOST_LOGGED:
            continue
        if not refusal.private and _is_granted(draft, name):
            continue  # It was tried just before the answer reached the proxy.
        known.refused.append(name)
        draft.log("host.refused", host=name, private=refusal.private)
        if not refusal.unneeded and known.announced < MOST_ANNOUNCED:
            known.announced += 1
            _announce(draft, name, private=refusal.private)


def _announce(draft: DecisionBuilder, host: str, *, private: bool) -> None:
    if private:
        draft.announce(about_hosts.PRIVATE.format(host=host))
    else:
        number = draft.item.next_version()
        draft.item.run.hosts.asked[number] = Prompt("", "the network", host, draft.now)
        draft.announce(_request(draft, number), f"prompt-{number}", _buttons(number))
    if draft.session.live and sessions.owes_work(draft):
        draft.tell((about_hosts.TO_AGENT_REFUSED if private else about_hosts.TO_AGENT_ASKED).format(host=host))


def ask_again_in_chat(draft: DecisionBuilder) -> None:
    for number in draft.item.run.hosts.asked:
        draft.chat(_request(draft, number), f"prompt-{number}", _buttons(number), move=True)


def answer(draft: DecisionBuilder, order: UserCommand, host: hosts.Host, note: str, *, always: bool) -> None:
    item, known, name, allowed = draft.item, draft.item.run.hosts, host.short, order.verb == "allow"
    numbers = [number for number, prompt in known.asked.items() if prompt.detail == name]
    if allowed and (host.is_pattern or host.is_inward):
        return draft.refuse(order.origin, "bad-argument", about_hosts.ONLY_BY_CONFIG.format(host=name))
    if not (allowed or numbers or _is_granted(draft, name)):
        return draft.refuse(order.origin, "no-prompt", about_hosts.NOT_GRANTED.format(host=name))
    known.granted = [other for other in known.granted if other != name] + [name] * (allowed and not always)
    # A denied host is not asked about again. An allowed one may yet turn out to have a private address.
    known.refused = [other for other in known.refused if other != name] + [name] * (not allowed)
    if always or not (allowed or numbers):
        draft.decision.notes[_note_key(draft, name)] = order.by if allowed else None
    words = about_hosts.ALLOWED_ALWAYS if always else about_hosts.ALLOWED_ONCE if allowed else about_hosts.DENIED
    outcome = words.format(host=name, repo=refs.short(_repository(draft)))
    draft.log("host.allowed" if allowed else "host.denied", host=name, by=order.by, always=always)
    for number in numbers:
        _close(draft, number, f"{order.by}: {outcome}")
    draft.decided(order.origin, "permission-answered", order.by, outcome)
    if item.run.escalation:
        if item.needs_host(name) and allowed and not known.asked and not item.paused:
            transitions.close_halt(draft, for_people.WENT_ON)
            transitions.send_to(draft, draft.graph.node(item.run.escalation.node), "resumed", order.by)
    elif item.run.question or (draft.session.live and sessions.owes_work(draft)):
        item.run.question = "" if item.needs_host(name) else item.run.question
        told = about_hosts.TO_AGENT_ALLOWED if allowed else about_hosts.TO_AGENT_DENIED
        draft.tell(told.format(by=order.by, host=name, note=note).strip())


def withdraw(draft: DecisionBuilder) -> None:
    for number in list(draft.item.run.hosts.asked):
        _close(draft, number, about_hosts.NO_LONGER_ASKED)


def _is_granted(draft: DecisionBuilder, host: str) -> bool:
    key = _note_key(draft, host)
    return host in draft.item.run.hosts.granted or key in draft.facts.notes(key)


def _close(draft: DecisionBuilder, number: int, why: str) -> None:
    heading = about_hosts.HEADING.format(host=draft.item.run.hosts.asked.pop(number).detail)
    draft.chat(f"{heading}\n\n{why}", f"prompt-{number}")


def _request(draft: DecisionBuilder, number: int) -> str:
    heading = about_hosts.HEADING.format(host=draft.item.run.hosts.asked[number].detail)
    return f"{heading} {about_hosts.HOW.format(number=number, repo=refs.short(_repository(draft)))}"


def _buttons(number: int) -> tuple[Button, ...]:
    always = Button("Always in this repository", "allow always", number)
    return Button("Allow for this item", "allow", number), always, Button("Deny", "deny", number)


def _repository(draft: DecisionBuilder) -> str:
    return draft.item.ticket.repo.name if draft.item.ticket else ""


def _note_key(draft: DecisionBuilder, host: str) -> str:
    return hosts.granted_prefix(_repository(draft)) + host
