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
            self._handles = [
                pynvml.nvmlDeviceGetHandleByIndex(int(name))
                if name.isdigit()
                else pynvml.nvmlDeviceGetHandleByUUID(name)
                for name in map(str.strip, names)
            ]

    def __len__(self) -> int:
        return len(self._handles)

    def indices(self) -> list[int]:
        found = [self._ask("DeviceGetIndex", handle) for handle in self._handles]
        return [index for index in found if index is not None]

    def describe(self) -> list[str]:
        return [self._description(handle) for handle in self._handles]

    def read(self, pids: Collection[int], is_shared: bool) -> GpuReading | None:
        """In a container NVML reports the host's process ids, so all that is in use counts on a GPU of one's own."""
        if not self._handles:
            return None
        memory, total, rates = 0, 0, []
        for handle in self._handles:
            computing = self._ask("DeviceGetComputeRunningProcesses", handle) or []
            # Isaac Sim renders as well as computes, and a process is listed under both.
            users = [*computing, *(self._ask("DeviceGetGraphicsRunningProcesses", handle) or [])]
            ours = {user.pid: user.usedGpuMemory or 0 for user in users if user.pid in pids}
            info = self._ask("DeviceGetMemoryInfo", handle)
            memory += sum(ours.values()) or (info.used if info and computing and not is_shared else 0)
            total += info.total if info else 0
            rates.append(self._ask("DeviceGetUtilizationRates", handle))
        busy = None if None in rates else sum(rate.gpu for rate in rates) / 100 / len(rates)
        return GpuReading(busy, memory, total or None)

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
