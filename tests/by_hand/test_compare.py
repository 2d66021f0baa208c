import csv
import io
import os
import socket
import subprocess
import sys
import time
import tracemalloc

import pytest
import yaml

from isaac_tune.cli.main import main
from isaac_tune.sources.files import open_source
from isaac_tune.sources.setting import Scalars
from isaac_tune.sources.whole_file import MOST_POINTS, condense, points_of
from tests.support.hand_runs import earned, git_record, write_run
from tests.support.helpers import ENERGY, contents, reward_trainer, write_files
from tests.support.trainer_kit import Log, scalar_record


@pytest.fixture
def logs(project):
    return project / "logs/rsl_rl/walk"


@pytest.fixture
def compare(capsys):
    def compare(*arguments):
        capsys.readouterr()
        assert main(["compare", *map(str, arguments or ["logs"]), "--format", "csv"]) == 0, capsys.readouterr().err
        return {row["configuration"]: row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))}

    return compare


def test_run_with_the_highest_logged_reward_loses_under_the_first_runs_weights(logs, compare):
    write_run(logs / "first")
    write_run(logs / "cheap", {"energy": -0.005, "alive": 5.0})
    write_run(logs / "thrifty", {"energy": -0.15})
    rows = compare()
    assert list(rows) == ["thrifty", "first", "cheap"]
    assert float(rows["cheap"]["mean"]) == pytest.approx(earned({"energy": -0.005}), rel=1e-5)
    assert float(rows["thrifty"]["difference"]) == pytest.approx(earned({"energy": -0.15}) - earned(), rel=1e-4)
    assert float(rows["thrifty"]["metric:term/energy"]) == pytest.approx(8 / 3.001)
    assert rows["cheap"]["differences"] == "alive.weight=5; energy.weight=-0.005"


def test_baseline_gives_the_weights(logs, compare):
    write_run(logs / "first")
    write_run(logs / "2026-01-01_10-00-00_thrifty", {"energy": -0.15})
    rows = compare("logs", "--baseline", "thrifty")
    assert float(rows["first"]["mean"]) == pytest.approx(earned(own={"energy": -0.15}), rel=1e-5)


def test_seeds_are_one_row_and_a_repeated_seed_counts_once(logs, compare):
    for name, seed, luck in [("a", 1, 0.0), ("b", 2, 0.1), ("c", 3, 0.2), ("again", 3, 0.2)]:
        write_run(
            logs / name, seed=seed, luck=luck, agent={"device": f"cuda:{seed}", "note": f"2026-01-0{seed}_10-00-00"}
        )
    (row,) = compare().values()
    assert (row["n"], row["differences"]) == ("3", "")
    assert float(row["mean"]) == pytest.approx(earned() + 1, rel=1e-5)
    assert float(row["high"]) - float(row["mean"]) == pytest.approx(4.3027 / 3**0.5, rel=1e-3)
    assert "1 run left out: it repeats a seed" in row["notes"]


def test_files_with_one_name_in_two_folders_differ_wherever_the_project_lies(project, logs, compare):
    write_run(logs / "walk", env={"motion": f"{project}/data/walk/motion.npz"})
    write_run(
        logs / "copied",
        seed=2,
        env={
            "motion": "/scratch/me/data/walk/motion.npz",
            "log_dir": "/scratch/me/logs/x",
            "video": "/scratch/me/logs/x/videos",
        },
    )
    write_run(logs / "jump", env={"motion": f"{project}/data/jump/motion.npz"})
    rows = compare()
    assert rows["walk"]["n"] == "2"
    assert rows["jump"]["differences"] == "motion=data/jump/motion.npz"


def test_runs_of_unequal_length_meet_at_a_common_step(logs, compare):
    write_run(logs / "long", steps=range(20), length=20)
    write_run(logs / "short", steps=range(11), length=11)
    rows = compare()
    assert [row["step"] for row in rows.values()] == ["10", "10"]
    assert float(rows["short"]["difference"]) == pytest.approx(0, abs=1e-5)
    assert float(rows["long"]["at_end"]) > float(rows["long"]["mean"]) + 5
    assert compare("logs", "--step", "5")["long"]["step"] == "5"


def test_more_environments_are_more_training(logs, compare):
    write_run(logs / "few")
    write_run(logs / "many", env={"scene": {"num_envs": 8}})
    assert {name: row["step"] for name, row in compare().items()} == {"few": "39", "many": "19"}


def test_unfinished_resumed_and_running_runs_are_marked_and_hold_no_other_back(logs, compare):
    here = socket.gethostname()
    dead = subprocess.Popen(["true"])
    dead.wait()
    write_run(logs / "whole")
    write_run(logs / "other", {"energy": -0.1})
    write_run(logs / "old", {"energy": -0.2}, steps=range(8))
    write_run(logs / "killed", {"energy": -0.3}, steps=range(8), began=time.time() - 9, writer=f"{here}.{dead.pid}")
    write_run(logs / "live", {"energy": -0.4}, steps=range(8), began=time.time() - 9, writer=f"{here}.{os.getpid()}")
    write_run(logs / "resumed", steps=range(39, 79))
    write_run(logs / "told", agent={"resume": True})
    rows = compare()
    assert {name: row["notes"] for name, row in rows.items()} == {
        "whole": "baseline",
        "other": "",
        "old": "unfinished; compared at step 7",
        "killed": "unfinished; compared at step 7",
        "live": "running; compared at step 7",
        "resumed": "resumed, it has no point that early",
        "told": "resumed, its steps began again",
    }
    assert rows["whole"]["step"] == "39"
    assert float(rows["resumed"]["at_end"]) == pytest.approx(earned(), rel=1e-5)


def test_reward_that_measures_something_else_gets_no_score(logs, compare):
    write_run(logs / "first")
    write_run(logs / "seed", seed=2)
    write_run(logs / "wide", stds={"progress": 2.0})
    write_run(logs / "added", {"slip": -1.0})
    write_run(logs / "off", {"action_rate": 0.0})
    rows = compare("logs", "--baseline", "first")
    assert float(rows["added"]["mean"]) == pytest.approx(earned(), rel=1e-5)
    assert rows["added"]["differences"] == "with slip (weight -1)"
    assert rows["wide"]["mean"] == rows["off"]["mean"] == ""
    assert "measures something else, by env.rewards.progress.params.std" in rows["wide"]["notes"]
    assert "lacks the term action_rate" in rows["off"]["notes"]
    assert rows["off"]["metric:term/energy"]


def test_logged_rewards_under_other_weights_are_not_compared(logs, compare):
    write_run(logs / "first")
    write_run(logs / "rich", {"alive": 5.0})
    assert compare("logs", "--rank_by", "Train/mean_reward")["rich"]["mean"] == ""
    assert list(compare("logs", "--rank_by", "{term/progress} - {term/energy}")) == ["first", "rich"]


def test_code_tells_runs_apart(logs, compare):
    patch = "diff --git a/src/my task.py b/src/my task.py\nindex 111..{} 100644\n@@ -1 +1 @@\n-a\n+{}\n"
    write_run(logs / "first", diff=git_record("a" * 40, patch.format("2222", "b")))
    write_run(logs / "seed", seed=2, diff=git_record("a" * 40, patch.format("22222222", "b")))
    write_run(logs / "edit", diff=git_record("a" * 40, patch.format("3333", "c")))
    write_run(logs / "later", diff=git_record("b" * 40))
    rows = compare()
    assert {name: row["differences"] for name, row in rows.items()} == {
        "first": "",
        "edit": "edited src/my task.py",
        "later": "commit bbbbbbbb",
    }


def test_each_task_has_its_own_table_unless_runs_are_named_one_by_one(logs, compare):
    write_run(logs / "walk")
    write_run(logs / "climb", task="Isaac-Climb")
    assert [row["notes"] for row in compare().values()] == ["baseline", "baseline"]
    assert compare(logs / "walk", logs / "climb")["climb"]["differences"] == "Isaac-Climb"


def test_dump_runs_nothing_and_a_damaged_one_is_only_missed(project, logs, compare):
    run = write_run(logs / "first")
    with (run / "params/env.yaml").open("a") as dump:
        dump.write(f"trap: !!python/object/apply:os.system ['touch {project}/ran']\nloop: &a [*a, *a]\n")
    for dump in (write_run(logs / "damaged") / "params").iterdir():
        dump.write_bytes(b"\x00{[")
    rows = compare()
    assert not (project / "ran").exists()
    assert "no recorded configuration" in rows["damaged"]["notes"]


def test_own_trainer_is_read_by_its_profile(project, compare):
    profile = {"scalars": "progress.csv", "config_dump": "config.yaml", "reward_tags": "gain", "length": "steps"}
    write_files(project, {"mine.yaml": yaml.safe_dump(profile)})
    for name, rate in (("a", 1), ("b", 3)):
        table = "step,gain\n" + "".join(f"{step},{rate}\n" for step in range(11))
        write_files(project / "logs" / name, {"progress.csv": table, "config.yaml": f"rate: {rate}\nsteps: 10"})
    row = compare("logs", "--trainer", "mine.yaml")["b"]
    assert (row["difference"], row["differences"], row["notes"]) == ("2.0", "rate=3", "")


def test_zoos_dump_is_found_far_from_its_scalars(project, compare):
    for number, rate in ((1, 0.1), (2, 0.2)):
        began = int(time.time()) - 1000 * number
        log = Log(project / f"runs/Walk-v1/PPO_{number}", name=f"events.out.tfevents.{began}.host.1.0")
        for step in (100, 200):
            log.scalar(step, rate, "rollout/ep_rew_mean", began + 1)
        folder = project / f"logs/ppo/Walk-v1_{number}/Walk-v1"
        write_files(folder, {"args.yml": "env: Walk-v1\nn_timesteps: 200", "config.yml": f"rate: {rate}"})
        os.utime(folder / "args.yml", (began, began))
    assert compare(".")["PPO_1"]["differences"] == "rate=0.1"


def test_sweeps_winner_stands_beside_the_runs(reward_sweep, compare):
    reward_sweep({ENERGY: {"choice": [-0.15, -0.005]}})
    subprocess.run(reward_trainer(), check=True, capture_output=True)
    rows = compare("logs", "out", "--baseline", "logs/rsl_rl/task/run")
    assert float(rows["out: best"]["mean"]) == pytest.approx(earned({"energy": -0.15}), rel=1e-5)


def test_nothing_is_written_there_and_ray_is_not_loaded(project, logs):
    write_run(logs / "first")
    before = contents(project / "logs")
    script = "import sys; from isaac_tune.cli.main import main; main(['compare', '.']); main(['report', '.']); "
    done = subprocess.run(
        [sys.executable, "-c", script + "print('ray' in sys.modules)"], cwd=logs, capture_output=True, text=True
    )
    *_, page, has_ray = done.stdout.splitlines()
    os.remove(page)
    assert "task_reward at step 39" in done.stdout
    assert has_ray == "False"
    assert contents(project / "logs") == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "is not a folder"),
        (["logs/rsl_rl/walk/first/params"], "--trainer"),
        (["logs", "--baseline", "frist"], "Did you mean 'first'"),
        (["logs", "--baseline", "walk"], "Give more of one name"),
        (["logs", "--rank_by", "term/enrgy"], "Did you mean 'term/energy'"),
        (["logs", "--step", "soon"], "--step"),
        (["logs", "--step", "1000"], "no run got past step 39"),
        (["logs", "--trainer", "rsl"], "Did you mean 'rsl_rl'"),
    ],
)
def test_mistake_is_explained(logs, capsys, arguments, said):
    write_run(logs / "first")
    write_run(logs / "second", {"energy": -0.1})
    assert main(["compare", *arguments]) == 2
    assert said in capsys.readouterr().err


def test_long_curve_is_condensed_in_memory_that_does_not_grow(tmp_path):
    peaks = []
    for steps in (60_000, 240_000):
        path = tmp_path / f"tfevents{steps}"
        path.write_bytes(b"".join(scalar_record("ramp", step, step, 1.0) for step in range(steps)))
        tracemalloc.start()
        series = condense([open_source(path)])["ramp"].series
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    assert len(series.steps) <= MOST_POINTS
    assert series.values[:2].tolist() == series.steps[:2].tolist() == [255.5, 767.5]
    assert series.values_until(1000)[-1] == pytest.approx(1000)


def test_run_that_went_on_in_its_own_folder_is_one_curve(tmp_path):
    Log(tmp_path, name="tfevents.1").curve([1, 2, 3, 4])
    later = Log(tmp_path, name="tfevents.2")
    later.curve([30, 40, 50], first_step=2)
    later.scalar(0, 99)
    curve = condense([open_source(tmp_path / name) for name in ("tfevents.1", "tfevents.2")])["reward"]
    assert (curve.series.values.tolist(), curve.has_gone_on) == ([1, 2, 30, 40, 50], True)


def test_smoke_tests_and_a_diverged_run_set_neither_the_step_nor_the_weights(logs, compare):
    write_run(logs / "diverged", {"energy": -0.01}, luck=float("nan"))
    for seed in range(3):
        write_run(logs / f"smoke{seed}", seed=seed, steps=range(2), length=2)
    write_run(logs / "stopped", {"energy": -0.1}, length=1500)
    write_run(logs / "other", {"energy": -0.2}, length=1500)
    rows = compare()
    assert (rows["stopped"]["step"], rows["stopped"]["notes"]) == ("39", "baseline; unfinished")
    assert rows["diverged"]["notes"] == "diverged"


@pytest.mark.parametrize(
    ("old", "new"), [("func: mdp:progress", "func: mine:progress"), ("std: 0.5", "std: 0.5\n      scale: 4")]
)
def test_term_with_another_function_or_a_further_parameter_is_another_term(logs, compare, old, new):
    write_run(logs / "first")
    dump = write_run(logs / "edited", luck=5.0) / "params/env.yaml"
    dump.write_text(dump.read_text().replace(old, new))
    assert "measures something else" in compare()["edited"]["notes"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"env": {"motion": "walk_2026-01-01_10-00-00.npz"}}, {"env": {"motion": "walk_2026-03-07_18-30-00.npz"}}),
        ({"env": {"usd": "/assets/v1/a/b/c/go2.usd"}}, {"env": {"usd": "/assets/v2/a/b/c/go2.usd"}}),
        ({"diff": git_record("a" * 40)}, {"diff": git_record("a" * 40, "diff --git c/task.py w/task.py\n+x\n")}),
        ({"diff": git_record("a" * 40)}, {"diff": git_record("a" * 40, "diff --git task.py task.py\n+x\n")}),
        ({"diff": git_record("a" * 40)}, {}),
    ],
)
def test_runs_that_differ_in_more_than_their_seed_are_two_rows(logs, compare, first, second):
    write_run(logs / "first", **first)
    write_run(logs / "second", seed=2, **second)
    assert compare()["second"]["differences"]


def test_same_seed_with_other_curves_is_not_hidden(logs, compare):
    write_run(logs / "first")
    write_run(logs / "edited", luck=1.0)
    assert compare()["edited"]["notes"] == "the settings and seed of first, but other curves"


def test_empty_run_and_linked_file_are_passed_over(logs, compare):
    (events,) = write_run(logs / "first").glob("events*")
    (logs / "crashed/params").mkdir(parents=True)
    (logs / "wandb").mkdir()
    (logs / "wandb" / events.name).symlink_to(events)
    assert list(compare(*logs.iterdir())) == ["first"]


def test_one_nan_in_a_long_curve_is_no_divergence(tmp_path):
    Log(tmp_path, name="tfevents").curve([1.0] * 1497 + [float("nan"), 1.0, 1.0])
    assert set(condense([open_source(tmp_path / "tfevents")])["reward"].series.values) == {1.0}


def test_file_that_is_written_anew_during_the_read_gives_what_was_read(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("step,gain\n" + "".join(f"{step},1\n" for step in range(50_000)))
    batches = points_of(open_source(path, Scalars(source="log.csv")))
    first = next(batches)
    path.write_text("step,gain\n0,2\n")
    assert {value for points in [first, *batches] for value in points.values} == {1}


@pytest.mark.parametrize(
    ("table", "code", "said"),
    [
        ("epoch,gain\n0,1\n", 2, "progress.csv has no 'iteration'"),
        ("iteration;gain\n0;1\n1;1,5\n", 0, "progress.csv has '1,5' for gain"),
        ("iteration,gain\n0,1\n1,2,3\n", 0, "more cells than its header"),
    ],
)
def test_rows_that_were_left_out_are_told(project, capsys, table, code, said):
    profile = {"scalars": {"source": "progress.csv", "step": "iteration"}, "reward_tags": "gain"}
    write_files(project, {"mine.yaml": yaml.safe_dump(profile), "logs/a/progress.csv": table})
    assert main(["compare", "logs", "--trainer", "mine.yaml"]) == code
    assert said in capsys.readouterr().err


def test_sweep_whose_logs_cannot_be_read_is_not_left_out_in_silence(reward_sweep, project, logs, capsys):
    reward_sweep({ENERGY: {"choice": [-0.15]}})
    next(project.glob("out/runs/0001/**/events*")).unlink()
    write_run(logs / "first")
    assert main(["compare", "logs", "out"]) == 0
    assert "warning: 'out: best' is left out" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["best", "closed"], ["status", "closed"], ["diagnose", "closed/runs/0001"]])
def test_folder_without_permission_is_an_error_and_no_traceback(project, monkeypatch, capsys, words):
    real_stat = os.stat

    def stat(path, **more):  # root, who may run the tests, passes any mode
        if "/closed/" in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return real_stat(path, **more)

    monkeypatch.setattr(os, "stat", stat)
    assert main(words) == 2
    assert "closed" in capsys.readouterr().err
