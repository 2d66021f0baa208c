import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from isaac_tune.model import Outcome
from isaac_tune.process import stacks, usage
from isaac_tune.process.gpus import GpuReading, Gpus
from isaac_tune.run.outcome import RunEnding
from tests.support.helpers import wait_until


def test_usage_covers_the_whole_tree(start_script, finish, tmp_path):
    source = """
        busy = "import time; data = bytearray(200 * 2**20); data[::4096] = b'x' * 51200\\nwhile True: pass"
        child = subprocess.Popen([sys.executable, "-c", busy])
        time.sleep(1); Log().curve([1] * 30, delay=0.1); wait_for(sys.argv[1])
    """
    monitor = start_script(source, tmp_path / "go")
    wait_until(lambda: monitor.poll().usage.memory > 200 * 2**20 and monitor.reader.curve.count == 30)
    (tmp_path / "go").touch()
    used = finish(monitor).usage
    assert used.cpus > 0.15  # the trainer itself only sleeps
    assert used.startup_seconds >= 1
    assert 2 < used.steps_per_second <= 10
    assert not used.is_idle


def test_throughput_is_environment_steps_a_second(run_script):
    source = """
        import trainer_kit
        log = Log()
        for step in range(10):
            trainer_kit.time = type("Clock", (), {"time": lambda: 1000 + step / 4})
            log.scalar(step, 0, "Loss/value")
    """
    result = run_script(
        source, "--rl_library", "rsl_rl", "--num_envs", 64, "agent.num_steps_per_env=16", metric="throughput"
    )
    assert (result.outcome, result.score) == ("completed", 4 * 64 * 16)
    assert run_script("Log().curve([5, 6, 7], 'throughput')", metric="throughput").curve.values == (5, 6, 7)


WORKER = """
import multiprocessing, psutil
def step():
    psutil.cpu_percent(600)
Log().curve([1])
worker = multiprocessing.get_context("fork").Process(target=step); worker.start(); worker.join()
"""
can_trace = pytest.mark.skipif(os.geteuid() != 0, reason="reading another process's stacks may need root")


@can_trace
def test_frozen_run_names_the_users_line_in_the_worker_that_holds_it_up(run_script, tmp_path):
    assert run_script(WORKER, freeze=1.0).usage.waits_at == f"{tmp_path}/trainer1.py:6 in step"


@can_trace
def test_idle_run_is_named_while_it_goes_on(start_script, monkeypatch, tmp_path):
    monkeypatch.setattr(usage, "IDLE_SECONDS", 1.5)
    monitor = start_script(WORKER)
    wait_until(lambda: monitor.poll().usage.waits_at)
    assert (monitor.poll().usage.is_idle, monitor.poll().usage.waits_at) == (True, f"{tmp_path}/trainer1.py:6 in step")
    monitor.close(RunEnding(Outcome.STOPPED))


def test_system_that_forbids_tracing_is_explained(monkeypatch, tmp_path):
    (tmp_path / "py-spy").write_text(
        "#!/bin/sh\necho 'Permission Denied: Try running again with elevated permissions' >&2; exit 1"
    )
    (tmp_path / "py-spy").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert "ptrace_scope=0" in stacks.find_waiting_line([psutil.Process()]).problem


@pytest.mark.parametrize(("pids", "is_shared", "memory"), [({7}, True, 30), ({99}, False, 80), ({99}, True, 0)])
def test_gpu_memory_is_the_runs_own_where_nvml_can_tell(monkeypatch, pids, is_shared, memory):
    import pynvml

    users = [SimpleNamespace(pid=7, usedGpuMemory=30), SimpleNamespace(pid=8, usedGpuMemory=None)]
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByIndex": lambda index: index,
        "nvmlDeviceGetComputeRunningProcesses": lambda _: users,
        "nvmlDeviceGetGraphicsRunningProcesses": lambda _: users[:1],
        "nvmlDeviceGetMemoryInfo": lambda _: pynvml.c_nvmlMemory_t(total=100, used=80),
        "nvmlDeviceGetUtilizationRates": lambda index: pynvml.c_nvmlUtilization_t(gpu=10 * index),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    assert Gpus("3").read(pids, is_shared) == GpuReading(0.3, memory, 100)

    def unsupported(_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", unsupported)  # a MIG slice
    assert Gpus("3").read(pids, is_shared) == GpuReading(None, memory, 100)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", lambda _: [])  # only the desktop draws
    assert Gpus("3").read({99}, is_shared).memory == 0


def test_run_whose_worker_thread_is_short_of_cpu_is_not_idle(start_script, finish, monkeypatch):
    monkeypatch.setattr(usage, "IDLE_SECONDS", 1.5)
    cpu = min(os.sched_getaffinity(0))
    hog = subprocess.Popen([sys.executable, "-c", f"import os; os.sched_setaffinity(0, [{cpu}])\nwhile True: pass"])
    source = f"""
        Log().curve([1]); os.sched_setaffinity(0, [{cpu}]); os.nice(19); end = time.time() + 5
        open("/proc/self/autogroup", "w").write("19") if os.path.exists("/proc/self/autogroup") else None
        def work():
            while time.time() < end: pass
        import threading; worker = threading.Thread(target=work); worker.start(); worker.join()
    """
    try:
        used = finish(start_script(source)).usage
    finally:
        hog.kill()
        hog.wait()
    assert (used.cpus < 0.25, used.is_idle) == (True, False)
    assert used.cpus_awaited > 0.4


@can_trace
def test_line_that_only_starts_an_installed_trainer_is_not_blamed(run_script, project):
    (project / "site-packages").mkdir()
    (project / "site-packages/installed.py").write_text("import time\ndef main(): time.sleep(600)")
    source = f"""
        sys.path.append("{project}/site-packages"); from installed import main; Log().curve([1])
        sys.exit(main())
    """
    result = run_script(source, freeze=1.0)
    assert (result.outcome, result.usage.waits_at, result.usage.stacks_problem) == ("frozen", None, None)


@can_trace
def test_slow_import_is_not_idle(run_script, project, monkeypatch):
    monkeypatch.setattr(usage, "IDLE_SECONDS", 1.5)
    (project / "heavy.py").write_text("import time; time.sleep(5)")
    used = run_script("sys.path.append('.'); import heavy; Log().curve([1])").usage
    assert (used.is_idle, used.waits_at) == (False, None)
