import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.helpers import (
    SUPPORT,
    cli,
    is_alive,
    ledger_entries,
    processes_below,
    start_cli,
    status,
    wait_until,
    write_sweep,
)

WORLD = """
import json, os, time
from trainer_kit import Log
print(json.dumps({"env": dict(os.environ), "nice": os.nice(0), "oom": open("/proc/self/oom_score_adj").read()}))
Log().curve([1])
open("../../ready" + os.environ["CUDA_VISIBLE_DEVICES"], "w").close()
while len([name for name in os.listdir("../..") if name.startswith("ready")]) < 2: time.sleep(0.1)
"""
SET_FOR_A_RUN = {
    "UV_NO_SYNC",
    *("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "PYTHONUNBUFFERED", "PYTHONPATH", "PWD", "LC_CTYPE"),
    *("MASTER_PORT", "PET_MASTER_PORT", "WANDB_NAME", "WANDB_RUN_GROUP"),
}


@pytest.fixture
def run_on_cluster(ray_cluster):
    return ["run", "--cfg_file", "sweep.yaml", "--output_dir", "out", "--ray_address", ray_cluster.address]


def test_each_run_gets_its_own_gpu_and_a_normal_world(project, run_on_cluster):
    write_sweep(
        project, {"x": {"choice": [1, 2]}}, command=[sys.executable, "-c", WORLD], env={"PYTHONPATH": str(SUPPORT)}
    )
    done = cli(*run_on_cluster)
    assert done.returncode == 0, done.stderr
    worlds = [json.loads(Path(run["dir"], "output.log").read_text()) for run in status("out")["runs"]]
    assert sorted(world["env"]["CUDA_VISIBLE_DEVICES"] for world in worlds) == ["0", "1"]
    for world in worlds:
        assert world["env"]["OMP_NUM_THREADS"] == "1"
        assert world["oom"] == Path("/proc/self/oom_score_adj").read_text()
        assert world["nice"] == os.nice(0) or os.geteuid() != 0  # only root may undo a foreign worker's niceness
        added = {name for name, value in world["env"].items() if value} - os.environ.keys()  # "" hides other chips
        assert added <= SET_FOR_A_RUN
    assert len({world["env"]["MASTER_PORT"] for world in worlds}) == 2


def workers_below(pid):
    return processes_below(pid, "Trainable")


def test_runs_that_share_a_cpu_share_a_worker_and_are_all_run_again_if_it_dies(project, run_on_cluster, ray_cluster):
    ledger = project / "ledger"
    write_sweep(project, {"x": {"int": [1, 6]}, "fault": "wait", "ledger": str(ledger)})
    with start_cli(
        *run_on_cluster, "--cpus_per_trial", "0.25", "--gpus_per_trial", "0", "--max_concurrent", "5"
    ) as driver:
        wait_until(lambda: len(ledger_entries(ledger, "start")) == 5)
        workers = [worker for node in ray_cluster.nodes if node.poll() is None for worker in workers_below(node.pid)]
        ledger.with_suffix(".go-from-now-on").touch()
        for worker in workers:
            worker.kill()
        output = driver.communicate()[0]
    assert (driver.returncode, len(workers)) == (0, 2), output
    runs = status("out")["runs"]
    assert [run["outcome"] for run in runs] == ["interrupted"] * 5 + ["completed"] * 6
    assert sorted(run["score"] for run in runs[5:]) == [1, 2, 3, 4, 5, 6]


def test_lost_worker_of_several_slots_is_replaced_in_full(project, run_on_cluster, ray_cluster):
    ledger = project / "ledger"
    write_sweep(project, {"x": {"int": [1, 30]}, "fault": "wait", "ledger": str(ledger)})
    with start_cli(*run_on_cluster, "--cpus_per_trial", "0.5", "--gpus_per_trial", "0") as driver:
        try:
            wait_until(lambda: len(ledger_entries(ledger, "start")) == 8, 200)
            workers_below(ray_cluster.nodes[0].pid)[0].kill()
            assert wait_until(lambda: len(ledger_entries(ledger, "start")) == 10)
        finally:
            driver.terminate()
            driver.communicate()


def test_run_larger_than_any_node_is_refused_at_once(project, run_on_cluster):
    write_sweep(project, {})
    done = cli(*run_on_cluster, "--gpus_per_trial", "3")
    assert done.returncode == 2
    assert "more than any node has" in done.stderr


@pytest.mark.parametrize("victim", ["worker", "node"])
def test_run_lost_with_its_worker_or_node_is_run_again(project, run_on_cluster, ray_cluster, victim):
    ledger = project / "ledger"
    write_sweep(project, {"x": {"choice": [1, 2]}, "fault": "wait", "daemon": True, "ledger": str(ledger)})
    with ExitStack() as stack:
        node = stack.enter_context(ray_cluster.extra_node("--num-cpus=3"))  # the only one that is large enough
        driver = stack.enter_context(start_cli(*run_on_cluster, "--cpus_per_trial", "3", "--gpus_per_trial", "0"))
        daemon = wait_until(lambda: ledger_entries(ledger, "daemon"))[0]
        ledger.with_suffix(".go-from-now-on").touch()
        if victim == "worker":
            workers_below(node.pid)[0].kill()
        else:
            ray_cluster.kill_node(node)
            stack.enter_context(ray_cluster.extra_node("--num-cpus=3"))
        wait_until(lambda: not is_alive(daemon["pid"]), 20)
        output = driver.communicate()[0]
    assert driver.returncode == 0, output
    assert "Traceback" not in output
    # In no set order: Ray may offer the new node before it reports the old one dead.
    assert sorted((run["params"]["x"], run["outcome"]) for run in status("out")["runs"]) == [
        (1, "completed"),
        (1, "interrupted"),
        (2, "completed"),
    ]
