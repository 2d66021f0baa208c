import shlex
import socket
import sys
from types import SimpleNamespace

import psutil
import pytest

from isaac_tune.cli.main import main
from isaac_tune.launch.slurm_grant import Grant, gpus_by_node_list, own_address, read_grant
from tests.support.helpers import write_sweep


@pytest.fixture
def script(project, capsys):
    write_sweep(project, {}, name="My Sweep")

    def script(options, command="run --cfg_file sweep.yaml", code=0):
        assert main(["slurm", "--dry_run", *shlex.split(options), "--", *shlex.split(command)]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out.splitlines()

    return script


def test_script_is_short_and_holds_the_request_as_text(script):
    lines = script("-N2 --cpus_per_task 8 --time=8:00:00 --comment 'a \"b\" $c' --exclusive --setup 'module load cuda'")
    assert lines == [
        "#!/bin/bash -l",
        "#SBATCH --nodes=2",
        "#SBATCH --cpus-per-task=8",
        "#SBATCH --time=8:00:00",
        '#SBATCH --comment="a \\"b\\" $c"',
        "#SBATCH --exclusive",
        "#SBATCH --job-name=my-sweep",
        "#SBATCH --no-kill",
        "#SBATCH --open-mode=append",
        "#SBATCH --ntasks-per-node=1",
        "#SBATCH --requeue",
        "#SBATCH --signal=B:USR1@90",
        "",
        "set -e",
        "module load cuda",
        f"exec {shlex.quote(sys.executable)} -m isaac_tune slurm --in_batch_job -- run --cfg_file sweep.yaml",
    ]


def test_short_job_is_warned_late_and_a_program_that_cannot_resume_is_not_requeued(script):
    assert "#SBATCH --signal=B:USR1@30" in script("-t 2")
    lines = script("", "exec python main.py '$(id); x'")
    assert "#SBATCH --no-requeue" in lines
    assert shlex.split(lines[-1])[-1] == "$(id); x"


@pytest.mark.parametrize(
    ("options", "command", "fix"),
    [
        ("--array 1-10", "demo", "use --nodes N"),
        ("--comment 'a\nrm x'", "demo", "line break"),
        ("--nodes 2 run", "", "Put -- before the command"),
        ("", "python main.py", "-- exec python main.py"),
        ("", "run --cfg_file missing.yaml", "cannot read missing.yaml"),
        ("", "run --cfg_file sweep.yaml --num_samples 0", "at least 1"),
    ],
)
def test_mistake_is_refused_before_the_queue(script, options, command, fix):
    assert fix in script(options, command, code=2)


@pytest.mark.parametrize(
    ("variables", "grant"),
    [
        ({"SLURM_NODEID": "1", "SLURM_MEM_PER_NODE": "1000", "SLURM_GPUS_ON_NODE": "2"}, Grant(8, 2, 1000 * 2**20)),
        ({"SLURM_NODEID": "2", "SLURM_MEM_PER_CPU": "100", "SLURM_STEP_GPUS": "3"}, Grant(4, 1, 400 * 2**20)),
        ({"SLURM_NODEID": "0", "SLURM_MEM_PER_NODE": "0", "CUDA_VISIBLE_DEVICES": "0,1"}, Grant(8, 0, None)),
    ],
)
def test_node_gets_what_slurm_granted_it(variables, grant):
    assert read_grant({"SLURM_JOB_CPUS_PER_NODE": "8(x2),4"} | variables, int(variables["SLURM_NODEID"])) == grant


@pytest.mark.parametrize(
    ("granted", "gpus"),
    [
        ("", 0),
        ("gpu:2(IDX:0-1)", 2),
        ("gpu:a100:3(IDX:0,2-3)", 3),
        ("gpu:2080:1(IDX:0),gpu:t4:2(IDX:1-2)", 3),
        ("shard:4(0/4),gpu(CNT:2)", 2),
    ],
)
def test_gpus_are_read_from_the_jobs_details(granted, gpus):
    details = (
        f"   NumNodes=2\n   JOB_GRES=gpu:9\n     Nodes=n[1-2] CPU_IDs=0-1 Mem=0 GRES={granted}\n   MinCPUsNode=1\n"
    )
    assert gpus_by_node_list(details) == {"n[1-2]": gpus}


@pytest.mark.parametrize(
    ("named", "chosen"),
    [(["fd00::2", "10.0.0.2"], "10.0.0.2"), (["127.0.1.1"], "172.17.0.1"), (["fd00::2"], "fd00::2")],
)
def test_address_is_one_that_other_nodes_can_reach(monkeypatch, named, chosen):
    held = ["127.0.0.1", "fe80::1%eth0", "fd00::2", "172.17.0.1", "10.0.0.2"]
    monkeypatch.setattr(
        psutil, "net_if_addrs", lambda: {"all": [SimpleNamespace(family=socket.AF_INET, address=a) for a in held]}
    )
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 0)) for address in named])
    assert own_address(["node"]) == chosen
