import argparse
import gc
import json
import subprocess
import sys
from pathlib import Path

import pytest

from isaac_tune import util
from isaac_tune.process.console import DIRECTORY_BANNER, NAME_BANNER
from tests.support.helpers import is_alive, wait_until
from tests.support.trainer_kit import Log

BANNERS = f"echo '{DIRECTORY_BANNER}logs/a b'; echo '{NAME_BANNER}today'"
NODES = [
    {"NodeID": "a" * 56, "NodeManagerHostname": "gone", "Alive": False},
    {"NodeID": "b" * 56, "NodeManagerHostname": "here", "Alive": True},
]
ON_RAY = """
import json, sys, ray
from isaac_tune import IsaacTuneError, util

util.ray_init(sys.argv[1])
util.ray_init("never used")
seen = {"nodes": util.get_gpu_node_resources(include_id=True, include_gb_ram=True)}
seen["total"] = util.get_gpu_node_resources(total_resources=True)
seen["first"] = util.get_gpu_node_resources(one_node_only=True)
found = util.remote_execute_job.remote(sys.argv[2], "job 1", False, True)
code = "import os; print(len(os.environ['CUDA_VISIBLE_DEVICES']))"
pin = util.JobNode("node_id", node_id=seen["nodes"][0]["id"])
job = util.Job(py_args=f'-c "{code}"', resources=util.JobResource(1, 1), node=pin)
actor = util.JobActor.options(**job.to_opt(ray.nodes())).remote(job, False, False)
seen["ready"], seen["output"], found = ray.get([actor.ready.remote(), actor.run.remote(), found])
seen["found"] = [found["experiment_name"], found["proc"].poll()]
ray.kill(actor)
try:
    util.submit_wrapped_jobs([job, util.Job(cmd="echo $((6 * 7)); exit 1", name="sum")])
except IsaacTuneError as error:
    seen["error"] = str(error)
print(json.dumps(seen))
"""


def test_logs_give_each_sanitised_tags_latest_value(tmp_path):
    assert util.load_tensorboard_logs(tmp_path / "absent") == {}
    Log(tmp_path / "summaries").curve([1, 2], "Reward / Total reward (mean)")
    Log(tmp_path, name="events.out.tfevents.2").curve([3], "loss")
    Log(tmp_path, name="events.out.tfevents.1").curve([4], "loss")
    Log(tmp_path / "another run").curve([9], "loss")
    assert util.load_tensorboard_logs(str(tmp_path)) == {"Reward_/_Total_reward_mean": 2, "loss": 4}


def test_job_runs_in_a_shell_in_its_folder_and_returns_its_output(tmp_path, capsys):
    output = util.execute_job("pwd && echo two >&2", "mine", persistent_dir=tmp_path, log_all_output=True)
    assert (output, output.returncode) == (f"{tmp_path}\ntwo\n", 0)
    assert capsys.readouterr().out == f"[mine] {tmp_path}\n[mine] two\n"


def test_failed_job_says_so():
    output = util.execute_job("printf oops; exit 3")
    assert (output, output.returncode) == ("oops\n[job 0 failed: exit code 3]\n", 3)


def test_extraction_returns_while_the_job_runs_and_its_output_never_blocks_it(project):
    script = f"{BANNERS}; echo There was an error later; seq 500000; until [ -e go ]; do sleep 0.05; done; exit 4"
    found = util.execute_job(script, extract_experiment=True)
    assert (found["experiment_name"], found["logdir"]) == ("today", str(project / "logs/a b"))
    assert NAME_BANNER in found["result"]
    assert found["proc"].poll() is None
    with pytest.raises(subprocess.TimeoutExpired):
        found["proc"].wait(0.01)
    (project / "go").touch()
    assert found["proc"].wait() == 4


def test_job_goes_on_when_its_handle_is_dropped(project):
    util.execute_job(f"{BANNERS}; sleep 0.5; touch done", extract_experiment=True)
    gc.collect()
    wait_until((project / "done").exists, 20)


def test_killing_a_job_ends_all_that_it_started(project):
    process = util.execute_job(f"setsid sleep 600 & echo $! > pid; {BANNERS}; wait", extract_experiment=True)["proc"]
    process.kill()
    assert process.wait() == -9
    assert not is_alive(int(Path("pid").read_text()))


@pytest.mark.parametrize(
    ("script", "limits", "error", "message"),
    [
        ("echo bad flag; exit 2", {}, util.LogExtractionError, r"(?s)before it ended \(exit code 2\).*bad flag"),
        ("wait", {"max_time_to_search_logs": 1}, util.LogExtractionError, "within 1 s"),
        (f"seq 20; {BANNERS}; wait", {"max_lines_to_search_logs": 10}, util.LogExtractionError, "within 10 lines"),
        (f"echo There was an error running python; {BANNERS}; wait", {}, ValueError, "error running python"),
    ],
)
def test_failed_extraction_raises_and_leaves_nothing_running(project, script, limits, error, message):
    with pytest.raises(error, match=message):
        util.execute_job(f"sleep 600 & echo $! > pid; {script}", extract_experiment=True, **limits)
    assert not is_alive(int(Path("pid").read_text()))


def test_test_mode_checks_gpus_instead_of_running_the_job(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    assert util.execute_job(": > ran", test_mode=True).startswith("There is no GPU on ")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("options", "defaults"),
    [
        ({}, [None, None, None, [1]]),
        ({"cluster_create_defaults": True}, [[1], [8], [16], [1]]),
        ({"defaults": {"cpu_per_worker": [3]}}, [None, [3], None, [1]]),
    ],
)
def test_resource_flags_have_their_defaults(options, defaults):
    flags = util.add_resource_arguments(argparse.ArgumentParser(), **options).parse_args([])
    assert [flags.gpu_per_worker, flags.cpu_per_worker, flags.ram_gb_per_worker, flags.num_workers] == defaults


def test_resource_lists_are_padded_to_one_length():
    parser = util.add_resource_arguments(argparse.ArgumentParser())
    flags = parser.parse_args(["--gpu_per_worker", "1", "0.5", "4", "--cpu_per_worker", "8", "2"])
    flags.worker_accelerator = ["nvidia-l4"]
    assert vars(util.fill_in_missing_resources(flags, cluster_creation_flag=True, policy=min)) == {
        "gpu_per_worker": [1, 0.5, 4],
        "cpu_per_worker": [8, 2, 2],
        "ram_gb_per_worker": None,
        "num_workers": [1, 1, 1],
        "worker_accelerator": ["nvidia-l4"] * 3,
    }


def test_populating_keeps_what_is_there_and_shares_nothing_between_calls():
    util.populate_isaac_ray_cfg_args()["runner_args"]["--task"] = "A"
    assert util.populate_isaac_ray_cfg_args() == {"runner_args": {}, "hydra_args": {}}
    assert util.populate_isaac_ray_cfg_args({"hydra_args": {"a": 1}}) == {"runner_args": {}, "hydra_args": {"a": 1}}


def test_job_gives_ray_options():
    resources = util.JobResource(num_gpus=0.5, memory=1024)
    assert resources.to_pg_resources() == {"GPU": 0.5, "memory": 1024}
    options = util.Job(resources=resources, node=util.JobNode("hostname", "here")).to_opt(NODES)
    strategy = options.pop("scheduling_strategy")
    assert (options, strategy.node_id, strategy.soft) == ({"num_gpus": 0.5, "memory": 1024}, "b" * 56, False)
    assert util.Job(node=util.JobNode("any")).to_opt(NODES) == {}


@pytest.mark.parametrize("node", [("hostname", "gone"), ("hostname", "other"), ("node_id", None, "a" * 56)])
def test_unknown_or_dead_node_is_a_value_error(node):
    with pytest.raises(ValueError, match="unknown or dead"):
        util.JobNode(*node).to_opt(NODES)


def test_helpers_that_need_ray_work_on_a_cluster(project, ray_cluster):
    done = subprocess.run([sys.executable, "-c", ON_RAY, ray_cluster.address, BANNERS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    (node,) = seen["nodes"]
    assert seen["total"] == seen["first"] == {"CPU": 2, "GPU": 2, "memory": node["ram_gb"] * 2**30}
    assert (seen["ready"], seen["output"], seen["found"]) == (True, "1\n", ["today", 0])
    assert "[sum] 42\n" in done.stdout
    assert seen["error"] == "not every job succeeded. 2 tasks: 1 succeeded, 1 failed."
