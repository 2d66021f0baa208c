"""The mean over a learning curve's last part, and how long that part is."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

_LONGEST_WINDOW = 0.2


def score_curve(values: Sequence[float], rule: str) -> float | None:
    """The mean over the curve's last part. None if it is empty, or ends NaN or infinite."""
    if not len(values) or not math.isfinite(values[-1]):
        return None
    curve = np.asarray(values, dtype=float)
    curve = curve[np.isfinite(curve)]
    window = _window_for_noise(curve) if rule == "auto" else longest_window(len(curve), rule)
    tail = curve[-max(1, window) :]
    return float(tail[-1] + np.mean(tail - tail[-1]))  # exact for a constant curve


def longest_window(points: int, rule: str) -> int:
    """The most points at a curve's end that its score may be taken from."""
    if rule == "last":
        return 1
    if rule == "auto":
        return max(1, round(_LONGEST_WINDOW * points))
    if rule.endswith("%"):
        return math.ceil(points * float(rule[:-1]) / 100 - 1e-9)
    return int(rule.split()[0])


def _window_for_noise(curve: np.ndarray) -> int:
    """The window with the least expected error: a longer one averages noise away, but lags behind a trend."""
    longest = longest_window(len(curve), "auto")
    if longest < 2:
        return 1
    recent = curve[-max(longest, 5) :]
    recent = recent / (np.abs(recent).max() or 1.0)
    before = np.arange(len(recent) - 1) - (len(recent) - 2) / 2
    slope = before @ recent[:-1] / (before @ before)  # without the last point, or a lucky one would vouch for itself
    noise = np.var(recent - slope * np.arange(len(recent)), ddof=2)
    windows = np.arange(1, longest + 1)
    return int(windows[np.argmin((slope * (windows - 1) / 2) ** 2 + noise / windows)])
