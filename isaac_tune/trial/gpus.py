"""NVIDIA's GPUs, through NVML. Without a driver there are none, and nothing fails."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class GpuReading:
    busy: float
    memory: int
    memory_total: int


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

    def describe(self) -> list[str]:
        if not self._handles:
            return []
        nvml = self._nvml
        try:
            driver = nvml.nvmlSystemGetDriverVersion()
            sizes = [nvml.nvmlDeviceGetMemoryInfo(handle).total / 2**30 for handle in self._handles]
            return [
                f"{nvml.nvmlDeviceGetName(gpu)}, {size:.0f} GiB, driver {driver}"
                for gpu, size in zip(self._handles, sizes, strict=True)
            ]
        except nvml.NVMLError as error:
            return [f"a GPU that does not answer: {error}"]

    def read(self, pids: Collection[int], is_shared: bool) -> GpuReading | None:
        """In a container NVML reports the host's process ids, so all that is in use counts on a GPU of one's own."""
        if not self._handles:
            return None
        nvml, busy, memory, total = self._nvml, 0.0, 0, 0
        try:
            for handle in self._handles:
                # Isaac Sim renders as well as computes, and a process is listed under both.
                users = [
                    *nvml.nvmlDeviceGetComputeRunningProcesses(handle),
                    *nvml.nvmlDeviceGetGraphicsRunningProcesses(handle),
                ]
                ours = {user.pid: user.usedGpuMemory or 0 for user in users if user.pid in pids}
                info = nvml.nvmlDeviceGetMemoryInfo(handle)
                memory += sum(ours.values()) or (info.used if users and not is_shared else 0)
                total += info.total
                busy += nvml.nvmlDeviceGetUtilizationRates(handle).gpu / 100 / len(self._handles)
        except nvml.NVMLError:
            return None
        return GpuReading(busy, memory, total)
