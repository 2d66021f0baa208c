"""What a run's process tree uses, sampled rarely enough to cost nothing."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from isaac_tune.clock import Throttle
from isaac_tune.model import Usage
from isaac_tune.process.gpus import Gpus
from isaac_tune.process.stacks import StackSample, find_waiting_line

IDLE_SECONDS = 10.0
_IDLE_CPUS = 0.25  # a trainer's own Ray keeps about a tenth of a core busy while it does nothing
_IDLE_GPU = 0.05
_MOST_HELD_UP = 0.5
_MOST_AWAITED_CPUS = 0.25
_MOST_LOOKS = 4
_SECONDS_BETWEEN_SAMPLES = 1.0


@dataclass(frozen=True)
class _Sample:
    """Totals since the run began."""

    time: float
    cpu_seconds: float = 0.0
    gpu_seconds: float = 0.0
    held_up_seconds: float = 0.0
    """The time in which the tree wanted to run, but waited for a CPU or a disk."""
    queued_seconds: float = 0.0
    """The time that its threads waited for a CPU, by the kernel's count. It adds up over threads."""

    def rates_since(self, earlier: _Sample) -> tuple[float, float]:
        seconds = self.time - earlier.time
        return (self.cpu_seconds - earlier.cpu_seconds) / seconds, (self.gpu_seconds - earlier.gpu_seconds) / seconds

    def cpus_awaited_since(self, earlier: _Sample) -> float:
        return (self.queued_seconds - earlier.queued_seconds) / (self.time - earlier.time)


class UsageMeter:
    def __init__(
        self,
        members: Callable[[], Sequence[psutil.Process]],
        cpus: float | None,
        gpus: float | None,
        visible: str | None,
    ) -> None:
        self._members, self._cpus_given, self._gpus_given = members, cpus, gpus
        self._gpus = Gpus(visible)
        self._first, self._measured = _Sample(0.0), time.monotonic()
        self._window = deque([self._first])
        self._training_since: _Sample | None = None
        self._sampling = Throttle(duty_cycle=0.005, first_pause=_SECONDS_BETWEEN_SAMPLES / 2)
        self._cpu_total = 0.0
        self._queued_by_thread: dict[str, float] = {}
        self._memory = 0
        self._gpu_memory: int | None = None
        self._gpu_memory_total: int | None = None
        self._is_idle = self._knows_gpu_use = False
        self._looks, self._next_look = 0, 0.0
        self._stack_sample = StackSample()

    def sample(self, is_training: bool, may_be_idle: bool) -> None:
        if not self._sampling.is_due:
            return
        with self._sampling.turn(_SECONDS_BETWEEN_SAMPLES):
            members = self._members()
            self._window.append(self._measure(members))
        now = self._window[-1].time
        if is_training and self._training_since is None:
            self._training_since = self._window[-1]
        while now - self._window[1].time >= IDLE_SECONDS:
            self._window.popleft()
        if may_be_idle and self._is_look_due(now) and self._has_been_idle():
            self._next_look = now + IDLE_SECONDS
            threading.Thread(target=self._look_at_idle, args=(members, is_training), name="stacks", daemon=True).start()

    def skip_interval(self) -> None:
        """Let the time since the last sample count toward no rate."""
        with self._sampling.turn(_SECONDS_BETWEEN_SAMPLES):
            self._measure(self._members())

    def _measure(self, members: Sequence[psutil.Process]) -> _Sample:
        """The window's last totals, plus what was used since this was last called."""
        last, now, cpu_total, memory = self._window[-1], time.monotonic(), 0.0, 0
        seconds, self._measured = now - self._measured, now
        for member in members:
            with contextlib.suppress(psutil.Error):
                cpu_total += sum(member.cpu_times()[:4])  # its own, and that of the children that it has reaped
                memory += member.memory_info().rss
        reading = self._gpus.read({member.pid for member in members}, is_shared=(self._gpus_given or 1) < 1)
        if reading:
            self._gpu_memory, self._gpu_memory_total = max(self._gpu_memory or 0, reading.memory), reading.memory_total
            self._knows_gpu_use = reading.busy is not None
        cpu_seconds = last.cpu_seconds + max(0.0, cpu_total - self._cpu_total)
        gpu_seconds = last.gpu_seconds + ((reading and reading.busy) or 0.0) * seconds
        self._cpu_total, self._memory = cpu_total, max(self._memory, memory)
        is_held_up = cpu_seconds - last.cpu_seconds < _IDLE_CPUS * seconds and any(map(_wants_to_run, members))
        held_up_seconds = last.held_up_seconds + (seconds if is_held_up else 0.0)
        queued_seconds = last.queued_seconds + self._newly_queued_seconds(members)
        return _Sample(last.time + seconds, cpu_seconds, gpu_seconds, held_up_seconds, queued_seconds)

    def _newly_queued_seconds(self, members: Sequence[psutil.Process]) -> float:
        """A main thread sleeps while its workers wait for a CPU, so only each thread's count shows a busy machine."""
        before = self._queued_by_thread
        self._queued_by_thread = dict(_queued_seconds_by_thread(members))
        return sum(max(0.0, total - before.get(thread, 0.0)) for thread, total in self._queued_by_thread.items())

    def look_at_stacks(self, members: Sequence[psutil.Process]) -> None:
        self._stack_sample = find_waiting_line(members)

    def _look_at_idle(self, members: Sequence[psutil.Process], is_training: bool) -> None:
        sample = find_waiting_line(members)
        has_finding = sample.place or sample.problem
        if sample.is_importing or not (is_training or has_finding):
            return  # a slow start, as from a network disk, is no wait of the user's
        self._is_idle = True
        self._looks += 1
        # A trainer that only waits for its workers may still be starting them, so that is worth another look.
        if self._looks == _MOST_LOOKS or sample.is_cause or sample.problem:
            self._stack_sample = sample

    def usage(self, startup_seconds: float | None, steps_per_second: float | None) -> Usage:
        last = self._window[-1]
        since = self._training_since
        if since is None or since == last:
            since = self._first
        cpus, gpu = (None, None) if since is last else last.rates_since(since)
        cpus_awaited = None if since is last else last.cpus_awaited_since(since)
        return Usage(
            cpus=_rounded(cpus),
            cpus_given=self._cpus_given,
            memory=self._memory,
            memory_limit=_container_memory_limit(),
            gpu=_rounded(gpu) if self._knows_gpu_use else None,
            gpus_given=self._gpus_given,
            gpu_memory=self._gpu_memory,
            gpu_memory_total=self._gpu_memory_total,
            startup_seconds=_rounded(startup_seconds),
            steps_per_second=_rounded(steps_per_second),
            is_idle=self._is_idle,
            waits_at=self._stack_sample.place,
            stacks_problem=self._stack_sample.problem,
            cpus_awaited=_rounded(cpus_awaited),
        )

    def _is_look_due(self, now: float) -> bool:
        """Whether the stacks should be read again."""
        if self._stack_sample.is_cause or self._stack_sample.problem:
            return False
        return self._looks < _MOST_LOOKS and now >= self._next_look

    def _has_been_idle(self) -> bool:
        first, last = self._window[0], self._window[-1]
        if last.time - first.time < IDLE_SECONDS or (self._gpus and not self._knows_gpu_use):
            return False
        if last.held_up_seconds - first.held_up_seconds > _MOST_HELD_UP * (last.time - first.time):
            return False
        if last.cpus_awaited_since(first) > _MOST_AWAITED_CPUS:
            return False
        cpus, gpu = last.rates_since(first)
        return cpus < min(_IDLE_CPUS, (self._cpus_given or 1) / 2) and gpu < _IDLE_GPU


@cache
def _container_memory_limit() -> int | None:
    try:
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):  # outside of a container, the file is missing or says "max"
        return None


def _queued_seconds_by_thread(members: Sequence[psutil.Process]) -> Iterator[tuple[str, float]]:
    """Nothing for a thread that has just ended, or where the kernel keeps no such count."""
    for member in members:
        try:
            threads = os.listdir(f"/proc/{member.pid}/task")
        except OSError:
            continue
        for thread in threads:
            with contextlib.suppress(OSError, IndexError, ValueError):
                with open(f"/proc/{member.pid}/task/{thread}/schedstat", "rb", buffering=0) as file:
                    nanoseconds = int(file.read(80).split()[1])
                yield thread, nanoseconds / 1e9


def _wants_to_run(process: psutil.Process) -> bool:
    try:
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP, psutil.STATUS_STOPPED)
    except psutil.Error:
        return False


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
