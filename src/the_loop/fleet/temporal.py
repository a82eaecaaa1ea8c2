"""The one workflow, and the connection to Temporal."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cache
from pathlib import Path

from temporalio import workflow
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, TLSConfig

from the_loop.core.ports import Retry
from the_loop.core.settings import Temporal
from the_loop.errors import UsageError

HEARTBEAT = timedelta(seconds=12)
_LONGEST = timedelta(hours=24)  # Commands have their own, shorter limits.
_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=10))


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
    """Raises `Retry` unless the server answers for the namespace."""

    api_key = environ.get("TEMPORAL_API_KEY", "").strip() or None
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
        raise unreachable(settings, error) from None
    return client


def unreachable(settings: Temporal, error: object) -> Retry:
    cause = " ".join(str(error).split())[:300]
    return Retry(f"Temporal at {settings.address} cannot be used ({cause}). Check it, and fleet.temporal.", after=2)


@cache
def _runtime() -> Runtime:
    """By default, the SDK prints a warning for each retry of each call during an outage."""
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR"))))


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Correct fleet.temporal.") from None
