"""The trainer's reward at step s is x * (s + 1) / 100, and it saves after the steps 9, 19 and so on."""

import io
import shutil
import signal
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isaac_tune import SweepInterrupted, read_result
from isaac_tune.process.signals import StopRequest
from isaac_tune.report.observers import Observer
from isaac_tune.store.journal import read_journal
from isaac_tune.trainers.checkpoints import is_readable
from tests.support.helpers import cli, ledger_entries, outcomes
from tests.support.pools import ThreadSlot

LAST_TEN = {"score": "10 points"}
TRUE_SCORE = pytest.approx(0.955)


def trained(ledger):
    return [entry["step"] for entry in ledger_entries(ledger, "step")]


def curve_of(project, run):
    return read_journal(project / "out/journal.jsonl").runs[run.id].curve


class StopAt(Observer):
    def __init__(self, step):
        self.stop, self._step = StopRequest(), step

    def run_progressed(self, run):
        if run.furthest_step >= self._step:
            self.stop.set(signal.SIGINT)


def interrupt(saving_sweep, hydra_args, **settings):
    stopper = StopAt(35)
    with pytest.raises(SweepInterrupted):
        saving_sweep(hydra_args, observers=[stopper], stop=stopper.stop, **settings)


@pytest.mark.parametrize(("habits", "profile"), [("none", {}), ("restarts", {"steps_after_resume": "restart"})])
def test_killed_run_goes_on_counts_once_and_has_one_curve(saving_sweep, ledger, project, habits, profile):
    result = saving_sweep({"dies_at": "34_77", "habits": habits}, profile, num_samples=1, **LAST_TEN)
    last = result.runs[-1]
    assert outcomes(result) == ["interrupted", "interrupted", "completed"]
    assert trained(ledger) == [*range(35), *range(30, 78), *range(70, 100)]
    assert (last.score, last.last_step, last.warnings) == (TRUE_SCORE, 99, [])
    assert (last.continued.run, last.continued.step) == ("0002", 69)
    assert list(curve_of(project, last).values) == pytest.approx([step / 100 for step in range(1, 101)])
    assert "continued from run 0002 at step 69" in cli("status", "out").stdout
    assert "--load" not in result.best.command


def test_torn_checkpoint_is_passed_over(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "39", "habits": "tears"}, **LAST_TEN)
    assert (trained(ledger), result.best.score) == ([*range(40), *range(30, 100)], TRUE_SCORE)


def test_run_whose_only_checkpoint_is_torn_starts_over_and_says_so(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "9", "habits": "tears"})
    assert trained(ledger) == [*range(10), *range(100)]
    assert result.warnings == ["Run 0002: It started over: no checkpoint of run 0001 is whole."]


def test_run_that_dies_before_its_next_save_goes_on_from_its_grandparent(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "34_36"})
    assert trained(ledger) == [*range(35), *range(30, 37), *range(30, 100)]
    assert result.runs[-1].continued.run == "0001"


def test_run_that_gets_on_is_never_given_up(saving_sweep):
    result = saving_sweep({"dies_at": "12_22_32_42_52_62"}, **LAST_TEN)
    assert (len(result.runs), result.best.score) == (7, TRUE_SCORE)


@pytest.mark.parametrize(
    ("habit", "said", "tries"), [("cannot_load", "size mismatch", 2), ("ignores_checkpoint", "began again", 1)]
)
def test_trainer_that_does_not_take_the_checkpoint_starts_over_and_says_so(saving_sweep, habit, said, tries):
    result = saving_sweep({"dies_at": "54", "habits": habit}, **LAST_TEN)
    assert (outcomes(result), result.best.score) == (["interrupted"] * (1 + tries) + ["completed"], TRUE_SCORE)
    assert (result.runs[-1].continued, said in result.warnings[-1]) == (None, True)
    assert result.warnings[-1].endswith("started over.")


def test_checkpoint_that_cannot_be_loaded_gives_way_to_the_one_before(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "59", "habits": "spoils"}, **LAST_TEN)
    assert (trained(ledger), result.best.score) == ([*range(60), *range(50, 100)], TRUE_SCORE)
    assert result.warnings[0].endswith("An earlier checkpoint was tried.")


def test_trainer_that_adds_its_length_is_scored_where_it_should_have_ended(saving_sweep):
    result = saving_sweep({"dies_at": "54", "habits": "adds_length"}, **LAST_TEN)
    assert (result.best.score, result.runs[-1].last_step) == (TRUE_SCORE, 99)
    assert (result.best.checkpoint.name, "length_after_resume" in result.warnings[0]) == ("policy-99.weights", True)


def test_trainer_that_is_known_to_add_its_length_is_given_the_rest(saving_sweep, ledger):
    profile = {"length": "{--last} - 1", "length_after_resume": "additional"}
    result = saving_sweep({"dies_at": "54", "habits": "adds_length"}, profile)
    argv = ledger_entries(ledger, "start")[-1]["argv"]
    assert [argv[at + 1] for at, word in enumerate(argv) if word == "--last"] == ["49"]  # the steps 50 to 98
    assert result.warnings == []


def test_checkpoint_that_is_numbered_in_another_unit_keeps_the_curve(saving_sweep):
    result = saving_sweep({"x": 2, "dies_at": "74", "habits": "counts_saves"}, score="100%")
    assert (result.best.score, "checkpoint_step" in result.warnings[0]) == (pytest.approx(1.01), True)


def test_trainer_that_logs_its_metric_only_at_the_end_goes_on(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "54", "habits": "reports_at_end", "delay": 0.005})
    assert (trained(ledger), result.best.score, result.warnings) == ([*range(55), *range(50, 100)], 1, [])
    assert result.best.training_seconds >= 0.45


def test_files_beside_the_checkpoint_and_tags_from_before_it_come_along(saving_sweep):
    result = saving_sweep({"dies_at": "54", "habits": "companion_early_tag"}, require="{first_stage} > 0", **LAST_TEN)
    assert (result.runs[-1].continued.step, result.best.score, result.warnings) == (49, TRUE_SCORE, [])


def test_distorted_stretch_is_left_out_of_the_curve(saving_sweep, project):
    result = saving_sweep({"dies_at": "34", "distortion": 15}, {"resume_distortion": 15})
    assert result.runs[-1].continued.gaps == [[29, 45]]
    assert list(curve_of(project, result.runs[-1]).values) == pytest.approx([step / 100 for step in range(1, 101)])


def test_run_that_is_scored_on_its_whole_curve_starts_over_rather_than_be_distorted(saving_sweep):
    result = saving_sweep({"dies_at": "34", "distortion": 15}, {"resume_distortion": 15}, score="100%")
    assert (result.best.score, "would distort its score" in result.warnings[0]) == (pytest.approx(0.505), True)


def test_distortion_that_would_reach_the_score_picks_an_earlier_checkpoint(saving_sweep):
    result = saving_sweep({"dies_at": "93", "distortion": 15}, {"resume_distortion": 15}, **LAST_TEN)
    assert (result.runs[-1].continued.step, result.best.score) == (69, TRUE_SCORE)


def test_run_that_never_gets_from_there_to_the_end_takes_a_later_checkpoint_and_says_so(saving_sweep):
    result = saving_sweep({"dies_at": "93_93_93", "distortion": 15}, {"resume_distortion": 15}, **LAST_TEN)
    assert ([run.continued.step for run in result.runs[1:]], result.runs[-1].outcome) == ([69, 69, 79], "completed")
    assert (result.best.score, "fewer points" in result.warnings[0]) == (pytest.approx(0.98), True)


def test_leader_is_not_stopped_while_its_reward_is_distorted(saving_sweep):
    points = [{"x": x, "dies_at": ""} for x in (1, 2, 3, 4, 5)] + [{"x": 9, "dies_at": "12"}]
    space = {"x": {"int": [1, 9]}, "dies_at": {"choice": ["", "12"]}, "distortion": 50, "delay": 0.003}
    settings = {"strategy": "auto", "starting_points": points, "run_defaults": False, "num_samples": 6}
    result = saving_sweep(space, {"resume_distortion": 50}, **settings)
    assert (result.runs[-1].outcome, result.runs[-1].continued.step, result.best.params["x"]) == ("completed", 9, 9)


def test_one_file_that_is_saved_over_is_enough(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "34", "habits": "one_file"}, {"checkpoints": "out/policy.weights"}, **LAST_TEN)
    assert (trained(ledger), result.best.score) == ([*range(35), *range(30, 100)], TRUE_SCORE)
    assert result.best.checkpoint == result.runs[1].dir / "work/out/policy.weights"


def test_continue_runs_off_starts_over(saving_sweep, ledger):
    result = saving_sweep({"dies_at": "34"}, continue_runs=False)
    assert (trained(ledger), result.runs[-1].continued) == ([*range(35), *range(100)], None)


def test_stopped_sweep_goes_on_in_a_moved_folder_and_keeps_what_it_needs(saving_sweep, ledger, project):
    settings = {"keep_checkpoints": "best 1", **LAST_TEN}
    space = {"x": {"choice": [2, 1]}, "delay": 0.01}
    saving_sweep(space, num_samples=1, **settings)
    interrupt(saving_sweep, space, **settings)
    shutil.move(project / "out", project / "moved")
    result = saving_sweep(space, folder="moved", **settings)
    assert (result.runs[2].score, result.runs[2].continued.step >= 29) == (TRUE_SCORE, True)
    assert len(trained(ledger)) <= 210
    assert {path.parts[-4] for path in project.glob("moved/runs/*/work/out/*.weights")} == {"0001"}


def test_run_whose_folder_is_on_another_node_starts_over_and_says_so(saving_sweep, project):
    interrupt(saving_sweep, {"delay": 0.01})
    shutil.rmtree(project / "out/runs/0001")
    result = saving_sweep({"delay": 0.01})
    assert (result.runs[-1].outcome, "is not on this node" in result.warnings[0]) == ("completed", True)
    assert read_result("out") == result


def sb3_like_archive():
    inner, outer = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("data.pkl", bytes(range(256)))
    with zipfile.ZipFile(outer, "w") as archive:
        archive.writestr("policy.pth", inner.getvalue())
        archive.writestr("system_info.txt", "Linux")
    return outer.getvalue()


@given(st.integers(0, len(sb3_like_archive())))
def test_archive_is_whole_only_if_nothing_is_cut_off(tmp_path, size):
    content = sb3_like_archive()
    (tmp_path / "model.zip").write_bytes(content[:size])
    assert is_readable(tmp_path / "model.zip", "system_info.txt") == (size == len(content))


def test_run_goes_on_on_the_node_that_has_its_checkpoint(saving_sweep, monkeypatch):
    nodes = iter(["a", "b", "c"])
    start = ThreadSlot.__init__
    monkeypatch.setattr(
        ThreadSlot, "__init__", lambda slot, events: start(slot, events) or setattr(slot, "node", next(nodes))
    )
    monkeypatch.setattr("isaac_tune.sweep.slots.SlotTable.close_spare", lambda table: None)
    first, second = saving_sweep({"dies_at": "34", "delay": 0.01}, slots=3).runs
    assert (second.node, second.continued.step) == (first.node, 29)
