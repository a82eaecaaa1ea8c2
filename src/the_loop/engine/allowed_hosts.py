"""Tells a host which network hosts an item's repositories allow. It is read afresh, so a change applies at once."""

from collections.abc import Iterable

from msgspec.structs import replace

from the_loop.core.model import hosts
from the_loop.core.model.effects import Probe
from the_loop.core.model.item import Item
from the_loop.core.model.settings import Settings
from the_loop.core.model.values import Site
from the_loop.store.reader import Reader


def with_allowed_hosts(site: Site, settings: Settings, store: Reader) -> Site:
    names = [checkout.repo.name for checkout in site.checkouts]
    listed = tuple(host for name in names for host in settings.repository(name).allow_hosts)
    granted = [key.removeprefix(prefix) for prefix in map(hosts.granted_prefix, names) for key in store.notes(prefix)]
    return replace(site, listed_hosts=listed, granted_hosts=(*site.granted_hosts, *granted))


def probes(items: Iterable[Item | None], settings: Settings, store: Reader) -> list[Probe]:
    """For the agents that should be running."""
    return [
        Probe(with_allowed_hosts(item.site, settings, store), item.agent.launch)
        for item in items
        if item and item.agent.running and item.agent.launch
    ]
