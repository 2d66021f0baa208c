"""Git shows a trainer what it would have shown by hand when the sweep began."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import SUPPORT, After, commit_all, contents, git, write_files

TRAINER = """
import git, sys
from trainer_kit import Log, arg
repo = git.Repo(__file__, search_parent_directories=True)
seen = repo.head.commit.hexsha + repo.git.status() + repo.git.diff(repo.head.commit.tree) + repo.git.log()
open(f"{sys.argv[1]}{arg('x')}", "w").write(seen)
Log(sys.argv[1] + "-logs" if arg("x") == 0 else "logs").curve([1])
"""
TWO = {"x": {"choice": [1, 2]}}


def by_hand_and_swept(sweep, tmp_path, script, edit, **settings):
    variables = {"PYTHONPATH": str(SUPPORT)}
    command = [sys.executable, script, str(tmp_path / "seen")]
    subprocess.run([*command, "x=0"], env=os.environ | variables, check=True)
    result = sweep(TWO, command=command, env=variables, slots=1, observers=[After(1, edit)], **settings)
    assert [sorted(contents(run.dir, "logs")) for run in result.runs] == [
        ["exit_code", "output.log", "result.json", "work"]
    ] * 2
    return [(tmp_path / f"seen{number}").read_text() for number in range(3)]


@pytest.mark.parametrize("folder", ["out", "../../elsewhere"])
@pytest.mark.parametrize("layout", ["top", "nested", "submodule", "subfolder", "worktree"])
def test_status_diff_and_log_are_those_of_the_sweeps_start(sweep, project, tmp_path, monkeypatch, folder, layout):
    top = project / "repository"
    files = {"train.py": TRAINER, "latin.txt": b"caf\xe9", "edited.py": "a = 1\n", "staged.py": "", "gone.py": ""}
    inner = top / "inner"
    write_files(top, files | {".gitignore": ".venv/\n", "data/tracked": "", "logs/tracked.txt": ""})
    write_files(inner, files)
    (top / "absolute").symlink_to(top / "edited.py")
    if layout in ("nested", "submodule"):
        commit_all(inner)
    commit_all(top)
    if layout == "submodule":
        write_files(top, {".gitmodules": '[submodule "inner"]\npath = inner\nurl = ./inner\n'})
        commit_all(top)
        git(top, "submodule", "absorbgitdirs")
    if layout == "worktree":
        git(top, "worktree", "add", "-q", "-b", "other", project / "other")
        top, inner = project / "other", project / "other/inner"
    for place in (top, inner):
        write_files(place, {"edited.py": "changed = True\n", "staged.py": "b = 1\n", "new/file.py": ""})
        git(place, "add", "staged.py")
        (place / "gone.py").unlink()
    write_files(top, {".venv/pyvenv.cfg": ""})

    def edit():
        for place in (inner, top):
            write_files(place, {"edited.py": "later = True\n"})
            git(place, "commit", "-qam", "at night")

    monkeypatch.chdir(inner if layout == "subfolder" else top)
    script = "inner/train.py" if layout in ("nested", "submodule") else "train.py"
    by_hand, *swept = by_hand_and_swept(sweep, tmp_path, script, edit, folder=folder, shared_dirs="data")
    assert all(word in by_hand for word in ("+changed = True", "+b = 1", "deleted", "new/"))
    assert swept == [by_hand] * 2


def test_status_and_diff_need_no_access_to_the_users_repository(sweep, project, tmp_path):
    write_files(project, {"train.py": TRAINER.replace("repo.git.log()", "repo.git.log('-1')"), "edited.py": "a = 0\n"})
    commit_all(project)
    write_files(project, {"edited.py": "a = 1\n"})
    commit_all(project)
    write_files(project, {"edited.py": "a = 2\n"})
    by_hand, *swept = by_hand_and_swept(sweep, tmp_path, "train.py", lambda: shutil.rmtree(project / ".git"))
    assert ("-a = 1\n+a = 2" in by_hand, swept) == (True, [by_hand] * 2)


@pytest.mark.parametrize("subfolder", [".", "inner"])
def test_trainer_that_commits_and_resets_changes_nothing_of_the_users(script_sweep, project, monkeypatch, subfolder):
    write_files(project, {"inner/a.py": "a = 1"})
    source = """
        for words in ("add -A", "commit -qm run", "tag run", "checkout -qb run", "reset -q --hard HEAD~", "gc -q"):
            assert os.system(f"git -c user.name=a -c user.email=a@example.com {words}") == 0
        Log().curve([1])
    """
    commit_all(project)
    write_files(project, {"inner/a.py": "a = 2"})
    monkeypatch.chdir(project / subfolder)
    before = contents(project, "out", "train.py")
    assert script_sweep(source, {}, command=[sys.executable, str(project / "train.py")]).best.score == 1
    assert contents(project, "out", "train.py") == before
