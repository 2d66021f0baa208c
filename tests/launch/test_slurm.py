"""On a real Slurm with two nodes of two CPUs: `scripts/with-slurm pytest -m slurm`."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.features import (
    assert_changed_sweep_is_whole,
    each_launched_set,
    opt_in,
    reward_sweep_with,
    sweep_with,
)
from tests.support.helpers import (
    CLI,
    SAVING_PROFILE,
    SAVING_TRAINER,
    SUPPORT,
    cli,
    is_alive,
    ledger_entries,
    status,
    wait_until,
    write_sweep,
)

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif(not os.environ.get("WITH_SLURM_ISOLATED"), reason="needs Slurm: run under scripts/with-slurm"),
]

RUN = ("--", "run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
PROGRAM = """
import json, os, pathlib, sys, time, ray
ray.init()
token = open(os.environ["RAY_AUTH_TOKEN_PATH"]).read()
nodes = sorted((n["NodeManagerAddress"], n["Resources"]["CPU"], n["Resources"]["memory"]) for n in ray.nodes())
pathlib.Path(sys.argv[1]).write_text(json.dumps({"nodes": nodes, "token": token}))
os.rename(sys.argv[1], sys.argv[1] + ".json")
while not os.path.exists("go"): time.sleep(0.1)
assert ray.get(ray.remote(lambda: 7).options(resources={"node:10.77.0.2": 0.1}).remote()) == 7
sys.exit(int(sys.argv[1]))
"""


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def submit(*options):
    done = cli("slurm", "--nodes", 2, "--cpus-per-task", 1, *options)
    assert done.returncode == 0, done.stderr
    return re.search(r"batch job (\d+)", done.stdout)[1]


def job(job_id):
    return dict(word.partition("=")[::2] for word in slurm("scontrol", "show", "job", job_id).split())


def wait_for_the_end(job_id):
    wait_until(lambda: job(job_id)["JobState"] in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"), 300)
    return job(job_id)


def ray_processes():
    processes = psutil.process_iter(["name", "status"])
    return [
        p for p in processes if re.match("ray::|raylet|gcs_server", p.info["name"]) and p.info["status"] != "zombie"
    ]


@pytest.fixture(autouse=True)
def show_logs_and_leave_nothing(project):
    yield
    slurm("scancel", "--me")
    daemons = Path(os.environ["SLURM_CONF"]).parent
    print(*(log.read_text() for log in [*project.glob("slurm-*.out"), daemons / "ctld.log", daemons / "node1.log"]))
    wait_until(lambda: not ray_processes() and not slurm("squeue", "--noheader"), 60)


@pytest.fixture
def waiting_sweep(project):
    """Its first run completes; the others wait for a file named `ledger.go`."""
    ledger = project.parent / "ledger"
    shutil.copy(SUPPORT / "fake_trainer.py", project / "train.py")
    shutil.copy(SUPPORT / "trainer_kit.py", project)
    hydra_args = {"x": {"int": [1, 4]}, "fault": {"expr": "'' if x == 1 else 'wait'"}, "ledger": str(ledger)}
    write_sweep(project, hydra_args, command=[sys.executable, "train.py"])
    return ledger


def assert_nothing_lost_or_repeated(ledger):
    result = status("out")
    assert result["state"] == "finished"
    assert sorted(run["score"] for run in result["runs"] if run["outcome"] != "interrupted") == [1, 2, 3, 4]
    assert sorted(entry["x"] for entry in ledger_entries(ledger, "end")) == [1, 2, 3, 4]


def wait_for_training(ledger):
    """Until the first run has ended and the driver has seen the next two train."""
    wait_until(lambda: len(ledger_entries(ledger, "start")) == 3)
    wait_until(lambda: all(run["last_step"] for run in status("out")["runs"]))


def assert_requeued_and_resumed(job_id, ledger):
    wait_until(lambda: job(job_id)["JobState"] == "PENDING", 200)
    assert status("out")["state"] == "interrupted"
    ledger.with_suffix(".go").touch()
    # Slurm would hold it for two minutes. In the very second of its requeue, its credential still counts as revoked.
    slurm("scontrol", "update", f"JobId={job_id}", "StartTime=now+2")
    ended = wait_for_the_end(job_id)
    assert (ended["JobState"], ended["Restarts"]) == ("COMPLETED", "1")
    assert_nothing_lost_or_repeated(ledger)


@pytest.mark.parametrize("warning", ["by hand", pytest.param("at the time limit", marks=pytest.mark.long_slurm)])
def test_sweep_uses_both_nodes_and_is_requeued_near_its_time_limit(project, waiting_sweep, warning):
    job_id = submit("--time", 60 if warning == "by hand" else 2, *RUN, "--update_code")
    wait_for_training(waiting_sweep)
    assert {run["node"] for run in status("out")["runs"]} == {"node1", "node2"}
    (project / "train.py").write_text("half saved (")
    if warning == "by hand":
        slurm("scancel", "--batch", "--signal=USR1", job_id)
    assert_requeued_and_resumed(job_id, waiting_sweep)
    assert "differs from it now: train.py." in (project / f"slurm-{job_id}.out").read_text()


@pytest.mark.long_slurm
@pytest.mark.timeout(900)
def test_runs_that_are_longer_than_the_time_limit_finish_over_several_requeues(project, ledger):
    hydra_args = {"x": {"choice": [1, 2]}, "delay": 1.8, "every": 5, "ledger": str(ledger)}  # three minutes a run
    settings = {"command": SAVING_TRAINER, "runner_args": {"--last": 99}, "trainer": SAVING_PROFILE, "score": "last"}
    write_sweep(project, hydra_args, **settings)
    job_id = submit("--time", 2, "--max_requeues", 9, *RUN)
    released = {"0"}

    def has_ended():
        now = job(job_id)
        if now["JobState"] == "PENDING" and now["Restarts"] not in released:
            released.add(now["Restarts"])
            slurm("scontrol", "update", f"JobId={job_id}", "StartTime=now+2")
        return (
            now["JobState"] in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT") and status("out")["state"] == "finished"
        )

    wait_until(has_ended, 850)
    requeues, runs = int(job(job_id)["Restarts"]), status("out")["runs"]
    assert sorted((run["score"], run["last_step"]) for run in runs if run["outcome"] != "interrupted") == [
        (1, 99),
        (2, 99),
    ]
    assert (requeues >= 2, len(ledger_entries(ledger, "step")) <= 2 * (100 + 5 * requeues)) == (True, True)
    print(f"{requeues} requeues, {len(ledger_entries(ledger, 'step'))} steps for 200")


@pytest.mark.long_slurm
@pytest.mark.parametrize("partition", ["main", "lenient"])
def test_preempted_sweep_is_requeued_and_resumed(waiting_sweep, partition):
    job_id = submit("--partition", partition, *RUN)
    wait_for_training(waiting_sweep)
    slurm("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
    assert_requeued_and_resumed(job_id, waiting_sweep)


@pytest.mark.long_slurm
def test_suspended_sweep_goes_on_as_if_nothing_had_happened(project, waiting_sweep):
    job_id = submit(*RUN, "--data-freeze-threshold", 60)
    wait_for_training(waiting_sweep)
    slurm("scontrol", "suspend", job_id)
    time.sleep(90)  # past the freeze threshold, and past gRPC's patience with a ping
    assert {process.status() for process in ray_processes()} in ({"stopped"}, {"disk-sleep"})  # a cgroup's freeze
    slurm("scontrol", "resume", job_id)
    time.sleep(10)  # time for a wrong verdict
    waiting_sweep.with_suffix(".go").touch()
    assert wait_for_the_end(job_id)["JobState"] == "COMPLETED"
    assert [run["outcome"] for run in status("out")["runs"]] == ["completed"] * 4


def test_two_jobs_share_the_nodes_each_with_its_own_grant_token_and_exit_code(project):
    (project / "main.py").write_text(PROGRAM)
    job_ids = [
        submit("--mem", 1500, "--setup", "echo set up", "--", "exec", sys.executable, "main.py", code)
        for code in (0, 3)
    ]
    wait_until(lambda: len(list(project.glob("?.json"))) == 2, 200)
    seen = [json.loads((project / f"{code}.json").read_text()) for code in (0, 3)]
    commands = " ".join(" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))
    (project / "go").touch()
    assert [wait_for_the_end(job_id)["ExitCode"] for job_id in job_ids] == ["0:0", "3:0"]
    written = "".join(path.read_text() for pattern in ("slurm-*.out", "logs/slurm/*") for path in project.glob(pattern))
    assert written.count("set up\n") >= 2
    assert seen[0]["token"] != seen[1]["token"]
    for one in seen:
        assert one["nodes"] == [["10.77.0.1", 1, 1500 * 2**20], ["10.77.0.2", 1, 1500 * 2**20]]
        assert one["token"] not in commands + written


@pytest.mark.long_slurm
def test_sweep_completes_when_one_nodes_ray_is_killed(project, waiting_sweep):
    job_id = submit(*RUN)
    wait_for_training(waiting_sweep)
    raylets = (process for process in ray_processes() if process.name() == "raylet")
    next(
        raylet
        for raylet in raylets
        if raylet.environ()["SLURM_JOB_ID"] == job_id and raylet.environ()["SLURMD_NODENAME"] == "node2"
    ).kill()
    wait_until(lambda: any(run["outcome"] == "interrupted" for run in status("out")["runs"]))
    waiting_sweep.with_suffix(".go").touch()
    assert wait_for_the_end(job_id)["JobState"] == "COMPLETED"
    assert_nothing_lost_or_repeated(waiting_sweep)


@pytest.mark.long_slurm
def test_sweep_completes_when_one_node_goes_silent(project, waiting_sweep):
    job_id = submit(*RUN)
    wait_for_training(waiting_sweep)
    slurm("ip", "link", "set", "to-node2", "down")
    try:
        (lost,) = wait_until(lambda: [run for run in status("out")["runs"] if run["outcome"] == "interrupted"], 150)
    finally:
        slurm("ip", "link", "set", "to-node2", "up")
    (trainer,) = (entry for entry in ledger_entries(waiting_sweep, "start") if entry["cwd"].startswith(lost["dir"]))
    wait_until(lambda: not is_alive(trainer["pid"]), 150)
    waiting_sweep.with_suffix(".go").touch()
    assert wait_for_the_end(job_id)["JobState"] == "COMPLETED"
    assert_nothing_lost_or_repeated(waiting_sweep)


@pytest.mark.long_slurm
def test_scancel_leaves_nothing_running_and_an_own_allocation_resumes(project, waiting_sweep):
    job_id = submit(*RUN)
    wait_for_training(waiting_sweep)
    slurm("scancel", job_id)
    assert wait_for_the_end(job_id)["Restarts"] == "0"
    wait_until(
        lambda: (
            not ray_processes() and not any(is_alive(entry["pid"]) for entry in ledger_entries(waiting_sweep, "start"))
        ),
        30,
    )
    assert [run["outcome"] for run in status("out")["runs"]].count("interrupted") == 2
    waiting_sweep.with_suffix(".go").touch()
    assert "Best reward: 4" in slurm("salloc", "--nodes=2", *CLI, "slurm", *RUN)
    assert_nothing_lost_or_repeated(waiting_sweep)


@pytest.mark.long_slurm
def test_wait_returns_the_commands_exit_code(project):
    assert cli("slurm", "--wait", "--", "exec", "sh", "-c", "exit 7").returncode == 7


GPUS = "import ray; ray.init(); print('GPUs:', sorted(int(node['Resources'].get('GPU', 0)) for node in ray.nodes()))"


@pytest.mark.parametrize(
    ("request_", "gpus"),
    [
        ("--gpus=3", [1, 2]),
        pytest.param("--exclusive", [2, 2], marks=pytest.mark.long_slurm),
        pytest.param("--gres=gpu:pretend:1", [1, 1], marks=pytest.mark.long_slurm),
        pytest.param("--ntasks-per-node=2 --gpus-per-task=1", [2, 2], marks=pytest.mark.long_slurm),
    ],
)
def test_every_node_has_its_gpus_however_they_were_asked_for(project, request_, gpus):
    job_id = submit(*request_.split(), "--", "exec", sys.executable, "-c", GPUS)
    assert wait_for_the_end(job_id)["JobState"] == "COMPLETED"
    assert f"GPUs: {gpus}" in (project / f"slurm-{job_id}.out").read_text()


@pytest.mark.long_slurm
def test_new_job_takes_nothing_over_from_the_allocation_that_submits_it(project):
    submitting = [*CLI, "slurm", "--new_job", "--nodes=2", "--mem=1500", "--", "exec", sys.executable, "-c", GPUS]
    printed = slurm("srun", "--mem-per-cpu=100", "--gpus=1", *submitting)
    job_id = re.search(r"batch job (\d+)", printed)[1]
    assert wait_for_the_end(job_id)["JobState"] == "COMPLETED"
    assert "GPUs: [0, 0]" in (project / f"slurm-{job_id}.out").read_text()


@pytest.mark.long_slurm
def test_job_fails_at_once_when_srun_is_refused(project):
    job_id = submit("--setup", "export SLURM_GRES=nothing:1", "--ready_timeout", "1h", "--", "exec", "true")
    assert wait_for_the_end(job_id)["JobState"] == "FAILED"
    assert "see the error above" in (project / f"slurm-{job_id}.out").read_text()


@opt_in
@each_launched_set
def test_features_go_together_in_a_changed_sweep(project, ledger, features):
    for xs in ([1], [1, 2]):
        (project / "sweep.yaml").write_text(yaml.safe_dump(sweep_with(ledger, *features, xs=xs)))
        assert wait_for_the_end(submit(*RUN))["JobState"] == "COMPLETED"
    assert_changed_sweep_is_whole(project / "out")


@opt_in
def test_reward_sweep_takes_the_defaults_from_an_old_run(project):
    (project / "sweep.yaml").write_text(yaml.safe_dump(reward_sweep_with(project)))
    assert wait_for_the_end(submit(*RUN))["JobState"] == "COMPLETED"
    result = status("out")
    assert result["runs"][0]["adopted_from"].endswith("logs/rsl_rl/task/defaults")
    assert [bound["is_met"] for bound in result["bounds"]] == [True]
