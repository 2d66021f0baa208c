import os
import signal
import subprocess
import sys

import psutil
import pytest

from isaac_tune.process import keeper
from isaac_tune.process.containers import apptainer_variables
from isaac_tune.process.environment import trainer_environment, variables_to_restore
from isaac_tune.process.own_variables import OWN_RAY_SETTINGS
from isaac_tune.process.tree import ProcessTree
from tests.support.helpers import is_alive, wait_until

FAMILY = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def stay(name):
    with open(sys.argv[1] + ".tmp" + name, "w") as file: file.write(str(os.getpid()))
    os.rename(file.name, sys.argv[1] + name); time.sleep(600)
if os.fork() == 0: stay("child")
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0: stay("daemon")
    os._exit(0)
while not (os.path.exists(sys.argv[1] + "child") and os.path.exists(sys.argv[1] + "daemon")): time.sleep(0.01)
"""


def family(tmp_path):
    return [int(path.read_text()) for path in tmp_path.glob("pid-[cd]*")]


@pytest.mark.parametrize("ending", ["", "hang()"])
def test_whole_tree_is_gone_before_the_result(judge_script, tmp_path, ending):
    result = judge_script(
        f"{FAMILY}Log().curve([1]); {ending}", tmp_path / "pid-", wrapper=("sh", "-c", '"$@"; true', "sh"), freeze=0.5
    )
    assert result.outcome == ("frozen" if ending else "completed")
    assert [is_alive(pid) for pid in family(tmp_path)] == [False, False]


def test_tree_ends_when_its_owner_is_killed_and_bystanders_do_not(tmp_path):
    owner = f"""
import os, sys, time
from isaac_tune.process.tree import ProcessTree
tree = ProcessTree([sys.executable, "-c", {FAMILY + "time.sleep(600)"!r}, sys.argv[1]], "/", os.environ, lambda _: None)
time.sleep(600)
"""
    with (
        subprocess.Popen(["sleep", "600"]) as bystander,
        subprocess.Popen([sys.executable, "-c", owner, tmp_path / "pid-"]) as process,
    ):
        wait_until(lambda: len(family(tmp_path)) == 2)
        process.kill()
        wait_until(lambda: not any(map(is_alive, family(tmp_path))), seconds=20)
        assert bystander.poll() is None
        bystander.kill()


def test_tree_ends_when_its_keeper_is_killed(start_script, finish, tmp_path):
    monitor = start_script(f"{FAMILY}Log().curve([os.getppid()]); hang()", tmp_path / "pid-")
    ((_, keeper_pid),) = wait_until(lambda: monitor.poll().points)
    os.kill(int(keeper_pid), signal.SIGKILL)
    assert finish(monitor).outcome == "interrupted"
    wait_until(lambda: not any(map(is_alive, family(tmp_path))), seconds=20)


def test_daemon_that_was_never_seen_ends_when_the_keeper_is_killed(tmp_path):
    source = f"import os, sys, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n{FAMILY}time.sleep(600)"
    tree = ProcessTree([sys.executable, "-c", source, str(tmp_path / "pid-")], tmp_path, os.environ, len)
    (tmp_path / "go").touch()
    wait_until(lambda: len(family(tmp_path)) == 2)
    psutil.Process(tree.pid).parent().kill()
    assert tree.wait(None).by_machine
    wait_until(lambda: not any(map(is_alive, family(tmp_path))), seconds=20)


def test_children_are_found_without_the_kernels_own_list():
    with subprocess.Popen(["sleep", "600"]) as child:
        assert child.pid in keeper._children_by_scan(os.getpid())
        child.kill()


def test_trainer_starts_with_no_signal_blocked_or_ignored_and_no_inherited_file(run_script, tmp_path):
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        run_script("", wrapper=("sh", "-c", "grep -E 'SigBlk|SigIgn' /proc/self/status; ls /proc/self/fd"))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    words = (tmp_path / "runs/1/output.log").read_text().split()
    assert words == ["SigBlk:", "0" * 16, "SigIgn:", "0" * 16, "0", "1", "2", "3"]


def test_trainer_gets_the_users_variables_and_not_rays():
    user = {"RAY_TMPDIR": "/scratch", "RAY_ADDRESS": "head:1", "PYTHONPATH": "/mine"}
    worker = user | {"RAY_JOB_ID": "1", "PYTHONBREAKPOINT": "ray", "PYTHONPATH": "/x/ray/thirdparty_files:/mine"}
    assert trainer_environment(worker, variables_to_restore(user), cpus=2.5, gpus=0) == {
        "RAY_TMPDIR": "/scratch",
        "PYTHONPATH": "/mine",
        "OMP_NUM_THREADS": "2",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONUNBUFFERED": "1",
        "TERM": "xterm",
    }


def test_settings_of_a_slurm_jobs_ray_are_not_taken_for_the_users():
    user = {"RAY_memory_monitor_refresh_ms": "0"}
    assert variables_to_restore(user) == user
    assert variables_to_restore(OWN_RAY_SETTINGS | {"RAY_TMPDIR": "/scratch"}) == {"RAY_TMPDIR": "/scratch"}


def test_apptainer_is_told_the_runs_share_and_the_sweeps_variables_and_no_others():
    world, wanted = {"CUDA_VISIBLE_DEVICES": "2", "MINE": "7", "OTHER": "1"}, {"MINE": "7"}
    assert apptainer_variables(world, wanted, ["/usr/bin/apptainer", "exec", "--containall", "lab.sif"]) == {
        "APPTAINERENV_CUDA_VISIBLE_DEVICES": "2",
        "APPTAINERENV_MINE": "7",
    }
    assert apptainer_variables(world, wanted, ["python", "train.py"]) == {}
