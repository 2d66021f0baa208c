"""A sweep trains the project as it was at its start, until the user says otherwise."""

import json
import shutil
import sys

import pytest

from isaac_tune import ConfigError, SweepFailedError, SweepInterrupted, read_result
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.observers import Observer
from tests.support.helpers import After, commit_all, git, outcomes, write_files

SOURCE = "Log().curve([x * float(open('scale.txt').read())])"
SIX = {"x": {"int": [1, 6]}}


@pytest.fixture
def run(script_sweep, project):
    write_files(project, {"scale.txt": "10", "README.md": ""})
    return lambda **settings: script_sweep(SOURCE, SIX, **settings)


def scores(result):
    return [each.score for each in result.runs]


def snapshots(project):
    return [path for path in (project / "out/code").iterdir() if path.is_dir()]


def test_edit_at_night_does_not_change_the_later_runs(run, project):
    def edit():
        write_files(project, {"scale.txt": "1"})
        (project / "train.py").unlink()

    result = run(num_samples=3, observers=[After(1, edit)])
    assert (scores(result), result.warnings) == ([10, 20, 30], [])


def test_evaluation_runs_the_snapshots_script(script_sweep, project):
    write_files(project, {"score.py": "print('{\"s\": 7}')"})
    source = "open('model.pt', 'w').close(); Log().curve([x])"
    settings = {"evaluate": {"command": [sys.executable, "score.py"], "metric": "s"}, "num_samples": 2}
    edit = After(1, lambda: write_files(project, {"score.py": "print('{\"s\": 0}')"}))
    assert scores(script_sweep(source, SIX, observers=[edit], **settings)) == [7, 7]


@pytest.mark.parametrize("has_git", [True, False])
def test_edits_wait_and_are_named_until_update_code_takes_them(run, project, capsys, has_git):
    run(num_samples=1, folder="../first")
    if has_git:
        commit_all(project)
    run(num_samples=2)
    write_files(project, {"scale.txt": "1", "new/module.py": ""})
    (project / "README.md").unlink()
    waited = run(num_samples=3)
    assert "differs from it now: README.md, new/module.py, scale.txt." in capsys.readouterr().out
    assert (scores(waited), waited.warnings) == ([10, 20, 30], [])

    updated = run(update_code=True)
    assert "old code (0001, 0002, 0003) are set aside" in capsys.readouterr().out
    assert scores(updated) == [1, 2, 3, 4, 5, 6]
    assert updated.warnings == ["Runs 0001, 0002, 0003 set aside. --set_aside_before 0 undoes that."]
    assert run().runs == run(update_code=True).runs == updated.runs

    together = run(set_aside_before=0)
    assert (len(together.runs), together.best.score) == (9, (30 + 3) / 2)
    assert "changed before run 0004: README.md, new/module.py, scale.txt." in together.warnings[0]


def test_old_and_new_code_are_ranked_together_only_on_request(run, project, capsys):
    run(num_samples=2)
    run(num_samples=2, set_aside_before=2)
    write_files(project, {"scale.txt": "1"})
    for update_code in (True, False):  # the number was left in the sweep file
        assert scores(run(num_samples=2, set_aside_before=2, update_code=update_code)) == [1, 2]
    write_files(project, {"scale.txt": "100"})
    assert len(run(num_samples=6, set_aside_before=0, update_code=True).runs) > 5
    assert "As you asked" in capsys.readouterr().out


def test_commit_or_touch_is_no_change(run, project, capsys):
    run(num_samples=2)
    write_files(project, {"scale.txt": "10"})
    commit_all(project)
    result = run(update_code=True)
    assert "nothing has changed" in capsys.readouterr().out
    assert (result.warnings, len({each.code.id for each in result.runs}), len(result.runs)) == ([], 1, 6)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_sweep_whose_runs_all_crashed_takes_the_fix_by_itself(run, project, is_stopped):
    write_files(project, {"scale.txt": "ten"})
    stop = StopRequest()
    with pytest.raises(SweepInterrupted if is_stopped else SweepFailedError):
        run(stop=stop, observers=[After(2, stop.set)] * is_stopped)
    write_files(project, {"scale.txt": "10"})
    assert (scores(run()), len(snapshots(project))) == ([10, 20, 30, 40, 50, 60], 1)


def test_sweep_that_was_stopped_in_its_first_run_keeps_its_snapshot(script_sweep, project):
    class StopAtFirstPoint(Observer):
        stop = StopRequest()

        def run_progressed(self, run):
            if run.curve.count:
                self.stop.set()

    write_files(project, {"scale.txt": "10"})
    source = f"{SOURCE}; wait_for('{project.parent}/go')"
    with pytest.raises(SweepInterrupted):
        script_sweep(source, {"x": 1}, stop=StopAtFirstPoint.stop, observers=[StopAtFirstPoint()])
    write_files(project, {"scale.txt": "1", "../go": ""})
    assert script_sweep(source, {"x": 1}).best.score == 10


@pytest.mark.parametrize("scheduler", ["slurm", "kubernetes"])
def test_requeue_takes_no_edit_even_after_crashes_or_with_update_code(run, project, monkeypatch, scheduler):
    def start_job(name):
        monkeypatch.setenv("SLURM_RESTART_COUNT", "0")
        if scheduler == "kubernetes":
            monkeypatch.setenv("ISAAC_TUNE_JOB", name)

    def requeue():
        if scheduler == "slurm":
            monkeypatch.setenv("SLURM_RESTART_COUNT", "1")

    write_files(project, {"scale.txt": "ten"})
    start_job("a")
    with pytest.raises(SweepFailedError):
        run(num_samples=2)
    write_files(project, {"scale.txt": "10"})
    requeue()
    with pytest.raises(SweepFailedError, match="'ten'"):
        run(num_samples=2)

    start_job("b")
    run(num_samples=2, update_code=True)
    write_files(project, {"scale.txt": "1"})
    requeue()
    assert scores(run(num_samples=3, update_code=True)) == [10, 20, 30]


@pytest.mark.parametrize("damage", ["deleted", "emptied"])
def test_damaged_snapshot_is_taken_again_if_it_can_be_and_never_trained(run, project, damage):
    def damage_it():
        for snapshot in snapshots(project) if damage == "deleted" else ():
            shutil.rmtree(snapshot)
        for path in (project / "out/code").rglob("scale.txt"):
            path.write_text("")

    run(num_samples=1)
    damage_it()
    assert scores(run(num_samples=2)) == [10, 20]
    damage_it()
    write_files(project, {"scale.txt": "1"})
    with pytest.raises(ConfigError, match="--update_code"):
        run(num_samples=3)
    assert scores(run(num_samples=1, update_code=True)) == [1]


def test_run_records_its_commit_and_a_patch_that_restores_the_rest(run, project, tmp_path):
    run(num_samples=1, folder="../first")
    commit = commit_all(project)
    write_files(project, {"scale.txt": "3\n", "extra.py": "new = 1\n", "mesh.bin": b"\0\1\2"})
    index = (project / ".git/index").read_bytes()
    result = run(num_samples=1)
    code = result.runs[0].code
    assert (code.commit, code.uncommitted) == (commit, ["extra.py", "mesh.bin", "scale.txt"])
    assert (project / ".git/index").read_bytes() == index
    git(tmp_path, "clone", "-q", project, "clone")
    git(tmp_path / "clone", "apply", result.dir / "code" / f"{code.id}.diff")
    assert [(tmp_path / "clone" / name).read_bytes() for name in code.uncommitted] == [b"new = 1\n", b"\0\1\2", b"3\n"]


@pytest.mark.parametrize("is_edited", [False, True])
def test_folder_without_a_snapshot_gets_one_and_its_runs_stay_ranked(run, project, capsys, is_edited):
    old_id = run(num_samples=2).runs[0].code.id
    records = [json.loads(line) for line in (project / "out/journal.jsonl").read_text().splitlines()]
    del records[0]["snapshot"]
    (project / "out/journal.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    shutil.rmtree(*snapshots(project))
    write_files(project, {"notes.md": "0.2 did not list this"} | ({"scale.txt": "10.0"} if is_edited else {}))
    result = run(num_samples=3)
    assert "Its runs stay ranked" in capsys.readouterr().out
    assert (scores(result), result.runs[2].code.id != old_id) == ([10, 20, 30], True)
    assert [warning.partition(". ")[0] for warning in result.warnings] == [
        "The project changed before run 0003: scale.txt"
    ] * is_edited
    write_files(project, {"scale.txt": "1"})
    assert scores(run(num_samples=4))[3] == 40


def test_runs_that_do_not_exist_cannot_be_set_aside(run, project):
    run(num_samples=2)
    run(set_aside_before=2, num_samples=2)
    with pytest.raises(ConfigError, match="next run is 4"):
        run(set_aside_before=40)
    assert outcomes(read_result(shutil.copytree(project / "out", project / "copy"))) == ["completed"] * 2


def test_evaluation_can_be_added_and_mended_while_all_else_waits(script_sweep, project):
    def run(**settings):
        return script_sweep(f"open('model.pt', 'w').close(); {SOURCE}", SIX, num_samples=2, **settings)

    evaluate = {"command": [sys.executable, "score.py"], "metric": "s"}
    write_files(project, {"scale.txt": "10"})
    run()
    write_files(project, {"scale.txt": "1", "score.py": "exit('no such robot')"})
    with pytest.raises(SweepFailedError, match="no such robot"):
        run(evaluate=evaluate)
    write_files(project, {"score.py": "print('{\"s\": %s}' % open('scale.txt').read())"})
    assert scores(run(evaluate=evaluate)) == [10, 10]
    write_files(project, {"score.py": "exit(1)"})
    assert scores(run(evaluate={"command": [sys.executable, "score.py", "again"], "metric": "s"})) == [10, 10]
