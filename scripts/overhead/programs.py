"""What the benchmark runs in processes of their own: the peers on bare Ray, and one probe of ours."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


def _start_ray() -> Any:
    import ray

    ray.init(include_dashboard=False, logging_level="ERROR")
    return ray


def idle_ray() -> None:
    _start_ray()
    print("ready", flush=True)
    time.sleep(600)


def trivial_trial() -> None:
    """Prints when its one trial began, and that worker's memory."""
    from ray import tune

    class Trivial(tune.Trainable):
        def step(self) -> dict[str, Any]:
            began = time.time()
            return {
                "began": began,
                "bytes": int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"),
                "done": True,
            }

    _start_ray()
    settings = tune.RunConfig(
        storage_path=os.getcwd(), verbose=0, checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False)
    )
    metrics = tune.Tuner(Trivial, run_config=settings).fit()[0].metrics
    print(json.dumps({name: metrics[name] for name in ("began", "bytes")}))


def stock_tune(runs: str, *command: str) -> None:
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    def train(config: dict[str, Any]) -> dict[str, float]:
        subprocess.run(command, check=True)
        return {"reward": config["x"]}

    _start_ray()
    search = tune.TuneConfig(
        search_alg=OptunaSearch(), metric="reward", mode="max", num_samples=int(runs), max_concurrent_trials=2
    )
    settings = tune.RunConfig(storage_path=os.getcwd(), verbose=0)
    tune.Tuner(train, param_space={"x": tune.uniform(0, 1)}, tune_config=search, run_config=settings).fit()


def bare_actors(count: str) -> None:
    """Prints when the last of them was ready."""
    ray = _start_ray()

    @ray.remote(num_cpus=ray.cluster_resources()["CPU"] / int(count))
    class Bare:
        def now(self) -> float:
            return time.time()

    actors = [Bare.remote() for _ in range(int(count))]
    print(max(ray.get([actor.now.remote() for actor in actors])))


def latency(since: str) -> None:
    """Runs sweep.yaml, whose reward is the time of its writing, and prints each point's age once it has been judged."""
    from isaac_tune import load_sweep
    from isaac_tune.api import conduct_sweep
    from isaac_tune.report.live import Display
    from isaac_tune.search.planner import Planner
    from isaac_tune.store.paths import SweepFolder

    ages, judge = [], Planner.judge

    def timed_judge(planner: Planner, state: Any, run: Any) -> Any:
        verdict = judge(planner, state, run)
        ages.extend(time.time() - float(since) - value for _, value in run.live.progress.points)
        return verdict

    Planner.judge = timed_judge
    conduct_sweep(load_sweep("sweep.yaml"), SweepFolder.at("out"), Path.cwd(), None, Display(), [])
    print(json.dumps(ages))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
