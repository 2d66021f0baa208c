"""Real Isaac Lab runs: each fault caused on purpose on two tasks, and healthy runs of every library."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

_ON_A_CPU = {
    "rsl_rl": "agent.device=cpu",
    "skrl": "",
    "sb3": "--log_interval 1024 agent.device=cpu agent.batch_size=256",
    "rl_games": "agent.params.config.device=cpu agent.params.config.device_name=cpu "
    "agent.params.config.minibatch_size=512 +agent.params.torch_threads=1",
    "torchrl": "agent.desired_kl=null",  # with its adaptive rate, it does not learn from 64 environments
}
_ANT_THAT_LEARNS = (
    "agent.algorithm.schedule=fixed agent.algorithm.learning_rate=9.6e-4 agent.algorithm.lam=0.9 "
    "agent.algorithm.gamma=0.99 agent.actor.obs_normalization=True agent.critic.obs_normalization=True "
    "agent.actor.distribution_cfg.init_std=0.7"
)
"""The task's own settings do not learn with 64 environments."""


@dataclass(frozen=True)
class Case:
    cause: str | None
    """What was done to it, by the name of its finding. None for a healthy run."""
    task: str
    iterations: int
    overrides: str = ""
    changes: str = ""
    """For train.py."""
    library: str = "rsl_rl"

    @property
    def name(self) -> str:
        variant = "" if self.cause else self.changes.partition("=")[0]
        return "-".join(filter(None, [self.cause or "healthy", self.task.lower(), self.library, variant]))

    def train(self, folder: Path, seed: int) -> None:
        """Needs Isaac Lab's environment on the PATH."""
        usual = f"{_ON_A_CPU[self.library]} {_ANT_THAT_LEARNS if self.task == 'Ant' else ''}"
        given_keys = {word.partition("=")[0] for word in self.overrides.split()}
        overrides = [word for word in usual.split() if word.partition("=")[0] not in given_keys]
        flags = f"--rl_library {self.library} --task Isaac-{self.task} --device cpu --num_envs 64 --seed {seed}"
        flags += f" --max_iterations {self.iterations}"
        program = ["python", str(Path(__file__).with_name("train.py")), *self.changes.split(), "--", "train"]
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "output.log", "w") as output:
            command = [*program, *flags.split(), *overrides, *self.overrides.split()]
            subprocess.run(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)


_PPO, _REWARDS, _ENDS = "agent.algorithm", "env.rewards", "env.terminations"
CASES = [
    Case("rate_at_floor", "Cartpole", 40, f"{_PPO}.desired_kl=1e-6"),
    Case("noise_blew_up", "Cartpole", 30, f"{_PPO}.entropy_coef=2.0"),
    Case("episodes_end_at_once", "Cartpole", 25, f"{_ENDS}.cart_out_of_bounds.params.bounds=[-0.001,0.001]"),
    Case("penalty_dominates", "Cartpole", 40, f"{_REWARDS}.cart_vel.weight=-20.0"),
    Case("collapse", "Cartpole", 130, changes="collapse=105"),
    Case("value_loss_exploded", "Cartpole", 50, f"{_PPO}.gamma=1.2"),
    Case("ends_its_episodes", "Cartpole", 50, f"{_REWARDS}.alive.weight=-1.0"),
    Case(
        "stands_still",
        "Cartpole",
        60,
        f"{_REWARDS}.cart_vel.weight=-3.0 {_REWARDS}.pole_pos.weight=-0.01",
        changes="effort=-0.01",
    ),
    Case("term_too_small", "Cartpole", 40, f"{_REWARDS}.pole_vel.weight=-1e-6"),
    Case("curriculum_stuck", "Cartpole", 80, changes="curriculum=2"),
    Case("still_rising", "Cartpole", 80),
    *(Case(None, "Cartpole", 120, library=library) for library in _ON_A_CPU),
    Case(None, "Cartpole", 120, changes="curriculum=0.5"),
    Case(None, "Cartpole", 120, changes="effort=-0.01"),
    Case("rate_at_floor", "Ant", 30, f"{_PPO}.schedule=adaptive {_PPO}.desired_kl=1e-6"),
    Case("noise_blew_up", "Ant", 80, f"{_PPO}.entropy_coef=2.0"),
    Case("episodes_end_at_once", "Ant", 15, f"{_ENDS}.torso_height.params.minimum_height=5.0"),
    Case("penalty_dominates", "Ant", 30, f"{_REWARDS}.action_l2.weight=-5.0"),
    Case("collapse", "Ant", 90, changes="collapse=65"),
    Case("value_loss_exploded", "Ant", 30, f"{_PPO}.gamma=1.2"),
    Case(
        "ends_its_episodes", "Ant", 50, f"{_REWARDS}.alive.weight=-2.0 {_ENDS}.torso_height.params.minimum_height=0.42"
    ),
    Case("stands_still", "Ant", 80, f"{_REWARDS}.energy.weight=-0.5"),
    Case("term_too_small", "Ant", 30, f"{_REWARDS}.energy.weight=-1e-7"),
    Case("curriculum_stuck", "Ant", 60, changes="curriculum=2"),
    Case("still_rising", "Ant", 60),
    Case(None, "Ant", 100, changes="curriculum=0.2"),
    Case(
        "rate_at_floor", "Cartpole", 40, "agent.agent.learning_rate_scheduler_kwargs.kl_threshold=1e-9", library="skrl"
    ),
    Case("rate_at_floor", "Cartpole", 40, "agent.params.config.kl_threshold=1e-9", library="rl_games"),
    Case("rate_at_floor", "Cartpole", 40, "agent.desired_kl=1e-9", library="torchrl"),
    Case("noise_blew_up", "Cartpole", 25, "agent.agent.entropy_loss_scale=2.0", library="skrl"),
    Case("noise_blew_up", "Cartpole", 25, "agent.params.config.entropy_coef=2.0", library="rl_games"),
    Case("noise_blew_up", "Cartpole", 40, "agent.ent_coef=2.0", library="sb3"),
    Case("noise_blew_up", "Cartpole", 40, "agent.entropy_coef=2.0", library="torchrl"),
    *(Case(None, "Cartpole-Direct", 80, library=library) for library in ("rsl_rl", "skrl")),
]
