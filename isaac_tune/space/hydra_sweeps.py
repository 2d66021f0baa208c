"""Hydra's syntax for sweeps, such as `tag(log, interval(1e-4, 1e-2))`, in our spelling."""

from __future__ import annotations

import math
import re
from typing import Any

_LOOKS_LIKE_A_SWEEP = re.compile(r",|^\s*(choice|range|interval|tag|int|float|sort|shuffle)\s*\(")


def form_of_hydra_sweep(text: str, range_has_end: bool = False) -> dict[str, Any] | None:
    """None if Hydra would not read the text as a sweep. A range leaves its end out, except to the Optuna sweeper.

    >>> form_of_hydra_sweep("range(2, 10, 2)")
    {'int': [2, 8], 'step': 2}
    """
    if len(text) > 1000 or not _LOOKS_LIKE_A_SWEEP.search(text):
        return None
    # Here, so that only a sweep with such a text waits for Hydra to load.
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, RangeSweep, Transformer
    from hydra.errors import HydraException

    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except (HydraException, RecursionError):
        return None
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        kind = "int" if isinstance(sweep.start, int) else "uniform"
        return {f"log{kind}" if "log" in sweep.tags else kind: [sweep.start, sweep.end]}
    if isinstance(sweep, RangeSweep):
        return _stepped(sweep.start, sweep.stop, sweep.step, range_has_end)
    if isinstance(sweep, ChoiceSweep):
        return {"choice": [_plain(value) for value in override.sweep_iterator(Transformer.identity)]}
    return None


def _stepped(start: Any, stop: Any, step: Any, has_end: bool) -> dict[str, Any] | None:
    if not step or not 0 < (steps := (stop - start) / step) < math.inf:
        return None
    whole_steps = math.floor(steps + 1e-9) if has_end else math.ceil(steps - 1e-9) - 1
    last = round(start + whole_steps * step, 12)
    bounds = sorted([start, last])
    if all(isinstance(number, int) for number in (start, stop, step)):
        return {"int": bounds} | ({} if abs(step) == 1 else {"step": abs(step)})
    return {"uniform": [float(bound) for bound in bounds], "step": abs(step)}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return getattr(value, "text", value)  # quoted text is an object of Hydra's
