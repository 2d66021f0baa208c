"""All that we use of Ray beyond its public interface: private names, patches and undocumented settings.

Each name is looked up when it is needed, so a Ray that lacks one gives a clear error. To support a new Ray, run
tests/cluster/test_ray_internals.py on it, then raise the cap in pyproject.toml and `TESTED_VERSIONS`.
"""

from __future__ import annotations

import importlib.metadata
import pkgutil
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from isaac_tune.errors import IsaacTuneError
from isaac_tune.process.signals import StopRequest

TESTED_VERSIONS = ("2.52", "2.61")

NAMES = {
    "uv switch": "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "cluster switch": "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "popen": "ray._private.services:ConsolePopen",
    "start dashboard": "ray._private.node:Node.start_api_server",
    "start client server": "ray._private.node:Node.start_ray_client_server",
    "noted address": "ray._private.utils:read_ray_address",
    "free resources": "ray._private.state:available_resources_per_node",
    "ray start": "ray.scripts.scripts:start",
    "reporter verbosity": "ray.tune.progress_reporter:has_verbosity",
    "sample": "ray.tune.search.sample:Domain.sample",
    "trial": "ray.tune.experiment:Trial",
}

# The journal is the sweep's record, so Tune's own logs and snapshots would be work for nothing.
TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
    "TUNE_RESULT_BUFFER_LENGTH": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(NAMES[name])
    except (ImportError, AttributeError):
        raise _unsupported(NAMES[name].replace(":", ".")) from None


def _unsupported(missing: str) -> IsaacTuneError:
    oldest, newest = TESTED_VERSIONS
    return IsaacTuneError(
        f"Ray {importlib.metadata.version('ray')} has no {missing}, which isaac_tune needs. It works with Ray "
        f"{oldest} to {newest}. Run `pip install 'ray[default,tune]=={newest}.*'`, or upgrade isaac_tune."
    )


def _replacing(name: str, value: Any) -> AbstractContextManager[Any]:
    find(name)
    return mock.patch(NAMES[name].replace(":", "."), value)


def without_uv_upload() -> AbstractContextManager[Any]:
    """Under `uv run`, Ray would upload the whole project to its workers."""
    return _replacing("uv switch", False)


@contextmanager
def quiet_node(loopback_only: bool, popen: Callable[..., Any]) -> Iterator[None]:
    """A node that is started inside makes no outside request, and starts its processes with `popen`."""
    with (
        _replacing("cluster switch", not loopback_only),
        _replacing("popen", popen),
        # The dashboard's process starts even when the dashboard is off, and asks cloud metadata services where it
        # runs. There is no public switch for that; tests/cluster/test_connection.py pins this one.
        _replacing("start dashboard", mock.Mock()),
        _replacing("start client server", mock.Mock()),
    ):
        yield


@contextmanager
def keeping_signal_handlers(stop: StopRequest) -> Iterator[None]:
    """Ray installs its own handlers as it starts. Inside, it cannot replace ours."""
    install = signal.signal

    def install_others(number: int, handler: Any) -> Any:
        return stop.set if stop.listens_to(number) else install(number, handler)

    try:
        with mock.patch.object(signal, "signal", install_others):
            yield
    finally:
        stop.install_handlers()  # Ray's native code installs one too, which aborts the process


def ray_start(flags: list[str]) -> None:
    """`ray start` in this process, where `quiet_node` applies."""
    find("ray start").main(flags, standalone_mode=False)


def noted_address() -> str | None:
    """The address that the last `ray start` on this machine wrote down."""
    address: str | None = find("noted address")()
    return address


def free_resources_by_node() -> Mapping[str, Mapping[str, float]]:
    return dict(find("free resources")())


def autoscaler_config_files(gcs_port: str) -> Iterator[Path]:
    """Ray has no call that tells, so the command lines of this machine's processes are read."""
    for process in psutil.process_iter(["cmdline"]):
        flags = dict(word.partition("=")[::2] for word in process.info["cmdline"] or ())
        if "--autoscaling-config" in flags and flags.get("--gcs-address", "").endswith(f":{gcs_port}"):
            yield Path(flags["--autoscaling-config"]).expanduser()


def trial_storage_dir(trainable: Any) -> Path | None:
    """The trial's folder under `storage_path`. None outside of a Tuner, or under a cloud storage."""
    if not hasattr(trainable, "_storage"):
        raise _unsupported("Trainable._storage")
    storage = trainable._storage
    if storage is None or storage.storage_filesystem.type_name != "local":
        return None
    return Path(storage.trial_fs_path)


def stub_trial(trial_id: str, config: dict[str, Any], searched: dict[str, Any]) -> Any:
    """A run as a `ProgressReporter` expects it. It has no folder of Tune's."""
    without_folder = {"local_path": None, "local_experiment_path": "the sweep's folder"}
    kind = type("ShownTrial", (find("trial"),), without_folder)
    return kind("IsaacLabTuneTrainable", config=config, trial_id=trial_id, evaluated_params=searched, stub=True)


def set_last_result(trial: Any, result: dict[str, Any]) -> None:
    if not hasattr(trial, "run_metadata"):
        raise _unsupported("Trial.run_metadata")
    trial.run_metadata.last_result = result


def verbose_reporters_in_this_thread() -> AbstractContextManager[Any]:
    """Reporters print their table only if Tune is verbose, which its own thread must not be."""
    thread = threading.current_thread()
    return _replacing("reporter verbosity", lambda _level: threading.current_thread() is thread)


def noting_samples(note: Callable[[], None]) -> AbstractContextManager[Any]:
    """Inside, each `.sample()` of a Tune distribution calls `note` first."""
    sample = find("sample")

    def noted(*arguments: Any, **options: Any) -> Any:
        note()
        return sample(*arguments, **options)

    return _replacing("sample", noted)
