"""Pools for the real driver, without the seconds that Ray takes to start."""

import queue
import shutil
import threading
import time
from functools import partial

from fake_trainer import Training

from isaac_tune.clock import AwakeClock
from isaac_tune.model import Progress, RunResult
from isaac_tune.run.phases import RunPhases
from isaac_tune.run.results import salvage_result, store_result
from isaac_tune.sweep.slots import RunReported, SlotOpened
from tests.support.helpers import FAKE_TRAINER, HurriedClock


class ThreadSlot:
    """The real monitor and a real subprocess, on a thread."""

    node, cpus, gpus = "here", 1.0, 0.0

    def __init__(self, events):
        self.events = events
        self.worker = self
        self._endings = {}

    def start(self, run_id, spec):
        threading.Thread(target=self._watch, args=(run_id, spec), daemon=True).start()

    def end(self, run_id, ending):
        self._endings[run_id] = ending

    def close(self):
        pass

    def _watch(self, run_id, spec):
        try:
            self._report_until_the_end(run_id, spec)
        except Exception as error:  # or the driver would wait for ever
            self.events.put(error)

    def _report_until_the_end(self, run_id, spec):
        # Without a freeze limit of its own, a test hangs its trainer only to keep it alive.
        clock = partial(HurriedClock, spec.folder.work) if spec.limits.freeze else AwakeClock
        monitor, report = RunPhases(spec, clock), None
        while not isinstance(report, RunResult):
            if run_id in self._endings:
                monitor.end(self._endings[run_id])
            monitor.wait(0.03)
            report = monitor.poll()
            reports = (monitor.progress(), report) if isinstance(report, RunResult) else (report,)
            self.events.put(RunReported(run_id, *reports))


class MemorySlot(ThreadSlot):
    """Trains the fake trainer in this process, where it needs no other. The result is still read from its files."""

    def start(self, run_id, spec):
        words = spec.arguments.words
        is_fake = words[: len(FAKE_TRAINER)] == FAKE_TRAINER and not spec.evaluation
        training = Training(words[len(FAKE_TRAINER) :], str(spec.folder.work)) if is_fake else None
        if training is None or training.needs_a_process:
            super().start(run_id, spec)
            return
        started = time.time()
        training.run(announce=lambda *_: None)
        spec.folder.output.touch()
        spec.folder.exit_code.write_text("0")
        result = salvage_result(spec, started)
        if result is None:  # only a monitor can judge what went wrong
            shutil.rmtree(spec.folder.root)
            super().start(run_id, spec)
            return
        store_result(spec, result)
        points = list(zip(result.curve.steps, result.curve.values, strict=True))
        self.events.put(RunReported(run_id, Progress(started, points, length=result.length), result))


class ThreadPool:
    slot_type = ThreadSlot

    def __init__(self, slots):
        self._slots, self._events = slots, queue.SimpleQueue()
        for _ in range(slots):
            self._events.put(SlotOpened(self.slot_type(self._events)))

    def capacity(self):
        return self._slots

    def want(self, slots):
        pass

    def next_event(self, timeout):
        try:
            event = self._events.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(event, Exception):
            raise event
        return event


class MemoryPool(ThreadPool):
    slot_type = MemorySlot
