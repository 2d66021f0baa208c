"""Whether a cluster can grow, and by what nodes. Ray has no call that tells, so its launchers' traces are read."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

import ray
import yaml

from isaac_tune.cluster import ray_internals
from isaac_tune.resources import NODE_TYPES_VARIABLE


def growable_node_types() -> dict[str, dict[str, float]] | None:
    """None if the cluster cannot grow; empty if it may, but by what nodes is not known."""
    if NODE_TYPES_VARIABLE in os.environ:
        return dict(json.loads(os.environ[NODE_TYPES_VARIABLE])) or None
    if (config := _launcher_config()) is not None:
        types = config.get("available_node_types") or {}
        growable = {name: kind.get("resources") or {} for name, kind in types.items() if kind.get("max_workers", 1)}
        return None if types and not growable else growable
    return {} if "KUBERAY_GEN_RAY_START_CMD" in os.environ else None


def _launcher_config() -> dict[str, Any] | None:
    """The configuration of this cluster's autoscaler, if that runs on this machine."""
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for path in ray_internals.autoscaler_config_files(port):
        with contextlib.suppress(OSError, yaml.YAMLError):
            return dict(yaml.safe_load(path.read_text()))
    return None
