import json
import shutil
import signal

import pytest

from isaac_tune import ConfigError, Sweep, SweepFailedError, SweepInterrupted, read_result
from isaac_tune.config.sweep import resolved
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.observers import Observer
from tests.support.helpers import FAKE_TRAINER, ledger_entries

pytestmark = pytest.mark.in_memory

RANGE = {"x": {"uniform": [0, 1]}}


class Interrupter(Observer):
    def __init__(self, at_start):
        self.stop, self._left = StopRequest(), at_start

    def run_started(self, run):
        self._left -= 1
        if self._left == 0:
            self.stop.set(signal.SIGINT)


def plans(result):
    return [(run.params, run.seed) for run in result.runs if run.outcome != "interrupted"]


def cut_journal(project, lines):
    journal = project / "out" / "journal.jsonl"
    records = [line for line in journal.read_text().splitlines(keepends=True) if json.loads(line)["type"] != "slots"]
    journal.write_text("".join(records[:lines]) + '{"type": "la')


def test_resumed_sweep_makes_the_runs_of_an_uninterrupted_one(sweep):
    settings = {
        "strategy": "tpe",
        "num_samples": 26,
        "repeat_run_count": 2,
        "seed_arg": "--seed",
        "seed": 3,
        "slots": 1,
    }
    interrupter = Interrupter(at_start=22)  # mid-repeat, and after TPE's random start
    with pytest.raises(SweepInterrupted) as interruption:
        sweep(RANGE, observers=[interrupter], stop=interrupter.stop, **settings)
    assert (interruption.value.exit_code, read_result("out").state) == (130, "interrupted")
    assert plans(sweep(RANGE, **settings)) == plans(sweep(RANGE, folder="straight", **settings))


def test_more_samples_extend_a_finished_sweep_in_a_moved_folder(sweep, project):
    first = sweep(RANGE, strategy="tpe", num_samples=3)
    shutil.move(project / "out", project / "moved")
    assert read_result("moved").best.checkpoint.is_file()
    assert plans(sweep(RANGE, strategy="tpe", num_samples=3, folder="moved")) == plans(first)
    extended = sweep(RANGE, strategy="tpe", num_samples=5, folder="moved")
    assert plans(extended)[:3] == plans(first)
    assert len({run.params["x"] for run in extended.runs}) == 5


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"hydra_args": {"x": 2}}, "is now 2. To hold it at one value and keep the runs, write {choice: [2]}"),
        ({"hydra_args": {}}, 'x: was {"choice": [1, 2]}, is now absent'),
        ({"score": "last"}, 'score: was "auto", is now "last"'),
        ({"metric": "loss"}, 'metric: was "reward", is now "loss"'),
        ({"runner_args": {"--max_iterations": 9}}, "--max_iterations: was absent, is now 9"),
    ],
)
def test_changed_sweep_is_refused_with_what_differs(sweep, change, difference):
    settings = {"hydra_args": {"x": {"choice": [1, 2]}}}
    before = sweep(**settings)
    with pytest.raises(ConfigError) as refusal:
        sweep(**settings | change)
    assert (difference in str(refusal.value), "learn_from: [" in str(refusal.value)) == (True, True)
    assert read_result("out") == before


def test_sweep_without_a_completed_run_accepts_a_fixed_typo(sweep):
    with pytest.raises(SweepFailedError, match="Did you mean 'reward'"):
        sweep({"x": {"choice": [1, 2]}}, metric="rewad")
    assert [run.score for run in sweep({"x": {"choice": [1, 2]}}).runs] == [1, 2]


def test_failed_sweep_runs_again_once_its_trainer_is_mended(sweep, project):
    (project / "train.sh").write_text("exit 1")
    settings = {"hydra_args": {"x": {"choice": [1, 2]}}, "command": ["sh", "train.sh"]}
    with pytest.raises(SweepFailedError):
        sweep(**settings)
    (project / "train.sh").write_text(" ".join(sweep({}, folder="other").best.command) + ' "$@"')
    assert sweep(**settings).best.score == 2


@pytest.mark.parametrize(
    ("lines", "also_lost"),
    [(4, []), (3, []), (4, ["result.json"]), (4, ["result.json", "exit_code"])],
    ids=["driver-killed", "power-cut", "worker-killed", "keeper-killed"],
)
def test_run_that_finished_unseen_by_the_journal_is_adopted(sweep, project, lines, also_lost):
    ledger = project.parent / "ledger"
    hydra_args = {"x": {"choice": [1, 2]}, "ledger": str(ledger), "zipped": True}
    settings = {"hydra_args": hydra_args, "runner_args": {"--max_iterations": 5}}
    sweep(slots=1, **settings)
    cut_journal(project, lines)
    for name in also_lost:
        (project / "out/runs/0002" / name).unlink()
    assert read_result("out").state == "interrupted"
    assert [(run.outcome, run.score) for run in sweep(**settings).runs] == [("completed", 1), ("completed", 2)]
    assert len(ledger_entries(ledger, "start")) == 2


def test_run_whose_exit_nobody_saw_is_trained_again_if_its_only_save_could_be_torn(sweep, project):
    settings = {"hydra_args": {"x": {"choice": [1, 2]}}, "runner_args": {"--max_iterations": 5}}
    sweep(slots=1, **settings)
    cut_journal(project, 4)
    for name in ["result.json", "exit_code"]:
        (project / "out/runs/0002" / name).unlink()
    assert [run.outcome for run in sweep(**settings).runs] == ["completed", "interrupted", "completed"]


def test_retry_that_a_power_cut_took_off_the_journal_is_not_trained_again(sweep, project):
    interrupter = Interrupter(at_start=1)
    settings = {"hydra_args": {"x": 1, "delay": 0.1}, "runner_args": {"--max_iterations": 5}, "slots": 1}
    with pytest.raises(SweepInterrupted):
        sweep(**settings, observers=[interrupter], stop=interrupter.stop)
    sweep(**settings)
    cut_journal(project, 2)
    assert [run.outcome for run in sweep(**settings).runs] == ["interrupted", "completed"]


def test_run_that_was_cut_off_is_run_again(sweep, project):
    sweep({"x": {"choice": [1, 2]}}, slots=1)
    cut_journal(project, 4)
    for name in ("result.json", "exit_code"):
        (project / "out/runs/0002" / name).unlink()
    result = sweep({"x": {"choice": [1, 2]}})
    assert [(run.params["x"], run.outcome) for run in result.runs] == [
        (1, "completed"),
        (2, "interrupted"),
        (2, "completed"),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"hydra_args": {"x": 1}, "tasks": ["a", "b"]}, {"hydra_args": {"x": 1}, "tasks": ["a", "c"]}),
        ({"hydra_args": {"x": {"choice": [1, 2]}}}, {"hydra_args": {"y": {"choice": [1, 2]}}}),
        ({"hydra_args": {}, "variants": {"a": {"x": 1}, "b": {"x": 2}}}, {"hydra_args": {"y": 1}}),
    ],
)
def test_change_is_refused_as_usual_while_a_killed_drivers_run_is_open(sweep, project, before, after):
    sweep(slots=1, **before)
    cut_journal(project, 4)
    with pytest.raises(ConfigError, match="holds a different sweep"):
        sweep(**after)


def test_folder_with_someone_elses_runs_is_refused(sweep, project):
    (project / "out/runs/0001").mkdir(parents=True)
    with pytest.raises(ConfigError, match="not a sweep's"):
        sweep({})


def test_run_that_the_machine_failed_every_time_gets_another_chance_on_resume(sweep):
    space = {"fault": {"choice": ["bad_gpu", "none"]}}
    assert [len(sweep(space, slots=1).runs) for _ in range(2)] == [4, 7]


def test_another_library_is_another_sweep(sweep, project):
    sweep({}, command=[*FAKE_TRAINER, "./rsl_rl/train.py"])
    with pytest.raises(ConfigError, match='library: was "rsl_rl", is now "skrl"'):
        sweep({}, command=[*FAKE_TRAINER, "./skrl/train.py"])


def test_isaac_labs_library_is_recognised_once_the_sweep_no_longer_names_a_trainer():
    settings = {"command": "python rsl_rl/train.py", "metric": "reward"}
    earlier = resolved(Sweep(**settings, trainer="generic"))
    assert resolved(Sweep(**settings), earlier).profile.name == "rsl_rl"
