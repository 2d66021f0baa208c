"""Getting a Ray: a private one that keeps to this machine, or a cluster that already runs."""

from __future__ import annotations

import logging
import os
import secrets
import socket
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from isaac_tune.cluster import ray_internals
from isaac_tune.cluster.reaper import Reaper
from isaac_tune.errors import ConfigError, IsaacTuneError
from isaac_tune.process.own_variables import OWN_RAY_SETTINGS, environment_with
from isaac_tune.text import shorten

_LONGEST_TEMP_ROOT = 20  # Ray adds about 85 bytes, and a socket's path may have 107
_TOKEN_OF_THIS_PROCESS = secrets.token_hex(32)  # Ray reads a token once
_START_ATTEMPTS = 3
_OBJECT_STORE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Cluster:
    description: str
    is_private: bool = False


@contextmanager
def connect(address: str | None, **options: Any) -> Iterator[Cluster]:
    """A connection that the caller already made is used and left open. Otherwise no address means a private Ray."""
    if ray.is_initialized():
        yield Cluster("the Ray that this program is connected to")
    elif address in (None, "local"):
        with _private_ray(options):
            yield Cluster("a private Ray on this machine", is_private=True)
    else:
        try:
            yield Cluster(f"the Ray cluster at {join(str(address), **options)}")
        finally:
            ray.shutdown()


def join(address: str, **options: Any) -> str:
    if "://" in address:
        raise ConfigError(f"--ray_address takes HOST:PORT of the head node, or auto; not {address!r}.")
    if address == "auto":
        started = started_cluster()
        if not started:
            raise ConfigError(
                "no Ray cluster runs here. Leave --ray_address out, or start one: "
                "`ray get-auth-token --generate`, then `ray start --head`."
            )
        address = started
    if not _answers(address):
        raise ConfigError(f"no Ray cluster answers at {address}. Give the HOST:PORT that `ray start --head` printed.")
    try:
        _init(address=address, **options)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        ray.shutdown()
        raise ConfigError(f"cannot join the Ray cluster at {address}: {error}") from None
    return address


def started_cluster() -> str | None:
    """The address of a cluster from `ray start`. Ray's own `auto` would also pick another sweep's private Ray."""
    if (address := os.environ.get("RAY_ADDRESS", "auto")) not in ("auto", "local", "") and "://" not in address:
        return address
    noted = ray_internals.noted_address()
    if noted and _answers(noted):
        return noted
    return None


@contextmanager
def starting_own_ray(loopback_only: bool) -> Iterator[str]:
    """Ray processes started in this block make no outside request, and end with it. Yields their temporary folder."""
    temp_dir = tempfile.mkdtemp(prefix="it", dir=_short_temp_root())
    # Ray's switch for "I may be one node of several". Without it, its address is the loopback.
    reach = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(not loopback_only)), "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        closing(Reaper(temp_dir)) as reaper,
        environment_with(OWN_RAY_SETTINGS | reach),
        ray_internals.quiet_node(loopback_only, reaper.start),
    ):
        yield temp_dir


def store_token(token: str, temp_dir: str) -> dict[str, str]:
    """Write the token to a private file, and return the variable that leads Ray to it."""
    path = Path(temp_dir, "token")
    path.touch(mode=0o600)
    path.write_text(token)
    return {"RAY_AUTH_TOKEN_PATH": str(path)}


def _answers(address: str) -> bool:
    """A quick check. Ray itself would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _init(**options: Any) -> None:
    with warnings.catch_warnings(), ray_internals.without_uv_upload():
        warnings.simplefilter("ignore", FutureWarning)
        ray.init(logging_level=logging.ERROR, log_to_driver=options.pop("log_to_driver", False), **options)


def _short_temp_root() -> str:
    for root in (os.environ.get("RAY_TMPDIR"), tempfile.gettempdir()):
        if root and len(root) <= _LONGEST_TEMP_ROOT and os.path.isdir(root):
            return root
    return "/tmp"


def _token_unless_there_is_one(temp_dir: str) -> dict[str, str]:
    """Ray would write a token to ~/.ray, and fail where the home folder is read-only, as in many containers."""
    is_named = {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys()
    has_one = is_named or os.path.exists(os.path.expanduser("~/.ray/auth_token"))
    return {} if has_one else store_token(_TOKEN_OF_THIS_PROCESS, temp_dir)


@contextmanager
def _private_ray(options: Mapping[str, Any]) -> Iterator[None]:
    for attempts_left in reversed(range(_START_ATTEMPTS)):
        with starting_own_ray(loopback_only=True) as temp_dir, environment_with(_token_unless_there_is_one(temp_dir)):
            try:
                if _start_private(temp_dir, options, may_try_again=attempts_left > 0):
                    yield
                    return
            finally:
                ray.shutdown()


def _start_private(temp_dir: str, options: Mapping[str, Any], may_try_again: bool) -> bool:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if all(name.strip().startswith("MIG-") for name in visible):  # Ray would count the cards, and not their slices
        options = {"num_gpus": len(visible), **options}
    try:
        _init(
            address="local",
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _temp_dir=temp_dir,
            **options,
        )
    except Exception as error:  # Ray raises a bare Exception when its node takes over 30 s to start
        if "runtime_env" in options and isinstance(error, ValueError | ray.exceptions.RuntimeEnvSetupError):
            raise
        if not may_try_again:
            raise IsaacTuneError(
                f"Ray did not start in {_START_ATTEMPTS} attempts: {shorten(str(error).strip(), 300)}\n"
                "The machine may be overloaded, or its temporary folder full. Fix that, then run the same command."
            ) from None
        return False
    return True
