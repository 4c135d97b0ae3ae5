"""A lock among jobs that share nothing but a tracking server.

MLflow cannot compare and set, but it refuses a second registered model of the same name. Whoever creates the
lock's model holds the lock until they delete it. Holders only write a few records, so a lock that stays for
minutes belongs to a job that died.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gcl_sampler.support.console import notice

LOCK = "gcl-encoder-lock"
EXPIRY_S = 120.0
_POLL_S = 0.2
_PURPOSE = "GCL-Sampler holds this for a moment while it changes gcl-encoder."


@contextmanager
def leased(client: Any) -> Iterator[None]:
    from mlflow import MlflowException

    expired = _acquire(client)
    try:
        yield
    finally:
        for name in (*expired, LOCK):
            with suppress(MlflowException):
                client.delete_registered_model(name)


def _acquire(client: Any) -> list[str]:
    """Wait for the lock, and return the names under which dead jobs' locks were set aside."""
    expired: list[str] = []
    first_seen: dict[int, float] = {}  # by our own clock, since the server's may differ
    while True:
        with _unless("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(LOCK, description=_PURPOSE)
            return expired
        with _unless("RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS"):
            created = client.get_registered_model(LOCK).creation_timestamp
            if time.monotonic() - first_seen.setdefault(created, time.monotonic()) > EXPIRY_S:
                # Only one of several waiting jobs can take the new name, so only one breaks the lock.
                client.rename_registered_model(LOCK, name := f"{LOCK}-{created}")
                expired.append(name)
                notice("note: took over the registry's lock from a job that did not finish.")
        time.sleep(_POLL_S)


@contextmanager
def _unless(*error_codes: str) -> Iterator[None]:
    """Leave the block quietly if MLflow fails with one of these codes."""
    from mlflow import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise
