"""Whatever follows a sweep's runs from the side: a user's Stopper, a reporter, a tracking server."""

from __future__ import annotations

from isaac_tune.report.diagnosis import RunFinding
from isaac_tune.store.state import Run, SweepState


class Observer:
    """Does nothing; a subclass overrides what it needs. The driver calls it from its own loop, so it must be quick."""

    def sweep_started(self, state: SweepState) -> None:
        pass

    def run_started(self, run: Run) -> None:
        pass

    def run_progressed(self, run: Run) -> str | None:
        """A reason to stop the run, if there is one."""
        return None

    def run_ended(self, run: Run) -> None:
        pass

    def defaults_have_fault(self, finding: RunFinding) -> None:
        """Called once for each fault, as soon as it shows."""

    def tick(self) -> None:
        """Called about once a second."""

    def reason_to_end_sweep(self) -> str | None:
        return None

    def sweep_ended(self) -> None:
        pass
