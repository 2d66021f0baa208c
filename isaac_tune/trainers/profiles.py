"""Everything that is known about each RL library, as Isaac Lab runs it. A new library is one entry in `PROFILES`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

_TRAINING_TIME = r"Training time: [\d.]+ seconds"

Lookup = Callable[[str], Any]
"""A run's value for a flag such as `--max_iterations` or a key such as `agent.n_steps`; None if it is not known."""


def _whole(value: Any) -> int | None:
    try:
        return int(float(value)) if float(value) > 0 else None
    except (TypeError, ValueError, OverflowError):
        return None


def _iterations(key: str | None, first_step: int) -> Callable[[Lookup], int | None]:
    def last_step(look_up: Lookup) -> int | None:
        iterations = _whole(look_up("--max_iterations")) or (_whole(look_up(key)) if key else None)
        return None if iterations is None else iterations - 1 + first_step

    return last_step


def _timesteps(key: str, *per_iteration: str) -> Callable[[Lookup], int | None]:
    def last_step(look_up: Lookup) -> int | None:
        steps = _whole(look_up("--max_iterations"))
        if steps is None:
            return _whole(look_up(key))
        for factor in per_iteration:
            steps *= _whole(look_up(factor)) or 0
        return steps or None

    return last_step


@dataclass(frozen=True)
class AdaptiveRate:
    """A schedule that overwrites the learning rate unless `switch` is set as in `fix`."""

    rate: str
    switch: str
    adaptive_values: tuple[Any, ...] | None
    """None if any value but null turns it on."""
    fix: tuple[str, ...]
    """Lines of a sweep. As choices of one, they leave the defaults run as the task ships."""

    def is_on(self, value: Any) -> bool:
        return value is not None if self.adaptive_values is None else value in self.adaptive_values


@dataclass(frozen=True)
class Profile:
    name: str
    reward_tags: tuple[str, ...]
    """The metric when none is given: the first of these that is logged."""
    last_step: Callable[[Lookup], int | None]
    """The step of the progress tags at which training ends."""
    progress_tags: re.Pattern[str] = re.compile(r"^(?!.*/time$)")
    """Tags whose step is the library's measure of training progress. Others count seconds or another unit."""
    length_after_resume: Literal["additional", "total", "unknown"] = "total"
    """What the length counts in a run whose steps go on from a checkpoint's."""
    end_line: re.Pattern[str] = re.compile(_TRAINING_TIME)
    """What it prints when training is over."""
    end_line_is_proof: bool = False
    """Whether that is printed only after a full run, and not after an interrupt too."""
    checkpoints: tuple[str, ...] = ("*.pt", "*.pth", "*.ckpt", "*.safetensors", "model*.zip")
    """Patterns of checkpoint names. The newest file of the first pattern that matches is the one to show."""
    overridden_by_flags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The overrides that each flag makes pointless."""
    adaptive_rate: AdaptiveRate | None = None
    batch_keys: tuple[str, ...] = ()
    """The settings whose product is the environment steps in one step of progress."""
    device_keys: tuple[str, ...] = ("--device", "agent.device")
    """The arguments that together put a run on one GPU."""
    starting_lines: tuple[str, ...] = ()
    cpu_lines: tuple[str, ...] = ()
    """Lines of the sweep that `isaac-tune init` writes, and those that it adds for a CPU."""

    def env_steps_per_step(self, look_up: Lookup) -> int:
        return math.prod(_whole(look_up(key)) or 1 for key in self.batch_keys)


def _ppo_lines(group: str, rate: str, gamma: str, entropy: str, epochs: str, clip: str) -> tuple[str, ...]:
    return (
        f"{group}.{rate}: {{loguniform: [1.0e-4, 5.0e-3]}}",
        f"{group}.{gamma}: {{expr: 1 - one_minus_gamma}}",
        f"{group}.{entropy}: {{uniform: [0.0, 0.02]}}",
        f"{group}.{epochs}: {{int: [2, 10]}}",
        f"{group}.{clip}: {{uniform: [0.1, 0.3]}}",
    )


def _flags(seed: str, length: str) -> dict[str, tuple[str, ...]]:
    return {"--seed": (seed, "env.seed"), "--max_iterations": (length,), "--num_envs": ("env.scene.num_envs",)}


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "rsl_rl",
            batch_keys=("env.scene.num_envs", "agent.num_steps_per_env"),
            starting_lines=_ppo_lines(
                "agent.algorithm", "learning_rate", "gamma", "entropy_coef", "num_learning_epochs", "clip_param"
            ),
            cpu_lines=("agent.device: cpu",),
            reward_tags=("Train/mean_reward", "Training/mean_reward"),
            last_step=_iterations("agent.max_iterations", first_step=0),
            length_after_resume="additional",
            end_line_is_proof=True,
            checkpoints=("model_*.pt",),
            overridden_by_flags=_flags("agent.seed", "agent.max_iterations"),
            adaptive_rate=AdaptiveRate(
                "agent.algorithm.learning_rate",
                "agent.algorithm.schedule",
                ("adaptive",),
                ("agent.algorithm.schedule: {choice: [fixed]}",),
            ),
        ),
        Profile(
            "skrl",
            device_keys=("--device",),
            batch_keys=("env.scene.num_envs",),
            starting_lines=_ppo_lines(
                "agent.agent", "learning_rate", "discount_factor", "entropy_loss_scale", "learning_epochs", "ratio_clip"
            ),
            reward_tags=("Reward / Total reward (mean)",),
            last_step=_timesteps("agent.trainer.timesteps", "agent.agent.rollouts"),
            end_line_is_proof=True,
            checkpoints=("agent_*.pt", "agent_*.pickle", "best_agent.*"),
            overridden_by_flags=_flags("agent.seed", "agent.trainer.timesteps"),
            adaptive_rate=AdaptiveRate(
                "agent.agent.learning_rate",
                "agent.agent.learning_rate_scheduler",
                ("KLAdaptiveLR",),
                (
                    "agent.agent.learning_rate_scheduler: {choice: [null]}",
                    "agent.agent.learning_rate_scheduler_kwargs: {choice: [{}]}",
                ),
            ),
        ),
        Profile(
            "sb3",
            device_keys=("--device", "++agent.device"),
            starting_lines=(
                "--log_interval: 4096  # nothing is logged between two of these",
                *_ppo_lines("agent", "learning_rate", "gamma", "ent_coef", "n_epochs", "clip_range"),
            ),
            cpu_lines=("agent.device: cpu", "agent.batch_size: 256"),
            reward_tags=("rollout/ep_rew_mean",),
            last_step=_timesteps("agent.n_timesteps", "agent.n_steps", "env.scene.num_envs"),
            checkpoints=("model.zip", "model_*_steps.zip"),
            overridden_by_flags=_flags("agent.seed", "agent.n_timesteps"),
        ),
        Profile(
            "rl_games",
            device_keys=("--device", "agent.params.config.device", "agent.params.config.device_name"),
            batch_keys=("env.scene.num_envs", "agent.params.config.horizon_length"),
            starting_lines=_ppo_lines(
                "agent.params.config", "learning_rate", "gamma", "entropy_coef", "mini_epochs", "e_clip"
            ),
            cpu_lines=(
                "agent.params.config.device: cpu",
                "agent.params.config.device_name: cpu",
                "agent.params.config.minibatch_size: 512",
                "+agent.params.torch_threads: 1",
            ),
            reward_tags=("rewards/iter",),
            last_step=_iterations("agent.params.config.max_epochs", first_step=1),
            progress_tags=re.compile(r"/iter$|^Episode/"),
            # Isaac Lab prints no line of its own up to 2.3.0, and Isaac Sim's exit loses the last scalars.
            end_line=re.compile(rf"{_TRAINING_TIME}|MAX (EPOCHS|FRAMES) NUM!|Network won!|[Cc]ustom[ _]stop"),
            end_line_is_proof=True,
            checkpoints=("last_*.pth", "*.pth"),
            overridden_by_flags=_flags("agent.params.seed", "agent.params.config.max_epochs"),
            adaptive_rate=AdaptiveRate(
                "agent.params.config.learning_rate",
                "agent.params.config.lr_schedule",
                ("adaptive",),
                ("agent.params.config.lr_schedule: {choice: [null]}",),
            ),
        ),
        Profile(
            "torchrl",
            batch_keys=("env.scene.num_envs", "agent.num_steps_per_env"),
            starting_lines=_ppo_lines(
                "agent", "learning_rate", "gamma", "entropy_coef", "num_learning_epochs", "clip_param"
            ),
            reward_tags=("Train/mean_step_reward",),
            last_step=_iterations("agent.max_iterations", first_step=1),
            checkpoints=("model_*.pt",),
            overridden_by_flags=_flags("agent.seed", "agent.max_iterations"),
            adaptive_rate=AdaptiveRate(
                "agent.learning_rate", "agent.desired_kl", None, ("agent.desired_kl: {choice: [null]}",)
            ),
        ),
    )
}

OTHER_TRAINER = Profile(
    "other",
    reward_tags=tuple(tag for known in PROFILES.values() for tag in known.reward_tags),
    last_step=_iterations(None, first_step=0),
    length_after_resume="unknown",
)

ANY_END_LINE = re.compile("|".join({profile.end_line.pattern for profile in PROFILES.values()}))

_LIBRARY = "|".join(PROFILES)
_LIBRARY_IN_COMMAND = re.compile(rf"--rl_library[ =]({_LIBRARY})\b|(?:^|[ /])({_LIBRARY})/train\w*\.py\b")
_LIBRARY_IN_LOG_PATH = re.compile(rf"/logs/({_LIBRARY})/")


def profile_of_command(argv: Sequence[str]) -> Profile | None:
    """Isaac Lab 3.0 names the library in a flag, and 2.x in the script's path."""
    match = _LIBRARY_IN_COMMAND.search(" ".join(argv))
    return PROFILES[match.group(1) or match.group(2)] if match else None


def profile_of_log_path(path: str) -> Profile | None:
    libraries = _LIBRARY_IN_LOG_PATH.findall(path)
    return PROFILES[libraries[-1]] if libraries else None


def is_isaac_lab(argv: Sequence[str]) -> bool:
    launchers = ("isaaclab", "isaaclab.sh")
    return profile_of_command(argv) is not None or any(word.rpartition("/")[2] in launchers for word in argv)
