"""NVIDIA's GPUs, through NVML. Without a driver there are none, and nothing fails."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class GpuReading:
    busy: float | None
    memory: int
    memory_total: int | None


class Gpus:
    """`visible` is a value of CUDA_VISIBLE_DEVICES, with indices or UUIDs; None is all of them."""

    def __init__(self, visible: str | None) -> None:
        self._handles: list[Any] = []
        if visible == "":
            return
        with contextlib.suppress(Exception):  # no package, no driver, or a device that NVML does not know
            import pynvml

            self._nvml = pynvml
            pynvml.nvmlInit()
            names = visible.split(",") if visible else map(str, range(pynvml.nvmlDeviceGetCount()))
            self._handles = [self._handle_of(name.strip()) for name in names]

    def __len__(self) -> int:
        return len(self._handles)

    def indices(self) -> list[int]:
        found = [self._ask("DeviceGetIndex", handle) for handle in self._handles]
        return [index for index in found if index is not None]

    def describe(self) -> list[str]:
        return [self._description(handle) for handle in self._handles]

    def read(self, pids: Collection[int], is_shared: bool) -> GpuReading | None:
        """What these processes use of the GPUs.

        In a container NVML reports the host's process ids. Then all memory in use counts, unless the GPU is shared.
        """
        if not self._handles:
            return None
        memory, total, rates = 0, 0, []
        for handle in self._handles:
            computing = self._ask("DeviceGetComputeRunningProcesses", handle) or []
            rendering = self._ask("DeviceGetGraphicsRunningProcesses", handle) or []
            own_memory = _memory_of(pids, [*computing, *rendering])
            info = self._ask("DeviceGetMemoryInfo", handle)
            if own_memory:
                memory += own_memory
            elif info and computing and not is_shared:
                memory += info.used
            total += info.total if info else 0
            rates.append(self._ask("DeviceGetUtilizationRates", handle))
        busy = None
        if None not in rates:
            busy = sum(rate.gpu for rate in rates) / 100 / len(rates)
        return GpuReading(busy, memory, total or None)

    def _handle_of(self, name: str) -> Any:
        if name.isdigit():
            return self._nvml.nvmlDeviceGetHandleByIndex(int(name))
        return self._nvml.nvmlDeviceGetHandleByUUID(name)

    def _description(self, handle: Any) -> str:
        info = self._ask("DeviceGetMemoryInfo", handle)
        size = f"{info.total / 2**30:.0f} GiB, " if info else ""
        name = self._ask("DeviceGetName", handle)
        return f"{name}, {size}driver {self._ask('SystemGetDriverVersion')}" if name else "a GPU that does not answer"

    def _ask(self, question: str, *arguments: Any) -> Any:
        """None for what a GPU cannot tell: a MIG slice has no utilisation, and unified memory no size."""
        try:
            return getattr(self._nvml, f"nvml{question}")(*arguments)
        except self._nvml.NVMLError:
            return None


def _memory_of(pids: Collection[int], users: list[Any]) -> int:
    """Each process counts once. Isaac Sim renders as well as computes, so NVML lists it twice."""
    by_pid = {user.pid: user.usedGpuMemory or 0 for user in users}
    return sum(memory for pid, memory in by_pid.items() if pid in pids)
