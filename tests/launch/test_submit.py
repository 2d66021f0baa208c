import signal
import sys

import pytest
import yaml

from tests.support.features import assert_changed_sweep_is_whole, each_launched_set, opt_in, sweep_with
from tests.support.helpers import SUPPORT, cli, is_alive, ledger_entries, start_cli, status, wait_until, write_sweep
from tests.support.ports import free_port
from tests.support.ray_cluster import RayCluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def submit(private_home):
    port = free_port()
    ports = (f"--dashboard-port={port}", f"--dashboard-agent-listen-port={free_port()}")
    cluster = RayCluster("--num-cpus=2", "--include-dashboard=true", *ports)
    yield ["submit", "--address", f"http://127.0.0.1:{port}", "--python", sys.executable, "--"]
    cluster.close()


def test_sweep_goes_through_the_job_server_and_ctrl_c_stops_it(project, submit, private_home, tmp_path):
    ledger = tmp_path / "ledger"
    write_sweep(project, {"x": {"int": [1, 2]}, "fault": "wait", "ledger": str(ledger)}, name="sent")
    command = [*submit, "run", "--cfg_file", project / "sweep.yaml", "--score", "3 points"]
    with start_cli(*command) as client:
        wait_until(lambda: len(ledger_entries(ledger, "start")) == 2, 200)
        client.send_signal(signal.SIGINT)
        assert "run 0001 started" in client.communicate(timeout=100)[0]
    assert client.returncode == 130
    wait_until(lambda: not any(is_alive(entry["pid"]) for entry in ledger_entries(ledger, "start")), 20)
    ledger.with_suffix(".go").touch()
    done = cli(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("Best reward: 2") == 1
    assert [run["outcome"] for run in status(private_home / "isaac_tune/sweeps/sent")["runs"]] == [
        "interrupted"
    ] * 2 + ["completed"] * 2


def test_trainer_under_the_job_server_gets_as_many_threads_as_cpus(project, submit, tmp_path):
    source = "import os; from trainer_kit import Log; Log().curve([int(os.environ['OMP_NUM_THREADS'])])"
    write_sweep(project, {}, command=[sys.executable, "-c", source], env={"PYTHONPATH": str(SUPPORT)}, cpus_per_trial=2)
    done = cli(*submit, "run", "--cfg_file", "sweep.yaml", "--output_dir", tmp_path / "out")
    assert done.returncode == 0, done.stdout + done.stderr
    assert status(tmp_path / "out")["best"]["score"] == 2


def test_exit_code_is_the_jobs(project, submit):
    assert cli(*submit, "exec", "sh", "-c", "exit 5").returncode == 5


def test_missing_server_is_a_clear_error(project):
    done = cli("submit", "--address", f"127.0.0.1:{free_port()}", "--", "demo")
    assert done.returncode == 1
    assert "dashboard's address" in done.stderr
    assert "Traceback" not in done.stderr


@opt_in
@each_launched_set
def test_features_go_together_in_a_changed_sweep(project, submit, ledger, features):
    for xs in ([1], [1, 2]):
        (project / "sweep.yaml").write_text(yaml.safe_dump(sweep_with(ledger, *features, xs=xs)))
        done = cli(*submit, "run", "--cfg_file", "sweep.yaml", "--output_dir", project / "out")
        assert done.returncode == 0, done.stdout + done.stderr
    assert_changed_sweep_is_whole(project / "out")
