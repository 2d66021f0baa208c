"""The diagnosis of a sweep's run: now and then while it trains, and at its end."""

from __future__ import annotations

from dataclasses import replace

from isaac_tune.clock import Throttle
from isaac_tune.diagnosis.diagnose import FEWEST_POINTS, diagnose
from isaac_tune.model import Finding
from isaac_tune.run.curve_reader import CurveReader
from isaac_tune.run.whole_curves import WholeCurves
from isaac_tune.sources.files import open_source
from isaac_tune.sources.run_scalars import is_evaluation
from isaac_tune.sources.whole_file import condense

_GROWTH_BETWEEN_LOOKS = 1.2


class Checkup:
    """Each look reads all logs again, so it waits until there is a good deal more of them."""

    def __init__(self, reader: CurveReader) -> None:
        self._reader = reader
        self._findings: list[Finding] = []
        self._points_for_next_look = 2.0 * FEWEST_POINTS
        self._throttle = Throttle(duty_cycle=0.005)

    def findings(self) -> list[Finding]:
        points = self._reader.curve.count
        if points >= self._points_for_next_look and self._throttle.is_due:
            with self._throttle.turn(0.0):
                self._findings = findings_of(self._reader, is_completed=False)
            self._points_for_next_look = _GROWTH_BETWEEN_LOOKS * points
        return self._findings


def findings_of(reader: CurveReader, is_completed: bool) -> list[Finding]:
    spec = reader.spec
    if not reader.latest:
        return []
    training_last = sorted(reader.source_files, key=lambda path: not is_evaluation(path.parent))  # the last one counts
    tags = condense([open_source(path, spec.scalars) for path in training_last])
    if not tags:
        return []
    extent = reader.extent
    share_done = 1.0
    if not is_completed:
        share_done = extent.furthest_step / extent.length if extent.length else 0.0
    began_untrained = reader.resume_point is None and not spec.arguments.names_checkpoint
    signals = WholeCurves(spec, reader.setup, tags).signals(share_done, began_untrained)
    if signals.reward_tag is None and spec.mode == "max":
        signals = replace(signals, reward_tag=reader.metric.name)
    return diagnose(signals)
