import shutil

import pytest

from isaac_tune import ConfigError, read_result
from tests.support.helpers import commit_all, git, write_files

SOURCE = "Log().curve([x * float(open('scale.txt').read())])"
SIX = {"x": {"int": [1, 6]}}


@pytest.fixture
def run(script_sweep, project):
    write_files(project, {"scale.txt": "10", "README.md": "", "other.yaml": "command: a\nhydra_args: {}"})
    return lambda **settings: script_sweep(SOURCE, SIX, **settings)


@pytest.mark.parametrize("has_git", [True, False])
def test_change_is_named_by_file_and_the_older_runs_can_be_set_aside_and_brought_back(run, project, capsys, has_git):
    run(num_samples=1, folder="../first")
    if has_git:
        commit_all(project)
    run(num_samples=3)
    write_files(project, {"scale.txt": "1", "new/module.py": ""})
    if has_git:
        git(project, "checkout", "-qb", "other")
        commit_all(project)
    mixed = run()
    assert "changed before run 0004: new/module.py, scale.txt." in capsys.readouterr().out
    assert (mixed.best.score, len(mixed.warnings)) == (30, 1)
    assert "--set_aside_before 0004" in mixed.warnings[0]

    later = run(set_aside_before="0004")
    assert sorted(each.score for each in later.runs) == [1, 2, 3, 4, 5, 6]
    assert later.warnings == ["Runs 0001, 0002, 0003 set aside. --set_aside_before 0 undoes that."]
    assert run().runs == later.runs
    assert len(run(set_aside_before=0).runs) == 9


def test_edit_to_a_readme_or_a_sweep_file_is_no_change_and_neither_is_a_commit(run, project):
    run(num_samples=1, folder="../first")
    commit_all(project)
    write_files(project, {"scale.txt": "2"})
    run(num_samples=2)
    write_files(
        project, {"README.md": "more", "other.yaml": "command: b\nhydra_args: {}", "docs/a.txt": "", "log1": ""}
    )
    run(num_samples=4)
    (project / "log1").unlink()
    commit_all(project)
    result = run()
    assert (result.warnings, len({each.code.id for each in result.runs})) == ([], 1)


def test_run_records_its_commit_and_a_patch_that_restores_the_rest(run, project, tmp_path):
    run(num_samples=1, folder="../first")
    commit = commit_all(project)
    write_files(project, {"scale.txt": "3\n", "extra.py": "new = 1\n"})
    index = (project / ".git/index").read_bytes()
    result = run(num_samples=1)
    code = result.runs[0].code
    assert (code.commit, code.uncommitted) == (commit, ["extra.py", "scale.txt"])
    assert (project / ".git/index").read_bytes() == index
    git(tmp_path, "clone", "-q", project, "clone")
    git(tmp_path / "clone", "apply", result.dir / "code" / f"{code.id}.diff")
    assert [(tmp_path / "clone" / name).read_text() for name in code.uncommitted] == ["new = 1\n", "3\n"]


def test_runs_that_do_not_exist_cannot_be_set_aside(run, project):
    run(num_samples=2)
    run(set_aside_before=2, num_samples=2)
    with pytest.raises(ConfigError, match="next run is 4"):
        run(set_aside_before=40)
    assert len(read_result(shutil.copytree(project / "out", project / "copy")).runs) == 2
