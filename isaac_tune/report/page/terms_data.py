"""What the page shows of the reward's terms, and of the videos."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Sequence
from typing import Any

from isaac_tune.metrics.metric import SURVIVAL, TERM
from isaac_tune.model import canonical
from isaac_tune.report.page.chart_data import key_label, rounded
from isaac_tune.report.result import Best, SweepResult
from isaac_tune.report.videos import Video, video_of
from isaac_tune.store.state import Run, SweepState
from isaac_tune.store.stored_sweep import StoredSweep

_MOST_SEEDS = 6
_MOST_OTHER_RUNS = 20
_LARGEST_EMBEDDED_VIDEO = 30 * 2**20


def term_curves(state: SweepState, result: SweepResult) -> list[dict[str, Any]]:
    """For each row of the table, the curves of the two sides' seeds, and some of the other runs'."""
    tuned = result.tuned or result.closest
    if tuned is None:
        return []
    runs = [run for run in state.runs.values() if run.result and run.result.terms]
    defaults = [run for run in runs if not run.plan.params]
    tuned_key = canonical(tuned.params)
    own = [run for run in runs if run.plan.candidate == tuned_key]
    others = [run for run in runs if run.plan.params and run.plan.candidate != tuned_key]
    groups = {"tuned": own[:_MOST_SEEDS], "defaults": defaults[:_MOST_SEEDS], "others": others[-_MOST_OTHER_RUNS:]}
    charts = []
    for term in result.terms:
        lacks_weight = term.weight is None
        curves = {side: _curves(members, term.name, lacks_weight) for side, members in groups.items()}
        is_survival = term.name == SURVIVAL and lacks_weight
        metric = SURVIVAL if is_survival else TERM + term.name
        charts.append({"metric": key_label(metric, 60), **curves})
    return charts


def _curves(runs: Sequence[Run], name: str, may_be_survival: bool) -> list[dict[str, Any]]:
    curves = []
    for run in runs:
        assert run.result
        terms = run.result.terms
        if name == SURVIVAL and may_be_survival:
            values = run.result.survival
            steps = next((term.steps for term in terms.values() if len(term.steps) == len(values)), ())
        elif name in terms:
            steps, values = terms[name].steps, terms[name].values
        else:
            continue
        curves.append({"run": run.id, "steps": list(steps), "values": [rounded(value, 4) for value in values]})
    return curves


def videos_of(stored: StoredSweep, result: SweepResult) -> dict[str, Video]:
    """By the side's title."""
    sides: dict[str, Best | None] = {"Best tuned": result.tuned, "Closest": result.closest, "Defaults": result.defaults}
    videos = {title: video_of(stored, side.run_id) for title, side in sides.items() if side}
    if result.closest and not result.closest.params:
        del videos["Closest"]
    return {title: video for title, video in videos.items() if video}


def video_source(video: Video, is_live: bool) -> str:
    """A report is one file that can be sent on, so it holds its videos, unless they are very large."""
    if is_live:
        return f"video/{video.run_id}?{video.written:.0f}"
    if video.size <= _LARGEST_EMBEDDED_VIDEO:
        with contextlib.suppress(OSError):
            return f"data:{video.media_type};base64,{base64.b64encode(video.path.read_bytes()).decode()}"
    return video.path.absolute().as_uri()
