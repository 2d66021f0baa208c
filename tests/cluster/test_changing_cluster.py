import os
import subprocess
import sys

import pytest
import yaml

from tests.support.helpers import SUPPORT, cli, commit_all, status, write_files, write_sweep
from tests.support.ports import free_port
from tests.support.ray_cluster import RayCluster

pytestmark = pytest.mark.slow

RUN = ("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")


def test_autoscaler_that_starts_from_zero_adds_the_gpu_node_that_a_run_needs(project, tmp_path, monkeypatch):
    port = free_port()
    types = {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {
            "resources": {"CPU": 2, "GPU": 1, "object_store_memory": 10**8},
            "node_config": {},
            "min_workers": 0,
            "max_workers": 1,
        },
    }
    # This provider starts its nodes on this machine. The autoscaler wants every other key too.
    provider = {
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    }
    unused = [
        "cluster_synced_files",
        "initialization_commands",
        "setup_commands",
        "head_setup_commands",
        "worker_setup_commands",
        "head_start_ray_commands",
        "worker_start_ray_commands",
    ]
    config = {
        **{key: [] for key in unused},
        **{key: {} for key in ("file_mounts", "auth", "docker")},
        "idle_timeout_minutes": 5,
        "upscaling_speed": 1.0,
        "provider": provider,
        "cluster_name": "test",
        "max_workers": 1,
        "available_node_types": types,
        "head_node_type": "ray.head.default",
    }
    (tmp_path / "cluster.yaml").write_text(
        yaml.safe_dump(config | {"provider": config["provider"] | {"gcs_address": f"127.0.0.1:{port}"}})
    )
    with monkeypatch.context() as patch:
        for name, value in {
            "RAY_FAKE_CLUSTER": "1",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_enable_autoscaler_v2": "0",
        }.items():
            patch.setenv(name, value)
        patch.setenv("RAY_OVERRIDE_NODE_ID_FOR_TESTING", "f" * 51 + "00000")
        cluster = RayCluster("--num-cpus=0", f"--autoscaling-config={tmp_path}/cluster.yaml", port=port)
    try:
        write_sweep(project, {"x": {"choice": [1, 2]}})
        done = cli(*RUN, "--ray_address", cluster.address)
    finally:
        cluster.close()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 CPUs and 1 GPU" in done.stdout
    assert status("out")["best"]["score"] == 2


needs_own_files = pytest.mark.skipif(
    os.geteuid() != 0
    or subprocess.run(["sh", "-c", "unshare --mount --uts true"], capture_output=True).returncode != 0,
    reason="needs root, to give a node files of its own",
)


def without(folder):
    """The start of a command line for a node that does not see the folder."""
    return (
        "unshare",
        "--mount",
        "--uts",
        "sh",
        "-c",
        f'mount -t tmpfs none {folder} && hostname far && exec "$@"',
        "sh",
    )


@needs_own_files
def test_node_without_the_project_gets_the_snapshot_its_inputs_and_git(project, ray_cluster):
    source = """
import os, subprocess
from trainer_kit import *
assert subprocess.check_output(["git", "diff", "--stat"]).startswith(b" scale.txt")
Log().curve([arg("x") * int(open("scale.txt").read()) + int(open(arg("--load")).read()) + os.path.getsize("data")])
"""
    write_files(project, {"train.py": source, "scale.txt": "1"})
    commit_all(project)
    write_files(project, {"scale.txt": "10", "logs/old/model.pt": "5", "data": os.urandom(16_000_000)})
    settings = {"command": [sys.executable, "train.py", "--load", "logs/old/model.pt"], "max_concurrent": 2}
    write_sweep(project, {"x": {"choice": [1, 2]}}, env={"PYTHONPATH": str(SUPPORT)}, **settings)
    with ray_cluster.extra_node("--num-cpus=10", prefix=without(project)):
        done = cli(*RUN, "--ray_address", ray_cluster.address, "--cpus_per_trial", 5, "--gpus_per_trial", 0)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [(run["score"], run["node"]) for run in status("out")["runs"]] == [(16_000_015, "far"), (16_000_025, "far")]


@needs_own_files
def test_without_a_shared_file_system_the_driver_gets_the_results_and_names_the_node(project, ray_cluster):
    on_that_node = ("--ray_address", ray_cluster.address, "--cpus_per_trial", 5, "--gpus_per_trial", 0)
    with ray_cluster.extra_node("--num-cpus=5", prefix=without(project)):
        write_sweep(project, {"x": {"choice": [1, 9]}, "oom_above": 5})
        done = cli(*RUN, *on_that_node)
        write_sweep(project, {"fault": "oom"})
        failed = cli(*RUN[:-1], "failed", *on_that_node)
    assert not (project / "out" / "runs").exists()
    assert [(run["outcome"], run["last_step"], run["node"]) for run in status("out")["runs"]] == [
        ("completed", 4, "far"),
        ("crashed", 2, "far"),
    ]
    assert "model_4.pt (on the node far)" in done.stdout
    assert "output.log on the node far" in failed.stderr
    assert "| RuntimeError: CUDA out of memory" in failed.stderr
