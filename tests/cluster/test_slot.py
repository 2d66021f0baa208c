from isaac_tune.cluster.slot import SlotTrainable
from isaac_tune.run.spec import RunSpec
from isaac_tune.store.paths import RunFolder
from isaac_tune.trainers.arguments import Arguments
from isaac_tune.trainers.resolution import resolve


def test_run_that_cannot_be_started_ends_with_the_reason(project, tmp_path):
    slot = SlotTrainable.__new__(SlotTrainable)  # its setup needs an actor
    slot._open_slots, slot._runs, slot._news = 1, {}, []
    spec = RunSpec(
        Arguments.parse(["train"]),
        RunFolder(tmp_path / "1"),
        project,
        resolve(["train"]),
        files={"a.json": {"x": object()}},
    )
    slot.start_run("0001", spec, "driver")
    ((run_id, _, result),) = slot.step()["isaac_tune"]
    assert (run_id, result.outcome) == ("0001", "crashed")
    assert "not JSON serializable" in result.reason
