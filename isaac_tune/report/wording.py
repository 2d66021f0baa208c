"""Runs and results in words, for the terminal and for batch logs."""

from __future__ import annotations

import json
import shlex
import socket
from collections import Counter
from collections.abc import Iterable
from typing import Any

from isaac_tune.model import Outcome, Params
from isaac_tune.report.result import SweepResult
from isaac_tune.text import count, duration, number, shorten


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def short_names(keys: Iterable[str]) -> dict[str, str]:
    """Each key's last part, unless another key ends the same."""
    last_parts = {key: key.rpartition(".")[2].lstrip("-+") for key in keys}
    uses = Counter(last_parts.values())
    return {key: part if uses[part] == 1 else key for key, part in last_parts.items()}


def params_text(params: Params) -> str:
    names = short_names(params)
    pairs = (f"{names[key]}={shorten(value_text(value), 40)}" for key, value in params.items())
    return " ".join(pairs).replace("\n", "\\n") or "(the defaults)"


def outcome_counts(outcomes: Iterable[Outcome | None]) -> str:
    counts = Counter(outcomes)
    return ", ".join(f"{counts[kind]} {kind or 'running'}" for kind in (*Outcome, None) if counts[kind])


def headline(result: SweepResult) -> str:
    counts = outcome_counts(run.outcome for run in result.runs)
    runs = f"{count(len(result.runs), 'run')} in {duration(result.seconds)}"
    return (
        f"Sweep {result.name} {'is ' * (result.state == 'running')}{result.state}: {runs}{counts and f' ({counts})'}."
    )


def best_lines(result: SweepResult) -> list[str]:
    best = result.best
    if best is None:
        return ["No run has completed."]
    seeds = f", the mean of {len(best.scores)} runs" if len(best.scores) > 1 else ""
    lines = [f"Best {result.metric}: {number(best.score)}{seeds} (run {best.run_id})"]
    lines += [f"  {key}={_exact(value)}" for key, value in best.params.items()] or ["  (the defaults)"]
    if best.caveat:
        lines.append(best.caveat)
    if best.checkpoint:
        node = next(run.node for run in result.runs if run.id == best.run_id)
        is_elsewhere = node not in (None, socket.gethostname()) and not best.checkpoint.exists()
        lines.append(f"Checkpoint: {best.checkpoint}{f' (on the node {node})' if is_elsewhere else ''}")
    return [*lines, "Train it again:", f"  {shlex.join(best.command)}"]


def _exact(value: Any) -> str:
    return repr(value) if isinstance(value, float) else value_text(value)
