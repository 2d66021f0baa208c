import csv
import sys

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from isaac_tune import Sweep
from isaac_tune.cli.main import main
from isaac_tune.model import Outcome, RunPlan
from tests.report.recorded import MARKUP, record, record_odd, record_ppo
from tests.report.servers import serving
from tests.support.helpers import wait_until

pytestmark = pytest.mark.in_memory


def export(folder):
    assert main(["export", str(folder)]) == 0
    return folder


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def load_study(folder):
    return optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend(str(folder / "optuna.log"))))


def test_real_sweep_becomes_rows_of_runs_and_of_curves(sweep):
    folder = export(sweep({"x": {"choice": [-2.5, 3.0, 4.0]}, "oom_above": 3.5, "steps": 4}).dir)
    assert [(row["run"], row["param:x"], row["outcome"], row["is_best"]) for row in rows(folder / "runs.csv")] == [
        ("0001", "-2.5", "completed", "false"),
        ("0002", "3.0", "completed", "true"),
        ("0003", "4.0", "crashed", "false"),
    ]
    first = [(row["step"], row["value"]) for row in rows(folder / "curves.csv") if row["run"] == "0001"]
    assert first == [(str(step), "-2.5") for step in range(4)]


def test_no_cell_is_a_formula_and_negative_numbers_stay_numbers(tmp_path):
    table = rows(export(record_odd(tmp_path)) / "runs.csv")
    notes = [row["param:note"] for row in table[:5]]
    assert notes == [MARKUP, "'=1+1", "'@SUM(A1)", "'-2+3", "red\\x1b[31m\n$(touch ran)'"]
    assert (table[0]["score"], table[0]["param:x"], table[-1]["reason"]) == ("-9.0", "-0.5", f"'={MARKUP}")


def test_optuna_dashboard_serves_the_study(tmp_path):
    study = export(export(record_ppo(tmp_path, 48))) / "optuna.log"  # the second export replaces the first
    with serving(sys.executable, "-c", "from optuna_dashboard._cli import main; main()", study) as fetch:
        (summary,) = wait_until(lambda: fetch("/api/studies"))["study_summaries"]
        trials = fetch(f"/api/studies/{summary['study_id']}")["trials"]
    assert (summary["study_name"], summary["directions"]) == ("cartpole", ["maximize"])
    states = [trial["state"] for trial in trials]
    assert [states.count(state) for state in ("Complete", "Pruned", "Fail")] == [35, 10, 3]
    assert len(trials[0]["intermediate_values"]) == 100
    values = {param["name"]: param["param_external_value"] for param in trials[-2]["params"]}
    assert values["agent.actor.hidden_dims"] == "[256, 128, 64]"


def test_study_takes_values_outside_the_range_and_choices_that_python_calls_equal(tmp_path):
    space = {"x": {"loguniform": [1, 10]}, "flag": {"choice": [1, True, None]}}
    runs = [
        (RunPlan({"x": 0.0, "flag": True}), {"score": 1}),
        (RunPlan({"x": 50.0, "flag": None}), {"score": 2}),
        (RunPlan({"x": 2.0, "flag": 1}), {"score": 0, "outcome": Outcome.CRASHED}),
    ]
    sweep = Sweep(command="train", hydra_args=space, metric="loss", mode="min")
    assert load_study(export(record(tmp_path, sweep, runs))).best_params == {"x": 0.0, "flag": "true"}


def test_sweep_without_runs_exports_empty_files(tmp_path):
    export(record(tmp_path, Sweep(command="train", hydra_args={"x": {"int": [1, 9]}}, metric="r"), []))
    assert rows(tmp_path / "runs.csv") == load_study(tmp_path).trials == []
