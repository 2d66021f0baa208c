"""The commands of docs/first-sweep.md, on real Isaac Lab with a small budget. docs/development.md says how to run it."""

import os
import re
import shlex
import subprocess
import urllib.request
from pathlib import Path

import pytest

from isaac_tune import read_result
from tests.support.helpers import ROOT, cli, commit_all, git, start_cli, wait_until, write_files
from tests.support.playing import assert_plays

pytestmark = pytest.mark.isaac_lab

PAGE = (ROOT / "docs/first-sweep.md").read_text().replace("--runs 15", "--runs 15 --cpu").replace("20 runs", "4 runs")
COMMANDS = [shlex.split(line) for line in re.findall(r"^isaac-tune (.*)", PAGE, re.MULTILINE)]


def do(words):
    done = cli(*words)
    print("$ isaac-tune", shlex.join(words), f"\n{done.stdout}{done.stderr}")
    assert done.returncode == 0
    return done.stdout


def edit(old, new):
    text, changes = re.subn(old, new, Path("sweep.yaml").read_text())
    assert changes == 1
    Path("sweep.yaml").write_text(text)


@pytest.mark.timeout(1800)
def test_from_init_to_a_played_policy(project):
    init, check, run, status, watch, add, report, compare, run_further, go_on, play, best = COMMANDS
    write_files(project, {"README.md": "A project."})
    if environment := os.environ.get("ISAAC_TUNE_TEST_UV_ENVIRONMENT"):
        write_files(project, {"pyproject.toml": '[project]\nname = "walker"\nversion = "1"', ".gitignore": ".venv"})
        (project / ".venv").symlink_to(environment)
        subprocess.run(["uv", "lock"], check=True)
    commit_all(project)
    do(init)
    edit("compute_budget: 15 runs", "compute_budget: 3 runs")
    edit(r"  iterations: \d+", "  iterations: 70")
    edit("agent.device: cpu", "agent.device: cpu\n  agent.save_interval: 5")
    do(check)

    with start_cli(*run):  # it is killed at the end of this block
        wait_until(lambda: list(project.glob("sweeps/first/runs/0001/work/logs/**/model_10.pt")), 400)
        assert "running" in do(status)
        with start_cli(*watch, "--port", 0) as server:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
                assert b"Running now" in page.read()
        do(add)
    do(run)
    first = read_result("sweeps/first")
    assert any(run.continued and run.outcome == "completed" for run in first.runs)
    assert [run.params["agent.algorithm.schedule"] for run in first.runs if run.is_hunch] == ["fixed"]
    do(report)
    assert "defaults" in do(compare)

    edit(r"one_minus_gamma: \{loguniform: \[(.*), .*\]", r"one_minus_gamma: {loguniform: [\1, 0.2]")
    assert "Kept:" in do(run_further)
    assert len(read_result("sweeps/first").runs) > len(first.runs)
    do(go_on)
    assert [run.last_step for run in read_result("sweeps/first").longer_runs] == [139]
    assert_plays(shlex.split(do(play)), project.parent / "play.log")
    assert "hydra_args" in do(best)
    assert git(project, "status", "--porcelain").split() == ["??", "sweep.yaml"]
