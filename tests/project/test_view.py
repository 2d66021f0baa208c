"""A trainer finds what it would find by hand, and what it writes stays with its run."""

import os
import shutil
import subprocess
import sys

import pytest

from isaac_tune import ConfigError, Sweep
from isaac_tune.project import copies, survey
from isaac_tune.project.view import ProjectView, ViewRules, remove_view
from isaac_tune.store.paths import RunFolder
from tests.support.helpers import SUPPORT, commit_all, contents, outcomes, write_files

TWO = {"x": {"choice": [2, 1]}}
MINE = "the user's own model"


@pytest.mark.parametrize(
    "path",
    [
        "'checkpoints/best.pt'",
        "'logs/run/model_9.pt'",
        "'outputs/final.pt'",
        "'linked/best.pt'",
        "'alias/best.pt'",
        "__import__('pathlib').Path(__file__).resolve().parent / 'checkpoints/best.pt'",
        "__import__('paths').ROOT / 'checkpoints/best.pt'",
    ],
)
def test_model_of_the_user_is_read_but_never_overwritten(script_sweep, project, tmp_path, path):
    write_files(project, dict.fromkeys(["checkpoints/best.pt", "logs/run/model_9.pt", "outputs/final.pt"], MINE))
    write_files(project, {"paths.py": "import pathlib\nROOT = pathlib.Path(__file__).resolve().parent"})
    write_files(tmp_path, {"scratch/best.pt": MINE})
    (project / "linked").symlink_to(tmp_path / "scratch")
    (project / "alias").symlink_to(project / "checkpoints")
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


@pytest.mark.parametrize("settings", [{"private_dirs": ["checkpoints"]}, {}])
def test_file_that_an_argument_saves_to_is_the_runs_own_however_large(script_sweep, project, monkeypatch, settings):
    monkeypatch.setattr(copies, "MOST_BYTES_OF_MODELS", 1)
    write_files(project, {"checkpoints/best.pt": MINE})
    source = "open(arg('--save'), 'w').write('new'); Log().curve([x])"
    result = script_sweep(source, TWO, runner_args={"--save": "checkpoints/best.pt"}, **settings)
    assert ((project / "checkpoints/best.pt").read_text(), result.best.checkpoint.read_text()) == (MINE, "new")


def test_large_data_is_linked_and_a_new_file_beside_it_stays_with_the_run(script_sweep, project):
    (project / "data").mkdir()
    with open(project / "data/motions.npy", "wb") as file:
        file.truncate(10 * 2**30)
    source = "assert os.path.islink(arg('--data')); open('data/cache', 'w').close(); Log().curve([os.path.getsize(arg('--data'))])"
    assert script_sweep(source, {}, runner_args={"--data": "data/motions.npy"}).best.score == 10 * 2**30
    assert os.listdir(project / "data") == ["motions.npy"]


def test_write_through_a_link_is_named_while_the_run_goes_on_and_later_runs_get_a_copy(
    script_sweep, project, monkeypatch, capsys
):
    monkeypatch.setattr(copies, "MOST_BYTES_OF_MODELS", 1)
    write_files(project, {"checkpoints/huge.pt": MINE})
    result = script_sweep(
        "open('checkpoints/huge.pt', 'a').write(str(x)); Log().curve([x] * 30, delay=0.1 * (x - 1))", TWO
    )
    said = capsys.readouterr().out
    assert said.index("checkpoints/huge.pt changed in your project") < said.index("run 0001 completed")
    assert result.warnings[0].startswith("Run 0001: checkpoints/huge.pt changed")
    assert (project / "checkpoints/huge.pt").read_text() == MINE + "2"


def test_new_model_saved_by_the_projects_real_path_is_named_unless_an_argument_gave_that_path(script_sweep, project):
    (project / "models").mkdir()
    source = f"open(f'{project}/models/{{time.time()}}.pt', 'w').close(); Log().curve([1])"
    assert "models/" in script_sweep(source, {}).warnings[0]
    assert script_sweep(source, {}, runner_args={"--out": str(project / "models")}, folder="given").warnings == []
    assert len(os.listdir(project / "models")) == 2


def test_shared_folder_is_the_projects_own(script_sweep, project):
    result = script_sweep(
        "open(f'cache/{x}.pt', 'w').close(); Log().curve([len(os.listdir('cache'))])", TWO, shared_dirs="cache"
    )
    assert ([run.score for run in result.runs], result.warnings) == ([1, 2], [])
    assert sorted(os.listdir(project / "cache")) == ["1.pt", "2.pt"]


@pytest.mark.parametrize("name", ["/data", "../data", "."])
def test_shared_folder_outside_the_project_is_refused(name):
    with pytest.raises(ConfigError, match="not inside the project"):
        Sweep(command="t", shared_dirs=name)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("base", {"--checkpoint": "logs/rsl_rl/walk/base"}),
        ("base", {"--resume": True, "--load_run": "ba.*"}),
        ("base", {"--teacher": "base"}),
        ("2026-01-02_03-04-05", {}),
    ],
)
def test_run_starts_from_an_earlier_one_under_logs(script_sweep, project, monkeypatch, name, arguments):
    monkeypatch.setattr(copies, "MOST_BYTES_OF_MODELS", 1)
    write_files(project, {f"logs/rsl_rl/walk/{name}/model_99.pt": MINE})
    source = f"Log('logs/rsl_rl/walk/new').curve([len(open('logs/rsl_rl/walk/{name}/model_99.pt').read())])"
    result = script_sweep(source, {}, runner_args=arguments)
    assert (result.best.score, result.best.checkpoint) == (len(MINE), None)


def test_large_model_in_a_log_folder_that_runs_write_to_is_never_linked(script_sweep, project, monkeypatch):
    monkeypatch.setattr(copies, "MOST_BYTES_OF_MODELS", 1)
    write_files(project, {"logs/run/model.pt": MINE})
    script_sweep("Log().curve([1]); open('logs/run/model.pt', 'w').write('new')", {})
    assert (project / "logs/run/model.pt").read_text() == MINE


def test_script_that_looks_above_the_project_still_finds_its_neighbour(script_sweep, tmp_path):
    write_files(tmp_path, {"lib/beside.py": "VALUE = 7"})
    source = """
        import pathlib
        sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "lib"))
        import beside; Log().curve([beside.VALUE])
    """
    assert script_sweep(source, {}).best.score == 7


def test_shell_script_that_changes_to_its_own_folder_stays_in_the_view(script_sweep, project):
    write_files(project, {"go.sh": f'#!/bin/sh\ncd "$(dirname "$0")" && exec {sys.executable} train.py'})
    (project / "go.sh").chmod(0o755)
    assert script_sweep("Log().curve([3])", {}, command="./go.sh").best.score == 3
    assert not (project / "logs").exists()


def test_view_of_a_project_past_the_limit_has_every_file_and_leaves_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MOST_ENTRIES", 60)
    monkeypatch.setattr(copies, "MOST_FILES", 5)
    files = {f"{folder}/deep/{number}.txt": f"{folder}{number}" for folder in "abcdef" for number in range(20)}
    write_files(project, files | {".venv/pyvenv.cfg": "", "odd name\n.txt": ""})
    (project / "circle").symlink_to(tmp_path)
    before, run = sorted(map(str, project.rglob("*"))), RunFolder(tmp_path / "run")
    ProjectView(project, run, ViewRules(), ["train"])
    assert {name: (run.work / name).read_text() for name in files} == files
    assert (run.work / ".venv").is_symlink()
    remove_view(run)
    assert (list(run.root.rglob("*")), sorted(map(str, project.rglob("*")))) == ([run.work], before)


def test_clearing_up_never_follows_a_link_that_the_trainer_made(script_sweep, project):
    write_files(project, {"assets/robot.usd": MINE})
    source = f"import shutil; shutil.rmtree('assets'); os.symlink('{project}/assets', 'assets'); Log().curve([1])"
    script_sweep(source, {})
    assert (project / "assets/robot.usd").read_text() == MINE


@pytest.mark.parametrize("folder", ["sweeps/out", "../elsewhere"])
@pytest.mark.parametrize("script", ["train.py", "nested/train.py"])
def test_git_snapshot_of_a_trainer_is_what_it_would_be_by_hand(sweep, project, tmp_path, folder, script):
    source = f"""
import git, sys
from trainer_kit import Log
repo = git.Repo(__file__, search_parent_directories=True)
open(sys.argv[1], "w").write(repo.head.commit.hexsha + repo.git.status() + repo.git.diff(repo.head.commit.tree))
Log("{tmp_path}/by-hand" if sys.argv[2:] else "logs").curve([1])
"""
    write_files(project, {"train.py": source, "latin.txt": b"caf\xe9", "edited.py": "a = 1\n"})
    write_files(project, {"nested/train.py": source, "nested/edited.py": "b = 1\n", ".gitignore": "nested\n"})
    for repository in (project / "nested", project):
        commit_all(repository)
        (repository / "edited.py").write_text("changed = True\n")
    variables = {"PYTHONPATH": str(SUPPORT)}
    subprocess.run([sys.executable, script, tmp_path / "hand", "-"], env=os.environ | variables, check=True)
    sweep({}, command=[sys.executable, script, str(tmp_path / "swept")], env=variables, folder=folder)
    assert "+changed = True" in (tmp_path / "hand").read_text()
    assert (tmp_path / "swept").read_text() == (tmp_path / "hand").read_text()


BUILD_BACKEND = """
import os, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/robot-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("robot.pth", os.path.abspath("src"))
        wheel.writestr("robot-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: robot\\nVersion: 1")
        wheel.writestr("robot-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr("robot-1.dist-info/RECORD", "")
    return "robot-1-py3-none-any.whl"
"""
PYPROJECT = """
[project]
name = "robot"
version = "1"
requires-python = ">=3.10"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""


@pytest.mark.parametrize(
    ("place", "command"),
    [
        (".", "uv run python train.py"),
        (".", "sh -c 'uv run python train.py'"),
        ("sub", "uv run --project sub python train.py"),
        ("sub", "uv run --directory sub python ../train.py"),
        ("sub", "sh -c 'cd sub && uv run python ../train.py'"),
    ],
)
def test_uv_run_leaves_the_users_environment_as_it_was(script_sweep, project, monkeypatch, tmp_path, place, command):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    for name, value in {
        "UV_OFFLINE": "1",
        "UV_PYTHON": sys.executable,
        "UV_CACHE_DIR": str(tmp_path / "cache"),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    write_files(project / place, {"pyproject.toml": PYPROJECT, "backend.py": BUILD_BACKEND, "src/robot.py": "GAIN = 4"})
    subprocess.run(["uv", "run", "-q", "python", "-c", "import robot"], cwd=project / place, check=True)
    before = contents(project / place / ".venv", "__pycache__")
    crc = shutil.copytree(os.path.dirname(__import__("google_crc32c").__file__), tmp_path / "lib/google_crc32c")
    variables = {"PYTHONPATH": f"{SUPPORT}:{crc.parent}"}
    assert script_sweep("import robot; Log().curve([robot.GAIN])", {}, command=command, env=variables).best.score == 4
    assert contents(project / place / ".venv", "__pycache__") == before
