import pytest

from isaac_tune.model import Outcome, RunPlan, RunResult, Usage
from isaac_tune.report.findings import findings
from isaac_tune.store.state import Run, SweepState

GIB = 2**30
GPU = {"gpus_given": 1, "gpu_memory_total": 24 * GIB, "cpus": 1, "cpus_given": 16}


def state_of(outcome=Outcome.COMPLETED, **used):
    result = RunResult(outcome, started=100.0, ended=200.0, usage=Usage(**used))
    return SweepState(runs={run_id: Run(run_id, RunPlan({}), result=result, live=None) for run_id in ("0001", "0002")})


@pytest.mark.parametrize(
    ("used", "finding"),
    [
        ({"cpus": 0.1, "cpus_given": 128}, "A run uses 0.1 of its 128 CPUs. Give the trainer more workers"),
        ({"cpus": 8, "cpus_given": 2}, "raise cpus_per_trial"),
        (GPU | {"gpu": 0.2, "gpu_memory": 7 * GIB}, "Three such runs would fit on this GPU"),
        (GPU | {"gpu": 0.4, "gpu_memory": GIB}, "Set gpus_per_trial: 0.5."),
        (GPU | {"gpu": 0.0, "gpu_memory": 0}, "never use it"),
        ({"startup_seconds": 40}, "40% of each run is start-up"),
        ({"is_idle": True, "waits_at": "env.py:9 in step"}, "Run 0001 and 1 more sat idle"),
        ({"outcome": Outcome.FROZEN, "waits_at": "env.py:9 in step"}, "froze, waiting at env.py:9 in step"),
    ],
)
def test_waste_gets_one_finding_with_its_remedy(used, finding):
    (found,) = findings(state_of(**used))
    assert finding in found


@pytest.mark.parametrize("used", [{"cpus": 0.2, "cpus_given": 1}, GPU | {"gpu": 0.2, "gpu_memory": 7 * GIB}])
def test_runs_that_wait_for_a_cpu_are_not_told_to_be_more(used):
    assert findings(state_of(**used, cpus_awaited=0.8, startup_seconds=40)) == [
        "40% of each run is start-up (40 s). Cache what the trainer compiles or downloads."
    ]


def test_well_used_machine_gets_none():
    assert findings(state_of(**GPU, gpu=0.9, gpu_memory=2 * GIB, startup_seconds=5)) == []
