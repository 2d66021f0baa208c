"""With W&B's real package, offline."""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isaac_tune.cli.main import main
from isaac_tune.sources.files import open_source, source_files_under
from isaac_tune.sources.setting import EITHER, Scalars
from tests.support.helpers import SUPPORT, WANDB_OFFLINE, wait_until, write_files, write_sweep

WANDB = Scalars(source="wandb")


@pytest.fixture(scope="module")
def real_file(tmp_path_factory):
    """The long text makes a record span three blocks."""
    folder = tmp_path_factory.mktemp("wandb")
    source = """if True:
        import wandb
        run = wandb.init()
        run.log({"loss": float("nan"), "sizes": wandb.Histogram([1, 2]), "name": "a"}, step=3)
        for i in range(1, 151):
            run.log({"eval": {"reward": i / 2}, "frames": 64 * i, "text": "x" * (70_000 if i == 9 else 9)}, step=5 * i)
    """
    subprocess.run([sys.executable, "-c", source], cwd=folder, env=os.environ | WANDB_OFFLINE, check=True)
    (path,) = source_files_under(folder, scalars=WANDB)
    return path


def rewards(source, final=False):
    return [(step, value) for _, tag, step, value in source.read_new(final) if tag == "eval.reward"]


def test_numbers_are_read_at_wandbs_step_or_at_a_named_one(real_file):
    scalars = list(open_source(real_file, WANDB).read_new())
    assert {tag for _, tag, _, _ in scalars} == {"loss", "eval.reward", "frames"}
    assert (scalars[0][2], math.isnan(scalars[0][3])) == (3, True)
    assert scalars[0][0] == pytest.approx(real_file.stat().st_mtime, abs=120)
    by_frames = open_source(real_file, Scalars(source="wandb", step="frames"))
    assert rewards(by_frames) == [(64 * i, i / 2) for i in range(1, 151)]


@settings(max_examples=15)
@given(st.lists(st.floats(0, 1), max_size=6), st.none() | st.floats(0.01, 0.99))
def test_growing_file_gives_each_value_once_and_damage_gives_no_false_one(real_file, cuts, damage):
    data = bytearray(real_file.read_bytes())
    if damage:
        data[int(damage * len(data))] ^= 0x55
    with tempfile.TemporaryDirectory() as folder, Path(folder, real_file.name).open("wb", buffering=0) as file:
        source, seen = open_source(Path(file.name), WANDB), []
        for cut in [*sorted(cuts), 1]:
            file.write(data[file.tell() : int(cut * len(data))])
            seen += rewards(source)
    written = [(5 * i, i / 2) for i in range(1, 151)]
    assert seen == [point for point in written if point in seen or not damage]
    assert seen


def test_live_run_outside_its_folder_is_followed_yields_to_tensorboard_and_can_freeze(start_script, finish, tmp_path):
    source = f"""
        os.environ.update({WANDB_OFFLINE})
        import wandb
        run = wandb.init(dir={str(tmp_path)!r})
        for i in range(3):
            run.log({{"reward": 100, "energy": 7}})
        wait_for("seen")
        Log().curve([1, 2], first_step=50)
        wait_for("seen again")
        hang()
    """
    monitor = start_script(source, trainer={"scalars": EITHER}, freeze=60)
    for step, mark in [(2, "seen"), (51, "seen again")]:
        wait_until(lambda step=step: monitor.poll().last_step == step)
        (monitor.reader.spec.folder.work / mark).touch()
    result = finish(monitor)
    assert (result.outcome, list(result.curve.values), result.warnings) == ("frozen", [1, 2], [])
    assert monitor.reader.latest["energy"] == 7


@pytest.mark.parametrize(("size", "is_held_back"), [(0, True), (32_768, True), (32_000, False)])
def test_silence_of_an_older_wandb_that_writes_only_whole_blocks_is_no_freeze(real_file, tmp_path, size, is_held_back):
    (tmp_path / real_file.name).write_bytes(real_file.read_bytes()[:size])
    source = open_source(tmp_path / real_file.name, WANDB)
    rewards(source)
    assert (source.delay > 600) == is_held_back


def test_check_names_wandb_and_a_missing_package(real_file, project, capsys, monkeypatch):
    script = f"import shutil, time; time.sleep(0.02); shutil.copy({str(real_file)!r}, '.')"
    sweep = {"command": [sys.executable, "-c", script], "env": {"PYTHONPATH": str(SUPPORT)}, "metric": "eval.reward"}
    write_sweep(project, {}, **sweep)
    assert main(["check", "--cfg_file", "sweep.yaml"]) == 1
    assert "scalars: {source: wandb, step: frames}" in capsys.readouterr().out

    for name in ("wandb", "wandb.proto.wandb_internal_pb2"):
        monkeypatch.setitem(sys.modules, name, None)
    write_sweep(project, {}, **sweep, trainer={"scalars": "wandb"})
    wandb_sweep = {"method": "grid", "metric": {"name": "loss"}, "parameters": {"x": {"values": [1, 2]}}}
    write_files(project, {"theirs.yaml": json.dumps(wandb_sweep | {"command": sweep["command"]})})
    for name, code in [("sweep.yaml", 2), ("theirs.yaml", 1)]:  # the latter's trainer might have logged TensorBoard
        assert main(["check", "--cfg_file", name]) == code
        assert "pip install wandb" in "".join(capsys.readouterr())
