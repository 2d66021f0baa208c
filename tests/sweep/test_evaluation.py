"""The trainer's checkpoint holds its `x`, and its reward is `x` too. The evaluation likes x = 2 best."""

import signal
import sys

import pytest

from isaac_tune import ConfigError, Sweep, SweepFailedError, SweepInterrupted, read_result
from isaac_tune.config.sweep import resolved
from isaac_tune.model import Cause
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.loggers.tensorboard import TensorBoardLog
from isaac_tune.report.observers import Observer
from isaac_tune.search.interfaces import PruneDecision
from isaac_tune.search.planner import Planner
from isaac_tune.sources.tensorboard import EventFile
from isaac_tune.store.paths import SweepFolder
from tests.support.helpers import SUPPORT, cli, contents, ledger_entries, outcomes, write_files, write_sweep
from tests.support.pools import ThreadPool, ThreadSlot

HEAD = "import json, os, sys, time\nfrom trainer_kit import *\nx = float(open(sys.argv[1]).read())\n"
PRINTS = """
print(json.dumps({"success": -1, "step": 0}))
print("result:", json.dumps({"success": 5 - (x - 2) ** 2, "gait": {"slip": x / 10}}, indent=1))
print("done {really}")
open("video.mp4", "w").close()
"""
THREE = {"x": {"choice": [1, 2, 3]}}


@pytest.fixture
def evaluated(sweep, project, ledger):
    def run(source, hydra_args=THREE, evaluate=None, words=(), **settings):
        write_files(project, {"evaluate.py": HEAD + source})
        usual = {"command": [sys.executable, "evaluate.py", "{checkpoint}", *words], "metric": "success"}
        settings = {"env": {"PYTHONPATH": str(SUPPORT)}, "evaluate": usual | (evaluate or {}), "slots": 1} | settings
        return sweep(hydra_args | {"ledger": str(ledger)}, **settings)

    return run


def test_printed_result_is_the_score_and_can_be_bounded(evaluated, project):
    result = evaluated(PRINTS)
    assert ([run.score for run in result.runs], result.best.params, result.metric) == ([4, 5, 4], {"x": 2}, "success")
    assert (result.runs[0].metrics["evaluate/gait.slip"], list(contents(project, "out"))) == (0.1, ["evaluate.py"])
    assert evaluated(PRINTS, require="{gait.slip} < 0.15").best.params == {"x": 1}


def test_mean_of_a_logged_tag_can_be_the_score_and_lower_can_be_better(evaluated):
    result = evaluated("Log().curve([9, x], tag='Eval/error')", evaluate={"metric": "Eval/error", "mode": "min"})
    assert (result.best.params, result.best.score, result.mode) == ({"x": 1}, 5, "min")


@pytest.mark.parametrize(
    ("source", "scalars"),
    [
        ("open('episodes.csv', 'a').write(f'success\\n9\\n{x}')", "episodes.csv"),
        ("print(f'won: 9\\nwon: {x}')", {"console": "won: (?P<success>.+)"}),
    ],
)
def test_evaluation_has_a_source_of_its_own_without_the_projects_old_rows(evaluated, project, source, scalars):
    write_files(project, {"episodes.csv": "success\n1000\n"})
    assert evaluated(source, {"x": 1}, evaluate={"scalars": scalars}).best.score == 5


def test_command_gets_the_runs_values(evaluated):
    source = "print(json.dumps({'success': sys.argv[2:5] == ['--x=4', '7', 'x=4']}))"
    result = evaluated(source, {"x": 4}, words=["--x={x}", "{seed}", "{overrides}"], seed_arg="--seed", seeds=[7])
    assert result.best.score == 1


def test_value_that_the_defaults_lack_is_left_out_with_its_flag(evaluated):
    source = "print(json.dumps({'success': len(sys.argv[2:])}))"
    result = evaluated(source, {"x": {"choice": [4]}}, words=["--x", "{x}", "x={x}", "--last"], strategy="auto")
    assert [run.score for run in result.runs] == [1, 4]


@pytest.mark.parametrize(
    ("source", "evaluate", "said"),
    [
        ("raise KeyError('obs')", {}, "exited with code 1: KeyError: 'obs'"),
        ("print({'success': 1})", {}, "printed no JSON"),
        (PRINTS, {"metric": "succes"}, "Did you mean 'success'?"),
        ("print('{\"success\": NaN}')", {}, "its success is nan"),
        ("", {"scalars": "episodes.csv"}, "no file episodes.csv was found"),
        ("time.sleep(600)", {"timeout": 0.5}, "past its timeout"),
        ("", {"command": "no-such-program {checkpoint}"}, "no-such-program"),
    ],
)
def test_failed_evaluation_costs_no_training_and_is_run_again(evaluated, ledger, source, evaluate, said):
    with pytest.raises(SweepFailedError, match="The training is kept") as failure:
        evaluated(source, evaluate=evaluate, keep_checkpoints="best 1")
    assert (said in str(failure.value), outcomes(read_result("out"))) == (True, ["completed"] * 3), failure.value
    result = evaluated(PRINTS, keep_checkpoints="best 1")
    assert ([run.score for run in result.runs], len(ledger_entries(ledger, "start"))) == ([4, 5, 4], 3)


def test_one_failed_evaluation_is_named_keeps_its_checkpoint_and_may_still_win(evaluated):
    result = evaluated("assert x != 2" + PRINTS, keep_checkpoints="best 1")
    assert (result.best.caveat, result.warnings[0].startswith("Run 0002: Its evaluation failed")) == (None, True)
    assert (
        evaluated(PRINTS, keep_checkpoints="best 1", update_code=True, set_aside_before=0).best.checkpoint.read_text()
        == "2.0"
    )


def test_interruption_during_an_evaluation_repeats_only_that(evaluated, project, ledger):
    class Interrupter(Observer):
        stop = StopRequest()

        def tick(self):
            if list(project.glob("out/runs/*/evaluation/work/settled")):
                self.stop.set(signal.SIGINT)

    with pytest.raises(SweepInterrupted):
        evaluated("hang()", {"x": 2}, observers=[Interrupter()], stop=Interrupter.stop)
    assert (evaluated(PRINTS, {"x": 2}).best.score, len(ledger_entries(ledger, "start"))) == (5, 1)


def test_finished_sweep_can_be_evaluated_afterwards_but_not_go_back(sweep, evaluated, ledger):
    assert sweep(THREE | {"ledger": str(ledger)}).best.params == {"x": 3}
    assert (evaluated(PRINTS).best.params, len(ledger_entries(ledger, "start"))) == ({"x": 2}, 3)
    with pytest.raises(ConfigError, match="evaluate: was"):
        sweep(THREE | {"ledger": str(ledger)})


def test_finished_sweep_is_evaluated_on_all_slots(sweep, evaluated, ledger, monkeypatch):
    sweep(THREE | {"ledger": str(ledger)})
    wanted = []
    monkeypatch.setattr(ThreadPool, "want", lambda _pool, slots: wanted.append(slots))
    evaluated(PRINTS, slots=8)
    assert wanted[0] == 3


def test_spent_time_budget_starts_no_run_but_lets_the_trained_ones_be_evaluated(sweep, evaluated, ledger):
    sweep(THREE | {"ledger": str(ledger)}, num_samples=2)
    result = evaluated(PRINTS, time_budget=0.001)
    assert ([run.score for run in result.runs], len(ledger_entries(ledger, "start"))) == ([4, 5], 2)


@pytest.mark.parametrize(("before", "after"), [("env", "env A=1 B=2"), ("env A=1 B=2", None)])
def test_evaluation_gets_the_runs_overrides_after_the_container_has_changed(sweep, evaluated, ledger, before, after):
    sweep({"x": 4, "ledger": str(ledger)}, container=before)
    source = "print(json.dumps({'success': [word.partition('=')[0] for word in sys.argv[2:]] == ['x', 'ledger']}))"
    assert evaluated(source, {"x": 4}, words=["{overrides}"], container=after).best.score == 1


def test_stop_ends_the_evaluation_of_a_run_that_completed_in_spite_of_the_pruner(evaluated, project, monkeypatch):
    class Interrupter(Observer):
        stop = StopRequest()

        def tick(self):
            if list(project.glob("out/runs/*/evaluation/work/settled")):
                self.stop.set(signal.SIGINT)

    causes = []
    end = ThreadSlot.end

    def end_unless_pruned(slot, run_id, ending):
        causes.append(ending.cause)
        if ending.cause is not Cause.PRUNER:  # as if that request had come too late
            end(slot, run_id, ending)

    monkeypatch.setattr(ThreadSlot, "end", end_unless_pruned)
    monkeypatch.setattr(Planner, "judge", lambda *_: PruneDecision(0.5, "behind"))
    with pytest.raises(SweepInterrupted):
        evaluated("hang()", {"x": 2}, observers=[Interrupter()], stop=Interrupter.stop)
    assert causes == [Cause.PRUNER, Cause.SWEEP]


def test_tensorboard_gets_the_new_scores(evaluated, project):
    for metric in ("success", "gait.slip"):
        evaluated(PRINTS, {"x": 2}, evaluate={"metric": metric}, observers=[TensorBoardLog(SweepFolder.at("out"))])
    (events,) = project.glob("out/tensorboard/*/events.out.tfevents.sweep")
    assert [scalar[1:] for scalar in EventFile(events).read_new()] == [("(sweep)/score", 0, pytest.approx(0.2))]


def test_auto_stops_runs_by_their_training_and_confirms_by_the_evaluation(evaluated):
    space = {"x": {"uniform": [0, 10]}, "steps": 20, "delay": 0.01}
    points = [{"x": x} for x in (6, 7, 8, 9, 0.1)]
    settings = {"strategy": "auto", "num_samples": 12, "seed_arg": "--seed", "starting_points": points}
    result = evaluated(
        "print(json.dumps({'success': 100 * x}))", space, runner_args={"--max_iterations": 20}, **settings
    )
    (poor,) = [run for run in result.runs if run.params == {"x": 0.1}]
    assert (poor.outcome, poor.metrics.get("evaluate/success")) == ("stopped", None)
    assert (result.best.confirmed, result.best.score) == (True, pytest.approx(100 * result.best.params["x"]))


@pytest.mark.parametrize(
    ("source", "code", "said"), [(PRINTS, 0, "gives success 5"), ("1 / 0", 1, "ZeroDivisionError")]
)
def test_check_tries_it(project, source, code, said):
    write_files(project, {"evaluate.py": HEAD + source})
    evaluate = {"command": f"{sys.executable} evaluate.py {{checkpoint}}", "metric": "success"}
    write_sweep(project, {"x": 2, "steps": 30, "delay": 0.02}, evaluate=evaluate, env={"PYTHONPATH": str(SUPPORT)})
    done = cli("check", "--cfg_file", "sweep.yaml")
    assert (done.returncode, said in done.stdout) == (code, True), done.stdout


@pytest.mark.slow
def test_it_runs_on_ray_too(project):
    write_files(project, {"evaluate.py": HEAD + "1 / 0"})
    evaluate = {"command": f"{sys.executable} evaluate.py {{checkpoint}}", "metric": "success"}
    write_sweep(project, THREE, evaluate=evaluate, env={"PYTHONPATH": str(SUPPORT)})
    assert cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out").returncode == 1
    write_files(project, {"evaluate.py": HEAD + PRINTS})
    assert cli("run", "--cfg_file", "sweep.yaml", "--output_dir", "out").returncode == 0
    assert [run.score for run in read_result("out").runs] == [4, 5, 4]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"evaluate": "benchmark"}, "Isaac Lab 3.0"),
        ({"evaluate": "python evaluate.py"}, "metric: success"),
        ({"evaluate": {"command": "python evaluate.py"}}, "metric"),
        ({"evaluate": {"command": "e", "metric": "m", "timout": 3}}, "Did you mean 'timeout'"),
        ({"evaluate": {"command": "e", "metric": "m"}, "score": "time_to 3"}, "Keep one"),
    ],
)
def test_mistake_is_refused_at_load(settings, said):
    with pytest.raises(ConfigError, match=said):
        Sweep(command="python train.py", **settings)


def test_run_that_hung_at_its_end_is_evaluated_once_others_show_that_it_was_the_end(evaluated):
    space = {"x": {"choice": [2, 1, 3]}, "fault": {"expr": "'hang_at_exit' if x == 2 else ''"}}
    result = evaluated(PRINTS, space, data_freeze_threshold=1)
    assert [(run.outcome, run.score) for run in result.runs] == [("completed", score) for score in (5, 4, 4)]


@pytest.mark.parametrize(("metric", "stops"), [(None, False), ("Metrics/success", True)])
def test_runs_are_not_stopped_for_a_reward_that_their_own_weights_scale(metric, stops):
    settings = {"command": "isaaclab train --rl_library rsl_rl", "evaluate": "benchmark", "metric": metric}
    assert (
        resolved(Sweep(hydra_args={"env.rewards.alive.weight": {"uniform": [0, 5]}}, **settings)).early_stopping
        == stops
    )


def test_results_of_runs_whose_checkpoints_are_deleted_can_be_scored_by_another_metric(evaluated):
    def scores(**changes):
        return [run.score for run in evaluated(PRINTS, keep_checkpoints="best 1", **changes).runs]

    assert scores() == [4, 5, 4]
    assert scores(evaluate={"metric": "gait.slip", "mode": "min"}) == [0.1, 0.2, 0.3]
    assert scores() == [4, 5, 4]


def test_run_whose_checkpoints_are_deleted_keeps_its_results_under_another_command(evaluated):
    evaluated(PRINTS, keep_checkpoints="best 1")
    result = evaluated(PRINTS, keep_checkpoints="best 1", words=["--other"])
    assert ([run.score for run in result.runs], "cannot be evaluated anew" in result.warnings[0]) == (
        [None, 5, None],
        True,
    )
    assert [run.score for run in evaluated(PRINTS, keep_checkpoints="best 1").runs] == [4, 5, 4]


def test_no_run_is_stopped_while_the_training_ranks_disagree_with_the_evaluations(script_sweep, project):
    write_files(project, {"evaluate.py": HEAD + "print(json.dumps({'success': -x}))"})
    source = "x = x or 0.5; Log().curve([x * n for n in range(20)], delay=0.01); open('model.pt', 'w').write(str(x))"
    evaluate = {"command": [sys.executable, "evaluate.py", "{checkpoint}"], "metric": "success"}
    settings = {"strategy": "auto", "num_samples": 9, "seed": 1, "trainer": {"length": 19}}
    result = script_sweep(source, {"x": {"uniform": [0.1, 1]}}, evaluate=evaluate, **settings)
    assert outcomes(result) == ["completed"] * 9
