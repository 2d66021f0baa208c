import json
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from tests.support.helpers import cli, is_alive, processes_below, start_cli, wait_until
from tests.support.ports import free_port

ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([10.0 + dist.get_rank()])
dist.all_reduce(total)
print(f"rank {dist.get_rank()} has {total.item()}")
dist.destroy_process_group()
"""


def sh(name, script, **settings):
    return {"name": name, "command": ["sh", "-c", script], **settings}


def until(path):
    return f"until [ -e {path} ]; do sleep 0.1; done"


def with_daemon(name, **settings):
    return sh(name, f"setsid sleep 600 & echo $! > {name}.new; mv {name}.new {name}.pid; echo up; wait", **settings)


def daemon_of(name):
    wait_until(Path(f"{name}.pid").exists)
    return int(Path(f"{name}.pid").read_text())


def results(folder="out"):
    return {task["name"]: task for task in json.loads(Path(folder, "results.json").read_text())["tasks"]}


def outcomes(folder="out"):
    return {name: task["outcome"] for name, task in results(folder).items()}


def read_until(driver, text):
    seen = ""
    while text not in seen:
        line = driver.stdout.readline()
        assert line, seen
        seen += line
    return seen


@pytest.fixture
def tasks(project, ray_cluster):
    """Write a task file, and give the arguments that run it on the cluster."""

    def write(*listed, folder="out", **settings):
        (project / f"{folder}.yaml").write_text(yaml.safe_dump({"tasks": list(listed), **settings}))
        return ["tasks", "--task_cfg", f"{folder}.yaml", "--output_dir", folder, "--ray_address", ray_cluster.address]

    return write


@pytest.fixture(scope="module")
def refusal(ray_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusal")
    (folder / "t.yaml").write_text(yaml.safe_dump({"tasks": [sh("a", "touch ran"), sh("b", "true", num_gpus=3)]}))
    return cli("tasks", "--task_cfg", "t.yaml", "--ray_address", ray_cluster.address, cwd=folder), folder


@pytest.fixture(scope="module")
def nodes(refusal):
    """Pins for the node without GPUs and the node with two."""
    ids = dict(re.findall(r"(\d) GPUs, [\d.]+ GiB\), node_id (\w+)", refusal[0].stderr))
    return [{"specific": "node_id", "node_id": ids[gpus]} for gpus in "02"]


def test_task_that_can_never_fit_is_refused_with_what_exists_before_any_runs(refusal):
    done, folder = refusal
    assert done.returncode == 2
    assert done.stderr.startswith("error: b asks for 1 CPU and 3 GPUs, more than any node has.")
    assert f"{socket.gethostname()} (2 CPUs, 2 GPUs" in done.stderr
    assert os.listdir(folder) == ["t.yaml"]


def test_two_ranks_of_torch_distributed_run_as_a_gang_pinned_by_node(project, tasks, nodes):
    (project / "reduce.py").write_text(ALL_REDUCE)
    launcher = f"-m torch.distributed.run --nnodes=2 --master_addr=127.0.0.1 --master_port={free_port()}"
    ranks = [
        {"name": f"r{rank}", "py_args": f"{launcher} --node_rank={rank} reduce.py", "node": node, "num_cpus": 1}
        | {"env": {"GLOO_SOCKET_IFNAME": "lo"}}
        for rank, node in enumerate(reversed(nodes))
    ]
    done = cli(*tasks(*ranks, concurrent=True))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[r0] rank 0 has 21.0\n" in done.stdout
    assert "rank 1 has 21.0\n" in Path("out/r1.log").read_text()
    assert [task["node_id"] for task in results().values()] == [nodes[1]["node_id"], nodes[0]["node_id"]]


def test_queue_frees_resources_in_order_and_goes_on_after_a_failure(project, tasks, nodes):
    (project / "src" / "sent").mkdir(parents=True)
    (project / "src" / "sent" / "__main__.py").write_text("import os\nprint(repr(os.environ['CUDA_VISIBLE_DEVICES']))")
    alone = "echo +{0} >> order; sleep 0.3; echo -{0} >> order; exit {1}"
    queued = [sh(f"q{n}", alone.format(n, code), num_cpus=1.5, node=nodes[0]) for n, code in enumerate([3, 0, 0])]
    module = {"name": "module", "py_args": "-m sent", "num_cpus": 0, "env": {"PYTHONPATH": "/absent"}}
    loud = sh("loud", "seq 300000; printf end", node={"hostname": socket.gethostname()}, memory="1MiB")
    done = cli(*tasks(*queued, module, loud, {"name": "typo", "command": "trian"}, py_modules=["src/sent"]))
    assert (done.returncode, done.stderr) == (1, "")
    assert Path("order").read_text().split() == ["+0", "-0", "+1", "-1", "+2", "-2"]
    assert "[module] ''\n" in done.stdout
    lines = [*map(str, range(1, 300001)), "end"]
    assert Path("out/loud.log").read_text().split("\n") == re.findall(r"(?m)^\[loud\] (.*)", done.stdout) == lines
    assert re.search(r"(?m)^q0 +failed +3 ", done.stdout)
    assert re.search(r"(?m)^typo +failed +127 .*cannot start 'trian'", done.stdout)
    assert "6 tasks: 4 succeeded, 2 failed." in done.stdout


def test_waiting_gang_holds_nothing_and_one_failure_ends_the_gang_that_runs(project, tasks, nodes):
    failing = sh("fails", f"{until('go')}; exit 7", num_cpus=1, node=nodes[0])
    first = tasks(failing, with_daemon("peer", num_cpus=1, node=nodes[0]), concurrent=True)
    wide = [sh(f"w{n}", f"touch w{n}; {until(f'w{1 - n}')}", num_cpus=2) for n in range(2)]
    with start_cli(*first) as running:
        daemon = daemon_of("peer")
        with start_cli(*tasks(*wide, concurrent=True, folder="second")) as waiting:
            said = read_until(waiting, "(2 CPUs, 2 GPUs")  # the other node is still wholly free
            assert "The gang waits until all of it can start: w0 needs 2 CPUs; w1 needs 2 CPUs. Free now:" in said
            (project / "go").touch()
            assert (running.wait(), waiting.wait()) == (1, 0)
    assert not is_alive(daemon)
    assert outcomes() == {"fails": "failed", "peer": "cancelled"}


def test_gang_that_fits_in_only_one_way_starts(tasks):
    sizes = [0.8, 0.8, 0.6, 0.6, 0.6, 0.6]
    done = cli(*tasks(*(sh(f"t{n}", "true", num_cpus=size) for n, size in enumerate(sizes)), concurrent=True))
    assert done.returncode == 0, done.stdout + done.stderr


def test_lost_worker_is_reported_and_ctrl_c_ends_every_task_on_every_node(tasks, nodes, ray_cluster):
    listed = [with_daemon(name, num_cpus=2, node=nodes[node]) for name, node in zip("abcd", [0, 1, 1, 1], strict=True)]
    with start_cli(*tasks(*listed)) as driver:
        daemons = [daemon_of("a"), daemon_of("b")]
        host, *_ = processes_below(ray_cluster.nodes[1].pid, "TaskHost")
        host.kill()
        read_until(driver, "[c] up")
        daemons.append(daemon_of("c"))
        os.killpg(driver.pid, signal.SIGINT)
        output = driver.communicate()[0]
    assert driver.returncode == 130, output
    assert not any(map(is_alive, daemons))
    assert outcomes() == {"a": "cancelled", "b": "lost", "c": "cancelled", "d": "not_started"}


def test_gpu_check_shows_each_task_its_own_gpu_and_runs_nothing(tasks, two_gpus):
    shares = {"whole": 1, "half": 0.5, "other": 0.5, "none": 0}
    listed = [sh(name, "touch ran", num_gpus=share, env=two_gpus) for name, share in shares.items()]
    done = cli(*tasks(*listed, concurrent=True), "--test")
    assert done.returncode == 0, done.stdout + done.stderr
    shown = dict(re.findall(r"\[(\w+)\] .*CUDA_VISIBLE_DEVICES is '(.*)'", done.stdout))
    assert (shown["none"], shown["half"], {shown["whole"], shown["half"]}) == ("", shown["other"], {"0", "1"})
    assert not Path("ran").exists()


def test_wrap_gives_each_job_its_share_on_the_cluster_that_it_finds(project, ray_cluster):
    job = "echo $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS; touch {}; " + until("{}")
    jobs = ["--sub_jobs", job.format("a", "b"), "+", job.format("b", "a")]
    command = [sys.executable, "-m", "isaac_tune.wrap_resources", "--num_workers", "2", *jobs]
    done = subprocess.run(
        command, env=os.environ | {"RAY_ADDRESS": ray_cluster.address}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Using the Ray cluster at {ray_cluster.address}." in done.stdout
    assert sorted(log.read_text() for log in project.glob("logs/tasks/wrap/*/job-?.log")) == ["0 1\n", "1 1\n"]


# Not importorskip: once pip is imported, setuptools fails to import in later tests, before Python 3.12.
@pytest.mark.skipif(not any(metadata.distributions(name="pip")), reason="Ray installs packages with pip")
@pytest.mark.parametrize("version", ["1.0", "2.0"], ids=["present", "absent"])
@pytest.mark.slow
def test_pip_requirement_is_installed_or_pips_error_is_shown(project, version):
    with zipfile.ZipFile("tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny is here')")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    # Ray copies the whole environment that it runs in, so it gets an empty one that borrows ours.
    venv.create("env", symlinks=True)
    borrow = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    (next(project.glob("env/lib/*/site-packages")) / "borrow.pth").write_text(borrow)
    pip = ["--no-index", f"--find-links {project}", f"tiny=={version}"]
    Path("t.yaml").write_text(yaml.safe_dump({"pip": pip, "tasks": [{"name": "a", "py_args": "-m tiny"}]}))
    command = [project / "env/bin/python", "-m", "isaac_tune.task_runner", "--task_cfg=t.yaml", "--ray_address=local"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Using a private Ray on this machine." in done.stdout, done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    code, line = (0, "[a] tiny is here") if version == "1.0" else (1, "No matching distribution found for tiny==2.0")
    assert done.returncode == code, done.stdout
    assert line in done.stdout
