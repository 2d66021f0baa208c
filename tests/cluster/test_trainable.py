import math
from pathlib import Path

import pytest

from isaac_tune import IsaacLabTuneTrainable, LogExtractionError, Sweep, run_sweep
from isaac_tune.cluster.connection import connect
from tests.support.helpers import FAKE_TRAINER, fake_sweep, is_alive, ledger_entries, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tune():
    with connect(None, num_cpus=2):
        from ray import tune

        yield tune


@pytest.mark.parametrize("reuse_actors", [False, True])
def test_plain_tuner_with_optuna_and_asha(tune, tmp_path, reuse_actors):
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    ledger, metric = tmp_path / "ledger", "Train/mean_reward"
    hydra_args = {"x": tune.uniform(0, 9), "steps": 50, "delay": 0.1, "tag": "Train/mean reward", "ledger": str(ledger)}
    hydra_args["freeze_below"] = 5  # a loser ends only if it is stopped
    results = tune.Tuner(
        IsaacLabTuneTrainable,
        param_space={"command": FAKE_TRAINER, "runner_args": {}, "hydra_args": hydra_args},
        tune_config=tune.TuneConfig(
            metric=metric,
            mode="max",
            num_samples=3,
            max_concurrent_trials=1,
            reuse_actors=reuse_actors,
            search_alg=OptunaSearch(points_to_evaluate=[{"hydra_args/x": x} for x in (8.0, 1.0, 0.5)]),
            scheduler=ASHAScheduler(grace_period=1, reduction_factor=2),
        ),
        run_config=tune.RunConfig(storage_path=str(tmp_path / "tune"), verbose=0),
    ).fit()
    best = results.get_best_result()
    assert not results.errors
    assert (best.config["hydra_args"]["x"], best.metrics[metric], best.metrics["outcome"]) == (8, 8, "completed")
    assert Path(best.metrics["run_dir"]) == Path(best.path, "run-1")
    assert list(Path(best.path).glob("run-1/work/logs/**/model_*.pt"))
    (start, *_), (end,) = ledger_entries(ledger, "start"), ledger_entries(ledger, "end")
    assert (start["x"], end["x"]) == (8, 8)
    assert len(best.metrics_dataframe) <= 3 + (end["time"] - start["time"]) / 2  # a result every two seconds
    wait_until(lambda: not any(is_alive(entry["pid"]) for entry in ledger_entries(ledger, "start")), 20)


def test_failures_come_back_as_results_that_cannot_win(tune, tmp_path):
    hydra_args = {"fault": tune.grid_search(["silent", "oom", "freeze"]), "x": 9}
    config = {"command": FAKE_TRAINER, "runner_args": {"--max_iterations": 9}, "hydra_args": hydra_args}
    results = tune.Tuner(
        IsaacLabTuneTrainable,
        param_space=config | {"metric": "reward", "data_freeze_threshold": 1},
        tune_config=tune.TuneConfig(metric="reward", mode="max", reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(tmp_path), verbose=0),
    ).fit()
    last = [result.metrics for result in results]
    assert [result["outcome"] for result in last] == ["no_logs", "crashed", "frozen"]
    assert [result.get("LOG_EXTRACTION_ERROR_STOPPER_FLAG") for result in last] == [True, None, None]
    assert all(result["done"] and math.isnan(result["reward"]) for result in last)


def test_python_api_runs_a_sweep_and_raises_on_failure(tune, project):
    result = run_sweep(Sweep(**fake_sweep({"x": {"choice": [1, 2]}}, name="my sweep")), quiet=True)
    assert (result.best.params, result.dir) == ({"x": 2}, project / "sweeps" / "my_sweep")
    with pytest.raises(LogExtractionError):
        run_sweep(Sweep(**fake_sweep({"fault": "silent"}, max_log_extraction_errors=0)), quiet=True)
