"""Trainers with random habits, in random combination: each outcome, score and policy is the true one."""

import json
import random
import sys
import zipfile

import pytest

from isaac_tune import ConfigError, read_result
from isaac_tune.model import Outcome
from isaac_tune.run.outcome import RunEnding
from tests.support.helpers import SUPPORT, ledger_entries, wait_until

TRAINER = """
import json
habits = json.loads(sys.argv[1])
if habits["old_events"]:
    old = Log("logs/earlier", name=habits["old_events"])
    for step in range(habits["first"], habits["first"] + 12): old.scalar(step, 500, at=time.time() - 9000)
signal.signal(signal.SIGTERM, lambda *_: os._exit(0) if habits["traps"] else os._exit(143))
log = Log("logs/train")
rival = habits["rival"] and Log("logs/" + habits["rival"])
done = 0
for phase in range(habits["phases"]):
    if phase and habits["new_file"]: log = Log("logs/train", name=f"events.out.tfevents.9.phase{phase}")
    for step in range(habits["first"], habits["first"] + 12):
        if done == habits["cut_after"]:
            if habits["cut"] == "crash": raise RuntimeError("boom")
            if habits["cut"] == "sigint": os._exit(0)
            hang()
        if done == habits["pause_after"]: time.sleep(0.5)
        log.scalar(step * habits["moves"], 0, "loss")
        log.scalar(step * habits["moves"], done)
        if rival: rival.scalar(step, -1)
        if done == habits["late_after"]: log.scalar(0, 900)
        done += 1
if habits["end_line"]: print("Training time: 1.0 seconds")
if habits["hangs"]: hang()
"""


def draw_habits(rng):
    phases = rng.choice([1, 1, 2, 3])
    points, moves = 12 * phases, rng.random() < 0.9
    cut = rng.choice([None, None, None, "crash", "freeze", "sigint", "sigterm"])
    return {
        "flags": rng.choice([[], ["--max_iterations", 12], ["--rl_library", "rsl_rl", "--max_iterations", 12]]),
        "first": rng.choice([0, 0, 1, 5, 1000]),
        "moves": int(moves),
        "phases": phases,
        "new_file": rng.random() < 0.3,
        "rival": rng.choice([None, None, "validation", "worker1"]),
        "old_events": rng.choice([None, None, "events.out.tfevents.1.x", "events.out.tfevents.9999999999.x"]),
        "late_after": rng.choice([None, None, points - 1, rng.randrange(2, points)]) if moves else None,
        "pause_after": rng.choice([None, rng.randrange(1, points)]),
        "end_line": rng.random() < 0.4,
        "hangs": rng.random() < 0.4,
        "traps": rng.random() < 0.5,
        "cut": cut,
        "cut_after": rng.randrange(1, points) if cut else None,
    }


def is_undecidable(habits):
    """By itself, such a run looks just like a healthy one. Only other runs tell: see test_other_runs.py."""
    exits_0_without_a_length = habits["cut"] == "sigint" and not (habits["flags"] and habits["moves"])
    stops_after_first_phase = habits["flags"] and 12 in (habits["cut_after"], habits["pause_after"])
    # Its steps may have begun late, so step 11 may be its end; and no length says how long a later phase is.
    exits_0_at_a_possible_end = habits["cut"] == "sigint" and (
        habits["first"] + habits["cut_after"] == 12 or habits["cut_after"] > 12
    )
    strays_into_a_new_phase = habits["late_after"] in (12, 13, 24, 25)
    return exits_0_without_a_length or stops_after_first_phase or exits_0_at_a_possible_end or strays_into_a_new_phase


HABITS = [habits for habits in (draw_habits(random.Random(seed)) for seed in range(140)) if not is_undecidable(habits)]
TRUTH = {None: "completed", "crash": "crashed", "freeze": "frozen", "sigint": "crashed", "sigterm": "interrupted"}


def true_outcome(habits):
    if habits["cut"] == "sigint":  # only a library that always trains to its length shows that as a crash
        return "crashed" if "rsl_rl" in habits["flags"] else "completed"
    knows_its_end = habits["flags"] and habits["moves"] and habits["phases"] == 1
    has_said_so = habits["end_line"] and habits["phases"] == 1
    if habits["cut"] is None and habits["hangs"] and not (knows_its_end or has_said_so):
        return "frozen"  # until other runs show the end
    return TRUTH[habits["cut"]]


@pytest.mark.parametrize("habits", HABITS, ids=range(len(HABITS)))
def test_outcome_and_score_are_true(start_script, finish, tmp_path, habits):
    monitor = start_script(TRAINER, json.dumps(habits), *habits["flags"], freeze=1.5, exit_grace=0.15)
    if habits["cut"] == "sigterm":
        wait_until((tmp_path / "runs/1/work/settled").exists)
        result = monitor.close(RunEnding(Outcome.INTERRUPTED))
    else:
        result = finish(monitor)

    assert result.outcome == true_outcome(habits)
    if habits["cut"] is None:
        assert result.score == 12 * habits["phases"] - 1
        assert result.curve.count == 12 * habits["phases"]


@pytest.fixture
def habit_sweep(sweep, ledger):
    def run(habits, values, resumes=True, **more):
        trainer = {"length": 8, "checkpoints": ["model_{step}.pt", "last.pt"]}
        if resumes:
            trainer["resume_args"] = ["--load", "{checkpoint}"]
        arguments = {"x": {"choice": list(values)}, "habits": habits, "ledger": str(ledger), **more}
        command = [sys.executable, str(SUPPORT / "habit_trainer.py")]
        return sweep(arguments, command=command, trainer=trainer, score="last", slots=3)

    return run


def weights_in(path):
    file = path / "weights" if path.is_dir() else path
    weights = json.loads(zipfile.ZipFile(file).read("weights") if zipfile.is_zipfile(file) else file.read_text())
    return {"x": weights["x"], "trained": weights["trained"]}


@pytest.mark.parametrize(
    ("habits", "resumes"),
    [
        ("zip", True),
        ("zip-in_place-evaluates", True),
        ("raw-slow", True),
        ("raw-in_place", True),
        ("raw-renames-resumes_itself", True),
        ("folder-evaluates", True),
        ("folder-in_place-slow", True),
        ("raw-resumes_itself-evaluates", False),
    ],
)
@pytest.mark.slow
def test_trainer_that_is_killed_between_any_two_writes_ends_with_its_true_score_and_weights(
    habit_sweep, ledger, habits, resumes
):
    kill_points = range(1, 24)
    result = habit_sweep(f"{habits}-killed", kill_points, resumes)

    writes = max(entry["writes"] for entry in ledger_entries(ledger, "end"))
    assert sorted(entry["x"] for entry in ledger_entries(ledger, "killed")) == list(range(1, writes + 1))
    completed = [run for run in result.runs if run.outcome != "interrupted"]
    assert sorted(run.params["x"] for run in completed) == list(kill_points)
    for run in completed:
        x = run.params["x"]
        assert (run.outcome, run.score) == ("completed", 9 * x), x
        assert weights_in(run.checkpoint) == {"x": x, "trained": 9}
    assert weights_in(result.best.checkpoint) == {"x": 23, "trained": 9}


@pytest.mark.parametrize("habits", ["zip", "raw-in_place", "folder-evaluates"])
def test_trainer_that_ignores_its_arguments_has_no_winner(habit_sweep, habits):
    with pytest.raises(ConfigError, match="the very same results"):
        habit_sweep(f"{habits}-ignores_arguments", range(1, 13))
    assert read_result("out").best is None
    assert len(read_result("out").runs) < 8


@pytest.mark.parametrize("habits", ["zip", "raw-in_place", "folder-evaluates", "zip-in_place-evaluates"])
@pytest.mark.parametrize("resumes_itself", ["", "-resumes_itself"])
def test_runs_that_share_a_folder_are_stopped_and_a_folder_for_each_mends_that(
    habit_sweep, tmp_path, habits, resumes_itself
):
    with pytest.raises(ConfigError, match=r"out: .?\{run_dir\}/shared"):
        habit_sweep(habits + resumes_itself, range(1, 9), out=str(tmp_path / "shared"))
    assert read_result("out").best is None

    best = habit_sweep(habits + resumes_itself, range(1, 4), out="{run_dir}/shared").best
    assert (best.score, weights_in(best.checkpoint)) == (27, {"x": 3, "trained": 9})
