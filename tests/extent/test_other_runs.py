"""What a sweep's runs show about each other's ends."""

import pytest

from isaac_tune.report.result_text import closing_lines
from tests.support.helpers import outcomes

TEN = {"--max_iterations": 10}
THREE = {"x": {"choice": [1, 2, 3]}}
AUTO = {"strategy": "auto", "seed": 1, "num_samples": 14, "slots": 2}


def test_pause_between_phases_is_waited_for_once_another_run_has_shown_them(script_sweep):
    source = """
        log = Log(); log.curve(range(10))
        time.sleep(1.5 * (x == 2)); log.curve([x] * (4 if x == 3 else 10))
        if x == 3: hang()
    """
    result = script_sweep(source, THREE, runner_args=TEN, exit_grace=0.3, data_freeze_threshold=3, score="last")
    assert (outcomes(result), result.best.score) == (["completed", "completed", "frozen"], 2)


def test_hang_between_phases_is_no_completion_once_another_run_has_shown_them(script_sweep):
    source = "log = Log(); log.curve([9] * 10)\nif x == 1: hang()\nlog.curve([x] * 10)"
    result = script_sweep(source, THREE, runner_args=TEN, data_freeze_threshold=1, score="last")
    assert (outcomes(result), result.best.score) == (["frozen", "completed", "completed"], 3)


def test_without_a_tag_that_follows_the_length_the_completed_runs_show_the_end(script_sweep):
    source = "log = Log()\nfor n in range(10): log.scalar(n // 4, x, 'rewards/time')\nif x == 3: hang()"
    result = script_sweep(source, THREE, runner_args=TEN, metric="rewards/time", data_freeze_threshold=2)
    assert (outcomes(result), result.best.score, result.warnings) == (["completed"] * 3, 3, [])
    assert [run.reason for run in result.runs[:2]] == [None, None]


def test_early_exit_does_not_beat_full_runs_that_hang_at_exit(script_sweep):
    source = "Log().curve([x] * (2 if x == 1 else 20))\nif x > 1: hang()"
    result = script_sweep(source, THREE, data_freeze_threshold=1, slots=3)
    assert (result.best.score, "got further than any that completed" in result.best.caveat) == (3, True)


@pytest.mark.parametrize("flags", [{}, {"--max_iterations": 20}])
def test_early_exit_that_wins_is_remarked_on(script_sweep, flags):
    result = script_sweep("Log().curve([-x] * (2 if x == 1 else 20))", THREE, runner_args=flags)
    assert "Run 0001 ended at step 1, short of 19" in result.best.caveat


def test_other_tags_give_the_length_where_the_metrics_last_step_varies(script_sweep):
    source = """
        log, x = Log(), x or 0.9
        for step in range(1, 51):
            log.scalar(step, 1, "loss"); time.sleep(0.01)
            if step <= 50 - 6 * x: log.scalar(step, x * step)
    """
    result = script_sweep(source, {"x": {"uniform": [0.01, 1]}}, **AUTO)
    assert "stopped" in outcomes(result)


def test_sweep_says_why_it_could_stop_no_run(script_sweep):
    result = script_sweep("Log().curve([x] * int(10 + 40 * x))", {"x": {"uniform": [0.01, 1]}}, **AUTO)
    assert "because their length is not known" in "\n".join(closing_lines(result))


def test_fine_tuned_runs_are_compared_at_equal_progress(script_sweep):
    source = "Log().curve([10 + (x or 0.2) * n for n in range(30)], first_step=1000, delay=0.01)"
    flags = {"--rl_library": "rsl_rl", "--max_iterations": 30}
    result = script_sweep(source, {"x": {"uniform": [0, 1]}}, runner_args=flags, seed_arg="none", **AUTO)
    assert result.best.params["x"] == max(run.params.get("x", 0) for run in result.runs)
    stopped = [run for run in result.runs if run.outcome == "stopped"]
    assert stopped
    for run in stopped:
        assert (run.last_step - 1000) / 29 >= int(run.reason[3:5]) / 100
