import pytest

from isaac_tune.cli.main import main

pytestmark = pytest.mark.in_memory


@pytest.mark.parametrize("size", ["1e200", "4e307"])
@pytest.mark.parametrize("strategy", [{"strategy": "auto"}, {"strategy": "tpe", "repeat_run_count": 2}])
def test_huge_scores_are_ranked_and_reported(sweep, size, strategy):
    space = {"x": {"uniform": [-2, 3]}, "y": {"int": [1, 3]}, "noise": 0.2, "steps": 12}
    result = sweep(space, metric=f"{{reward}} * {size}", seed_arg="--seed", seed=1, num_samples=16, **strategy)
    assert result.best.score / float(size) == pytest.approx(result.best.params["x"], abs=0.6)
    assert [main([command, "out"]) for command in ("status", "best", "report", "export")] == [0] * 4
