"""What the demo trainer can be told. The agent's keys are named as in Isaac Lab's rsl_rl."""

from dataclasses import dataclass, field
from typing import cast

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf


@dataclass
class TermSettings:
    weight: float = 0.0


@dataclass
class RewardSettings:
    upright: TermSettings = field(default_factory=lambda: TermSettings(1.0))
    action_rate: TermSettings = field(default_factory=lambda: TermSettings(-0.005))
    effort: TermSettings = field(default_factory=lambda: TermSettings(-0.005))
    cart_speed: TermSettings = field(default_factory=lambda: TermSettings(-0.005))
    cart_position: TermSettings = field(default_factory=lambda: TermSettings(-0.01))


@dataclass
class EnvSettings:
    num_envs: int = 128
    dt: float = 0.04  # s
    episode_length_s: float = 6.0
    action_scale: float = 15.0  # N on the cart at an action of 1
    cart_mass: float = 1.0  # kg
    pole_mass: float = 0.1  # kg
    pole_length: float = 1.0  # m
    max_cart_position: float = 3.0  # m; an episode ends beyond it
    rewards: RewardSettings = field(default_factory=RewardSettings)

    def __post_init__(self) -> None:
        _require_positive("env", **{key: value for key, value in vars(self).items() if key != "rewards"})


@dataclass
class NetworkSettings:
    hidden_dims: list[int] = field(default_factory=lambda: [32, 32])


@dataclass
class AlgorithmSettings:
    learning_rate: float = 1e-3
    gamma: float = 0.99
    lam: float = 0.95
    clip_param: float = 0.2
    entropy_coef: float = 0.005
    value_loss_coef: float = 1.0
    max_grad_norm: float = 1.0
    num_learning_epochs: int = 4
    num_mini_batches: int = 4

    def __post_init__(self) -> None:
        _require_positive(
            "agent.algorithm", num_learning_epochs=self.num_learning_epochs, num_mini_batches=self.num_mini_batches
        )


@dataclass
class AgentSettings:
    seed: int = 42
    max_iterations: int = 80
    num_steps_per_env: int = 24
    save_interval: int = 50
    experiment_name: str = "cartpole_demo"
    run_name: str = ""  # appended to the name of the run's folder
    actor: NetworkSettings = field(default_factory=NetworkSettings)
    critic: NetworkSettings = field(default_factory=NetworkSettings)
    algorithm: AlgorithmSettings = field(default_factory=AlgorithmSettings)

    def __post_init__(self) -> None:
        _require_positive(
            "agent",
            max_iterations=self.max_iterations,
            num_steps_per_env=self.num_steps_per_env,
            save_interval=self.save_interval,
        )


@dataclass
class Settings:
    env: EnvSettings = field(default_factory=EnvSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)

    def __post_init__(self) -> None:
        steps = self.env.num_envs * self.agent.num_steps_per_env
        if steps < self.agent.algorithm.num_mini_batches:
            raise ValueError(f"agent.algorithm.num_mini_batches must be at most {steps}, the steps in an iteration")


def compose_settings(overrides: list[str]) -> Settings:
    """The defaults with Hydra overrides applied. Hydra rejects an unknown key or a value of the wrong type."""
    ConfigStore.instance().store(name="demo", node=Settings)
    with hydra.initialize(version_base="1.3", config_path=None):
        return cast(Settings, OmegaConf.to_object(hydra.compose("demo", overrides)))


def _require_positive(section: str, **values: float) -> None:
    for key, value in values.items():
        if not value > 0:
            raise ValueError(f"{section}.{key} must be positive, not {value}")
