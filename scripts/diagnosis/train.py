"""`isaaclab train`, with changes that no override can make. Isaac Lab's Python runs it.

python train.py CHANGE=NUMBER ... -- train ARGS
"""

from __future__ import annotations

import sys
from typing import Any

import torch
from isaaclab.__main__ import main
from isaaclab.envs import ManagerBasedRLEnv, mdp
from isaaclab.managers import CurriculumTermCfg, RewardTermCfg
from rsl_rl.algorithms import PPO


def levels(env: Any, env_ids: Any, needed_share: float) -> torch.Tensor:
    """Like a terrain curriculum: a robot moves up if it lived for that share of an episode, and else down."""
    if not hasattr(env, "levels"):
        env.levels = torch.randint(0, 3, (env.num_envs,)).float()
    has_passed = env.episode_length_buf[env_ids] >= needed_share * env.max_episode_length
    env.levels[env_ids] = (env.levels[env_ids] + 2 * has_passed - 1).clamp(0, 9)
    return env.levels.mean()


def cart_speed(env: Any) -> torch.Tensor:
    robot = env.scene["robot"]
    (joint,), _ = robot.find_joints("slider_to_cart")
    return mdp.joint_vel(env)[:, joint].abs().clamp(max=2.0)


def change_task(changes: dict[str, float]) -> None:
    create = ManagerBasedRLEnv.__init__

    def create_changed(env: Any, cfg: Any, *arguments: Any, **options: Any) -> None:
        if "curriculum" in changes:
            cfg.curriculum = {"levels": CurriculumTermCfg(func=levels, params={"needed_share": changes["curriculum"]})}
        if "effort" in changes:  # a cart that is paid for moving
            cfg.rewards.speed = RewardTermCfg(func=cart_speed, weight=1.0)
            cfg.rewards.effort = RewardTermCfg(func=mdp.action_l2, weight=changes["effort"])
        create(env, cfg, *arguments, **options)

    ManagerBasedRLEnv.__init__ = create_changed


def spoil_policy_at(iteration: float) -> None:
    """One update wrecks the policy, and the later ones are too small to mend that."""
    update = PPO.update
    updates = 0

    def update_and_spoil(ppo: Any) -> Any:
        nonlocal updates
        updates += 1
        losses = update(ppo)
        if updates == iteration:  # by hand, since a huge learning rate blows up the simulation too
            for weight in filter(lambda each: each.ndim == 2, ppo.actor.parameters()):
                weight.data = 1.5 * torch.randn_like(weight) * weight.data.std()
            ppo.schedule, ppo.learning_rate = "fixed", 1e-5
            for group in ppo.optimizer.param_groups:
                group["lr"] = ppo.learning_rate
        return losses

    PPO.update = update_and_spoil


if __name__ == "__main__":
    separator = sys.argv.index("--")
    pairs = [word.split("=") for word in sys.argv[1:separator]]
    given = {name: float(number) for name, number in pairs}
    del sys.argv[1 : separator + 1]
    change_task(given)
    if "collapse" in given:
        spoil_policy_at(given["collapse"])
    sys.exit(main())
