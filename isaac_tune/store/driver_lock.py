"""One driver to a folder. A dead driver's claim never blocks the next.

A file lock settles it on one host and on most shared file systems. Where locks are missing or stay on their own host,
a heartbeat does.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

import psutil

from isaac_tune.clock import AwakeClock
from isaac_tune.errors import ConfigError, IsaacTuneError, StorageError
from isaac_tune.store.files import read_json, write_json
from isaac_tune.store.paths import SweepFolder

BEAT_SECONDS = 1.0
HEARTBEAT_TIMEOUT = 6.0
_DEAD_AFTER_SECONDS = 60.0
_CLOCK_ALLOWANCE = 30.0


class FolderBusyError(ConfigError):
    """Another driver is running the sweep."""


class DriverLock:
    """Held by the driver while it runs. `on_stop_request` is called, from a thread, after `isaac-tune stop`."""

    def __init__(self, folder: SweepFolder, on_stop_request: Callable[[], None] = lambda: None) -> None:
        self._folder = folder
        self._on_stop_request = on_stop_request
        self.clock = AwakeClock()
        """Each beat reads it, so it runs on while the driver is busy."""
        self._released = threading.Event()
        self._beater = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)

    def __enter__(self) -> DriverLock:
        folder = self._folder
        try:
            folder.root.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(folder.lock, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise ConfigError(
                f"cannot use {folder.root} as the sweep's folder: {error.strerror}. Choose another --output_dir."
            ) from None
        is_locked = _lock_soon(self._lock) or self._replace_lock_of_a_dead_node()
        if not is_locked or _still_beats(folder, HEARTBEAT_TIMEOUT):
            os.close(self._lock)
            raise FolderBusyError(
                f"another sweep is running in {folder.root} ({_owner(folder)}). "
                "Wait for it, end it with `isaac-tune stop`, or choose another --output_dir."
            )
        self._lock_status = os.fstat(self._lock)
        folder.stop_request.unlink(missing_ok=True)
        self._beat()
        self._beater.start()
        return self

    def is_lost(self) -> bool:
        """Whether another driver has taken the lock, as it does when this driver is suspended for long."""
        try:
            return not os.path.samestat(os.stat(self._folder.lock), self._lock_status)
        except OSError:
            return False

    def _replace_lock_of_a_dead_node(self) -> bool:
        """NFS keeps a crashed client's lock for a minute or two, or until that client is back."""
        if not _is_silent_elsewhere(self._folder, HEARTBEAT_TIMEOUT, may_wait=True):
            return False
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(self._folder.lock), os.fstat(self._lock)):  # or another driver was quicker
                self._folder.lock.unlink()
        os.close(self._lock)
        self._lock = os.open(self._folder.lock, os.O_RDWR | os.O_CREAT, 0o666)
        return _lock_soon(self._lock)

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._beater.join()
        leftovers = () if self.is_lost() else (self._folder.heartbeat, self._folder.live, self._folder.stop_request)
        for leftover in leftovers:
            with contextlib.suppress(OSError):
                leftover.unlink()
        os.close(self._lock)

    def _beat(self) -> None:
        beat = {"host": socket.gethostname(), "pid": os.getpid(), "born": _birth(os.getpid()), "time": time.time()}
        with contextlib.suppress(OSError):  # a full disk is the journal's to report
            write_json(self._folder.heartbeat, beat | {"folder": self._folder.root.stat().st_ino})

    def _keep_beating(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            self.clock.now()
            if self.is_lost():
                self._on_stop_request()
                return
            self._beat()
            if os.path.exists(self._folder.stop_request):
                self._on_stop_request()


def has_driver(folder: SweepFolder) -> bool:
    """Whether a driver runs in the folder now. It changes nothing, and waits for a beat only if no lock tells."""
    with contextlib.suppress(OSError), folder.lock.open("rb") as lock:
        if not _try_lock(lock.fileno(), fcntl.LOCK_SH):
            return not _is_silent_elsewhere(folder, 3 * BEAT_SECONDS, may_wait=False)
    return _still_beats(folder, 3 * BEAT_SECONDS)


def ask_to_stop(folder: SweepFolder, patience: float = 90.0) -> None:
    """Return once the driver has gone. A file carries the request, so it works from any host and signals nothing."""
    try:
        folder.stop_request.touch()
    except OSError as error:
        raise StorageError(f"cannot write {folder.stop_request}: {error.strerror}. Send the driver SIGTERM.") from None
    deadline = time.monotonic() + patience
    while has_driver(folder) and folder.stop_request.exists():
        if time.monotonic() > deadline:
            raise IsaacTuneError(f"the sweep's driver ({_owner(folder)}) does not answer. It is safe to kill it.")
        time.sleep(0.2)


def _owner(folder: SweepFolder) -> str:
    beat = read_json(folder.heartbeat) or {}
    return f"process {beat.get('pid', '?')} on {beat.get('host', '?')}"


def _try_lock(file: int, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)  # otherwise this file system has no locks
    return True


def _lock_soon(file: int) -> bool:
    for _ in range(20):  # `status` holds the lock for a moment
        if _try_lock(file, fcntl.LOCK_EX):
            return True
        time.sleep(0.05)
    return False


def _recent_beat(folder: SweepFolder) -> dict[str, Any] | None:
    beat = read_json(folder.heartbeat)
    if beat is None or time.time() - beat.get("time", 0) > _CLOCK_ALLOWANCE:
        return None
    if beat.get("folder") != folder.root.stat().st_ino:  # a copy of a running sweep's folder
        return None
    if beat.get("host") == socket.gethostname() and _birth(beat["pid"]) != beat["born"]:
        return None
    return beat


def _still_beats(folder: SweepFolder, patience: float) -> bool:
    first = _recent_beat(folder)
    deadline = time.monotonic() + patience
    while first and time.monotonic() < deadline:
        time.sleep(0.2)
        if (latest := read_json(folder.heartbeat)) != first:
            return latest is not None
    return False


def _is_silent_elsewhere(folder: SweepFolder, patience: float, may_wait: bool) -> bool:
    """Whether the last beat came from another host, long ago. It is watched too, since the clocks may differ."""
    beat = read_json(folder.heartbeat)
    if beat is None or beat.get("host") == socket.gethostname():
        return False
    too_soon_by = min(_DEAD_AFTER_SECONDS, beat.get("time", 0) + _DEAD_AFTER_SECONDS - time.time())
    if too_soon_by > 0 and not may_wait:
        return False
    deadline = time.monotonic() + max(patience, too_soon_by)
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if read_json(folder.heartbeat) != beat:
            return False
    return True


def _birth(pid: int) -> int | None:
    """Tells a process from a later one with the same id."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else round(process.create_time() - psutil.boot_time())
    except psutil.Error:
        return None
