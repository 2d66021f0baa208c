"""Old runs are left out of the snapshot, but for what a run starts from."""

import json
import os
import shutil

import pytest

from isaac_tune import ConfigError, SweepFailedError
from tests.support.helpers import After, commit_all, write_files, write_sparse

WALK = "logs/rsl_rl/walk"
LIST_FILES = """
    import glob, json
    files = [path for path in glob.glob("**", recursive=True) if os.path.isfile(path) and path != "train.py"]
    json.dump(sorted(files), open("../seen.json", "w"))
    for path in files: open(path, "w").close()
    Log().curve([1])
"""


@pytest.fixture
def old_runs(project):
    """54 GiB."""
    for run in ("2026-01-02_03-04-05", "2026-02-02_03-04-05", "base"):
        write_files(project / WALK / run, {"params/agent.yaml": "a: 1", "events.out.tfevents.1.host": ""})
        for step in range(0, 18_000, 100):
            write_sparse(project / WALK / run / f"model_{step}.pt", 2**20 * (1 if step in (500, 17_900) else 104))


@pytest.fixture
def files_seen(script_sweep):
    def files_seen(runner_args, **settings):
        (run,) = script_sweep(LIST_FILES, {}, runner_args=runner_args, **settings).runs
        return json.loads((run.dir / "seen.json").read_text())

    return files_seen


@pytest.mark.parametrize(
    ("arguments", "run", "steps"),
    [
        ({}, None, []),
        ({"--log_dir": "logs", "--checkpoint_interval": 50, "--rl_library": "rsl_rl"}, None, []),
        ({"--checkpoint": f"{WALK}/base/model_500.pt"}, "base", [500]),
        ({"--checkpoint": f"./{WALK}/base"}, "base", [17_900]),
        ({"--teacher": "base"}, "base", [17_900]),
        ({"--resume": True}, "base", [17_900]),
        ({"--checkpoint": "latest"}, "base", [17_900]),
        ({"--resume": True, "--load_run": "2026.*"}, "2026-02-02_03-04-05", [17_900]),
        ({"--load_run": "2026-01", "--checkpoint": "model_500.pt"}, "2026-01-02_03-04-05", [17_900, 500]),
    ],
)
def test_run_gets_a_copy_of_what_it_fine_tunes_from_and_no_more(files_seen, old_runs, project, arguments, run, steps):
    wanted = [f"{WALK}/{run}/model_{step}.pt" for step in steps] + [f"{WALK}/{run}/params/agent.yaml"] * bool(run)
    assert files_seen(arguments) == wanted
    assert all((project / path).stat().st_size for path in wanted)


def test_small_old_run_is_copied_whole_and_its_checkpoint_is_not_taken_for_the_runs(script_sweep, project):
    write_files(project, {f"{WALK}/base/model_{step}.pt": "old" for step in (1, 2)})
    source = f"Log('{WALK}/new').curve([len(os.listdir('{WALK}/base'))])"
    result = script_sweep(source, {}, runner_args={"--resume": True})
    assert (result.best.score, result.best.checkpoint) == (2, None)


def test_other_sweep_is_left_out_but_for_a_checkpoint_that_is_named(files_seen, script_sweep, project):
    checkpoint = script_sweep(
        "open('model.pt', 'w').write('a'); Log().curve([1])", {}, folder="any/first"
    ).best.checkpoint
    write_sparse(checkpoint.with_name("model_2.pt"), 50 * 2**30)
    path = os.path.relpath(checkpoint)
    assert [name for name in files_seen({"--load": path}) if name.endswith(".pt")] == [path]
    assert checkpoint.read_text() == "a"


def test_every_run_starts_from_the_same_file_whatever_happens_to_it(script_sweep, project, capsys):
    write_files(project, {"outputs/a/model.pt": "1", "outputs/b/model.pt": "2"})
    space = {"start": {"choice": ["outputs/a/model.pt", "outputs/b/model.pt"]}, "x": {"choice": [1, 10]}}
    source = "Log().curve([x * int(open(arg('start').strip(chr(39))).read())])"
    edit = After(1, lambda: shutil.rmtree(project / "outputs"))
    script_sweep(source, space, num_samples=3, observers=[edit])
    assert sorted(run.score for run in script_sweep(source, space).runs) == [1, 2, 10, 20]
    assert "now: outputs/a/model.pt, outputs/b/model.pt." in capsys.readouterr().out


def test_path_in_the_trainers_own_code_gets_the_line_to_add(script_sweep, project, capsys):
    write_files(project, {"logs/teacher/policy.pt": "7"})
    source = "Log().curve([int(open(os.path.abspath('logs/teacher/policy.pt')).read())])"
    with pytest.raises(SweepFailedError):
        script_sweep(source, {})
    assert "add `input_paths: [logs/teacher/policy.pt]`" in capsys.readouterr().out
    with pytest.raises(ConfigError, match="logs/taecher does not exist"):
        script_sweep(source, {}, input_paths="logs/taecher")
    assert script_sweep(source, {}, input_paths="logs/teacher/policy.pt").best.score == 7


def test_what_git_tracks_and_a_package_are_no_outputs(files_seen, project):
    write_files(project, {"logs/policy.pt": ""})
    commit_all(project)
    write_files(project, {"logs/old.pt": "", "outputs/__init__.py": ""})
    assert files_seen({}) == ["logs/policy.pt", "outputs/__init__.py"]


def test_private_folder_holds_only_what_an_argument_names(files_seen, project):
    write_files(project, dict.fromkeys(["weights/a.pt", "weights/notes", "weights/b/last.pt", "weights/c/last.pt"], ""))
    arguments = {"--load": "weights/a.pt", "--teacher": "weights/b", "--save": "weights/c", "--root": "weights"}
    assert files_seen(arguments, private_dirs=["weights", "weights/c"]) == ["weights/a.pt", "weights/b/last.pt"]


def test_output_folder_that_is_a_link_is_left_out_too_and_named_folders_exist(script_sweep, project, tmp_path):
    write_sparse(tmp_path / "scratch/models/old.pt", 50 * 2**30)
    (project / "outputs").symlink_to(tmp_path / "scratch")
    source = "open(arg('--save'), 'w').close(); Log().curve([1])"
    result = script_sweep(source, {}, runner_args={"--save": "outputs/models/new.pt"})
    assert (result.best.checkpoint.name, os.listdir(tmp_path / "scratch/models")) == ("new.pt", ["old.pt"])
