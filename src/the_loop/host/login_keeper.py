"""Keeps lent logins fresh. One runs on a host while any agent holds a login, whether or not the daemon does."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from the_loop.host.harnesses.base import Json
from the_loop.host.logins import Loan, Loans

# A renewal ends the token that agents hold, so the new one has to reach them before their CLIs give up.
_SECONDS, _RENEWING_SECONDS = 0.5, 0.05
_KEYCHAIN_SECONDS = 3  # Each reading starts a program.


def keep(loans: Loans) -> None:
    renewals: dict[str, threading.Thread] = {}
    while current := loans.current():
        renewals = {store: thread for store, thread in renewals.items() if thread.is_alive()}
        stores: dict[str, Json] = {}
        for loan in current:
            if (store := loan.login.store) not in stores:
                stores[store] = loan.stored()
            with suppress(OSError):  # One item's broken home must not cost the others their login.
                loan.lend(stores[store])
            if store not in renewals and loan.due(stores[store]):
                renewals[store] = threading.Thread(target=_renew, args=(loans, loan))
                renewals[store].start()
        rest = _KEYCHAIN_SECONDS if any(loan.login.keychain for loan in current) else _SECONDS
        _wait(list(renewals.values()), rest)


def _renew(loans: Loans, loan: Loan) -> None:
    with suppress(OSError):
        loans.renew(loan)


def _wait(renewals: list[threading.Thread], rest: float) -> None:
    """A renewal that is over at once was not tried, and is no reason to hurry."""
    time.sleep(_RENEWING_SECONDS)
    if not any(thread.is_alive() for thread in renewals):
        time.sleep(rest)


if __name__ == "__main__" and not os.fork():  # The daemon has no child to wait for.
    keep(Loans(Path(sys.argv[1])))
