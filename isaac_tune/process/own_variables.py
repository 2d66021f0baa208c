"""The environment variables that we set for the libraries in our own process. Trainers do not inherit them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

OWN_RAY_SETTINGS = {
    # Workers only watch. Trainers inherit their priority, and when memory runs out it is a trainer that should go.
    "RAY_worker_niceness": "0",
    "RAY_worker_oom_score_adjustment": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    # With no dashboard, nothing would read these, and every report of a run would pay for them.
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
    # gRPC's "never". With keepalive, a ping in flight as the job is suspended times out, and costs a sound worker.
    # Ray's health checks still find a node that has gone silent.
    "RAY_grpc_keepalive_time_ms": str(2**31 - 1),
    "RAY_grpc_client_keepalive_time_ms": str(2**31 - 1),
}
MLFLOW_CLIENT_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@contextmanager
def environment_with(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
