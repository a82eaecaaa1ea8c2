"""The one workflow, and the connection to Temporal."""

import logging
import re
from collections.abc import Mapping
from datetime import timedelta
from functools import cache
from pathlib import Path

from temporalio import workflow
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from the_loop.core.model.ports import Retry
from the_loop.core.model.settings import Temporal
from the_loop.errors import UsageError

HEARTBEAT = timedelta(seconds=12)
_LONGEST = timedelta(hours=24)  # Commands have their own, shorter limits.
_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=10))
_WORKER_FAILED = "Worker failed, shutting down"
_DENIALS = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
_DENIED = re.compile(r"code: (Unauthenticated|PermissionDenied)")


@workflow.defn(name="errand", sandboxed=False)
class Errand:
    """One activity, retried until a worker has answered or `patience` has run out. It keeps no state of an item."""

    @workflow.run
    async def run(self, activity: str, queue: str, payload: bytes, patience: float) -> bytes:
        answer: bytes = await workflow.execute_activity(
            activity,
            payload,
            task_queue=queue,
            result_type=bytes,
            start_to_close_timeout=_LONGEST,
            schedule_to_close_timeout=timedelta(seconds=patience) if patience else None,
            heartbeat_timeout=HEARTBEAT,
            retry_policy=_RETRIES,
        )
        return answer


async def connect(settings: Temporal, environ: Mapping[str, str], identity: str) -> Client:
    """Raises `Retry` unless the server answers for the namespace, or `UsageError` if it cannot be asked."""
    api_key = _api_key(environ)
    if api_key and not re.fullmatch(r"[!-~]+", api_key):  # The SDK would quietly send no key.
        raise UsageError("TEMPORAL_API_KEY holds a space, a line break or a character that no key has. Copy it again.")
    authority, cert, key = map(_read, (settings.ca_path, settings.cert_path, settings.key_path))
    secure = settings.tls or api_key or authority or cert
    tls = TLSConfig(server_root_ca_cert=authority, client_cert=cert, client_private_key=key) if secure else False
    try:
        client = await Client.connect(
            settings.address,
            namespace=settings.namespace,
            api_key=api_key,
            tls=tls,
            identity=identity,
            runtime=_runtime(),
        )
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=settings.namespace))
    except (RuntimeError, ValueError, RPCError) as error:
        raise unusable(settings, environ, error) from None
    return client


def unusable(settings: Temporal, environ: Mapping[str, str], error: BaseException) -> Retry:
    """A failure to connect is only a dump of the SDK's structures, with the time in it, so its gist is picked out."""
    while isinstance(error.__cause__, RuntimeError):
        error = error.__cause__
    dump, keyed = " ".join(str(error).split()), _api_key(environ)
    gist = re.search(r'message: "([^"]+)"', dump) or re.search(r"error: (Invalid\w+\(\w+\))", dump)
    cause = (gist[1] if gist else dump)[:300].rstrip(".")
    denied = error.status in _DENIALS if isinstance(error, RPCError) else _DENIED.search(dump)
    if denied and keyed:
        told = (
            f"refused the key in TEMPORAL_API_KEY ({cause}). Set a current one for {settings.namespace}, and restart."
        )
    elif denied:
        told = f"wants credentials ({cause}). Set TEMPORAL_API_KEY, or fleet.temporal.certPath, and restart."
    elif keyed and "InvalidContentType" in dump:
        told = "does not speak TLS, and TEMPORAL_API_KEY implies TLS. Unset that, or correct fleet.temporal."
    else:
        told = f"cannot be used ({cause}). Check it, and fleet.temporal."
    return Retry(f"Temporal at {settings.address} {told}", after=2)


def _api_key(environ: Mapping[str, str]) -> str | None:
    return environ.get("TEMPORAL_API_KEY", "").strip() or None


@cache
def _runtime() -> Runtime:
    """By default, the SDK prints a warning for each retry of each call during an outage."""
    # It also prints a traceback of the error that ends a `Worker`, which our callers explain.
    logging.getLogger("temporalio.worker._worker").addFilter(lambda record: record.msg != _WORKER_FAILED)
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR"))))


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Correct fleet.temporal.") from None
