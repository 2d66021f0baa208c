"""A trainer finds what it would find by hand, and what it writes stays with its run."""

import os
import shutil
import stat
import subprocess
import sys

import pytest
import yaml

from isaac_tune import ConfigError, Sweep
from isaac_tune.project import run_copy
from isaac_tune.project.run_copy import CopySource, make_copy, remove_copy
from isaac_tune.store.paths import RunFolder
from tests.support.helpers import contents, outcomes, write_files, write_sparse

TWO = {"x": {"choice": [2, 1]}}
MINE = "the user's own model"


@pytest.mark.parametrize(
    "path",
    [
        "'checkpoints/best.pt'",
        "'models/ppo_10000000/best.pt'",
        "'exp_20260101/model.pt'",
        "'linked/best.pt'",
        "'alias/best.pt'",
        "'absolute.pt'",
        "__import__('pathlib').Path(__file__).resolve().parent / 'checkpoints/best.pt'",
        "__import__('paths').ROOT / 'checkpoints/best.pt'",
    ],
)
def test_model_of_the_user_is_read_but_never_overwritten(script_sweep, project, tmp_path, path):
    models = ["checkpoints/best.pt", "models/ppo_10000000/best.pt", "exp_20260101/model.pt", "../scratch/best.pt"]
    write_files(project, dict.fromkeys(models, MINE))
    write_files(project, {"paths.py": "import pathlib\nROOT = pathlib.Path(__file__).resolve().parent"})
    (project / "linked").symlink_to(tmp_path / "scratch")
    (project / "alias").symlink_to(project / "checkpoints")
    (project / "absolute.pt").symlink_to(project / "checkpoints/best.pt")
    before = contents(tmp_path, "out", "train.py")
    result = script_sweep(
        f"path = {path}\nassert open(path).read() == {MINE!r}; open(path, 'w').write(str(x)); Log().curve([x])", TWO
    )
    assert contents(tmp_path, "out", "train.py") == before
    assert [run.checkpoint.read_text() for run in result.runs] == ["2", "1"]
    assert result.warnings == []


def test_runs_do_not_resume_from_each_others_files_and_keep_only_their_own(script_sweep, project):
    write_files(project, {"checkpoints/old.pt": MINE, "src/a.py": "", "notes.csv": "a\n"})
    source = """
        assert os.listdir("checkpoints") == ["old.pt"]
        open("checkpoints/last.pt", "w").write("new"); open("notes.csv", "a").write("b\\n"); Log().curve([x])
    """
    result = script_sweep(source, TWO)
    assert outcomes(result) == ["completed"] * 2
    kept = contents(result.runs[0].dir / "work", "logs")
    assert kept == {"checkpoints": False, "checkpoints/last.pt": b"new", "notes.csv": b"a\nb\n"}


def test_absolute_path_in_an_argument_is_written_to_as_by_hand(script_sweep, project):
    write_files(project, {"models/best.pt": MINE})
    source = "open(arg('--out'), 'w').write('new'); Log().curve([1])"
    script_sweep(source, {}, runner_args={"--out": str(project / "models/best.pt")})
    assert (project / "models/best.pt").read_text() == "new"


@pytest.mark.parametrize("script", ["{project}/train.py", "../project/train.py"])
def test_script_runs_from_the_copy_however_the_command_names_it(script_sweep, project, script):
    source = "open(os.path.join(os.path.dirname(__file__), 'model.pt'), 'w').close(); Log().curve([1])"
    result = script_sweep(source, {}, command=[sys.executable, script.format(project=project)])
    assert (result.best.checkpoint, (project / "model.pt").exists()) == (result.runs[0].dir / "work/model.pt", False)


@pytest.mark.parametrize(
    ("files", "line"),
    [
        (["data/a/motions.npy", "data/b.npy"], "shared_dirs: [cache, data]"),
        (["source/robot/meshes/a.usd", "huge.pt"], "shared_dirs: [cache, huge.pt, source/robot/meshes]"),
        (["results/1/model.pt", "results/1/events.out.tfevents.1"], "private_dirs: [results]"),
        ([f"{number}.npy" for number in range(9)], "max_project_size: 181GiB"),
    ],
)
def test_project_past_the_limit_is_refused_with_the_line_that_lets_it_start(script_sweep, project, files, line):
    write_files(project, {"source/robot/env.py": ""})
    for number, name in enumerate(files):
        write_sparse(project / name, 20 * 2**30 + number)
    with pytest.raises(ConfigError, match="The limit is 10 GiB") as refusal:
        script_sweep("Log().curve([1])", {}, shared_dirs=["cache"])
    assert (f"\n  {line}" in str(refusal.value), (project / "out").exists()) == (True, False), refusal.value
    if "_dirs" in line:
        assert script_sweep("Log().curve([1])", {}, **yaml.safe_load(line)).best.score == 1


def test_limit_can_be_raised(script_sweep, project):
    write_sparse(project / "data.npy", 2**20)
    source = "Log().curve([os.path.getsize('data.npy')]); open('data.npy', 'w').close()"
    with pytest.raises(ConfigError, match="shared_dirs"):
        script_sweep(source, {}, max_project_size="1MB")
    assert script_sweep(source, {}, max_project_size="2MB").best.score == (project / "data.npy").stat().st_size


@pytest.mark.parametrize("marks", [["pyvenv.cfg"], ["conda-meta/history"], ["kit/kit", "python.sh"]])
def test_environment_of_any_name_and_size_is_used_in_place(script_sweep, project, marks):
    write_files(project / "tools/any", dict.fromkeys(marks, ""))
    write_sparse(project / "tools/any/lib.so", 30 * 2**30)
    source = f"assert os.path.realpath('tools/any') == '{project}/tools/any'; Log().curve([1])"
    assert os.listdir(script_sweep(source, {}).runs[0].dir / "work") == ["logs"]


def test_shared_folder_is_the_projects_own(script_sweep, project):
    result = script_sweep(
        "open(f'cache/{x}.pt', 'w').close(); Log().curve([len(os.listdir('cache'))])", TWO, shared_dirs="cache"
    )
    assert ([run.score for run in result.runs], result.warnings) == ([1, 2], [])
    assert sorted(os.listdir(project / "cache")) == ["1.pt", "2.pt"]


def test_folder_that_is_listed_after_the_snapshot_was_taken_is_shared_or_private_from_then_on(script_sweep, project):
    write_files(project, {"cache/a": "", "weights/old.pt": MINE})
    source = "open(f'cache/{x}', 'w').close(); Log().curve([len(os.listdir('weights'))])"
    script_sweep(source, TWO, num_samples=1)
    result = script_sweep(source, TWO, shared_dirs="cache", private_dirs="weights")
    assert ([run.score for run in result.runs], sorted(os.listdir(project / "cache"))) == ([1, 0], ["1", "a"])


def test_sweep_whose_folder_is_the_project_copies_none_of_its_own_files(script_sweep):
    source = "Log().curve([len({'code', 'journal.jsonl'} & set(os.listdir()))])"
    assert [run.score for run in script_sweep(source, TWO, folder=".").runs] == [0, 0]


@pytest.mark.parametrize("name", ["/data", "../data", "."])
def test_shared_folder_outside_the_project_is_refused(name):
    with pytest.raises(ConfigError, match="not inside the project"):
        Sweep(command="t", shared_dirs=name)


def test_script_that_looks_above_the_project_still_finds_its_neighbour(script_sweep, tmp_path):
    write_files(tmp_path, {"lib/beside.py": "VALUE = 7"})
    source = """
        import pathlib
        sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "lib"))
        import beside; Log().curve([beside.VALUE])
    """
    assert script_sweep(source, {}).best.score == 7


def test_shell_script_that_changes_to_its_own_folder_stays_in_the_copy(script_sweep, project):
    write_files(project, {"go.sh": f'#!/bin/sh\ncd "$(dirname "$0")" && exec {sys.executable} train.py'})
    (project / "go.sh").chmod(0o755)
    assert script_sweep("Log().curve([3])", {}, command="./go.sh").best.score == 3
    assert not (project / "logs").exists()


def test_clearing_up_never_follows_a_link_that_the_trainer_made(script_sweep, project):
    write_files(project, {"assets/robot.usd": MINE})
    source = f"import shutil; shutil.rmtree('assets'); os.symlink('{project}/assets', 'assets'); Log().curve([1])"
    script_sweep(source, {})
    assert (project / "assets/robot.usd").read_text() == MINE


def test_copies_are_removed_from_a_file_system_that_keeps_whole_seconds(script_sweep, project, monkeypatch):
    def copy_as_on_lustre(source, target, copy=run_copy.copy_tree):
        copy(source, target)
        for path in target.rglob("*"):
            os.utime(path, (int(path.stat().st_mtime),) * 2)

    monkeypatch.setattr(run_copy, "copy_tree", copy_as_on_lustre)
    write_files(project, {"old/model.pt": MINE, ".env": "KEY=1"})
    (run,) = script_sweep("Log().curve([1])", {}).runs
    assert (os.listdir(run.dir / "work"), run.checkpoint) == (["logs"], None)


def test_copy_that_a_kill_cut_short_is_removed(project, tmp_path):
    write_files(tmp_path / "layer/work", {"model.pt": MINE})
    run = RunFolder(tmp_path / "run")
    with pytest.raises(OSError, match="missing"):
        make_copy(CopySource([tmp_path / "layer", tmp_path / "missing"]), project, run)
    assert (run.work / "model.pt").exists()
    remove_copy(run)
    assert os.listdir(run.root) == []


def test_copy_is_never_more_readable_than_its_source(script_sweep, project, tmp_path):
    write_files(project, {"open.txt": "", "key.yaml": "a: 1", "team/notes": "", "logs/old/model.pt": ""})
    for name, mode in {"key.yaml": 0o640, "team": 0o750, "logs/old": 0o700, ".": 0o750}.items():
        (project / name).chmod(mode)
    source = f"shutil = __import__('shutil'); shutil.copytree('.', '{tmp_path}/seen'); Log().curve([1])"
    settings = {"files": {"key.yaml": {"a": 2}}, "runner_args": {"--load": "logs/old/model.pt"}}
    result = script_sweep(source, {}, folder="../out", **settings)
    names = ["open.txt", "key.yaml", "team", "logs/old", "."]
    assert [bool((tmp_path / "seen" / name).stat().st_mode & 0o077) for name in names] == [True, *[False] * 4]
    assert [path.name for path in (result.dir / "code").iterdir() if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("mkfs.xfs"), reason="needs root and xfsprogs")
def test_files_are_cloned_where_the_file_system_can(sweep, tmp_path, monkeypatch):
    disk, mounted = tmp_path / "disk", tmp_path / "mounted"
    write_sparse(disk, 400 * 2**20)
    mounted.mkdir()
    subprocess.run(["mkfs.xfs", "-q", disk], check=True)
    if subprocess.run(["mount", "-o", "loop", disk, mounted]).returncode:
        pytest.skip("cannot mount")
    try:
        (mounted / "data").write_bytes(os.urandom(200 * 2**20))  # a second would not fit
        monkeypatch.chdir(mounted)
        assert outcomes(sweep(TWO)) == ["completed"] * 2
    finally:
        monkeypatch.chdir(tmp_path)
        subprocess.run(["umount", "--lazy", mounted], check=True)


def test_relative_paths_work_as_by_hand(script_sweep, project):
    write_files(project, {"assets/robot.usd": "1", "logs/old/model_1.pt": "2", "../beside.txt": "3"})
    source = (
        "Log().curve([sum(int(open(path).read()) for path in ('assets/robot.usd', arg('--load'), arg('env.file')))])"
    )
    command = [sys.executable, "train.py", "--load", "logs/old/model_1.pt", "env.file=../beside.txt"]
    result = script_sweep(source, {}, command=command)
    assert (result.best.score, result.best.checkpoint) == (6, None)
