"""The case of docs/idle.md, on real RLlib. Opt-in: docs/development.md says how."""

import os
import shutil
import sys

import pytest

from tests.support.helpers import ROOT, cli, start_cli, status, wait_until

pytestmark = pytest.mark.skipif(not os.environ.get("ISAAC_TUNE_TEST_RLLIB"), reason="opt-in: needs ray[rllib]")

RUN = ("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")


@pytest.fixture
def source(project, monkeypatch):
    shutil.copytree(ROOT / "examples" / "rllib", project, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    return (project / "train.py").read_text().splitlines()


def test_blocking_call_in_a_worker_of_the_trainers_own_ray_is_named(project, source):
    line = next(number for number, text in enumerate(source, start=1) if "cpu_percent" in text)
    with start_cli(*RUN) as driver:
        wait_until(lambda: (project / "out" / "live.json").exists())
        wait_until(lambda: "waits_at" in (project / "out" / "live.json").read_text(), 300)
        cli("stop", "out")
        driver.wait()
    assert (
        f"sat idle, with next to no CPU or GPU use for 10 s, waiting at {project}/train.py:{line} in "
        in status("out")["findings"][0]
    )


def test_without_it_a_sweep_of_throughput_finds_the_best_setting(project, source):
    (project / "train.py").write_text("\n".join(text for text in source if "cpu_percent" not in text))
    through_slurm = ("slurm", "--wait", "--cpus-per-task", 2, "--") if os.environ.get("WITH_SLURM_ISOLATED") else ()
    done = cli(*through_slurm, *RUN)
    assert done.returncode == 0, done.stdout + done.stderr
    result = status("out")
    print([(run["params"], run["score"]) for run in result["runs"]])
    assert [run["outcome"] for run in result["runs"]] == ["completed"] * 4
    # Which setting is fastest depends on the machine, but none is slower than its 8 x 2,048 steps over its whole time.
    assert all(run["score"] > 8 * 2048 / (run["ended"] - run["started"]) for run in result["runs"])
    assert result["best"]["score"] == max(run["score"] for run in result["runs"])
