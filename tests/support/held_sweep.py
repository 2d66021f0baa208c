from pathlib import Path

from isaac_tune import read_result
from isaac_tune.process.signals import StopRequest
from tests.support.helpers import wait_until


class HeldSweep:
    def __init__(self, sweep, ledger, background):
        self._sweep, self._ledger, self._background = sweep, ledger, background
        self.stop = StopRequest()

    def start(self, hydra_args, **settings):
        self.stop = StopRequest()
        held = hydra_args | {"fault": "wait", "ledger": str(self._ledger), "steps": 9}
        usual = {"stop": self.stop, "trainer": {"length": 8}}
        self._future = self._background.submit(self._sweep, held, **usual | settings)

    def wait_for(self, *run_ids):
        """Until just these are in flight, and have reached their pause."""

        def waiting():
            assert not self._future.done(), self._future.result()
            runs = read_result("out").runs if Path("out/journal.jsonl").exists() else []
            return tuple(run.id for run in runs if run.live and run.live.progress == 0.5)

        wait_until(lambda: waiting() == run_ids)

    def release(self):
        Path(f"{self._ledger}.go").touch()
        return self.result()

    def result(self):
        return self._future.result(timeout=90)
