import pytest

from isaac_tune import Sweep, load_sweep
from isaac_tune.config.advice import advice_on
from isaac_tune.config.sweep import resolved
from tests.support.helpers import ROOT

RATE = {"agent.algorithm.learning_rate": {"loguniform": [1e-4, 1e-2]}}
X = {"x": {"uniform": [0, 1]}}
RSL_RL = "isaaclab train --rl_library rsl_rl"


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"command": RSL_RL, "hydra_args": RATE}, "Set agent.algorithm.schedule: {choice: [fixed]}"),
        ({"command": RSL_RL + " --headless", "hydra_args": X}, "3.0 rejects --headless"),
        ({"command": RSL_RL + " --num_envs 4", "hydra_args": X | {"env.scene.num_envs": 8}}, "has no effect"),
        ({"command": "isaaclab train --rl_library sb3", "hydra_args": X}, "Set --log_interval"),
        ({"command": "python scripts/rsl_rl/train.py --enable_cameras", "hydra_args": X}, "renders on the wrong GPU"),
        ({"command": "t", "container": "docker run --rm lab", "hydra_args": X}, "does not get its run's GPU"),
        ({"command": "t"}, "nothing is searched"),
        ({"command": "t", "hydra_args": X, "repeat_run_count": 2}, "Set seed_arg"),
        ({"command": RSL_RL, "hydra_args": X, "repeat_run_count": 3}, "no multiple of 3"),
        ({"command": RSL_RL, "hydra_args": X, "seeds": [1, 2], "strategy": "auto"}, "auto becomes tpe"),
        ({"command": RSL_RL, "hydra_args": X, "seeds": [1, 2], "early_stopping": True}, "early with several seeds"),
        ({"command": RSL_RL, "hydra_args": X, "strategy": "tpe", "early_stopping": True}, "stopped early under tpe"),
        (
            {"command": RSL_RL, "hydra_args": X, "runner_args": {"--seed": {"choice": [1, 2]}}, "repeat_run_count": 5},
            "repeat_run_count has no effect",
        ),
    ],
)
def test_waste_gets_one_warning(project, settings, warning):
    (advice,) = advice_on(resolved(Sweep(**settings)), project)
    assert warning in advice


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_bundled_sweep_gets_none(project, path):
    assert advice_on(resolved(load_sweep(path)), project) == []
