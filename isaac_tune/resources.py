"""The CPUs and GPUs that a node has, and that one run gets."""

from __future__ import annotations

import math
from dataclasses import dataclass

from isaac_tune.text import amount

JOB_VARIABLE = "ISAAC_TUNE_JOB"
"""Its value is the same in all tries of one Kubernetes job."""
NODE_TYPES_VARIABLE = "ISAAC_TUNE_NODE_TYPES"
"""Set by `isaac-tune kube`: the resources of each kind of node that the cluster can add, by its name, as JSON."""

SMALLEST_AMOUNT = 0.0001  # Ray counts no finer
_MOST_SLOTS_PER_WORKER = 16


def in_countable_parts(amount: float) -> float:
    """Rounded down to what Ray can count."""
    return int(amount / SMALLEST_AMOUNT + 1e-6) / round(1 / SMALLEST_AMOUNT)


@dataclass(frozen=True)
class NodeInfo:
    id: str
    hostname: str
    cpus: float
    gpus: float
    memory: float = 0.0

    def __str__(self) -> str:
        return f"{self.hostname} ({self.cpus:g} CPUs, {self.gpus:g} GPUs, {self.memory / 2**30:.1f} GiB)"


@dataclass(frozen=True)
class Resources:
    cpus: float
    gpus: float

    def fits_on(self, node: NodeInfo) -> int:
        by_cpus = math.floor(node.cpus / self.cpus + 1e-9) if self.cpus else math.inf
        if not self.gpus:
            return int(by_cpus)
        # A fraction is taken from one GPU, never from what is left of two.
        by_gpus = node.gpus // self.gpus if self.gpus >= 1 else int(node.gpus) * math.floor(1 / self.gpus + 1e-9)
        return int(min(by_cpus, by_gpus))

    @property
    def slots_per_worker(self) -> int:
        """Runs that share a CPU share a worker: each would cost that CPU seconds to start, and 200 MiB."""
        return 1 if self.gpus else max(1, min(_MOST_SLOTS_PER_WORKER, math.floor(1 / self.cpus + 1e-9)))

    def __str__(self) -> str:
        if self.gpus:
            return f"{amount(self.cpus, 'CPU')} and {amount(self.gpus, 'GPU')}"
        return amount(self.cpus, "CPU")
