"""A run ends on its own evidence, and hands out the policy that earned its score."""

import json
import zipfile

import pytest

from isaac_tune import SweepFailedError
from isaac_tune.model import Cause, Outcome
from isaac_tune.report.winner import checkpoint_of
from isaac_tune.run.outcome import RunEnding
from isaac_tune.store.paths import SweepFolder
from isaac_tune.store.stored_sweep import read_sweep
from tests.support.helpers import After, outcomes, wait_until

THREE = {"x": {"choice": [1, 2, 3]}}
SLOW_SAVE = """
def save(path):
    import zipfile
    with zipfile.ZipFile(path, "w") as archive:
        settle()
        for part in range(15):
            archive.writestr(f"part{part}", "w" * 9000); time.sleep(0.1)
"""


def test_run_that_pauses_where_the_others_ended_is_left_to_go_on(script_sweep):
    source = """
        log = Log(); log.curve([x] * 10)
        if x == 3: time.sleep(1.5); log.curve([9] * 10, first_step=10)
    """
    result = script_sweep(source, THREE, exit_grace=0.2, data_freeze_threshold=20, score="last")
    assert (result.best.score, result.runs[2].exit_code) == (9, 0)


def test_run_that_is_interrupted_where_the_others_ended_has_not_completed(script_sweep, tmp_path):
    source = f"""
        log = Log(); log.curve([x] * 10)
        if x == 3 and not os.path.exists("{tmp_path}/once"):
            open("{tmp_path}/once", "w").close(); os.kill(os.getppid(), signal.SIGTERM); hang()
        if x == 3: log.curve([9] * 10, first_step=10)
    """
    result = script_sweep(source, THREE, score="last")
    assert (outcomes(result), result.best.score) == (["completed", "completed", "interrupted", "completed"], 9)


@pytest.mark.parametrize("settings", [{}, {"exit_grace": 0.2}])
def test_slow_last_evaluation_is_waited_for(script_sweep, settings):
    source = "log = Log(); log.curve([x] * 10); time.sleep(1.5 * (x == 3)); log.scalar(9, x, 'final')"
    result = script_sweep(source, THREE, runner_args={"--max_iterations": 10}, show="final", **settings)
    assert (result.best.metrics, result.runs[2].exit_code) == ({"final": 3}, 0)


def test_run_is_not_ended_in_a_save_outside_of_its_logs(start_script, tmp_path):
    monitor = start_script(SLOW_SAVE + "Log().curve(range(5)); save('policy.pt'); hang()")
    wait_until((tmp_path / "runs/1/work/settled").exists)
    result = monitor.close(RunEnding(Outcome.STOPPED, "hopeless", Cause.PRUNER))
    assert result.outcome == "stopped"
    assert len(zipfile.ZipFile(tmp_path / "runs/1" / result.checkpoint).namelist()) == 15


def test_save_holds_up_an_end_only_for_its_limit(start_script, tmp_path):
    source = "Log().curve(range(5)); file = open('policy.pt', 'wb', 0); settle()\nwhile True: file.write(b'PK\\3\\4'); time.sleep(0.05)"
    monitor = start_script(source)
    wait_until((tmp_path / "runs/1/work/settled").exists)
    result = monitor.close(RunEnding(Outcome.STOPPED, "hopeless", Cause.PRUNER, patience=0.5))
    assert (result.outcome, result.checkpoint) == ("stopped", None)


def test_run_whose_score_is_settled_finishes_its_save(run_script, tmp_path):
    source = (
        SLOW_SAVE
        + "log = Log(); save('policy_0.pt'); log.curve([0] * 9 + [9] * 30, delay=0.01); save('policy_38.pt'); hang()"
    )
    result = run_script(source, options={"score": "steps_to 5"})
    assert (result.outcome, result.checkpoint) == ("completed", "work/policy_38.pt")
    assert len(zipfile.ZipFile(tmp_path / "runs/1" / result.checkpoint).namelist()) == 15


def test_full_run_of_a_searched_length_is_not_called_short(script_sweep):
    result = script_sweep("Log().curve([-x] * x)", {"x": {"choice": [10, 20, 40]}})
    assert (result.best.params, result.warnings) == ({"x": 10}, [])
    assert "short" not in (result.best.caveat or "")


@pytest.mark.parametrize(
    ("names", "policy"),
    [
        (["model_9.pt", "optimizer_9.pt"], "model_9.pt"),
        (["actor_critic.pt", "critic.pt", "obs_normalizer.pt"], "actor_critic.pt"),
        (["policy.pth", "encoder.pth"], "policy.pth"),
    ],
)
def test_policy_is_told_from_what_is_saved_with_it(run_script, names, policy):
    result = run_script(f"Log().curve(range(10))\nfor name in {names}: open(name, 'w').write('w'); time.sleep(0.02)")
    assert result.checkpoint == f"work/{policy}"


PEAKED = """
    log = Log()
    for step in range(100):
        log.scalar(step, 100 - abs(step - {peak})); log.scalar(step, step, "age"); time.sleep(0.003)
        if step in (20, 40, 60): open(f"model_{{step}}.pt", "w").write("w"); time.sleep(0.02)
    open("model_final.pt", "w").write("w")
"""


@pytest.mark.parametrize(("peak", "name", "step"), [(95, "model_final.pt", 99), (44, "model_40.pt", 40)])
def test_best_score_its_metrics_and_its_checkpoint_are_one_moment(run_script, peak, name, step):
    result = run_script(PEAKED.format(peak=peak), options={"score": "best"})
    assert (result.checkpoint, result.score_step, result.checkpoint_step) == (f"work/{name}", step, step)
    assert (result.score, result.metrics["age"]) == pytest.approx((96, step), abs=1.5)


def test_checkpoint_that_has_changed_is_not_handed_out(sweep):
    checkpoint = sweep({"x": {"choice": [1, 2]}}).best.checkpoint
    checkpoint.touch()
    folder = SweepFolder.at("out")
    run = read_sweep(folder).state.runs["0002"]
    assert checkpoint_of(folder, run) == checkpoint
    checkpoint.write_text("7")
    with pytest.raises(SweepFailedError, match="has been changed since run 0002 wrote it"):
        checkpoint_of(folder, run)


INTERRUPTED = """
    import json
    mark, load = arg("mark") + str(x), arg("--load")
    trained = json.load(open(load))["trained"] if load else 0
    os.makedirs("out/models", exist_ok=True)
    {begin}
    log, held = Log(), []
    for step in range({first}, 41):
        trained += 1; time.sleep(0.003)
        {log}
        if step % 10 == 0: json.dump({{"trained": trained}}, open({path}, "w")); time.sleep(0.02)
        if step == 25 and x == 1 and not os.path.exists(mark):
            open(mark, "w").close(); os.kill(os.getppid(), signal.SIGTERM); hang()
    for point in held: log.scalar(*point)
"""
USUAL = {"begin": "", "first": "trained + 1", "log": "log.scalar(step, x * trained)", "path": "f'out/models/{step}.pt'"}


@pytest.fixture
def interrupted(script_sweep, tmp_path):
    """The run with x=1 is interrupted at step 25 of 40."""

    def run(checkpoints="out/models/{step}.pt", settings=None, **parts):
        trainer = {"length": 40, "checkpoints": checkpoints, "resume_args": ["--load", "{checkpoint}"]}
        arguments = {"x": {"choice": [1, 1.1]}, "mark": str(tmp_path / "mark")}
        source = INTERRUPTED.format(**USUAL | parts)
        return script_sweep(source, arguments, **{"trainer": trainer, "score": "last"} | (settings or {}))

    return run


def test_continued_run_finds_its_settings_above_its_checkpoint(interrupted):
    begin = "open(os.path.dirname(load) + '/../config.yaml') if load else open('out/config.yaml', 'w').write('a: 1')"
    run = interrupted(begin=begin).runs[1]
    assert (run.outcome, run.continued.step, run.score) == ("completed", 20, 40)


def test_run_whose_scalars_never_reached_the_disk_goes_on_from_its_checkpoint(interrupted):
    run = interrupted(log="held.append((step, x * trained))").runs[1]
    assert (run.outcome, run.continued.step, run.score) == ("completed", 20, 40)


def test_run_that_counts_from_1_after_loading_its_one_file_trains_no_longer_than_the_others(interrupted):
    result = interrupted("out/last.pt", first="1", path="'out/last.pt'")
    completed = [run for run in result.runs if run.outcome == "completed"]
    assert [json.loads(run.checkpoint.read_text()) for run in completed] == [{"trained": 40}] * 2
    assert result.best.params == {"x": 1.1}


@pytest.mark.parametrize(("pace", "winner"), [(4, 1), (0.2, 1.1)])
def test_continued_run_is_an_equal_only_once_its_curriculum_is_back(interrupted, pace, winner):
    level = f"min(20, (step - 20) * {pace} if load else step)"
    result = interrupted(log=f"log.scalar(step, {level}, 'Curriculum/terrain'); log.scalar(step, 200 - 100 * x + step)")
    assert result.best.params == {"x": winner}


def test_checkpoints_of_a_run_that_was_lost_with_its_driver_are_deleted(saving_sweep, project):
    class Killed(BaseException):
        pass

    def kill():
        raise Killed

    settings = {"keep_checkpoints": "best 1", "score": "last"}
    arguments = {"x": {"choice": [1, 2]}, "dies_at": 75}
    with pytest.raises(Killed):
        saving_sweep(arguments, observers=[After(1, kill)], **settings)
    journal = project / "out/journal.jsonl"
    journal.write_text("".join(line for line in journal.read_text().splitlines(True) if '"type":"end"' not in line))
    (project / "out/runs/0001/result.json").unlink()
    result = saving_sweep(arguments, **settings)
    holders = {path.relative_to(project / "out/runs").parts[0] for path in project.glob("out/runs/**/*.weights")}
    assert holders == {result.best.run_id}


@pytest.mark.parametrize(("trainer", "doubts"), [("generic", 1), ("rl_games", 0)])
def test_two_files_of_one_step_are_doubted_unless_the_library_is_known(script_sweep, trainer, doubts):
    source = """
        Log("nn").curve([x] * 10)
        for name in ("last_a_ep_9_rew_1.pth", "last_a_ep_9_rew__1_.pth"): open(f"nn/{name}", "w").write("weights")
    """
    (run,) = script_sweep(source, {"x": 1}, trainer={"extends": trainer, "length": 9}).runs
    assert (run.checkpoint.suffix, sum("at one step" in warning for warning in run.warnings)) == (".pth", doubts)
