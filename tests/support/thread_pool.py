"""Slots on threads: the real driver, monitor and subprocesses, without the seconds that Ray takes to start."""

import queue
import threading

from isaac_tune.model import RunResult
from isaac_tune.run.phases import RunPhases
from isaac_tune.sweep.slots import RunReported, SlotOpened


class ThreadSlot:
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
        monitor, report = RunPhases(spec), None
        while not isinstance(report, RunResult):
            if run_id in self._endings:
                monitor.end(self._endings[run_id])
            monitor.wait(0.03)
            report = monitor.poll()
            reports = (monitor.progress(), report) if isinstance(report, RunResult) else (report,)
            self.events.put(RunReported(run_id, *reports))


class ThreadPool:
    def __init__(self, slots):
        self._slots, self._events = slots, queue.SimpleQueue()
        for _ in range(slots):
            self._events.put(SlotOpened(ThreadSlot(self._events)))

    def capacity(self):
        return self._slots

    def want(self, slots):
        pass

    def next_event(self, timeout):
        try:
            return self._events.get(timeout=timeout)
        except queue.Empty:
            return None
