import json
import shutil
import sys
from pathlib import Path

import pytest

from isaac_tune import ConfigError, Sweep, SweepFailedError, SweepInterrupted, read_result
from isaac_tune.cli.main import main
from isaac_tune.history.history import history_of
from isaac_tune.history.verdict import compare
from isaac_tune.model import Cause, Outcome, RunPlan
from isaac_tune.store.journal import read_journal
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.requests import ask_driver
from isaac_tune.sweep.steering import read_hunch
from tests.report.recorded import record
from tests.support.helpers import contents, outcomes, wait_until
from tests.support.simulation import simulate

X = {"x": {"choice": [1, 2, 3, 4]}}


def xs(result):
    return [run.params.get("x") for run in result.runs]


def test_status_shows_where_runs_stand_and_a_hunch_takes_the_slot_of_a_stopped_run(held_sweep, capsys, monkeypatch):
    long_keys = {f"env.rewards.term_number_{number}.weight": {"choice": [0.125]} for number in range(8)}
    held_sweep.start(X | long_keys)
    held_sweep.wait_for("0001", "0002")
    monkeypatch.setenv("COLUMNS", "120")
    capsys.readouterr()
    assert main(["status", "out"]) == 0
    shown = capsys.readouterr().out
    rows = [line.split()[:7] for line in shown.splitlines() if line.startswith("000")]
    assert rows == [["0001", "running", "50%", "1", "2", "of", "2"], ["0002", "running", "50%", "2", "1", "of", "2"]]
    table = shown.split("\n\n")[1]
    assert (table.count("term_number_7.weight=0.125"), max(map(len, table.splitlines())) <= 120) == (2, True)

    assert main(["add", "out", "x=9"]) == 0
    assert "outside of the space" in capsys.readouterr().out
    with pytest.raises(ConfigError, match="added already"):  # as from a host that has not seen the first one yet
        ask_driver(SweepFolder.at("out"), kind="add", words=["x=9"])
    assert main(["stop", "out", "--run", "1"]) == 0
    held_sweep.wait_for("0002", "0003")
    assert main(["stop", "out", "--run", "1"]) == 2

    result = held_sweep.release()
    assert (xs(result), outcomes(result)) == ([1, 2, 9, 3, 4], ["stopped", *["completed"] * 4])
    assert (result.best.params["x"], [run.id for run in result.runs if run.is_hunch]) == (9, ["0003"])
    assert list(Path("out/requests").iterdir()) == []


def test_requests_survive_a_resume_and_a_drain_ends_with_the_runs_that_were_begun(held_sweep):
    held_sweep.start(X)
    held_sweep.wait_for("0001", "0002")
    assert [main(["stop", "out", "--drain"]), main(["add", "out", "x=9"])] == [0, 0]
    held_sweep.stop.ask()
    with pytest.raises(SweepInterrupted):
        held_sweep.result()
    assert [main(["stop", "out", "--run", "2"]), main(["add", "out", "x=8"])] == [0, 0]  # with no driver

    shutil.copytree("out/requests", "unanswered")
    held_sweep.start(X)
    held_sweep.wait_for("0003")
    drained = held_sweep.release()
    assert (xs(drained), outcomes(drained)) == ([1, 2, 1], ["interrupted", "stopped", "completed"])
    assert (drained.state, "drained" in drained.reason) == ("interrupted", True)

    shutil.copytree("unanswered", "out/requests", dirs_exist_ok=True)  # as if the driver had died before its answer
    held_sweep.start(X)
    assert (xs(held_sweep.result())[3:], read_result("out").state) == ([9, 8, 3, 4], "finished")


def test_run_that_was_asked_to_stop_is_not_run_again_if_the_driver_dies_first(tmp_path):
    folder = record(tmp_path, Sweep(command="train", hydra_args=X), [(RunPlan({"x": 1}), {})])
    opening, launch, *_ = (folder / "journal.jsonl").read_text().splitlines()
    request = json.dumps({"type": "stop_run", "time": 0, "format": 2, "request": "a", "run": "0001"})
    (folder / "journal.jsonl").write_text(f"{opening}\n{launch}\n{request}\n")
    assert outcomes(read_result(folder)) == ["stopped"]


def test_hunch_is_beside_the_budget_and_a_confirmed_winner_stays_confirmed():
    settings = {"hydra_args": {"x": {"uniform": [0, 1]}}, "seed_arg": "--seed", "num_samples": 12}
    state = simulate(lambda plan: plan.params.get("x", 0), **settings)
    state.apply({"type": "add", "time": state.last_time, "request": "a", "params": {"x": 0.123}, "words": []})
    state = simulate(lambda plan: plan.params.get("x", 0), state=state, **settings)
    assert (len(state.runs), state.runs["00013"].plan.params) == (13, {"x": 0.123})
    assert compare(history_of(state)).best.is_confirmed


@pytest.fixture
def ppo(tmp_path):
    searched = {
        "agent.schedule": {"choice": ["adaptive", "fixed"]},
        "agent.kl": {"uniform": [0.01, 0.05], "when": "agent.schedule == 'adaptive'"},
        "agent.rate": {"loguniform": [1e-4, 1e-2], "when": "agent.schedule == 'fixed'"},
        "agent.gamma": {"expr": "1 - gap"},
        "agent.epochs": {"int": [2, 8]},
        "agent.dims": {"choice": [[32, 32], [64, 64]]},
        "agent.device": "cpu",
    }
    sweep = Sweep(
        command="train",
        runner_args={"--num_envs": {"choice": [64, 128]}},
        hydra_args=searched,
        variables={"gap": {"uniform": [0.0, 0.5]}},
        constraints="agent.epochs < 20",
    )
    params = {"agent.schedule": "adaptive", "agent.kl": 0.02, "gap": 0.25, "agent.gamma": 0.75, "agent.epochs": 3}
    return record(tmp_path / "ppo", sweep, [(RunPlan(params), {"score": 1.0})])


@pytest.mark.parametrize(
    ("words", "params"),
    [
        ("rate=3e-4", {"agent.schedule": "fixed", "agent.rate": 3e-4}),
        ("agent.gamma=0.9 --num_envs=256", {"agent.gamma": 0.9, "--num_envs": 256}),
        ("dims=[128,128] num_envs=64", {"agent.dims": [128, 128], "--num_envs": 64}),
        (
            "1 rate=0.001",
            {"agent.schedule": "fixed", "agent.rate": 1e-3, "gap": 0.25, "agent.gamma": 0.75, "agent.epochs": 3},
        ),
        (
            "0001 gap=0.5",
            {"agent.schedule": "adaptive", "agent.kl": 0.02, "gap": 0.5, "agent.gamma": 0.5, "agent.epochs": 3},
        ),
    ],
)
def test_hunch_is_read_as_it_is_typed(ppo, words, params):
    assert read_hunch(read_journal(ppo / "journal.jsonl"), words.split()) == params


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "at least one KEY=VALUE"),
        ("rate 0.1", "is not KEY=VALUE"),
        ("rat=0.1", "Did you mean 'rate'?"),
        ("agent.device=cuda", "is fixed"),
        ("rate=fast", "rate: "),
        ("rate=0", "above 0"),
        ("rate=nan", "rate: "),
        ("epochs=2.5", "epochs: "),
        ("epochs=30", "breaks the constraint"),
        ("schedule=fxed", "adaptive, fixed"),
        ("gamma=high", "does not fit"),
        ("dims=[32,", "cannot read"),
        ("schedule=adaptive rate=0.1", "has no effect"),
        ("rate=0.1 agent.rate=0.2", "twice"),
        ("1 epochs=3", "run 0001 has these values"),
        ("7 epochs=3", "no run '7'"),
    ],
)
def test_bad_hunch_is_refused_to_whoever_typed_it(ppo, capsys, words, message):
    before = contents(ppo)
    assert main(["add", str(ppo), *words.split()]) == 2
    assert (message in capsys.readouterr().err, contents(ppo)) == (True, before)


def test_stopping_a_bad_repeat_does_not_make_its_configuration_win(tmp_path):
    sweep = Sweep(command="train", hydra_args=X, seeds=[1, 2], seed_arg="--seed")
    stopped = {"outcome": Outcome.STOPPED, "cause": Cause.USER, "score": 0.0}
    ends = {(1, 1): {"score": 9.0}, (1, 2): {"score": 9.0}, (2, 1): {"score": 10.0}, (2, 2): stopped}
    best = read_result(
        record(tmp_path, sweep, [(RunPlan({"x": x}, seed), end) for (x, seed), end in ends.items()])
    ).best
    assert (best.params, "lacks some of its repeats" in best.caveat) == ({"x": 1}, True)


def test_stop_ends_an_evaluation_for_good(held_sweep, ledger):
    source = f"import time; open({str(ledger)!r} + '.evaluations', 'a').write('x'); time.sleep(600)"
    Path(f"{ledger}.go").touch()
    held_sweep.start({"x": {"choice": [1]}}, evaluate={"command": [sys.executable, "-c", source], "metric": "m"})
    wait_until(Path(f"{ledger}.evaluations").exists)
    assert main(["stop", "out", "--run", "1"]) == 0
    with pytest.raises(SweepFailedError, match="no run has a score"):
        held_sweep.result()
    assert Path(f"{ledger}.evaluations").read_text() == "x"


def test_waiting_hunch_is_read_again_in_a_changed_space(held_sweep):
    held_sweep.start({"x": {"choice": [1]}, "z": {"expr": "2 * x"}})
    held_sweep.wait_for("0001")
    assert [main(["stop", "out", "--drain"]), main(["add", "out", "x=9"]), main(["add", "out", "x=4"])] == [0] * 3
    held_sweep.release()
    held_sweep.start({"x": {"choice": [1]}, "z": {"expr": "3 * x"}}, constraints="x < 5")
    assert [run.params for run in held_sweep.result().runs if run.is_hunch] == [{"x": 4, "z": 12}]


def test_hunch_sets_the_value_of_its_own_variant(tmp_path):
    variants = {"a": {"rate": {"uniform": [0, 1]}}, "b": {"rate": {"uniform": [2, 3]}}}
    sweep = Sweep(command="train", variants=variants, strategy="random", hydra_args=X)
    runs = [(RunPlan({"variant": "b", "rate[b]": 2.5, "rate": 2.5, "x": 1}), {"score": 1.0})]
    state = read_journal(record(tmp_path, sweep, runs) / "journal.jsonl")
    assert read_hunch(state, ["1", "rate=2.25"]) == {"variant": "b", "rate[b]": 2.25, "rate": 2.25, "x": 1}
    assert read_hunch(state, ["1", "variant=a"]) == {"variant": "a", "x": 1}


def test_hunch_says_that_a_derived_value_without_its_input_is_left_out(sweep, capsys):
    sweep({"x": {"expr": "v * 2"}, "peak": {"choice": [1, 2]}}, variables={"v": {"choice": [0, 1]}})
    assert main(["add", "out", "peak=5"]) == 0
    assert "stay at the trainer's defaults" in "".join(capsys.readouterr())
