"""Sweeps that are scored by speed, at a deadline, by their peak, or under bounds."""

import signal

import psutil
import pytest

from isaac_tune import ConfigError, Outcome
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from tests.support.helpers import cli, ledger_entries, outcomes, status, wait_until, write_sweep
from tests.support.simulation import simulate

# Its reward is x * step, up to `top`. A step is dated `pace` seconds after the last, so no test waits for that.
DATED = """
log, began = Log(), time.time()
for step in range(100):
    for tag, value in (("reward", min(x * step, arg("top", "1e9"))), ("Metrics/slip", x / 10)):
        log.scalar(step, value, tag, at=began + step * arg("pace", "1"))
"""
ENDLESS = """
log, began = Log(), time.time()
for step in range(10**6):
    log.scalar(step, min(x * step, arg("top", "1e9")), at=began + step * arg("pace", "1"))
    if step % 10 == 0:
        open(f"model_{step}.pt", "w").write("weights")
    time.sleep(0.01)
"""


def choice(*values):
    return {"choice": list(values)}


def scores(result):
    return [run.score for run in result.runs]


def test_time_and_steps_can_have_different_winners(script_sweep):
    space = {"x": choice(1, 2), "pace": {"expr": "x ** 2"}}
    by_time = script_sweep(DATED, space, score="time_to 12")
    by_steps = script_sweep(DATED, space, score="steps_to 12", folder="steps")
    assert (scores(by_time), by_time.best.params["x"], by_time.mode) == (pytest.approx([12, 24]), 1, "min")
    assert (scores(by_steps), by_steps.best.params["x"], by_time.warnings) == ([12, 6], 2, [])


def test_start_up_is_no_training_time(script_sweep):
    assert script_sweep("time.sleep(1.5)" + DATED, {"x": 1}, score="time_to 12").best.score == pytest.approx(12)


@pytest.mark.slow
def test_trainer_that_never_ends_is_ended_once_it_has_its_answer(script_sweep):
    result = script_sweep(ENDLESS, {"x": choice(1, 2, 3)}, score="steps_to 12")
    assert (outcomes(result), scores(result), result.warnings) == (["completed"] * 3, [12, 6, 4], [])
    assert (result.best.caveat, result.best.checkpoint.read_text()) == (None, "weights")


def test_misses_rank_last_by_how_close_they_came_and_are_no_failures(script_sweep):
    result = script_sweep(DATED, {"x": 1, "top": choice(3, 9, 5)}, score="time_to 90")
    assert (outcomes(result), scores(result)) == (["completed"] * 3, [None] * 3)
    assert (result.best.params, result.best.score) == ({"top": 9}, float("inf"))
    assert result.best.caveat == "It never reached 90. Its closest was 9."
    assert status("out")["best"]["score"] == "inf"
    result = script_sweep(DATED, {"x": 1, "top": choice(3, 9, 5, 99)}, score="time_to 90")
    assert (result.best.params, result.best.score, result.best.caveat) == ({"top": 99}, pytest.approx(90), None)


def test_run_timeout_ends_a_miss_without_failing_it(script_sweep):
    (run,) = script_sweep(ENDLESS, {"x": 1, "top": 5}, score="steps_to 12", run_timeout=1).runs
    assert (run.outcome, run.miss.closest) == ("completed", 5)


@pytest.mark.slow
def test_auto_stops_what_cannot_win_and_confirms_how_much_sooner_the_winner_is(script_sweep):
    source = "x = arg('x', '1') * (1 + arg('--seed') % 3 / 50)" + ENDLESS
    settings = {"strategy": "auto", "seed_arg": "--seed", "seed": 1, "num_samples": 12, "score": "steps_to 40"}
    result = script_sweep(source, {"x": {"uniform": [0, 4]}}, starting_points=[{"x": 4}, {"x": 0}], **settings)
    assert (result.runs[2].outcome, "could not beat the leaders" in result.runs[2].reason) == ("stopped", True)
    assert (result.verdict, result.best.confirmed, result.best.score) == ("gain", True, pytest.approx(10, abs=1))
    assert "It saves 7" in cli("status", "out").stdout


def test_deadline_compares_at_equal_training_time(script_sweep):
    result = script_sweep(ENDLESS, {"x": choice(1, 2), "pace": {"expr": "x ** 2"}}, score="at 41.5s")
    assert (outcomes(result), scores(result), result.warnings) == (["completed"] * 2, [41, 20], [])
    assert [run.checkpoint.name for run in result.runs] == ["model_40.pt", "model_10.pt"]


def test_auto_stops_a_hopeless_run_before_the_deadline(script_sweep):
    points = [{"x": x} for x in (5, 6, 7, 8, 1)]
    settings = {"strategy": "auto", "run_defaults": False, "num_samples": 5, "starting_points": points}
    result = script_sweep(ENDLESS, {"x": {"int": [1, 9]}}, score="at 100", **settings)
    assert outcomes(result) == ["completed"] * 4 + ["stopped"]


def test_best_scores_the_best_checkpoint_and_keeps_it(script_sweep):
    source = """
    log = Log()
    for step in range(100):
        log.scalar(step, x - abs(step - 42) / 10 * x)
        if step % 10 == 0:
            open(f"model_{step}.pt", "w").write("weights")
    """
    result = script_sweep(source, {"x": choice(1, 2)}, score="best", keep_checkpoints="best 1")
    assert (result.best.score, result.best.checkpoint.name) == (pytest.approx(1.6), "model_40.pt")
    assert result.best.checkpoint.exists()


def test_restart_is_no_training_time(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "38", "delay": 0.02}, score="time_to 0.6")
    steps = ledger_entries(ledger, "step")
    first, second = ([entry for entry in steps if entry["cwd"].endswith(f"{run}/work")] for run in ("0001", "0002"))
    trained = first[29]["time"] - first[0]["time"] + second[29]["time"] - second[0]["time"]
    assert (second[0]["step"], result.best.score) == (30, pytest.approx(trained, abs=0.12))


def test_stopped_trainer_does_not_train(start_script, finish, tmp_path):
    source = """
    log = Log()
    log.curve(range(10), delay=0.02)
    open("pid", "w").write(str(os.getpid()))
    os.kill(os.getpid(), signal.SIGSTOP)
    log.curve(range(10, 40), delay=0.02, first_step=10)
    """
    monitor, pid = start_script(source, options={"score": "time_to 20"}), tmp_path / "runs/1/work/pid"
    wait_until(lambda: monitor.poll() and sum(end - start for start, end in monitor.reader.suspensions.spans) > 3)
    psutil.Process(int(pid.read_text())).send_signal(signal.SIGCONT)
    result = finish(monitor)
    assert result.score < result.ended - result.started - 3


def test_configuration_that_breaks_a_bound_cannot_win_until_the_bound_moves(script_sweep, project):
    space = {"x": choice(1, 2, 3)}
    result = script_sweep(DATED, space, require="{Metrics/slip} < 0.25")
    assert (result.best.params, result.best.metrics) == ({"x": 2}, {"Metrics/slip": 0.2})
    assert [run.breaks_require for run in result.runs] == [False, False, True]
    assert "breaks {Metrics/slip} < 0.25, with 0.3" in result.best.caveat
    result = script_sweep(DATED, space, require="{Metrics/slip} < 0.5")
    assert (result.best.params, len(result.runs)) == ({"x": 3}, 3)


@pytest.mark.slow
def test_if_none_is_eligible_the_result_says_which_came_closest(project):
    write_sweep(project, {"x": choice(2, 1, 3)}, require=["{reward} < 0.5"])
    done = cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out")
    assert (done.returncode, "That of run 0002 came closest" in done.stdout) == (1, True)
    assert (status("out")["best"], status("out")["closest"]["params"]) == (None, {"x": 1})
    assert (cli("best", "out").returncode, cli("report", "out").returncode) == (1, 0)


def test_misspelt_bound_is_named(script_sweep):
    result = script_sweep(DATED, {"x": 1}, require="{Metrics/slop} < 1")
    assert "Did you mean 'Metrics/slip'?" in result.warnings[0]


def test_defaults_that_break_a_bound_do_not_win(script_sweep):
    source = "x = arg('x', '9')" + DATED
    result = script_sweep(source, {"x": choice(1, 2)}, strategy="auto", require="{Metrics/slip} < 0.25")
    assert (result.verdict, result.best.params) == ("defaults_ineligible", {"x": 2})


@pytest.mark.parametrize("strategy", ["auto", "tpe"])
def test_bound_teaches_the_sampler(strategy):
    def share_that_breaks(require):
        late = []
        for seed in range(3):
            settings = {"num_samples": 24, "strategy": strategy, "require": require, "run_defaults": False}
            state = simulate(lambda plan: plan.params["x"], {"x": {"uniform": [0, 1]}}, seed, **settings)
            late += [run.plan.params["x"] > 0.5 for run in list(state.runs.values())[12:]]
            assert not require or 0.4 < compare(history_of(state)).best.score < 0.5
        return sum(late) / len(late)

    assert share_that_breaks(["{reward} < 0.5"]) < 0.5 < 0.8 < share_that_breaks([])


def test_other_metrics_are_shown_exported_and_can_rank(script_sweep, project):
    script_sweep(DATED, {"x": choice(1, 2), "pace": {"expr": "3 - x"}}, show="Metrics/slip")
    assert cli("status", "out").stdout.splitlines()[2].split()[:4] == ["run", "outcome", "score", "Metrics/slip"]
    assert cli("best", "out", "--rank_by", "Metrics/slip", "--mode", "min").stdout == "x=1 pace=2\n"
    assert cli("best", "out", "--rank_by", "training_time").stdout == "x=2 pace=1\n"
    assert "Did you mean 'Metrics/slip'?" in cli("status", "out", "--rank_by", "Metrics/slap").stderr
    assert cli("export", "out", "--show", "reward").returncode == 0
    titles, first, _ = (project / "out/runs.csv").read_text().splitlines()
    assert (titles.endswith('"metric:Metrics/slip","metric:reward"'), first.endswith("0.1,99.0")) == (True, True)


def test_tags_past_the_limit_are_dropped_but_not_the_named_ones(script_sweep):
    source = "log = Log()\nfor tag in [*map(str, range(300)), 'reward', 'last']: log.scalar(0, 1, tag)"
    (run,) = script_sweep(source, {}, show=["last"]).runs
    assert (len(run.metrics.keys() - {"training_time"}), run.metrics["last"]) == (200, 1)


def test_verdict_gives_the_winners_training_time(script_sweep):
    script_sweep("x = arg('x', '1')" + DATED, {"x": choice(2), "pace": choice(3)}, strategy="auto")
    assert "5 min tuned, and 99 s with the defaults (3.00x)" in cli("status", "out").stdout


def test_runs_that_share_a_device_are_warned_of(script_sweep, monkeypatch):
    monkeypatch.setattr("tests.support.pools.ThreadSlot.gpus", 0.5)
    result = script_sweep(ENDLESS, {"x": choice(1, 2)}, score="time_to 30", slots=2)
    assert ["shared a GPU" in warning for warning in result.warnings] == [True]


def test_another_target_is_another_sweep(script_sweep):
    assert script_sweep(DATED, {"x": 1}, score="time_to 12").runs[0].outcome is Outcome.COMPLETED
    with pytest.raises(ConfigError, match="learn_from"):
        script_sweep(DATED, {"x": 1}, score="time_to 13")


@pytest.mark.parametrize(("pace", "score"), [(0, 1500), (1, 510)], ids=["it warmed up", "it had no time to"])
def test_steps_before_a_late_first_point_count_if_the_run_can_have_trained_them(script_sweep, pace, score):
    source = """
    log, began = Log(), time.time()
    for step in range(1000, 4000, 10):
        log.scalar(step, 10 * (step >= 1500), at=began + x * (step - 1000))
    """
    assert script_sweep(source, {"x": pace}, score="steps_to 5").best.score == score


@pytest.mark.parametrize(("name", "is_far"), [("{step}", False), ("{step // 100}", True), ("last", True)])
def test_peak_without_a_checkpoint_near_it_is_warned_of(script_sweep, name, is_far):
    source = f"""
    log = Log()
    for step in range(100, 5001, 100):
        log.scalar(step, -abs(step - 2500))
        open(f"model_{name}.pt", "w").write("weights")
    """
    assert ["near its peak" in text for text in script_sweep(source, {}, score="best").warnings] == [True] * is_far


def test_rank_by_the_sweeps_own_metric_keeps_its_mode(sweep):
    sweep({"x": choice(1, 2)}, mode="min")
    assert cli("best", "out", "--rank_by", "reward").stdout == cli("best", "out").stdout


def test_rank_by_a_metric_that_require_holds_down_prefers_the_lowest(script_sweep):
    script_sweep(DATED, {"x": choice(1, 2), "pace": 1}, require="{Metrics/slip} < 5")
    assert cli("best", "out", "--rank_by", "Metrics/slip").stdout == "x=1 pace=1\n"


def test_bound_is_met_by_a_window_and_not_by_one_lucky_point(script_sweep):
    source = """
        import random
        log, noise = Log(), random.Random(0)
        for step in range(100):
            log.scalar(step, x)
            log.scalar(step, 1 if x == 1 or step == 99 else noise.uniform(0.2, 0.6), "success")
    """
    result = script_sweep(source, {"x": {"choice": [1, 2]}}, require="{success} > 0.8", show="success")
    assert (result.best.params, result.runs[1].metrics["success"]) == ({"x": 1}, pytest.approx(0.43, abs=0.07))


def test_bound_that_is_added_later_is_read_from_among_all_tags(script_sweep):
    source = "log = Log(); log.curve([x] * 3)\nfor n in range(2000): log.scalar(2, n + x, f'm/{n}')"
    script_sweep(source, {"x": {"choice": [1, 2, 3]}})
    result = script_sweep(source, {"x": {"choice": [1, 2, 3]}}, require="{m/1500} < 1502.5")
    assert (len(result.runs), result.best.params) == (3, {"x": 2})
