"""Checkouts that no agent has: each lies in a folder of its own, with its own home and caches."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from the_loop.core.model import refs
from the_loop.core.model.values import Site
from the_loop.host import leftovers
from the_loop.host.layout import Layout
from the_loop.host.workspace.clone import Clone

_BRANCH = "the-loop/copy"


def clone_in(folder: Path, like: Clone, site: Site) -> Clone:
    """The same repository's checkout under `folder`. Its commands run as the site's item, and see none of its files."""
    layout = like.layout.within(folder)
    checkout = replace(like.checkout, branch=_BRANCH, source="")
    return Clone(site, checkout, like.mirror, layout, like.sandbox.at(layout))


@contextmanager
def made_up_item(layout: Layout) -> Iterator[str]:
    """A ref that no item has, for commands that must not run under a real one's name."""
    ref = refs.local(10**11 + int.from_bytes(os.urandom(4)))
    try:
        yield ref
    finally:
        leftovers.discard(layout, layout.item_dir(ref))  # Its proxy's rules are there.
