"""`isaac-tune continue`, and playing the winner. The trainer's reward at step s is x * (s + 1) / 100."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from isaac_tune import ConfigError, read_result
from isaac_tune.config.sweep import resolved
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.live import LineDisplay
from isaac_tune.report.result_text import longer_run_lines
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from isaac_tune.sweep.driver import Driver
from isaac_tune.sweep.longer_runs import Length, plan_longer_runs
from isaac_tune.sweep.session import Invocation, open_session
from tests.support.helpers import SAVING_PROFILE, SAVING_TRAINER, SUPPORT, cli, ledger_entries
from tests.support.pools import ThreadPool

THREE = {"x": {"choice": [1, 3, 2]}}


@pytest.fixture
def go_on(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))

    def run(length, top=1):
        stored, stop = read_sweep(SweepFolder.at("out")), StopRequest()
        sweep, folder, longer_runs = plan_longer_runs(stored, project, top, Length.parse(length), {})
        with open_session(sweep, folder, project, stop, Invocation(longer_runs=longer_runs)) as session:
            driver = Driver(session, LineDisplay(sys.stdout), stop, ())
            driver.run(ThreadPool(1))
            driver.finish()
        return read_result("out")

    return run


def steps_of(ledger, x):
    return [entry["step"] for entry in ledger_entries(ledger, "step") if entry["x"] == x]


@pytest.mark.slow
def test_command_trains_the_best_few_on_and_reports_them_apart(project, ledger, tmp_path):
    play = {"replace": "saving_trainer", "by": "saving_trainer", "args": ["--play", 1, "--load", "{checkpoint}"]}
    sweep = {"command": SAVING_TRAINER, "runner_args": {"--last": 99}, "trainer": SAVING_PROFILE | {"play": play}}
    sweep |= {"hydra_args": THREE | {"ledger": str(ledger)}, "metric": "reward", "score": "last", "strategy": "grid"}
    (project / "s.yaml").write_text(yaml.safe_dump(sweep | {"env": {"TOKEN": "secret"}}))
    assert cli("run", "--cfg_file", "s.yaml", "--output_dir", "out").returncode == 0
    before = read_result("out")
    done = cli("continue", project / "out", "--top", 2, "--length", 149, cwd=tmp_path)
    assert (done.returncode, "4.5 at step 149, with x=3" in done.stdout) == (0, True), done.stdout + done.stderr
    after = read_result("out")
    assert (after.best, after.runs, [run.score for run in after.longer_runs]) == (before.best, before.runs, [4.5, 3])
    assert [steps_of(ledger, x) for x in (1, 2, 3)] == [list(range(100)), list(range(150)), list(range(150))]
    assert "Trained for longer" in cli("status", "out").stdout
    assert cli("best", "out", "--format", "checkpoint").stdout == f"{before.best.checkpoint}\n"
    for folder, steps in (("out", 100), ("out/continued/to-149", 150)):
        played = subprocess.check_output(shlex.split(cli("best", folder, "--format", "play").stdout), text=True)
        assert json.loads(played)["trained"] == steps


def test_nothing_is_trained_twice_however_often_it_is_asked_for(saving_sweep, go_on, ledger):
    saving_sweep(THREE, score="last")
    go_on("149")
    go_on("149")
    go_on("149", top=2)
    result = go_on("199")
    assert [(run.params["x"], run.score) for run in result.longer_runs] == [(3, 4.5), (2, 3), (3, 6)]
    assert steps_of(ledger, 3) == list(range(200))


def test_listed_seeds_ask_for_no_repeats_of_longer_runs(saving_sweep, project):
    saving_sweep({"x": 1, "seed": {"choice": [1, 2]}}, seed_arg="seed=")
    sweep, _, longer_runs = plan_longer_runs(read_sweep(SweepFolder.at("out")), project, 1, Length.parse("2x"), {})
    assert (resolved(sweep).runs_per_configuration, resolved(sweep).seed_key, len(longer_runs.runs)) == (1, "seed", 1)


def test_longer_run_survives_an_interruption(saving_sweep, go_on, ledger):
    saving_sweep({"dies_at": "102_134"}, score="last")
    assert go_on("149").longer_runs[-1].score == 1.5
    assert steps_of(ledger, 1) == [*range(103), *range(100, 135), *range(130, 150)]


def test_twice_a_hundred_iterations_end_at_step_199(saving_sweep, go_on):
    saving_sweep(
        {"count": 100}, {"length": "count - 1", "resume_args": ["--load", "{checkpoint}", "--last", "{length}"]}
    )
    assert go_on("2x").longer_runs[0].last_step == 199


@pytest.mark.parametrize(
    ("profile", "settings", "length", "said"),
    [
        ({}, {}, "50", "reached step 99 already"),
        ({"resume_args": []}, {}, "2x", "not known to continue"),
        ({"length": 99}, {}, "2x", "no argument is known to set its length"),
        ({"checkpoints": "none.pt"}, {}, "2x", "no checkpoint of it was found"),
        ({}, {"env": {"TOKEN_OF_A_TEST": "secret"}}, "2x", "TOKEN_OF_A_TEST"),
    ],
)
def test_what_cannot_go_on_is_refused_with_the_reason(saving_sweep, go_on, project, profile, settings, length, said):
    saving_sweep({}, profile, **settings)
    with pytest.raises(ConfigError, match=said):
        go_on(length)
    assert not (project / "out/continued").exists()


@pytest.mark.parametrize("text", ["", "x", "1x", "0.5x", "-3", "twice", "1e99", "nanx", "2.5"])
def test_length_that_is_none_is_refused(text):
    with pytest.raises(ConfigError, match="such as 2x"):
        Length.parse(text)


def test_run_that_replaced_another_is_trained_on_itself(saving_sweep, go_on):
    saving_sweep({})
    go_on("149")
    saving_sweep({}, set_aside_before=2)
    go_on("149")
    longer = go_on("199").longer_runs
    assert [(run.id, run.continued.run) for run in longer] == [
        ("0002", "0002 of the sweep"),
        ("0001", "0002 of to-149"),
    ]


def test_longer_run_that_crashed_is_tried_again_by_the_same_command(script_sweep, go_on, tmp_path):
    mark = tmp_path / "mended"
    source = f"assert not (arg('--load') and x == 3) or os.path.exists({str(mark)!r})\nimport saving_trainer"
    script_sweep(source, THREE, runner_args={"--last": 99}, trainer=SAVING_PROFILE, score="last")
    assert [run.outcome for run in go_on("149", top=2).longer_runs] == ["crashed", "completed"]
    mark.touch()
    assert [run.score for run in go_on("149", top=2).longer_runs[1:]] == [3, 4.5]


@pytest.mark.parametrize(("before", "after"), [("env", "env A=1 B=2"), ("env A=1 B=2", "env")])
def test_run_is_trained_on_in_the_sweeps_latest_container(saving_sweep, go_on, before, after):
    saving_sweep({"x": 2}, container=before, score="last")
    saving_sweep({"x": 2}, container=after, score="last")
    assert [run.score for run in go_on("149").longer_runs] == [3]
    command = read_result("out/continued/to-149").best.command
    assert command[: command.index(SAVING_TRAINER[0])] == after.split()


def test_each_task_is_trained_on(saving_sweep, go_on):
    saving_sweep(THREE, tasks=["a", "b"])
    assert sorted((run.task, run.params["x"]) for run in go_on("149").longer_runs) == [("a", 3), ("b", 3)]
    assert "at step 149 on b" in cli("status", "out").stdout


def test_run_that_is_only_evaluated_can_be_trained_on(script_sweep, go_on):
    evaluate = {"command": [*SAVING_TRAINER, "--play", "1", "--load", "{checkpoint}"], "metric": "trained"}
    source = "scalar = Log.scalar\nLog.scalar = lambda log, step, value, _: scalar(log, step, value, 'loss')\n"
    settings = {"runner_args": {"--last": 99}, "trainer": SAVING_PROFILE, "metric": None, "evaluate": evaluate}
    script_sweep(source + "import saving_trainer", {}, **settings)
    assert [(run.score, run.warnings) for run in go_on("149").longer_runs] == [(150, [])]


@pytest.mark.slow
def test_longer_runs_train_the_snapshot_in_a_project_that_was_copied_and_edited(sweep, project, tmp_path, ledger):
    for script in ("saving_trainer.py", "trainer_kit.py"):
        shutil.copy(SUPPORT / script, project)
    settings = {"command": [sys.executable, "saving_trainer.py"], "runner_args": {"--last": 99}, "score": "last"}
    sweep({"x": 2, "ledger": str(ledger)}, trainer=SAVING_PROFILE, **settings)
    copy = shutil.copytree(project, tmp_path / "copy", symlinks=True)
    (copy / "saving_trainer.py").write_text("def")
    (project / "trainer_kit.py").write_text("def")
    done = cli("continue", "out", "--length", 149, cwd=copy)
    assert "differs from it now: saving_trainer.py." in done.stdout, done.stdout + done.stderr
    assert [run.score for run in read_result(copy / "out").longer_runs] == [3]


COUNTS_ITS_RATES = """
    import json
    rate, load = float(os.environ["RATE"]), arg("--load")
    rates = [*(json.load(open(load)) if load else []), rate]
    log = Log()
    for step in range(int(os.path.basename(load)[:-3]) + 1 if load else 1, arg("--steps") + 1):
        log.scalar(step, {reward}); log.scalar(step, step, "effort")
        if step % 10 == 0: json.dump(rates, open(f"{{step}}.pt", "w"))
"""


@pytest.fixture
def rate_sweep(script_sweep, project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))

    def run(reward, **settings):
        trainer = {"length": "steps", "checkpoints": "{step}.pt", "resume_args": ["--load", "{checkpoint}"]}
        usual = {"env": {"RATE": {"choice": [1, 2, 3]}}, "runner_args": {"--steps": 40}, "trainer": trainer}
        return script_sweep(COUNTS_ITS_RATES.format(reward=reward), {}, **usual | settings)

    return run


def test_configurations_that_differ_only_in_a_variable_go_on_from_their_own_weights(rate_sweep, go_on):
    rate_sweep("rate * step")
    go_on("2x", top=2)
    longest = go_on("4x", top=2).longer_runs[2:]
    assert [json.loads(run.checkpoint.read_text()) for run in longest] == [[3, 3, 3], [2, 2, 2]]


def test_old_peak_is_stated_with_its_own_step(rate_sweep, go_on):
    rate_sweep("rate * (100 - abs(step - 20))", score="best")
    assert "at step 20 of 80" in "\n".join(longer_run_lines(go_on("2x")))


def test_longer_run_that_breaks_a_bound_is_no_winner(rate_sweep, go_on, project):
    rate_sweep("rate * step", require="{effort} < 50")
    go_on("2x")
    assert "winner: effort is 80, 60% above 50." in "\n".join(longer_run_lines(read_result("out")))
    longer = read_result("out/continued/2x")
    assert longer.best is None
    assert longer.warnings == ["Ineligible under {effort} < 50: 1 configuration. Run 0001 (80, 60% above 50)."]
