"""Each test holds one part up until the other slots have done their work, so it would hang if they waited for it."""

import os
import threading

from isaac_tune.report.observers import Observer
from isaac_tune.space.entries import SampleFrom


class Release(Observer):
    def __init__(self, after_runs):
        self.event, self._left = threading.Event(), after_runs

    def run_ended(self, run):
        self._left -= 1
        if not self._left:
            self.event.set()


def test_frozen_run_is_ended_and_recorded_while_the_sampler_is_busy(sweep):
    release, draws = Release(after_runs=1), []

    def draw(_values, _seed):
        if threading.current_thread().name == "sampler":
            draws.append(len(draws) == 0 or release.event.wait(30))
        return {"x": len(draws), "fault": "freeze" if len(draws) == 1 else "none"}

    drawn = {"x": SampleFrom(draw), "fault": SampleFrom(draw)}
    result = sweep(drawn, observers=[release], strategy="tpe", num_samples=2, data_freeze_threshold=2)
    assert (draws, [run.outcome for run in result.runs]) == ([True, True], ["frozen", "completed"])


def test_runs_go_on_while_the_journals_disk_is_stuck(sweep, monkeypatch):
    release, write, waits = Release(after_runs=4), os.pwrite, []

    def stuck_write(*arguments):
        waits.append(release.event.wait(30))
        return write(*arguments)

    monkeypatch.setattr(os, "pwrite", stuck_write)
    assert [run.score for run in sweep({"x": {"int": [1, 4]}}, observers=[release]).runs] == [1, 2, 3, 4]
    assert all(waits)
