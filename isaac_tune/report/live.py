"""A running sweep on the console: a live table on a terminal, plain lines in a batch log."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import LiveFigures, Outcome
from isaac_tune.report.wording import live_cells, outcome_counts, params_text
from isaac_tune.store.state import Run, SweepState
from isaac_tune.text import count, duration, number, printable

_SECONDS_BETWEEN_LOG_LINES = 60.0


class Display:
    """The base class of the displays. It shows nothing."""

    def note(self, text: str) -> None:
        """Something worth knowing that is no run's event."""

    def run_started(self, run: Run, varied_keys: Sequence[str]) -> None:
        pass

    def run_ended(self, run: Run) -> None:
        pass

    def refresh(
        self, state: SweepState, figures: Mapping[str, LiveFigures], planned_runs: float, seconds_left: float | None
    ) -> None:
        pass

    def close(self) -> None:
        pass


def open_display() -> Display:
    stream = sys.stdout
    console = Console(file=stream, highlight=False)
    if stream.isatty() and not console.is_dumb_terminal:
        return _TableDisplay(console)
    return LineDisplay(stream)


class LineDisplay(Display):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._next_summary = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES

    def note(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):  # a closed pipe or terminal must not end the sweep
            self._stream.write(f"{time.strftime('%H:%M:%S')} {printable(text)}\n")
            self._stream.flush()

    def run_started(self, run: Run, varied_keys: Sequence[str]) -> None:
        seed = "" if run.plan.seed is None else f", seed {run.plan.seed}"
        self.note(f"run {run.id} started ({run.plan.role.value}{seed}): {params_text(run.plan.params, varied_keys)}")

    def run_ended(self, run: Run) -> None:
        self.note(_ending(run))

    def refresh(
        self, state: SweepState, figures: Mapping[str, LiveFigures], planned_runs: float, seconds_left: float | None
    ) -> None:
        if time.monotonic() >= self._next_summary:
            self._next_summary = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            self.note(_overview(state, planned_runs, seconds_left))


class _TableDisplay(Display):
    def __init__(self, console: Console) -> None:
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._live.start()

    def note(self, text: str, style: str = "") -> None:
        with contextlib.suppress(OSError):
            self._live.console.print(Text(printable(text), style), soft_wrap=True)

    def run_ended(self, run: Run) -> None:
        styles = {Outcome.COMPLETED: "", Outcome.STOPPED: "dim", Outcome.INTERRUPTED: "yellow"}
        self.note(_ending(run), styles.get(run.outcome or Outcome.COMPLETED, "red"))

    def refresh(
        self, state: SweepState, figures: Mapping[str, LiveFigures], planned_runs: float, seconds_left: float | None
    ) -> None:
        table = Table(box=None, pad_edge=False, expand=True)
        for title in ("run", "", *live_cells(LiveFigures())):
            table.add_column(title, no_wrap=True, min_width=len(title))
        table.add_column("values", overflow="fold", ratio=1)
        for run_id, own in figures.items():
            values = Text(printable(params_text(state.runs[run_id].plan.params, state.sweep.space.varied_keys)))
            table.add_row(run_id, _progress_bar(own), *live_cells(own).values(), values)
        overview = Text(_overview(state, planned_runs, seconds_left), "bold")
        with contextlib.suppress(OSError):
            self._live.update(Group(Text(), overview, table), refresh=True)  # a small window cuts off the end

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._live.stop()


def _progress_bar(figures: LiveFigures) -> ProgressBar | str:
    if figures.latest is None:
        return "starting"
    return ProgressBar(1, figures.progress or 0.0, width=10)


def _ending(run: Run) -> str:
    text = f"run {run.id} {run.outcome} after {duration(run.seconds)}"
    if run.outcome is Outcome.COMPLETED:
        if run.miss:
            text += f", short of its target (closest {number(run.miss.closest)})"
        else:
            text += f", score {number(run.score)}"
    if run.result and run.result.reason:
        text += f": {run.result.reason}"
    if run.result and run.result.adopted_from:
        text += f". It was not trained again: it is {run.result.adopted_from}"
    return text


def _overview(state: SweepState, planned_runs: float, seconds_left: float | None) -> str:
    history = history_of(state)
    done = count(len(history.ended), "run")
    if planned_runs != float("inf"):
        done = f"{len(history.ended)} of {count(round(planned_runs), 'run')}"
    parts = [f"{done} done ({outcome_counts(run.outcome for run in state.runs.values())})"]
    if (comparison := compare(history)) and not comparison.best.misses:
        parts.append(f"best so far {number(comparison.best.score)}")
    if seconds_left is not None:
        parts.append(f"about {duration(seconds_left)} left")
    return ", ".join(parts)
