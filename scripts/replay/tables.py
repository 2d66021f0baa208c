"""Tables of real learning curves, and one repetition's view of a table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

LAUNCH_COST = 0.05
WORKERS = 4

_LOG_SCALED = ("learning_rate", "reward_scale", "buffer_epsilon")


class Table:
    """`returns` is configurations x seeds x steps. `space` spans the table's values, in a sweep file's syntax."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as data:
            self.names = [str(name) for name in data["hp_names"]]
            self.configs, self.returns = data["configs"].astype(float), data["returns"].astype(float)
            self.steps = data["steps"].astype(float) / float(data["steps"][-1])
        self.name = path.stem
        last = self.returns[:, :, -1]
        floor = 0.0 if "brax" in self.name else np.percentile(last[np.isfinite(last)], 10)
        self.floor = float(floor)
        self.finals = np.where(np.isfinite(last), np.maximum(last, floor), floor)
        columns = {
            name: np.unique(column[~np.isnan(column)]) for name, column in zip(self.names, self.configs.T, strict=True)
        }
        self._values = {name: values for name, values in columns.items() if len(values) > 1}
        self.space = {name: _entry(name, values) for name, values in self._values.items()}
        self._places = np.array([self.place(self.params(row)) for row in range(len(self.configs))])

    def params(self, row: int) -> dict[str, float]:
        """An inactive parameter is shown as its median."""
        values = dict(zip(self.names, self.configs[row], strict=True))
        return {
            name: float(known[len(known) // 2] if np.isnan(values[name]) else values[name])
            for name, known in self._values.items()
        }

    def place(self, params: dict[str, float]) -> np.ndarray:
        """In the unit cube; NaN for a parameter that is not given."""
        units = []
        for name, known in self._values.items():
            scale = np.log if "loguniform" in self.space[name] else np.asarray
            low, high, value = scale([known[0], known[-1], np.clip(params.get(name, np.nan), known[0], known[-1])])
            units.append((value - low) / (high - low))
        return np.array(units)

    def nearest(self, params: dict[str, float], tried: set[int]) -> int | None:
        distances = np.nansum((self._places - self.place(params)) ** 2, axis=1)
        distances[list(tried)] = np.inf
        return int(np.argmin(distances)) if len(tried) < len(distances) else None


def _entry(name: str, values: np.ndarray) -> dict[str, Any]:
    if len(values) <= 8:
        return {"choice": values.tolist()}
    return {"loguniform" if name in _LOG_SCALED and values[0] > 0 else "uniform": [float(values[0]), float(values[-1])]}


@dataclass(frozen=True)
class Outcome:
    regret: float
    bias: float
    """How far the reported score lies above the truth, on the scale of the regret."""
    cost: float


class Repetition:
    """The table's seeds, shuffled: 40% for the search, 20% for confirmation, and the rest only to score the choice."""

    def __init__(self, table: Table, number: int) -> None:
        self.table, self.number = table, number
        seeds = np.random.default_rng([number, *table.name.encode()]).permutation(table.returns.shape[1]).tolist()
        searching = max(1, round(0.4 * len(seeds)))
        confirming = round(0.2 * len(seeds)) if len(seeds) > 2 else 0
        self.search_seeds, self.confirm_seeds = seeds[:searching], seeds[searching : searching + confirming]
        self._quality = table.finals[:, seeds[searching + confirming :] or seeds].mean(axis=1)
        self._scale = float(self._quality.max() - np.median(self._quality)) or 1.0

    def judge(self, row: int | None, reported: float, cost: float) -> Outcome:
        """With no recommendation, the median configuration stands in. A reported score is floored like the truth."""
        if row is None:
            return Outcome(1.0, 0.0, cost)
        truth = self._quality[row]
        return Outcome(
            float(self._quality.max() - truth) / self._scale,
            float(max(reported, self.table.floor) - truth) / self._scale,
            cost,
        )
