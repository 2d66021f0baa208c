"""One run's curve and end, whatever its trainer's habits."""

import time

import pytest

from isaac_tune.model import Outcome
from isaac_tune.run.outcome import RunEnding
from tests.support.helpers import wait_until
from tests.support.trainer_kit import Log

TEN = ("--max_iterations", 10)
RSL_RL = ("--rl_library", "rsl_rl", *TEN)
RL_GAMES = ("--rl_library", "rl_games", "--max_iterations", 20)


@pytest.mark.parametrize("first", [5, 1000])
def test_fine_tuning_counts_from_its_own_start(run_script, first):
    whole = run_script(f"Log().curve(range(10), first_step={first})", *RSL_RL)
    assert (whole.outcome, whole.start, whole.length) == ("completed", first, first + 9)
    cut = run_script(f"Log().curve(range(7), first_step={first})", *RSL_RL)
    assert (cut.outcome, cut.reason) == ("crashed", f"exited with code 0 at step {first + 6:,} of {first + 9:,}")


@pytest.mark.parametrize(
    ("source", "flags", "score"),
    [
        ("log.curve(range(5), first_step=5); pause(); log.curve([7] * 5, first_step=10)", RSL_RL, 7),
        ("log.curve(range(5), first_step=5); pause(); log.curve([7] * 5, first_step=10)", TEN, 7),
        ("log.curve(range(10)); log.scalar(0, 1); pause(); log.curve([7] * 9, first_step=1)", RSL_RL, 7),
        ("log.curve(range(10)); log.curve(range(10)); pause(); log.curve([7] * 10)", RSL_RL, 7),
        ("[log.scalar(9, 1) for _ in range(5)]; pause(); log.scalar(9, 7)", TEN, 7),
    ],
    ids=["resumed", "resumed-unknown", "new-phase", "third-phase", "step-never-moves"],
)
def test_pause_past_the_grace_does_not_end_a_healthy_run(run_script, source, flags, score):
    result = run_script(f"log = Log(); pause = lambda: time.sleep(1.5)\n{source}", *flags, exit_grace=0.2)
    assert (result.outcome, result.score, result.exit_code) == ("completed", score, 0)


def test_unknown_trainer_at_its_declared_length_gets_the_freeze_limit_until_that_is_shown_to_be_its_end(run_script):
    source = "log = Log(); log.curve(range(10)); time.sleep(1.5); log.curve([7] * 10)"
    result = run_script(source, *TEN, exit_grace=0.2, trusts_length=False)
    assert (result.score, list(result.curve.steps)) == (7, list(range(20)))
    assert "phases were joined" in result.warnings[0]


@pytest.mark.parametrize("points", [1, 2, 3])
def test_run_that_is_ended_in_its_second_phase_has_not_completed(start_script, tmp_path, points):
    monitor = start_script(f"log = Log(); log.curve(range(10)); log.curve(range({points})); hang()", *RSL_RL)
    wait_until((tmp_path / "runs/1/work/settled").exists)
    assert monitor.close(RunEnding(Outcome.INTERRUPTED)).outcome == "interrupted"


@pytest.mark.parametrize("ending", ["", "hang()"])
def test_stray_point_at_an_earlier_step_is_not_the_score(judge_script, ending):
    result = judge_script(f"log = Log(); log.curve(range(10)); log.scalar(0, 99); {ending}", *RSL_RL, freeze=0.5)
    assert (result.outcome, result.score, result.last_step) == ("completed", 9, 9)
    assert "left out" in result.warnings[0]


OLD_EVENTS = {
    "copied": "import shutil; shutil.copytree(sys.argv[1], 'logs/old'); log = Log()",
    "appended-to": "import shutil; shutil.copytree(sys.argv[1], 'logs/run'); log = Log(name='events.out.tfevents.1.x')",
    "replayed": "old = Log('logs/old'); [old.scalar(n, 99, at=time.time() - 3600) for n in range(10)]; log = Log()",
}


@pytest.mark.parametrize("old", OLD_EVENTS)
def test_events_from_before_the_run_are_not_its_own(run_script, tmp_path, old):
    earlier = Log(tmp_path / "earlier", name="events.out.tfevents.1.x")
    for step in range(10):
        earlier.scalar(step, 99, at=time.time() - 3600)
    source = f"{OLD_EVENTS[old]}; time.sleep(1); log.curve(range(10))"
    result = run_script(source, tmp_path / "earlier", *RSL_RL, exit_grace=0.2)
    assert (list(result.curve.values), result.warnings) == (list(range(10)), [])
    nothing_new = run_script(OLD_EVENTS[old], tmp_path / "earlier", *RSL_RL)
    assert nothing_new.outcome == "no_logs" or "dated before it started" in nothing_new.warnings[0]


@pytest.mark.parametrize(
    ("first", "second", "metric", "score"),
    [
        ("train", "validation", "loss", 1),
        ("eval", "train", "loss", 2),
        ("rank1", "rank0", "loss", 2),
        ("train", "validation", "validation/loss", 2),
        ("train", "validation", "logs/train/loss", 1),
        ("train", "validation", "{validation/loss} - {train/loss}", 1),
    ],
)
def test_two_writers_of_one_tag_are_never_blended(run_script, first, second, metric, score):
    source = f"""
        one, two = Log("logs/{first}"), Log("logs/{second}")
        for step in range(20): one.scalar(step, 1, "loss"); two.scalar(step, 2, "loss"); time.sleep(0.01)
    """
    result = run_script(source, metric=metric)
    assert list(result.curve.values) == [score] * 20
    listed = ", ".join(f"{name}/loss" for name in sorted([first, second]))
    assert [listed in warning for warning in result.warnings] == ([True] if metric == "loss" else [])


def test_ranks_that_log_into_one_folder_are_not_blended(run_script):
    source = """
        logs = [Log(name=f"events.out.tfevents.1.rank{rank}") for rank in range(2)]
        for step in range(20): logs[1].scalar(step, 1); logs[0].scalar(step, 0)
    """
    result = run_script(source)
    assert (list(result.curve.values), "Several writers" in result.warnings[0]) == ([0] * 20, True)


@pytest.mark.parametrize("line", ["MAX EPOCHS NUM!", "MAX FRAMES NUM!", "Maximum reward achieved. Network won!"])
def test_rl_games_that_loses_its_last_scalars_or_reaches_its_goal_has_completed(run_script, line):
    source = "Log().curve(range(12), 'rewards/iter', first_step=1); print({!r}); os._exit(0)"
    result = run_script(source.format(line), *RL_GAMES, metric=None)
    assert (result.outcome, result.score) == ("completed", 11)
    assert result.reason.endswith("its last scalar is at step 12 of 20")
    assert run_script(source.format("fps step: 1"), *RL_GAMES, metric=None).outcome == "crashed"
