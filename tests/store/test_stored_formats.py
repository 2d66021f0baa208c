"""Folders that earlier versions wrote. They are never regenerated."""

import shutil
import sys

import pytest
import yaml

from isaac_tune import read_result
from tests.support.helpers import ROOT, SUPPORT


@pytest.fixture
def stored(project):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", project / "out")


def test_format_1_opens_whole(stored):
    result = read_result(stored)
    assert [run.outcome for run in result.runs] == [
        "completed",
        "crashed",
        "interrupted",
        *["completed"] * 3,
        "stopped",
        *["completed"] * 8,
    ]
    assert (result.state, result.verdict, result.defaults.scores) == ("finished", "gain", [-3, -3])
    assert (result.best.params, result.best.score) == ({"x": 3.11337, "fault": "none"}, pytest.approx(1 - 0.11337**2))
    assert result.best.checkpoint == stored / "runs/0011/work/logs/fake/run/model_9.pt"
    assert result.best.checkpoint.is_file()
    assert result.runs[1].reason.startswith("out of memory")


def test_format_1_is_extended(stored, project, sweep, monkeypatch):
    shutil.copy(SUPPORT / "fake_trainer.py", project / "train.py")
    shutil.copy(SUPPORT / "trainer_kit.py", project)
    monkeypatch.setenv("PATH", sys.executable.rpartition("/")[0], prepend=":")
    before = read_result(stored).runs
    settings = yaml.safe_load((ROOT / "tests/fixtures/format-1.yaml").read_text())
    after = sweep(**settings | {"strategy": "auto", "num_samples": 20}).runs
    assert (after[:15], len(after)) == (before, 21)
