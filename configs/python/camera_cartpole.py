"""Python sweeps of the camera cartpole under rl_games, with a Stopper and a reporter.

    isaac-tune run --cfg_file configs/python/camera_cartpole.py --cfg_class NetworkSweep --strategy auto

They need a GPU for the cameras. They are written for Isaac Lab 3.0; under 2.x, set `ISAAC_LAB_2`.
"""

from typing import Any

from ray import tune

from isaac_tune import tuner

ISAAC_LAB_2 = False

CONFIG = "agent.params.config"
NETWORK = "agent.params.network"
HORIZON = 64


def camera_cfg(features: Any = None) -> dict[str, Any]:
    """`features` is a pretrained extractor's name, or a choice of them; without it the policy sees the pixels."""
    cfg: dict[str, Any] = {
        "runner_args": {"--max_iterations": 200},
        "hydra_args": {f"{CONFIG}.horizon_length": HORIZON},
    }
    if ISAAC_LAB_2:
        task = "Isaac-Cartpole-RGB-ResNet18-v0" if features else "Isaac-Cartpole-RGB-v0"
        cfg["runner_args"] |= {
            "--task": task,
            "headless_singleton": "--headless",
            "cameras_singleton": "--enable_cameras",
        }
    else:
        cfg["runner_args"]["--task"] = "Isaac-Cartpole-Camera"
    if features:
        cfg["hydra_args"]["env.observations.policy.image.params.model_name" if ISAAC_LAB_2 else "presets"] = features
    return cfg


def mlp_shape(cfg: dict[str, Any]) -> None:
    """Keys beside the two sections are searched but not passed on, so the sampler learns the shape's parts."""
    cfg["mlp_width"], cfg["mlp_depth"] = tune.choice([64, 128, 256, 512]), tune.randint(1, 4)
    cfg["hydra_args"][f"{NETWORK}.mlp.units"] = tune.sample_from(lambda c: [c["mlp_width"]] * c["mlp_depth"])
    cfg["hydra_args"][f"{NETWORK}.mlp.activation"] = tune.choice(["elu", "relu", "tanh"])


def convolutions(config: dict[str, Any]) -> list[dict[str, int]]:
    """Each layer at least halves the image and doubles the filters; four of them still fit 96 pixels."""
    return [
        {
            "filters": config["filters"] << layer,
            "kernel_size": 3 if layer else config["first_kernel"],
            "strides": 2,
            "padding": 0,
        }
        for layer in range(config["cnn_depth"])
    ]


class NetworkSweep(tuner.JobCfg):
    """The shapes of the CNN and of the MLP after it."""

    def __init__(self) -> None:
        cfg = camera_cfg()
        cfg |= {
            "cnn_depth": tune.randint(2, 5),
            "filters": tune.choice([8, 16, 32]),
            "first_kernel": tune.choice([3, 5, 8]),
        }
        cfg["hydra_args"][f"{NETWORK}.cnn.convs"] = tune.sample_from(convolutions)
        mlp_shape(cfg)
        super().__init__(cfg)


class BatchSweep(tuner.JobCfg):
    """The number of environments, with a minibatch that divides their batch."""

    def __init__(self) -> None:
        cfg = camera_cfg()
        cfg["minibatches"] = tune.choice([4, 8, 16])
        cfg["runner_args"]["--num_envs"] = tune.choice([128, 256, 512, 1024])
        cfg["hydra_args"] |= {
            f"{CONFIG}.minibatch_size": tune.sample_from(
                lambda c: c["runner_args"]["--num_envs"] * HORIZON // c["minibatches"]
            ),
            f"{CONFIG}.mini_epochs": tune.randint(2, 9),
            f"{CONFIG}.lr_schedule": None,  # the adaptive default would overwrite the tuned rate
            f"{CONFIG}.learning_rate": tune.loguniform(2e-5, 1e-3),
        }
        super().__init__(cfg)


class FeatureSweep(tuner.JobCfg):
    """A pretrained feature extractor, and the MLP after it."""

    def __init__(self) -> None:
        cfg = camera_cfg(
            tune.choice(["resnet18", "resnet34", "resnet50"] if ISAAC_LAB_2 else ["resnet18", "theia_tiny"])
        )
        mlp_shape(cfg)
        super().__init__(cfg)


class FallingPoleStopper(tune.Stopper):
    """`--stopper FallingPoleStopper` ends a run whose episodes are still short after about two minutes."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return result["training_iteration"] >= 60 and result.get("episode_lengths/iter", 0) < 30

    def stop_all(self) -> bool:
        return False


class RewardReporter(tune.CLIReporter):
    """`--progress_reporter RewardReporter` prints the ten best runs every minute."""

    def __init__(self) -> None:
        columns = {"rewards/time": "reward", "episode_lengths/iter": "episode length", "time_total_s": "seconds"}
        super().__init__(metric_columns=columns, max_report_frequency=60, max_progress_rows=10, sort_by_metric=True)
