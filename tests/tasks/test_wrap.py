import shlex
import subprocess
import sys

import pytest

from isaac_tune import ConfigError
from isaac_tune.cli.main import build_parser
from isaac_tune.compat.job_resources import deal_jobs
from isaac_tune.compat.job_text import split_jobs
from isaac_tune.resources import NodeInfo

HEAD = NodeInfo("0", "head", 4, 0, 2**34)
SMALL, LARGE = NodeInfo("1", "small", 8, 1, 2**35), NodeInfo("2", "large", 16, 4, 2**36)


def parse(line):
    return build_parser("wrap").parse_all(shlex.split(line))


@pytest.mark.parametrize(
    ("typed", "jobs"),
    [
        ("./a.sh -p x.py+./a.sh -p y.py", ["./a.sh -p x.py", "./a.sh -p y.py"]),
        ("train +a=1 ++b=2 lr=1e+5+train c=3", ["train +a=1 ++b=2 lr=1e+5", "train c=3"]),
        ("train tag=a+sh + other +x=1", ["train tag=a+sh", "other +x=1"]),
        ("train t=10:00+02:00 +hydra/launcher=x g++ a+b0", ["train t=10:00+02:00 +hydra/launcher=x g++ a+b0"]),
        ("train a+ other b", ["train a", "other b"]),
        ("train dims=[1,2]+train ''", ["train 'dims=[1,2]'", "train ''"]),
        ("train --note 'a + sh' '$HOME'", ["train --note 'a + sh' '$HOME'"]),
        ("""'cd a && train "x + y" + train $B'""", ['cd a && train "x + y"', "train $B"]),
        ("'train 1e+5+train +k=v'", ["train 1e+5", "train +k=v"]),
        ("'train a' + 'train b' +", ["train a", "train b"]),
        ("train --output-dir x --test -h", ["train --output-dir x --test -h"]),
    ],
)
def test_plus_separates_jobs_but_not_overrides_or_numbers(typed, jobs):
    assert split_jobs(parse(f"--sub-jobs {typed}").sub_jobs) == jobs


@pytest.mark.parametrize(
    ("flags", "nodes", "shares"),
    [
        ("", [HEAD, SMALL, LARGE], [(4, 16, 0, "2"), (1, 8, 0, "1"), (4, 16, 0, "2")]),
        ("--num_workers 2", [SMALL, LARGE], [(2, 8, 0, "2"), (0.5, 4, 0, "1"), (2, 8, 0, "2")]),
        ("--num_workers 4 1", [SMALL, LARGE], [(1, 4, 0, "2"), (1, 8, 0, "1"), (1, 4, 0, "2")]),
        ("--gpu_per_worker 1", [HEAD, LARGE], [(1, 4, 0, None)] * 3),
        ("--cpu_per_worker 2 --ram_gb_per_worker 1.5", [LARGE], [(1, 2, 1610612736, None)] * 3),
        ("--num_workers 8", [HEAD], [(0, 0.5, 0, None)] * 3),
    ],
)
def test_each_job_gets_a_workers_share_of_a_node(flags, nodes, shares):
    tasks = deal_jobs(["a", "b", "c"], parse(flags), nodes).tasks
    assert [(task.num_gpus, task.num_cpus, task.memory, task.node.wanted_id) for task in tasks] == shares


def test_without_jobs_every_worker_is_checked():
    tasks = deal_jobs([], parse("--test --gpu_per_worker 1"), [HEAD, SMALL, LARGE]).tasks
    assert sorted(task.node.wanted_id for task in tasks) == ["1", "2", "2", "2", "2"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--num_workers 0", "too small"), ("--gpu_per_worker 1.5", "cannot be reserved"), ("--num_workers 1 1", "1 node")],
)
def test_impossible_flags_are_refused(flags, message):
    with pytest.raises(ConfigError, match=message):
        deal_jobs(["a"], parse(flags), [LARGE])


@pytest.mark.parametrize("module", ["task_runner", "wrap_resources"])
def test_help_does_not_load_ray(module):
    command = [sys.executable, "-X", "importtime", "-m", f"isaac_tune.{module}", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--ray_address" in done.stdout
    assert "ray" not in [line.split()[-1] for line in done.stderr.splitlines()]
