"""Trainers with random habits, in random combination: no outcome or score differs from the truth without a warning."""

import json
import random

import pytest

from isaac_tune.model import Outcome
from isaac_tune.run.ending import RunEnding
from tests.support.helpers import wait_until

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
    return exits_0_without_a_length or stops_after_first_phase


HABITS = [habits for habits in (draw_habits(random.Random(seed)) for seed in range(140)) if not is_undecidable(habits)]
TRUTH = {None: "completed", "crash": "crashed", "freeze": "frozen", "sigint": "crashed", "sigterm": "interrupted"}


@pytest.mark.parametrize("habits", HABITS, ids=range(len(HABITS)))
def test_outcome_and_score_are_true_or_come_with_a_warning(start_script, finish, tmp_path, habits):
    monitor = start_script(TRAINER, json.dumps(habits), *habits["flags"], freeze=1.5, exit_grace=0.15)
    if habits["cut"] == "sigterm":
        wait_until((tmp_path / "runs/1/work/settled").exists)
        result = monitor.close(RunEnding(Outcome.INTERRUPTED))
    else:
        result = finish(monitor)

    if habits["cut"] is None:
        assert result.score == 12 * habits["phases"] - 1
        assert result.curve.count == 12 * habits["phases"] or result.warnings
        # With nothing to say where it ends, a hang is a freeze until other runs show the end.
        assert result.outcome == "completed" or (result.outcome, result.length, habits["hangs"]) == (
            "frozen",
            None,
            True,
        )
    elif result.outcome != TRUTH[habits["cut"]]:
        assert result.warnings or "exited with code 0 at step" in (result.reason or "")
