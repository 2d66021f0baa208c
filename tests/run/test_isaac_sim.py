"""What Isaac Sim's scripts need. It cannot run in a test, so these do what those scripts do."""

import importlib.metadata
import os
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from isaac_tune import ConfigError, Sweep, load_sweep
from isaac_tune.cli.main import main
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Outcome, RunPlan
from isaac_tune.run.launch import prepare_launch
from isaac_tune.run.outcome import RunEnding
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import RunFolder, SweepFolder
from isaac_tune.store.state import Run
from isaac_tune.sweep.run_specs import RunSpecs
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import resolve
from tests.support.helpers import CLI, SUPPORT, wait_until, write_files, write_sweep


def launch_of(argv, project, **options):
    return prepare_launch(RunSpec(Arguments.parse(argv), RunFolder(project / "run"), project, resolve(argv), **options))


@pytest.mark.parametrize("term", [None, "dumb", "unknown", "xterm-of-another-machine"])
def test_launcher_that_sets_tab_stops_gets_a_terminal(script_sweep, project, monkeypatch, term):
    monkeypatch.delenv("TERM", raising=False)
    if term:
        monkeypatch.setenv("TERM", term)
    write_files(project, {"isaaclab.sh": f'#!/bin/bash\nset -e\ntabs 4\nshift\n{sys.executable} "$@"'})
    (project / "isaaclab.sh").chmod(0o755)
    assert subprocess.run(["./isaaclab.sh", "-p", "-V"], capture_output=True).returncode == 1
    assert script_sweep("Log().curve([1])", {}, command="./isaaclab.sh -p train.py").best.score == 1


@pytest.mark.parametrize("start", ["docker run", "sudo /usr/bin/podman container run", "docker --context lab run"])
def test_container_gets_an_init_process_and_a_terminal(project, monkeypatch, start):
    monkeypatch.delenv("TERM", raising=False)
    words = launch_of([*start.split(), "--rm", "lab", "train", "run"], project).argv
    after_run = words[len(start.split()) :]
    assert (after_run[0], "--env=TERM=xterm" in after_run, after_run[-4:]) == (
        "--init",
        True,
        ["--rm", "lab", "train", "run"],
    )
    assert launch_of(["apptainer", "exec", "lab.sif"], project).environment["APPTAINERENV_TERM"] == "xterm"
    assert launch_of(["docker", "exec", "lab", "run"], project).argv == ["docker", "exec", "lab", "run"]
    assert "--init" not in launch_of(["docker", "run", "--init=false", "lab"], project).argv


def test_searched_variable_reaches_a_trainer_in_docker(project):
    env = {"LR": {"choice": ["0.1", "0.2"]}, "DOCKER_HOST": "unix:///run/lab.sock"}
    sweep = Sweep(command="python train.py", container="docker run lab", metric="reward", env=env)
    specs = RunSpecs(resolved(sweep), SweepFolder.at(project / "out"), project)
    (key,) = resolved(sweep).space.dimensions
    words = prepare_launch(specs.spec(specs.new_run("0001", RunPlan({key: "0.2"})), None)).argv
    assert "--env=LR=0.2" in words[: words.index("lab")]
    assert not any("DOCKER_HOST" in word for word in words)  # a fixed one may be the client's, or a secret


def test_bounds_admit_isaac_sims_pins():
    """scripts/resolve_with_isaac_sim.sh asks a real resolver."""
    required = {line.name: line.specifier for line in map(Requirement, importlib.metadata.requires("isaac_tune"))}
    pins = [("psutil", "5.9.8"), ("numpy", "1.26.0"), ("numpy", "2.3.1"), ("ray", "2.52.1"), ("ray", "2.59.0")]
    assert [pin for pin in pins if pin[1] not in required[pin[0]]] == []


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.slow
def test_packages_of_an_activated_isaac_sim_reach_the_trainer_and_not_us(project, tmp_path, command):
    bundle = tmp_path / "sim/exts/omni.pip.compute/pip_prebundle"
    write_files(
        bundle,
        {f"{name}/__init__.py": "raise SystemExit('built for another Python')" for name in ("numpy", "psutil", "yaml")},
    )
    path = f"{bundle}:{SUPPORT}"
    source = f"import os; assert os.environ['PYTHONPATH'].endswith({path!r}); import trainer_kit; trainer_kit.Log().curve([1])"
    write_sweep(project, {}, command=[sys.executable, "-c", source])
    done = subprocess.run(
        [*CLI, command, "--cfg_file", "sweep.yaml"], env=os.environ | {"PYTHONPATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("isaaclab train --rl_library rsl_rl", ["--device", "cuda:3", "agent.device=cuda:3"]),
        ("isaaclab train --rl_library skrl --device cuda", ["--device", "cuda:3"]),
        ("python train.py --gpu=cuda:0", ["--gpu=cuda:3"]),
    ],
)
def test_unmasked_run_sees_every_gpu_and_is_told_its_own(project, monkeypatch, command, ending):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    argv = resolved(Sweep(command=command, mask_gpus=False)).arguments({}).words
    launch = launch_of(argv, project, gpus=1, masks_gpus=False)
    assert (launch.argv[-len(ending) :], "CUDA_VISIBLE_DEVICES" in launch.environment) == (ending, False)


def test_unmasked_run_that_cannot_be_told_its_gpu_is_refused():
    with pytest.raises(ConfigError, match="no argument names a device"):
        Sweep(command="python train.py", mask_gpus=False)


def test_check_runs_on_the_last_gpu_and_refuses_a_device_that_a_run_will_not_have(project, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    source = "import os, trainer_kit; trainer_kit.Log().curve([int(os.environ['CUDA_VISIBLE_DEVICES'])])"
    write_sweep(project, {}, command=[sys.executable, "-c", source], env={"PYTHONPATH": str(SUPPORT)})
    assert (main(["check", "--cfg_file", "sweep.yaml"]), "last 6 at" in capsys.readouterr().out) == (0, True)
    write_sweep(project, {"device": "cuda:1"})
    assert (main(["check", "--cfg_file", "sweep.yaml"]), "Write cuda:0" in capsys.readouterr().out) == (2, True)
    assert main(["check", "--cfg_file", "sweep.yaml", "--gpus_per_trial", "2"]) == 0


def test_first_start_on_a_node_may_compile_shaders_unless_the_user_set_the_limit(project):
    def limit(node, **settings):
        logged = Run("1", RunPlan({}), node="a")
        logged.live.steps.append(0)
        logged.live.values.append(0)
        specs = RunSpecs(resolved(Sweep(command="t", **settings)), SweepFolder.at("out"), project)
        return specs.spec(Run("2", RunPlan({}), node=node), None, [logged]).limits.startup

    assert (limit("a"), limit("b"), limit("b", process_response_timeout=600)) == (600, 2700, 600)


@pytest.mark.parametrize(
    ("files", "command", "task", "has_log_interval"),
    [
        (
            ["isaaclab.sh", "scripts/reinforcement_learning/sb3/train.py"],
            "./isaaclab.sh -p scripts/reinforcement_learning/sb3/train.py --headless",
            "Isaac-Cartpole-v0",
            False,
        ),
        (["scripts/sb3/train.py"], "python scripts/sb3/train.py --headless", "Isaac-Cartpole-v0", False),
        ([], "isaaclab train --rl_library sb3", "Isaac-Cartpole", True),
    ],
    ids=["checkout", "external project", "3.0"],
)
def test_init_writes_what_runs_in_this_project(project, files, command, task, has_log_interval):
    write_files(project, dict.fromkeys(files, ""))
    assert main(["init", "--rl_library", "sb3"]) == 0
    sweep = load_sweep("sweep.yaml")
    assert (" ".join(sweep.command), sweep.runner_args["--task"]) == (command, task)
    assert ("--log_interval" in sweep.runner_args, advice_on(resolved(sweep), project)) == (has_log_interval, [])


def test_container_sees_its_runs_gpu_and_is_removed_when_the_run_is_ended(start_script, tmp_path):
    docker = tmp_path / "docker"
    docker.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n[ "$1" = rm ] || exec sleep 600')
    docker.chmod(0o755)
    monitor = start_script("", wrapper=[str(docker), "run", "--gpus", "all", "lab"], options={"visible_gpus": "3"})
    wait_until((tmp_path / "calls").exists)
    monitor.close(RunEnding(Outcome.INTERRUPTED))
    started, removed = (line.split() for line in (tmp_path / "calls").read_text().splitlines())
    assert "--env=CUDA_VISIBLE_DEVICES=3" in started
    assert (removed[:2], f"--name={removed[2]}" in started) == (["rm", "--force"], True)
