import json
import os
import shutil
import subprocess
import sys

import pytest

from isaac_tune.model import RunPlan
from isaac_tune.report.loggers.tensorboard import TensorBoardLog, run_name
from isaac_tune.sources.tensorboard import EventFile
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.state import Run
from tests.report.servers import serving
from tests.support.helpers import wait_until


def logged_sweep(sweep, hydra_args, **settings):
    return sweep(hydra_args, observers=[TensorBoardLog(SweepFolder.at("out"))], **settings).dir


def test_tensorboard_shows_readable_names_with_parameters_and_scores(sweep, tmp_path):
    folder = logged_sweep(sweep, {"x": {"choice": [2, 4]}, "net.dims": {"choice": [[8, 8]]}, "oom_above": 3})
    moved = folder.rename(tmp_path / "moved")
    names = ["0001 x=2 dims=[8,8]", "0002 x=4 dims=[8,8]"]
    query = {"allowedStatuses": ["STATUS_SUCCESS", "STATUS_FAILURE"], "startIndex": 0, "sliceSize": 10}
    with serving(sys.executable, "-m", "tensorboard.main", "--logdir", moved) as fetch:

        def loaded_groups():
            groups = (fetch("/data/plugin/hparams/session_groups", request=json.dumps(query)) or {}).get(
                "sessionGroups", []
            )
            return groups if len(groups) == 2 else None

        completed, crashed = wait_until(loaded_groups)
        curve = fetch("/data/plugin/scalars/scalars", run=f"tensorboard/{names[0]}", tag="reward")
    assert [completed["name"], crashed["name"]] == names
    assert completed["hparams"] == {"x": 2, "net.dims": "[8,8]", "sweep/outcome": "completed", "sweep/role": "search"}
    scores = [{each["name"]["tag"]: each["value"] for each in group["metricValues"]} for group in (completed, crashed)]
    assert scores == [{"reward": 2, "(sweep)/score": 2}, {"reward": 4}]
    assert [point[1:] for point in curve] == [[step, 2] for step in range(5)]


def test_resume_writes_what_is_missing_from_the_journal_where_the_logs_are_gone(sweep):
    folder = sweep({"x": {"choice": [2]}}).dir
    shutil.rmtree(folder / "runs/0001/work")
    logged_sweep(sweep, {"x": {"choice": [2]}})
    (events,) = (folder / "tensorboard/0001 x=2").iterdir()
    scalars = [scalar[1:] for scalar in EventFile(events).read_new()]
    assert scalars == [*(("reward", step, 2) for step in range(5)), ("(sweep)/score", 0, 2)]


@pytest.mark.in_memory
def test_each_run_keeps_one_folder_when_a_key_joins_the_search(sweep, project):
    logged_sweep(sweep, {"x": {"choice": [1, 2]}, "actor.dims": 8, "critic.dims": {"choice": [4]}})
    (project / "out/tensorboard/0001 my notes").mkdir()
    logged_sweep(sweep, {"x": {"choice": [1, 2]}, "actor.dims": {"choice": [8, 16]}, "critic.dims": {"choice": [4]}})
    names = sorted(os.listdir(project / "out/tensorboard"))
    assert [name[:4] for name in names] == ["0001", "0001", "0002", "0003", "0004"]
    assert names[0] == "0001 my notes"
    assert set(names[1].split()) == {"0001", "x=1", "actor.dims=8", "critic.dims=4"}


def test_sweep_goes_on_when_its_tensorboard_folder_cannot_be_written(sweep, project):
    (project / "out").mkdir()
    (project / "out/tensorboard").write_text("a file in the way")
    assert sweep({"x": {"choice": [2]}}, observers=[TensorBoardLog(SweepFolder.at("out"))]).best.score == 2


def test_name_is_one_short_harmless_folder_name():
    name = run_name(Run("0007", RunPlan({"path": "../<b>\x1b"} | {f"key{index}": "é" * 99 for index in range(9)})), ())
    assert name.startswith("0007 path=..__b__ key0=")
    assert os.sep not in name
    assert len(name.encode()) <= 120


def test_writing_needs_neither_torch_nor_tensorflow():
    source = "import sys, isaac_tune.report.loggers.tensorboard; print(*{'torch', 'tensorflow', 'optuna'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", source], text=True).strip() == ""
