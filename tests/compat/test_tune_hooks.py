import argparse
import sys

import pytest
from ray import tune
from ray.tune.stopper import MaximumIterationStopper

from isaac_tune import Sweep, tuner
from isaac_tune.compat.tune_hooks import TuneHooks
from isaac_tune.config.sweep import resolved
from isaac_tune.report.live import LineDisplay
from tests.support.helpers import FAKE_TRAINER, fake_sweep

ENDLESS = {"x": {"choice": [1, 2]}, "steps": 10, "fault": "freeze"}


def hooks(stopper):
    return [TuneHooks(resolved(Sweep(**fake_sweep(ENDLESS))), stopper, None, LineDisplay(sys.stdout))]


def test_runs_that_a_stopper_all_ends_are_ranked_and_the_result_says_so(sweep):
    result = sweep(ENDLESS, observers=hooks(MaximumIterationStopper(2)))
    assert [(run.outcome, run.reason) for run in result.runs] == [("stopped", "MaximumIterationStopper stopped it")] * 2
    assert (result.best.score, "got furthest" in result.best.caveat) == (2, True)


def test_stop_all_ends_the_sweep(sweep):
    result = sweep(
        {"fault": {"choice": ["none", "silent", "oom"]}}, slots=1, observers=hooks(tuner.LogExtractionErrorStopper(0))
    )
    assert (result.state, [run.outcome for run in result.runs]) == ("finished", ["completed", "no_logs"])


def test_stopper_that_raises_is_reported_once_and_costs_nothing(sweep, capsys):
    class Broken(tune.Stopper):
        def __call__(self, trial_id, result):
            return result["missing"]

        def stop_all(self):
            return False

    assert sweep({"x": {"choice": [1, 2]}}, observers=hooks(Broken())).best.score == 2
    assert capsys.readouterr().out.count("KeyError: 'missing'") == 1


@pytest.mark.slow
def test_invoke_tuning_run_takes_the_old_namespace(project):
    cfg = {"runner_args": {}, "hydra_args": {"x": tune.choice([1, 2]), "tag": "rewards/time"}}
    args = argparse.Namespace(
        cfg_class="Old",
        ray_address="auto",
        run_mode="local",
        workflow=FAKE_TRAINER[1],
        mlflow_uri=None,
        metric="rewards/time",
        mode="min",
        num_samples=4,
        repeat_run_count=2,
        num_workers_per_node=1,
        process_response_timeout=200.0,
    )
    result = tuner.invoke_tuning_run(cfg, args)
    assert (result.best.params, result.best.scores) == ({"x": 1}, [1, 1])
